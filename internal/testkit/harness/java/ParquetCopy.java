import java.nio.file.Files;
import java.util.List;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.FormatReaderContext;
import org.apache.paimon.format.FormatWriter;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.PositionOutputStream;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeJsonParser;
import org.apache.paimon.types.RowType;

/**
 * Usage: ParquetCopy FILE ROW_TYPE_FILE CODEC-VERSION...
 *
 * <p>Prints the rows of a Parquet file as JSON arrays, and copies it to FILE.CODEC-VERSION with small
 * pages and row groups. MULTISET and VECTOR columns are copied but printed as null.
 */
public final class ParquetCopy {
    private static final LocalFileIO FILES = LocalFileIO.create();
    private static final ObjectMapper JSON = new ObjectMapper();

    private ParquetCopy() {}

    public static void main(String[] args) throws Exception {
        RowType type = (RowType) DataTypeJsonParser.parseDataType(JSON.readTree(Files.readString(java.nio.file.Path.of(args[1]))));
        try (RecordReaderIterator<InternalRow> rows = read(args[0], type)) {
            while (rows.hasNext()) {
                System.out.println(toJson(rows.next(), type));
            }
        }
        for (String form : List.of(args).subList(2, args.length)) {
            copy(args[0], type, form);
        }
    }

    private static RecordReaderIterator<InternalRow> read(String file, RowType type) throws Exception {
        Path path = new Path(file);
        RecordReader<InternalRow> reader = FileFormat.fromIdentifier("parquet", new Options())
                .createReaderFactory(type, type, null)
                .createReader(new FormatReaderContext(FILES, path, FILES.getFileSize(path), null, null));
        return new RecordReaderIterator<>(reader);
    }

    private static ArrayNode toJson(InternalRow row, RowType type) throws Exception {
        ArrayNode json = JSON.createArrayNode();
        for (int i = 0; i < type.getFieldCount(); i++) {
            DataType fieldType = type.getTypeAt(i);
            Object value = InternalRow.createFieldGetter(fieldType, i).getFieldOrNull(row);
            switch (fieldType.getTypeRoot()) {
                case MULTISET, VECTOR -> json.addNull();
                case VARIANT -> json.add(JSON.readTree(value == null ? "null" : row.getVariant(i).toJson()));
                default -> json.add(JsonValues.toJson(value, fieldType));
            }
        }
        return json;
    }

    private static void copy(String file, RowType type, String form) throws Exception {
        String[] codecAndVersion = form.split("-");
        Options options = new Options();
        options.set("parquet.writer.version", codecAndVersion[1]);
        options.set("parquet.page.size", "1024");
        options.set("parquet.dictionary.page.size", "2048");
        options.set("parquet.block.size", "200000");
        try (RecordReaderIterator<InternalRow> rows = read(file, type);
                PositionOutputStream out = FILES.newOutputStream(new Path(file + "." + form), true);
                FormatWriter writer = FileFormat.fromIdentifier("parquet", options)
                        .createWriterFactory(type)
                        .create(out, codecAndVersion[0])) {
            while (rows.hasNext()) {
                writer.addElement(rows.next());
            }
        }
    }
}
