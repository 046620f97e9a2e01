package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static trefoil.language.Harness.does;

import org.junit.jupiter.api.Test;
import trefoil.Device;
import trefoil.Parallel;

/** Operators and inexact functions. {@link JdkNumberTest} has the exact methods. */
class NumberTest {
    static final long[] INTEGERS = {
        0, 1, -1, 2, 7, -7, 31, 32, 33, 64, 127, -128, 255, 65535, 46341, 0x12345678, Integer.MAX_VALUE,
        Integer.MIN_VALUE, 1L << 32, 0x0123456789abcdefL, 3037000500L, Long.MAX_VALUE, Long.MIN_VALUE
    };
    static final double[] FLOATS = {
        0, -0.0, 1, -1, 0.5, -0.5, 0.49999999999999994, 0.49999997f, 1.5, 2.5, -2.5, 3, 0.1, 65504, 65520, 6e-8, 1e10,
        -1e19, 4503599627370497.0, 8388609, Float.MIN_VALUE, Float.MIN_NORMAL, Float.MAX_VALUE, Double.MIN_VALUE,
        3 * Double.MIN_VALUE, Double.MIN_NORMAL, Double.MAX_VALUE, 1 / 0.0, -1 / 0.0, Double.NaN
    };

    private static long[] onIntegers(long a, long b) {
        int i = (int) a, j = (int) b;
        byte small = (byte) a;
        small >>>= j;
        char letter = (char) a;
        letter -= (char) b;
        return new long[] {
            i + j, i * j, j == 0 ? 0 : i / j, j == 0 ? 0 : i % j, i << j, i >> j, i >>> j, -i, small, letter,
            a * b, b == 0 ? 0 : a / b, b == 0 ? 0 : a % b, a << j, a >> j, a >>> j, (short) (i * j), a < b ? 1 : 0
        };
    }

    @Test
    void integersWrapShiftAndDivideAsInJava() {
        does(data -> {
            long[][] out = data.of(new long[INTEGERS.length * INTEGERS.length][18]);
            return () -> {
                for (@Parallel int i = 0; i < out.length; i++) {
                    long[] results = onIntegers(INTEGERS[i / INTEGERS.length], INTEGERS[i % INTEGERS.length]);
                    System.arraycopy(results, 0, out[i], 0, 18);
                }
            };
        });
    }

    private static double[] onFloats(double a, double b) {
        float f = (float) a, g = (float) b;
        int order = (f < g ? 1 : 0) + (f <= g ? 2 : 0) + (!(a > b) ? 4 : 0)
                + (a >= b || a != b ? 8 : 0) + (f == g ? 16 : 0);
        return new double[] {
            f + g, f * g, f / g, f % g, a - b, a / b, a % b, -f, order, (int) a, (long) f, (byte) f, (char) a,
            (float) (long) a, (float) ((double) f / g), (float) (f * 0.1), (float) (f * 0.5 + g), (float) Math.sqrt(f)
        };
    }

    @Test
    void floatsRoundCompareAndConvertAsInJava() {
        does(data -> {
            double[][] out = data.of(new double[FLOATS.length * FLOATS.length][18]);
            return () -> {
                for (@Parallel int i = 0; i < out.length; i++) {
                    double[] results = onFloats(FLOATS[i / FLOATS.length], FLOATS[i % FLOATS.length]);
                    System.arraycopy(results, 0, out[i], 0, 18);
                }
            };
        });
    }

    private static final int FUNCTIONS = 20;

    private static void inexact(double[][] wide, float[][] narrow) {
        for (@Parallel int i = 0; i < wide.length; i++) {
            double a = FLOATS[i / FLOATS.length], b = FLOATS[i % FLOATS.length];
            double[] results = {
                Math.sin(a), Math.cos(a), Math.tan(a), Math.asin(a), Math.acos(a), Math.atan(a), Math.atan2(a, b),
                Math.sinh(a), Math.cosh(a), Math.tanh(a), Math.exp(a), Math.expm1(a), Math.log(a), Math.log10(a),
                Math.log1p(a), Math.cbrt(a), Math.hypot(a, b), Math.pow(a, b), Math.pow(a, 2), Math.pow(1, b)
            };
            System.arraycopy(results, 0, wide[i], 0, FUNCTIONS);
            float f = (float) a, g = (float) b;
            narrow[i][0] = (float) Math.sin(f);
            narrow[i][1] = (float) Math.exp(f);
            narrow[i][2] = (float) Math.pow(f, g);
        }
    }

    @Test
    void inexactFunctionsAreCloseToJavasAndEqualOnAllDevices() {
        int count = FLOATS.length * FLOATS.length;
        double[][] plain = new double[count][FUNCTIONS], first = null;
        float[][] plainFloats = new float[count][3];
        inexact(plain, plainFloats);
        for (Device device : Harness.DEVICES) {
            double[][] wide = new double[count][FUNCTIONS];
            float[][] narrow = new float[count][3];
            device.run(() -> inexact(wide, narrow));
            first = first == null ? wide : first;
            for (int i = 0; i < count; i++) {
                for (int k = 0; k < FUNCTIONS; k++) {
                    assertEquals(first[i][k], wide[i][k]);
                    assertClose(plain[i][k], wide[i][k], Math.ulp(plain[i][k]), i + ", " + k);
                }
                for (int k = 0; k < 3; k++) {
                    assertClose(plainFloats[i][k], narrow[i][k], Math.ulp(plainFloats[i][k]), i + ", float " + k);
                }
            }
        }
    }

    private static void assertClose(double expected, double actual, double ulp, String place) {
        boolean isClose = Double.compare(expected, actual) == 0
                || expected != 0 && Math.abs(expected - actual) <= 2 * ulp;
        assertTrue(isClose, place + ": " + expected + " but was " + actual);
    }

    @Test
    void aFunctionOfAFloatThatIsCastBackIsComputedInFloats() {
        float[] x = new float[1];
        String ir = Harness.INTERPRETER.ir(
                () -> x[0] = (float) Math.pow((float) Math.sqrt(x[0]), (float) Math.sin(x[0])));
        assertTrue(ir.contains("powf") && !ir.contains("f64"), ir);
    }
}
