package trefoil;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.management.JMException;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import trefoil.support.Child;
import trefoil.support.Compiled;
import trefoil.support.Devices;

/** What Trefoil does to the JVM around it. Each runs in its own, whose warnings would be part of the output. */
class ProcessTest {
    @TempDir
    Path folder;

    /** Compiled Java turns signals into exceptions, also while a driver starts. */
    public static final class Signals {
        private static volatile boolean isDone;
        private static volatile int zero;
        private static volatile int[] none;

        private static boolean throwsBoth() {
            try {
                zero = 7 / zero;
            } catch (ArithmeticException expected) {
                try {
                    zero = none.length;
                } catch (NullPointerException also) {
                    return true;
                }
            }
            return false;
        }

        public static void main(String[] arguments) throws InterruptedException {
            Thread meanwhile = new Thread(() -> {
                while (!isDone) if (!throwsBoth()) System.out.println("an exception is lost");
            });
            meanwhile.start();
            try (Device device = Device.open(arguments[0])) {
                int[] x = new int[1000];
                device.run(() -> DeviceTest.add(3, x));
                isDone = true;
                meanwhile.join();
                System.out.println(x[999] + " " + throwsBoth());
            }
        }
    }

    @ParameterizedTest
    @MethodSource(Devices.COMPILING)
    void theJvmKeepsItsSignalHandlers(String device) throws Exception {
        // The interpreter always relies on the signals.
        Child child = Child.java(folder, "-Xint", "-cp", Child.classPath(), Signals.class.getName(), device);
        assertEquals("3 true", child.succeeded());
    }

    /** Makes calls of all kinds from eight threads, and prints what has grown. */
    public static final class Leaks {
        /** Less than the smallest block of the C heap for each call. */
        private static final long SLACK_BYTES = 100_000 * 24;

        private record Pair(int first, long second) {}

        private static void call(Device device, int kind) {
            int[] x = {kind, 2, 3};
            int[][] m = {x, {4}};
            Pair[] pairs = {new Pair(kind, 1), null};
            switch (kind % 5) {
                case 0 -> device.run(() -> DeviceTest.add(1, x));
                case 1 -> device.call(() -> new Pair(m[0][0], pairs[0].second()));
                case 2 -> device.run(() -> pairs[1] = new Pair(x[1], x[2]));
                case 3 -> {
                    Kept kept = device.keep(m);
                    device.run(() -> DeviceTest.add(1, m[1]));
                    kept.close();
                }
                default -> {
                    try {
                        device.run(() -> x[x[2]] = 0);
                        System.out.println("a fault is lost");
                    } catch (ArrayIndexOutOfBoundsException expected) {
                        // Its objects must go too.
                    }
                }
            }
        }

        private static void callOften(ExecutorService threads, Device device, int calls) throws Exception {
            Callable<Object> work =
                    Executors.callable(() -> IntStream.range(0, calls / 8).forEach(i -> call(device, i)));
            for (Future<Object> end : threads.invokeAll(IntStream.range(0, 8).mapToObj(i -> work).toList())) end.get();
        }

        private static String references() throws JMException {
            Object dump = ManagementFactory.getPlatformMBeanServer().invoke(
                    new ObjectName("com.sun.management:type=DiagnosticCommand"),
                    "threadPrint",
                    new Object[] {new String[0]},
                    new String[] {String[].class.getName()});
            return dump.toString().lines().filter(line -> line.startsWith("JNI global")).findFirst().orElseThrow();
        }

        private static long residentBytes() throws IOException {
            List<String> lines = Files.readAllLines(Path.of("/proc/self/status"));
            String line = lines.stream().filter(one -> one.startsWith("VmRSS")).findFirst().orElseThrow();
            return 1024 * Long.parseLong(line.replaceAll("\\D", ""));
        }

        public static void main(String[] arguments) throws Exception {
            ExecutorService threads = Executors.newFixedThreadPool(8);
            try (Device device = Device.open(arguments[0])) {
                references();
                residentBytes();
                callOften(threads, device, 20_000);
                String references = references();
                long bytes = residentBytes(), compiles = device.stats().compiles();
                callOften(threads, device, 100_000);
                long grown = residentBytes() - bytes;
                if (grown > SLACK_BYTES) System.out.println("the process has grown by " + grown + " bytes");
                if (!references().equals(references)) System.out.println(references + " became " + references());
                System.out.println(device.stats().compiles() - compiles + " more compiles");
            } finally {
                threads.shutdown();
            }
        }
    }

    @ParameterizedTest
    @MethodSource(Devices.COMPILING)
    void callsFromEightThreadsLeakNothing(String device) throws Exception {
        // The JVM's own memory must stand still.
        Child child = Child.java(folder, "-Xms24m", "-Xmx24m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-Xint",
                "-cp", Child.classPath(), Leaks.class.getName(), device);
        assertEquals("0 more compiles", child.succeeded());
    }

    @Test
    void aModuleNeedsToOpenNothing() throws Exception {
        Path jar = folder.resolve("trefoil.jar"), home = Path.of(Compiled.home(Device.class));
        if (Files.isDirectory(home)) {
            java.util.spi.ToolProvider.findFirst("jar").orElseThrow()
                    .run(System.out, System.err, "-c0f", jar.toString(), "-C", home.toString(), ".");
        } else {
            Files.copy(home, jar);
        }
        Path module = Files.createDirectory(folder.resolve("app"));
        Path descriptor = Files.writeString(module.resolve("module-info.java"), "module app { requires trefoil; }");
        Compiled.compile(module, "Main", """
                package app;
                public class Main {
                    private record Sum(int total) {}
                    private static int[] table = {1, 2, 3};
                    public static void main(String[] arguments) {
                        try (var device = trefoil.Device.open("cpu")) {
                            System.out.println(device.call(() -> {
                                int total = 0;
                                for (@trefoil.Parallel int v : table) total += v;
                                return new Sum(total);
                            }));
                        }
                    }
                }""", "-p", jar.toString(), descriptor.toString());
        Child child =
                Child.java(folder, "--enable-native-access=trefoil", "-p", "trefoil.jar:app", "-m", "app/app.Main");
        assertEquals("Sum[total=6]", child.succeeded());
    }
}
