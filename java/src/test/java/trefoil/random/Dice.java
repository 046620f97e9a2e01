package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;

/** The one source of chance, so that a seed decides everything. */
final class Dice {
    private final SplittableRandom random;

    Dice(long seed) {
        random = new SplittableRandom(seed);
    }

    long bits() {
        return random.nextLong();
    }

    int below(int bound) {
        return (int) Long.remainderUnsigned(bits(), bound);
    }

    /** Both ends are included. */
    int between(int low, int high) {
        return low + below(high - low + 1);
    }

    boolean percent(int chance) {
        return below(100) < chance;
    }

    <T> T pick(List<T> options) {
        return options.get(below(options.size()));
    }

    String pick(String... options) {
        return options[below(options.length)];
    }

    Choice choice() {
        return new Choice();
    }

    /** A weighted choice among pieces of source, of which only the chosen one is made. */
    final class Choice {
        private final List<Supplier<String>> tickets = new ArrayList<>();

        Choice or(int weight, Supplier<String> option) {
            for (int i = 0; i < weight; i++) tickets.add(option);
            return this;
        }

        Choice or(int weight, boolean possible, Supplier<String> option) {
            return or(possible ? weight : 0, option);
        }

        String make() {
            return pick(tickets).get();
        }
    }
}
