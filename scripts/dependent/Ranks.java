import trefoil.Channel;
import trefoil.Device;
import trefoil.Host;
import trefoil.Kept;
import trefoil.Parallel;

/** A program for two ranks, with assertions on. */
public class Ranks {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    @Host
    static void announce(long sum) {
        System.out.println("the sum is " + sum);
    }

    public static void main(String[] args) {
        try (Device device = Device.open("mpi")) {
            // The JVM learns of this by a signal, which MPI's library would like for itself.
            try {
                descend(0);
            } catch (StackOverflowError expected) {
                assert device.ranks() == 2;
            }
            int[] x = new int[100_000];
            Kept kept = device.keep(x);
            device.run(() -> {
                long sum = 0;
                for (@Parallel int i = 0; i < x.length; i++) sum += x[i] = i;
                announce(sum);
            });
            kept.close();
            assert x[1] == 1 && x[99_999] == 99_999 && device.stats().peakBytes() < 240_000;

            // Closing the device closes these, in one order on all ranks, whatever their hash codes.
            for (int i = 0; i < 7 * device.rank(); i++) new Object().hashCode();
            for (int size = 1; size <= 6; size++) {
                int[] y = new int[1000 * size];
                device.keep(y);
                device.run(() -> {
                    for (@Parallel int i = 0; i < y.length; i++) y[i] = i;
                });
            }

            Channel<Double> channel = device.channelBetween(1, 0, Double.class, 4).orElseThrow();
            if (device.rank() == 1) {
                channel.send(2.5);
                channel.close();
            } else {
                assert channel.receive() == 2.5 && channel.receive() == null;
            }
        }
    }
}
