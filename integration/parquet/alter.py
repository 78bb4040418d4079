"""Rename the column `name` to `label` and add three columns, with pypaimon.

usage: alter.py WAREHOUSE TABLE...
"""

import sys

from pypaimon import CatalogFactory
from pypaimon.schema.data_types import ArrayType, AtomicType
from pypaimon.schema.schema_change import SchemaChange

catalog = CatalogFactory.create({"warehouse": sys.argv[1]})
for table in sys.argv[2:]:
    changes = [
        SchemaChange.rename_column("name", "label"),
        SchemaChange.add_column("name", AtomicType("INT")),
        SchemaChange.add_column("added", AtomicType("BOOLEAN")),
        SchemaChange.add_column("scores", ArrayType(True, AtomicType("DOUBLE"))),
    ]
    catalog.alter_table(table, changes, False)
