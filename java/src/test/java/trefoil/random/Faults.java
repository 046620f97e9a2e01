package trefoil.random;

import java.util.List;
import trefoil.random.Variable.Kind;

/** Code is safe unless this lets it dare. The rates here make about a quarter of all runs end in an exception. */
final class Faults {
    private static final int DARING_PERCENT = 21;

    private final Grammar g;

    Faults(Grammar grammar) {
        g = grammar;
    }

    /** Whether the operation that is being made should be able to fault. */
    boolean dare() {
        return g.dice.percent(DARING_PERCENT);
    }

    /** A condition that holds in only some runs, however often each run tests it. */
    String rarely(Scope scope) {
        if (scope.checksum == null) return "(" + g.expressions.varying(scope, Type.INT, 0) + " % 23 == 7)";
        int period = 3 + 2 * Math.min(scope.repeats, 60);
        return "((" + scope.checksum + " >>> 1) % " + period + " == " + g.dice.between(1, 4) + ")";
    }

    String seldom(Scope scope, String bad, String good) {
        return "(" + rarely(scope) + " ? " + bad + " : " + good + ")";
    }

    String statement(Scope scope) {
        List<Variable> references = scope.all(v -> v.isAssignable() && !v.isPrimitive());
        return g.dice.choice()
                .or(3, () -> "if (" + rarely(scope) + ") " + raise(scope))
                .or(2, !references.isEmpty(),
                        () -> "if (" + rarely(scope) + ") " + g.dice.pick(references).name() + " = null;\n")
                .or(2, !scope.inIteration, () -> negativeSize(scope))
                .or(4, g.uses(Grammar.Family.BOXES), () -> failedUnboxing(scope))
                .make();
    }

    String raise(Scope scope) {
        String exception = g.dice.pick(
                "IllegalArgumentException", "IllegalStateException", "ArithmeticException", "RuntimeException",
                "UnsupportedOperationException", "IndexOutOfBoundsException");
        String message = g.dice.choice()
                .or(6, () -> g.statements.text(scope))
                .or(1, () -> "\"fixed text\"")
                .or(1, () -> "")
                .make();
        return "throw new " + exception + "(" + message + ");\n";
    }

    private String negativeSize(Scope scope) {
        Type type = g.anyType();
        String size = seldom(scope, "~" + g.expressions.masked(scope, 7), "" + ArrayCode.MIN_LENGTH);
        boolean matrix = g.dice.percent(30);
        Variable array =
                new Variable(g.fresh("a"), matrix ? Kind.MATRIX : Kind.ARRAY, type, Variable.Access.READ, true);
        scope.declare(array);
        return array.declaration() + " = new " + type + (matrix ? "[4][" : "[") + size + "];\n";
    }

    private String failedUnboxing(Scope scope) {
        Type type = g.anyType();
        String name = g.fresh("object");
        String wrong = "(Object) " + g.expressions.of(scope, g.anyType(), 0);
        return "Object " + name + " = " + seldom(scope, wrong, "(Object) " + g.expressions.of(scope, type, 1)) + ";\n"
                + g.checksums.fold(scope, type, "((" + type.box + ") " + name + ")");
    }
}
