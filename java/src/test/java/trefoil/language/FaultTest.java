package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static trefoil.language.Harness.does;
import static trefoil.language.Harness.faults;

import java.util.Arrays;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import trefoil.Parallel;

class FaultTest {
    private static int pick(int[] table, int index) {
        return table[index];
    }

    @Test
    void theFirstBadIndexIsReported() {
        faults(ArrayIndexOutOfBoundsException.class, data -> {
            int[] table = data.ints(90), x = data.ints(3000);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) x[i] = pick(table, i < 1234 ? 0 : x[i]);
            };
        });
        faults(ArrayIndexOutOfBoundsException.class, data -> {
            float[][] m = data.matrix(4, 5);
            return () -> {
                for (@Parallel int i = 0; i < 4; i++) for (@Parallel int j = 0; j <= 5; j++) m[i][j] = 1;
            };
        });
    }

    @Test
    void theRightSideOfAConditionRunsOnlyWhenNeeded() {
        does(data -> {
            int[] x = data.ints(9), out = data.ints(40);
            return () -> {
                for (@Parallel int i = 0; i < out.length; i++) {
                    if (i < x.length && x[i] > 0 || i > 20 && 100 / (i - 20) > 9) out[i] = 0;
                }
            };
        });
    }

    @Test
    void arithmeticFaults() {
        faults(ArithmeticException.class, data -> {
            int[] x = data.ints(50);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) x[i] = (int) (7L % (i - 30));
            };
        });
        faults(NegativeArraySizeException.class, data -> {
            int[] x = data.ints(5);
            return () -> x[0] = new int[x.length][x.length - 7].length;
        });
    }

    private record Link(Link next, int[] values) {
        int[] none() {
            return null;
        }
    }

    private static int[] missing;

    @Test
    void nullsSayWhatWasNull() {
        for (int turn = 0; turn < 7; turn++) {
            int way = turn;
            faults(NullPointerException.class, data -> {
                int[][] rows = data.of(new int[][] {{1}, null});
                Link link = new Link(null, null);
                int[] nothing = null;
                return () -> {
                    switch (way) {
                        case 0 -> rows[rows[0][0]][0]++;
                        case 1 -> rows[0][0] = link.next.values.length;
                        case 2 -> link.next().none();
                        case 3 -> link.none()[0] = 1;
                        case 4 -> pick(nothing, 0);
                        case 5 -> rows[0][0] = missing.length;
                        default -> Objects.requireNonNull(link.next, "no link");
                    }
                };
            });
        }
    }

    @Test
    void castsAndStoresAreChecked() {
        faults(ClassCastException.class, data -> {
            int[] x = data.ints(20);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) {
                    Object any = i == 9 ? new Link(null, x) : (Object) i;
                    x[i] = (Integer) any;
                }
            };
        });
        faults(ArrayStoreException.class, data -> {
            Object[] links = data.of(new Link[2]);
            return () -> links[1] = 5;
        });
    }

    private static final class TooLarge extends RuntimeException {
        private static final long serialVersionUID = 1;

        TooLarge(int index, double value) {
            super(String.format("%03d: %s", index, value));
        }
    }

    @Test
    void programsThrow() {
        faults(IllegalStateException.class, data -> {
            float[] x = data.floats(200);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) {
                    if (x[i] > 8) throw new IllegalStateException("{x}[" + i + "] is " + (i > 0 ? x[i] : "first"));
                }
            };
        });
        faults(TooLarge.class, data -> {
            float[] x = data.floats(200);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) if (x[i] > 8) throw new TooLarge(i, x[i]);
            };
        });
        faults(AssertionError.class, data -> {
            int[] x = data.ints(3);
            return () -> {
                System.out.println("before");
                assert x.length > 3 : x[0];
            };
        });
    }

    @Test
    void theJdkChecksItsRanges() {
        for (int[] range : new int[][] {{-1, 0, 1}, {0, -2, 1}, {0, 0, -3}, {8, 0, 3}, {0, 3, 3}}) {
            faults(ArrayIndexOutOfBoundsException.class, data -> {
                int[] a = data.ints(10), b = data.ints(5);
                return () -> System.arraycopy(a, range[0], b, range[1], range[2]);
            });
        }
        faults(IllegalArgumentException.class, data -> {
            int[] a = data.ints(10);
            return () -> Arrays.fill(a, a.length, 3, 0);
        });
        faults(ArrayIndexOutOfBoundsException.class, data -> {
            int[] a = data.ints(10);
            return () -> Arrays.fill(a, 0, a.length + 1, 0);
        });
    }

    @Test
    void linesArePrintedAsJavaPrintsThem() {
        does(data -> {
            double[] x = data.of(new double[] {
                0, -0.0, 1, 0.001, 9.99e-4, 1234567.5, 1e7, 1.25e9, Double.NaN, -1 / 0.0, Double.MIN_VALUE, 0.1f
            });
            String label = "läbel \u0001{0}";
            return () -> {
                for (double v : x) System.out.println(label + v + ' ' + (float) v + (char) (65 + v % 2) + (v > 0));
                System.out.println();
                System.out.println((byte) x[5]);
                System.out.println('c');
                System.out.println(Integer.toHexString((int) -x[2]) + Long.toBinaryString(5));
            };
        });
    }

    @Test
    void aMessageForNullMayBeComputed() {
        faults(NullPointerException.class, data -> {
            int[][] rows = data.of(new int[][] {{1}, null, null});
            return () -> {
                for (@Parallel int i = 0; i < rows.length; i++) Objects.requireNonNull(rows[i], "row " + i)[0]++;
            };
        });
    }

    @Test
    void aLoopMayComeBeforeAThrowInAParallelLoop() {
        faults(IllegalStateException.class, data -> {
            float[] x = data.floats(200);
            return () -> {
                for (@Parallel int i = 0; i < x.length; i++) {
                    if (x[i] > 8) {
                        long larger = 0;
                        for (long k = i; k > 0; k--) larger += x[(int) k] > 4 ? 1 : 0;
                        throw new IllegalStateException(larger + " before " + i);
                    }
                }
            };
        });
    }

    private static RuntimeException tooLarge(int value) {
        if (value > 90) return new IllegalStateException("far too large");
        return new IllegalArgumentException(value + " is too large");
    }

    @Test
    void aTraceShowsWhereItsExceptionIsMade() {
        faults(IllegalArgumentException.class, data -> {
            int[] x = data.of(new int[] {1, 60, 99});
            return () -> {
                for (@Parallel int v : x) if (v > 50) throw tooLarge(v);
            };
        });
    }

    @Test
    void nullIsNotConcatenated() {
        String none = null;
        assertThrows(NullPointerException.class, () -> Harness.INTERPRETER.call(() -> "a".concat(none)));
    }
}
