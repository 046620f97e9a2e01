package trefoil;

import java.util.Arrays;
import java.util.List;

/** A part of this machine: a node of a tree, whose root is {@link Platform#machine}. */
public final class Place {
    /** What a place is. Later versions may have more kinds. */
    public enum Kind {
        /** The root. */
        MACHINE,
        /** A NUMA node: memory, with the cores that are nearest to it. */
        NODE,
        /** A cache for data. Its name gives its level, as in {@code L2}. */
        CACHE,
        /** A core, with its hardware threads. */
        CORE,
        /** A GPU, or another device that is no part of the processor. */
        ACCELERATOR
    }

    private final Kind kind;
    private final String name;
    private final String device;
    private final List<Integer> cpus;
    private final List<Place> children;
    private final long bytes;

    Place(String kind, String name, String device, long[] cpus, Place[] children, long bytes) {
        this.kind = Kind.valueOf(kind);
        this.name = name;
        this.device = device;
        this.cpus = Arrays.stream(cpus).mapToObj(cpu -> (int) cpu).toList();
        this.children = List.of(children);
        this.bytes = bytes;
    }

    /** {@return what it is} */
    public Kind kind() {
        return kind;
    }

    /** {@return what people call it, such as {@code node 0}} */
    public String name() {
        return name;
    }

    /** {@return the string for {@link Device#open} or a {@link Locale} that keeps to it; more keys may follow} */
    public String device() {
        return device;
    }

    /** {@return the system's numbers of its hardware threads, in rising order} */
    public List<Integer> cpus() {
        return cpus;
    }

    /** {@return the places within it} */
    public List<Place> children() {
        return children;
    }

    /** {@return the size of its memory or cache; 0 for a core, and where it is unknown} */
    public long bytes() {
        return bytes;
    }

    @Override
    public String toString() {
        return name;
    }
}
