package trefoil;

import java.nio.ByteBuffer;

/** The functions of {@code crates/bindings/jni}. {@link NativeLibrary#load} comes before any of them. */
final class Native {
    private Native() {}

    static native boolean hasLlvm();

    /** Names a folder with a libLLVM, for when the machine has no other. */
    static native void offerLlvm(String folder);

    static native Listing[] list();

    static native long open(String name);

    static native String name(long device);

    static native long[] stats(long device);

    static native int rank(long device);

    static native int ranks(long device);

    static native boolean takesLocale(long device, String name);

    /** Makes later calls fail. The handle stays valid until {@link #freeDevice}. */
    static native void close(long device);

    static native void freeDevice(long device);

    /** Takes the next line that a device has printed, or null. */
    static native String nextLine(long lines);

    static native long newProgram(boolean returns);

    static native void freeProgram(long program);

    static native Object run(long device, long program, Object instance);

    static native String ir(long program, Object instance);

    static native long keep(long device, Object[] arrays);

    static native void sync(long kept);

    static native void upload(long kept);

    /** Copies the arrays out, and frees the handle even if that fails. */
    static native void release(long kept);

    static native long newPipe(int capacity);

    static native long connect(long device, int sender, int receiver, int capacity);

    /** Gives 0 if the channel is closed, 1 if the item has gone, and 2 after a short wait in vain. */
    static native int send(long pipe, long[] words);

    /** Answers as {@link #send} does. */
    static native int receive(long pipe, long[] words);

    /** Says whether both ends were open. */
    static native boolean closeEnd(long pipe, boolean isReceiver);

    static native void freePipe(long pipe);

    /** Takes the names and the descriptors of a record's fields. */
    static native long newMould(Class<?> type, String[] names, String[] descriptors);

    /** Makes a record without its constructor. Each field is at its position in one of the arrays. */
    static native Object assemble(long mould, Class<?> type, long[] numbers, Object[] references);

    static native void freeMould(long mould);

    static native Place machine();

    static native long openSite(String name);

    static native void bindThread(long site);

    static native void freeSite(long site);

    static native long allocate(long site, int bytes);

    static native ByteBuffer buffer(long memory);

    /** Gives the pages back. The buffer stays safe to use until {@link #freeMemory}. */
    static native void closeMemory(long memory);

    static native void freeMemory(long memory);
}
