package trefoil.random;

import static trefoil.support.Compiled.home;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;
import trefoil.Parallel;

/** Programs that javac compiled together, and the loader of their classes. */
final class Batch extends ClassLoader {
    /** By the name of their resource. */
    private final Map<String, byte[]> classFiles = new HashMap<>();

    Batch(List<Program> programs) {
        super(Batch.class.getClassLoader());
        try {
            Path folder = Files.createTempDirectory("trefoil-random");
            try {
                compile(programs, folder);
                for (Path file : contents(folder)) {
                    if (!Files.isRegularFile(file)) continue;
                    classFiles.put(Program.PACKAGE + "/" + file.getFileName(), Files.readAllBytes(file));
                }
            } finally {
                for (Path file : contents(folder)) Files.delete(file);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Draws arguments, and gives the {@code Device.Program} or {@code Device.Computation} that passes them. */
    Object prepare(Program program, Inputs inputs) {
        try {
            Class<?> caller = loadClass(Program.PACKAGE + "." + Program.callerName(program.seed()));
            return caller.getMethod("prepare", Inputs.class).invoke(null, inputs);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("cannot prepare\n" + program.listing(), e);
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = classFiles.get(name.replace('.', '/') + ".class");
        if (bytes == null) throw new ClassNotFoundException(name);
        return defineClass(name, bytes, 0, bytes.length);
    }

    /** Trefoil reads bytecode through this. */
    @Override
    public InputStream getResourceAsStream(String name) {
        byte[] bytes = classFiles.get(name);
        return bytes == null ? super.getResourceAsStream(name) : new ByteArrayInputStream(bytes);
    }

    private static void compile(List<Program> programs, Path folder) {
        programs.stream()
                .collect(Collectors.groupingBy(program -> "--release " + program.release() + " " + program.debug()))
                .forEach((options, group) -> javac(options, folder,
                        group.stream().map(p -> source(Program.className(p.seed()), p.source())).toList()));
        // Callers use Device, which needs a newer release than some programs have.
        javac("-g", folder, programs.stream().map(p -> source(Program.callerName(p.seed()), p.caller())).toList());
    }

    private static void javac(String options, Path folder, List<JavaFileObject> sources) {
        String classPath = String.join(File.pathSeparator, folder.toString(), home(Parallel.class), home(Inputs.class));
        List<String> all = new ArrayList<>(List.of(options.split(" ")));
        all.addAll(List.of("-d", folder.toString(), "-cp", classPath, "-proc:none", "-nowarn", "-Xlint:none"));
        StringWriter errors = new StringWriter();
        if (!ToolProvider.getSystemJavaCompiler().getTask(errors, null, null, all, null, sources).call()) {
            throw new IllegalStateException("javac " + options + " rejects what was generated:\n" + errors);
        }
    }

    private static JavaFileObject source(String name, String text) {
        return new SimpleJavaFileObject(URI.create("string:///" + name + ".java"), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
    }

    /** Each folder comes after what it holds. */
    private static List<Path> contents(Path folder) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            return files.sorted(Comparator.reverseOrder()).toList();
        }
    }
}
