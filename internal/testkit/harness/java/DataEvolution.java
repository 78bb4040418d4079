import java.util.*;
import java.util.function.Supplier;
import org.apache.paimon.Snapshot;
import org.apache.paimon.append.dataevolution.*;
import org.apache.paimon.data.*;
import org.apache.paimon.deletionvectors.*;
import org.apache.paimon.deletionvectors.append.BaseAppendDeleteFileMaintainer;
import org.apache.paimon.index.IndexFileMeta;
import org.apache.paimon.io.*;
import org.apache.paimon.manifest.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.EndOfScanException;
import org.apache.paimon.types.*;

/** The changes to a data-evolution table that Flink and Spark build from Paimon's core classes. */
final class DataEvolution {
    private static final String ROW_ID = "_ROW_ID";

    private DataEvolution() {}

    /** Writes a blob file for the row's whole group, with placeholders for the other rows. */
    static void updateBlob(FileStoreTable table, JsonNode rows) throws Exception {
        JsonNode json = rows.get(0);
        if (rows.size() != 1 || json.size() != 2) {
            throw new IllegalArgumentException("an update sets one BLOB column of one row");
        }
        List<String> columns = new ArrayList<>();
        json.fieldNames().forEachRemaining(columns::add);
        columns.remove(ROW_ID);
        RowType type = table.rowType().project(columns);
        Object placeholder = type.getTypeAt(0) instanceof ArrayType ? BlobArrayPlaceholder.INSTANCE : BlobPlaceholder.INSTANCE;

        long rowId = json.get(ROW_ID).asLong();
        ManifestEntry anchor = anchor(table, rowId);
        long first = anchor.file().firstRowId();
        try (TableWriteImpl<?> write = table.newWrite("harness")) {
            write.withWriteType(type);
            @SuppressWarnings("unchecked")
            var files = (org.apache.paimon.operation.FileStoreWrite<InternalRow>) write.getWrite();
            for (long id = first; id < first + anchor.file().rowCount(); id++) {
                files.write(anchor.partition(), 0, id == rowId ? JsonValues.rowFromJson(json, type, table.fileIO()) : GenericRow.of(placeholder));
            }
            List<CommitMessage> messages = write.prepareCommit();
            for (CommitMessage message : messages) {
                ((CommitMessageImpl) message).newFilesIncrement().newFiles().replaceAll(file -> file.assignFirstRowId(first));
            }
            commit(table, messages);
        }
    }

    static void delete(FileStoreTable table, JsonNode rows) throws Exception {
        Map<BinaryRow, BaseAppendDeleteFileMaintainer> maintainers = new HashMap<>();
        for (JsonNode json : rows) {
            long rowId = json.get(ROW_ID).asLong();
            ManifestEntry anchor = anchor(table, rowId);
            DeletionVector vector = table.coreOptions().deletionVectorBitmap64() ? new Bitmap64DeletionVector() : new BitmapDeletionVector();
            vector.delete(rowId - anchor.file().firstRowId());
            maintainers
                    .computeIfAbsent(anchor.partition(), partition -> BaseAppendDeleteFileMaintainer.forUnawareAppend(
                            table.store().newIndexFileHandler(), table.latestSnapshot().get(), partition))
                    .notifyNewDeletionVector(anchor.fileName(), vector);
        }
        List<CommitMessage> messages = new ArrayList<>();
        maintainers.forEach((partition, maintainer) -> {
            List<IndexFileMeta> added = new ArrayList<>();
            List<IndexFileMeta> removed = new ArrayList<>();
            for (IndexManifestEntry entry : maintainer.persist()) {
                (entry.kind() == FileKind.ADD ? added : removed).add(entry.indexFile());
            }
            DataIncrement increment = new DataIncrement(List.of(), List.of(), List.of(), added, removed);
            messages.add(new CommitMessageImpl(partition, 0, null, increment, CompactIncrement.emptyIncrement()));
        });
        commit(table, messages);
    }

    static void compact(FileStoreTable table, boolean materialize) throws Exception {
        table = table.copy(Map.of("compaction.min.file-num", "2"));
        Snapshot snapshot = table.latestSnapshot().get();
        boolean blobs = Boolean.parseBoolean(table.options().get("blob-compaction.enabled"));
        Supplier<List<DataEvolutionCompactTask>> planner = materialize
                ? new DataEvolutionDeletionVectorMaterializeCoordinator(table, null, snapshot)::plan
                : new DataEvolutionCompactCoordinator(table, blobs, false, snapshot)::plan;
        List<CommitMessage> messages = new ArrayList<>();
        try {
            while (true) {
                for (DataEvolutionCompactTask task : planner.get()) {
                    messages.add(task.doCompact(table, "harness"));
                }
            }
        } catch (EndOfScanException end) {
            if (messages.isEmpty()) {
                throw new IllegalStateException("there is nothing to compact");
            }
        }
        messages.addAll(new DataEvolutionCompactionCommitPreparation(table, snapshot).prepare(messages));
        commit(table, messages);
    }

    /** Returns the oldest normal file that holds a row. */
    private static ManifestEntry anchor(FileStoreTable table, long rowId) {
        return table.store().newScan().plan().files().stream()
                .filter(entry -> !entry.fileName().endsWith(".blob"))
                .filter(entry -> rowId >= entry.file().firstRowId() && rowId < entry.file().firstRowId() + entry.file().rowCount())
                .min(Comparator.<ManifestEntry>comparingLong(entry -> entry.file().maxSequenceNumber()).thenComparing(ManifestEntry::fileName))
                .orElseThrow(() -> new IllegalArgumentException("no file holds row " + rowId));
    }

    private static void commit(FileStoreTable table, List<CommitMessage> messages) throws Exception {
        try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(messages);
        }
    }
}
