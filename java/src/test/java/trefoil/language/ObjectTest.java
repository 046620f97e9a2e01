package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static trefoil.language.Harness.computes;
import static trefoil.language.Harness.does;

import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import trefoil.Device;
import trefoil.Parallel;

class ObjectTest {
    private record Vec(float x, float y) {
        static final Vec ZERO = new Vec(0, 0);

        Vec plus(Vec other) {
            return new Vec(x + other.x, y + other.y);
        }
    }

    /** Its constructor must run once for each object. */
    private record Body(Vec place, int mass, char tag, boolean moves) {
        Body {
            mass = 2 * mass + 1;
        }
    }

    private static Body[] bodies(int count) {
        Body[] bodies = new Body[count];
        for (int i = 0; i < count; i++) bodies[i] = new Body(new Vec(i, -i), i, (char) ('a' + i), i % 3 == 0);
        return bodies;
    }

    @Test
    void recordsAreElementsAndResults() {
        computes(data -> {
            Body[] bodies = data.of(bodies(25)), moved = data.of(new Body[25]);
            Vec wind = new Vec(1, 2);
            return () -> {
                for (@Parallel int i = 0; i < bodies.length; i++) {
                    Body body = bodies[i];
                    Vec pull = Vec.ZERO;
                    for (Body other : bodies) if (other != body) pull = pull.plus(other.place);
                    if (i != 4) moved[i] = body.moves ? new Body(pull.plus(wind), body.mass, 'z', false) : body;
                }
                return moved[3];
            };
        });
    }

    @Test
    void objectsThatAreOnlyMovedStayThemselves() {
        for (Device device : Harness.DEVICES) {
            Body[] bodies = bodies(40), before = bodies.clone();
            Body last = device.call(() -> {
                Body first = bodies[0];
                System.arraycopy(bodies, 1, bodies, 0, bodies.length - 1);
                return bodies[bodies.length - 1] = first;
            });
            assertSame(before[0], last);
            for (int i = 0; i < bodies.length; i++) assertSame(before[(i + 1) % bodies.length], bodies[i]);
            assertSame(Vec.ZERO, device.call(() -> Vec.ZERO));
        }
    }

    private record Person(int age, String name, Object notes) {}

    @Test
    void objectsThatAreOnlyMovedMayHoldAnything() {
        computes(data -> {
            Person[] people = data.of(new Person[300]);
            for (int i = 0; i < people.length; i++) people[i] = new Person(i * 7 % 90, "No. " + i, List.of(i));
            return () -> {
                for (@Parallel int i = 0; i < people.length; i += 2) {
                    Person first = people[i], second = people[i + 1];
                    people[i] = first.age < second.age ? first : second;
                    people[i + 1] = people[i] == first ? second : first;
                }
                return people[25];
            };
        });
    }

