import java.util.*;
import java.util.function.Supplier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.variant.GenericVariant;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.*;

/** The tables of the differential test, by name. Each name fixes some features, and the seed draws the rest. */
final class Scenarios {
    interface Scenario {
        void write(History h) throws Exception;
    }

    private static final List<RowKind> CHANGES = List.of(
            RowKind.INSERT, RowKind.INSERT, RowKind.INSERT, RowKind.UPDATE_AFTER, RowKind.UPDATE_BEFORE, RowKind.DELETE);

    private Scenarios() {}

    static Map<String, Scenario> all() {
        Map<String, Scenario> all = new LinkedHashMap<>();
        for (String name : List.of(
                "parquet_zstd", "parquet_snappy", "parquet_gzip", "parquet_lz4", "parquet_none", "orc_zstd", "orc_zlib", "orc_snappy", "orc_lzo",
                "orc_lz4", "orc_none", "avro_zstd", "avro_deflate", "avro_snappy", "avro_bzip2", "avro_xz", "avro_null")) {
            all.put("types_" + name, h -> everyType(h, name.split("_")[0], name.split("_")[1]));
        }
        for (String format : List.of("parquet", "orc", "avro")) {
            all.put("large_" + format, h -> large(h, format));
        }
        all.put("zones", Scenarios::writerZones);
        all.put("mixed_formats", Scenarios::mixedFormats);
        all.put("fallback_branch", Scenarios::fallbackBranch);
        all.put("postponed", Scenarios::postponed);
        for (int n = 0; n < 6; n++) {
            int i = n;
            all.put("partitions_legacy_" + i, h -> partitions(h, true, i, 6));
            all.put("partitions_cast_" + i, h -> partitions(h, false, i, 6));
            all.put("deduplicate_" + i, h -> deduplicate(h, i));
            all.put("partial_update_" + i, h -> partialUpdate(h, i));
            all.put("append_" + i, h -> append(h, i));
        }
        for (int n = 0; n < 4; n++) {
            int i = n;
            all.put("casts_" + i, h -> Casts.everyPair(h, i, 4));
            all.put("aggregation_" + i, h -> aggregation(h, i));
            all.put("evolution_" + i, h -> evolution(h, i));
        }
        all.put("first_row_0", h -> firstRow(h, false));
        all.put("first_row_1", h -> firstRow(h, true));
        all.put("nullable_key", Scenarios::nullableKey);
        addRefusable(all);
        return all;
    }

    /** Adds tables that paimonfs may refuse, but must not misread. */
    private static void addRefusable(Map<String, Scenario> all) {
        all.put("refusable_csv", h -> {
            h.set("file.compression", "none");
            oneColumn(h, "csv", DataTypes.INT());
        });
        all.put("refusable_shredded_variant", h -> {
            h.set("variant.inferShreddingSchema", true);
            h.column("shredded", DataTypes.VARIANT(), () -> GenericVariant.fromJson("{\"a\":" + h.data.random.nextInt() + "}"));
            oneColumn(h, "parquet", DataTypes.VARIANT());
        });
        all.put("refusable_map_layout", h -> {
            h.set("fields.c0.map.storage-layout", "shared-shredding");
            oneColumn(h, "parquet", DataTypes.MAP(DataTypes.STRING().notNull(), DataTypes.INT()));
        });
        all.put("refusable_clustering", h -> {
            keyed(h, "deduplicate");
            deletionVectors(h, 1);
            h.set("bucket", 1);
            h.set("pk-clustering-override", true);
            h.set("clustering.columns", h.column("cluster", DataTypes.INT(), () -> h.data.random.nextInt()));
            h.create();
            h.play(2, 30, List.of(h::tag));
        });
        all.put("refusable_snapshot_ordering", h -> {
            keyed(h, "deduplicate");
            h.set("sequence.snapshot-ordering", true);
            h.set("write-only", true);
            h.create();
            h.play(2, 30, List.of(h::tag));
        });
    }

    private static void oneColumn(History h, String format, DataType type) throws Exception {
        h.useFormat(format);
        h.freeColumn(type);
        h.create();
        h.write(30);
    }

    /** Has keys that only Java's own order tells apart: NULL, NaN and both zeros. */
    private static void nullableKey(History h) throws Exception {
        h.set("primary-key.nullable", true);
        h.set("bucket", 1);
        for (DataType type : List.of(DataTypes.BOOLEAN(), DataTypes.DOUBLE())) {
            h.primaryKeys.add(h.column("key" + h.primaryKeys.size(), type, h.data.pool(15, () -> h.data.value(type))));
        }
        freeColumns(h);
        h.kinds = CHANGES;
        playKeyed(h);
    }

