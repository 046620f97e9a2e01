package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertSame;
import static trefoil.language.Harness.computes;
import static trefoil.language.Harness.does;
import static trefoil.language.Harness.doesUnkept;

import java.util.Arrays;
import org.junit.jupiter.api.Test;
import trefoil.Device;
import trefoil.Parallel;

class ArrayTest {
    private static void multiply(float[][] a, float[][] b, float[][] c) {
        for (@Parallel int i = 0; i < c.length; i++) {
            for (@Parallel int j = 0; j < c[i].length; j++) {
                float sum = 0;
                for (int k = 0; k < b.length; k++) sum += a[i][k] * b[k][j];
                c[i][j] = sum;
            }
        }
    }

    @Test
    void matricesMultiply() {
        does(data -> {
            float[][] a = data.matrix(20, 9), b = data.matrix(9, 33), c = data.matrix(20, 33);
            return () -> multiply(a, b, c);
        });
        does(data -> {
            float[][] a = data.matrix(9, 9), c = data.matrix(9, 9);
            return () -> multiply(a, a, c);
        });
    }

    @Test
    void rowsMayBeJaggedEmptyNullOrRepeated() {
        does(data -> {
            float[] twice = data.row(4);
            float[][] m = data.of(new float[][] {data.row(3), null, twice, {}, data.row(40), twice, {}});
            int[] out = data.ints(m.length);
            return () -> {
                for (int i = 0; i < m.length; i++) {
                    if (m[i] == null) continue;
                    for (@Parallel int j = 0; j < m[i].length; j++) m[i][j] += i;
                    out[i] = (m[i] == m[2] ? 100 : 0) + (m[i] == m[3] ? 200 : 0) + m[i].length;
                }
            };
        });
    }

    private static void cascade(float[] a, float[] b) {
        for (int i = 1; i < a.length; i++) b[i] += a[i - 1];
    }

    @Test
    void eachPatternOfIdenticalArraysHasItsMeaning() {
        for (int pattern = 0; pattern < 8; pattern++) {
            int bits = pattern;
            doesUnkept(data -> {
                float[][] m = data.matrix(20, 6), other = data.matrix(20, 6);
                float[] a = (bits & 1) == 0 ? data.floats(6) : m[18], b = (bits & 2) == 0 ? data.floats(6) : a;
                if ((bits & 4) != 0) other[1] = m[18];
                return () -> {
                    cascade(a, b);
                    for (int i = 0; i < m.length; i++) cascade(m[i], other[i]);
                    cascade(other[1], a);
                    cascade(m[18], b);
                };
            });
        }
    }

    @Test
    void aRowOrPlaneMayComeBesideItsArray() {
        does(data -> {
            float[][][] cube = data.of(new float[3][4][5]);
            float[][] plane = cube[1];
            float[] row = plane[2];
            return () -> {
                row[1] = 7;
                plane[2][1] *= 2;
                for (@Parallel int i = 0; i < 3; i++) for (float[] line : cube[i]) line[1] += i;
                row[0] = plane[2][1] + (cube[1] == plane ? 100 : 0);
            };
        });
    }

    @Test
    void keptAndUnkeptRowsMix() {
        does(data -> {
            float[] a = data.floats(5), b = data.floats(5);
            float[][] rows = {a, b, new float[5], a}, grid = data.matrix(2, 5);
            float[][][] both = {grid, rows};
            return () -> {
                for (float[][] plane : both) for (float[] row : plane) cascade(a, row);
                cascade(grid[1], b);
            };
        });
    }

    private static void sortRows(float[][] m) {
        for (int i = 0; i < m.length; i++) {
            for (int j = i + 1; j < m.length; j++) {
                if (m[j][0] < m[i][0]) {
                    float[] row = m[i];
                    m[i] = m[j];
                    m[j] = row;
                }
            }
            m[i][1] = i;
        }
    }

