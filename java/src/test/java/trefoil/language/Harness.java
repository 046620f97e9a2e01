package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import trefoil.Device;
import trefoil.Kept;
import trefoil.KernelException;
import trefoil.support.Devices;

/** Runs programs as plain Java and on each device, and compares all that can be seen. */
final class Harness {
    static final List<Device> DEVICES = Devices.all().stream().map(Device::open).toList();
    static final Device INTERPRETER = DEVICES.get(0);

    private Harness() {}

    /** The program does the same everywhere, whether it returns or throws. */
    static void agrees(Function<Data, Device.Computation<?>> setUp) {
        agrees(setUp, true);
    }

    /** The program, which returns normally, does the same everywhere. */
    static void computes(Function<Data, Device.Computation<?>> setUp) {
        assertNull(agrees(setUp, true).thrown);
    }

    /** As {@link #computes}, for a program without a result. */
    static void does(Function<Data, Device.Program> setUp) {
        computes(data -> returningNull(setUp.apply(data)));
    }

    /** As {@link #does}, for arrays that cannot be kept together. */
    static void doesUnkept(Function<Data, Device.Program> setUp) {
        assertNull(agrees(data -> returningNull(setUp.apply(data)), false).thrown);
    }

    /** The program throws the same everywhere: class, message and the lines that lead there. */
    static void faults(Class<? extends Throwable> expected, Function<Data, Device.Program> setUp) {
        assertEquals(expected, agrees(data -> returningNull(setUp.apply(data)), true).thrown);
    }

    /** The program is refused with a message that has these words, and the test's file on top of the trace. */
    static KernelException refused(String words, Device.Program program) {
        KernelException refusal = assertThrows(KernelException.class, () -> INTERPRETER.run(program));
        assertTrue(refusal.getMessage().contains(words), refusal.getMessage());
        StackTraceElement top = refusal.getStackTrace()[0];
        assertTrue(refusal.getMessage().startsWith(top.getFileName() + ":" + top.getLineNumber() + ": "), top + "");
        return refusal;
    }

    private static Device.Computation<?> returningNull(Device.Program program) {
        return () -> {
            program.run();
            return null;
        };
    }

    private record Outcome(String result, String arrays, String printed, Class<?> thrown, String fault) {}

    private static Outcome agrees(Function<Data, Device.Computation<?>> setUp, boolean keeps) {
        Data plain = new Data();
        Outcome expected = observe(plain, setUp.apply(plain)::call);
        for (Device device : DEVICES) {
            // The first call works on copies, and the second in place.
            for (String way : keeps ? List.of("first", "second", "kept") : List.of("first", "second")) {
                Data data = new Data();
                Device.Computation<?> program = setUp.apply(data);
                Outcome actual = observe(data, () -> {
                    List<Kept> kept = new ArrayList<>();
                    try {
                        if (way.equals("kept")) data.arrays.forEach(array -> kept.add(device.keep(array)));
                        return device.call(program);
                    } finally {
                        kept.forEach(Kept::close);
                    }
                });
                assertEquals(expected, actual, device.name() + ", " + way);
            }
        }
        return expected;
    }

    private static Outcome observe(Data data, Supplier<?> run) {
        PrintStream out = System.out;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
        try {
            Object result = run.get();
            String arrays = Arrays.deepToString(data.arrays.toArray());
            String described = result == null ? "null" : result.getClass() + " " + result;
            return new Outcome(described, arrays, printed.toString(StandardCharsets.UTF_8), null, "");
        } catch (RuntimeException | AssertionError thrown) {
            if (thrown instanceof KernelException) throw thrown;
            return new Outcome("", "", printed.toString(StandardCharsets.UTF_8), thrown.getClass(), fault(thrown));
        } finally {
            System.setOut(out);
        }
    }

    /** The message, and the frames of the test's own methods. */
    private static String fault(Throwable thrown) {
        StringBuilder fault = new StringBuilder(String.valueOf(thrown.getMessage()));
        for (StackTraceElement frame : thrown.getStackTrace()) {
            if (List.of(Harness.class.getName(), Device.class.getName()).contains(frame.getClassName())) break;
            if (frame.getClassName().startsWith("java.") || frame.getClassName().startsWith("jdk.")) continue;
            fault.append(" at ").append(frame.getClassName()).append('.').append(frame.getMethodName());
            fault.append(' ').append(frame.getFileName()).append(':').append(frame.getLineNumber());
        }
        return fault.toString();
    }
}
