"""Check that pyarrow, DuckDB, pandas, csv and openpyxl find the same rows in each format.

usage: read_renders.py DIRECTORY

NAME.jsonl is the reference for the other files of that name. Prints each name and its number of rows.
"""

import base64
import csv
import datetime
import json
import math
import struct
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import openpyxl
import pandas
import pyarrow as pa
import pyarrow.parquet as pq

Row = dict[str, Any]


def moment(text: str) -> datetime.datetime:
    return datetime.datetime.fromisoformat(text.removesuffix("Z"))


def same(got: Any, want: Any) -> bool:
    """Compare a tool's value with one in the form of JSON Lines."""
    if got is None or want is None:
        return got is want
    if isinstance(got, float):
        single = struct.unpack("f", struct.pack("f", float(want)))[0]
        return got in (float(want), single) or (math.isnan(got) and want == "NaN")
    if isinstance(got, Decimal):
        return got == Decimal(want)
    if isinstance(got, bytes):
        return got == base64.b64decode(want)
    if isinstance(got, pandas.Timestamp) and got.nanosecond:
        return bool(got.isoformat() == want)
    if isinstance(got, datetime.datetime):
        return got.replace(tzinfo=None) == moment(want)
    if isinstance(got, datetime.date):
        return bool(got.isoformat() == want)
    if isinstance(got, datetime.time):
        return got == datetime.time.fromisoformat(want)
    if isinstance(got, (list, dict)) and isinstance(want, dict):
        members = {str(key): value for key, value in dict(got).items()}
        return list(members) == list(want) and all(same(members[key], want[key]) for key in want)
    if isinstance(got, list):
        return len(got) == len(want) and all(map(same, got, want))
    if isinstance(got, str) and got != want:
        return same_json(got, want)
    return bool(got == want)


def same_json(text: str, want: Any) -> bool:
    try:
        return bool(json.loads(text) == want)
    except ValueError:
        return False


def same_cell(got: Any, want: Any) -> bool:
    """Allow for what a spreadsheet does not tell apart: kinds of number, and empty from blank."""
    if isinstance(got, (int, float)) and isinstance(want, str):
        return Decimal(repr(got)) == Decimal(want)
    return same(got, want) or (got is None and want == "")


def same_field(got: str, want: Any) -> bool:
    return same(got, "" if want is None else want)


def check(tool: str, got: list[Row], want: list[Row], equal: Any = same) -> None:
    assert len(got) == len(want), f"{tool} has {len(got)} rows of {len(want)}"
    for got_row, want_row in zip(got, want, strict=True):
        assert list(got_row) == list(want_row), f"{tool} has columns {list(got_row)}"
        for name, value in want_row.items():
            assert equal(got_row[name], value), f"{tool} has {name} {got_row[name]!r}, not {value!r}"


def check_table(path: Path) -> int:
    want = [json.loads(line) for line in path.read_text().splitlines()]
    database = duckdb.connect(config={"autoinstall_known_extensions": False})

    parquet = path.with_suffix(".parquet")
    check("pyarrow", pq.read_table(parquet, page_checksum_verification=True).to_pylist(), want)
    check("DuckDB", pa.table(database.read_parquet(str(parquet))).to_pylist(), want)

    text = path.with_suffix(".csv")
    with text.open(newline="") as file:
        check("csv", list(csv.DictReader(file)), want, same_field)
    check("pandas", pandas.read_csv(text, dtype=str, keep_default_na=False).to_dict("records"), want, same_field)
    assert len(database.read_csv(str(text), header=True).fetchnumpy().popitem()[1]) == len(want)

    header, *cells = openpyxl.load_workbook(path.with_suffix(".xlsx")).active.iter_rows()
    assert all(cell.data_type != "f" for row in cells for cell in row), "a cell is a formula"
    rows = [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in cells]
    # A sheet ends at its last value.
    filled = len(want) - next(
        (i for i, row in enumerate(reversed(want)) if any(v is not None for v in row.values())), 0
    )
    check("openpyxl", rows[:filled], want[:filled], same_cell)
    return len(want)


if __name__ == "__main__":
    for reference in sorted(Path(sys.argv[1]).glob("*.jsonl")):
        print(reference.stem, check_table(reference))
