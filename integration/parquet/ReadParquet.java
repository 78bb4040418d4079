import java.io.PrintStream;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import org.apache.paimon.format.parquet.ParquetUtil;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.Options;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.*;
import org.apache.paimon.shade.org.apache.parquet.column.page.PageReadStore;
import org.apache.paimon.shade.org.apache.parquet.example.data.Group;
import org.apache.paimon.shade.org.apache.parquet.example.data.simple.convert.GroupRecordConverter;
import org.apache.paimon.shade.org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.paimon.shade.org.apache.parquet.io.ColumnIOFactory;
import org.apache.paimon.shade.org.apache.parquet.io.RecordReader;
import org.apache.paimon.shade.org.apache.parquet.schema.*;

/**
 * Usage: ReadParquet FILE...
 *
 * <p>Prints one JSON object, with the rows of each file as parquet-mr reads them. Values are in the
 * form that readers.py calls plain.
 */
public final class ReadParquet {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;
    private static final long JULIAN_EPOCH = 2440588;

    private ReadParquet() {}

    public static void main(String[] args) throws Exception {
        ObjectNode files = NODES.objectNode();
        for (String file : args) {
            files.set(file, read(new Path(file)));
        }
        new PrintStream(System.out, true, StandardCharsets.UTF_8).println(files);
    }

    private static ArrayNode read(Path path) throws Exception {
        LocalFileIO io = LocalFileIO.create();
        ArrayNode rows = NODES.arrayNode();
        try (ParquetFileReader file = ParquetUtil.getParquetReader(io, path, io.getFileSize(path), new Options())) {
            MessageType schema = file.getFooter().getFileMetaData().getSchema();
            for (PageReadStore pages; (pages = file.readNextRowGroup()) != null; ) {
                RecordReader<Group> reader =
                        new ColumnIOFactory().getColumnIO(schema).getRecordReader(pages, new GroupRecordConverter(schema));
                for (long i = 0; i < pages.getRowCount(); i++) {
                    rows.add(members(reader.read()));
                }
            }
        }
        return rows;
    }

    private static ObjectNode members(Group group) {
        ObjectNode json = NODES.objectNode();
        for (int i = 0; i < group.getType().getFieldCount(); i++) {
            json.set(group.getType().getFieldName(i), value(group, i));
        }
        return json;
    }

    private static JsonNode value(Group parent, int field) {
        Type type = parent.getType().getType(field);
        if (parent.getFieldRepetitionCount(field) == 0) {
            return NODES.nullNode();
        } else if (type.isPrimitive()) {
            return primitive(parent, field, type.asPrimitiveType());
        }
        Group group = parent.getGroup(field, 0);
        if (type.getLogicalTypeAnnotation() == null) {
            return members(group);
        }
        boolean isList = type.getLogicalTypeAnnotation() instanceof LogicalTypeAnnotation.ListLogicalTypeAnnotation;
        ArrayNode json = NODES.arrayNode();
        for (int i = 0; i < group.getFieldRepetitionCount(0); i++) {
            json.add(isList ? value(group.getGroup(0, i), 0) : members(group.getGroup(0, i)));
        }
        return json;
    }

    private static JsonNode primitive(Group group, int field, PrimitiveType type) {
        return switch (type.getPrimitiveTypeName()) {
            case BOOLEAN -> NODES.booleanNode(group.getBoolean(field, 0));
            case INT32 -> NODES.numberNode(group.getInteger(field, 0));
            case INT64 -> NODES.numberNode(group.getLong(field, 0));
            case FLOAT -> NODES.numberNode((double) group.getFloat(field, 0));
            case DOUBLE -> NODES.numberNode(group.getDouble(field, 0));
            case FIXED_LEN_BYTE_ARRAY -> NODES.numberNode(new BigInteger(group.getBinary(field, 0).getBytes()));
            case INT96 -> NODES.numberNode(nanos(group.getInt96(field, 0).toByteBuffer().slice().order(ByteOrder.LITTLE_ENDIAN)));
            case BINARY -> type.getLogicalTypeAnnotation() == null
                    ? NODES.binaryNode(group.getBinary(field, 0).getBytes())
                    : NODES.textNode(group.getString(field, 0));
        };
    }

    private static BigInteger nanos(ByteBuffer int96) {
        return BigInteger.valueOf(int96.getInt(8) - JULIAN_EPOCH)
                .multiply(BigInteger.valueOf(86_400_000_000_000L))
                .add(BigInteger.valueOf(int96.getLong(0)));
    }
}