    private record Span(Vec low, Vec high) {
        static final Span START = new Span(Vec.ZERO, new Vec(1, 1));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 30})
    void reductionsStartFromObjectsOfTheHeap(int count) {
        computes(data -> {
            float[] x = data.floats(count);
            Long start = 1000L;
            return () -> {
                Vec sum = Vec.ZERO;
                Span span = Span.START;
                Long total = start;
                for (int round = 0; round < 2; round++) {
                    for (@Parallel float v : x) {
                        if (v > 0) sum = sum.plus(new Vec(v, 1));
                        span = new Span(span.low.plus(new Vec(-v, 0)), span.high.plus(new Vec(v, v)));
                        total += (long) v;
                    }
                }
                return sum + " " + (sum == Vec.ZERO) + " " + span + " " + total;
            };
        });
    }

    private static final class Queue {
        private final int[] items = new int[20];
        private int count = 1;

        Queue(int first) {
            items[0] = first;
            for (int i = 0; i < count; i++) if (count < items.length) items[count++] = items[i] * 2;
            for (int i = 0; i < shrunk(); i++) items[0]++;
        }

        private int shrunk() {
            return --count;
        }
    }

    @Test
    void aConstructorsLoopFollowsTheFieldInItsBound() {
        computes(data -> {
            int[] x = data.ints(5);
            return () -> {
                for (@Parallel int i = 0; i < (int) new Vec(x.length, 0).x; i++) x[i]++;
                Queue queue = new Queue(x[0]);
                return queue.count + " " + queue.items[0] + " " + queue.items[19];
            };
        });
    }

    @Test
    void programsMakeArraysOfRecords() {
        computes(data -> {
            float[] x = data.floats(30);
            return () -> {
                Vec[] from = new Vec[x.length], to = new Vec[x.length];
                for (@Parallel int i = 0; i < x.length; i++) from[i] = new Vec(x[i], i);
                for (int step = 0; step < x.length / 10; step++) {
                    for (@Parallel int i = 0; i < x.length; i++) to[i] = from[i].plus(from[(i + 1) % x.length]);
                    Vec[] other = from;
                    from = to;
                    to = other;
                }
                return from[7];
            };
        });
    }

    private interface Shape {
        float area();

        default float weight() {
            return 2 * area();
        }
    }

    private record Square(float side) implements Shape {
        @Override
        public float area() {
            return side * side;
        }
    }

    private record Sum(Shape first, Shape second) implements Shape {
        @Override
        public float area() {
            return first.area() + second.area();
        }
    }

    private static class Strip implements Shape {
        final float[] widths;

        Strip(float[] widths) {
            this.widths = widths;
        }

        @Override
        public float area() {
            float sum = 0;
            for (float width : widths) sum += width;
            return sum;
        }
    }

    private static final class HeavyStrip extends Strip {
        HeavyStrip(float[] widths) {
            super(widths);
        }

        @Override
        public float weight() {
            return super.weight() + 1;
        }
    }

    @Test
    void callsGoByTheRealClass() {
        for (int turn = 0; turn < 3; turn++) {
            int first = turn;
            does(data -> {
                float[] out = data.floats(20), widths = data.floats(4);
                Shape[] kinds = {new Square(3), new HeavyStrip(widths), new Strip(data.row(2))}, all = new Shape[20];
                for (int i = 0; i < all.length; i++) all[i] = kinds[(first + i) % 3];
                Shape tree = new Sum(kinds[first], new Sum(new Square(2), new Sum(kinds[1], kinds[2])));
                return () -> {
                    for (@Parallel int i = 0; i < out.length; i++) {
                        Shape made = out[i] > 0 ? new Square(out[i]) : new Sum(all[i], new HeavyStrip(widths));
                        out[i] = all[i].weight() + tree.weight() + made.weight();
                        if (all[i] instanceof Strip strip) out[i] += strip.widths.length;
                    }
                };
            });
        }
    }

    private final float[] field = {1, 2, 3};
    private int offset;

    private float fromFields() {
        return field[offset];
    }

    @Test
    void fieldsAreReadAtEachCall() {
        for (offset = 0; offset < 3; offset++) computes(data -> this::fromFields);
    }

    private enum Op {
        ADD(1),
        DOUBLE(2) {
            @Override
            int apply(int a) {
                return 2 * a;
            }
        },
        DROP(-5);

        final int amount;

        Op(int amount) {
            this.amount = amount;
        }

        int apply(int a) {
            return a + amount;
        }
    }

    @Test
    void enumsSwitchCompareAndTravel() {
        computes(data -> {
            int[] x = data.ints(30);
            Op[] ops = data.of(new Op[30]);
            Op usual = Op.DROP;
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) {
                    Op op = x[i] > 50 ? usual : Op.values()[i % 3];
                    x[i] = op.apply(x[i]) + op.compareTo(Op.DOUBLE) + (op == usual ? 1000 : 0);
                    ops[i] = switch (op) {
                        case ADD -> Op.DOUBLE;
                        case DOUBLE -> null;
                        default -> op;
                    };
                }
                System.out.println(ops[0] + " " + ops[1] + " " + usual.name());
                return ops[3];
            };
        });
    }

    private interface Rule extends IntUnaryOperator, Serializable {}

    private static void each(int count, IntConsumer body) {
        for (@Parallel int i = 0; i < count; i++) body.accept(i);
    }

    @Test
    void lambdasAreInlined() {
        for (Rule rule : new Rule[] {Math::abs, a -> a * offset, Integer::signum}) {
            does(data -> {
                int[] x = data.ints(36);
                return () -> {
                    Function<Integer, Long> wide = Long::valueOf;
                    BiFunction<Float, Float, Vec> make = Vec::new;
                    IntUnaryOperator both =
                            rule.andThen(a -> a + wide.apply(a).intValue() + (int) make.apply(1f, 2f).y);
                    each(6, i -> each(6, j -> x[6 * i + j] = both.applyAsInt(x[6 * i + j])));
                };
            });
        }
    }

    private record Pair<A, B>(A first, B second) {}

    @Test
    void recordsHaveTheirUsualMethods() {
        computes(data -> {
            int[] x = data.ints(2);
            return () -> {
                Pair<Body, Double> pair =
                        new Pair<>(new Body(new Vec(x[0], -0f), x[1], 'q', true), x[0] > 0 ? 0.5 : null);
                System.out.println(pair);
                Pair<Body, Double> other = new Pair<>(pair.first, 0.5);
                return new Pair<>(
                        pair.hashCode(), new Pair<>(pair.equals(other), Objects.equals(Vec.ZERO, new Vec(0, 0))));
            };
        });
    }

    @Test
    void resultsAreBoxedAsTheirOwnTypes() {
        Device device = Harness.INTERPRETER;
        assertSame(Boolean.TRUE, device.call(() -> field.length > 1));
        assertEquals('c', device.call(() -> (char) ('a' + field[1])));
        assertEquals((byte) -1, device.call(() -> (byte) (255 * field[0])));
        assertEquals(3L, device.call(() -> (long) field.length));
        assertEquals("at 1.0", device.call(() -> "at " + field[0]));
    }

    private static final class Job implements Device.Program {
        private static final long serialVersionUID = 1;
        final int[] out = new int[3];

        @Override
        public void run() {
            for (@Parallel int i = 0; i < out.length; i++) out[i] = i;
        }
    }

    @Test
    void aProgramMayBeAnyObject() {
        Job job = new Job();
        Harness.INTERPRETER.run(job);
        assertEquals(2, job.out[2]);
    }
}
