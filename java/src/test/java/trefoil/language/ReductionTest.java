package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static trefoil.language.Harness.computes;
import static trefoil.language.Harness.does;

import java.util.Arrays;
import org.junit.jupiter.api.Test;
import trefoil.Device;
import trefoil.KernelException;
import trefoil.Parallel;

class ReductionTest {
    private record Totals(long sum, int product, float low, int bits, byte small, char letter, int count) {}

    @Test
    void variablesReduce() {
        computes(data -> {
            int[] x = data.ints(300);
            return () -> {
                long sum = 5;
                int product = 1, bits = 0, count = 0;
                float low = Float.MAX_VALUE;
                byte small = 0;
                char letter = 'a';
                for (@Parallel int i = 0; i < x.length; i++) {
                    if (x[i] > 0 && i % 2 == 0 || x[i] < -90) sum += x[i];
                    else sum -= i;
                    product *= x[i] | 1;
                    low = Math.min(low, x[i]);
                    bits ^= x[i] << i;
                    small += (byte) x[i];
                    letter++;
                    for (int j = 0; j < x.length; j++) {
                        if (x[j] == x[i]) break;
                        count++;
                    }
                }
                return new Totals(sum, product, low, bits, small, letter, count);
            };
        });
    }

    private record Flags(boolean found, boolean all, boolean any, boolean every, boolean none) {}

    @Test
    void flagsReduce() {
        for (int key : new int[] {-200, 0, 200}) {
            computes(data -> {
                int[] x = data.ints(300);
                return () -> {
                    boolean found = false, all = true, any = false, every = true, none = true;
                    for (@Parallel int v : x) {
                        if (v == key) found = true;
                        all = all && v > key;
                        any = any || v > key;
                        every &= v < key;
                        if (v < key) none = false;
                    }
                    return new Flags(found, all, any, every, none);
                };
            });
        }
    }

    private record Narrow(byte greatest, short least, int at, char lowest, int widest) {}

    @Test
    void narrowTypesHaveRunningBests() {
        computes(data -> {
            byte[] x = data.bytes(300);
            return () -> {
                byte greatest = (byte) x.length;
                short least = (short) x.length;
                char lowest = 'z';
                int at = -1, widest = 0;
                for (@Parallel int i = 0; i < x.length; i++) {
                    if (x[i] > greatest) greatest = x[i];
                    if (x[i] > widest) widest = x[i];
                    short term = i % 3 == 0 ? x[i] : (short) (x[i] * 3);
                    if (term <= least) {
                        least = term;
                        at = i;
                    }
                    lowest = (char) Math.min(lowest, x[i] > 0 ? 'b' : 'c');
                }
                return new Narrow(greatest, least, at, lowest, widest);
            };
        });
    }

    @Test
    void aRunningBestMayBeAdoptedBeforeAContinueAndAfterIt() {
        computes(data -> {
            float[] x = data.floats(300), y = data.floats(300);
            return () -> {
                float best = -1;
                for (@Parallel int i = 0; i < x.length; i++) {
                    usual:
                    {
                        if (i % 3 == 0) break usual;
                        if (i % 5 != 0) {
                            if (x[i] > best) best = x[i];
                            continue;
                        }
                        y[i] += 1;
                    }
                    if (y[i] > best) best = y[i];
                }
                return best;
            };
        });
    }

    @Test
    void constantsMayBeAdoptedOneAfterAnother() {
        computes(data -> {
            float[] x = data.floats(300);
            return () -> {
                byte best = (byte) x.length;
                int at = -1, low = 65535;
                for (@Parallel int i = 0; i < x.length; i++) {
                    byte first = (byte) low, second = (byte) Integer.numberOfLeadingZeros(low);
                    if (first >= best) {
                        best = first;
                        at = -i;
                    }
                    if (second >= best) {
                        best = second;
                        at = i;
                    }
                }
                return best * 1000 + at;
            };
        });
    }

