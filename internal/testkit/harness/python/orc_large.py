"""Usage: orc_large.py FILE ROWS COLUMNS CODEC

Writes one stripe: id counts from 0, and c1, c2 and so on are random numbers that do not compress.
"""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import orc

rows, columns, random = int(sys.argv[2]), int(sys.argv[3]), np.random.default_rng(1)
table = pa.table({"id": np.arange(rows)} | {f"c{i}": random.integers(2**60, size=rows) for i in range(1, columns)})
orc.write_table(table, sys.argv[1], compression=sys.argv[4], stripe_size=1 << 30)
