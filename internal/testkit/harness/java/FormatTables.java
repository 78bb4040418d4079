import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.ReadBuilder;

/**
 * Reads tables of any type, after appending to those for which there are rows. Standard input is
 * {"catalog": options, "tables": {"db.t": rows or null}}, and standard output is
 * {"db.t": {"rows": [...]} or {"error": text}}.
 */
public final class FormatTables {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws Exception {
        JsonNode input = JSON.readTree(System.in);
        Options options = new Options();
        input.get("catalog").fields().forEachRemaining(option -> options.set(option.getKey(), option.getValue().asText()));
        ObjectNode results = JSON.createObjectNode();
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options))) {
            for (String name : (Iterable<String>) input.get("tables")::fieldNames) {
                Table table = catalog.getTable(Identifier.fromString(name));
                if (input.get("tables").get(name).isArray()) {
                    append(table, input.get("tables").get(name));
                }
                try {
                    results.putObject(name).set("rows", scan(table));
                } catch (Exception e) {
                    results.putObject(name).put("error", e + ": " + e.getCause());
                }
            }
        }
        PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        out.println(results);
        out.flush();
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static void append(Table table, JsonNode rows) throws Exception {
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
            for (JsonNode json : rows) {
                write.write(JsonValues.rowFromJson(json, table.rowType(), table.fileIO()));
            }
            commit.commit(write.prepareCommit());
        }
    }

    private static ArrayNode scan(Table table) throws Exception {
        ArrayNode json = JSON.createArrayNode();
        ReadBuilder builder = table.newReadBuilder();
        try (RecordReaderIterator<InternalRow> rows =
                new RecordReaderIterator<>(builder.newRead().createReader(builder.newScan().plan()))) {
            while (rows.hasNext()) {
                json.add(JsonValues.toJson(rows.next(), table.rowType()));
            }
        }
        return json;
    }
}