    private record Best(float value, int index) {}

    @Test
    void aRunningBestKeepsItsTies() {
        computes(data -> {
            float[] x = data.floats(300);
            return () -> {
                float best = Float.NEGATIVE_INFINITY;
                int at = -1;
                for (@Parallel int i = 0; i < x.length; i++) {
                    if (i > 3 && x[i] > best) {
                        best = x[i];
                        at = i;
                    }
                }
                return new Best(best, at);
            };
        });
        computes(data -> {
            float[] x = data.floats(300);
            return () -> {
                Best best = new Best(Float.POSITIVE_INFINITY, -1);
                for (@Parallel int i = 0; i < x.length; i++) if (x[i] <= best.value) best = new Best(x[i], i);
                return best;
            };
        });
        computes(data -> {
            float[] x = data.floats(300);
            return () -> {
                float best = -100;
                for (@Parallel float v : x) best = v > best ? v : best;
                return best;
            };
        });
    }

    private static int steps(int n) {
        int steps = 0;
        for (int rest = Math.abs(n); rest > 1; rest /= 2) {
            if (rest == 7) return 100;
            steps++;
        }
        return steps;
    }

    @Test
    void elementsReduce() {
        does(data -> {
            int[] x = data.ints(300), sum = data.ints(3), most = data.ints(1), bins = data.ints(8);
            byte[] small = data.bytes(8);
            short[] highest = data.of(new short[4]);
            boolean[] seen = data.of(new boolean[128]), any = data.of(new boolean[1]);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) {
                    sum[0] += x[i];
                    sum[1] += x[i] > 0 ? x[i] : steps(x[i]);
                    sum[2] = sum[2] + steps(x[i]) / (x[i] | 1);
                    most[0] = Math.max(most[0], x[i]);
                    bins[x[i] & 7] += x[i] > 0 && i > 9 ? 1 : steps(i);
                    small[x[i] & 7]++;
                    highest[i & 3] = (short) Math.max(highest[i & 3], (short) x[i]);
                    seen[x[i] & 127] = true;
                    any[0] |= x[i] > 90;
                }
            };
        });
    }

    private record Point(float x, float y) {
        Point plus(Point other) {
            return new Point(x + other.x, y + other.y);
        }
    }

    @Test
    void recordsReduceByTheirFields() {
        computes(data -> {
            float[] x = data.floats(300);
            return () -> {
                Point sum = new Point(0, 0);
                for (@Parallel int i = 0; i < x.length; i++) sum = sum.plus(new Point(x[i], i));
                return sum;
            };
        });
    }

    @Test
    void floatSumsHaveOneAccurateOrder() {
        float[] x = new float[300_000];
        Arrays.fill(x, 0.1f);
        Float first = null;
        for (Device device : Harness.DEVICES) {
            float[] sum = new float[1];
            Float local = device.call(() -> {
                float total = 0;
                for (@Parallel int i = 0; i < x.length; i++) total += x[i];
                for (@Parallel int i = 0; i < x.length; i++) sum[0] += x[i];
                return total;
            });
            first = first == null ? local : first;
            assertEquals(first, local);
            assertEquals(first, sum[0]);
            assertEquals(30_000, local, 0.02);
        }
    }

    @Test
    void aProvableRaceIsReportedEverywhere() {
        float[] x = new float[100];
        for (Device device : Harness.DEVICES) {
            KernelException race = assertThrows(KernelException.class, () -> device.run(() -> shift(x, x)));
            assertEquals(KernelException.Kind.RACE, race.kind());
            assertEquals("shift", race.getStackTrace()[0].getMethodName());
            assertTrue(race.getMessage().startsWith("ReductionTest.java:"), race.getMessage());
            device.run(() -> shift(x, new float[100]));
        }
    }

    private static void shift(float[] from, float[] to) {
        for (@Parallel int i = 0; i < from.length - 1; i++) to[i] = from[i + 1];
    }
}
