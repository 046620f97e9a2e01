package trefoil;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NativeLibraryTest {
    private static final int SUM = 4950;

    private final Properties properties = (Properties) System.getProperties().clone();

    /** An application, which each {@link NestedLoader} loads anew with all of Trefoil. */
    public static final class Application implements IntSupplier {
        @Override
        public int getAsInt() {
            try (Device device = Device.open("cpu")) {
                return device.call(() -> {
                    int sum = 0;
                    for (@Parallel int i = 0; i < 100; i++) sum += i;
                    return sum;
                });
            }
        }
    }

    /** Gives its resources as streams alone, as loaders of nested jars may. */
    private static final class NestedLoader extends ClassLoader {
        boolean hasLibrary = true;

        NestedLoader() {
            super(ClassLoader.getPlatformClassLoader());
        }

        @Override
        public InputStream getResourceAsStream(String name) {
            return hasLibrary || !name.endsWith(".so") ? Device.class.getClassLoader().getResourceAsStream(name) : null;
        }

        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
            try (InputStream contents = getResourceAsStream(name.replace('.', '/') + ".class")) {
                if (contents == null) throw new ClassNotFoundException(name);
                byte[] bytes = contents.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException failure) {
                throw new ClassNotFoundException(name, failure);
            }
        }

        int runApplication() throws ReflectiveOperationException {
            return ((IntSupplier) loadClass(Application.class.getName()).getConstructor().newInstance()).getAsInt();
        }
    }

    @AfterEach
    void restoreProperties() {
        System.getProperties().putAll(properties);
    }

    @Test
    void eachClassLoaderGetsALibraryAndNoFileStays(@TempDir Path temporary) throws Exception {
        System.setProperty("java.io.tmpdir", temporary.toString());
        NestedLoader first = new NestedLoader(), second = new NestedLoader();
        for (NestedLoader loader : List.of(first, second, first)) assertEquals(SUM, loader.runApplication());
        assertTrue(Files.readString(Path.of("/proc/self/maps")).contains(temporary.toRealPath().toString()));
        assertEquals(List.of(), List.of(temporary.toFile().list()));
    }

    /** The JVM then unloads the library, whose code a thread's destructors must not need any more. */
    @Test
    void aClassLoaderMayBeCollectedBeforeItsCallersEnd() throws Exception {
        WeakReference<NestedLoader> loader = usedLoader();
        for (int round = 0; round < 100 && loader.get() != null; round++) {
            System.gc();
            Thread.sleep(20);
        }
        assertTrue(loader.refersTo(null), "Trefoil keeps its class loader alive");
        assertEquals(SUM, new NestedLoader().runApplication());
    }

    @Test
    void theCacheFolderStandsInForAnUnusableTemporaryOne(@TempDir Path temporary) throws Exception {
        System.setProperty("java.io.tmpdir", temporary.resolve("missing").toString());
        assertEquals(SUM, new NestedLoader().runApplication());
    }

    @Test
    void aMissingLibraryIsNamedAndALaterCallTriesAgain() throws Exception {
        NestedLoader loader = new NestedLoader();
        loader.hasLibrary = false;
        assertUnavailable(loader, "libtrefoil_jni.so, is not on the class path");
        loader.hasLibrary = true;
        assertEquals(SUM, loader.runApplication());
    }

    @Test
    void anotherProcessorIsNamed() {
        System.setProperty("os.arch", "riscv64");
        assertUnavailable(new NestedLoader(), "not on Linux on riscv64");
    }

    private static WeakReference<NestedLoader> usedLoader() throws ReflectiveOperationException {
        NestedLoader loader = new NestedLoader();
        assertEquals(SUM, loader.runApplication());
        return new WeakReference<>(loader);
    }

    private static void assertUnavailable(NestedLoader loader, String part) {
        RuntimeException thrown = assertThrows(RuntimeException.class, loader::runApplication);
        assertEquals(KernelException.class.getName(), thrown.getClass().getName());
        assertTrue(thrown.getMessage().contains(part), thrown.getMessage());
    }
}
