package trefoil;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.spi.ToolProvider;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import trefoil.support.Child;
import trefoil.support.Compiled;

/** The {@code trefoil} command on class files and jars. */
class CommandLineTest {
    private static final String CLASS = "com/acme/Kernels.class";
    private static final String SOURCE = """
            package com.acme;
            import trefoil.Parallel;
            public class Kernels {
                static final int[] SQUARES = new int[Library.size()];
                static { for (int i = 0; i < SQUARES.length; i++) SQUARES[i] = i * i; }
                record Totals(long sum, boolean isEven) {}
                static void fill(int[][] m, int base) {
                    for (@Parallel int i = 0; i < m.length; i++)
                        for (@Parallel int j = 0; j < m[i].length; j++) m[i][j] = base * i + SQUARES[j];
                }
                static Totals total(int[] flat) {
                    long sum = 0;
                    for (@Parallel int v : flat) sum += v;
                    return new Totals(sum, sum % 2 == 0);
                }
                static int at(int[][] m, int i, int j) { return m[i][j]; }
                static int twice(int x) { return 2 * x; }
                static float twice(float x) { return 2 * x; }
                static int length(String text) { return text.length(); }
                static int[] made() { return new int[1]; }
                static void swap(int[][] m) { m[0] = m[1]; }
                static int queued(int... unused) { return Queue.count; }
                static class Queue {
                    static int count = 1;
                    static { for (int i = 0; i < count; i++) if (count < 20) count++; }
                }
                int own() { return 1; }
                static class First { static int a = Second.b + 1; static int read() { return a; } }
                static class Second { static int b = First.a + 1; }
            }
            class Library { static int size() { return 4; } }
            """;

    @TempDir
    static Path folder;

    @BeforeAll
    static void compile() throws IOException {
        Compiled.compile(folder, "Kernels", SOURCE, "-g");
        ToolProvider.findFirst("jar").orElseThrow()
                .run(System.out, System.err, "-cf", folder + "/App.JAR", "-C", folder.toString(), "com");
    }

