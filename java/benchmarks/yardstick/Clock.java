package yardstick;

import java.util.ArrayList;
import java.util.List;

/** Times calls. */
final class Clock {
    private static final int MIN_CALLS = 7;
    /** Short calls are repeated up to this often, until they have taken {@link #ENOUGH_MS} together. */
    private static final int MAX_CALLS = 101;

    private static final double ENOUGH_MS = 300;

    private Clock() {}

    static double milliseconds(Runnable call) {
        long start = System.nanoTime();
        call.run();
        return (System.nanoTime() - start) / 1e6;
    }

    static double medianMs(Runnable call) {
        return medianMs(call, MIN_CALLS, ENOUGH_MS);
    }

    static double medianMs(Runnable call, int minCalls, double enoughMs) {
        List<Double> times = new ArrayList<>();
        double total = 0;
        while (times.size() < minCalls || (times.size() < MAX_CALLS && total < enoughMs)) {
            double ms = milliseconds(call);
            times.add(ms);
            total += ms;
        }
        return median(times);
    }

    static double median(List<Double> values) {
        List<Double> sorted = values.stream().sorted().toList();
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }
}
