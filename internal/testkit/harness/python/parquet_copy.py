"""Copy a Parquet file with pyarrow and DuckDB, in every codec and encoding they have.

usage: parquet_copy.py FILE

Prints the path of each copy.
"""

import sys
from typing import Any

import duckdb
import pyarrow.parquet as pq

ENCODINGS = {
    "RLE": ["flag"],
    "DELTA_BINARY_PACKED": ["id", "tiny", "int", "date", "ts6"],
    "BYTE_STREAM_SPLIT": ["float", "double", "big", "small", "dec20"],
    "DELTA_LENGTH_BYTE_ARRAY": ["bytes"],
    "DELTA_BYTE_ARRAY": ["text", "dec38"],
}


def main(path: str) -> None:
    table = pq.read_table(path, page_checksum_verification=True)
    by_column = {column: encoding for encoding, columns in ENCODINGS.items() for column in columns}
    forms: dict[str, dict[str, Any]] = {
        codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")
    }
    forms["v2"] = {"data_page_version": "2.0", "write_page_checksum": True}
    forms["index"] = {"write_page_index": True}
    forms["encodings"] = {"use_dictionary": False, "column_encoding": by_column}
    forms["old"] = {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False}
    for name, options in forms.items():
        copy = f"{path}.{name}"
        pq.write_table(table, copy, row_group_size=700, data_page_size=512, write_batch_size=50, **options)
        print(copy)

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    for version in ("v1", "v2"):
        copy = f"{path}.duckdb-{version}"
        database.execute(f"copy (from read_parquet('{path}')) to '{copy}' (format parquet, parquet_version {version})")
        print(copy)


if __name__ == "__main__":
    main(sys.argv[1])
