package trefoil.random;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** The comparison catches each kind of difference, and allows those that Trefoil may have. */
class ComparisonTest {
    private record Point(float x, long y) {}

    @Test
    void resultsDifferByOneBitOrByType() {
        assertDiffers("result", returning(0.0), returning(-0.0));
        assertDiffers("result", returning(1f), returning(Math.nextUp(1f)));
        assertDiffers("result", returning(1), returning(1L));
        assertDiffers("result", returning(new Point(1, 2)), returning(new Point(1, 3)));
        assertSame(returning(new Point(1, 2)), returning(new Point(1, 2)));
    }

    @Test
    void arraysDifferByOneBitButAllNansAreEqual() {
        assertDiffers("array 0", leaving(new float[] {1, 0f}), leaving(new float[] {1, -0f}));
        assertDiffers("array 0", leaving(new char[][] {{1}, null}), leaving(new char[][] {null, {1}}));
        assertSame(leaving(new float[] {Float.NaN}), leaving(new float[] {Float.intBitsToFloat(0xffc00001)}));
    }

    @Test
    void printedLinesDiffer() {
        assertDiffers("printed line 1", printing("a", "b"), printing("a", "c"));
        assertDiffers("printed line 1", printing("a"), printing("a", "a"));
    }

    @Test
    void exceptionsDifferByClassMessageMethodOrLine() {
        Outcome expected = throwing(new ArithmeticException("text"), frame("run", 3));
        assertSame(expected, throwing(new ArithmeticException("text"), frame("run", 3), frame("below", 1)));
        assertDiffers("exception", expected, returning(1));
        assertDiffers("exception", returning(1), expected);
        assertDiffers("exception", expected, throwing(new RuntimeException("text"), frame("run", 3)));
        assertDiffers("message", expected, throwing(new ArithmeticException(), frame("run", 3)));
        assertDiffers("top frame", expected, throwing(new ArithmeticException("text"), frame("helper", 3)));
        assertDiffers("top frame", expected, throwing(new ArithmeticException("text"), frame("run", 4)));
        assertDiffers("top frame", expected, throwing(new ArithmeticException("text")));
    }

    @Test
    void aFaultInTheJdkBelongsToTheCallingLine() {
        Outcome expected = Outcome.of(() -> Math.addExact(Integer.MAX_VALUE, 1), List.of());
        StackTraceElement caller = expected.thrown().getStackTrace()[1];
        assertSame(expected, throwing(new ArithmeticException("integer overflow"), caller));
    }

    @Test
    void aDeviceThatDoesNothingIsReportedWithSeedSourceAndOutcomes() {
        List<Differential.Failure> failures = new ArrayList<>();
        new Differential(lambda -> null, failures::add).run(40, 5);
        assertEquals(5, failures.size());
        String report = failures.get(0).report();
        for (String part : List.of("seed 40", "class Program40", "JVM:", "device:\n  returned null")) {
            assertTrue(report.contains(part), report);
        }
    }

    private static void assertDiffers(String what, Outcome jvm, Outcome device) {
        String difference = jvm.difference(device).orElse("no difference");
        assertTrue(difference.startsWith(what + ":"), difference);
    }

    private static void assertSame(Outcome jvm, Outcome device) {
        assertEquals(Optional.empty(), jvm.difference(device));
    }

    private static Outcome returning(Object result) {
        return Outcome.of(() -> result, List.of());
    }

    private static Outcome leaving(Object array) {
        return Outcome.of(() -> null, List.of(array));
    }

    private static Outcome printing(String... lines) {
        return Outcome.of(() -> {
            for (String line : lines) System.out.println(line);
            return null;
        }, List.of());
    }

    private static Outcome throwing(RuntimeException exception, StackTraceElement... trace) {
        exception.setStackTrace(trace);
        return Outcome.of(() -> {
            throw exception;
        }, List.of());
    }

    private static StackTraceElement frame(String method, int line) {
        return new StackTraceElement("generated.Program", method, "Program.java", line);
    }
}
