package trefoil;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BundledLlvmTest {
    private static final String NAME = "libLLVM.so.22";
    private static final String CONTENTS = "library".repeat(10_000);

    private final Map<String, String> jar =
            new HashMap<>(Map.of("index", NAME + "\n" + CONTENTS.length() + "\nabc\n", NAME, CONTENTS));

    @TempDir
    Path cache;

    @Test
    void theLibraryIsUnpackedOnce() throws IOException {
        Path folder = unpack();
        jar.remove(NAME);
        assertEquals(folder, unpack());
        assertHoldsOnlyTheLibrary(folder);
    }

    @Test
    void aTruncatedCopyIsReplacedAndAbandonedDraftsGo() throws IOException {
        Path folder = unpack();
        Files.writeString(folder.resolve(NAME), "lib");
        Files.writeString(folder.resolve("draft-of-a-killed-process"), "lib");
        assertHoldsOnlyTheLibrary(unpack());
    }

    @Test
    void manyMayUnpackAtOnce() throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(8);
        try {
            Callable<Path> task = this::unpack;
            for (Future<Path> folder : threads.invokeAll(Collections.nCopies(8, task))) {
                assertHoldsOnlyTheLibrary(folder.get());
            }
        } finally {
            threads.shutdown();
        }
    }

    @Test
    void aDamagedJarIsRefused() {
        jar.put(NAME, "lib");
        assertRefused(NAME + " is damaged");
        jar.remove(NAME);
        assertRefused(NAME + " is missing");
        jar.put("index", NAME);
        assertRefused("index is damaged");
    }

    @Test
    void aFolderThatOthersCanWriteIsRefused() throws IOException {
        Path folder = unpack();
        for (Path shared : List.of(folder, cache.toRealPath())) {
            Files.setPosixFilePermissions(shared, PosixFilePermissions.fromString("rwxrwxrwx"));
            assertRefused("another user can write to " + shared);
            Files.setPosixFilePermissions(shared, Folders.PRIVATE.value());
        }
    }

    private Path unpack() throws IOException {
        ClassLoader loader = new ClassLoader(null) {
            @Override
            public InputStream getResourceAsStream(String name) {
                String contents = jar.get(name.replace("trefoil/llvm/linux-test/", ""));
                return contents == null ? null : new ByteArrayInputStream(contents.getBytes(StandardCharsets.UTF_8));
            }
        };
        return new BundledLlvm(loader, "linux-test").unpackInto(cache);
    }

    private void assertRefused(String ending) {
        String message = assertThrows(IOException.class, this::unpack).getMessage();
        assertTrue(message.endsWith(ending), message);
    }

    private static void assertHoldsOnlyTheLibrary(Path folder) throws IOException {
        assertEquals(List.of(NAME), List.of(folder.toFile().list()));
        assertEquals(CONTENTS, Files.readString(folder.resolve(NAME)));
    }
}
