import java.nio.file.Path;
import java.util.*;
import java.util.function.Supplier;
import org.apache.paimon.append.AppendCompactCoordinator;
import org.apache.paimon.append.AppendCompactTask;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.*;
import org.apache.paimon.deletionvectors.*;
import org.apache.paimon.deletionvectors.append.BaseAppendDeleteFileMaintainer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.index.IndexFileMeta;
import org.apache.paimon.io.*;
import org.apache.paimon.manifest.*;
import org.apache.paimon.operation.BaseAppendFileStoreWrite;
import org.apache.paimon.operation.FileStoreWrite;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.table.BucketMode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.types.*;

/** One table: first its definition, then the random things that happen to it. */
final class History {
    interface Step {
        void run() throws Exception;
    }

    final RandomData data;
    final Path dir;
    final List<String> partitionKeys = new ArrayList<>();
    final List<String> primaryKeys = new ArrayList<>();
    final Map<String, String> options = new TreeMap<>();
    /** Values by column name. Other columns get any value of their type. */
    final Map<String, Supplier<Object>> sources = new HashMap<>();
    /** The format whose limits the types keep to. */
    String format;
    List<RowKind> kinds = List.of(RowKind.INSERT);

    private final Catalog catalog;
    private final String name;
    private final Schema.Builder schema = Schema.newBuilder();
    private Identifier id;
    private int serial;

    History(Catalog catalog, String name, RandomData data, Path dir) {
        this.catalog = catalog;
        this.name = name;
        this.data = data;
        this.dir = dir;
        useBranch(null);
        useFormat(data.pick("parquet", "orc", "avro"));
    }

    void useBranch(String branch) {
        id = new Identifier("db", name, branch);
    }

    void useFormat(String format) {
        this.format = format;
        data.negativeZero = !format.equals("orc");
        options.put("file.format", format);
    }

    void set(String key, Object value) {
        options.put(key, value.toString());
    }

    /** Sets an option to true one time in n, and says whether it did. */
    boolean maybe(int n, String key) {
        boolean chosen = data.oneIn(n);
        if (chosen) {
            set(key, true);
        }
        return chosen;
    }

    String column(String column, DataType type, Supplier<Object> source) {
        schema.column(column, type);
        sources.put(column, source);
        return column;
    }

    /** Adds a column that alter may change. */
    void freeColumn(DataType type) {
        schema.column("c" + serial++, type);
    }

    void create() throws Exception {
        catalog.createTable(id, schema.partitionKeys(partitionKeys).primaryKey(primaryKeys).options(options).build(), false);
    }

    FileStoreTable table() throws Exception {
        return (FileStoreTable) catalog.getTable(id);
    }

    void change(SchemaChange... changes) throws Exception {
        catalog.alterTable(id, List.of(changes), false);
    }

    /** Runs steps at random, with a write after each. */
    void play(int count, int rows, List<Step> steps) throws Exception {
        write(rows);
        for (int i = 0; i < count; i++) {
            data.pick(steps).run();
            if (i < count - 1 || data.oneIn(2)) {
                write(data.random.nextInt(1, rows));
            }
        }
    }

    private GenericRow row(RowType type) {
        return GenericRow.of(type.getFields().stream()
                .map(field -> sources.containsKey(field.name()) ? sources.get(field.name()).get() : data.value(field.type()))
                .toArray());
    }

    void write(int rows) throws Exception {
        write(table(), table().newBatchWriteBuilder(), rows);
    }

    void overwrite() throws Exception {
        write(table(), table().newBatchWriteBuilder().withOverwrite(), 3);
    }

    /** Writes to the real buckets of a table that postpones them, as its compaction job does. */
    void writeToBuckets(int rows) throws Exception {
        Map<String, String> fixed = new HashMap<>(table().options());
        fixed.putAll(Map.of("bucket", "2", "write-only", "true"));
        FileStoreTable table = table().copy(table().schema().copy(fixed));
        write(table, table.newBatchWriteBuilder(), rows);
    }

