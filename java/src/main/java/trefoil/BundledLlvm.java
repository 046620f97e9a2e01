package trefoil;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.util.Set;
import java.util.UUID;

/**
 * Unpacks the libLLVM of {@code trefoil-llvm.jar} into the cache folder, once for all of a user's processes.
 *
 * <p>Beside the library, {@code scripts/package} writes an {@code index}: its name, size and checksum, a line each.
 */
final class BundledLlvm {
    private static final String DRAFT = "draft-";
    private static final int GROUP_WRITES = 0020;
    private static final int ALL_WRITE = 0002;
    private static final int STICKY = 01000;

    private final ClassLoader loader;
    private final String resources;

    BundledLlvm(ClassLoader loader, String platform) {
        this.loader = loader;
        resources = "trefoil/llvm/" + platform + "/";
    }

    /** Only warns of a failure, since devices other than {@code cpu} need no LLVM. */
    static void offer(String platform) {
        ClassLoader own = BundledLlvm.class.getClassLoader();
        BundledLlvm bundled = new BundledLlvm(own == null ? ClassLoader.getSystemClassLoader() : own, platform);
        try {
            if (bundled.isPresent()) Native.offerLlvm(bundled.unpackInto(Folders.cache()).toString());
        } catch (IOException | InvalidPathException failure) {
            String warning = "The cpu device cannot use the libLLVM of trefoil-llvm.jar, which is unpacked into the"
                    + " cache folder (TREFOIL_CACHE names another): " + failure;
            System.getLogger("trefoil").log(System.Logger.Level.WARNING, warning);
        }
    }

    /** Returns the library's folder. */
    Path unpackInto(Path cache) throws IOException {
        String[] index;
        try (InputStream contents = open("index")) {
            index = new String(contents.readAllBytes(), "UTF-8").split("\n");
        }
        try {
            long size = Long.parseLong(index[1]);
            Path library = privateFolder(cache, "llvm-" + index[2]).resolve(index[0]);
            if (!isWhole(library, size)) unpack(library, size);
            return library.getParent();
        } catch (NumberFormatException | ArrayIndexOutOfBoundsException damaged) {
            throw new IOException(resources + "index is damaged", damaged);
        }
    }

    private boolean isPresent() throws IOException {
        try (InputStream index = loader.getResourceAsStream(resources + "index")) {
            return index != null;
        }
    }

    private InputStream open(String name) throws IOException {
        InputStream contents = loader.getResourceAsStream(resources + name);
        if (contents == null) throw new IOException(resources + name + " is missing");
        return contents;
    }

    /** The library is loaded later, by its path. So no other user may be able to replace any part of that. */
    private static Path privateFolder(Path cache, String name) throws IOException {
        int user = effectiveUser();
        Path folder = cache.toRealPath().resolve(name + "-" + user);
        Files.createDirectories(folder, Folders.PRIVATE);
        for (Path part = folder; part != null; part = part.getParent()) {
            int owner = (Integer) Files.getAttribute(part, "unix:uid", NOFOLLOW_LINKS);
            int mode = (Integer) Files.getAttribute(part, "unix:mode", NOFOLLOW_LINKS);
            // Many systems give each user a group, and let it write all folders that the user makes.
            int forbidden = part.equals(folder) ? GROUP_WRITES | ALL_WRITE : (mode & STICKY) == 0 ? ALL_WRITE : 0;
            if ((owner != user && owner != 0) || (mode & forbidden) != 0) {
                throw new IOException("another user can write to " + part);
            }
        }
        return folder;
    }

    private static int effectiveUser() throws IOException {
        for (String line : new String(Files.readAllBytes(Path.of("/proc/self/status")), "UTF-8").split("\n")) {
            if (line.startsWith("Uid:")) return Integer.parseUnsignedInt(line.split("\t")[2]);
        }
        throw new IOException("/proc/self/status names no user");
    }

    private static boolean isWhole(Path library, long size) throws IOException {
        return Files.isRegularFile(library, NOFOLLOW_LINKS) && Files.size(library) == size;
    }

    private void unpack(Path library, long size) throws IOException {
        Path draft = library.resolveSibling(DRAFT + UUID.randomUUID());
        try {
            write(library.getFileName().toString(), draft, size);
            // The time is part of the keys of cached kernels, which should outlast this copy.
            Files.setLastModifiedTime(draft, FileTime.fromMillis(0));
            Files.move(draft, library, StandardCopyOption.ATOMIC_MOVE);
        } catch (NoSuchFileException swept) {
            if (!isWhole(library, size)) throw swept;
        } finally {
            Files.deleteIfExists(draft);
        }
        // Their writers were killed, or are slower and will find the library in place.
        try (DirectoryStream<Path> drafts = Files.newDirectoryStream(library.getParent(), DRAFT + "*")) {
            for (Path other : drafts) Files.deleteIfExists(other);
        }
    }

    private void write(String name, Path file, long size) throws IOException {
        try (InputStream contents = open(name);
                FileChannel out = FileChannel.open(file, Set.of(CREATE_NEW, WRITE), Folders.PRIVATE)) {
            if (contents.transferTo(Channels.newOutputStream(out)) != size) {
                throw new IOException(resources + name + " is damaged");
            }
            out.force(false);
        }
    }
}
