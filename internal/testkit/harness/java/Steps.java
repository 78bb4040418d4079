import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.schema.TableSchema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.table.source.TableRead;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.types.RowType;

/**
 * Runs the steps that steps.go describes. Standard input is {"catalog": options, "steps": [...]};
 * standard output has a line {"step": index, "row": {...}} for each row scanned.
 */
public final class Steps {
    private static final PrintStream OUT = new PrintStream(System.out, false, StandardCharsets.UTF_8);

    public static void main(String[] args) throws Exception {
        JsonNode input = new ObjectMapper().readTree(System.in);
        Options options = Options.fromMap(strings(input.get("catalog")));
        options.set("cache-enabled", "false");
        int index = 0;
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options))) {
            for (JsonNode step : input.get("steps")) {
                run(catalog, step, index);
                index++;
            }
        } catch (Throwable e) {
            System.err.println("step " + index + " failed");
            e.printStackTrace();
            System.exit(1);
        }
        OUT.flush();
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static void run(Catalog catalog, JsonNode step, int index) throws Exception {
        Identifier id = Identifier.fromString(step.get("table").asText());
        String op = step.get("op").asText();
        if (op.equals("create")) {
            catalog.createDatabase(id.getDatabaseName(), true);
            catalog.createTable(id, TableSchema.fromJson(step.get("schema").toString()).toSchema(), false);
            return;
        }
        if (op.equals("register")) {
            catalog.createDatabase(id.getDatabaseName(), true);
            catalog.repairTable(id);
            return;
        }
        FileStoreTable table = ((FileStoreTable) catalog.getTable(id)).copy(strings(step.path("options")));
        String name = step.path("name").asText();
        switch (op) {
            case "scan" -> scan(table, step.path("rowIds").asBoolean(), strings(step.path("where")), index);
            case "add-columns" -> catalog.alterTable(
                    id,
                    TableSchema.fromJson(step.get("schema").toString()).fields().stream()
                            .map(field -> SchemaChange.addColumn(field.name(), field.type()))
                            .toList(),
                    false);
            case "append" -> append(table, step.get("rows"));
            case "update" -> DataEvolution.updateBlob(table, step.get("rows"));
            case "delete" -> DataEvolution.delete(table, step.get("rows"));
            case "compact" -> DataEvolution.compact(table, name.equals("materialize"));
            case "expire" -> table.newExpireSnapshots()
                    .config(ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(1)
                            .snapshotMaxDeletes(Integer.MAX_VALUE).build())
                    .expire();
            case "tag" -> table.createTag(name);
            case "branch" -> table.createBranch(name, step.get("from").asText());
            default -> throw new IllegalArgumentException("unknown operation " + op);
        }
    }

    private static void scan(FileStoreTable table, boolean rowIds, Map<String, String> where, int index) throws Exception {
        RowType type = rowIds ? SpecialFields.rowTypeWithRowId(table.rowType()) : table.rowType();
        ReadBuilder builder = table.newReadBuilder().withReadType(type);
        PredicateBuilder predicates = new PredicateBuilder(table.rowType());
        where.forEach((column, value) -> builder.withFilter(predicates.equal(predicates.indexOf(column), BinaryString.fromString(value))));
        TableRead read = where.isEmpty() ? builder.newRead() : builder.newRead().executeFilter();
        try (RecordReaderIterator<InternalRow> rows =
                new RecordReaderIterator<>(read.createReader(builder.newScan().plan()))) {
            while (rows.hasNext()) {
                OUT.println("{\"step\":" + index + ",\"row\":" + JsonValues.toJson(rows.next(), type) + "}");
            }
        }
    }

    private static void append(FileStoreTable table, JsonNode rows) throws Exception {
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
            for (JsonNode json : rows) {
                GenericRow row = JsonValues.rowFromJson(json, table.rowType(), table.fileIO());
                if (json.path("_DELETE").asBoolean()) {
                    row.setRowKind(RowKind.DELETE);
                }
                write.write(row);
            }
            commit.commit(write.prepareCommit());
        }
    }

    private static Map<String, String> strings(JsonNode object) {
        Map<String, String> map = new HashMap<>();
        object.fieldNames().forEachRemaining(key -> map.put(key, object.get(key).asText()));
        return map;
    }
}
