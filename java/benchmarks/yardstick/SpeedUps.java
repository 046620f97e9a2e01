package yardstick;

import java.util.List;
import java.util.Locale;
import trefoil.Device;
import trefoil.Kept;

/** Times a device against the plain sequential Java call, at the same size. */
final class SpeedUps {
    /** Those that TornadoVM was evaluated on. */
    static final List<Workload> USUAL = List.of(
            Workload.SAXPY,
            Workload.BLACKSCHOLES,
            Workload.MONTECARLO,
            Workload.NBODY,
            Workload.DFT,
            Workload.RENDERTRACK);

    private static final double JIT_WARM_UP_MS = 1000;
    /** A plain call that takes longer is timed once. */
    private static final double ENOUGH_MS = 2000;

    private SpeedUps() {}

    static void printHeading() {
        System.out.printf(
                "%-14s%6s%12s%12s%10s%16s%10s%n",
                "workload", "n", "plain ms", "kept ms", "speed-up", "with copies ms", "speed-up");
    }

    static void report(Device device, Workload workload, Size size) {
        Problem small = workload.problem(Size.SIM);
        for (double ms = 0; ms < JIT_WARM_UP_MS; ) ms += Clock.milliseconds(small.program()::run);

        int exponent = Math.min(workload.exponent(size), largestPlainExponent(workload));
        Problem problem = workload.problem(exponent);
        double plainMs = Clock.medianMs(problem.program()::run, 1, ENOUGH_MS);
        double[] expected = problem.sample();

        Runnable call = () -> device.run(problem.program());
        problem.spoilOutputs();
        Kept kept = problem.keepOn(device);
        double keptMs;
        try (kept) {
            call.run();
            keptMs = Clock.medianMs(call);
        }
        Check.compare(device, workload, expected, problem.sample());

        problem.spoilOutputs();
        call.run();
        double copyingMs = Clock.medianMs(call, 3, ENOUGH_MS / 2);
        Check.compare(device, workload, expected, problem.sample());

        System.out.printf(
                Locale.ROOT,
                "%-14s%6s%12.2f%12.3f%10.1f%16.3f%10.1f%n",
                workload, "2^" + exponent, plainMs, keptMs, plainMs / keptMs, copyingMs, plainMs / copyingMs);
    }

    /** Keeps a plain call to some ten seconds. */
    private static int largestPlainExponent(Workload workload) {
        return switch (workload) {
            case MONTECARLO, PRIMES -> 23;
            case NBODY -> 16;
            case DFT -> 14;
            case MATMUL -> 10;
            // A longer sum of floats, in order, is far from the true one.
            case DOT -> 16;
            default -> workload.exponent(Size.GPU);
        };
    }
}
