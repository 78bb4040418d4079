import java.math.BigDecimal;
import java.security.MessageDigest;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.*;
import org.apache.paimon.data.variant.GenericVariant;
import org.apache.paimon.data.variant.Variant;
import org.apache.paimon.fs.FileIO;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.util.RawValue;
import org.apache.paimon.types.*;

/** Converts Paimon's values to and from the JSON that harness.Row describes. */
final class JsonValues {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    private JsonValues() {}

    static JsonNode toJson(Object value, DataType type) throws Exception {
        if (value == null) {
            return NODES.nullNode();
        }
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> NODES.booleanNode((Boolean) value);
            case TINYINT, SMALLINT, INTEGER, BIGINT -> NODES.numberNode(((Number) value).longValue());
            case FLOAT -> NODES.numberNode((Float) value);
            case DOUBLE -> NODES.numberNode((Double) value);
            case DECIMAL -> NODES.textNode(((Decimal) value).toBigDecimal().toPlainString());
            case CHAR, VARCHAR -> NODES.textNode(value.toString());
            case BINARY, VARBINARY -> NODES.binaryNode((byte[]) value);
            case DATE -> NODES.textNode(LocalDate.ofEpochDay((Integer) value).toString());
            case TIME_WITHOUT_TIME_ZONE -> NODES.textNode(
                    clock("", type).format(LocalTime.ofNanoOfDay((Integer) value * 1_000_000L)));
            case TIMESTAMP_WITHOUT_TIME_ZONE -> NODES.textNode(timestamp(value, type));
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> NODES.textNode(timestamp(value, type) + "Z");
            case BLOB -> digest((Blob) value);
            case ARRAY -> arrayToJson((InternalArray) value, ((ArrayType) type).getElementType());
            case VECTOR -> arrayToJson((InternalArray) value, ((VectorType) type).getElementType());
            case MAP -> mapToJson((InternalMap) value, (MapType) type);
            case MULTISET -> mapToJson((InternalMap) value, DataTypes.MAP(((MultisetType) type).getElementType(), DataTypes.INT()));
            case VARIANT -> NODES.rawValueNode(new RawValue(((Variant) value).toJson()));
            case ROW -> rowToJson((InternalRow) value, (RowType) type);
            default -> throw new UnsupportedOperationException("no JSON form for " + type);
        };
    }

    private static DateTimeFormatter clock(String prefix, DataType type) {
        int precision = DataTypeChecks.getPrecision(type);
        return DateTimeFormatter.ofPattern(prefix + "HH:mm:ss" + (precision > 0 ? "." + "S".repeat(precision) : ""));
    }

    private static String timestamp(Object value, DataType type) {
        return clock("uuuu-MM-dd'T'", type).format(((Timestamp) value).toLocalDateTime());
    }

    private static JsonNode digest(Blob blob) throws Exception {
        byte[] data = blob.toData();
        String sum = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(data));
        return NODES.objectNode().put("size", data.length).put("sha256", sum);
    }

    private static JsonNode arrayToJson(InternalArray array, DataType type) throws Exception {
        ArrayNode json = NODES.arrayNode();
        InternalArray.ElementGetter getter = InternalArray.createElementGetter(type);
        for (int i = 0; i < array.size(); i++) {
            json.add(toJson(getter.getElementOrNull(array, i), type));
        }
        return json;
    }

    private static JsonNode mapToJson(InternalMap map, MapType type) throws Exception {
        JsonNode keys = arrayToJson(map.keyArray(), type.getKeyType());
        JsonNode values = arrayToJson(map.valueArray(), type.getValueType());
        ObjectNode json = NODES.objectNode();
        for (int i = 0; i < keys.size(); i++) {
            json.set(keys.get(i).asText(), values.get(i));
        }
        return json;
    }

    private static JsonNode rowToJson(InternalRow row, RowType type) throws Exception {
        ObjectNode json = NODES.objectNode();
        for (int i = 0; i < type.getFieldCount(); i++) {
            DataField field = type.getFields().get(i);
            Object value = InternalRow.createFieldGetter(field.type(), i).getFieldOrNull(row);
            json.set(field.name(), toJson(value, field.type()));
        }
        return json;
    }

    /** Descriptors in json are read through files. */
    static Object fromJson(JsonNode json, DataType type, FileIO files) throws Exception {
        if (json == null || json.isNull()) {
            return null;
        }
        String text = json.asText();
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> (Object) Boolean.valueOf(text);
            case TINYINT -> Byte.valueOf(text);
            case SMALLINT -> Short.valueOf(text);
            case INTEGER -> Integer.valueOf(text);
            case BIGINT -> Long.valueOf(text);
            case FLOAT -> Float.valueOf(text);
            case DOUBLE -> Double.valueOf(text);
            case DECIMAL -> Decimal.fromBigDecimal(
                    new BigDecimal(text), DataTypeChecks.getPrecision(type), DataTypeChecks.getScale(type));
            case CHAR, VARCHAR -> BinaryString.fromString(text);
            case BINARY, VARBINARY -> json.binaryValue();
            case DATE -> (int) LocalDate.parse(text).toEpochDay();
            case TIME_WITHOUT_TIME_ZONE -> (int) (LocalTime.parse(text).toNanoOfDay() / 1_000_000);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    Timestamp.fromLocalDateTime(LocalDateTime.parse(text.replace("Z", "")));
            case VARIANT -> json.isTextual() && text.startsWith("hex:") ? scalarVariant(text) : GenericVariant.fromJson(json.toString());
            case BLOB -> blobFromJson(json, files);
            case ARRAY -> arrayFromJson(json, ((ArrayType) type).getElementType(), files);
            case MAP -> mapFromJson(json, (MapType) type, files);
            case ROW -> rowFromJson(json, (RowType) type, files);
            default -> throw new UnsupportedOperationException("no JSON form for " + type);
        };
    }

    /** Takes the encoding of a value that JSON cannot spell, such as a date, after "hex:". */
    private static Variant scalarVariant(String text) {
        return new GenericVariant(HexFormat.of().parseHex(text.substring(4)), new byte[] {1, 0, 0});
    }

    private static Blob blobFromJson(JsonNode json, FileIO files) throws Exception {
        if (json.has("uri")) {
            return Blob.fromFile(files, json.get("uri").asText(), json.get("offset").asLong(), json.get("length").asLong());
        }
        if (json.has("table")) {
            Identifier table = Identifier.fromString(json.get("table").asText());
            return Blob.fromView(new BlobViewStruct(table, json.get("field").asInt(), json.get("row").asLong()));
        }
        return Blob.fromData(json.binaryValue());
    }

    private static GenericArray arrayFromJson(JsonNode json, DataType type, FileIO files) throws Exception {
        Object[] elements = new Object[json.size()];
        for (int i = 0; i < elements.length; i++) {
            elements[i] = fromJson(json.get(i), type, files);
        }
        return new GenericArray(elements);
    }

    private static GenericMap mapFromJson(JsonNode json, MapType type, FileIO files) throws Exception {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (String key : (Iterable<String>) json::fieldNames) {
            map.put(fromJson(NODES.textNode(key), type.getKeyType(), files), fromJson(json.get(key), type.getValueType(), files));
        }
        return new GenericMap(map);
    }

    static GenericRow rowFromJson(JsonNode json, RowType type, FileIO files) throws Exception {
        GenericRow row = new GenericRow(type.getFieldCount());
        for (int i = 0; i < type.getFieldCount(); i++) {
            DataField field = type.getFields().get(i);
            row.setField(i, fromJson(json.get(field.name()), field.type(), files));
        }
        return row;
    }
}
