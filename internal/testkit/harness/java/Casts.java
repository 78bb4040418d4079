import java.util.*;
import java.util.function.Supplier;
import org.apache.paimon.casting.CastExecutor;
import org.apache.paimon.casting.CastExecutors;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.types.*;

/** Tables whose columns change type. */
final class Casts {
    private static final List<String> TEXTS = List.of(
            "", "t", "No", "TRUE", "0", "1", "-128", "+12.9", ".5", "5.", "-0.005", "32767", "2147483648", "-9223372036854775808",
            "1e3", "1.25E-1", " 2.5f ", "0x1p-2", "NaN", "-Infinity", "1e400", "99999999999999999999999999999999999999.5",
            "2024", "2024-2", "2024-02-29", "2023-02-31", "0001-01-01", "2024-1-2 3:4:5", "2024-01-02 24:00:00", "2024-01-02T03:04",
            "1969-12-31T23:59:59.999999999", "9999-12-31 23:59:59.5", "3:4", "03:04:05.6785", "10:00:00+01:30", "10:00-01", "é雪 long text");

    private Casts() {}

    /** Returns a type that every value of this one, and of any that it had before, casts to; or null. */
    static DataType laterType(DataType type, RandomData data) {
        return switch (type.getTypeRoot()) {
            case TINYINT, SMALLINT, INTEGER, BIGINT, DECIMAL ->
                    data.pick(DataTypes.SMALLINT(), DataTypes.INT(), DataTypes.BIGINT(), DataTypes.DOUBLE());
            case FLOAT -> DataTypes.DOUBLE();
            case CHAR, VARCHAR -> data.pick(DataTypes.VARCHAR(2), DataTypes.STRING());
            case BOOLEAN -> DataTypes.STRING();
            case DATE, TIMESTAMP_WITHOUT_TIME_ZONE -> data.pick(DataTypes.TIMESTAMP(3), DataTypes.TIMESTAMP(6));
            default -> null;
        };
    }

    /** Writes a column for each pair of types that ALTER allows, and then alters it. */
    static void everyPair(History h, int part, int parts) throws Exception {
        List<DataType> sources = h.data.atomicTypes(h.format);
        List<DataType> targets = h.data.atomicTypes(h.format);
        List<DataType> nested = List.of(
                DataTypes.ARRAY(DataTypes.DATE()), DataTypes.MAP(DataTypes.INT(), DataTypes.ARRAY(DataTypes.STRING())),
                DataTypes.ROW(DataTypes.FIELD(0, "x", DataTypes.BOOLEAN()), DataTypes.FIELD(1, "y", DataTypes.DECIMAL(5, 2))));
        // Java reads an Avro map into a HashMap, whose order would show in its text.
        nested.stream().filter(type -> !(type instanceof MapType && h.format.equals("avro"))).forEach(sources::add);
        targets.addAll(nested);
        List<SchemaChange> changes = new ArrayList<>();
        for (int i = part; i < sources.size(); i += parts) {
            DataType from = sources.get(i);
            for (DataType to : targets) {
                CastExecutor<?, ?> cast = DataTypeCasts.supportsCast(from, to, true) ? CastExecutors.resolve(from, to) : null;
                if (cast != null) {
                    String name = (from + " to " + to + " " + changes.size()).replaceAll("\\W+", "_");
                    changes.add(SchemaChange.updateColumnType(h.column(name, from, castable(from, to, cast, h.data)), to));
                }
            }
        }
        h.create();
        h.write(120);
        h.change(changes.toArray(SchemaChange[]::new));
    }

    /** Returns a source of values that Java can cast, since one that it cannot fails the whole read. */
    private static Supplier<Object> castable(DataType from, DataType to, CastExecutor<?, ?> cast, RandomData data) {
        List<Object> values = new ArrayList<>();
        values.add(null);
        for (int i = 0; i < TEXTS.size(); i++) {
            Object value = from.is(DataTypeFamily.CHARACTER_STRING) ? text(TEXTS.get(i), from) : data.value(from.notNull());
            if (from.is(DataTypeFamily.BINARY_STRING) && to.is(DataTypeFamily.CHARACTER_STRING)) {
                value = Arrays.copyOf("plain text".getBytes(), Math.min(9, DataTypeChecks.getLength(from)));
            }
            if (value instanceof Float || value instanceof Double) {
                // Before Java 19 a float's text can have more digits than it needs; these have not.
                double steady = data.pick(0.1, -1.005, 2.5, -0.0, 1e-4, 1e7, 1e10, 123456.7, 999.995, 65537d, Double.NaN, Double.NEGATIVE_INFINITY);
                if (!to.is(DataTypeFamily.INTEGER_NUMERIC) || data.oneIn(2)) {
                    value = value instanceof Float ? (Object) (float) steady : (Object) steady;
                }
            }
            try {
                @SuppressWarnings("unchecked")
                Object result = ((CastExecutor<Object, Object>) cast).cast(value);
                if (isInRange(result, to)) {
                    values.add(value);
                }
            } catch (RuntimeException refused) {
                // Java has no result for this value.
            }
        }
        return () -> data.pick(values);
    }

    private static BinaryString text(String text, DataType type) {
        return BinaryString.fromString(text.substring(0, Math.min(text.length(), DataTypeChecks.getLength(type))).stripTrailing());
    }

    /** Rules out results that have no agreed text: a time outside the day, or a year outside 1 to 9999. */
    private static boolean isInRange(Object result, DataType type) {
        return switch (type.getTypeRoot()) {
            case TIME_WITHOUT_TIME_ZONE -> (Integer) result >= 0 && (Integer) result < 86_400_000;
            case DATE -> Math.abs((Integer) result) < 700_000;
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> {
                int year = ((org.apache.paimon.data.Timestamp) result).toLocalDateTime().getYear();
                yield year >= 1 && year <= 9999;
            }
            default -> true;
        };
    }
}
