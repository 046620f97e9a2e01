package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/** Calls of those numeric methods of the JDK whose results are specified to the bit. */
final class LibraryCalls {
    /**
     * Each line has the first release, the result, the parameters, and the methods of that form. Letters are the JVM's
     * for types, and: {@code i j} never zero, {@code s l} too small to overflow, {@code f d} never NaN.
     */
    private static final String TABLE = """
            8 I I Math.abs Integer.bitCount Integer.reverse Integer.reverseBytes Integer.signum Integer.highestOneBit
            8 I I Integer.lowestOneBit Integer.numberOfLeadingZeros Integer.numberOfTrailingZeros
            8 I II Math.min Math.max Integer.min Integer.max Integer.sum Integer.compare Integer.compareUnsigned
            8 I II Integer.rotateLeft Integer.rotateRight
            8 I Ii Math.floorDiv Math.floorMod Integer.divideUnsigned Integer.remainderUnsigned
            8 I ss Math.addExact Math.subtractExact Math.multiplyExact
            8 I s Math.incrementExact Math.decrementExact Math.negateExact
            8 I l Math.toIntExact
            8 I J Long.bitCount Long.signum Long.numberOfLeadingZeros Long.numberOfTrailingZeros Long.hashCode
            8 I JJ Long.compare Long.compareUnsigned
            8 I F Math.round Float.floatToIntBits Math.getExponent Float.hashCode
            8 I D Math.getExponent Double.hashCode
            8 I FF Float.compare
            8 I DD Double.compare
            8 I B Byte.toUnsignedInt
            8 I S Short.toUnsignedInt
            8 J J Math.abs Long.reverse Long.reverseBytes Long.highestOneBit Long.lowestOneBit
            8 J JJ Math.min Math.max Long.min Long.max Long.sum
            8 J JI Long.rotateLeft Long.rotateRight
            8 J Jj Math.floorDiv Math.floorMod Long.divideUnsigned Long.remainderUnsigned
            8 J ll Math.addExact Math.subtractExact Math.multiplyExact
            8 J l Math.incrementExact Math.decrementExact Math.negateExact
            8 J I Integer.toUnsignedLong
            8 J D Math.round Double.doubleToLongBits
            8 F F Math.abs Math.signum Math.ulp Math.nextUp Math.nextDown
            8 F FF Math.min Math.max Float.min Float.max Float.sum
            8 F Ff Math.copySign
            8 F I Float.intBitsToFloat
            8 D D Math.abs Math.signum Math.sqrt Math.floor Math.ceil Math.rint Math.ulp Math.nextUp Math.nextDown
            8 D DD Math.min Math.max Double.min Double.max Double.sum
            8 D Dd Math.copySign
            8 D J Double.longBitsToDouble
            8 Z F Float.isNaN Float.isInfinite Float.isFinite
            8 Z D Double.isNaN Double.isInfinite Double.isFinite
            9 F FFF Math.fma
            9 D DDD Math.fma
            9 J II Math.multiplyFull
            9 J JJ Math.multiplyHigh
            9 J Ji Math.floorDiv
            9 I Ji Math.floorMod
            15 I s Math.absExact
            15 J l Math.absExact
            18 I Ii Math.ceilDiv Math.ceilMod
            18 J Jj Math.ceilDiv Math.ceilMod
            18 I si Math.divideExact Math.floorDivExact
            18 J JJ Math.unsignedMultiplyHigh
            19 I II Integer.compress Integer.expand
            """;

    private record Method(int release, Type result, String parameters, String name) {}

    private static final List<Method> METHODS = parse();

    private final Grammar g;

    LibraryCalls(Grammar grammar) {
        g = grammar;
    }

    String call(Scope scope, Type type, int depth) {
        Type result = type.isNarrow() ? Type.INT : type;
        Method method = g.dice.pick(
                METHODS.stream().filter(m -> m.result == result && m.release <= g.release).toList());
        StringJoiner call = new StringJoiner(", ", method.name + "(", ")");
        for (char letter : method.parameters.toCharArray()) call.add(argument(scope, letter, depth));
        return Expressions.convert(call.toString(), result, type);
    }

    private String argument(Scope scope, char letter, int depth) {
        Expressions e = g.expressions;
        return switch (letter) {
            case 'i' -> e.divisor(scope, Type.INT, depth);
            case 'j' -> e.divisor(scope, Type.LONG, depth);
            case 's' -> small(scope, Type.INT, Type.SHORT, depth);
            case 'l' -> small(scope, Type.LONG, Type.INT, depth);
            case 'f' -> Type.FLOAT.cast(e.of(scope, Type.INT, depth));
            case 'd' -> Type.DOUBLE.cast(e.of(scope, Type.LONG, depth));
            default -> e.of(scope, typeOf(letter), depth);
        };
    }

    private String small(Scope scope, Type type, Type half, int depth) {
        String safe = type.cast(g.expressions.of(scope, half, depth));
        if (!g.faults.dare()) return safe;
        return g.faults.seldom(scope, type.box + g.dice.pick(".MIN_VALUE", ".MAX_VALUE"), safe);
    }

    private static Type typeOf(char letter) {
        return Type.values()["ZBSCIJFD".indexOf(letter)];
    }

    private static List<Method> parse() {
        List<Method> methods = new ArrayList<>();
        for (String line : TABLE.split("\n")) {
            String[] words = line.split(" ");
            for (int i = 3; i < words.length; i++) {
                methods.add(new Method(Integer.parseInt(words[0]), typeOf(words[1].charAt(0)), words[2], words[i]));
            }
        }
        return methods;
    }
}
