"""Writes the same two rows into a directory, as pyarrow, DuckDB, pandas and openpyxl save them."""

import datetime as dt
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from openpyxl.utils.datetime import CALENDAR_MAC_1904

ROW: dict[str, Any] = {
    "id": 1,
    "name": 'é, "q"\n日本',
    "ok": True,
    "score": 0.1,
    "price": Decimal("19.99"),
    "day": dt.date(2026, 1, 31),
    "at": dt.datetime(2026, 1, 31, 10, 20, 1, 250000),
    "clock": dt.time(23, 59, 59),
}
ROWS = [ROW, dict.fromkeys(ROW) | {"id": 2}]


def workbook(path: Path, *, mac: bool = False, iso_dates: bool = False, stream: bool = False, formula: bool = False) -> None:
    book = openpyxl.Workbook(write_only=stream, iso_dates=iso_dates)
    if mac:
        book.epoch = CALENDAR_MAC_1904
    sheet = book.create_sheet("Rows")
    for row in [["Report"], [], list(ROW), *(list(row.values()) for row in ROWS)]:
        sheet.append(row)
    if formula:
        sheet["A5"] = "=1+1"
    book.save(path)


def main(out: Path) -> None:
    same, other = out / "same", out / "other"
    same.mkdir()
    other.mkdir()
    rows = pa.Table.from_pylist(ROWS)
    for codec in ["snappy", "gzip", "brotli", "lz4", "zstd"]:
        pq.write_table(rows, same / f"arrow-{codec}.parquet", compression=codec)
    pq.write_table(rows, same / "arrow-int96.parquet", use_deprecated_int96_timestamps=True, data_page_version="2.0")
    pyarrow.csv.write_csv(rows, same / "arrow.csv")
    frame = rows.to_pandas()
    frame.to_parquet(same / "pandas.parquet")
    frame.to_csv(same / "pandas.csv.gz", index=False, sep=";", encoding="utf-16")
    for name in ["duckdb.parquet", "duckdb.csv", "duckdb.jsonl"]:
        duckdb.sql(f"COPY (FROM rows) TO '{same / name}'")
    duckdb.sql(f"COPY (FROM rows) TO '{same}/duckdb-v2.parquet' (PARQUET_VERSION V2)")
    workbook(same / "openpyxl.xlsx")
    workbook(same / "openpyxl-1904.xlsx", mac=True)
    workbook(same / "openpyxl-iso.xlsx", iso_dates=True)
    workbook(same / "openpyxl-stream.xlsx", stream=True)

    workbook(other / "formula.xlsx", formula=True)
    duckdb.sql(f"""COPY (SELECT 255::UTINYINT a, 4294967295::UINTEGER b, 18446744073709551615::UBIGINT c,
        '00112233-4455-6677-8899-aabbccddeeff'::UUID d, '{{"k":[1]}}'::JSON e, TIME '10:00:00.000001' f,
        TIMESTAMPTZ '2026-01-31 12:00:00+02' g, MAP {{'k': [{{'x': 1}}]}} h, [1.5, 2]::FLOAT[2] i, 'x'::ENUM('x') j
        ) TO '{other}/duckdb.parquet'""")
    duckdb.sql(f"COPY (SELECT INTERVAL 1 DAY a) TO '{other}/interval.parquet'")
    pq.write_table(pa.table({"a": [None], "b": pa.array([[]], pa.list_(pa.null()))}), other / "nulls.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
