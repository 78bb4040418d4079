"""Usage: orc_copy.py FILE COLUMN...

Copies some columns of an ORC file to FILE.N in several layouts, with small stripes and row groups.
"""

import sys
from typing import Any

from pyarrow import orc

LAYOUTS: list[dict[str, Any]] = [
    {"compression": "uncompressed"},
    {"compression": "zlib", "file_version": "0.11", "dictionary_key_size_threshold": 1.0},
    {"compression": "zstd", "dictionary_key_size_threshold": 1.0},
    {"compression": "snappy", "row_index_stride": 333},
]

table = orc.read_table(sys.argv[1], columns=sys.argv[2:])
for number, layout in enumerate(LAYOUTS):
    options = {"stripe_size": 60_000, "row_index_stride": 500, "batch_size": 700} | layout
    orc.write_table(table, f"{sys.argv[1]}.{number}", **options)
