package yardstick;

import java.util.Arrays;
import trefoil.Device;
import trefoil.Kept;

/** Prints a workload's line of JSON, for a driver that compares it with other tools. */
final class Contender {
    private Contender() {}

    static void report(Device device, Workload workload, Size size) {
        Problem problem = workload.problem(size);
        Runnable call = () -> device.run(problem.program());
        Kept kept = problem.keepOn(device);
        String figures;
        try (kept) {
            long cyclesBefore = device.stats().cycles();
            double firstMs = Clock.milliseconds(call);
            figures = size == Size.SIM
                    ? "\"cycles\": " + (device.stats().cycles() - cyclesBefore)
                    : "\"ms\": " + Clock.medianMs(call) + ", \"first_ms\": " + firstMs;
        }
        String sample = Arrays.toString(problem.sample());
        System.out.println("{\"workload\": \"" + workload + "\", " + figures + ", \"sample\": " + sample + "}");
    }
}
