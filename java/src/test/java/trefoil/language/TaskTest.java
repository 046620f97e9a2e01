package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static trefoil.language.Harness.DEVICES;
import static trefoil.language.Harness.computes;
import static trefoil.language.Harness.does;
import static trefoil.language.Harness.refused;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import trefoil.Device;
import trefoil.Host;
import trefoil.Instances;
import trefoil.KernelException;
import trefoil.Parallel;
import trefoil.Tasks;

class TaskTest {
    record Pair(int low, double high) {}

    @Instances(3)
    static void update(int[] data, int first, int count, int value) {
        for (int i = first; i < Math.min(first + count, data.length); i++) data[i] += new Pair(value, i).low();
    }

    static void updateBlocked(int[] data, int size) {
        Tasks.scope(tasks -> {
            for (int start = 0; start < data.length; start += size) {
                int first = start;
                if (first != size) tasks.spawn(() -> update(data, first, size, first));
            }
        });
    }

    @Test
    void tasksWorkOnPartsOfAnArray() {
        does(data -> {
            int[] x = data.ints(100);
            return () -> updateBlocked(x, 7);
        });
        int[] x = new int[1];
        assertTrue(DEVICES.get(0).ir(() -> updateBlocked(x, 7)).matches("(?s).*spawn \"?update\"? .*3.*"));
    }

    @Test
    void scopesNestAndTheirResultsAreThereAfterwards() {
        computes(data -> {
            int[] x = data.ints(30), y = data.ints(30);
            return () -> {
                long[] sums = new long[2];
                Tasks.scope(tasks -> {
                    tasks.spawn(() -> {
                        updateBlocked(x, 8);
                        for (int v : x) sums[0] += v;
                    });
                    tasks.spawn(() -> {
                        for (@Parallel int v : y) sums[1] += v;
                    });
                });
                return sums[0] * 31 + sums[1];
            };
        });
    }

    @Test
    void theTaskThatWasSpawnedFirstHasTheFault() {
        int[] x = new int[4];
        Device.Program program = () -> Tasks.scope(tasks -> {
            for (int i = 0; i < 8; i++) {
                int at = i;
                tasks.spawn(() -> x[at] = 1);
            }
            throw new IllegalStateException("later");
        });
        String expected = assertThrows(ArrayIndexOutOfBoundsException.class, program::run).getMessage();
        assertEquals("Index 4 out of bounds for length 4", expected);
        for (Device device : DEVICES) {
            Exception thrown = assertThrows(ArrayIndexOutOfBoundsException.class, () -> device.run(program));
            assertEquals(expected, thrown.getMessage());
        }
    }

    @Host
    static Pair sort(int[] values, String label, Pair shift) {
        Arrays.sort(values);
        System.out.printf("%s %s%n", label, shift);
        return new Pair(values[0] + shift.low(), values[values.length - 1] * shift.high());
    }

    @Host(writes = false)
    static float dot(float[] a, float[] b, byte scale) {
        float sum = 0;
        for (int i = 0; i < a.length; i++) sum += a[i] * b[i];
        return scale * sum;
    }

    @Test
    void aHostMethodIsAnyJava() {
        computes(data -> {
            int[] x = data.ints(20);
            float[] y = data.floats(9);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) x[i] *= 3;
                System.out.println("before");
                Pair ends = sort(x, "sorted " + x.length, new Pair(x[1], dot(y, y, (byte) -2)));
                System.out.println("after");
                return new Pair(ends.low() - x[1], ends.high());
            };
        });
    }

    static final class Log {
        final List<Integer> sums = new ArrayList<>();

        @Host
        synchronized void note(int[] row) {
            if (row.length == 3) throw FAILURE;
            sums.add(Arrays.stream(row).sum());
            Arrays.fill(row, -1);
        }
    }

    static final RuntimeException FAILURE = new IllegalStateException("a row of three");

    @Test
    void aHostMethodMayBeSpawnedAndThrow() {
        for (Device device : DEVICES) {
            Log log = new Log();
            int[][] rows = {{1, 2}, {}, {3}, {4, 5, 6, 7}};
            Device.Program program = () -> Tasks.scope(tasks -> {
                for (int[] row : rows) tasks.spawn(() -> log.note(row));
            });
            device.run(program);
            assertEquals(List.of(0, 3, 3, 22), log.sums.stream().sorted().toList(), device.name());
            assertArrayEquals(new int[][] {{-1, -1}, {}, {-1}, {-1, -1, -1, -1}}, rows);
            rows[2] = new int[3];
            assertSame(FAILURE, assertThrows(IllegalStateException.class, () -> device.run(program)));
        }
    }

    @Host
    static void swap(int[] a, int[] b) {}

    @Host
    static String name() {
        return "";
    }

    @Host
    static void show(Object value) {}

    record Holder(int[] values) {}

    @Instances(65)
    static void many() {}

    @Test
    void whatCannotBeIsRefused() {
        int[] x = new int[4];
        refused("innermost", () -> Tasks.scope(outer -> outer.spawn(() -> outer.spawn(() -> x[0]++))));
        refused("innermost", () -> Tasks.scope(outer -> Tasks.scope(inner -> outer.spawn(() -> x[0]++))));
        refused("cannot travel", () -> System.out.println(name()));
        refused("from 1 to 64", () -> many());
        refused("one array twice", () -> swap(x, x));
        refused("an array as or in an object", () -> show(x));
        refused("an array as or in an object", () -> show(new Holder(x)));
        refused("in a parallel loop", () -> {
            for (@Parallel int i = 0; i < 4; i++) swap(x, new int[1]);
        });
        assertThrows(IllegalStateException.class, () -> Tasks.scope(outer -> outer.spawn(() -> outer.spawn(() -> {}))));
        Device.Program race = () -> Tasks.scope(tasks -> {
            tasks.spawn(() -> x[0] = 1);
            tasks.spawn(() -> x[1] = x[0]);
        });
        KernelException thrown = assertThrows(KernelException.class, () -> DEVICES.get(0).run(race));
        assertEquals(KernelException.Kind.RACE, thrown.kind());
    }
}
