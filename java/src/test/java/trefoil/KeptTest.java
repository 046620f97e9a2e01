package trefoil;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static trefoil.DeviceTest.add;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import trefoil.support.Devices;

class KeptTest {
    @ParameterizedTest
    @MethodSource(Devices.ALL)
    void theDevicesCopyIsTheRealOne(String name) {
        int[] x = {1, 2};
        try (Device device = Device.open(name)) {
            Kept kept = device.keep(x);
            x[0] = 50;
            device.run(() -> add(10, x));
            assertArrayEquals(new int[] {50, 2}, x);
            kept.sync();
            assertArrayEquals(new int[] {11, 12}, x);

            x[0] = 50;
            kept.upload();
            device.run(() -> add(10, x));
            kept.close();
            assertArrayEquals(new int[] {60, 22}, x);

            x[0] = 0;
            kept.close();
            assertThrows(IllegalStateException.class, kept::sync);
            assertThrows(IllegalStateException.class, kept::upload);
            device.run(() -> add(1, x));
            assertArrayEquals(new int[] {1, 23}, x);
        }
    }

    @ParameterizedTest
    @MethodSource(Devices.COMPILING)
    void callsCopyNoKeptArray(String name) {
        float[][] from = new float[64][512], to = new float[64][512];
        try (Device device = Device.open(name)) {
            Kept kept = device.keep(from, to);
            Stats before = device.stats();
            for (int step = 0; step < 10; step++) {
                device.run(() -> {
                    for (@Parallel int i = 0; i < to.length; i++) {
                        for (@Parallel int j = 0; j < to[i].length; j++) to[i][j] += from[i][j] + i;
                    }
                });
            }
            Stats after = device.stats();
            long copied = after.bytesToDevice() - before.bytesToDevice() + after.bytesToHost() - before.bytesToHost();
            assertTrue(copied < 64 * 512, after::toString);
            kept.close();
        }
        assertEquals(630, to[63][511]);
    }

    @ParameterizedTest
    @MethodSource(Devices.ALL)
    void closingTheDeviceLosesNothing(String name) {
        int[] x = {1};
        try (Device device = Device.open(name)) {
            device.keep(x);
            device.run(() -> add(1, x));
        }
        assertEquals(2, x[0]);
    }

    @Test
    void anArrayIsKeptOnce() {
        int[] x = {1}, y = {2};
        int[][] rows = {x};
        try (Device device = Device.open("cpu"); Device other = Device.open("interp")) {
            assertThrows(IllegalStateException.class, () -> device.keep(x, x));
            assertThrows(IllegalStateException.class, () -> device.keep(rows, x));
            Kept kept = device.keep(x);
            assertThrows(IllegalStateException.class, () -> device.keep(y, x));
            assertThrows(IllegalStateException.class, () -> device.keep(rows));
            assertThrows(IllegalStateException.class, () -> other.keep(x));
            assertThrows(IllegalStateException.class, () -> other.run(() -> add(1, x)));
            other.keep(y).close();
            kept.close();
            other.keep(x).close();
        }
    }

    @Test
    void onlyArraysAreKept() {
        try (Device device = Device.open("cpu")) {
            assertThrows(IllegalArgumentException.class, () -> device.keep(new int[1], "text"));
            assertThrows(NullPointerException.class, () -> device.keep(null));
        }
    }

    @ParameterizedTest
    @MethodSource(Devices.ALL)
    void anUploadTakesRowsThatWereReplaced(String name) {
        int[] first = {1};
        int[][] m = {first, {2}};
        try (Device device = Device.open(name); Kept kept = device.keep(m)) {
            m[0] = new int[] {5, 6, 7};
            kept.upload();
            device.run(() -> {
                for (int[] row : m) add(1, row);
            });
            device.keep(first).close();
        }
        assertArrayEquals(new int[][] {{6, 7, 8}, {3}}, m);
        assertEquals(1, first[0]);
    }
}
