"""Check that one reader finds the rows of data.jsonl, in order, in data.parquet and in parts/parquet/*.

usage: readers.py duckdb|pyarrow|polars|pandas|OUTPUT_OF_ReadParquet DIRECTORY...

Prints each difference, then the number of directories that have none.

Rows are compared in a plain form: a date, time or timestamp is a count of its unit, a decimal is
unscaled, binary is base64, and a map is a list of objects with a key and a value.
"""

import base64
import functools
import json
import math
import struct
import sys
from pathlib import Path
from typing import Any

import duckdb
import numpy
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

Row = dict[str, Any]
NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def plain(scalar: Any) -> Any:
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if types.is_temporal(kind):
        return scalar.value
    if types.is_struct(kind):
        return {field.name: plain(scalar[i]) for i, field in enumerate(kind)}
    if types.is_nested(kind):
        return [plain(element) for element in scalar.values]
    value = scalar.as_py()
    if types.is_decimal(kind):
        return int(f"{value:f}".replace(".", ""))
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def nanos(text: str) -> int:
    seconds, _, fraction = text.removesuffix("Z").partition(".")
    return int(numpy.datetime64(seconds, "s").astype("int64")) * 10**9 + int(fraction.ljust(9, "0"))


def same_entry(got: Row, key: str, value: Any, key_type: Any, value_type: Any) -> bool:
    """A key that is not a string has its JSON for its text."""
    got_key, got_value = got.values()
    spelled = types.is_nested(key_type) or types.is_boolean(key_type) or types.is_integer(key_type)
    return same(got_key, json.loads(key) if spelled else key, key_type) and same(got_value, value, value_type)


def same(got: Any, want: Any, kind: Any) -> bool:
    """Compare a plain value of an Arrow type with one in the form of JSON Lines."""
    if got is None:
        return want is None
    if types.is_struct(kind):
        return list(got) == list(want) and all(same(got[f.name], want[f.name], f.type) for f in kind)
    if types.is_nested(kind) and isinstance(want, dict):  # polars has no maps, but lists of pairs
        pair = [f.type for f in kind.field(0).type]
        return len(got) == len(want) and all(same_entry(g, *w, *pair) for g, w in zip(got, want.items(), strict=True))
    if types.is_nested(kind):
        return len(got) == len(want) and all(same(g, w, kind.value_type) for g, w in zip(got, want, strict=True))
    if types.is_timestamp(kind):
        return bool(got * NANOS[kind.unit] == nanos(want) and (kind.tz is not None) == want.endswith("Z"))
    if types.is_time(kind):
        return bool(got * NANOS[kind.unit] == nanos("1970-01-01T" + want))
    if types.is_date(kind):
        return bool(got * 86400 * 10**9 == nanos(want))
    if types.is_decimal(kind):
        return bool(got == int(want.replace(".", "")) and kind.scale == len(want.partition(".")[2]))
    if types.is_floating(kind):
        wanted = struct.unpack("f", struct.pack("f", float(want)))[0] if types.is_float32(kind) else float(want)
        return float(got) == wanted or (math.isnan(float(got)) and math.isnan(wanted))
    return bool(got == want)


def same_variant(got: str, want: Any, kind: Any) -> bool:
    return bool(json.loads(base64.b64decode(got) if types.is_large_binary(kind) else got) == want)


@functools.cache
def java_rows(output: str) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = json.loads(Path(output).read_text())
    return rows


def read(reader: str, pattern: Path, files: list[Path]) -> tuple[pa.Schema, list[Row]]:
    """Read the files that a pattern matches in one call, as users do."""
    whole = pattern.parent if pattern.name == "*" else pattern
    match reader:
        case "duckdb":
            table, names = pa.table(duckdb.read_parquet(str(pattern))), pq.read_schema(files[0]).names
            if len({name.lower() for name in names}) < len(names):  # it numbers those that differ only in case
                table = table.rename_columns(names)
        case "pyarrow":
            table = pq.read_table(whole, page_checksum_verification=True)
        case "polars":
            table = polars.read_parquet(pattern).to_arrow()
        case "pandas":
            table = pa.Table.from_pandas(pandas.read_parquet(whole, dtype_backend="pyarrow"))
        case _:
            return pq.read_schema(files[0]), [row for file in files for row in java_rows(reader)[str(file)]]
    names = table.column_names
    return table.schema, [dict(zip(names, map(plain, row), strict=True)) for row in zip(*table.columns, strict=True)]


def check(reader: str, pattern: Path, want: list[Row]) -> None:
    files = sorted(pattern.parent.iterdir()) if pattern.name == "*" else [pattern]
    if not files:
        assert not want, "there are no parts"
        return
    schema, got = read(reader, pattern, files)
    variants = {c.path for c in pq.read_metadata(files[0]).schema if c.logical_type.type == "JSON"}
    assert len(got) == len(want), f"{len(got)} rows of {len(want)}"
    for got_row, want_row in zip(got, want, strict=True):
        assert list(got_row) == list(want_row), f"columns {list(got_row)}"
        for field in schema:
            value, wanted = got_row[field.name], want_row[field.name]
            equal = same_variant if field.name in variants and value is not None else same
            assert equal(value, wanted, field.type), f"{field} is {value!r}, not {wanted!r}"


def main(reader: str, *directories: str) -> None:
    duckdb.execute("SET autoinstall_known_extensions = false")
    right = set(directories)
    for directory in directories:
        want = [json.loads(line) for line in Path(directory, "data.jsonl").read_bytes().splitlines()]
        for pattern in Path(directory, "data.parquet"), Path(directory, "parts/parquet/*"):
            try:
                check(reader, pattern, want)
            except Exception as err:  # noqa: BLE001  (each reader has its own)
                print(f"{pattern}: {type(err).__name__}: {str(err)[:300]}")
                right.discard(directory)
    print(len(right), "right")


if __name__ == "__main__":
    main(*sys.argv[1:])
