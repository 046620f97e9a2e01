package trefoil.random;

import java.util.stream.Collectors;

/** Folds values into a scope's checksum, so that a wrong one shows in the outputs. */
final class Checksums {
    private final Grammar g;

    Checksums(Grammar grammar) {
        g = grammar;
    }

    /** Gives the scope a checksum of its own. */
    String start(Scope scope) {
        String first = g.expressions.varying(scope, Type.LONG, 0);
        scope.checksum = g.fresh("hash");
        return "long " + scope.checksum + " = " + first + ";\n";
    }

    String ofLocals(Scope scope) {
        return scope.locals.stream().map(local -> of(scope, local)).collect(Collectors.joining());
    }

    String ofExpression(Scope scope) {
        Type type = g.anyType();
        return fold(scope, type, g.expressions.of(scope, type));
    }

    String of(Scope scope, Variable variable) {
        String name = variable.name();
        Type type = variable.type();
        return switch (variable.kind()) {
            case SCALAR, ELEMENT, BOX -> fold(scope, type, name);
            case ARRAY -> ofArray(scope, type, name);
            case MATRIX -> {
                String row = g.fresh("row");
                yield "for (" + type + "[] " + row + " : " + name + ") if (" + row + " != null) "
                        + ofArray(scope, type, row);
            }
            case FUNCTION -> fold(scope, type, g.lambdas.apply(scope, variable, 0));
            case PAIR -> ofPair(scope, name);
            case NEST -> ofPair(scope, name + ".inner()") + fold(scope, g.classes.tag, name + ".tag()");
            case SHAPE -> fold(scope, g.classes.measure, name + ".measure(3)");
            case COLOR -> fold(scope, Type.INT, name + ".ordinal()");
            case PAIRS -> {
                String pair = g.fresh("each");
                yield "for (Pair " + pair + " : " + name + ") {\n" + ofPair(scope, pair) + "}\n";
            }
        };
    }

    /** A value that depends on the checksum, for the result of code that has its own. */
    String result(Scope scope, Type type) {
        String digest = "(" + scope.checksum + " % 65521)";
        String value = g.expressions.of(scope, type, 1);
        if (type == Type.BOOLEAN) return "(" + Expressions.convert(digest, Type.LONG, type) + " ^ " + value + ")";
        return type.cast("(" + digest + " + " + value + ")");
    }

    String fold(Scope scope, Type type, String value) {
        return scope.checksum + " = " + scope.checksum + " * 1000003 + " + type.bits(value) + ";\n";
    }

    private String ofPair(Scope scope, String pair) {
        return fold(scope, g.classes.first, pair + ".first()") + fold(scope, g.classes.second, pair + ".second()");
    }

    private String ofArray(Scope scope, Type type, String array) {
        String element = g.fresh("each");
        return "for (" + type + " " + element + " : " + array + ") " + fold(scope, type, element);
    }
}
