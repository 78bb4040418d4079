import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.util.*;
import java.util.function.Supplier;
import org.apache.paimon.data.*;
import org.apache.paimon.data.variant.GenericVariant;
import org.apache.paimon.types.*;

/** Draws types and values, with their extremes far more often than chance would. */
final class RandomData {
    private static final long FIRST_DAY = LocalDate.of(1, 1, 1).toEpochDay();
    private static final long LAST_DAY = LocalDate.of(9999, 12, 31).toEpochDay();
    private static final long DAY = 86_400_000;
    private static final String[] PIECES = {
        "a", "b", "Z", "0", " ", "é", "雪", "😀", "\uFFEE", "\"", ",", "\\", "/", "%41", "=", ":", "+", "#", "\n", "\t", "{", "..", "a long common prefix "
    };

    final Random random;
    /** Java's ORC reader gives the first zero of a batch that has only zeros for them all, whatever their signs. */
    boolean negativeZero;

    RandomData(Random random) {
        this.random = random;
    }

    @SafeVarargs
    final <T> T pick(T... choices) {
        return choices[random.nextInt(choices.length)];
    }

    <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    boolean oneIn(int n) {
        return random.nextInt(n) == 0;
    }

    private DataType decimal(int least, int most) {
        int precision = pick(least, most, random.nextInt(least, most + 1));
        return DataTypes.DECIMAL(precision, random.nextInt(precision + 1));
    }

    /** One type of each kind and physical form that a format can hold. */
    List<DataType> atomicTypes(String format) {
        List<DataType> types = new ArrayList<>(List.of(
                DataTypes.BOOLEAN(), DataTypes.TINYINT(), DataTypes.SMALLINT(), DataTypes.INT(), DataTypes.BIGINT(),
                DataTypes.FLOAT(), DataTypes.DOUBLE(), decimal(1, 9), decimal(10, 18), decimal(19, 38),
                DataTypes.CHAR(random.nextInt(1, 8)), DataTypes.VARCHAR(random.nextInt(1, 30)), DataTypes.STRING(),
                DataTypes.BINARY(random.nextInt(1, 8)), DataTypes.VARBINARY(random.nextInt(1, 30)), DataTypes.BYTES(),
                DataTypes.DATE(), DataTypes.TIME(random.nextInt(format.equals("avro") ? 4 : 10))));
        for (int most = 3; most <= (format.equals("avro") ? 6 : 9); most += 3) {
            types.add(DataTypes.TIMESTAMP(most - random.nextInt(most == 3 ? 4 : 3)));
            types.add(DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(most - random.nextInt(3)));
        }
        return types;
    }

    DataType keyType(String format) {
        return pick(atomicTypes(format).stream()
                .filter(type -> !type.isAnyOf(DataTypeFamily.BINARY_STRING, DataTypeFamily.APPROXIMATE_NUMERIC) && !type.is(DataTypeRoot.CHAR))
                .toList());
    }

    /** One type of each constructed kind that a format can hold. */
    List<DataType> nestedTypes(String format, int depth) {
        Supplier<DataType> inner = () -> type(format, depth - 1).copy(!oneIn(5));
        List<DataType> types = new ArrayList<>(List.of(
                DataTypes.ARRAY(inner.get()), DataTypes.MAP(DataTypes.STRING(), inner.get()), DataTypes.MAP(keyType(format), inner.get()),
                DataTypes.MULTISET(keyType(format)),
                DataTypes.ROW(DataTypes.FIELD(0, "x", inner.get()), DataTypes.FIELD(1, "y", inner.get()), DataTypes.FIELD(2, "z", DataTypes.INT()))));
        if (format.equals("parquet")) {
            types.add(DataTypes.VARIANT());
        }
        return types;
    }

    DataType vectorType() {
        return DataTypes.VECTOR(random.nextInt(1, 5), pick(DataTypes.FLOAT(), DataTypes.DOUBLE(), DataTypes.TINYINT(), DataTypes.INT()));
    }

    DataType type(String format, int depth) {
        return pick(depth > 0 && oneIn(3) ? nestedTypes(format, depth) : atomicTypes(format));
    }

    private long signed(int bits) {
        long top = -1L << (bits - 1);
        return pick(top, ~top, 0L, (long) random.nextInt(-9, 10), random.nextLong() >> (64 - bits), random.nextLong() >> random.nextInt(64 - bits, 64));
    }

    String text(int length) {
        StringBuilder text = new StringBuilder();
        for (int n = random.nextInt(4); n > 0; n--) {
            text.append(pick(PIECES));
        }
        return text.substring(0, text.offsetByCodePoints(0, Math.min(length, text.codePointCount(0, text.length()))));
    }

    private byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    private long day() {
        return pick(FIRST_DAY, LAST_DAY, -1L, 0L, random.nextLong(FIRST_DAY, LAST_DAY), random.nextLong(0, 25_000), random.nextLong(15_000, 25_000));
    }

