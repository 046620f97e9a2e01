package yardstick;

import trefoil.Device;
import trefoil.Parallel;

/** A process that prints the milliseconds from the start of {@code main} to its first result. */
final class FirstCall {
    private FirstCall() {}

    static void saxpy(float a, float[] x, float[] y) {
        for (@Parallel int i = 0; i < y.length; i++) y[i] += a * x[i];
    }

    public static void main(String[] arguments) {
        long start = System.nanoTime();
        float[] x = new float[Overheads.ELEMENTS], y = new float[Overheads.ELEMENTS];
        x[0] = 2;
        try (Device device = Device.open(arguments[0])) {
            device.run(() -> saxpy(2.5f, x, y));
            long end = System.nanoTime();
            if (y[0] != 5) throw new IllegalStateException("saxpy gave " + y[0]);
            System.out.println((end - start) / 1e6);
        }
    }
}
