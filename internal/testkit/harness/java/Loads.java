import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.paimon.append.AppendCompactCoordinator;
import org.apache.paimon.append.AppendCompactTask;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.index.HashBucketAssigner;
import org.apache.paimon.manifest.BucketEntry;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.schema.TableSchema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.paimon.table.*;
import org.apache.paimon.table.query.LocalTableQuery;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.*;
import org.apache.paimon.types.RowKind;

/**
 * The Java side of integration/loads. Its arguments are a warehouse and a temporary directory. Each line of
 * standard input is a request {"op", "table", ...}, and is answered by a line {"rows": [...]} or {"error": text}.
 */
public final class Loads {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String USER = "harness";

    private final FileStoreTable table;
    private final IOManager io;
    private final ArrayNode out;

    private Loads(FileStoreTable table, IOManager io, ArrayNode out) {
        this.table = table;
        this.io = io;
        this.out = out;
    }

    public static void main(String[] args) throws Exception {
        Options options = Options.fromMap(Map.of("warehouse", args[0], "cache-enabled", "false"));
        Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options));
        IOManager io = IOManager.create(args[1]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            ObjectNode answer = JSON.createObjectNode();
            try {
                run(catalog, JSON.readTree(line), io, answer.putArray("rows"));
            } catch (Exception e) {
                answer.put("error", org.apache.paimon.utils.ExceptionUtils.stringifyException(e));
            }
            System.out.println(answer);
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static void run(Catalog catalog, JsonNode request, IOManager io, ArrayNode out) throws Exception {
        Identifier id = Identifier.create("db", request.get("table").asText());
        String op = request.get("op").asText();
        if (op.equals("create")) {
            catalog.createDatabase("db", true);
            catalog.createTable(id, TableSchema.fromJson(request.get("schema").toString()).toSchema(), false);
            return;
        }
        Map<String, String> options = new HashMap<>();
        request.path("options").fields().forEachRemaining(option -> options.put(option.getKey(), option.getValue().asText()));
        Loads loads = new Loads(((FileStoreTable) catalog.getTable(id)).copy(options), io, out);
        JsonNode rows = request.path("rows");
        switch (op) {
            case "insert" -> loads.write(rows, RowKind.INSERT, false);
            case "delete" -> loads.write(rows, RowKind.DELETE, false);
            case "overwrite" -> loads.write(rows, RowKind.INSERT, true);
            case "compact" -> loads.compact(false);
            case "compact-fully" -> loads.compact(true);
            case "scan" -> loads.read(loads.table.newReadBuilder().newScan().plan().splits(), null);
            case "stream" -> loads.stream(request.get("from").asLong());
            case "look-up" -> loads.lookUp(rows);
            case "select" -> loads.select(rows);
            case "count-files" -> loads.countFiles(rows);
            default -> throw new IllegalArgumentException("unknown operation " + op);
        }
    }

    private GenericRow rowOf(JsonNode json) throws Exception {
        return JsonValues.rowFromJson(json, table.rowType(), table.fileIO());
    }

    /** Writes as a job of two parallel assigners does, where buckets are dynamic. */
    private void write(JsonNode rows, RowKind kind, boolean overwrite) throws Exception {
        BatchWriteBuilder builder = overwrite ? table.newBatchWriteBuilder().withOverwrite() : table.newBatchWriteBuilder();
        HashBucketAssigner[] assigners = new HashBucketAssigner[2];
        for (int i = 0; i < assigners.length; i++) {
            assigners[i] = new HashBucketAssigner(table.snapshotManager(), USER, table.store().newIndexFileHandler(),
                    assigners.length, assigners.length, i, table.coreOptions().dynamicBucketTargetRowNum(), -1);
        }
        try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
            write.withIOManager(io);
            for (JsonNode json : rows) {
                GenericRow row = rowOf(json);
                row.setRowKind(kind);
                if (table.bucketMode() == BucketMode.HASH_DYNAMIC) {
                    RowPartitionKeyExtractor keys = new RowPartitionKeyExtractor(table.schema());
                    BinaryRow partition = keys.partition(row);
                    int hash = keys.trimmedPrimaryKey(row).hashCode();
                    int assigner = org.apache.paimon.index.BucketAssigner.computeAssigner(partition.hashCode(), hash, assigners.length, assigners.length);
                    write.write(row, assigners[assigner].assign(partition, hash));
                } else {
                    write.write(row);
                }
            }
            commit.commit(write.prepareCommit());
        }
    }

    private void compact(boolean fully) throws Exception {
        List<CommitMessage> messages = new ArrayList<>();
        if (table.coreOptions().dataEvolutionEnabled()) {
            try {
                DataEvolution.compact(table, false);
            } catch (IllegalStateException e) {
                if (!"there is nothing to compact".equals(e.getMessage())) {
                    throw e;
                }
            }
        } else if (table.bucketMode() == BucketMode.BUCKET_UNAWARE) {
            FileStoreTable eager = table.copy(Map.of("compaction.min.file-num", "2"));
            BaseAppendFileStoreWrite write = (BaseAppendFileStoreWrite) eager.store().newWrite(USER);
            if (table.coreOptions().rowTrackingEnabled()) {
                write.withWriteType(SpecialFields.rowTypeWithRowTracking(table.rowType()));
            }
            for (AppendCompactTask task : new AppendCompactCoordinator(eager, false).run()) {
                messages.add(task.doCompact(eager, write));
            }
            write.close();
        } else {
            try (BatchTableWrite write = table.newBatchWriteBuilder().newWrite()) {
                write.withIOManager(io);
                for (BucketEntry bucket : table.newSnapshotReader().bucketEntries()) {
                    write.compact(bucket.partition(), bucket.bucket(), fully);
                }
                messages.addAll(write.prepareCommit());
            }
        }
        try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }

    private void read(List<Split> splits, Predicate filter) throws Exception {
        TableRead read = filter == null ? table.newRead() : table.newReadBuilder().withFilter(filter).newRead().executeFilter();
        try (RecordReaderIterator<InternalRow> rows = new RecordReaderIterator<>(read.withIOManager(io).createReader(splits))) {
            while (rows.hasNext()) {
                add(rows.next());
            }
        }
    }

    /** Gives a row's kind as "_KIND" unless it is +I. */
    private void add(InternalRow row) throws Exception {
        ObjectNode json = (ObjectNode) JsonValues.toJson(row, table.rowType());
        out.add(row.getRowKind() == RowKind.INSERT ? json : json.put("_KIND", row.getRowKind().shortString()));
    }

    /** Reads what a stream gets from a snapshot on. */
    private void stream(long from) throws Exception {
        StreamTableScan scan = table.newReadBuilder().newStreamScan();
        scan.restore(from);
        while (scan.checkpoint() <= table.snapshotManager().latestSnapshotId()) {
            read(scan.plan().splits(), null);
        }
    }

    /** Finds each key in its own bucket, as Flink's lookup join does. A dynamic bucket comes from the index. */
    private void lookUp(JsonNode keys) throws Exception {
        try (LocalTableQuery query = table.newLocalTableQuery().withIOManager(io)) {
            for (ManifestEntry entry : table.store().newScan().plan().files()) {
                query.refreshFiles(entry.partition(), entry.bucket(), List.of(), List.of(entry.file()));
            }
            RowKeyExtractor extractor = table.createRowKeyExtractor();
            HashBucketAssigner index = new HashBucketAssigner(table.snapshotManager(), USER, table.store().newIndexFileHandler(), 1, 1, 0, 1, -1);
            for (JsonNode json : keys) {
                extractor.setRecord(rowOf(json));
                BinaryRow partition = extractor.partition(), key = extractor.trimmedPrimaryKey();
                int bucket = table.bucketMode() == BucketMode.HASH_DYNAMIC ? index.assign(partition, key.hashCode()) : extractor.bucket();
                InternalRow row = query.lookup(partition, bucket, key);
                if (row != null) {
                    out.add(JsonValues.toJson(row, table.rowType()));
                }
            }
        }
    }

    private Predicate equalTo(JsonNode values) throws Exception {
        GenericRow row = rowOf(values);
        PredicateBuilder builder = new PredicateBuilder(table.rowType());
        List<Predicate> parts = new ArrayList<>();
        values.fieldNames().forEachRemaining(name -> {
            int i = builder.indexOf(name);
            parts.add(row.isNullAt(i) ? builder.isNull(i) : builder.equal(i, row.getField(i)));
        });
        return PredicateBuilder.and(parts);
    }

    /** Reads the rows that have the values of each condition, which is pushed down to buckets, files and pages. */
    private void select(JsonNode conditions) throws Exception {
        for (JsonNode values : conditions) {
            Predicate filter = equalTo(values);
            read(table.newReadBuilder().withFilter(filter).newScan().plan().splits(), filter);
        }
    }

    /** Gives {"files": how many select would plan to read} for each condition. */
    private void countFiles(JsonNode conditions) throws Exception {
        for (JsonNode values : conditions) {
            List<Split> splits = table.newReadBuilder().withFilter(equalTo(values)).newScan().plan().splits();
            out.addObject().put("files", splits.stream().mapToInt(split -> ((DataSplit) split).dataFiles().size()).sum());
        }
    }
}
