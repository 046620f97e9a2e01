package trefoil;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Runs {@linkplain AcceleratableLocale locales}: some together on one device, and the rest as ordinary threads.
 *
 * <pre>{@code
 * try (Platform platform = Platform.open("fpga,platform=board.toml")) {
 *     Channel<Integer> items = platform.createChannel(Integer.class, 64);
 *     platform.add(new Filter(items));
 *     platform.start();
 *     for (int item : data) items.send(item);
 *     items.close();
 *     platform.join();
 * }
 * }</pre>
 */
public final class Platform implements AutoCloseable {
    /** Null if all is software. */
    private final Device device;
    private final List<AcceleratableLocale> locales = new ArrayList<>();
    private final List<Channel<?>> channels = new CopyOnWriteArrayList<>();
    /** Null unless it is running. */
    private Crew crew;
    private boolean isClosed;

    private Platform(Device device) {
        this.device = device;
    }

    /**
     * Finds the parts of this machine, which loads the drivers of its accelerators.
     *
     * @return the nodes, caches and cores that this process may use, and the accelerators
     */
    public static Place machine() {
        NativeLibrary.load();
        return Native.machine();
    }

    /** {@return a platform on which all locales run as ordinary threads} */
    public static Platform software() {
        return new Platform(null);
    }

    /**
     * Opens a platform with a device. On {@code fpga}, the key {@code locales} of the platform's description says which
     * locales go there. Without that key all do, as on {@code cpu} and {@code interp}.
     *
     * @param device as for {@link Device#open}
     * @return the platform
     */
    public static Platform open(String device) {
        return new Platform(Device.open(device));
    }

    /** {@return the device, for its totals} */
    public Optional<Device> device() {
        return Optional.ofNullable(device);
    }

    /**
     * Makes a channel as {@link Channel#of} does. If a thread of any locale fails, it is closed, so that nobody waits.
     *
     * @param <T> the items' type
     * @param item their class
     * @param capacity how many it holds
     * @return the channel
     */
    public <T> Channel<T> createChannel(Class<T> item, int capacity) {
        Channel<T> channel = Channel.of(item, capacity);
        channels.add(channel);
        return channel;
    }

    /**
     * Runs a locale's {@code initialise}, and gives it its memory.
     *
     * @param <L> its class
     * @param locale one whose name no other here has
     * @return the same locale
     * @throws IllegalStateException if this is running, or the locale has joined a platform before
     */
    public synchronized <L extends AcceleratableLocale> L add(L locale) {
        checkIdle();
        if (locales.stream().anyMatch(other -> other != locale && other.name().equalsIgnoreCase(locale.name()))) {
            throw new IllegalArgumentException("the platform has a locale `" + locale.name() + "` already");
        }
        locale.join(this, device != null && device.takesLocale(locale.name()) ? device : null);
        locales.add(locale);
        return locale;
    }

    /**
     * Starts the threads of all locales. After {@link #join} they may start again, with their memory as it is.
     *
     * @throws IllegalStateException if this is running
     */
    public synchronized void start() {
        checkIdle();
        crew = new Crew(() -> channels.forEach(Channel::breakOff));
        List<AcceleratableLocale> accelerated = new ArrayList<>();
        for (AcceleratableLocale locale : locales) {
            if (!locale.isInHardware()) {
                locale.threads().forEach(thread -> crew.start(thread::run, locale::createThread));
            } else if (!locale.threads().isEmpty()) {
                accelerated.add(locale);
            }
        }
        if (!accelerated.isEmpty()) crew.start(() -> device.run(Ensemble.of(accelerated)), Thread::new);
    }

    /** Waits until all threads have ended. It throws what one of them has thrown, or a {@link KernelException}. */
    public void join() {
        Crew running;
        synchronized (this) {
            running = crew;
        }
        try {
            if (running != null) running.join();
        } finally {
            synchronized (this) {
                if (crew == running) crew = null;
            }
        }
    }

    /**
     * Closes the platform's channels, {@linkplain #join joins} its threads, and frees its device. A channel between two
     * threads on an FPGA lies on the chip, where only they can close it.
     */
    @Override
    public void close() {
        synchronized (this) {
            isClosed = true;
        }
        channels.forEach(Channel::close);
        try {
            join();
        } finally {
            if (device != null) device.close();
        }
    }

    synchronized void checkIdle() {
        if (isClosed) throw new IllegalStateException("the platform is closed");
        if (crew != null) throw new IllegalStateException("the platform is running; call `join` first");
    }
}
