package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.eclipse.jdt.core.compiler.batch.BatchCompiler;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import trefoil.Device;
import trefoil.KernelException;
import trefoil.support.Compiled;

/** What differs between releases of Java, and with debug information. */
class ClassFileTest {
    /** Java 8 joins strings with a builder, and reaches private members through accessors. */
    private static final String OF_ALL_RELEASES = """
            import java.util.function.*;
            public class Cases implements IntFunction<Object> {
                enum Colour { RED, GREEN }
                private static int[] weights = {3, 5};
                private static final class Scale {
                    private final int factor;
                    private Scale(int factor) { this.factor = factor; }
                    private int of(int x) { return x * factor * weights[x & 1]; }
                }
                static int first(int[] a, int[] b, boolean swaps) {
                    if (swaps) a = b; else return a[0];
                    return a[0];
                }
                public Object apply(int which) {
                    Scale scale = new Scale(which);
                    IntUnaryOperator shifted = x -> scale.of(x) + which;
                    long sum = 0;
                    for (@trefoil.Parallel int i = 0; i < 50; i++) sum += shifted.applyAsInt(i);
                    for (@trefoil.Parallel long weight : weights) sum += weight;
                    switch (Colour.values()[which % 2]) {
                        case RED: sum++; break;
                        default: System.out.println("sum " + sum + ' ' + 1.5f * which);
                    }
                    if (which == 2) throw new IllegalStateException("at " + which);
                    return sum + first(which > 2 ? null : weights, null, which == 4);
                }
            }""";

    private static final String PATTERNS = """
            public class Cases implements java.util.function.IntFunction<Object> {
                enum Side { LEFT, RIGHT }
                sealed interface Shape {}
                record Circle(float radius) implements Shape {}
                record Box(int width, Side side) implements Shape {}
                record Pair(Shape first, Shape second) implements Shape {}
                static float area(Object shape) {
                    return switch (shape) {
                        case null -> -1;
                        case Circle(float radius) when radius > 2 -> 100;
                        case Circle circle -> circle.radius();
                        case Pair(Circle(var radius), Box(int width, Side side)) -> radius * width + side.ordinal();
                        case Box box -> switch (box.side()) {
                            case LEFT -> 1;
                            case Side other when box.width() > 3 -> 2;
                            case RIGHT -> 3;
                        };
                        case Integer number when number > 1 -> number;
                        default -> 0;
                    };
                }
                public Object apply(int which) {
                    float sum = 0;
                    for (@trefoil.Parallel int i = 0; i < 40; i++) {
                        Box box = new Box(i % 7, i % 2 == which ? Side.LEFT : Side.RIGHT);
                        Circle circle = new Circle(i % 4);
                        Object shape = switch ((i + which) % 6) {
                            case 0 -> circle;
                            case 1 -> box;
                            case 2 -> new Pair(circle, box);
                            case 3 -> new Pair(box, circle);
                            case 4 -> (Object) i;
                            default -> null;
                        };
                        sum += area(shape) * i + (shape instanceof Box(int width, Side side) ? width : 0);
                    }
                    return sum;
                }
            }""";

    private static final String FAILING_ACCESSORS = """
            public class Cases implements java.util.function.IntFunction<Object> {
                record Share(int parts) {
                    public int parts() { return 12 / parts; }
                }
                record Holder(Object held) {
                    public Object held() { return held instanceof Share(int parts) ? parts : null; }
                }
                public Object apply(int which) {
                    Object share = new Share(which % 2), subject = which < 2 ? share : new Holder(share);
                    if (subject instanceof Share(int parts)) return parts;
                    return subject instanceof Holder(Integer parts) ? parts : -1;
                }
            }""";

    @TempDir
    Path folder;

    static IntStream releases() {
        return IntStream.of(8, 9, 11, 17, 21, 25).filter(release -> release <= Runtime.version().feature());
    }

    @SuppressWarnings("unchecked")
    private static IntFunction<Object> cases(ClassLoader loader) throws ReflectiveOperationException {
        return (IntFunction<Object>) loader.loadClass("Cases").getConstructor().newInstance();
    }

    private void agrees(String source, String... options) throws Exception {
        agrees(Compiled.load(folder, "Cases", source, options));
    }

    private static void agrees(URLClassLoader loader) throws Exception {
        try (loader) {
            IntFunction<Object> cases = cases(loader);
            IntStream.range(0, 5).forEach(which -> Harness.agrees(data -> () -> cases.apply(which)));
        }
    }

    @ParameterizedTest
    @MethodSource("releases")
    void eachReleaseIsReadWithAndWithoutDebugInformation(int release) throws Exception {
        for (String debug : new String[] {"-g", "-g:source,lines", "-g:none"}) {
            agrees(OF_ALL_RELEASES, "--release", "" + release, debug);
        }
    }

    @Test
    @EnabledForJreRange(min = JRE.JAVA_21)
    void patternsMatch() throws Exception {
        agrees(PATTERNS);
        agrees(FAILING_ACCESSORS);
    }

    @Test
    void theShortFormOfPrintlnPrints() throws Exception {
        assumeTrue(Runtime.version().feature() >= 25);
        agrees(OF_ALL_RELEASES.replace("System.out.println", "IO.println"));
    }

    @Test
    void eclipsesLoopsAndSwitchesAreRead() throws Exception {
        Path file = Files.writeString(folder.resolve("Cases.java"), OF_ALL_RELEASES);
        String[] arguments = {"-17", "-g", "-nowarn", "-cp", Compiled.home(Device.class), file.toString()};
        StringWriter errors = new StringWriter();
        PrintWriter output = new PrintWriter(errors);
        assertTrue(BatchCompiler.compile(arguments, output, output, null), errors::toString);
        // A table for a switch is filled at its first use, which here is on a device.
        try (URLClassLoader loader = Compiled.loader(folder)) {
            IntFunction<Object> cases = cases(loader);
            Object first = Harness.INTERPRETER.call(() -> cases.apply(0));
            assertEquals(cases.apply(0), first);
        }
        agrees(Compiled.loader(folder));
    }

    @Test
    void aClassFileThatIsGoneIsNamed() throws Exception {
        try (URLClassLoader loader = Compiled.load(folder, "Cases", OF_ALL_RELEASES)) {
            IntFunction<Object> cases = cases(loader);
            Files.delete(folder.resolve("Cases.class"));
            Device.Computation<?> program = () -> cases.apply(0);
            KernelException refusal = assertThrows(KernelException.class, () -> Harness.INTERPRETER.call(program));
            assertEquals(KernelException.Kind.UNSUPPORTED, refusal.kind());
            assertTrue(refusal.getMessage().contains("the class file of `Cases` cannot be found"), refusal::getMessage);
        }
    }
}
