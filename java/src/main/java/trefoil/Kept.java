package trefoil;

/**
 * Arrays that stay on a device, from {@link Device#keep(Object, Object...)}.
 *
 * <p>The device's copy is the real one, on every kind of device alike. Programs read and write that, and
 * the arrays in Java's heap change only by {@link #sync} and {@link #close}.
 */
public final class Kept implements AutoCloseable {
    private final Device device;
    /** Zero once closed. */
    private long handle;

    Kept(Device device, long handle) {
        this.device = device;
        this.handle = handle;
    }

    /**
     * Copies the device's contents into the arrays.
     *
     * @throws IllegalStateException if this is closed
     */
    public synchronized void sync() {
        Native.sync(openHandle());
    }

    /**
     * Copies the arrays' contents to the device.
     *
     * @throws IllegalStateException if this is closed
     */
    public synchronized void upload() {
        Native.upload(openHandle());
    }

    /** Copies the device's contents into the arrays, and frees its memory. Closing again does nothing. */
    @Override
    public synchronized void close() {
        long open = handle;
        if (open != 0) {
            handle = 0;
            device.forget(this);
            Native.release(open);
        }
    }

    private long openHandle() {
        if (handle == 0) throw new IllegalStateException("these arrays are no longer kept");
        return handle;
    }
}
