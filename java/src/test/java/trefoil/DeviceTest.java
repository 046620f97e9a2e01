package trefoil;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import trefoil.support.Devices;

class DeviceTest {
    static void add(int amount, int[] x) {
        for (@Parallel int i = 0; i < x.length; i++) x[i] += amount;
    }

    @Test
    void whatIsListedAsReadyOpensAndTheRestSaysWhy() {
        List<Listing> listings = Device.list();
        assertTrue(listings.stream().map(Listing::kind).toList().containsAll(List.of("interp", "cpu", "cuda", "auto")));
        for (Listing listing : listings) {
            assertFalse(listing.summary().isEmpty());
            if (listing.isReady()) {
                try (Device device = Device.open(listing.kind())) {
                    assertEquals(42, device.call(() -> 6 * 7));
                }
            } else {
                // A simulated FPGA needs its tools only for a call.
                KernelException missing = assertThrows(KernelException.class, () -> {
                    try (Device device = Device.open(listing.kind())) {
                        device.call(() -> 6 * 7);
                    }
                });
                assertEquals(KernelException.Kind.UNAVAILABLE, missing.kind());
                assertTrue(missing.getMessage().contains(listing.details()), missing.getMessage());
            }
        }
    }

    @Test
    void aMalformedNameIsNamed() {
        for (String name : List.of("gpu", "cpu,threads=many", "cpu,colour=red", "cpu\0")) {
            String message = assertThrows(IllegalArgumentException.class, () -> Device.open(name)).getMessage();
            assertTrue(message.matches("(?s).*(gpu|many|colour|cpu).*"), message);
        }
        assertThrows(NullPointerException.class, () -> Device.open(null));
    }

    @ParameterizedTest
    @MethodSource(Devices.COMPILING)
    void sizesAndValuesCompileOnce(String name) {
        try (Device device = Device.open(name)) {
            for (int length = 2; length < 12; length++) {
                int amount = length;
                int[] x = new int[length];
                device.run(() -> add(amount, x));
                assertEquals(length * length, Arrays.stream(x).sum());
            }
            assertEquals(1, device.stats().compiles());
            assertTrue(device.stats().launches() >= 10, device.stats()::toString);
        }
    }

    @Test
    void aClosedDeviceRefusesWorkAndKeepsItsTotals() {
        Device device = Device.open("cpu");
        int[] x = new int[3];
        Device.Program program = () -> add(1, x);
        device.run(program);
        device.close();
        device.close();
        assertThrows(IllegalStateException.class, () -> device.run(program));
        assertThrows(IllegalStateException.class, () -> device.keep(x));
        assertEquals(1, device.stats().compiles());
        assertArrayEquals(new int[] {1, 1, 1}, x);
    }

    @ParameterizedTest
    @MethodSource(Devices.ALL)
    void aCapIsAnOutOfMemoryErrorAndTheDeviceGoesOn(String name) {
        try (Device device = Device.open(name + ",memory=1MiB")) {
            int[] large = new int[1 << 20], small = {1};
            assertThrows(OutOfMemoryError.class, () -> device.keep(small, large));
            device.keep(small).close();
            device.run(() -> add(2, large));
            assertEquals(2 << 20, Arrays.stream(large).sum());
        }
    }

    @ParameterizedTest
    @MethodSource(Devices.COMPILING)
    void threadsShareADeviceAndPartsOfAnArray(String name) {
        try (Device device = Device.open(name)) {
            int[] shared = new int[8 * 100];
            IntStream.range(0, 8).mapToObj(part -> new Thread(() -> {
                for (int round = 0; round < 200; round++) {
                    device.run(() -> {
                        for (@Parallel int i = 100 * part; i < 100 * part + 100; i++) shared[i] += part;
                    });
                }
            })).peek(Thread::start).toList().forEach(DeviceTest::join);
            assertArrayEquals(IntStream.range(0, shared.length).map(i -> i / 100 * 200).toArray(), shared);
        }
    }

    @Test
    void aThreadWithASmallStackMayCompile() {
        int[] x = {1};
        try (Device device = Device.open("cpu")) {
            Thread small = new Thread(null, () -> device.run(() -> add(x[0] * 41, x)), "small", 192 << 10);
            small.start();
            join(small);
        }
        assertEquals(42, x[0]);
    }

    private static void join(Thread thread) {
        try {
            thread.join();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    private static void addOften(int steps, int[] x) {
        for (int step = 0; step < steps; step++) add(1, x);
    }

    /** In place, it would hold up the collector. Another thread would then see its steps. */
    @Test
    void aCallWithManyMoreStepsWorksOnACopy() throws InterruptedException {
        try (Device device = Device.open("interp")) {
            int[] x = new int[1];
            IntConsumer call = steps -> device.run(() -> addOften(steps, x));
            for (int round = 0; round < 10; round++) call.accept(1);
            Thread caller = new Thread(() -> call.accept(200_000));
            caller.start();
            while (caller.isAlive()) {
                int seen = x[0];
                assertTrue(seen == 10 || seen == 200_010, "saw " + seen);
                caller.join(1);
            }
            assertEquals(200_010, x[0]);
        }
    }
}
