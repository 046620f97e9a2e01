package yardstick;

import java.util.Arrays;
import java.util.Set;
import java.util.stream.IntStream;
import trefoil.Device;
import trefoil.Kept;

/** Compares a device's results with those of the plain Java call. */
final class Check {
    /** Java leaves the last bit of exp, log, sin and cos open, and a parallel sum has another order. */
    private static final Set<Workload> INEXACT = Set.of(Workload.DOT, Workload.BLACKSCHOLES, Workload.DFT);

    private Check() {}

    static void report(Device device, Workload workload) {
        Problem problem = workload.problem(Size.SIM);
        problem.program().run();
        double[] expected = problem.wholeOutput();

        problem.spoilOutputs();
        device.run(problem.program());
        compare(device, workload, expected, problem.wholeOutput());

        problem.spoilOutputs();
        Kept kept = problem.keepOn(device);
        try (kept) {
            device.run(problem.program());
        }
        compare(device, workload, expected, problem.wholeOutput());
        System.out.println(workload + " is right on " + device.name());
    }

    static void compare(Device device, Workload workload, double[] expected, double[] actual) {
        boolean fast = device.name().contains("math=fast");
        double largest = Arrays.stream(expected).map(Math::abs).max().orElseThrow();
        double tolerance = largest * (fast ? 1e-3 : INEXACT.contains(workload) ? 1e-4 : 0);
        int[] wrong = IntStream.range(0, expected.length)
                .filter(i -> !(Math.abs(actual[i] - expected[i]) <= tolerance))
                .toArray();
        // A rounding can tip a count, as at the edge of the Mandelbrot set.
        boolean tips = fast && (workload == Workload.MANDELBROT || workload == Workload.MONTECARLO);
        if (wrong.length > (tips ? expected.length / 50 : 0)) {
            throw new IllegalStateException(wrong.length + " of " + expected.length + " values are wrong; value "
                    + wrong[0] + " is " + actual[wrong[0]] + ", and plain Java gives " + expected[wrong[0]]);
        }
    }
}