    private static Child trefoil(String arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(System.getProperty("trefoil.cli")));
        command.addAll(List.of(arguments.split(" ")));
        return Child.run(folder, command);
    }

    private static void fails(String arguments, String words) throws Exception {
        Child child = trefoil(arguments);
        assertTrue(child.status() == 1 && child.output().contains(words), child::toString);
    }

    @Test
    void methodsRunOnFiles() throws Exception {
        trefoil("run " + CLASS + " fill m=m.npy --zeros m=3x4 base=100").succeeded();
        assertEquals("209", trefoil("run App.JAR at m=m.npy i=2 j=3").succeeded());
        assertEquals("1242\ntrue", trefoil("run App.JAR com.acme.Kernels.total flat=m.npy").succeeded());
        assertEquals("20", trefoil("run App.JAR queued(int...) unused=m.npy").succeeded());
        fails("run App.JAR at m=m.npy i=0 j=4", "ArrayIndexOutOfBoundsException: Index 4 out of bounds for length 4");
        fails("run App.JAR at m=m.npy i=3 j=0", "Kernels.java:16");
        fails("run App.JAR fill --zeros m=2x2x2 base=0", "2 dimensions in Java, but the shape 2x2x2");
    }

    @Test
    void methodsCompileAndTheirIrRuns() throws Exception {
        assertTrue(trefoil("compile " + CLASS + " fill --device cuda --emit ptx").succeeded().contains(".entry"));
        Files.writeString(folder.resolve("twice.tir"), trefoil("compile App.JAR twice(int)").succeeded());
        assertEquals("-42", trefoil("run twice.tir twice x=-21").succeeded());
    }

    @Test
    void parametersWithoutNamesGoByPosition(@TempDir Path other) throws Exception {
        Compiled.compile(other, "Kernels", SOURCE, "-g:none");
        trefoil("run " + other.resolve(CLASS) + " fill 0=bare.npy --zeros 0=2x2 1=10").succeeded();
        assertEquals("11", trefoil("run " + other.resolve(CLASS) + " at 0=bare.npy 1=1 2=1").succeeded());
    }

    @Test
    void otherClassesAreBesideItOrOnTheClassPath(@TempDir Path other) throws Exception {
        String command = "compile " + Files.copy(folder.resolve(CLASS), other.resolve("Moved.class")) + " fill";
        fails(command, "`com.acme.Library` cannot be found");
        trefoil(command + " --class-path com:App.JAR").succeeded();
        Files.copy(folder.resolve("com/acme/Library.class"), other.resolve("Library.class"));
        trefoil(command).succeeded();
    }

    @Test
    void springBootsJarsHaveTheirClassesInAFolder(@TempDir Path other) throws Exception {
        Compiled.compile(Files.createDirectories(other.resolve("BOOT-INF/classes")), "Kernels", SOURCE);
        ToolProvider.findFirst("jar").orElseThrow()
                .run(System.out, System.err, "-cf", folder + "/boot.jar", "-C", other.toString(), "BOOT-INF");
        trefoil("compile boot.jar com.acme.Kernels.fill").succeeded();
    }

    @Test
    void whatCannotRunIsNamed() throws Exception {
        fails("run App.JAR twice x=1", "one of `com.acme.Kernels.twice(int)`, `com.acme.Kernels.twice(float)`");
        fails("run App.JAR Kernels.thrice", "no method `Kernels.thrice`; its static ones are `com.acme.Kernels.fill(");
        fails("run App.JAR els.twice", "no class for");
        fails("run App.JAR own", "is not static");
        fails("run App.JAR length", "takes a `java.lang.String`");
        fails("run App.JAR made", "an array cannot be part of a program's result");
        fails("run App.JAR swap", "replaces a row of an argument");
        fails("run App.JAR Kernels.First.read", "wait for each other");
        fails("run Kernels.java fill", "compile it with `javac -g`");
    }

    @Test
    void foreignAndTruncatedFilesAreNamed() throws Exception {
        for (String name : List.of("foreign.class", "foreign.jar")) Files.writeString(folder.resolve(name), "Dear Sir");
        fails("compile foreign.class fill", "foreign.class is no class file");
        fails("compile foreign.jar fill", "foreign.jar is no jar");
        byte[] whole = Files.readAllBytes(folder.resolve(CLASS)), jar = Files.readAllBytes(folder.resolve("App.JAR"));
        for (int length : new int[] {4, 9, 200, whole.length / 2, whole.length - 300, whole.length - 1}) {
            Files.write(folder.resolve("cut.class"), Arrays.copyOf(whole, length));
            fails("compile cut.class fill", "cut.class is a damaged class file: it is cut short");
        }
        Files.write(folder.resolve("cut.jar"), Arrays.copyOf(jar, jar.length - 30));
        fails("compile cut.jar fill", "cut short");
    }

    @Test
    void aDamagedClassFileIsNeverADefectOfTrefoils() throws Exception {
        byte[] whole = Files.readAllBytes(folder.resolve(CLASS));
        Random random = new Random(1);
        for (int round = 0; round < Integer.getInteger("trefoil.damaged", 150); round++) {
            byte[] damaged = whole.clone();
            int at = random.nextInt(whole.length);
            damaged[at] = (byte) (random.nextBoolean() ? random.nextInt(200) : damaged[at] ^ 1 << random.nextInt(3));
            Files.write(folder.resolve("damaged.class"), damaged);
            Child child = trefoil("compile damaged.class --class-path . " + (round % 2 == 0 ? "fill" : "total"));
            boolean isDefect = child.output().contains("panicked") || child.output().contains("internal error");
            assertTrue(child.status() <= 1 && !isDefect, "byte " + at + " = " + damaged[at] + ": " + child);
        }
    }
}
