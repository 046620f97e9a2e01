package trefoil;

/** A kind of device, and whether this machine has it. */
public final class Listing {
    private final String kind;
    private final String summary;
    private final boolean ready;
    private final String details;

    Listing(String kind, String summary, boolean ready, String details) {
        this.kind = kind;
        this.summary = summary;
        this.ready = ready;
        this.details = details;
    }

    /** {@return what {@link Device#open} calls it, such as {@code cuda}} */
    public String kind() {
        return kind;
    }

    /** {@return what it is, in a few words} */
    public String summary() {
        return summary;
    }

    /** {@return whether it can be opened} */
    public boolean isReady() {
        return ready;
    }

    /** {@return a line for each device that is here, or else what to install} */
    public String details() {
        return details;
    }

    @Override
    public String toString() {
        return kind + (ready ? " (ready): " : " (missing): ") + details;
    }
}
