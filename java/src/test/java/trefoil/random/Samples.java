package trefoil.random;

import java.util.List;

/** Primitive values for literals and inputs: mostly ordinary, and often at an edge. */
final class Samples {
    private static final List<Long> INTEGER_EDGES = List.of(
            0L, 1L, -1L, 31L, 32L, 33L, 63L, 64L, 127L, 128L, -128L, 255L, 256L, 32767L, -32768L, 65535L, 65536L,
            16777217L, (long) Integer.MAX_VALUE, (long) Integer.MIN_VALUE, 0xffffffffL, 1L << 32, (1L << 53) + 1,
            Long.MAX_VALUE, Long.MIN_VALUE);
    private static final List<Double> FLOATING_EDGES = List.of(
            0.0, -0.0, Double.NaN, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 0.5, -0.5, 2.5,
            0.49999999999999994, (double) 0.49999997f, 8388609.0, 0x1p31, -0x1p31, 0x1p31 - 0.5, 0x1p52 + 1, 0x1p63,
            -0x1p63, (double) Float.MAX_VALUE, (double) Float.MIN_VALUE, (double) Float.MIN_NORMAL, Double.MAX_VALUE,
            Double.MIN_VALUE, Double.MIN_NORMAL);

    private Samples() {}

    static Object value(Dice dice, Type type) {
        return switch (type) {
            case BOOLEAN -> dice.percent(50);
            case BYTE -> (byte) integer(dice);
            case SHORT -> (short) integer(dice);
            case CHAR -> (char) integer(dice);
            case INT -> (int) integer(dice);
            case LONG -> integer(dice);
            case FLOAT -> (float) floating(dice);
            case DOUBLE -> floating(dice);
        };
    }

    static String literal(Dice dice, Type type) {
        Object value = value(dice, type);
        if (value instanceof Character letter) return type.cast("" + (int) letter);
        if (type.isNarrow()) return type.cast(value.toString());
        String text = switch (value.toString()) {
            case "NaN" -> type.box + ".NaN";
            case "Infinity" -> type.box + ".POSITIVE_INFINITY";
            case "-Infinity" -> type.box + ".NEGATIVE_INFINITY";
            default -> value + (type == Type.LONG ? "L" : type == Type.FLOAT ? "f" : "");
        };
        return text.startsWith("-") ? "(" + text + ")" : text;
    }

    private static long integer(Dice dice) {
        if (dice.percent(20)) return dice.pick(INTEGER_EDGES);
        return dice.percent(55) ? dice.between(-9, 20) : dice.bits() >> dice.below(56);
    }

    private static double floating(Dice dice) {
        if (dice.percent(18)) return dice.pick(FLOATING_EDGES);
        if (dice.percent(40)) return dice.between(-40, 40) / 4.0;
        return Math.scalb((double) dice.bits(), dice.percent(80) ? dice.between(-66, -52) : dice.between(-200, 60));
    }
}