    /** Makes row groups, pages, stripes and blocks small, and varies the encodings. */
    private static void smallBlocks(History h) {
        h.set("parquet.block.size", 20_000);
        h.set("parquet.page.size", 1024);
        h.set("parquet.writer.version", h.data.pick("PARQUET_1_0", "PARQUET_2_0"));
        h.set("parquet.enable.dictionary", !h.data.oneIn(3));
        h.set("orc.stripe.size", 20_000);
        h.set("orc.rows.between.memory.checks", 100);
        h.set("orc.compress.size", h.data.pick(256, 4096));
        h.set("orc.write.format", h.data.pick("0.11", "0.12", "0.12"));
        h.set("orc.encoding.strategy", h.data.pick("SPEED", "COMPRESSION"));
        h.set("orc.dictionary.key.threshold", h.data.pick(0.0, 0.8, 1.0));
        h.set("write.batch-size", 100);
    }

    private static void everyType(History h, String format, String codec) throws Exception {
        h.useFormat(format);
        h.data.negativeZero = true; // these batches are too large to hold only zeros
        h.set("file.compression", codec);
        if (format.equals("avro")) {
            h.set("manifest.compression", codec);
        }
        smallBlocks(h);
        h.set("orc.write.format", Map.of("zlib", "0.11", "lz4", "UNSTABLE-PRE-2.0").getOrDefault(codec, "0.12"));
        h.data.atomicTypes(format).forEach(type -> h.freeColumn(type.copy(!h.data.oneIn(5))));
        h.data.nestedTypes(format, 3).forEach(h::freeColumn);
        if (!format.equals("orc")) {
            h.freeColumn(h.data.vectorType());
        }
        h.create();
        h.write(450);
    }

    /** Has more rows than a batch, in runs that overlap. */
    private static void large(History h, String format) throws Exception {
        h.useFormat(format);
        smallBlocks(h);
        h.set("orc.stripe.size", 50_000);
        h.set("parquet.block.size", 50_000);
        h.set("bucket", 1);
        h.set("num-sorted-run.compaction-trigger", 10);
        deletionVectors(h, h.data.random.nextInt(3));
        long[] next = {0};
        h.primaryKeys.add(h.column("id", DataTypes.BIGINT(), () -> next[0] += h.data.random.nextInt(1, 3)));
        h.column("runs", DataTypes.BIGINT(), h.data.runs());
        h.freeColumn(DataTypes.STRING());
        h.freeColumn(DataTypes.ARRAY(DataTypes.BOOLEAN()));
        h.create();
        h.write(12_000);
        h.kinds = CHANGES;
        next[0] = 5000;
        h.write(5000);
    }

