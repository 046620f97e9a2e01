package yardstick;

import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import trefoil.Device;
import trefoil.Kept;

/** A workload's call with its arrays. The outputs have one length, and count as one array. */
record Problem(Device.Program program, List<Object> inputs, List<Object> outputs) {
    private static final int SAMPLES = 1024;

    Kept keepOn(Device device) {
        Object[] arrays = Stream.concat(inputs.stream(), outputs.stream()).toArray();
        return device.keep(arrays[0], Arrays.copyOfRange(arrays, 1, arrays.length));
    }

    /** Fills the outputs with ones, so that a call which skips elements or relies on zeros gives a wrong answer. */
    void spoilOutputs() {
        for (Object output : outputs) {
            if (output instanceof float[] floats) Arrays.fill(floats, 1);
            else if (output instanceof int[] ints) Arrays.fill(ints, 1);
            else Arrays.fill((byte[]) output, (byte) 1);
        }
    }

    double[] wholeOutput() {
        return IntStream.range(0, outputLength()).mapToDouble(this::output).toArray();
    }

    /** Values from scattered positions of the output. */
    double[] sample() {
        return IntStream.rangeClosed(1, SAMPLES)
                .mapToDouble(k -> output(Integer.remainderUnsigned(Kernels.mix(k), outputLength())))
                .toArray();
    }

    private int outputLength() {
        return outputs.size() * Array.getLength(outputs.get(0));
    }

    private double output(int position) {
        int length = Array.getLength(outputs.get(0));
        Object array = outputs.get(position / length);
        int index = position % length;
        return array instanceof byte[] bytes ? Byte.toUnsignedInt(bytes[index]) : Array.getDouble(array, index);
    }
}
