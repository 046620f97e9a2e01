package trefoil;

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
}
