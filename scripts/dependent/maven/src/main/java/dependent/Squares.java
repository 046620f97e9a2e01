package dependent;

import trefoil.Device;
import trefoil.Parallel;

final class Squares {
    private Squares() {}

    static long sumBelow(int limit) {
        long sum = 0;
        for (@Parallel int i = 0; i < limit; i++) sum += (long) i * i;
        return sum;
    }

    public static void main(String[] args) {
        try (Device device = Device.open("cpu")) {
            System.out.println(device.call(() -> sumBelow(1000)));
        }
    }
}