    /** Java reads at UTC what JVMs in other zones wrote. */
    private static void writerZones(History h) throws Exception {
        h.useFormat("orc");
        h.set("orc.timestamp-ltz.legacy.type", h.data.oneIn(2));
        h.set("orc.proleptic.gregorian", h.data.oneIn(2));
        List.of(DataTypes.TIMESTAMP(9), DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(6), DataTypes.DATE()).forEach(h::freeColumn);
        String[] zone = new String[1];
        h.column("zone", DataTypes.STRING(), () -> BinaryString.fromString(zone[0]));
        h.create();
        for (String id : List.of("Asia/Shanghai", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata", "PST", "GMT-03:30")) {
            TimeZone.setDefault(TimeZone.getTimeZone(zone[0] = id));
            h.write(300);
        }
    }

    private static void freeColumns(History h) {
        h.freeColumn(h.data.pick(h.data.nestedTypes(h.format, 2)));
        for (int i = 0; i < 4; i++) {
            h.freeColumn(h.data.type(h.format, 1));
        }
    }

    private static void mixedFormats(History h) throws Exception {
        h.useFormat("avro");
        h.data.negativeZero = false;
        freeColumns(h);
        h.create();
        for (String format : List.of("orc", "parquet", "avro")) {
            h.write(30);
            h.change(SchemaChange.setOption("file.format", format));
            h.alter();
        }
    }

    private static Supplier<Object> partitionValues(History h, DataType type) {
        if (type.is(DataTypeFamily.APPROXIMATE_NUMERIC)) { // values whose text is the same in every JDK
            return () -> {
                double value = h.data.pick(1.0, -0.5, 1e10, 1.5e-5, Double.NaN, Double.POSITIVE_INFINITY);
                return type.is(DataTypeRoot.FLOAT) ? (Object) (float) value : (Object) value;
            };
        }
        if (type.is(DataTypeFamily.BINARY_STRING)) {
            return () -> h.data.pick("a", "/", " ").repeat(Math.min(3, DataTypeChecks.getLength(type))).getBytes();
        }
        return () -> h.data.value(type);
    }

    /** Between them, the parts have a partition key of every type. */
    private static void partitions(History h, boolean legacy, int part, int parts) throws Exception {
        h.useFormat("parquet");
        h.set("partition.legacy-name", legacy);
        if (h.data.oneIn(3)) {
            h.set("partition.default-name", "no value");
        }
        List<DataType> types = h.data.atomicTypes(h.format);
        for (int i = part; i < types.size(); i += parts) {
            DataType type = types.get(i);
            if (!legacy || !type.is(DataTypeFamily.BINARY_STRING)) { // Java cannot read those back
                h.partitionKeys.add(h.column(h.data.pick("p", "p:", "é ") + i, type, partitionValues(h, type)));
            }
        }
        h.freeColumn(DataTypes.INT());
        h.set("write-max-writers-to-spill", 100);
        h.create();
        h.write(14);
    }

    private static void common(History h) {
        if (h.data.oneIn(2)) {
            DataType type = h.data.pick(DataTypes.STRING(), DataTypes.DATE(), DataTypes.INT()).copy(h.primaryKeys.isEmpty());
            h.partitionKeys.add(h.column("part", type, h.data.pool(2, () -> h.data.value(type))));
            if (!h.primaryKeys.isEmpty()) {
                h.primaryKeys.add(h.data.random.nextInt(2), "part");
            }
        }
        if (h.data.oneIn(6)) {
            h.set("data-file.path-directory", "data");
        } else if (h.data.oneIn(5)) {
            h.set("data-file.external-paths", "file://" + h.dir.resolve("warehouse").resolve("external"));
            h.set("data-file.external-paths.strategy", "round-robin");
        }
        h.set("metadata.stats-mode", h.data.pick("truncate(16)", "truncate(2)", "full", "none", "counts"));
        h.set("manifest.merge-min-count", h.data.pick(2, 30));
    }

    /** Mode 0 has none, 1 has 32 bits and 2 has 64. */
    private static void deletionVectors(History h, int mode) {
        if (mode > 0) {
            h.set("deletion-vectors.enabled", true);
            h.set("deletion-vectors.bitmap64", mode == 2);
            h.maybe(3, "index-file-in-data-file-dir");
        }
    }

    private static void append(History h, int variant) throws Exception {
        common(h);
        freeColumns(h);
        List<History.Step> steps = new ArrayList<>(List.of(h::alter, h::alter, h::compact, h::tag, h::expire, h::overwrite));
        if (variant < 3) {
            deletionVectors(h, 1 + variant % 2);
            steps.addAll(Collections.nCopies(4, h::deleteRows));
        } else if (variant == 3) {
            h.set("bucket", 3);
            h.set("bucket-key", h.column("bucket", DataTypes.INT(), () -> h.data.random.nextInt()));
        } else if (variant == 4) {
            h.set("row-tracking.enabled", true);
        }
        h.create();
        h.play(6, 40, steps);
        if (variant < 3) {
            h.deleteRows();
        } else {
            h.tag();
            h.overwrite();
            h.write(5);
            h.expire();
        }
    }

    private static void evolution(History h, int variant) throws Exception {
        common(h);
        freeColumns(h);
        h.set("row-tracking.enabled", true);
        h.set("data-evolution.enabled", true);
        deletionVectors(h, variant % 3);
        List<History.Step> steps = new ArrayList<>(List.of(h::alter, h::updateColumns, h::updateColumns, h::tag));
        if (variant % 3 > 0) {
            steps.addAll(List.of(h::deleteRows, h::deleteRows, h::compactColumns));
        }
        h.create();
        h.play(7, 30, steps);
        h.updateColumns();
    }

    private static void fallbackBranch(History h) throws Exception {
        int[] first = {0};
        h.partitionKeys.add(h.column("part", DataTypes.INT(), () -> first[0] + h.data.random.nextInt(2)));
        freeColumns(h);
        h.create();
        h.write(20);
        h.table().createBranch("other");
        first[0] = 1;
        h.useBranch("other");
        h.write(20);
        h.useBranch(null);
        h.change(SchemaChange.setOption("scan.fallback-branch", "other"));
    }

    private static void keyed(History h, String engine) {
        h.set("merge-engine", engine);
        for (int n = h.data.random.nextInt(1, 3), size = n == 1 ? 30 : 6; n > 0; n--) {
            // ORC changes some timestamps and chars, which leaves its files out of order.
            DataType type = h.data.pick(h.data.atomicTypes(h.format).stream()
                    .filter(t -> !t.is(DataTypeRoot.BOOLEAN) && !(h.format.equals("orc") && (t.is(DataTypeFamily.TIMESTAMP) || t.is(DataTypeRoot.CHAR))))
                    .filter(t -> !t.is(DataTypeFamily.APPROXIMATE_NUMERIC))
                    .toList()).notNull();
            h.primaryKeys.add(h.column("key" + n, type, h.data.pool(2 * size, () -> h.data.value(type))));
        }
        common(h);
        freeColumns(h);
        h.set("bucket", h.data.pick(-1, 1, 2));
        h.set("num-sorted-run.compaction-trigger", h.data.pick(3, 20, 20));
        h.maybe(3, "data-file.thin-mode");
    }

    private static void playKeyed(History h) throws Exception {
        h.create();
        h.play(4, 30, List.of(h::alter, h::alter, h::compact, h::compact, h::tag, h::expire));
    }

    private static String sequenceColumn(History h, String name) {
        DataType type = h.data.pick(DataTypes.INT(), DataTypes.BIGINT(), DataTypes.DOUBLE(), DataTypes.DECIMAL(20, 2), DataTypes.TIMESTAMP(3), DataTypes.STRING());
        return h.column(name, type, h.data.pool(8, () -> h.data.value(type)));
    }

    private static void sequenceField(History h) {
        h.set("sequence.field", sequenceColumn(h, "order1") + (h.data.oneIn(2) ? "," + sequenceColumn(h, "order2") : ""));
        h.set("sequence.field.sort-order", h.data.pick("ascending", "ascending", "descending"));
    }

    private static void deduplicate(History h, int variant) throws Exception {
        keyed(h, "deduplicate");
        h.kinds = CHANGES;
        h.set("changelog-producer", List.of("none", "input", "lookup", "full-compaction", "none", "lookup").get(variant));
        if (variant >= 4) {
            deletionVectors(h, variant - 3);
        }
        if (variant == 0 || h.data.oneIn(3)) {
            sequenceField(h);
        }
        h.maybe(6, "ignore-delete");
        playKeyed(h);
        if (variant >= 4) { // leaves level 0, which these tables hide
            h.change(SchemaChange.setOption("write-only", "true"));
            h.write(10);
            if (h.data.oneIn(2)) {
                h.change(SchemaChange.setOption("deletion-vectors.merge-on-read", "true"));
            }
        }
    }

    private static void firstRow(History h, boolean leaveLevelZero) throws Exception {
        keyed(h, "first-row");
        if (h.maybe(2, "ignore-delete")) {
            h.kinds = CHANGES;
        }
        playKeyed(h);
        h.change(SchemaChange.setOption("write-only", Boolean.toString(leaveLevelZero)));
        h.write(20);
    }

    private static void partialUpdate(History h, int variant) throws Exception {
        keyed(h, "partial-update");
        h.kinds = variant == 0 ? List.of(RowKind.INSERT) : CHANGES;
        switch (variant) {
            case 0 -> sequenceField(h);
            case 1 -> h.set("ignore-delete", true);
            case 2 -> h.set("partial-update.remove-record-on-delete", true);
            default -> {
                for (String group : List.of("g", "h")) {
                    String fields = sequenceColumn(h, group + 1) + (group.equals("h") ? "," + sequenceColumn(h, group + 2) : "");
                    List<String> members = variant == 3 ? new ArrayList<>() : Aggregates.addTo(h, 4);
                    DataType type = h.data.type(h.format, 1);
                    members.add(h.column(group + "_value", type, () -> h.data.value(type)));
                    h.set("fields." + fields + ".sequence-group", String.join(",", members));
                }
                if (variant == 5 || variant == 3 && h.data.oneIn(2)) {
                    h.set("partial-update.remove-record-on-sequence-group", "g1");
                }
            }
        }
        playKeyed(h);
    }

    private static void aggregation(History h, int variant) throws Exception {
        keyed(h, "aggregation");
        Aggregates.addTo(h, variant < 2 ? 1 : 2);
        h.kinds = variant == 0 ? List.of(RowKind.INSERT) : CHANGES;
        if (variant == 2) {
            h.set("aggregation.remove-record-on-delete", true);
            h.options.keySet().removeIf(key -> key.endsWith(".ignore-retract"));
            h.kinds = List.of(RowKind.INSERT, RowKind.INSERT, RowKind.UPDATE_AFTER, RowKind.DELETE);
        } else if (variant == 3) {
            h.set("fields.default-aggregate-function", "last_value");
            sequenceField(h);
            deletionVectors(h, h.data.random.nextInt(3));
        }
        playKeyed(h);
    }

    private static void postponed(History h) throws Exception {
        keyed(h, "deduplicate");
        h.set("bucket", -2);
        h.kinds = CHANGES;
        h.create();
        for (int i = 0; i < 2; i++) {
            h.writeToBuckets(30);
            h.write(10);
        }
    }
}
