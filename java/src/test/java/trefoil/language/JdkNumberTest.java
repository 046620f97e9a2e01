package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import trefoil.Device;
import trefoil.support.Compiled;

/** Every exact method from numbers to a number that the running JDK has, against that JDK. */
class JdkNumberTest {
    private static final Set<String> INEXACT = Set.of(
            "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
            "exp", "expm1", "log", "log10", "log1p", "pow", "cbrt", "hypot", "random");

    private static List<Method> methods() {
        return Stream.of(Math.class, Integer.class, Long.class, Short.class, Byte.class,
                Float.class, Double.class, Boolean.class)
                .flatMap(owner -> Arrays.stream(owner.getMethods()))
                .filter(method -> Modifier.isStatic(method.getModifiers()) && !INEXACT.contains(method.getName()))
                .filter(method -> method.getReturnType().isPrimitive())
                .filter(method -> Arrays.stream(method.getParameterTypes()).allMatch(Class::isPrimitive))
                .sorted(Comparator.comparing(Method::toString))
                .toList();
    }

    /** A class whose method {@code of} gives a program that calls one of the methods. */
    private static String source(List<Method> methods) {
        StringBuilder source =
                new StringBuilder("public class Calls { public static trefoil.Device.Computation<?> of(");
        source.append("int which, long i0, long i1, long i2, double f0, double f1, double f2) { switch (which) {\n");
        for (int which = 0; which < methods.size(); which++) {
            Method method = methods.get(which);
            List<String> arguments = new ArrayList<>();
            for (Class<?> type : method.getParameterTypes()) {
                int at = arguments.size();
                String number = (isFloat(type) ? "f" : "i") + at;
                arguments.add(type == boolean.class ? number + " > 0" : "(" + type + ") " + number);
            }
            String call = method.getDeclaringClass().getName() + "." + method.getName()
                    + "(" + String.join(", ", arguments) + ")";
            source.append("case ").append(which).append(": return () -> ").append(call).append(";\n");
        }
        return source.append("} return null; } }").toString();
    }

    private static boolean isFloat(Class<?> type) {
        return type == float.class || type == double.class;
    }

    @Test
    void eachGivesTheJdksBitsOrItsException(@TempDir Path folder) throws Exception {
        List<Method> methods = methods();
        assertTrue(methods.size() > 130, methods.size() + " methods");
        try (URLClassLoader loader = Compiled.load(folder, "Calls", source(methods))) {
            Method of = Arrays.stream(loader.loadClass("Calls").getMethods())
                    .filter(method -> method.getName().equals("of"))
                    .findFirst()
                    .orElseThrow();
            long[] integers = Arrays.copyOf(NumberTest.INTEGERS, NumberTest.FLOATS.length);
            System.arraycopy(new long[] {-1074, -1030, -149, 1100, 2098, 0x7c00, 0x3c01},
                    0, integers, NumberTest.INTEGERS.length, 7);
            double[] floats = NumberTest.FLOATS;
            for (int which = 0; which < methods.size(); which++) {
                int arity = methods.get(which).getParameterCount(), n = floats.length;
                for (int turn = 0; turn < (arity == 1 ? n : n * n); turn++) {
                    int a = turn % n, b = turn / n, c = (7 * a + 3 * b) % n;
                    Object[] arguments =
                            {which, integers[a], integers[b], integers[c], floats[a], floats[b], floats[c]};
                    Device.Computation<?> program = (Device.Computation<?>) of.invoke(null, arguments);
                    String call = methods.get(which) + " " + Arrays.toString(arguments);
                    assertEquals(outcome(program::call), outcome(() -> Harness.INTERPRETER.call(program)), call);
                }
            }
        }
    }

    private static Object outcome(Supplier<?> call) {
        try {
            return call.get();
        } catch (ArithmeticException thrown) {
            return thrown.toString();
        } catch (IllegalArgumentException thrown) {
            return thrown.getClass();
        }
    }
}
