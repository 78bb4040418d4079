import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.paimon.Snapshot;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.reader.RecordReaderIterator;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.*;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.*;

/**
 * Usage: Changes DIR SEED NAME_PATTERN. Writes histories to DIR/warehouse. DIR/states.jsonl has a line
 * for each snapshot or tag and each schema that it can be compared under, with Java's rows, or a line
 * for a table that Java itself could not write or read.
 */
public final class Changes {
    public static void main(String[] args) throws Exception {
        Path dir = Path.of(args[0]);
        Files.createDirectories(dir);
        Options options = Options.fromMap(Map.of("warehouse", dir.resolve("warehouse").toString(), "cache-enabled", "false"));
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options));
                PrintWriter states = new PrintWriter(Files.newBufferedWriter(dir.resolve("states.jsonl")))) {
            catalog.createDatabase("db", true);
            for (Map.Entry<String, Scenarios.Scenario> scenario : histories().entrySet()) {
                String name = scenario.getKey();
                if (!name.matches(args[2])) {
                    continue;
                }
                Random random = new Random(new SplittableRandom(Long.parseLong(args[1]) << 32 ^ name.hashCode()).nextLong());
                try {
                    History history = new History(catalog, name, new RandomData(random), dir);
                    scenario.getValue().write(history);
                    dumpAll(history.table(), name).forEach(states::println);
                } catch (Exception | AssertionError e) {
                    e.printStackTrace();
                    states.println(JsonNodeFactory.instance.objectNode().put("table", name).put("failure", e.toString()));
                }
            }
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static Map<String, Scenarios.Scenario> histories() {
        Map<String, Scenarios.Scenario> all = new LinkedHashMap<>();
        Scenarios.all().forEach((name, scenario) -> {
            if (name.matches("(deduplicate|partial_update|aggregation|first_row|append|evolution)_\\d+|nullable_key")) {
                all.put(name, h -> {
                    scenario.write(h);
                    rollBackAndOverwrite(h);
                });
            } else if (name.matches("postponed|mixed_formats|refusable_clustering")) {
                all.put(name, scenario);
            }
        });
        all.put("repeats_0", h -> repeats(h, false));
        all.put("repeats_1", h -> repeats(h, true));
        all.put("ancient_times", Changes::ancientTimes);
        all.put("compacted_groups", Changes::compactedGroups);
        all.put("rescaled", Changes::rescaled);
        all.put("moving_keys", Changes::movingKeys);
        return all;
    }

    /** Reuses a snapshot id, and then replaces rows. */
    private static void rollBackAndOverwrite(History h) throws Exception {
        h.write(10);
        long kept = h.table().snapshotManager().latestSnapshotId();
        h.write(10);
        h.table().rollbackTo(kept);
        h.write(10);
        h.overwrite();
        h.write(10);
    }

    /** Has few different rows and no expiry, so that rewrites cancel some and compactions can be traced. */
    private static void repeats(History h, boolean vectors) throws Exception {
        h.set("deletion-vectors.enabled", vectors);
        h.set("manifest.merge-min-count", 3);
        h.partitionKeys.add(h.column("part", DataTypes.INT(), () -> h.data.random.nextInt(2)));
        h.column("n", DataTypes.INT(), () -> h.data.oneIn(5) ? null : h.data.random.nextInt(3));
        h.create();
        List<History.Step> steps = new ArrayList<>(List.of(h::compact, h::compact, h::overwrite));
        if (vectors) {
            steps.addAll(List.of(h::deleteRows, h::deleteRows));
        }
        h.write(20);
        h.write(20);
        h.compact();
        h.play(5, 20, steps);
    }

    /** Has appends and compactions of a data-evolution table, with few updates between. */
    private static void compactedGroups(History h) throws Exception {
        h.set("row-tracking.enabled", true);
        h.set("data-evolution.enabled", true);
        h.set("deletion-vectors.enabled", true);
        h.freeColumn(DataTypes.INT());
        h.freeColumn(DataTypes.STRING());
        h.create();
        h.play(5, 10, List.of(h::compactColumns, h::compactColumns, h::compactColumns, h::updateColumns));
    }

    /** Has a value that each compaction changes. */
    private static void ancientTimes(History h) throws Exception {
        h.useFormat("orc");
        h.column("at", DataTypes.TIMESTAMP(3), () -> Timestamp.fromLocalDateTime(java.time.LocalDateTime.of(h.data.pick(1, 2026), 1, 1, 0, 0)));
        h.create();
        h.play(3, 10, List.of(h::compact));
    }

    /** Moves keys to other buckets. */
    private static void rescaled(History h) throws Exception {
        h.set("bucket", 2);
        h.primaryKeys.add(h.column("id", DataTypes.INT(), () -> h.data.random.nextInt(12)));
        h.column("n", DataTypes.INT(), () -> h.data.random.nextInt(2));
        h.create();
        h.write(20);
        h.change(SchemaChange.setOption("bucket", "3"));
        h.overwrite();
        h.write(20);
    }

    /** Moves keys between partitions, with the records that Flink's bucket assigner sends. */
    private static void movingKeys(History h) throws Exception {
        h.primaryKeys.add(h.column("id", DataTypes.INT(), null));
        h.partitionKeys.add(h.column("part", DataTypes.INT(), null));
        h.column("n", DataTypes.INT(), null);
        h.create();
        Map<Integer, Integer> partitions = new HashMap<>();
        for (int round = 0; round < 4; round++) {
            BatchWriteBuilder builder = h.table().newBatchWriteBuilder();
            try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
                for (int i = 0; i < 12; i++) {
                    int id = h.data.random.nextInt(20), part = h.data.random.nextInt(3);
                    Integer was = partitions.put(id, part);
                    if (was != null && was != part) {
                        write.write(GenericRow.ofKind(RowKind.DELETE, id, was, 0), id % 2);
                    }
                    write.write(GenericRow.of(id, part, h.data.random.nextInt(2)), id % 2);
                }
                commit.commit(write.prepareCommit());
            }
        }
    }

    private static List<ObjectNode> dumpAll(FileStoreTable table, String name) throws Exception {
        // A tag stands in for its snapshot once that has expired.
        Map<Long, String> tags = new TreeMap<>();
        Map<Long, Long> schemas = new TreeMap<>();
        table.tagManager().tags().forEach((snapshot, names) -> {
            tags.put(snapshot.id(), names.get(0));
            schemas.put(snapshot.id(), snapshot.schemaId());
        });
        for (Iterator<Snapshot> all = table.snapshotManager().snapshots(); all.hasNext(); ) {
            Snapshot snapshot = all.next();
            tags.remove(snapshot.id());
            schemas.put(snapshot.id(), snapshot.schemaId());
        }
        List<ObjectNode> states = new ArrayList<>();
        for (Map.Entry<Long, Long> state : schemas.entrySet()) {
            long id = state.getKey();
            Map<String, String> point = tags.containsKey(id) ? Map.of("scan.tag-name", tags.get(id)) : Map.of("scan.snapshot-id", "" + id);
            for (long schema : new TreeSet<>(schemas.values()).tailSet(state.getValue())) {
                FileStoreTable read = table.copy(table.schemaManager().schema(schema)).copyWithoutTimeTravel(point);
                states.add(dump(read).put("table", name).put("snapshot", id).put("tag", tags.get(id)).put("schema", schema));
            }
        }
        return states;
    }

    private static ObjectNode dump(FileStoreTable table) throws Exception {
        RowType type = table.coreOptions().rowTrackingEnabled() ? SpecialFields.rowTypeWithRowId(table.rowType()) : table.rowType();
        ReadBuilder builder = table.newReadBuilder().withReadType(type);
        ObjectNode state = JsonNodeFactory.instance.objectNode();
        ArrayNode out = state.putArray("rows");
        try (RecordReaderIterator<InternalRow> rows = new RecordReaderIterator<>(builder.newRead().createReader(builder.newScan().plan()))) {
            while (rows.hasNext()) {
                out.add(JsonValues.toJson(rows.next(), type));
            }
        }
        return state;
    }
}
