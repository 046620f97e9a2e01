package trefoil.language;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** The arrays of one run of a test's program. Each run gets the same numbers. */
final class Data {
    final List<Object> arrays = new ArrayList<>();
    private final Random random = new Random(1);

    /** Has an array compared after the run. */
    <T> T of(T array) {
        arrays.add(array);
        return array;
    }

    /** From -100 up to 100. */
    int[] ints(int length) {
        return of(random.ints(length, -100, 100).toArray());
    }

    /** Whole numbers, so that sums do not depend on their order. */
    float[] floats(int length) {
        return of(row(length));
    }

    float[][] matrix(int rows, int columns) {
        float[][] matrix = new float[rows][];
        for (int i = 0; i < rows; i++) matrix[i] = row(columns);
        return of(matrix);
    }

    byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return of(bytes);
    }

    float[] row(int length) {
        float[] row = new float[length];
        for (int i = 0; i < length; i++) row[i] = random.nextInt(19) - 9;
        return row;
    }
}
