"""Writes the sample files beside this script: ORC by pyarrow, Avro by fastavro.

Every file holds the same rows. rows.jsonl.gz has them as data.jsonl shows them,
and schema.json has their Paimon types. Needs pyarrow, fastavro and fastavro's
optional codecs.
"""

import base64
import datetime as dt
import decimal
import gzip
import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
from pyarrow import orc

HERE = Path(__file__).parent
ROWS = 260
RANDOM = random.Random(1)
decimal.getcontext().prec = 60


@dataclass
class Type:
    """One type in every form, with a source of values for row numbers."""

    paimon: Any
    arrow: Any
    avro: Any
    draw: Callable[[int], Any]
    show: Callable[[Any], Any] = lambda value: value
    to_avro: Callable[[Any], Any] = lambda value: value


def optional(t: Type) -> Type:
    # Rows 100 to 199 have no NULL, so some stripes leave that stream out.
    return Type(
        t.paimon,
        t.arrow,
        ["null", t.avro],
        lambda i: None if i // 100 != 1 and RANDOM.random() < 0.2 else t.draw(i),
        lambda v: None if v is None else t.show(v),
        lambda v: None if v is None else t.to_avro(v),
    )


def integer(name: str, bits: int) -> Type:
    def draw(i: int) -> int:
        top = 2 ** (bits - 1)
        return RANDOM.choice([-top, top - 1, i % top, RANDOM.randrange(-top, top)])

    return Type(
        name, getattr(pa, f"int{bits}")(), "long" if bits == 64 else "int", draw
    )


def sequence(draw: Callable[[int], int]) -> Type:
    return Type("BIGINT", pa.int64(), "long", draw)


def real(name: str, arrow: Any) -> Type:
    values = [0.5, -1.25, 1024.5, math.nan, math.inf, -math.inf]
    return Type(
        name,
        arrow,
        name.lower(),
        lambda _: RANDOM.choice(values),
        lambda v: v if math.isfinite(v) else json.dumps(v),
    )


def exact(precision: int, scale: int) -> Type:
    def draw(_: int) -> decimal.Decimal:
        top = 10**precision - 1
        return decimal.Decimal(
            RANDOM.choice([top, -top, 0, 100, RANDOM.randint(-top, top)])
        ).scaleb(-scale)

    avro = {
        "type": "bytes",
        "logicalType": "decimal",
        "precision": precision,
        "scale": scale,
    }
    return Type(
        f"DECIMAL({precision}, {scale})",
        pa.decimal128(precision, scale),
        avro,
        draw,
        lambda v: f"{v:.{scale}f}",
    )


def moment(_: int) -> dt.datetime:
    near = dt.datetime(2020, 1, 1) + dt.timedelta(microseconds=RANDOM.randrange(10**14))
    edges = [
        dt.datetime.min,
        dt.datetime.max,
        dt.datetime(1969, 12, 31, 23, 59, 58, 500000),
        dt.datetime(1970, 1, 1),
    ]
    return RANDOM.choice([near, *edges]).replace(tzinfo=dt.UTC)


def timestamp(zoned: bool) -> Type:
    return Type(
        "TIMESTAMP(6)" + " WITH LOCAL TIME ZONE" * zoned,
        pa.timestamp("us", "UTC" if zoned else None),
        {"type": "long", "logicalType": "local-" * zoned + "timestamp-micros"},
        moment,
        lambda v: (
            v.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z" * zoned
        ),
        lambda v: (
            (v - dt.datetime(1970, 1, 1, tzinfo=dt.UTC)) // dt.timedelta(microseconds=1)
        ),
    )


def array(t: Type) -> Type:
    return Type(
        {"type": "ARRAY", "element": t.paimon},
        pa.list_(t.arrow),
        {"type": "array", "items": t.avro},
        lambda i: [t.draw(i) for _ in range(RANDOM.randrange(4))],
        lambda v: [t.show(x) for x in v],
        lambda v: [t.to_avro(x) for x in v],
    )


def mapping(key: Type, value: Type) -> Type:
    by_text = key.avro == "string"
    entry = {
        "type": "record",
        "name": "entry",
        "fields": [
            {"name": "key", "type": key.avro},
            {"name": "value", "type": value.avro},
        ],
    }
    return Type(
        {"type": "MAP", "key": key.paimon, "value": value.paimon},
        pa.map_(key.arrow, value.arrow),
        {"type": "map", "values": value.avro}
        if by_text
        else {"type": "array", "logicalType": "map", "items": entry},
        lambda i: list(
            {key.draw(i): value.draw(i) for _ in range(RANDOM.randrange(3))}.items()
        ),
        lambda v: {str(k): value.show(x) for k, x in v},
        lambda v: (
            {k: value.to_avro(x) for k, x in v}
            if by_text
            else [{"key": k, "value": value.to_avro(x)} for k, x in v]
        ),
    )


