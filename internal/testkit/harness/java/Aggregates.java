import java.math.BigDecimal;
import java.util.*;
import java.util.function.Supplier;
import org.apache.paimon.data.*;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.RoaringBitmap32;

/** Columns for the aggregate functions. One whose name starts with "set_" holds an array in no promised order. */
final class Aggregates {
    private static final Set<String> RETRACTING =
            Set.of("sum", "product", "last_value", "last_non_null_value", "collect", "merge_map", "nested_update");

    private final History h;
    private final RandomData data;
    private final int rarity;
    private final List<String> columns = new ArrayList<>();

    private Aggregates(History h, int rarity) {
        this.h = h;
        this.data = h.data;
        this.rarity = rarity;
    }

    /** Adds each kind of aggregated column one time in rarity, and returns their names. */
    static List<String> addTo(History h, int rarity) {
        Aggregates aggregates = new Aggregates(h, rarity);
        aggregates.addArithmetic();
        aggregates.addChoices();
        aggregates.addCollections();
        return aggregates.columns;
    }

    private void add(String function, DataType type, Supplier<Object> source, String... options) {
        if (!data.oneIn(rarity)) {
            return;
        }
        boolean unordered = !function.equals("listagg") && (List.of(options).contains("distinct") || List.of(options).contains("nested-key"));
        String name = (unordered ? "set_" : "") + function + h.sources.size();
        columns.add(h.column(name, type, () -> data.oneIn(5) ? null : source.get()));
        h.set("fields." + name + ".aggregate-function", function);
        if (!RETRACTING.contains(function) || data.oneIn(6)) {
            h.set("fields." + name + ".ignore-retract", true);
        }
        for (int i = 0; i < options.length; i += 2) {
            h.set("fields." + name + "." + options[i], options[i + 1]);
        }
    }

    private void add(String function, DataType type, String... options) {
        add(function, type, () -> data.value(type), options);
    }

    private static Object number(DataType type, double value) {
        return switch (type.getTypeRoot()) {
            case TINYINT -> (Object) (byte) value;
            case SMALLINT -> (short) value;
            case INTEGER -> (int) value;
            case BIGINT -> (long) value;
            case FLOAT -> (float) value;
            case DOUBLE -> value;
            default -> Decimal.fromBigDecimal(BigDecimal.valueOf(value), DataTypeChecks.getPrecision(type), DataTypeChecks.getScale(type));
        };
    }

    private void addArithmetic() {
        for (DataType type : List.of(DataTypes.TINYINT(), DataTypes.SMALLINT(), DataTypes.INT(), DataTypes.BIGINT(),
                DataTypes.FLOAT(), DataTypes.DOUBLE(), DataTypes.DECIMAL(12, 2), DataTypes.DECIMAL(38, 10))) {
            add("sum", type, () -> number(type, data.random.nextInt(-900, 900) / 100.0));
            // Java fails on an overflow, and on a decimal quotient that does not end.
            add("product", type, () -> number(type, data.pick(1.0, -1.0, type.is(DataTypeRoot.TINYINT) ? 1.0 : 2.0, type.is(DataTypeFamily.INTEGER_NUMERIC) ? 1.0 : 0.5)));
        }
    }

    private void addChoices() {
        List<DataType> ordered = h.data.atomicTypes(h.format).stream().filter(type -> !type.is(DataTypeRoot.BOOLEAN)).toList();
        for (int i = 0; i < 3; i++) {
            add("min", data.pick(ordered));
            add("max", data.pick(ordered));
        }
        for (String function : List.of("first_value", "last_value", "first_non_null_value", "first_not_null_value", "last_non_null_value")) {
            add(function, data.type(h.format, 1));
        }
        add("bool_and", DataTypes.BOOLEAN());
        add("bool_or", DataTypes.BOOLEAN());
    }

    private void addCollections() {
        add("listagg", DataTypes.STRING());
        add("listagg", DataTypes.STRING(), "list-agg-delimiter", "/", "distinct", "true");
        Supplier<Object> small = () -> data.random.nextInt(4);
        Supplier<Object> word = () -> data.oneIn(4) ? null : BinaryString.fromString(data.pick("a", "b", "c"));
        add("collect", DataTypes.ARRAY(DataTypes.INT()), () -> data.array(data.random.nextInt(3), small));
        add("collect", DataTypes.ARRAY(DataTypes.STRING()), () -> data.array(data.random.nextInt(3), word), "distinct", "true");
        add("merge_map", DataTypes.MAP(DataTypes.INT(), DataTypes.STRING()), () -> new GenericMap(Collections.singletonMap(small.get(), word.get())));

        RowType timed = DataTypes.ROW(DataTypes.FIELD(0, "v", DataTypes.STRING()), DataTypes.FIELD(1, "at", DataTypes.STRING()));
        add("merge_map_with_keytime", DataTypes.MAP(DataTypes.INT(), timed),
                () -> new GenericMap(Collections.singletonMap(small.get(), data.oneIn(6) ? null : GenericRow.of(word.get(), word.get()))));

        DataType rows = DataTypes.ARRAY(DataTypes.ROW(
                DataTypes.FIELD(0, "k", DataTypes.INT()), DataTypes.FIELD(1, "v", DataTypes.STRING()), DataTypes.FIELD(2, "w", DataTypes.STRING())));
        Supplier<Object> members = () -> data.array(data.random.nextInt(3), () -> GenericRow.of(small.get(), word.get(), word.get()));
        add("nested_update", rows, members);
        add("nested_update", rows, members, "count-limit", "3");
        add("nested_update", rows, members, "nested-key", "k");
        add("nested_partial_update", rows, members, "nested-key", "k");

        add("rbm32", DataTypes.BYTES(), () -> RoaringBitmap32.bitmapOf(data.random.nextInt(9), data.random.nextInt(1 << 20)).serialize());
    }
}
