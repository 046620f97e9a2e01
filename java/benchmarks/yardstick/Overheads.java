package yardstick;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import trefoil.Device;
import trefoil.Kept;

/** What a call costs beyond its work: the first in a process, and a warm one. */
final class Overheads {
    static final int ELEMENTS = 100;
    private static final int PROCESSES = 9;
    private static final int WARM_CALLS = 2000;
    private static final int WARM_ROUNDS = 15;
    private static final double WARM_UP_MS = 500;

    private Overheads() {}

    static void report(String deviceName) throws IOException, InterruptedException {
        reportFirstCalls(deviceName);
        try (Device device = Device.open(deviceName)) {
            reportWarmCalls(device);
        }
    }

    private static void reportFirstCalls(String device) throws IOException, InterruptedException {
        List<Double> cold = new ArrayList<>(), cached = new ArrayList<>();
        for (int round = 0; round < PROCESSES; round++) {
            Path cache = Files.createTempDirectory("yardstick");
            try {
                cold.add(firstCallMs(device, cache));
                cached.add(firstCallMs(device, cache));
            } finally {
                deleteTree(cache);
            }
        }
        print("from main to the first result, with an empty cache: %.1f ms%n", Clock.median(cold));
        print("from main to the first result, cached: %.1f ms%n", Clock.median(cached));
    }

    /** The process gets no options, as a user's would not. */
    private static double firstCallMs(String device, Path cache) throws IOException, InterruptedException {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        ProcessBuilder command = new ProcessBuilder(
                java, "-cp", System.getProperty("java.class.path"), FirstCall.class.getName(), device);
        command.environment().put("TREFOIL_CACHE", cache.toString());
        Process process = command.redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
        if (process.waitFor() != 0) throw new IllegalStateException("a first call failed:\n" + output);
        // From JDK 24 on, a warning about native code comes first.
        return Double.parseDouble(output.substring(output.lastIndexOf('\n') + 1));
    }

    private static void reportWarmCalls(Device device) {
        float[] x = new float[ELEMENTS], y = new float[ELEMENTS], out = new float[ELEMENTS];
        float a = 2.5f;
        Runnable calls = () -> {
            for (int call = 0; call < WARM_CALLS; call++) device.run(() -> Kernels.saxpy(a, x, y, out));
        };
        print("a warm saxpy on " + ELEMENTS + " host elements: %.3f us%n", warmMicroseconds(calls));
        Kept kept = device.keep(x, y, out);
        try (kept) {
            print("a warm saxpy on " + ELEMENTS + " kept elements: %.3f us%n", warmMicroseconds(calls));
        }
    }

    private static double warmMicroseconds(Runnable calls) {
        Clock.medianMs(calls, 2, WARM_UP_MS);
        return Clock.medianMs(calls, WARM_ROUNDS, 0) * 1e3 / WARM_CALLS;
    }

    private static void print(String format, double figure) {
        System.out.printf(Locale.ROOT, format, figure);
    }

    private static void deleteTree(Path root) throws IOException {
        try (Stream<Path> paths = Files.walk(root)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) Files.delete(path);
        }
    }
}
