package trefoil;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ChannelTest {
    static final String FPGA = "fpga,link=netlist,stalls=random";

    /** The first stands for plain Java. */
    static List<String> ways() {
        return List.of("", "interp", "cpu", FPGA);
    }

    static void with(String way, Consumer<Consumer<Device.Program>> test) {
        if (way.isEmpty()) {
            test.accept(Device.Program::run);
            return;
        }
        try (Device device = Device.open(way)) {
            test.accept(device::run);
        }
    }

    static <T> List<T> drain(Channel<T> channel) {
        List<T> items = new ArrayList<>();
        for (T item; (item = channel.receive()) != null; ) items.add(item);
        return items;
    }

    record Inner(byte b, Character c, boolean z) {}

    record Item(short s, Inner inner, float f, long j, double d) {
        static Item of(int i) {
            return new Item((short) -i, new Inner((byte) (i * 9), (char) -i, i % 2 == 0), i, -1L << i, -i);
        }

        Item next() {
            return of(1 - s);
        }
    }

    @ParameterizedTest
    @MethodSource("ways")
    void itemsPassBetweenTheHostAndAProgram(String way) {
        with(way, run -> {
            Channel<Item> in = Channel.of(Item.class, 2), out = Channel.of(Item.class, 3);
            Tasks.scope(tasks -> {
                tasks.spawn(() -> run.accept(() -> {
                    for (Item item; (item = in.receive()) != null; ) {
                        if (out.send(item)) out.send(item.next());
                    }
                    out.close();
                }));
                tasks.spawn(() -> {
                    for (int i = 0; i < 40; i += 2) in.send(Item.of(i));
                    in.close();
                });
                assertEquals(IntStream.range(0, 40).mapToObj(Item::of).toList(), drain(out));
            });
        });
    }

    record Cents(long amount) {
        Cents {
            amount *= 100;
        }
    }

    @ParameterizedTest
    @MethodSource("ways")
    void aRecordsConstructorRunsOnce(String way) {
        with(way, run -> {
            Channel<Cents> in = Channel.of(Cents.class, 1), out = Channel.of(Cents.class, 1);
            in.send(new Cents(3));
            run.accept(() -> out.send(in.receive()));
            assertEquals(300, out.receive().amount());
        });
    }

    @Host
    static int total(Channel<Long> items) {
        return drain(items).stream().mapToInt(Long::intValue).sum();
    }

    @ParameterizedTest
    @MethodSource("ways")
    void aProgramMakesChannelsForItsTasks(String way) {
        with(way, run -> {
            int[] sum = new int[1];
            run.accept(() -> {
                Channel<Integer> numbers = Channel.of(Integer.class, 2);
                Channel<Long> squares = Channel.of(Long.class, 1);
                Tasks.scope(tasks -> {
                    tasks.spawn(() -> sum[0] = total(squares));
                    tasks.spawn(() -> {
                        for (int i = 0; i < 10; i++) squares.send((long) numbers.receive() * i);
                        numbers.cancel();
                        squares.close();
                    });
                    for (int i = 0; numbers.send(i); ) i++;
                });
            });
            assertEquals(285, sum[0]);
        });
    }

    @ParameterizedTest
    @MethodSource("ways")
    void anExceptionEndsTheWaitsOfOtherTasks(String way) {
        with(way, run -> {
            int[] zero = new int[1];
            assertThrows(ArithmeticException.class, () -> run.accept(() -> {
                Channel<Integer> channel = Channel.of(Integer.class, 1);
                Tasks.scope(tasks -> {
                    tasks.spawn(() -> {
                        while (channel.receive() != null) continue;
                    });
                    tasks.spawn(() -> channel.send(1 / zero[0]));
                });
            }));
            Channel<Integer> out = Channel.of(Integer.class, 1);
            NullPointerException thrown =
                    assertThrows(NullPointerException.class, () -> run.accept(() -> out.send(zero[0] == 0 ? null : 1)));
            assertEquals(Items.IS_NULL, thrown.getMessage());
        });
    }

    @ParameterizedTest
    @MethodSource("ways")
    void anExceptionCrossesBetweenTasksAndTheirCallsOnDevices(String way) {
        with(way, run -> {
            int[] zero = new int[1];
            Channel<Integer> in = Channel.of(Integer.class, 1), ready = Channel.of(Integer.class, 1);
            Device.Program waiter = () -> {
                ready.send(1);
                zero[0] = in.receive();
            };
            assertThrows(IllegalStateException.class, () -> Tasks.scope(tasks -> {
                tasks.spawn(() -> Tasks.scope(inner -> inner.spawn(() -> run.accept(waiter))));
                throw new IllegalStateException("after " + ready.receive());
            }));
            Channel<Integer> out = Channel.of(Integer.class, 1);
            assertThrows(ArithmeticException.class, () -> Tasks.scope(tasks -> {
                tasks.spawn(() -> out.receive().intValue());
                tasks.spawn(() -> run.accept(() -> out.send(1 / zero[0])));
            }));
        });
    }

    @Test
    void theInterpreterFindsADeadlock() {
        with("interp", run -> {
            Device.Program program = () -> Channel.of(Integer.class, 1).receive();
            String message = assertThrows(KernelException.class, () -> run.accept(program)).getMessage();
            assertTrue(message.contains("deadlock"), message);
        });
    }

    record Endless(Endless rest) {}

    @Test
    void theHostsSideSaysWhatIsWrong() {
        for (Class<?> item : List.of(String.class, int.class, int[].class, Endless.class)) {
            assertThrows(IllegalArgumentException.class, () -> Channel.of(item, 1));
        }
        assertThrows(IllegalArgumentException.class, () -> Channel.of(Integer.class, 0));
        Channel<Integer> channel = Channel.of(Integer.class, 1);
        Thread.currentThread().interrupt();
        assertThrows(CancellationException.class, channel::receive);
        assertTrue(Thread.interrupted());
        channel.cancel();
        assertFalse(channel.send(1));
        assertNull(channel.receive());
        try (Device device = Device.open("interp")) {
            assertTrue(device.channelBetween(device.rank(), 0, Integer.class, 1).orElseThrow().send(1));
            assertThrows(IllegalArgumentException.class, () -> device.channelBetween(0, 1, Integer.class, 1));
        }
    }
}
