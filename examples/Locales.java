import java.util.Arrays;
import trefoil.AcceleratableLocale;
import trefoil.Channel;
import trefoil.Platform;

/**
 * Two locales: a search for primes, and a filter. Run it with {@code java -cp trefoil.jar Locales.java [DEVICE]}.
 * Without a device they are ordinary threads, and with {@code fpga} they share one circuit.
 */
public class Locales {
    static final int THREADS = 4;
    static final int ITEMS = 20_000;

    /** Each thread prints the primes in its part of a range, and counts them. */
    static class PrimeSearch extends AcceleratableLocale {
        final int limit;
        int[] counts;

        PrimeSearch(int limit) {
            super("primes");
            this.limit = limit;
        }

        @Override
        protected void initialise() {
            counts = addArray(new int[THREADS]);
            for (int i = 0; i < THREADS; i++) {
                int thread = i, first = i * limit / THREADS, end = (i + 1) * limit / THREADS;
                addThread(() -> counts[thread] = search(first, end));
            }
        }

        static int search(int first, int end) {
            int count = 0;
            for (int n = Math.max(first, 2); n < end; n++) {
                int divisor = 2;
                while (divisor * divisor <= n && n % divisor != 0) divisor++;
                if (divisor * divisor > n) {
                    System.out.println(n + " is prime");
                    count++;
                }
            }
            return count;
        }
    }

    record Reading(int sensor, short level) {}

    /** Passes on the readings that reach a level, which the host puts into its memory. */
    static class Filter extends AcceleratableLocale {
        final Channel<Reading> readings, matches;
        short[] threshold;

        Filter(Channel<Reading> readings, Channel<Reading> matches) {
            super("filter");
            this.readings = readings;
            this.matches = matches;
        }

        @Override
        protected void initialise() {
            threshold = addArray(new short[1]);
            addThread(() -> filter(threshold[0]));
        }

        void filter(short least) {
            for (Reading reading; (reading = readings.receive()) != null; ) {
                if (reading.level() >= least) matches.send(reading);
            }
            matches.close();
        }
    }

    public static void main(String[] args) {
        try (Platform platform = args.length > 0 ? Platform.open(args[0]) : Platform.software()) {
            Channel<Reading> readings = platform.createChannel(Reading.class, ITEMS);
            Channel<Reading> matches = platform.createChannel(Reading.class, 64);
            PrimeSearch primes = platform.add(new PrimeSearch(100));
            Filter filter = platform.add(new Filter(readings, matches));
            filter.write(filter.threshold, 0, new short[] {32_750});
            for (int i = 0; i < ITEMS; i++) readings.send(new Reading(i, (short) (i * 40_503)));
            readings.close();

            platform.start();
            for (Reading match; (match = matches.receive()) != null; ) System.out.println(match);
            platform.join();
            int[] counts = primes.read(primes.counts, 0, new int[THREADS]);
            System.out.println("primes of each thread: " + Arrays.toString(counts));
            platform.device().ifPresent(device -> System.err.println(device.stats().cycles() + " cycles"));
        }
    }
}
