package trefoil;

/**
 * Trefoil cannot run a program, and says why. Where the cause has a source line, that is on top of the
 * stack trace.
 *
 * <p>A program's own faults are not of this class. They are the exceptions that plain Java would throw.
 */
public final class KernelException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The causes. Later versions may add more. */
    public enum Kind {
        /** A construct that Trefoil does not take. The message says what to write instead. */
        UNSUPPORTED,
        /** Iterations of a {@link Parallel} loop touch the same element. */
        RACE,
        /** A device, driver or library is missing. The message says what to install. */
        UNAVAILABLE,
        /** A defect in Trefoil. */
        INTERNAL
    }

    /** The cause. */
    private final Kind kind;

    KernelException(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }

    /** {@return the cause} */
    public Kind kind() {
        return kind;
    }
}
