package trefoil.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;
import trefoil.Device;

/** Compiles sources that the tests' own release of Java, or its options, cannot hold. */
public final class Compiled {
    private Compiled() {}

    /** Compiles one file, into its own folder. It sees Trefoil, and the classes that are there. */
    public static void compile(Path folder, String name, String source, String... options) throws IOException {
        Path file = Files.writeString(folder.resolve(name + ".java"), source);
        List<String> arguments = new ArrayList<>(List.of(options));
        arguments.addAll(List.of("-cp", home(Device.class) + ":" + folder, "-d", folder.toString(), file.toString()));
        ByteArrayOutputStream errors = new ByteArrayOutputStream();
        int status = ToolProvider.getSystemJavaCompiler().run(null, errors, errors, arguments.toArray(new String[0]));
        assertEquals(0, status, errors::toString);
    }

    /** Compiles one file, and gives a loader for its classes. */
    public static URLClassLoader load(Path folder, String name, String source, String... options) throws IOException {
        compile(folder, name, source, options);
        return loader(folder);
    }

    /** A loader for the classes in a folder. */
    public static URLClassLoader loader(Path folder) throws IOException {
        return new URLClassLoader(new URL[] {folder.toUri().toURL()}, Device.class.getClassLoader());
    }

    /** The folder or jar that a class was loaded from. */
    public static String home(Class<?> type) {
        try {
            return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI()).toString();
        } catch (URISyntaxException impossible) {
            throw new IllegalStateException(impossible);
        }
    }
}
