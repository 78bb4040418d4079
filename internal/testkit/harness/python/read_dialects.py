"""Reads a directory's rows in each dialect with Python's csv, and compares the values with data.jsonl's.

Usage: read_dialects.py DIR WORDS...   Prints the number of rows that were compared.
"""

import codecs
import csv
import datetime
import decimal
import gzip
import io
import json
import pathlib
import sys
from collections.abc import Callable

SEPARATORS = {"comma": ",", "semicolon": ";", "pipe": "|", "tab": "\t"}
FLAGS = {"noheader", "crlf", "bom", "quoteall", "decimalcomma", "dayfirst", "monthfirst"}


def parsers(words: set[str]) -> dict[str, Callable[[str], object]]:
    """The columns that are not compared as text, by name."""
    date, between = ("%d/%m/%Y", " ") if "dayfirst" in words else ("%m/%d/%Y", " ") if "monthfirst" in words else ("%Y-%m-%d", "T")

    def number(text: str) -> decimal.Decimal:
        point, other = (",", ".") if "decimalcomma" in words else (".", ",")
        assert other not in text, text
        return decimal.Decimal(text.replace(point, "."))

    return {
        "price": number,
        "ratio": number,
        "day": lambda text: datetime.datetime.strptime(text, date),
        "moment": lambda text: datetime.datetime.strptime(text, f"{date}{between}%H:%M:%S.%f"),
    }


def typed(names: list[str], row: list[str], words: set[str]) -> list[object]:
    parse = parsers(words)
    return [parse[name](text) if text and name in parse else text for name, text in zip(names, row, strict=True)]


def read(data: bytes, names: list[str], words: set[str]) -> list[list[object]]:
    (charset,) = words - FLAGS - SEPARATORS.keys() or {"utf-8"}
    (separator,) = [SEPARATORS[word] for word in words & SEPARATORS.keys()] or [","]
    text = codecs.decode(data, charset)
    assert text.startswith("\ufeff") == ("bom" in words)
    assert text.endswith("\r\n") == ("crlf" in words)
    rows = list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=separator, strict=True))
    if "noheader" not in words:
        assert rows.pop(0) == names
    return [typed(names, row, words) for row in rows]


def main() -> None:
    top = pathlib.Path(sys.argv[1])
    objects = [json.loads(line, parse_float=str, parse_int=str) for line in (top / "data.jsonl").read_bytes().splitlines()]
    names = list(objects[0])
    want = [typed(names, [value or "" for value in row.values()], set()) for row in objects]
    for dialect in sys.argv[2:]:
        words, folder = set(dialect.split(",")), top / "as" / dialect
        parts = sorted((folder / "parts" / "csv").iterdir())
        assert len(parts) > 1
        for form, got in {
            "data.csv": read((folder / "data.csv").read_bytes(), names, words),
            "data.csv.gz": read(gzip.decompress((folder / "data.csv.gz").read_bytes()), names, words),
            "head.csv": read((folder / "head.csv").read_bytes(), names, words),
            "parts": [row for part in parts for row in read(part.read_bytes(), names, words)],
        }.items():
            assert got == want, f"{form} as {dialect}: {[pair for pair in zip(got, want) if pair[0] != pair[1]][:1]}, {len(got)} rows"
    print(len(want))


if __name__ == "__main__":
    main()
