package trefoil.language;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;
import trefoil.Device;

/** Compiles sources that the tests' own release of Java, or its options, cannot hold. */
final class Compiled {
    private Compiled() {}

    /** Compiles one file, into its own folder. */
    static void compile(Path folder, String name, String source, String... options) throws IOException {
        Path file = Files.writeString(folder.resolve(name + ".java"), source);
        String trefoil = Device.class.getProtectionDomain().getCodeSource().getLocation().getPath();
        List<String> arguments = new ArrayList<>(List.of("-cp", trefoil, "-d", folder.toString(), file.toString()));
        arguments.addAll(List.of(options));
        ByteArrayOutputStream errors = new ByteArrayOutputStream();
        int status = ToolProvider.getSystemJavaCompiler().run(null, errors, errors, arguments.toArray(new String[0]));
        assertEquals(0, status, errors::toString);
    }

    /** Compiles one file, and gives a loader for its classes. */
    static URLClassLoader load(Path folder, String name, String source, String... options) throws IOException {
        compile(folder, name, source, options);
        return new URLClassLoader(new URL[] {folder.toUri().toURL()}, Device.class.getClassLoader());
    }
}
