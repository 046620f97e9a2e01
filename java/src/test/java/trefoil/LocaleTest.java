package trefoil;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class LocaleTest {
    private static final String WAYS = "trefoil.ChannelTest#ways";

    static Platform open(String way) {
        return way.isEmpty() ? Platform.software() : Platform.open(way);
    }

    static final class Simple extends AcceleratableLocale {
        private final Consumer<Simple> setUp;
        int[] memory;

        Simple(String name, Consumer<Simple> setUp) {
            super(name);
            this.setUp = setUp;
        }

        @Override
        protected void initialise() {
            memory = addArray(new int[] {1, 2, 3, 4});
            setUp.accept(this);
        }
    }

    static Stream<Place> all(Place place) {
        return Stream.concat(Stream.of(place), place.children().stream().flatMap(LocaleTest::all));
    }

    @Test
    void aLocalesThreadsKeepToItsPlace() throws Exception {
        Place core = all(Platform.machine()).filter(place -> place.kind() == Place.Kind.CORE).reduce((a, b) -> b).get();
        var status = new FutureTask<>(() -> Files.readAllLines(Path.of("/proc/thread-self/status")));
        new Locale("cpu,cores=" + core.cpus().get(0)).createThread(status).start();
        assertTrue(status.get().contains("Cpus_allowed_list:\t" + core.cpus().get(0)));
        assertTrue(Platform.machine().cpus().containsAll(core.cpus()));
        assertThrows(IllegalArgumentException.class, () -> new Locale("cuda"));
        assertThrows(IllegalArgumentException.class, () -> new Locale("cpu,node=4096"));
    }

    @Test
    void scopedMemoryKeepsUnderTheCapAndIsSafeAfterItsScope() {
        Locale locale = new Locale(Platform.machine().children().get(0).device() + ",memory=3MiB");
        ByteBuffer stale;
        try (ScopedMemory memory = locale.createMemory(2 << 20)) {
            stale = memory.buffer().putInt(8, 77);
            assertEquals(77, memory.buffer().getInt(8));
            assertThrows(OutOfMemoryError.class, () -> locale.createMemory(2 << 20));
        }
        System.gc();
        ScopedMemory next = locale.createMemory(2 << 20);
        stale.putInt(8, 5);
        assertEquals(0, next.buffer().getInt(8));
        next.close();
        assertThrows(IllegalStateException.class, next::buffer);
    }

    static void sum(Channel<Integer> items, int[] total) {
        for (Integer item; (item = items.receive()) != null; ) total[0] += item;
    }

    static void talk(Platform platform, boolean[] inHardware) {
        Channel<Integer> link = platform.createChannel(Integer.class, 2);
        Simple source = platform.add(new Simple("source", own -> own.addThread(() -> {
            for (int item : own.memory) link.send(item);
            link.close();
        })));
        Simple sink = platform.add(new Simple("sink", own -> own.addThread(() -> sum(link, own.memory))));
        assertArrayEquals(inHardware, new boolean[] {source.isInHardware(), sink.isInHardware()});
        source.write(source.memory, 2, new int[] {30});
        platform.start();
        assertThrows(IllegalStateException.class, () -> sink.read(sink.memory, 0, new int[1]));
        platform.join();
        assertArrayEquals(new int[] {38, 2}, sink.read(sink.memory, 0, new int[2]));
        assertThrows(IllegalArgumentException.class, () -> sink.read(source.memory, 0, new int[1]));
        assertThrows(IllegalStateException.class, () -> sink.addThread(() -> {}));
    }

    @ParameterizedTest
    @MethodSource(WAYS)
    void localesTalkThroughChannels(String way) {
        try (Platform platform = open(way)) {
            talk(platform, new boolean[] {!way.isEmpty(), !way.isEmpty()});
        }
    }

    @Test
    void theDescriptionSaysWhichGoToHardware(@TempDir Path folder) throws IOException {
        Path description = Files.writeString(folder.resolve("board.toml"), """
                version = 1
                clock_mhz = 200
                locales = ["Sink"]
                part = { family = "ultrascale+", name = "any" }
                resources = { luts = 1000000, flip_flops = 1000000, multipliers = 1000, ram_kib = 10000 }
                memory = { bytes = 0x1000000, width = 128, latency = 20, cache_bytes = 4096 }
                link = { kind = "sim" }
                """);
        try (Platform platform = Platform.open(ChannelTest.FPGA + ",platform=" + description)) {
            talk(platform, new boolean[] {false, true});
        }
    }

    @ParameterizedTest
    @MethodSource(WAYS)
    void memoryLastsFromStartToStart(String way) {
        try (Platform platform = open(way)) {
            Simple locale = platform.add(new Simple("doubler", own -> {
                for (int thread : List.of(0, 1, 3)) own.addThread(() -> own.memory[thread] *= 2);
            }));
            for (int round = 0; round < 3; round++) {
                platform.start();
                platform.join();
            }
            assertArrayEquals(new int[] {8, 16, 3, 32}, locale.read(locale.memory, 0, new int[4]));
        }
    }

    @ParameterizedTest
    @MethodSource(WAYS)
    void aChannelStaysClosedFromStartToStart(String way) {
        try (Platform platform = open(way)) {
            Channel<Integer> link = platform.createChannel(Integer.class, 2);
            platform.add(new Simple("source", own -> own.addThread(() -> {
                link.send(5);
                link.close();
            })));
            Simple sink = platform.add(new Simple("sink", own -> own.addThread(() -> sum(link, own.memory))));
            for (int round = 0; round < 2; round++) {
                platform.start();
                platform.join();
            }
            assertArrayEquals(new int[] {6}, sink.read(sink.memory, 0, new int[1]));
        }
    }

    @ParameterizedTest
    @MethodSource(WAYS)
    void aThreadsExceptionEndsAllWaits(String way) {
        try (Platform platform = open(way)) {
            Channel<Integer> in = platform.createChannel(Integer.class, 1);
            Channel<Integer> out = platform.createChannel(Integer.class, 1);
            platform.add(new Simple("waiter", own -> own.addThread(() -> sum(in, own.memory))));
            platform.add(new Simple("breaker", own -> own.addThread(() -> out.send(own.memory[own.memory[3]]))));
            platform.start();
            assertNull(out.receive());
            assertThrows(ArrayIndexOutOfBoundsException.class, platform::join);
            assertFalse(in.send(1));
        }
    }

    @ParameterizedTest
    @MethodSource(WAYS)
    void anExceptionCountsBeforeThoseThatFollowFromIt(String way) {
        try (Platform platform = open(way)) {
            Channel<Integer> link = platform.createChannel(Integer.class, 1);
            platform.add(new Simple("waiter", own -> own.addThread(() -> own.memory[0] = link.receive())));
            platform.add(new Simple("breaker", own -> own.addThread(() -> link.send(own.memory[own.memory[3]]))));
            platform.start();
            assertThrows(ArrayIndexOutOfBoundsException.class, platform::join);
        }
    }

    @Test
    void aLocalesMemoryIsPrivate() {
        try (Platform platform = open("interp")) {
            Simple first = platform.add(new Simple("first", own -> own.addThread(() -> own.memory[0]++)));
            platform.add(new Simple("second", own -> own.addThread(() -> own.memory[0] = first.memory[1])));
            platform.start();
            String message = assertThrows(KernelException.class, platform::join).getMessage();
            assertTrue(message.contains("`first` and `second` share an array"), message);
        }
    }

    @Test
    void aFilterTakesAnItemInEachCycle() {
        int count = 30_000;
        try (Platform platform = open("fpga,link=netlist")) {
            Channel<Integer> items = platform.createChannel(Integer.class, count);
            Channel<Integer> between = platform.createChannel(Integer.class, 16);
            Channel<Integer> matches = platform.createChannel(Integer.class, count);
            platform.add(new Simple("thirds", own -> own.addThread(() -> keepMultiples(3, items, between))));
            platform.add(new Simple("fifths", own -> own.addThread(() -> keepMultiples(5, between, matches))));
            for (int i = 0; i < count; i++) items.send(i);
            items.close();
            platform.start();
            List<Integer> expected = IntStream.range(0, count).filter(i -> i % 15 == 0).boxed().toList();
            assertEquals(expected, ChannelTest.drain(matches));
            platform.join();
            long cycles = platform.device().orElseThrow().stats().cycles();
            assertTrue(cycles < count * 1.15, cycles + " cycles");
        }
    }

    static void keepMultiples(int factor, Channel<Integer> items, Channel<Integer> matches) {
        for (Integer item; (item = items.receive()) != null; ) {
            if (item % factor == 0) matches.send(item);
        }
        matches.close();
    }
}
