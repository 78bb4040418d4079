"""Usage: foreign_files.py DIR

Writes DIR/CASE.parquet and DIR/CASE.orc, whose columns differ from (id BIGINT, name STRING, at TIMESTAMP(6)) in one way each.
"""

import sys
from datetime import datetime

import pyarrow as pa
from pyarrow import orc, parquet

ids, names = pa.array([1, None]), pa.array(["a", None])
moments = pa.array([datetime(2026, 1, 31, 10, 0, 0, 123000), None], pa.timestamp("us"))
CASES = {
    "same": {"id": ids, "name": names, "at": moments},
    "reordered": {"at": moments, "extra": names, "name": names, "id": ids, "part": names},
    "missing": {"id": ids},
    "narrow": {"id": ids.cast(pa.int32()), "name": names},
    "capitals": {"ID": ids, "Name": names},
    "numbered": {"_col0": ids, "_col1": names},
}
for case, columns in CASES.items():
    parquet.write_table(pa.table(columns), f"{sys.argv[1]}/{case}.parquet")
    orc.write_table(pa.table(columns), f"{sys.argv[1]}/{case}.orc")
