import java.io.Writer;
import java.nio.file.*;
import java.time.LocalDate;
import java.util.*;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReader;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.*;

/**
 * The Java side of the benchmarks, for tables with the columns of peers.py. "orc WAREHOUSE FROM TO"
 * repeats a table's commits in ORC. "read WAREHOUSE TABLE OUT" times a read of every value, with the
 * splits in parallel, and prints {"seconds", "peak"}. It then writes the rows to a CSV file.
 */
public final class Rows {
    private static volatile long checksum; // keeps the JIT from dropping the reads

    public static void main(String[] args) throws Exception {
        Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(Options.fromMap(Map.of("warehouse", args[1], "cache-enabled", "false"))));
        FileStoreTable table = (FileStoreTable) catalog.getTable(Identifier.fromString(args[2]));
        if (args[0].equals("orc")) {
            copyToOrc(catalog, table, Identifier.fromString(args[3]));
        } else {
            timeRead(table.newReadBuilder());
            writeCsv(table.newReadBuilder(), Path.of(args[3]));
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static void copyToOrc(Catalog catalog, FileStoreTable from, Identifier to) throws Exception {
        Map<String, String> options = new HashMap<>(from.options());
        options.remove("path");
        options.putAll(Map.of("file.format", "orc", "write-only", "true"));
        catalog.createTable(to, new Schema(from.rowType().getFields(), List.of(), from.primaryKeys(), options, ""), false);
        for (long id = 1; id <= from.snapshotManager().latestSnapshotId(); id++) {
            BatchWriteBuilder builder = catalog.getTable(to).newBatchWriteBuilder();
            List<Split> added = from.newSnapshotReader().withSnapshot(id).withMode(ScanMode.DELTA).read().splits();
            try (BatchTableWrite write = builder.newWrite();
                    BatchTableCommit commit = builder.newCommit();
                    var rows = from.newRead().createReader(added).toCloseableIterator()) {
                while (rows.hasNext()) {
                    write.write(rows.next());
                }
                commit.commit(write.prepareCommit());
            }
        }
    }

    private static void timeRead(ReadBuilder builder) throws Exception {
        // Loading the classes is part of the JVM's start.
        try (RecordReader<InternalRow> first = builder.newRead().createReader(builder.newScan().plan())) {
            sum(first.readBatch().next());
        }
        long start = System.nanoTime();
        checksum = builder.newScan().plan().splits().parallelStream().mapToLong(split -> {
            long[] total = {0};
            try {
                builder.newRead().createReader(split).forEachRemaining(row -> total[0] += sum(row));
            } catch (java.io.IOException e) {
                throw new java.io.UncheckedIOException(e);
            }
            return total[0];
        }).sum();
        double seconds = (System.nanoTime() - start) / 1e9;
        String peak = Files.readString(Path.of("/proc/self/status")).replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1");
        System.out.println("{\"seconds\": " + seconds + ", \"peak\": " + Long.parseLong(peak) * 1024 + "}");
    }

    private static long sum(InternalRow row) {
        return row.getLong(0) + row.getInt(1) + (long) row.getDouble(2) + row.getDecimal(3, 12, 2).toUnscaledLong()
                + (row.getBoolean(4) ? 1 : 0) + row.getInt(5) + row.getTimestamp(6, 6).getMillisecond()
                + (row.isNullAt(7) ? 0 : row.getString(7).getSizeInBytes()) + row.getString(8).getSizeInBytes() + row.getString(9).getSizeInBytes();
    }

    private static void writeCsv(ReadBuilder builder, Path path) throws Exception {
        try (Writer out = Files.newBufferedWriter(path);
                var rows = builder.newRead().createReader(builder.newScan().plan()).toCloseableIterator()) {
            out.write(String.join(",", builder.readType().getFieldNames()) + "\n");
            while (rows.hasNext()) {
                InternalRow row = rows.next();
                out.write(row.getLong(0) + "," + row.getInt(1) + "," + row.getDouble(2) + "," + row.getDecimal(3, 12, 2) + ","
                        + row.getBoolean(4) + "," + LocalDate.ofEpochDay(row.getInt(5)) + "," + row.getTimestamp(6, 6).toSQLTimestamp() + ","
                        + (row.isNullAt(7) ? "" : row.getString(7)) + "," + row.getString(8) + ",\"" + row.getString(9) + "\"\n");
            }
        }
    }
}
