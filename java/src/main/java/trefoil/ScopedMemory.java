package trefoil;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Memory of a {@link Locale}, which lasts until it is closed. */
public final class ScopedMemory implements AutoCloseable {
    private final long handle;
    /** All views refer to this, so the address stays valid for as long as any is left. Null once closed. */
    private ByteBuffer whole;

    ScopedMemory(long handle) {
        this.handle = handle;
        whole = Native.buffer(handle);
        Handles.freeWith(whole, handle);
    }

    /**
     * Gives a view of all of it. Once this is closed, the view holds unspecified bytes.
     *
     * @return a new view, in the machine's own byte order
     * @throws IllegalStateException if this is closed
     */
    public synchronized ByteBuffer buffer() {
        if (whole == null) throw new IllegalStateException("this memory is closed");
        return whole.duplicate().order(ByteOrder.nativeOrder());
    }

    /** Gives the memory back. Closing again does nothing. */
    @Override
    public synchronized void close() {
        if (whole != null) Native.closeMemory(handle);
        Reference.reachabilityFence(whole);
        whole = null;
    }
}
