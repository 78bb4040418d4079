import java.io.*;

/** Spells each line of input, which is the bits of a float (8 hex digits) or of a double (16). */
public final class Floats {
    public static void main(String[] args) {
        try (PrintWriter out = new PrintWriter(System.out)) {
            new BufferedReader(new InputStreamReader(System.in)).lines().forEach(hex -> out.println(hex.length() == 8
                    ? Float.toString(Float.intBitsToFloat(Integer.parseUnsignedInt(hex, 16)))
                    : Double.toString(Double.longBitsToDouble(Long.parseUnsignedLong(hex, 16)))));
        }
    }
}
