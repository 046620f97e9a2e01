package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static trefoil.language.Harness.refused;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.Test;
import trefoil.KernelException;
import trefoil.Parallel;

class RefusalTest {
    private static int calls;
    private int total;
    private final int[] x = new int[8];

    private void count() {
        x[0] = 1;
        total++;
    }

    @Test
    void aRefusalComesBeforeAnythingRuns() {
        KernelException refusal = refused("writes the field `RefusalTest.total`", this::count);
        assertEquals(KernelException.Kind.UNSUPPORTED, refusal.kind());
        assertEquals("count", refusal.getStackTrace()[0].getMethodName());
        assertEquals(0, x[0]);
        refused("writes the static field", () -> calls++);
    }

    private static int factorial(int n) {
        return n < 2 ? 1 : n * factorial(n - 1);
    }

    private static native int elsewhere();

    private synchronized void locked() {
        x[0]++;
    }

    @Test
    void statementsAndCalls() {
        refused("`try`", () -> {
            try {
                x[9] = 1;
            } catch (RuntimeException ignored) {
                x[0] = 1;
            }
        });
        refused("`synchronized`", () -> {
            synchronized (x) {
                x[0] = 1;
            }
        });
        refused("`synchronized`", () -> locked());
        refused("`RefusalTest.factorial(int)` calls itself", () -> x[0] = factorial(x[1]));
        refused("native", () -> x[0] = elsewhere());
        refused("`Math.random()`", () -> x[0] = (int) Math.random());
        refused("`StrictMath.sin(double)`", () -> x[0] = (int) StrictMath.sin(x[1]));
        refused("`Device.run` inside a program", () -> Harness.INTERPRETER.run(() -> x[0]++));
        refused("make a `char[]`", () -> x[0] = "abc".charAt(x[1]));
        refused("println", () -> System.out.print(x[0]));
    }

    private record Node(int value, Node next) {}

    private record Cell(int value) {
        @Override
        public boolean equals(Object other) {
            return this == other || other instanceof Cell cell && cell.value == value;
        }

        @Override
        public int hashCode() {
            return value;
        }
    }

    @Test
    void objects() {
        List<Integer> list = List.of(1);
        IntSupplier outside = () -> 1;
        refused("`List.size()`", () -> x[0] = list.size());
        refused("makes a `java.util.ArrayList`", () -> new ArrayList<Integer>().add(1));
        refused("not serializable", () -> x[0] = outside.getAsInt());
        refused("without an identity", () -> x[0] = new Node(x[1], null) == new Node(1, null) ? 1 : 0);
        refused("drop this shortcut", () -> x[0] = new Cell(x[1]).equals(new Cell(1)) ? 1 : 0);
        refused("ever more objects", () -> {
            Node all = null;
            for (int v : x) all = new Node(v, all);
        });
        refused("`StringBuilder`", () -> {
            StringBuilder text = new StringBuilder();
            text.append(1);
            System.out.println(text);
        });
        int[][] rows = new int[2][];
        refused("stores a new array", () -> rows[0] = new int[3]);
    }

    private static void marked(@Parallel int[] values) {
        values[0] = 1;
    }

    @Test
    void aMarkIsNeverIgnored() {
        refused("does not count a loop", () -> {
            for (@Parallel int i = 1; i < x.length; i *= 2) x[i] = 1;
        });
        refused("does not count a loop", () -> {
            for (@Parallel int i = 0; i < x.length; i++) x[i++] = 1;
        });
        refused("does not count a loop", () -> {
            for (int i = 0; i < x.length; i++) {
                @Parallel int v = x[i];
                x[i] = v + 1;
            }
        });
        refused("other than a loop's variable", () -> marked(x));
        refused("other than a loop's variable", () -> x[0] = (@Parallel int) 1.5f + new @Parallel int[1].length);
    }

    @Test
    void whatWouldDependOnTheOrder() {
        refused("leaves a parallel loop", () -> {
            for (@Parallel int i = 0; i < x.length; i++) if (x[i] > 0) break;
        });
        refused("leaves a parallel loop", () -> {
            for (@Parallel int i = 0; i < x.length && x[i] > 0; i++) x[i] = 0;
        });
        refused("overwrite `last`", () -> {
            int last = 0;
            for (@Parallel int v : x) last = v;
            x[0] = last;
        });
        refused("drop `@Parallel`", () -> {
            int sum = 0;
            for (@Parallel int i = 0; i < x.length; i++) x[i] = sum += i;
        });
        refused("allocates inside a parallel loop", () -> {
            for (@Parallel int i = 0; i < x.length; i++) {
                int[] scratch = new int[i + 1];
                scratch[x[i]] = 1;
                x[i] = scratch[0];
            }
        });
    }
}