    /** Returns nanoseconds of a day, with no more digits than precision. */
    private long clock(int precision) {
        long nanos = pick(0L, DAY * 1_000_000 - 1, 1_500_000_000L, random.nextLong(1440) * 60_000_000_000L, random.nextLong(DAY * 1_000_000));
        return nanos - nanos % (long) Math.pow(10, 9 - precision);
    }

    private Decimal decimal(DecimalType type) {
        BigInteger limit = BigInteger.TEN.pow(type.getPrecision());
        BigInteger size = pick(limit.subtract(BigInteger.ONE), BigInteger.ZERO, limit.divide(BigInteger.TEN), new BigInteger(random.nextInt(140), random).mod(limit));
        return Decimal.fromBigDecimal(new BigDecimal(oneIn(2) ? size : size.negate(), type.getScale()), type.getPrecision(), type.getScale());
    }

    private String json(int depth) {
        return switch (random.nextInt(depth > 0 ? 4 : 2)) {
            case 0 -> pick("null", "true", "false", "-1.50", "1.5e300", "123456789012345678901234567890.5", "\"é\\n\"", "\"" + "long".repeat(20) + "\"");
            case 1 -> Long.toString(signed(64));
            case 2 -> pick("[]", "[" + json(depth - 1) + "," + json(depth - 1) + "]");
            default -> pick("{}", "{\"z\":" + json(depth - 1) + ",\"a\":" + json(depth - 1) + "}");
        };
    }

    Object value(DataType type) {
        if (type.isNullable() && oneIn(6)) {
            return null;
        }
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> (Object) random.nextBoolean();
            case TINYINT -> (byte) signed(8);
            case SMALLINT -> (short) signed(16);
            case INTEGER -> (int) signed(32);
            case BIGINT -> signed(64);
            case FLOAT -> pick(Float.NaN, Float.POSITIVE_INFINITY, Float.NEGATIVE_INFINITY, negativeZero ? -0f : 0f, 0f, Float.MIN_VALUE, Float.MAX_VALUE,
                    Float.intBitsToFloat(random.nextInt()), random.nextFloat(), (float) signed(16));
            case DOUBLE -> pick(Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, negativeZero ? -0d : 0d, 0d, Double.MIN_VALUE, Double.MAX_VALUE,
                    Double.longBitsToDouble(random.nextLong()), random.nextDouble(), (double) signed(16));
            case DECIMAL -> decimal((DecimalType) type);
            case CHAR, VARCHAR -> BinaryString.fromString(text(DataTypeChecks.getLength(type)));
            case BINARY -> bytes(DataTypeChecks.getLength(type));
            case VARBINARY -> bytes(random.nextInt(Math.min(DataTypeChecks.getLength(type), 12) + 1));
            case DATE -> (int) day();
            case TIME_WITHOUT_TIME_ZONE -> (int) (clock(DataTypeChecks.getPrecision(type)) / 1_000_000);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> {
                long nanos = clock(DataTypeChecks.getPrecision(type));
                yield Timestamp.fromEpochMillis(day() * DAY + nanos / 1_000_000, (int) (nanos % 1_000_000));
            }
            case VARIANT -> GenericVariant.fromJson(json(2));
            case ARRAY -> array(random.nextInt(4), () -> value(((ArrayType) type).getElementType()));
            case VECTOR -> {
                DataType element = ((VectorType) type).getElementType();
                yield BinaryVector.fromInternalArray(array(((VectorType) type).getLength(), () -> value(element.notNull())), element);
            }
            case MAP -> map(((MapType) type).getKeyType(), () -> value(((MapType) type).getValueType()));
            case MULTISET -> map(((MultisetType) type).getElementType(), () -> random.nextInt(1, 4));
            case ROW -> GenericRow.of(((RowType) type).getFieldTypes().stream().map(this::value).toArray());
            default -> throw new UnsupportedOperationException("no values of " + type);
        };
    }

    GenericArray array(int size, Supplier<Object> element) {
        Object[] elements = new Object[size];
        Arrays.setAll(elements, i -> element.get());
        return new GenericArray(elements);
    }

    private GenericMap map(DataType key, Supplier<Object> value) {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (int n = random.nextInt(3); n > 0; n--) {
            map.put(value(key.notNull()), value.get());
        }
        return new GenericMap(map);
    }

    /** Returns a source of a few values, so that they recur. */
    Supplier<Object> pool(int size, Supplier<Object> source) {
        List<Object> values = new ArrayList<>();
        while (values.size() < size) {
            values.add(source.get());
        }
        return () -> pick(values);
    }

    /** Returns a source of stretches that suit each run-length encoding: constant, stepped, rising, and small with outliers. */
    Supplier<Object> runs() {
        long[] state = new long[3]; // the last value, the stretch's kind, and what is left of it
        return () -> {
            if (state[2]-- == 0) {
                state[0] = signed(40);
                state[1] = random.nextInt(4);
                state[2] = random.nextInt(700);
            }
            return switch ((int) state[1]) {
                case 0 -> state[0];
                case 1 -> state[0] -= 7;
                case 2 -> state[0] += random.nextInt(100);
                default -> state[0] + (oneIn(150) ? random.nextLong(1L << 50) : random.nextInt(50));
            };
        };
    }
}