    private void write(FileStoreTable table, BatchWriteBuilder builder, int rows) throws Exception {
        RowPartitionKeyExtractor keys = new RowPartitionKeyExtractor(table.schema());
        try (IOManager io = IOManager.create(dir.toString()); BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
            write.withIOManager(io);
            for (int i = 0; i < rows; i++) {
                GenericRow row = row(table.rowType());
                row.setRowKind(data.pick(kinds));
                if (table.bucketMode() == BucketMode.HASH_DYNAMIC) {
                    write.write(row, Math.floorMod(keys.trimmedPrimaryKey(row).hashCode(), 3));
                } else {
                    write.write(row);
                }
            }
            commit.commit(write.prepareCommit());
        }
    }

    private void commit(List<CommitMessage> messages) throws Exception {
        try (BatchTableCommit commit = table().newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }

    private List<ManifestEntry> files() throws Exception {
        List<ManifestEntry> files = new ArrayList<>(table().store().newScan().plan().files());
        files.sort(Comparator.<ManifestEntry, String>comparing(entry -> Arrays.toString(entry.partition().toBytes()))
                .thenComparingInt(ManifestEntry::bucket)
                .thenComparingLong(entry -> entry.file().maxSequenceNumber())
                .thenComparingLong(entry -> entry.file().rowCount()));
        return files;
    }

    void compact() throws Exception {
        FileStoreTable table = table().copy(Map.of("write-only", "false", "compaction.min.file-num", "2"));
        List<CommitMessage> messages = new ArrayList<>();
        if (table.bucketMode() == BucketMode.BUCKET_UNAWARE) {
            BaseAppendFileStoreWrite write = (BaseAppendFileStoreWrite) table.store().newWrite("differential");
            if (table.coreOptions().rowTrackingEnabled()) {
                write.withWriteType(org.apache.paimon.table.SpecialFields.rowTypeWithRowTracking(table.rowType()));
            }
            for (AppendCompactTask task : new AppendCompactCoordinator(table, false).run()) {
                messages.add(task.doCompact(table, write));
            }
            write.close();
        } else {
            try (IOManager io = IOManager.create(dir.toString()); BatchTableWrite write = table.newBatchWriteBuilder().newWrite()) {
                write.withIOManager(io);
                Set<List<Object>> seen = new HashSet<>();
                for (ManifestEntry entry : files()) {
                    if (seen.add(List.of(entry.partition(), entry.bucket())) && !data.oneIn(4)) {
                        write.compact(entry.partition(), entry.bucket(), data.oneIn(2));
                    }
                }
                messages.addAll(write.prepareCommit());
            }
        }
        commit(messages);
    }

    /** Compacts a data-evolution table, if it has files to join. */
    void compactColumns() throws Exception {
        try {
            DataEvolution.compact(table(), data.oneIn(3));
        } catch (IllegalStateException e) {
            if (!"there is nothing to compact".equals(e.getMessage())) {
                throw e;
            }
        }
    }

    /** Returns one file of an append table. With data evolution, it is the oldest of those that hold its rows. */
    private ManifestEntry anchor() throws Exception {
        List<ManifestEntry> files = files();
        ManifestEntry chosen = data.pick(files);
        return chosen.file().firstRowId() == null
                ? chosen
                : files.stream().filter(entry -> chosen.file().firstRowId().equals(entry.file().firstRowId())).findFirst().get();
    }

    /** Deletes rows of one file of an append table by deletion vector. */
    void deleteRows() throws Exception {
        FileStoreTable table = table();
        ManifestEntry entry = anchor();
        DeletionVector vector = table.coreOptions().deletionVectorBitmap64() ? new Bitmap64DeletionVector() : new BitmapDeletionVector();
        for (long position = 0; position < entry.file().rowCount(); position++) {
            if (position == entry.file().rowCount() / 2 || data.oneIn(3)) {
                vector.delete(position);
            }
        }
        var maintainer = BaseAppendDeleteFileMaintainer.forUnawareAppend(
                table.store().newIndexFileHandler(), table.latestSnapshot().get(), entry.partition());
        maintainer.notifyNewDeletionVector(entry.fileName(), vector);
        List<IndexFileMeta> added = new ArrayList<>();
        List<IndexFileMeta> removed = new ArrayList<>();
        for (IndexManifestEntry index : maintainer.persist()) {
            (index.kind() == FileKind.ADD ? added : removed).add(index.indexFile());
        }
        DataIncrement increment = new DataIncrement(List.of(), List.of(), List.of(), added, removed);
        commit(List.of(new CommitMessageImpl(entry.partition(), 0, null, increment, CompactIncrement.emptyIncrement())));
    }

    /** Writes some columns again for the rows of one file of a data-evolution table. */
    void updateColumns() throws Exception {
        FileStoreTable table = table();
        ManifestEntry entry = anchor();
        List<String> columns = freeColumns().stream().map(DataField::name).collect(ArrayList::new, List::add, List::addAll);
        Collections.shuffle(columns, data.random);
        RowType type = table.rowType().project(columns.subList(0, data.random.nextInt(1, columns.size())));
        try (TableWriteImpl<?> write = table.newWrite("differential")) {
            write.withWriteType(type);
            @SuppressWarnings("unchecked")
            var files = (FileStoreWrite<InternalRow>) write.getWrite();
            for (long i = 0; i < entry.file().rowCount(); i++) {
                files.write(entry.partition(), 0, row(type));
            }
            List<CommitMessage> messages = write.prepareCommit();
            for (CommitMessage message : messages) {
                ((CommitMessageImpl) message).newFilesIncrement().newFiles().replaceAll(file -> file.assignFirstRowId(entry.file().firstRowId()));
            }
            commit(messages);
        }
    }

    void tag() throws Exception {
        table().createTag("t" + serial++);
    }

    void expire() throws Exception {
        ExpireConfig config = ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(2).snapshotMaxDeletes(100).build();
        table().newExpireSnapshots().config(config).expire();
    }

    private List<DataField> freeColumns() throws Exception {
        return table().rowType().getFields().stream().filter(field -> !sources.containsKey(field.name())).toList();
    }

    /** Makes a few changes to the free columns, and to the members of rows inside them. */
    void alter() throws Exception {
        for (int n = 0; n < 3; n++) {
            List<DataField> free = freeColumns();
            DataField field = data.pick(free);
            List<String> path = new ArrayList<>(List.of(field.name()));
            DataType type = field.type();
            boolean inContainer = false;
            int siblings = free.size();
            while (type.isAnyOf(DataTypeRoot.ARRAY, DataTypeRoot.MAP, DataTypeRoot.ROW) && !data.oneIn(5)) {
                inContainer = !(type instanceof RowType);
                if (type instanceof RowType row) {
                    DataField member = data.pick(row.getFields());
                    path.add(member.name());
                    siblings = row.getFieldCount();
                    type = member.type();
                } else {
                    path.add(type instanceof ArrayType ? "element" : "value");
                    type = type instanceof ArrayType array ? array.getElementType() : ((MapType) type).getValueType();
                }
            }
            alter(path.toArray(String[]::new), type, inContainer ? 0 : data.random.nextInt(siblings > 2 ? 6 : 5));
        }
    }

    private void alter(String[] path, DataType type, int choice) throws Exception {
        String[] sibling = path.clone();
        sibling[path.length - 1] = "c" + serial++;
        switch (choice) {
            case 0, 1 -> {
                DataType target = Casts.laterType(type, data);
                if (target != null) {
                    change(SchemaChange.updateColumnType(path, target, true));
                }
            }
            case 2 -> change(SchemaChange.renameColumn(path, sibling[path.length - 1]));
            case 3 -> change(SchemaChange.addColumn(sibling, data.type(format, 1), null,
                    path.length == 1 ? SchemaChange.Move.first(sibling[0]) : null));
            case 4 -> { // the old values must not come back under the same name
                change(SchemaChange.addColumn(sibling, DataTypes.INT(), null, null), SchemaChange.dropColumn(path));
                change(SchemaChange.addColumn(path, type.nullable(), null, null));
            }
            default -> change(SchemaChange.dropColumn(path));
        }
    }
}
