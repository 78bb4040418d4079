"""Write db.orders with pypaimon: one file for each commit, with ids that count up from 0.

usage: disjoint_ids.py WAREHOUSE FILES ROWS_IN_A_FILE
"""

import random
import sys

import pyarrow as pa
from pypaimon import CatalogFactory, Schema


def main(warehouse: str, files: int, rows: int) -> None:
    schema = pa.schema([("id", pa.int64()), ("name", pa.string()), ("payload", pa.binary())])
    catalog = CatalogFactory.create({"warehouse": warehouse})
    catalog.create_database("db", True)
    catalog.create_table("db.orders", Schema.from_pyarrow_schema(schema), False)
    source = random.Random(1)
    for first in range(0, files * rows, rows):
        ids = range(first, first + rows)
        columns = [list(ids), [f"order {i}" for i in ids], [source.randbytes(1000) for _ in ids]]
        builder = catalog.get_table("db.orders").new_batch_write_builder()
        write = builder.new_write()
        write.write_arrow(pa.table(columns, schema=schema))
        builder.new_commit().commit(write.prepare_commit())
        write.close()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