def row(name: str, **fields: Type) -> Type:
    return Type(
        {
            "type": "ROW",
            "fields": [
                {"id": i, "name": n, "type": t.paimon}
                for i, (n, t) in enumerate(fields.items())
            ],
        },
        pa.struct([(n, t.arrow) for n, t in fields.items()]),
        {
            "type": "record",
            "name": name,
            "fields": [{"name": n, "type": t.avro} for n, t in fields.items()],
        },
        lambda i: {n: t.draw(i) for n, t in fields.items()},
        lambda v: {n: t.show(v[n]) for n, t in fields.items()},
        lambda v: {n: t.to_avro(v[n]) for n, t in fields.items()},
    )


TEXT = Type(
    "STRING",
    pa.string(),
    "string",
    lambda i: RANDOM.choice(["", "a b ", "é雪", f"row {i // 9}"]),
)
INT = integer("INT", 32)
TABLE = row(
    "record",
    id=sequence(lambda i: i),
    repeated=sequence(lambda i: -(i // 7)),
    falling=sequence(lambda i: 10**6 - i * i),
    outliers=sequence(
        lambda i: 2**40 + i if i % 53 == 5 else RANDOM.randrange(-20, 20)
    ),
    flag=optional(
        Type("BOOLEAN", pa.bool_(), "boolean", lambda _: RANDOM.random() < 0.5)
    ),
    tiny=optional(integer("TINYINT", 8)),
    small=optional(integer("SMALLINT", 16)),
    medium=optional(INT),
    big=optional(integer("BIGINT", 64)),
    single=optional(real("FLOAT", pa.float32())),
    double=optional(real("DOUBLE", pa.float64())),
    price=optional(exact(9, 2)),
    wide=optional(exact(38, 10)),
    text=optional(TEXT),
    raw=optional(
        Type(
            "BYTES",
            pa.binary(),
            "bytes",
            lambda i: RANDOM.randbytes(i % 4),
            lambda v: base64.b64encode(v).decode(),
        )
    ),
    day=optional(
        Type(
            "DATE",
            pa.date32(),
            {"type": "int", "logicalType": "date"},
            lambda i: moment(i).date(),
            str,
        )
    ),
    clock=optional(timestamp(zoned=False)),
    instant=optional(timestamp(zoned=True)),
    lists=optional(array(optional(array(optional(TEXT))))),
    by_text=optional(mapping(TEXT, optional(INT))),
    by_number=optional(mapping(INT, optional(TEXT))),
    outer=optional(
        row(
            "outer",
            a=optional(INT),
            inner=optional(row("inner", b=optional(array(INT)), c=optional(TEXT))),
        )
    ),
)


def main() -> None:
    rows = [TABLE.draw(i) for i in range(ROWS)]
    lines = "".join(
        json.dumps(TABLE.show(r), ensure_ascii=False, separators=(",", ":")) + "\n"
        for r in rows
    )
    (HERE / "rows.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    (HERE / "schema.json").write_text(json.dumps(TABLE.paimon) + "\n")

    table = pa.Table.from_pylist(rows, pa.schema(TABLE.arrow))
    for version, codec, dictionary in [
        ("0.11", "zlib", True),
        ("0.11", "lz4", False),
        ("0.12", "uncompressed", True),
        ("0.12", "snappy", False),
        ("0.12", "zstd", True),
    ]:
        orc.write_table(
            table,
            HERE / f"{codec}.orc",
            file_version=version,
            compression=codec,
            dictionary_key_size_threshold=float(dictionary),
            batch_size=100,
            stripe_size=1,
        )

    records = [TABLE.to_avro(r) for r in rows]
    for codec in ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]:
        schema = ["null", TABLE.avro] if codec == "deflate" else TABLE.avro
        with open(HERE / f"{codec}.avro", "wb") as out:
            fastavro.writer(
                out,
                schema,
                records,
                codec,
                sync_interval=12000,
                sync_marker=b"0123456789abcdef",
            )


if __name__ == "__main__":
    main()
