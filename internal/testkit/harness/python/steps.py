"""Runs the steps that steps.go describes, with pypaimon.

Standard input is {"catalog": options, "steps": [...]}; standard output has a
line {"step": index, "row": {...}} for each row scanned.
"""

import base64
import datetime
import decimal
import hashlib
import json
import sys
from typing import Any

import pyarrow as pa
from pypaimon import CatalogFactory, Schema
from pypaimon.schema.data_types import DataField, PyarrowFieldParser
from pypaimon.table.row.blob import BlobDescriptor

ROW_ID = "_ROW_ID"
Row = dict[str, Any]


def type_name(paimon_type: Any) -> str:
    """Returns the root of a type, such as BLOB or ARRAY."""
    return str(paimon_type).replace("<", " ").replace("(", " ").split()[0]


def clock_text(value: datetime.datetime | datetime.time, paimon_type: Any) -> str:
    text = str(paimon_type)
    default = 0 if type_name(paimon_type) == "TIME" else 6
    precision = int(text[text.index("(") + 1]) if "(" in text else default
    fraction = f"{value.microsecond:06d}{getattr(value, 'nanosecond', 0):03d}"[:precision]
    return value.strftime("%H:%M:%S") + (f".{fraction}" if fraction else "")


def to_json(value: Any, paimon_type: Any) -> Any:
    if value is None:
        return None
    match type_name(paimon_type):
        case "BLOB":
            return {"size": len(value), "sha256": hashlib.sha256(value).hexdigest()}
        case "ARRAY":
            return [to_json(element, paimon_type.element) for element in value]
        case "MAP":
            return {str(to_json(k, paimon_type.key)): to_json(v, paimon_type.value) for k, v in dict(value).items()}
        case "ROW":
            return {field.name: to_json(value[field.name], field.type) for field in paimon_type.fields}
    match value:
        case bytes():
            return base64.b64encode(value).decode()
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime():
            return f"{value.date()}T{clock_text(value, paimon_type)}{'Z' if value.tzinfo else ''}"
        case datetime.date():
            return value.isoformat()
        case datetime.time():
            return clock_text(value, paimon_type)
    return value


def from_json(value: Any, arrow_type: Any) -> Any:
    if value is None:
        return None
    if pa.types.is_large_binary(arrow_type) and isinstance(value, dict):
        return BlobDescriptor(value["uri"], value["offset"], value["length"]).serialize()
    if pa.types.is_large_binary(arrow_type) or pa.types.is_binary(arrow_type):
        return base64.b64decode(value)
    if pa.types.is_map(arrow_type):
        key_type = arrow_type.key_type
        return [(pa.scalar(k).cast(key_type).as_py(), from_json(v, arrow_type.item_type)) for k, v in value.items()]
    if pa.types.is_list(arrow_type):
        return [from_json(element, arrow_type.value_type) for element in value]
    if pa.types.is_struct(arrow_type):
        return {field.name: from_json(value.get(field.name), field.type) for field in arrow_type}
    if pa.types.is_time(arrow_type):
        return datetime.time.fromisoformat(value)
    if pa.types.is_temporal(arrow_type) or pa.types.is_decimal(arrow_type):
        return pa.scalar(value).cast(arrow_type).as_py()
    return value


def arrow_table(rows: list[Row], schema: Any) -> Any:
    return pa.table({f.name: [from_json(row.get(f.name), f.type) for row in rows] for f in schema}, schema=schema)


def scan(table: Any, row_ids: bool, where: dict[str, str], index: int) -> None:
    builder = table.new_read_builder()
    if where:
        predicates = builder.new_predicate_builder()
        builder = builder.with_filter(predicates.and_predicates([predicates.equal(*pair) for pair in where.items()]))
    if row_ids:
        builder = builder.with_projection([*table.field_names, ROW_ID])
    types = {field.name: field.type for field in table.fields}
    for row in builder.new_read().to_arrow(builder.new_scan().plan().splits()).to_pylist():
        values = {name: to_json(value, types.get(name, "BIGINT")) for name, value in row.items()}
        print(json.dumps({"step": index, "row": values}))


def change(table: Any, op: str, rows: list[Row]) -> None:
    builder = table.new_batch_write_builder()
    schema = PyarrowFieldParser.from_paimon_schema(table.fields)
    if op == "append":
        write = builder.new_write()
        write.write_arrow(arrow_table(rows, schema))
        messages = write.prepare_commit()
        write.close()
    elif op == "update":
        columns = [name for name in rows[0] if name != ROW_ID]
        schema = pa.schema([pa.field(ROW_ID, pa.int64()), *(schema.field(name) for name in columns)])
        messages = builder.new_update().with_update_type(columns).update_by_arrow_with_row_id(arrow_table(rows, schema))
    elif op == "delete":
        messages = builder.new_update().delete_by_row_id([row[ROW_ID] for row in rows])
    else:
        raise ValueError(f"pypaimon has no operation {op}")
    commit = builder.new_commit()
    commit.commit(messages)
    commit.close()


def create(catalog: Any, name: str, schema: Row) -> None:
    catalog.create_database(name.split(".")[0], True)
    fields = [DataField.from_dict(field) for field in schema["fields"]]
    catalog.create_table(name, Schema(fields, schema["partitionKeys"], schema["primaryKeys"], schema["options"]), False)


def main() -> None:
    request = json.load(sys.stdin)
    catalog = CatalogFactory.create(request["catalog"])
    for index, step in enumerate(request["steps"]):
        print(f"step {index}: {step['op']} {step['table']}", file=sys.stderr)
        if step["op"] == "create":
            create(catalog, step["table"], step["schema"])
            continue
        table = catalog.get_table(step["table"])
        if "options" in step:
            table = table.copy(step["options"])
        if step["op"] == "scan":
            scan(table, step.get("rowIds", False), step.get("where", {}), index)
        else:
            change(table, step["op"], step["rows"])


if __name__ == "__main__":
    main()
