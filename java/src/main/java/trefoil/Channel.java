package trefoil;

import java.lang.ref.Reference;
import java.nio.LongBuffer;
import java.util.Objects;

/**
 * A queue with one sender and one receiver. Each may be a thread, a task, or a program on a device.
 *
 * <pre>{@code
 * static void keepOdd(Channel<Integer> items, Channel<Integer> matches) {
 *     for (Integer item; (item = items.receive()) != null; ) {
 *         if (item % 2 != 0) matches.send(item);
 *     }
 *     matches.close();
 * }
 * }</pre>
 *
 * <p>Tasks that use channels all run at once. On an FPGA the queue is hardware, and may hold more. GPUs have no
 * channels. A program's exception closes the ends that it uses.
 *
 * @param <T> a box, or a record of primitives, boxes and such records
 */
public final class Channel<T> {
    private static final int DONE = 1;
    private static final int AGAIN = 2;

    /** The native library reads this. */
    private final long handle;

    private final Class<T> item;
    private final Items items;
    /** Guards {@link #isBroken}. A user may lock the channel itself. */
    private final Object lock = new Object();
    /** Whether an exception has closed it. */
    private boolean isBroken;

    Channel(Class<T> item, long handle) {
        this.handle = handle;
        Handles.freeWith(this, handle);
        this.item = item;
        items = Items.of(item);
    }

    /**
     * Makes a channel, on the host or in a program.
     *
     * @param <T> the items' type
     * @param item their class, such as {@code Integer.class}
     * @param capacity how many items it holds before the sender has to wait
     * @return the channel
     * @throws IllegalArgumentException if the capacity is below 1, or such items cannot travel
     */
    public static <T> Channel<T> of(Class<T> item, int capacity) {
        check(item, capacity);
        NativeLibrary.load();
        return new Channel<>(item, Native.newPipe(capacity));
    }

    static void check(Class<?> item, int capacity) {
        if (item.isPrimitive()) throw new IllegalArgumentException("a channel of `" + item + "` takes its box's class");
        Items.of(item);
        if (capacity < 1) throw new IllegalArgumentException("a channel's capacity must be at least 1");
    }

    /**
     * Waits for room, and sends an item.
     *
     * @param value the item
     * @return false once the channel is closed or cancelled
     * @throws java.util.concurrent.CancellationException if it waits, and the thread is interrupted or another task of
     *     its scope has failed
     */
    public boolean send(T value) {
        long[] words = items.takeApart(item.cast(Objects.requireNonNull(value, Items.IS_NULL)));
        try {
            int answer;
            while ((answer = Native.send(handle, words)) == AGAIN) Crew.checkWait();
            if (answer != DONE) Crew.noteEnd(this);
            return answer == DONE;
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /**
     * Waits for the next item.
     *
     * @return the item, or null once the channel is closed and empty, or cancelled
     * @throws java.util.concurrent.CancellationException as for {@link #send}
     */
    public T receive() {
        long[] words = new long[items.words];
        try {
            int answer;
            while ((answer = Native.receive(handle, words)) == AGAIN) Crew.checkWait();
            if (answer != DONE) Crew.noteEnd(this);
            return answer == DONE ? item.cast(items.putTogether(LongBuffer.wrap(words))) : null;
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Says, for the sender, that no more items will come. */
    public void close() {
        closeEnd(false);
    }

    /** Says, for the receiver, that no more items are wanted. */
    public void cancel() {
        closeEnd(true);
    }

    /** Closes it, because a thread has failed. */
    void breakOff() {
        synchronized (lock) {
            isBroken |= closeEnd(false);
        }
    }

    /** Takes note that a program which holds it has failed. */
    void noteFault() {
        synchronized (lock) {
            isBroken = true;
        }
    }

    boolean isBroken() {
        synchronized (lock) {
            return isBroken;
        }
    }

    /** The native library calls this for each channel that a program holds. It gives the items' internal name. */
    private String lend() {
        Crew.Call.hold(this);
        return item.getName().replace('.', '/');
    }

    /** Says whether both ends were open. */
    private boolean closeEnd(boolean isReceiver) {
        try {
            return Native.closeEnd(handle, isReceiver);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    @Override
    public String toString() {
        return "Channel[" + item.getName() + "]";
    }
}
