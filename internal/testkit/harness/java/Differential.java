import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.*;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.RowType;

/**
 * Usage: Differential DIR SEED [NAME_PATTERN]. Writes the tables of Scenarios to DIR/warehouse, and
 * Java's own reads of them to DIR/rows. DIR/reads.jsonl has a line for each read, or for a table that
 * Java itself could not write or read. A table depends only on the seed and its name.
 */
public final class Differential {
    public static void main(String[] args) throws Exception {
        Path dir = Path.of(args[0]);
        Files.createDirectories(dir.resolve("rows"));
        Options options = Options.fromMap(Map.of("warehouse", dir.resolve("warehouse").toString(), "cache-enabled", "false"));
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options));
                PrintWriter reads = new PrintWriter(Files.newBufferedWriter(dir.resolve("reads.jsonl")))) {
            catalog.createDatabase("db", true);
            for (Map.Entry<String, Scenarios.Scenario> scenario : Scenarios.all().entrySet()) {
                String name = scenario.getKey();
                if (args.length > 2 && !name.matches(args[2])) {
                    continue;
                }
                Random random = new Random(new SplittableRandom(Long.parseLong(args[1]) << 32 ^ name.hashCode()).nextLong());
                try {
                    History history = new History(catalog, name, new RandomData(random), dir);
                    try {
                        scenario.getValue().write(history);
                    } finally {
                        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
                    }
                    dumpAll(history.table(), name, random, dir, reads);
                } catch (Exception | AssertionError e) {
                    System.err.println("table " + name + ":");
                    e.printStackTrace();
                    reads.println(JsonNodeFactory.instance.objectNode().put("table", name).put("failure", rootCause(e)));
                }
            }
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static String rootCause(Throwable e) {
        return e.getCause() == null ? e + " at " + Arrays.stream(e.getStackTrace()).limit(2).toList() : rootCause(e.getCause());
    }

    /** Reads the latest snapshot, an earlier one, and every tag. */
    private static void dumpAll(FileStoreTable table, String name, Random random, Path dir, PrintWriter reads) throws Exception {
        reads.println(dump(table, name, "latest", dir));
        // These were set last. Java's time travel would apply them, whereas at/ keeps a snapshot's own options.
        if (table.options().containsKey("scan.fallback-branch") || table.options().containsKey("deletion-vectors.merge-on-read")) {
            return;
        }
        long earliest = table.snapshotManager().earliestSnapshotId();
        long latest = table.snapshotManager().latestSnapshotId();
        if (earliest < latest) {
            long id = random.nextLong(earliest, latest);
            reads.println(dump(table.copy(Map.of("scan.snapshot-id", "" + id)), name, "snapshot-" + id, dir).put("snapshot", id));
        }
        for (String tag : table.tagManager().allTagNames()) {
            reads.println(dump(table.copy(Map.of("scan.tag-name", tag)), name, "tag-" + tag, dir).put("tag", tag));
        }
    }

    private static ObjectNode dump(FileStoreTable table, String name, String version, Path dir) throws Exception {
        boolean rowIds = table.coreOptions().rowTrackingEnabled();
        RowType type = rowIds ? SpecialFields.rowTypeWithRowId(table.rowType()) : table.rowType();
        ReadBuilder builder = table.newReadBuilder().withReadType(type);
        String file = name + "." + version + ".jsonl";
        try (PrintWriter out = new PrintWriter(Files.newBufferedWriter(dir.resolve("rows").resolve(file)));
                RecordReaderIterator<InternalRow> rows = new RecordReaderIterator<>(builder.newRead().createReader(builder.newScan().plan()))) {
            while (rows.hasNext()) {
                out.println(JsonValues.toJson(rows.next(), type));
            }
        }
        return JsonNodeFactory.instance.objectNode().put("table", name).put("file", file).put("rowIds", rowIds);
    }
}
