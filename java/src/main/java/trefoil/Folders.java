package trefoil;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;

/** Where libraries from jars may be put. */
final class Folders {
    static final FileAttribute<Set<PosixFilePermission>> PRIVATE =
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"));

    private Folders() {}

    /** Makes the disk cache's folder, or the user's if that cache is off. The cache prunes only its own entries. */
    static Path cache() throws IOException {
        Path folder = cachePath();
        // `createDirectories` refuses a link to a folder on some JDKs.
        return Files.isDirectory(folder) ? folder : Files.createDirectories(folder, PRIVATE);
    }

    private static Path cachePath() throws IOException {
        String named = System.getenv("TREFOIL_CACHE");
        if (named != null && !named.isEmpty() && !named.equalsIgnoreCase("off")) {
            return Path.of(named).toAbsolutePath();
        }
        String caches = System.getenv("XDG_CACHE_HOME");
        if (isAbsolute(caches)) return Path.of(caches, "trefoil");
        String home = System.getenv("HOME");
        if (isAbsolute(home)) return Path.of(home, ".cache", "trefoil");
        throw new IOException("none of TREFOIL_CACHE, XDG_CACHE_HOME and HOME names a folder");
    }

    private static boolean isAbsolute(String path) {
        return path != null && path.startsWith("/");
    }
}