    @Test
    void rowsChangePlaces() {
        does(data -> {
            float[][] m = data.matrix(30, 3);
            return () -> sortRows(m);
        });
        does(data -> {
            float[] keys = data.floats(9);
            return () -> {
                float[][] m = new float[keys.length][2];
                for (int i = 0; i < keys.length; i++) m[i][0] = keys[i];
                sortRows(m);
                for (int i = 0; i < keys.length; i++) keys[i] = m[i][0] * 100 + m[i][1];
            };
        });
        for (Device device : Harness.DEVICES) {
            float[] high = {2, 0}, low = {1, 0}, spare = {5, 5};
            float[][] m = {high, low, null};
            device.run(() -> {
                m[2] = spare;
                sortRows(m);
            });
            assertSame(low, m[0]);
            assertSame(high, m[1]);
            assertSame(spare, m[2]);
        }
    }

    private static float[] squares(float[] x) {
        float[] squares = new float[x.length];
        for (@Parallel int i = 0; i < x.length; i++) squares[i] = x[i] * x[i];
        return squares;
    }

    @Test
    void programsMakeArrays() {
        computes(data -> {
            float[][] a = data.matrix(6, 6);
            float[] x = data.floats(40);
            return () -> {
                float[][] square = new float[a.length][a.length];
                multiply(a, a, square);
                float sum = square[5][4];
                for (@Parallel float v : squares(squares(x))) sum += v;
                return sum;
            };
        });
    }

    private static int sum(int... terms) {
        int sum = 0;
        for (int term : terms) sum += term;
        return sum;
    }

    @Test
    void iterationsHaveSmallArrays() {
        does(data -> {
            int[] x = data.ints(100), out = data.ints(100);
            return () -> {
                for (@Parallel int i = 1; i < x.length - 1; i++) {
                    int[] window = {x[i - 1], x[i], x[i + 1]};
                    int[][] weights = {{1, 2}, {3, 4, 5}}, grid = new int[2][3];
                    window[i % 3] = 0;
                    grid[i & 1][i % 3] = weights[x[i] & 1][1];
                    out[i] = sum(window) + sum(grid[0][1], grid[1][2], weights[i & 1].length);
                }
            };
        });
    }

    @Test
    void buffersAlternateInASmallArray() {
        does(data -> {
            float[] a = data.floats(20), b = data.floats(20);
            return () -> {
                float[][] buffers = {a, b};
                for (int step = 0; step < a.length / 4; step++) {
                    float[] from = buffers[step & 1], to = buffers[1 - (step & 1)];
                    for (@Parallel int i = 1; i < to.length; i++) to[i] = from[i - 1] + 1;
                    if (step == 2) buffers[0] = buffers[0] == a ? a : b;
                }
            };
        });
    }

    @Test
    void theJdkFillsAndCopies() {
        does(data -> {
            int[] a = data.ints(30), b = data.ints(30);
            boolean[] flags = data.of(new boolean[5]);
            float[][] m = data.matrix(3, 4);
            return () -> {
                System.arraycopy(a, 0, a, 3, 20);
                System.arraycopy(b, 5, b, 1, 20);
                int[] copy = a.clone(), longer = Arrays.copyOf(b, 33), part = Arrays.copyOfRange(a, 28, 32);
                Arrays.fill(a, 2, 9, copy[7] + longer[32] + longer[4] + part[1] + part[3]);
                System.arraycopy(copy, 10, b, 20, 10);
                Arrays.fill(flags, true);
                for (@Parallel float[] row : m.clone()) Arrays.fill(row, row[1]);
            };
        });
    }

    private static final int[] TABLE = {1, 2, 3};
    private static float scale = 1;

    @Test
    void staticsAreReadAtEachCall() {
        for (int round = 0; round < 3; round++) {
            TABLE[1] = round;
            scale = 2 + round;
            computes(data -> () -> scale * sum(TABLE));
        }
    }
}
