package trefoil;

import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandleInfo;
import java.lang.invoke.MethodType;
import java.lang.invoke.SerializedLambda;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** What the native library asks of Java. */
final class Upcalls {
    private Upcalls() {}

    /** A class's internal name, and whether it is of a lambda that tells its method, or of one that does not. */
    static String[] describe(Class<?> type) {
        boolean isLambda = type.isHidden() && type.isSynthetic();
        String nature = !isLambda ? "" : Serializable.class.isAssignableFrom(type) ? "lambda" : "opaque";
        return new String[] {internalName(type), nature};
    }

    /** Eight parts, and then the captured types, the bridges and the interfaces, with an empty string between. */
    static String[] describeLambda(Class<?> type, Object serialized) throws NoSuchFieldException {
        SerializedLambda lambda = (SerializedLambda) serialized;
        List<String> parts = new ArrayList<>(List.of(
                lambda.getFunctionalInterfaceClass(),
                lambda.getFunctionalInterfaceMethodName(),
                lambda.getFunctionalInterfaceMethodSignature(),
                lambda.getInstantiatedMethodType(),
                MethodHandleInfo.referenceKindToString(lambda.getImplMethodKind()),
                lambda.getImplClass(),
                lambda.getImplMethodName(),
                lambda.getImplMethodSignature()));
        for (int i = 1; i <= lambda.getCapturedArgCount(); i++) {
            parts.add(type.getDeclaredField("arg$" + i).getType().descriptorString());
        }
        parts.add("");
        for (Method method : type.getDeclaredMethods()) {
            if (method.getName().equals(lambda.getFunctionalInterfaceMethodName())) {
                parts.add(MethodType.methodType(method.getReturnType(), method.getParameterTypes()).descriptorString());
            }
        }
        parts.add("");
        for (Class<?> implemented : type.getInterfaces()) parts.add(internalName(implemented));
        return parts.toArray(new String[0]);
    }

    /** The class that a name means to another class, or null. */
    static Class<?> find(String name, Class<?> from) {
        try {
            return Class.forName(name, false, from.getClassLoader());
        } catch (ClassNotFoundException missing) {
            return null;
        }
    }

    static Class<?> initialise(Class<?> type) throws ClassNotFoundException {
        return Class.forName(type.getName(), true, type.getClassLoader());
    }

    /** The class file as the class's own loader has it, or null. */
    static byte[] classFile(Class<?> type) {
        try (InputStream stream = type.getResourceAsStream("/" + internalName(type) + ".class")) {
            return stream == null ? null : stream.readAllBytes();
        } catch (IOException error) {
            throw new UncheckedIOException("cannot read the class file of " + type.getName(), error);
        }
    }

    /** Copies into {@code to}, or into a new array if that is null. */
    static Object[] copy(Object[] from, Object[] to) {
        if (to == null) return from.clone();
        System.arraycopy(from, 0, to, 0, from.length);
        return to;
    }

    static long[] primitives(Object value) {
        return Items.of(Objects.requireNonNull(value, Items.IS_NULL).getClass()).takeApart(value);
    }

    static void printPending(long lines) {
        PrintStream out = System.out;
        // The lock keeps the order of the lines, whichever thread takes them.
        synchronized (out) {
            for (String line = Native.nextLine(lines); line != null; line = Native.nextLine(lines)) out.println(line);
        }
    }

    static Throwable exception(String kind, String message) {
        return switch (kind) {
            case "STATE" -> new IllegalStateException(message);
            case "ARGUMENT" -> new IllegalArgumentException(message);
            case "MEMORY" -> new OutOfMemoryError(message);
            default -> new KernelException(KernelException.Kind.valueOf(kind), message);
        };
    }

    /** Replaces Trefoil's own frames by the program's. Each of those has a class, a method, a file and a line. */
    static Throwable retrace(Throwable exception, String[] frames) {
        List<StackTraceElement> trace = new ArrayList<>();
        for (int i = 0; i < frames.length; i += 4) {
            int line = Integer.parseInt(frames[i + 3]);
            trace.add(new StackTraceElement(frames[i], frames[i + 1], frames[i + 2], line == 0 ? -1 : line));
        }
        boolean isInside = true;
        for (StackTraceElement frame : exception.getStackTrace()) {
            String owner = frame.getClassName();
            isInside &= owner.equals(Upcalls.class.getName())
                    || owner.equals(Native.class.getName())
                    || owner.equals(Device.class.getName()) && frame.getMethodName().equals("execute");
            if (!isInside) trace.add(frame);
        }
        exception.setStackTrace(trace.toArray(new StackTraceElement[0]));
        return exception;
    }

    /** The message that HotSpot gives for a failed cast. */
    static String castMessage(Class<?> from, Class<?> to) {
        String where = from.getModule() == to.getModule()
                ? from.getName() + " and " + to.getName() + " are in " + whereabouts(from)
                : from.getName() + " is in " + whereabouts(from) + "; " + to.getName() + " is in " + whereabouts(to);
        return "class " + from.getName() + " cannot be cast to class " + to.getName() + " (" + where + ")";
    }

    private static String whereabouts(Class<?> type) {
        Module module = type.getModule();
        ClassLoader loader = type.getClassLoader();
        String place = (module.isNamed() ? "module " + module.getName() : "unnamed module") + " of loader ";
        if (loader == null) return place + "'bootstrap'";
        String name = loader.getName() == null ? loader.getClass().getName() : "'" + loader.getName() + "'";
        boolean isBuiltIn = loader.getClass().getName().startsWith("jdk.internal.loader.ClassLoaders$");
        return place + name + (isBuiltIn ? "" : " @" + Integer.toHexString(System.identityHashCode(loader)));
    }

    private static String internalName(Class<?> type) {
        return type.getName().replace('.', '/');
    }
}
