package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static trefoil.language.Harness.computes;
import static trefoil.language.Harness.does;

import org.junit.jupiter.api.Test;
import trefoil.Device;
import trefoil.KernelException;
import trefoil.Parallel;

class LoopTest {
    private static void saxpy(float a, float[] x, float[] y) {
        for (@Parallel int i = 0; i < y.length; i++) y[i] += a * x[i];
    }

    @Test
    void sizesAroundEachWidthAreCovered() {
        for (int n : new int[] {0, 1, 7, 8, 9, 31, 33, 255, 257, 5000}) {
            does(data -> {
                float[] x = data.floats(n), y = data.floats(n);
                return () -> saxpy(2.5f, x, y);
            });
        }
    }

    private static void everyForm(int[] a, int n, int step) {
        for (@Parallel int i = 1; i <= n; i++) a[i] += 1;
        for (@Parallel int i = n; i >= 0; i--) a[i] += 2 * i;
        for (@Parallel int i = n; i > 3; i -= 3) a[i] += 4;
        for (@Parallel int i = -2; i < n - 2; i += 5) a[i + 2] += 8;
        for (@Parallel int i = 0; n > i; i += step) a[i] += 16;
        for (@Parallel int i = n; i >= 0; i = i - step) a[i] += 32;
        for (@Parallel long i = 0; i <= n; i += 2) a[(int) i] += 64;
        for (@Parallel long i = n; i > 0; i--) a[(int) i] += 128;
        for (@Parallel int i = 0; i < (long) n; ++i) a[i] += 256;
        for (@Parallel short i = 0; i < n; i++) a[i] += 512;
        for (@Parallel int i = 0, end = Math.min(n, 9); i < end; i++) a[i] += 1024;
        for (@Parallel int i = 0; i < Math.min(a.length, n / 2); i++) {
            if (i % 3 == 0) continue;
            a[i] += 2048;
        }
    }

    @Test
    void parallelLoopsCountInAnyDirectionAndStep() {
        for (int n : new int[] {-1, 0, 1, 17, 40}) {
            does(data -> {
                int[] a = data.ints(41);
                return () -> everyForm(a, n, n / 8 + 1);
            });
        }
    }

    @Test
    void eachMarkMakesAParallelLoop() {
        int[] a = new int[4];
        String ir = Harness.INTERPRETER.ir(() -> everyForm(a, a.length - 1, a.length));
        assertTrue(ir.contains("    parallel %") && !ir.matches("(?s).*(  |= )(for %|loop [({]).*"), ir);
    }

    @Test
    void anEnhancedForIsParallelToo() {
        computes(data -> {
            float[][] m = data.matrix(5, 7);
            return () -> {
                double sum = 0;
                for (@Parallel float[] row : m) for (@Parallel double v : row) sum += v;
                return sum;
            };
        });
    }

    @Test
    void aMarkIsNotTakenForAnEarlierLoopInTheSameSlots() {
        computes(data -> {
            int[] x = data.ints(40);
            return () -> {
                long hash = 0, sum = 0;
                for (int v : x) hash = hash * 31 + v;
                for (@Parallel int v : x) sum += v;
                return hash ^ sum;
            };
        });
    }

    private static long wrapping(int from, int to) {
        long hash = 0;
        int count = 0;
        for (int i = from; i < to; i += 7) {
            hash = hash * 31 + i;
            if (++count > 9) break;
        }
        for (int i = from; i <= to; i++) {
            hash = hash * 31 + i;
            if (++count > 40) break;
        }
        for (byte b = 120; b < 200; b++) {
            hash = hash * 31 + b;
            if (++count > 60) break;
        }
        return hash;
    }

    @Test
    void countersWrapAround() {
        computes(data -> {
            int[] ends = data.of(new int[] {Integer.MAX_VALUE - 10, Integer.MAX_VALUE});
            return () -> wrapping(ends[0], ends[1]);
        });
    }

    @Test
    void aParallelLoopThatNeverEndsIsReported() {
        int[] a = new int[8];
        for (int step : new int[] {0, -1, Integer.MAX_VALUE}) {
            for (Device device : Harness.DEVICES) {
                KernelException error = assertThrows(KernelException.class, () -> device.run(() -> {
                    for (@Parallel int i = 1; i < a.length; i += step) a[i] = 1;
                }));
                assertTrue(error.getMessage().contains("overflows or never gets to its bound"), error.getMessage());
            }
        }
    }

    @Test
    void aBoundThatChangesIsReadAgain() {
        computes(data -> {
            int[] limit = data.of(new int[] {10});
            return () -> {
                int rounds = 0;
                for (int i = 0; i < limit[0]; i++, rounds++) limit[0]--;
                for (int i = 0; i < next(limit); i++) rounds += 100;
                return rounds;
            };
        });
    }

    private static int next(int[] counter) {
        return counter[0]--;
    }

    private static int search(int[] a, int key) {
        int found = -1, i;
        rows:
        for (i = 0; i < a.length; i++) {
            int j = i;
            do {
                if (a[j] + a[i] == key) {
                    found = j;
                    break rows;
                }
                if (a[j] > 90) continue rows;
                if (a[j] == key) return -j;
            } while (++j < a.length && a[j] != 0);
        }
        return found * 1000 + i;
    }

    @Test
    void loopsHaveSeveralExits() {
        does(data -> {
            int[] a = data.ints(30), out = data.ints(200);
            return () -> {
                for (@Parallel int i = 0; i < out.length; i++) out[i] = search(a, out[i]);
            };
        });
    }

    @SuppressWarnings("fallthrough")
    private static int classify(int n) {
        int sum = 0;
        switch (n) {
            case Integer.MAX_VALUE - 1:
            case Integer.MAX_VALUE - 2:
                sum += 1;
            case Integer.MAX_VALUE:
                sum += 2;
                break;
            default:
                sum += 4;
        }
        return 3 * n + switch (n & 7) {
            case 0, 1, 2 -> sum;
            case 5 -> {
                for (int i = 0; i < 9; i++) if (i * i > sum) yield i;
                yield -1;
            }
            default -> n > 0 && n % 3 == 0 || n < -50 ? 7 : 8;
        };
    }

    @Test
    void switchesFallThroughAndYield() {
        does(data -> {
            int[] a = data.ints(64);
            for (int i = 0; i < 4; i++) a[i] = Integer.MAX_VALUE - i;
            return () -> {
                for (@Parallel int i = 0; i < a.length; i++) a[i] = classify(a[i]);
            };
        });
    }

    @Test
    void stepsSwapTheirArrays() {
        does(data -> {
            float[] a = data.floats(50), b = data.floats(50);
            int steps = a.length / 7;
            return () -> {
                float[] from = a, to = b;
                for (int step = 0; step < steps; step++) {
                    for (@Parallel int i = 1; i < from.length - 1; i++) to[i] = (from[i - 1] + from[i + 1]) / 3;
                    float[] other = from;
                    from = to;
                    to = other;
                }
                if (from != a) System.arraycopy(from, 0, a, 0, a.length);
            };
        });
    }

    private static final class Squares {
        private final int[] values = new int[9];

        {
            for (@Parallel int i = 0; i < values.length; i = 1 + i) values[i] = i * i;
        }

        Squares() {}

        Squares(long first, long second, int last) {
            for (int i = 1; i < values.length; i++) values[i] += values[i - 1] + last;
        }
    }

    @Test
    void anInitialisersLoopIsMarkedInEachConstructor() {
        computes(data -> () -> new Squares().values[8] + new Squares(1, 2, 3).values[8]);
    }
}
