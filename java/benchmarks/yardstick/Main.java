package yardstick;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.function.BiConsumer;
import trefoil.Device;
import trefoil.KernelException;

/** The command line of {@code java/yardstick}. */
final class Main {
    private static final String USAGE = """
            usage: java/yardstick [--device DEVICE] MODE
              SIZE [WORKLOAD...]            a line of JSON for each workload; SIZE is cpu, gpu or sim
              speedups SIZE [WORKLOAD...]   the device against the plain Java call, on kept arrays and with copies
              check [WORKLOAD...]           compares all results with the plain Java call's, at the sim sizes
              overheads                     the times of a process's first call, and of a warm one""";
    private static final List<Workload> ALL = List.of(Workload.values());

    private Main() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        try {
            System.exit(run(new ArrayDeque<>(List.of(arguments))) ? 0 : 1);
        } catch (IllegalArgumentException mistake) {
            System.err.println("error: " + mistake.getMessage() + "\n" + USAGE);
            System.exit(2);
        } catch (KernelException | IllegalStateException failure) {
            System.err.println("error: " + failure.getMessage());
            System.exit(1);
        }
    }

    private static boolean run(Deque<String> arguments) throws IOException, InterruptedException {
        String device = take(arguments, "--device") ? next(arguments, "the device") : "auto";
        if (take(arguments, "--help")) {
            System.out.println(USAGE);
            return true;
        }
        if (take(arguments, "overheads")) {
            if (!arguments.isEmpty()) throw new IllegalArgumentException("overheads takes no workloads");
            Overheads.report(device);
            return true;
        }
        if (take(arguments, "check")) return forEach(device, workloads(arguments, ALL), Check::report);
        boolean speedUps = take(arguments, "speedups");
        Size size = named(Size.values(), next(arguments, "the size"));
        List<Workload> workloads = workloads(arguments, speedUps ? SpeedUps.USUAL : ALL);
        if (!speedUps) return forEach(device, workloads, (open, workload) -> Contender.report(open, workload, size));
        SpeedUps.printHeading();
        return forEach(device, workloads, (open, workload) -> SpeedUps.report(open, workload, size));
    }

    /** Returns whether all succeeded. One that fails does not keep the others from running. */
    private static boolean forEach(String deviceName, List<Workload> workloads, BiConsumer<Device, Workload> report) {
        boolean succeeded = true;
        try (Device device = Device.open(deviceName)) {
            for (Workload workload : workloads) {
                try {
                    report.accept(device, workload);
                } catch (RuntimeException | OutOfMemoryError failure) {
                    System.err.println("error: " + workload + ": " + failure);
                    succeeded = false;
                }
            }
        }
        return succeeded;
    }

    private static boolean take(Deque<String> arguments, String word) {
        return word.equals(arguments.peek()) && arguments.remove(word);
    }

    private static String next(Deque<String> arguments, String what) {
        if (arguments.isEmpty()) throw new IllegalArgumentException(what + " is missing");
        return arguments.pop();
    }

    private static List<Workload> workloads(Deque<String> names, List<Workload> usual) {
        return names.isEmpty() ? usual : names.stream().map(name -> named(Workload.values(), name)).toList();
    }

    private static <T extends Enum<T>> T named(T[] choices, String name) {
        for (T choice : choices) {
            if (choice.name().equalsIgnoreCase(name)) return choice;
        }
        throw new IllegalArgumentException(
                "`" + name + "` is none of " + Arrays.toString(choices).toLowerCase(Locale.ROOT));
    }
}
