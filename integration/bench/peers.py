"""The Python side of the benchmarks: it writes the tables of rows, and times the peers.

usage: peers.py COMMAND CATALOG_OPTIONS_JSON ARG...

A timed command prints {"seconds", "peak", "digest"}. Imports and the digest are outside the time.
"""

import hashlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

Options = dict[str, str]

TYPES = {
    "id": "BIGINT", "quantity": "INT", "price": "DOUBLE", "amount": "DECIMAL(12,2)", "paid": "BOOLEAN",
    "day": "DATE", "created": "TIMESTAMP", "region": "VARCHAR", "customer": "VARCHAR", "note": "VARCHAR",
}  # fmt: skip


def generate(rows: int, seed: int, where: str = "true") -> Any:
    import duckdb

    return duckdb.sql(f"""
        select i as id, (h % 1000)::int as quantity, (h % 10000000) / 1000 as price,
            ((h % 100000000) / 100)::decimal(12,2) as amount, h % 3 = 0 as paid,
            date '2020-01-01' + (h % 2000)::int as day,
            make_timestamp(1700000000000000 + (h % 90000000000000)::bigint) as created,
            ['eu', 'us', 'apac', 'latam', null][(h % 5)::int + 1] as region, 'customer-' || h % 50000 as customer,
            'order ' || hex(h) || if(h % 50 = 0, ', urgent', '') as note
        from (select i, hash(i + {seed * 1_000_000_007}) as h from range({rows}) t(i)) where {where}
    """).to_arrow_table()


def write(options: Options, name: str, rows: str, commits: str, kind: str) -> None:
    """Appends the same rows in each commit or, keyed, writes every key and then a random half of them each time.

    The kind "disjoint" gives each commit's rows the next ids.
    """
    from pypaimon import CatalogFactory, Schema

    catalog = CatalogFactory.create(options)
    catalog.create_database("bench", True)
    data = generate(int(rows), 0)
    keyed = {"primary_keys": ["id"], "options": {"bucket": "1"}} if kind == "keyed" else {}
    catalog.create_table(name, Schema.from_pyarrow_schema(data.schema, **keyed), False)
    table = catalog.get_table(name)
    for commit in range(int(commits)):
        if kind == "disjoint" and commit:
            data = data.set_column(0, "id", pyarrow.compute.add(data["id"], int(rows)))
        elif keyed and commit:
            data = generate(int(rows), commit, "h % 14 < 7")
        builder = table.new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(data.cast(data.schema.set(0, pa.field("id", pa.int64(), not keyed))))
        builder.new_commit().commit(writer.prepare_commit())
        writer.close()


def csv_digest(_: Options, path: str) -> None:
    """Prints a digest of the values of a CSV or JSON Lines file, whatever their order and spelling."""
    import duckdb

    rows = f"read_json('{path}', columns={TYPES})" if path.endswith(".jsonl") else f"read_csv('{path}', columns={TYPES}, header=true)"
    print(duckdb.sql(f"select count(*), sum(hash(t)) from {rows} t").fetchall())


def timed(work: Callable[[], Any], digest: Callable[[Any], str] = lambda _: "") -> None:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    with open("/proc/self/status") as status:  # getrusage would count the parent's memory
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    print(json.dumps({"seconds": seconds, "peak": peak, "digest": digest(result)}))


def pypaimon_reader(**arguments: int) -> Callable[[Options, str], Any]:
    import pandas  # noqa: F401  (pypaimon would import it within the time)
    from pypaimon import CatalogFactory

    def read(options: Options, name: str) -> Any:
        builder = CatalogFactory.create(options).get_table(name).new_read_builder()
        return builder.new_read().to_arrow(builder.new_scan().plan().splits(), **arguments)

    return read


def rust_reader(blob_parallelism: int = 1) -> Callable[[Options, str], Any]:
    from pypaimon_rust.datafusion import PaimonCatalog

    def read(options: Options, name: str) -> Any:
        builder = PaimonCatalog(options).get_table(name).new_read_builder().with_blob_parallelism(blob_parallelism)
        return pa.Table.from_batches(builder.new_read().read(builder.new_scan().plan().splits()))

    return read


READERS: dict[str, Callable[..., Callable[[Options, str], Any]]] = {"pypaimon": pypaimon_reader, "pypaimon-rust": rust_reader}


def to_csv(options: Options, peer: str, name: str, out: str) -> None:
    read = READERS[peer]()
    timed(lambda: pyarrow.csv.write_csv(read(options, name), out))


def duckdb_export(_: Options, files: str, out: str) -> None:
    """Writes the format that the name has."""
    import duckdb

    timed(lambda: duckdb.sql(f"copy (from read_parquet('{files}')) to '{out}'"))


def polars_export(_: Options, files: str, out: str) -> None:
    import polars

    timed(lambda: polars.scan_parquet(files).sink_csv(out))


def make_csv(_: Options, rows: str, out: str) -> None:
    """Writes rows whose ids are in no order."""
    pyarrow.csv.write_csv(generate(int(rows), 0).sort_by("note"), out, pyarrow.csv.WriteOptions(quoting_style="needed"))


def create_empty(options: Options, name: str, kind: str) -> None:
    from pypaimon import CatalogFactory, Schema

    catalog = CatalogFactory.create(options)
    catalog.create_database("bench", True)
    keyed = {"primary_keys": ["id"], "options": {"bucket": "1"}} if kind == "keyed" else {}
    catalog.create_table(name, Schema.from_pyarrow_schema(generate(1, 0).schema, **keyed), False)


def load_csv(options: Options, name: str, path: str) -> None:
    import pandas  # noqa: F401  (pypaimon would import it within the time)
    from pypaimon import CatalogFactory
    from pypaimon.schema.data_types import PyarrowFieldParser

    def work() -> None:
        table = CatalogFactory.create(options).get_table(name)
        schema = PyarrowFieldParser.from_paimon_schema(table.fields)
        convert = pyarrow.csv.ConvertOptions(column_types=schema, strings_can_be_null=True)
        builder = table.new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(pyarrow.csv.read_csv(path, convert_options=convert).cast(schema))
        builder.new_commit().commit(writer.prepare_commit())
        writer.close()

    timed(work)


def blobs(options: Options, peer: str, name: str) -> None:
    read = READERS[peer](blob_parallelism=16)
    timed(lambda: read(options, name), lambda table: hashlib.sha256(b"".join(table.sort_by("key")["data"].to_pylist())).hexdigest())


def partitions(options: Options, peer: str, name: str) -> None:
    if peer == "pypaimon":
        import pypaimon.catalog.catalog_utils  # noqa: F401  (it would be imported within the time)
        from pypaimon import CatalogFactory

        def work() -> list[Any]:
            catalog = CatalogFactory.create(options)
            assert catalog.get_table(name).fields
            return [partition.spec for partition in catalog.list_partitions_paged(name).elements]

    else:
        from pypaimon_rust.datafusion import PaimonCatalog

        def work() -> list[Any]:
            table = PaimonCatalog(options).get_table(name)
            assert table.schema().fields()
            return list(table.list_partitions())

    def digest(specs: list[Any]) -> str:
        return hashlib.sha256("".join(sorted(f"p={spec['p']}\n" for spec in specs)).encode()).hexdigest()

    timed(work, digest)


if __name__ == "__main__":
    globals()[sys.argv[1]](json.loads(sys.argv[2]), *sys.argv[3:])
