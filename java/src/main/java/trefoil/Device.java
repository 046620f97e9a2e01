package trefoil;

import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * A place to run plain Java methods: all cores of the processor, a GPU, or the best of those.
 *
 * <pre>{@code
 * static void saxpy(float a, float[] x, float[] y) {
 *     for (@Parallel int i = 0; i < y.length; i++) y[i] += a * x[i];
 * }
 *
 * try (Device device = Device.open("auto")) {
 *     device.run(() -> saxpy(2.5f, x, y));
 * }
 * }</pre>
 *
 * <p>The lambda is the program. It is compiled at its first call, with all that it calls. What it captures,
 * and the fields that it reads, are read at each call. Any number of threads may use one device at once.
 */
public final class Device implements AutoCloseable {
    /** A program without a result. It is serializable because only such a lambda tells its method. */
    @FunctionalInterface
    public interface Program extends Serializable {
        /** The program, as plain Java. */
        void run();
    }

    /**
     * A program with a result.
     *
     * @param <T> a boxed primitive, or a record or other immutable value without arrays
     */
    @FunctionalInterface
    public interface Computation<T> extends Serializable {
        /** {@return the program's result, by plain Java} */
        T call();
    }

    private final String name;
    private final long handle;
    /** Guards itself and {@link #closed}. All ranks of {@code mpi} must close these in one order. */
    private final Set<Kept> kept = new LinkedHashSet<>();

    private boolean closed;

    private Device(long handle) {
        this.handle = handle;
        Handles.freeWith(this, handle);
        name = Native.name(handle);
    }

    /**
     * Opens a new device, with threads, memory and totals of its own.
     *
     * @param name {@code KIND[:INDEX][,KEY=VALUE]...}, such as {@code auto}, {@code cuda:1},
     *     {@code opencl}, {@code cpu,threads=4,math=fast}, or {@code interp}, which finds races
     * @return the device
     * @throws IllegalArgumentException if the name is malformed
     * @throws KernelException if this machine lacks the device
     */
    public static Device open(String name) {
        Objects.requireNonNull(name, "name");
        NativeLibrary.load();
        return new Device(Native.open(name));
    }

    /**
     * Tries each kind of device, which loads its libraries.
     *
     * @return what this machine has, and what to install for the rest
     */
    public static List<Listing> list() {
        NativeLibrary.load();
        return List.of(Native.list());
    }

    /** {@return the device string of what was opened} */
    public String name() {
        return name;
    }

    /**
     * Runs a program, and returns when its arrays hold the results.
     *
     * <p>A fault is thrown as the exception that plain Java would meet first. The arrays that the program
     * writes then hold unspecified values, and the device goes on working.
     *
     * @param program a lambda, a method reference, or an object
     * @throws KernelException if the program is outside what Trefoil takes, or has a race
     * @throws OutOfMemoryError if the device's memory, or its cap, is too small
     * @throws IllegalStateException if this device is closed, or another keeps one of the arrays
     */
    public void run(Program program) {
        execute(program, false);
    }

    /**
     * Runs a program as {@link #run} does, and returns its result.
     *
     * @param <T> the result's type
     * @param program a lambda, a method reference, or an object
     * @return what the program returns
     */
    @SuppressWarnings("unchecked")
    public <T> T call(Computation<T> program) {
        return (T) execute(program, true);
    }

    /**
     * Copies arrays to the device, where they stay until the result is closed.
     *
     * @param first an array of any type; one of several dimensions is kept with all its rows
     * @param rest more arrays
     * @return what copies them back
     * @throws IllegalArgumentException if one is no array
     * @throws IllegalStateException if one is kept already, on any device, or this device is closed
     * @throws OutOfMemoryError if the device's memory, or its cap, is too small
     */
    public Kept keep(Object first, Object... rest) {
        // Java passes a lone `Point[]` as `rest` itself, which then has that class.
        Object[] others = rest.getClass() == Object[].class ? rest : new Object[] {rest};
        Object[] arrays = new Object[1 + others.length];
        arrays[0] = first;
        System.arraycopy(others, 0, arrays, 1, others.length);
        for (Object array : arrays) {
            Class<?> type = Objects.requireNonNull(array, "an array to keep is null").getClass();
            if (!type.isArray()) throw new IllegalArgumentException("only arrays are kept, not a " + type.getName());
        }
        synchronized (kept) {
            Kept added = new Kept(this, Native.keep(handle, arrays));
            kept.add(added);
            return added;
        }
    }

    /**
     * Keeps two arrays, as {@link #keep(Object, Object...)} does. It spares the warning that javac gives where a
     * matrix could be all of the variable arguments.
     *
     * @param first an array of any type
     * @param matrix an array of several dimensions
     * @return what copies them back
     */
    public Kept keep(Object first, Cloneable[] matrix) {
        return keep(first, new Object[] {matrix});
    }

    /** {@return the totals since the device was opened} */
    public Stats stats() {
        try {
            return new Stats(Native.stats(handle));
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** {@return which of the processes that make up an {@code mpi} device this is, from 0; on other devices 0} */
    public int rank() {
        try {
            return Native.rank(handle);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** {@return how many processes make up an {@code mpi} device; on other devices 1} */
    public int ranks() {
        try {
            return Native.ranks(handle);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /**
     * Makes a channel from one rank to another. All ranks call this. One sends and closes, and one receives.
     *
     * @param <T> the items' type
     * @param sender the rank that sends
     * @param receiver the rank that receives
     * @param item as for {@link Channel#of}
     * @param capacity as for {@link Channel#of}
     * @return the channel, on those two ranks
     * @throws IllegalArgumentException if there is no such rank
     */
    public <T> Optional<Channel<T>> channelBetween(int sender, int receiver, Class<T> item, int capacity) {
        Channel.check(item, capacity);
        for (int end : new int[] {sender, receiver}) {
            if (end < 0 || end >= ranks()) {
                throw new IllegalArgumentException("there is no rank " + end + ": `" + name + "` has " + ranks());
            }
        }
        Channel<T> channel = new Channel<>(item, Native.connect(handle, sender, receiver, capacity));
        return rank() == sender || rank() == receiver ? Optional.of(channel) : Optional.empty();
    }

    /**
     * Translates a program without running it.
     *
     * @param program a lambda, a method reference, or an object
     * @return its intermediate representation, as text
     * @throws KernelException if the program is outside what Trefoil takes
     */
    public String ir(Program program) {
        return Native.ir(Handles.ofProgram(program, false), program);
    }

    /**
     * Closes all that is still kept, and frees the device once its running calls have ended. Closing again
     * does nothing.
     */
    @Override
    public void close() {
        List<Kept> open;
        synchronized (kept) {
            if (closed) return;
            closed = true;
            Native.close(handle);
            open = new ArrayList<>(kept);
        }
        for (Kept arrays : open) arrays.close();
    }

    @Override
    public String toString() {
        return "Device[" + name + "]";
    }

    boolean takesLocale(String locale) {
        try {
            return Native.takesLocale(handle, locale);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    void forget(Kept arrays) {
        synchronized (kept) {
            kept.remove(arrays);
        }
    }

    private Object execute(Object program, boolean returns) {
        Crew.Call call = Crew.Call.begin();
        boolean hasThrown = true;
        try {
            Object result = Native.run(handle, Handles.ofProgram(program, returns), program);
            hasThrown = false;
            return result;
        } finally {
            if (call != null) call.end(hasThrown);
            Reference.reachabilityFence(this);
        }
    }
}
