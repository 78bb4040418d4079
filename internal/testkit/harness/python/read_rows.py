"""Read a rendered file as a user's tool would, and print it as CSV.

usage: read_rows.py TOOL PATH
"""

import io
import mmap
import os
import sys
import tarfile
import tempfile


def with_pandas(path: str) -> bytes:
    import pandas

    frame = pandas.read_excel(path) if path.endswith(".xlsx") else pandas.read_csv(path)
    return str(frame.to_csv(index=False)).encode()


def with_duckdb(path: str) -> bytes:
    import duckdb

    offline = {"autoinstall_known_extensions": False}
    rows = duckdb.connect(config=offline).sql(f"from '{path}'")
    return str(rows.df().to_csv(index=False)).encode()


def with_mmap(path: str) -> bytes:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[:]


def with_sendfile(path: str) -> bytes:
    with open(path, "rb") as source, tempfile.TemporaryFile() as copy:
        while os.sendfile(copy.fileno(), source.fileno(), None, 1 << 20):
            pass
        copy.seek(0)
        return copy.read()


def with_tarfile(path: str) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        writer.add(path, "rows")
    archive.seek(0)
    with tarfile.open(fileobj=archive) as reader:
        member = reader.extractfile("rows")
        assert member
        return member.read()


if __name__ == "__main__":
    sys.stdout.buffer.write(globals()["with_" + sys.argv[1]](sys.argv[2]))
