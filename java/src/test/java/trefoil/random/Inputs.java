package trefoil.random;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;

/** The arguments of one run. Equal numbers give equal but separate arguments. Generated callers draw from it. */
public final class Inputs {
    private final Dice dice;
    /** Usually arrays are of one length, as in real programs, and then loops over several stay in bounds. */
    private final int usualLength;

    private final List<Object> arrays = new ArrayList<>();
    private final List<Object> drawn = new ArrayList<>();

    Inputs(long seed, int number) {
        dice = new Dice(new Dice(seed).bits() + number);
        usualLength = dice.percent(30) ? dice.between(17, 70) : dice.between(ArrayCode.MIN_LENGTH, 16);
    }

    public long[] output() {
        return observed(new long[1]);
    }

    public long salt() {
        long salt = dice.bits();
        drawn.add(salt);
        return salt;
    }

    public Object scalar(Type type) {
        Object value = Samples.value(dice, type);
        drawn.add(value);
        return value;
    }

    /** A new array, or one that was drawn before. */
    public Object array(Type type) {
        Object array = dice.below(250) == 0 ? filled(type, dice.below(2)) : row(type, usualLength, 20);
        drawn.add(array);
        return array;
    }

    /** Rectangular, or jagged with rows that may be shared or null. */
    public Object matrix(Type type) {
        Object[] rows = (Object[]) Array.newInstance(type.primitive, dice.between(ArrayCode.MIN_LENGTH, 6), 0);
        boolean jagged = dice.percent(50);
        int width = dice.between(ArrayCode.MIN_LENGTH, 9);
        for (int i = 0; i < rows.length; i++) rows[i] = jagged ? row(type, width + i, 25) : filled(type, width);
        if (jagged && dice.percent(25)) rows[dice.below(rows.length)] = null;
        drawn.add(rows);
        return observed(rows);
    }

    public <T> T[] objects(T[] array, Supplier<T> element) {
        for (int i = 0; i < array.length; i++) array[i] = valid(element);
        return observed(array);
    }

    /** Draws again while a constructor rejects its arguments. */
    public <T> T valid(Supplier<T> constructor) {
        for (int tries = 1; ; tries++) {
            try {
                return constructor.get();
            } catch (RuntimeException rejected) {
                if (tries == 100) throw rejected;
            }
        }
    }

    /** Every array that a run can reach. */
    List<Object> arrays() {
        return arrays;
    }

    /** The values in the order drawn, with a number for each array that shows which are the same. */
    String describe() {
        StringBuilder text = new StringBuilder();
        for (Object value : drawn) {
            text.append("  ").append(arrays.contains(value) ? "array " + arrays.indexOf(value) + " " : "");
            if (value instanceof Object[] rows) {
                text.append("of arrays ").append(Arrays.stream(rows).map(arrays::indexOf).toList()).append(' ');
            }
            text.append(Outcome.render(value)).append('\n');
        }
        return text.toString();
    }

    private Object row(Type type, int length, int sharedPercent) {
        // The first array is the output, which stays apart.
        List<Object> earlier =
                arrays.stream().skip(1).filter(a -> a.getClass().componentType() == type.primitive).toList();
        if (!earlier.isEmpty() && dice.percent(sharedPercent)) return dice.pick(earlier);
        return filled(type, dice.percent(75) ? length : dice.between(ArrayCode.MIN_LENGTH, 20));
    }

    private Object filled(Type type, int length) {
        Object array = Array.newInstance(type.primitive, length);
        for (int i = 0; i < length; i++) Array.set(array, i, Samples.value(dice, type));
        return observed(array);
    }

    private <T> T observed(T array) {
        arrays.add(array);
        return array;
    }
}
