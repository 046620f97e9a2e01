package trefoil.random;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.function.Supplier;

/**
 * All that can be seen of one run, as text that is equal just if the bits are, NaNs aside.
 *
 * @param arrays empty after an exception, which leaves them unspecified
 * @param thrown null if the run returned
 */
record Outcome(String result, List<String> arrays, List<String> printed, Throwable thrown) {
    static Outcome of(Supplier<Object> run, List<Object> arrays) {
        PrintStream console = System.out;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true, UTF_8));
        try {
            String result = render(run.get());
            return new Outcome(result, arrays.stream().map(Outcome::render).toList(), lines(printed), null);
        } catch (RuntimeException | Error thrown) {
            return new Outcome(null, List.of(), lines(printed), thrown);
        } finally {
            System.setOut(console);
        }
    }

    /** How a device's outcome differs from this one of the JVM, if it does. */
    Optional<String> difference(Outcome device) {
        if (thrown != null || device.thrown != null) {
            if (thrown == null || device.thrown == null || thrown.getClass() != device.thrown.getClass()) {
                return differ("exception", thrown, device.thrown);
            }
            if (!lacksTrace()) {
                if (!Objects.equals(thrown.getMessage(), device.thrown.getMessage())) {
                    return differ("message", thrown, device.thrown);
                }
                if (!origin().equals(device.origin())) return differ("top frame", origin(), device.origin());
            }
        }
        if (!Objects.equals(result, device.result)) return differ("result", result, device.result);
        return firstDifference("array", arrays, device.arrays)
                .or(() -> firstDifference("printed line", printed, device.printed));
    }

    /**
     * Where compiled code faults often, HotSpot throws an exception without message or trace, unless it is run with
     * {@code -XX:-OmitStackTraceInFastThrow}. Only the class can then be compared.
     */
    boolean lacksTrace() {
        return thrown != null && thrown.getStackTrace().length == 0;
    }

    static String render(Object value) {
        if (value == null) return "null";
        if (value instanceof Character letter) return "(char) " + (int) letter;
        if (value instanceof Enum<?> || value instanceof Boolean || value instanceof Integer) return value.toString();
        // Distinct floats have distinct digits, and all NaNs have the same.
        if (value instanceof Number) return "(" + value.getClass().getSimpleName() + ") " + value;
        StringJoiner parts = new StringJoiner(", ", value.getClass().getSimpleName() + " {", "}");
        if (value.getClass().isArray()) {
            for (int i = 0; i < Array.getLength(value); i++) {
                Object element = Array.get(value, i);
                parts.add(element instanceof Number ? element.toString() : render(element));
            }
        }
        for (Field field : value.getClass().getDeclaredFields()) parts.add(render(read(field, value)));
        return parts.toString();
    }

    @Override
    public String toString() {
        StringBuilder text = new StringBuilder(thrown == null ? "  returned " + result : "  threw " + thrown);
        if (thrown != null) {
            Arrays.stream(thrown.getStackTrace()).limit(4).forEach(frame -> text.append("\n    at " + frame));
        }
        for (int i = 0; i < arrays.size(); i++) text.append("\n  array " + i + " " + arrays.get(i));
        printed.stream().limit(20).forEach(line -> text.append("\n  printed " + line));
        return text + "\n";
    }

    /** The top frame outside the JDK: for a fault within one of its methods, Trefoil reports the calling line. */
    private String origin() {
        return Arrays.stream(thrown.getStackTrace())
                .filter(frame -> !"java.base".equals(frame.getModuleName()))
                .findFirst()
                .map(Outcome::place)
                .orElse("none");
    }

    private static String place(StackTraceElement frame) {
        return frame.getClassName() + "." + frame.getMethodName() + ":" + frame.getLineNumber();
    }

    private static Optional<String> firstDifference(String what, List<String> expected, List<String> actual) {
        for (int i = 0; i < Math.max(expected.size(), actual.size()); i++) {
            String one = i < expected.size() ? expected.get(i) : "nothing";
            String other = i < actual.size() ? actual.get(i) : "nothing";
            if (!one.equals(other)) return differ(what + " " + i, one, other);
        }
        return Optional.empty();
    }

    private static Optional<String> differ(String what, Object expected, Object actual) {
        return Optional.of(what + ": the JVM gives " + expected + ", the device " + actual);
    }

    private static List<String> lines(ByteArrayOutputStream printed) {
        return printed.toString(UTF_8).lines().toList();
    }

    private static Object read(Field field, Object owner) {
        try {
            field.setAccessible(true);
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }
}
