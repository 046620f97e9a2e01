package trefoil;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import trefoil.KernelException.Kind;

/**
 * Loads the native library that the jar carries, from a private copy that is deleted at once. So no process
 * trusts another's file, and each class loader gets the library of its own that the JVM demands.
 *
 * <p>Lambdas, streams and {@code Files.createTempFile} would each delay the first call by tens of milliseconds.
 */
final class NativeLibrary {
    private static final String FILE = "libtrefoil_jni.so";
    private static final int BUFFER_BYTES = 256 << 10;

    private static boolean loaded;

    private NativeLibrary() {}

    /** Does nothing once it has succeeded. After a failure, it tries again. */
    static synchronized void load() {
        if (loaded) return;
        String platform = platform();
        loadFromAnyFolder("trefoil/native/" + platform + "/" + FILE);
        loaded = true;
        if (!Native.hasLlvm()) BundledLlvm.offer(platform);
    }

    private static String platform() {
        String system = System.getProperty("os.name");
        String processor = System.getProperty("os.arch");
        if (system.equals("Linux") && (processor.equals("amd64") || processor.equals("aarch64"))) {
            return "linux-" + processor;
        }
        throw new KernelException(
                Kind.UNAVAILABLE, "Trefoil runs on Linux on amd64 or aarch64, not on " + system + " on " + processor);
    }

    private static void loadFromAnyFolder(String resource) {
        String first = tryToLoad(resource, System.getProperty("java.io.tmpdir"));
        if (first == null) return;
        String second;
        try {
            second = tryToLoad(resource, Folders.cache().toString());
            if (second == null) return;
        } catch (IOException | InvalidPathException failure) {
            second = "in the cache folder: " + failure;
        }
        throw new KernelException(
                Kind.UNAVAILABLE,
                "Trefoil's native library cannot be loaded. It needs a folder that is writable and not mounted"
                        + " noexec, which -Djava.io.tmpdir=FOLDER names.\n  " + first + "\n  " + second);
    }

    /** Returns what went wrong, or null. */
    private static String tryToLoad(String resource, String parent) {
        try (InputStream contents = open(resource)) {
            File folder = newPrivateFolder(Path.of(parent).toAbsolutePath());
            File copy = new File(folder, FILE);
            try {
                write(contents, copy);
                System.load(copy.getPath());
                return null;
            } finally {
                copy.delete();
                folder.delete();
            }
        } catch (IOException | InvalidPathException | UnsatisfiedLinkError failure) {
            return "in " + parent + ": " + failure;
        }
    }

    private static InputStream open(String resource) throws IOException {
        // Asking the module is quicker, since it skips the search through the JDK's own. Not all loaders answer it.
        InputStream contents = NativeLibrary.class.getModule().getResourceAsStream(resource);
        if (contents == null) contents = NativeLibrary.class.getResourceAsStream("/" + resource);
        if (contents != null) return contents;
        throw new KernelException(
                Kind.UNAVAILABLE,
                "Trefoil's native library, " + resource + ", is not on the class path. Either the jar was built for"
                        + " another processor, or repackaging dropped the file. scripts/package builds a jar for"
                        + " the machine that it runs on");
    }

    private static File newPrivateFolder(Path parent) throws IOException {
        while (true) {
            Path folder = parent.resolve("trefoil-" + Long.toHexString(System.nanoTime()));
            try {
                return Files.createDirectory(folder, Folders.PRIVATE).toFile();
            } catch (FileAlreadyExistsException taken) {
                // The next reading of the clock gives another name.
            }
        }
    }

    private static void write(InputStream contents, File file) throws IOException {
        try (OutputStream out = new FileOutputStream(file)) {
            byte[] buffer = new byte[BUFFER_BYTES];
            for (int count; (count = contents.read(buffer)) >= 0; ) out.write(buffer, 0, count);
        }
    }
}
