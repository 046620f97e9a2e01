package trefoil;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A locale whose threads and arrays are all made at the start, so that they can become a circuit.
 *
 * <pre>{@code
 * class Squares extends AcceleratableLocale {
 *     int[] table;
 *
 *     Squares() { super("squares"); }
 *
 *     protected void initialise() {
 *         table = addArray(new int[1000]);
 *         addThread(() -> { for (int i = 0; i < table.length; i++) table[i] = i * i; });
 *     }
 * }
 * }</pre>
 *
 * <p>Its {@link Platform} decides whether it goes to hardware, or runs as ordinary threads. Its memory is private: the
 * host uses {@link #read} and {@link #write}, and other locales use {@linkplain Channel channels}.
 */
public abstract class AcceleratableLocale extends Locale {
    private final String name;
    private final List<Device.Program> threads = new ArrayList<>();
    /** Each with its copy in hardware, if it has one. All ranks of {@code mpi} must make those in one order. */
    private final Map<Object, Kept> arrays = new LinkedHashMap<>();
    private Platform platform;
    private boolean isInitialising;
    private boolean isInHardware;

    /**
     * Makes a locale that may use all of the processor if it runs in software.
     *
     * @param name what platform descriptions and reports call it
     */
    protected AcceleratableLocale(String name) {
        this(name, "cpu");
    }

    /**
     * Makes a locale with a reservation for when it runs in software.
     *
     * @param name what platform descriptions and reports call it
     * @param reservation as for {@link Locale#Locale(String)}
     */
    protected AcceleratableLocale(String name, String reservation) {
        super(reservation);
        this.name = Objects.requireNonNull(name, "name");
    }

    /** Makes the locale's threads and arrays. It may be any Java, and runs once, as the locale joins a platform. */
    protected abstract void initialise();

    /**
     * Adds a thread, which starts when the platform does. In hardware it must be what {@link Device#run} takes.
     *
     * @param thread what it does
     * @throws IllegalStateException outside {@link #initialise}
     */
    protected final void addThread(Device.Program thread) {
        checkInitialising();
        threads.add(Objects.requireNonNull(thread, "thread"));
    }

    /**
     * Puts an array into the locale's memory, with what it holds when {@link #initialise} ends.
     *
     * @param <A> its type
     * @param array an array of primitives
     * @return the same array, for the locale's threads
     * @throws IllegalStateException outside {@link #initialise}
     */
    protected final <A> A addArray(A array) {
        checkInitialising();
        Class<?> element = array.getClass().getComponentType();
        if (element == null || !element.isPrimitive()) {
            throw new IllegalArgumentException("a locale's memory holds arrays of primitives, not a "
                    + array.getClass().getTypeName());
        }
        arrays.put(array, null);
        return array;
    }

    /** {@return what platform descriptions and reports call it} */
    public final String name() {
        return name;
    }

    /** {@return whether its platform has put it on its device} */
    public final boolean isInHardware() {
        return isInHardware;
    }

    /**
     * Copies from the locale's memory, while its platform is not running.
     *
     * @param <A> the arrays' type
     * @param array one of the locale's
     * @param start the first element to copy
     * @param to what to fill
     * @return {@code to}
     */
    public final <A> A read(A array, int start, A to) {
        synchronized (platform()) {
            Kept kept = reach(array);
            if (kept != null) kept.sync();
            System.arraycopy(array, start, to, 0, Array.getLength(to));
            return to;
        }
    }

    /**
     * Copies into the locale's memory, while its platform is not running.
     *
     * @param <A> the arrays' type
     * @param array one of the locale's
     * @param start the first element to overwrite
     * @param from the values
     */
    public final <A> void write(A array, int start, A from) {
        synchronized (platform()) {
            Kept kept = reach(array);
            if (kept != null && Array.getLength(from) < Array.getLength(array)) kept.sync();
            System.arraycopy(from, 0, array, start, Array.getLength(from));
            if (kept != null) kept.upload();
        }
    }

    private Platform platform() {
        if (platform == null) throw new IllegalStateException("the locale `" + name + "` has joined no platform");
        return platform;
    }

    private Kept reach(Object array) {
        platform.checkIdle();
        if (!arrays.containsKey(array)) throw new IllegalArgumentException("`" + name + "` has no such array");
        return arrays.get(array);
    }

    private void checkInitialising() {
        if (!isInitialising) throw new IllegalStateException("only `initialise` adds threads and arrays to a locale");
    }

    /** The device is null for software. */
    final void join(Platform joined, Device device) {
        if (platform != null) throw new IllegalStateException("`" + name + "` has joined a platform already");
        platform = joined;
        isInitialising = true;
        try {
            initialise();
        } finally {
            isInitialising = false;
        }
        isInHardware = device != null;
        if (isInHardware) arrays.replaceAll((array, none) -> device.keep(array));
    }

    final List<Device.Program> threads() {
        return threads;
    }
}
