package trefoil.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import trefoil.Device;

/** A process that has ended, with its output and errors together. */
public record Child(int status, String output) {
    public static Child run(Path folder, List<String> command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        return new Child(process.waitFor(), output);
    }

    /** Runs this JVM's {@code java}, with {@code -Xcheck:jni}. */
    public static Child java(Path folder, String... arguments) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java", "-Xcheck:jni"));
        command.add("--enable-native-access=ALL-UNNAMED");
        command.addAll(List.of(arguments));
        return run(folder, command);
    }

    /** Trefoil and its tests. */
    public static String classPath() {
        return Compiled.home(Device.class) + ":" + Compiled.home(Child.class);
    }

    /** The output of a process that succeeded. */
    public String succeeded() {
        assertEquals(0, status, output);
        return output.strip();
    }
}
