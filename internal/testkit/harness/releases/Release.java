import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.paimon.Snapshot;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactCoordinator;
import org.apache.paimon.append.dataevolution.DataEvolutionCompactTask;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.operation.FileStoreWrite;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.schema.TableSchema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.*;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.*;
import org.apache.paimon.types.*;

/**
 * Serves the steps that releases.go describes, with the API that all the releases of pom.xml have.
 * Each line of standard input is {"catalog": options, "step": step}, and is answered by a line
 * {"rows": [...]}, which also has "error" if the step failed.
 */
public final class Release {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Compactions that have been written and not committed, by the table's location. */
    private static final Map<String, List<CommitMessage>> COMPACTIONS = new HashMap<>();

    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            JsonNode request = JSON.readTree(line);
            Options options = Options.fromMap(strings(request.get("catalog")));
            options.set("cache-enabled", "false");
            ObjectNode reply = JSON.createObjectNode();
            try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options))) {
                run(catalog, request.get("step"), reply.putArray("rows"));
            } catch (Exception e) {
                StringJoiner causes = new StringJoiner(": ");
                for (Throwable cause = e; cause != null; cause = cause.getCause()) {
                    causes.add(cause.toString());
                }
                reply.put("error", causes.toString());
            }
            out.println(reply);
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static void run(Catalog catalog, JsonNode step, ArrayNode rows) throws Exception {
        Identifier id = Identifier.fromString(step.get("table").asText());
        String op = step.get("op").asText();
        if (op.equals("create")) {
            catalog.createDatabase(id.getDatabaseName(), true);
            catalog.createTable(id, TableSchema.fromJson(step.get("schema").toString()).toSchema(), false);
            return;
        }
        FileStoreTable table = ((FileStoreTable) catalog.getTable(id)).copy(strings(step.path("options")));
        switch (op) {
            case "scan" -> scan(table, step, rows);
            case "stream" -> stream(table, step, rows);
            case "append" -> append(table, step.get("rows"));
            case "update" -> update(table, step);
            case "add-columns" -> catalog.alterTable(
                    id,
                    TableSchema.fromJson(step.get("schema").toString()).fields().stream()
                            .map(field -> SchemaChange.addColumn(field.name(), field.type()))
                            .toList(),
                    false);
            case "compact" -> commit(table, compaction(table));
            case "begin-compaction" -> COMPACTIONS.put(table.location().toString(), compaction(table));
            case "end-compaction" -> commit(table, Objects.requireNonNull(COMPACTIONS.remove(table.location().toString())));
            case "expire" -> table.newExpireSnapshots()
                    .config(ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(1)
                            .snapshotMaxDeletes(Integer.MAX_VALUE).build())
                    .expire();
            default -> throw new IllegalArgumentException("unknown operation " + op);
        }
    }

    private static RowType columns(FileStoreTable table, JsonNode step) {
        List<String> names = new ArrayList<>();
        step.path("columns").forEach(name -> names.add(name.asText()));
        return names.isEmpty() ? table.rowType() : table.rowType().project(names);
    }

    private static void scan(FileStoreTable table, JsonNode step, ArrayNode rows) throws Exception {
        RowType type = columns(table, step);
        ReadBuilder builder = table.newReadBuilder().withReadType(type);
        PredicateBuilder predicates = new PredicateBuilder(table.rowType());
        strings(step.path("where")).forEach(
                (column, value) -> builder.withFilter(predicates.equal(predicates.indexOf(column), BinaryString.fromString(value))));
        read(builder.newRead().executeFilter(), builder.newScan().plan(), type, rows);
    }

    private static void stream(FileStoreTable table, JsonNode step, ArrayNode rows) throws Exception {
        RowType type = columns(table, step);
        ReadBuilder builder = table.newReadBuilder().withReadType(type);
        StreamTableScan scan = builder.newStreamScan();
        scan.restore(Long.valueOf(step.get("from").asText()));
        for (long latest = table.latestSnapshot().get().id(); scan.checkpoint() <= latest; ) {
            read(builder.newRead(), scan.plan(), type, rows);
        }
    }

    private static void read(TableRead read, TableScan.Plan plan, RowType type, ArrayNode rows) throws Exception {
        try (RecordReaderIterator<InternalRow> found = new RecordReaderIterator<>(read.createReader(plan))) {
            while (found.hasNext()) {
                InternalRow row = found.next();
                ObjectNode json = JSON.createObjectNode();
                for (int i = 0; i < type.getFieldCount(); i++) {
                    Object value = InternalRow.createFieldGetter(type.getTypeAt(i), i).getFieldOrNull(row);
                    json.set(type.getFieldNames().get(i), toJson(value, type.getTypeAt(i)));
                }
                rows.add(json);
            }
        }
    }

    private static JsonNode toJson(Object value, DataType type) {
        if (value == null) {
            return NullNode.instance;
        }
        if (type instanceof ArrayType arrayType) {
            InternalArray array = (InternalArray) value;
            DataType element = arrayType.getElementType();
            ArrayNode json = JSON.createArrayNode();
            for (int i = 0; i < array.size(); i++) {
                json.add(toJson(InternalArray.createElementGetter(element).getElementOrNull(array, i), element));
            }
            return json;
        }
        return new TextNode(value instanceof Blob blob ? new String(blob.toData(), StandardCharsets.UTF_8) : value.toString());
    }

    private static GenericRow fromJson(JsonNode json, RowType type) throws Exception {
        GenericRow row = new GenericRow(type.getFieldCount());
        for (int i = 0; i < type.getFieldCount(); i++) {
            JsonNode value = json.path(type.getFieldNames().get(i));
            if (value.isBoolean()) {
                // By name, since 1.4 does not have the class.
                row.setField(i, Class.forName("org.apache.paimon.data.BlobPlaceholder").getField("INSTANCE").get(null));
            } else if (value.isTextual()) {
                row.setField(i, switch (type.getTypeAt(i).getTypeRoot()) {
                    case VARCHAR -> BinaryString.fromString(value.asText());
                    case BIGINT -> Long.valueOf(value.asText());
                    case BLOB -> Blob.fromData(value.asText().getBytes(StandardCharsets.UTF_8));
                    default -> throw new IllegalArgumentException("cannot write " + type.getTypeAt(i));
                });
            }
        }
        return row;
    }

    private static void append(FileStoreTable table, JsonNode rows) throws Exception {
        try (BatchTableWrite write = table.newBatchWriteBuilder().newWrite()) {
            for (JsonNode json : rows) {
                write.write(fromJson(json, table.rowType()));
            }
            commit(table, write.prepareCommit());
        }
    }

    /** Writes some columns of the rows from id 0 on, as the MERGE INTO of Spark and Flink does. */
    private static void update(FileStoreTable table, JsonNode step) throws Exception {
        RowType type = columns(table, step);
        ManifestEntry first = table.store().newScan().plan().files().stream()
                .filter(entry -> entry.file().firstRowId() == 0)
                .findFirst().get();
        try (TableWriteImpl<?> write = table.newWrite("harness")) {
            write.withWriteType(type);
            @SuppressWarnings("unchecked")
            FileStoreWrite<InternalRow> files = (FileStoreWrite<InternalRow>) write.getWrite();
            for (JsonNode json : step.get("rows")) {
                files.write(first.partition(), 0, fromJson(json, type));
            }
            List<CommitMessage> messages = write.prepareCommit();
            for (CommitMessage message : messages) {
                ((CommitMessageImpl) message).newFilesIncrement().newFiles().replaceAll(file -> file.assignFirstRowId(0));
            }
            commit(table, messages);
        }
    }

    private static List<CommitMessage> compaction(FileStoreTable table) throws Exception {
        table = table.copy(Map.of("compaction.min.file-num", "2"));
        boolean blobs = Boolean.parseBoolean(table.options().get("blob-compaction.enabled"));
        Class<DataEvolutionCompactCoordinator> type = DataEvolutionCompactCoordinator.class;
        DataEvolutionCompactCoordinator coordinator;
        try {
            coordinator = type.getConstructor(FileStoreTable.class, boolean.class, boolean.class, Snapshot.class)
                    .newInstance(table, blobs, false, table.latestSnapshot().get());
        } catch (NoSuchMethodException before2) {
            coordinator = type.getConstructor(FileStoreTable.class, boolean.class, boolean.class).newInstance(table, blobs, false);
        }
        List<CommitMessage> messages = new ArrayList<>();
        try {
            while (true) {
                for (DataEvolutionCompactTask task : coordinator.plan()) {
                    messages.add(task.doCompact(table, "harness"));
                }
            }
        } catch (EndOfScanException end) {
            if (messages.isEmpty()) {
                throw new IllegalStateException("there is nothing to compact");
            }
            return messages;
        }
    }

    private static void commit(FileStoreTable table, List<CommitMessage> messages) throws Exception {
        try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }

    private static Map<String, String> strings(JsonNode object) {
        Map<String, String> map = new HashMap<>();
        object.fieldNames().forEachRemaining(key -> map.put(key, object.get(key).asText()));
        return map;
    }
}
