package trefoil;

/** A device's totals since it was opened. */
public final class Stats {
    private final long[] totals;

    Stats(long[] totals) {
        this.totals = totals;
    }

    /** {@return the programs made ready to run, from the disk cache or not} */
    public long compiles() {
        return totals[0];
    }

    /** {@return the kernels started, at least one for each call} */
    public long launches() {
        return totals[1];
    }

    /** {@return the bytes copied into the device's memory} */
    public long bytesToDevice() {
        return totals[2];
    }

    /** {@return the bytes copied out of the device's memory} */
    public long bytesToHost() {
        return totals[3];
    }

    /** {@return the most that kept arrays and temporaries held at once} */
    public long peakBytes() {
        return totals[4];
    }

    /** {@return the clock cycles, on hardware that counts them} */
    public long cycles() {
        return totals[5];
    }

    /** {@return the bytes that this rank of {@code mpi} has sent to others} */
    public long bytesToRanks() {
        return totals[6];
    }

    /** {@return the instructions that {@code simd} has issued} */
    public long instructions() {
        return totals[7];
    }

    @Override
    public String toString() {
        return "Stats[compiles=" + compiles() + ", launches=" + launches() + ", bytesToDevice=" + bytesToDevice()
                + ", bytesToHost=" + bytesToHost() + ", peakBytes=" + peakBytes() + ", cycles=" + cycles()
                + ", bytesToRanks=" + bytesToRanks() + ", instructions=" + instructions() + "]";
    }
}
