package trefoil;

import java.lang.ref.Reference;
import java.util.Objects;

/**
 * Threads and memory that stay together in one {@link Place}.
 *
 * <pre>{@code
 * Locale locale = new Locale(Platform.machine().children().get(0));
 * try (ScopedMemory memory = locale.createMemory(1 << 20)) {
 *     Thread thread = locale.createThread(() -> search(memory.buffer()));
 *     thread.start();
 *     thread.join();
 * }
 * }</pre>
 */
public class Locale {
    private final long site;

    /**
     * Makes a locale in a part of the processor.
     *
     * @param place the machine, or a node, a cache or a core
     * @throws IllegalArgumentException if it is an accelerator
     */
    public Locale(Place place) {
        this(place.device());
    }

    /**
     * Makes a locale with a reservation.
     *
     * @param reservation {@code cpu}, with the keys {@code node}, {@code cores} and {@code memory}, as in
     *     {@code cpu,node=0,memory=1GiB}
     * @throws IllegalArgumentException if it is malformed, or names what this process does not have
     */
    @SuppressWarnings("this-escape")
    public Locale(String reservation) {
        Objects.requireNonNull(reservation, "reservation");
        NativeLibrary.load();
        site = Native.openSite(reservation);
        Handles.freeWith(this, site);
    }

    /**
     * Makes a thread that runs only on the locale's cores, as do those that it starts.
     *
     * @param work what it does
     * @return the thread, which has not started
     */
    public final Thread createThread(Runnable work) {
        Objects.requireNonNull(work, "work");
        return new Thread(() -> {
            Native.bindThread(site);
            Reference.reachabilityFence(this);
            work.run();
        });
    }

    /**
     * Takes memory from the locale's nodes, outside Java's heap.
     *
     * @param bytes its size
     * @return zeros, which count against the locale's cap until they are closed
     * @throws OutOfMemoryError if they would pass that
     */
    public final ScopedMemory createMemory(int bytes) {
        if (bytes < 0) throw new IllegalArgumentException("memory cannot have " + bytes + " bytes");
        try {
            return new ScopedMemory(Native.allocate(site, bytes));
        } finally {
            Reference.reachabilityFence(this);
        }
    }
}
