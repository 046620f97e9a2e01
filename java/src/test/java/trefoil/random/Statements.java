package trefoil.random;

import java.util.List;
import trefoil.random.Grammar.Family;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Blocks, and the plain statements. Each can complete normally, so that javac finds nothing unreachable. */
final class Statements {
    private static final int MAX_DEPTH = 4;

    private final Grammar g;

    Statements(Grammar grammar) {
        g = grammar;
    }

    /** A few statements, after which all that the scope declared has reached the checksum. */
    String body(Scope scope) {
        return body(scope, g.dice.between(1, 3));
    }

    String body(Scope scope, int count) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < count && (i == 0 || g.budget > 0); i++) text.append(any(scope));
        return text + g.checksums.ofLocals(scope);
    }

    String block(Scope outer) {
        return "{\n" + body(outer.child()) + "}";
    }

    boolean canNest(Scope scope) {
        return g.budget > 0 && scope.depth < MAX_DEPTH && scope.checksum != null;
    }

    boolean canLeave(Scope scope) {
        return !scope.jumps.isEmpty() || scope.exit != null;
    }

    /** A jump without a condition, which must end its block. */
    String leave(Scope scope) {
        if (scope.exit != null && (scope.jumps.isEmpty() || g.dice.percent(8))) return scope.exit.apply(scope);
        return g.dice.pick(scope.jumps) + ";\n";
    }

    String declaration(Scope scope) {
        Type type = g.anyType();
        Variable variable = Variable.scalar(g.fresh("v"), type, g.dice.percent(15) ? Access.FINAL : Access.WRITE);
        String text = variable.declaration() + " = " + g.expressions.of(scope, type) + ";\n";
        if (g.dice.percent(12)) {
            text = variable.declaration() + ";\nif (" + g.expressions.condition(scope) + ") " + variable.name() + " = "
                    + g.expressions.of(scope, type, 1) + ";\nelse " + variable.name() + " = "
                    + g.expressions.of(scope, type, 1) + ";\n";
        }
        scope.declare(variable);
        return text;
    }

    /** A concatenation, for a message or a print. */
    String text(Scope scope) {
        StringBuilder text = new StringBuilder("\"" + g.fresh(g.dice.pick("at ", "value=", "\\u00e9 %d ")) + " \"");
        for (int parts = g.dice.between(1, 3); parts > 0; parts--) {
            text.append(" + ").append(printable(scope)).append(parts > 1 ? " + \", \"" : "");
        }
        return text.toString();
    }

    String any(Scope scope) {
        g.budget--;
        boolean nests = canNest(scope);
        List<Variable> assignable = scope.all(v -> v.isPrimitive() && v.isAssignable());
        List<Variable> elements = assignable.stream().filter(v -> v.kind() == Kind.ELEMENT).toList();
        return g.dice.choice()
                .or(5, () -> declaration(scope))
                .or(8, !assignable.isEmpty(), () -> assignment(scope, g.dice.pick(assignable)))
                .or(8, !elements.isEmpty(), () -> assignment(scope, g.dice.pick(elements)))
                .or(2, () -> g.checksums.ofExpression(scope))
                .or(9, () -> g.arrays.statement(scope))
                .or(6, nests, () -> branches(scope))
                .or(11, nests && scope.affords(Loops.SHORT), () -> g.loops.any(scope))
                .or(2, nests, () -> labelledBlock(scope))
                .or(5, nests && g.uses(Family.SWITCHES), () -> g.switches.statement(scope))
                .or(7, nests && g.uses(Family.PARALLEL) && scope.affords(Loops.LONG), () -> g.parallel.any(scope))
                .or(scope.jumps.isEmpty() ? 1 : 9, canLeave(scope), () -> jump(scope))
                .or(8, !scope.reductions.isEmpty(), () -> g.dice.pick(scope.reductions).apply(scope))
                .or(7, g.classes.exist(), () -> g.objects.statement(scope))
                .or(2, g.uses(Family.BOXES), () -> g.objects.boxing(scope))
                .or(3, nests && g.uses(Family.LAMBDAS), () -> g.lambdas.declaration(scope))
                .or(3, g.helpers.canCall(scope), () -> g.helpers.statement(scope))
                .or(3, g.uses(Family.PRINTS) && !scope.inIteration && scope.affords(20), () -> print(scope))
                .or(3, () -> g.faults.statement(scope))
                .make();
    }

    private String assignment(Scope scope, Variable target) {
        // A plain assignment would lose what the variable held.
        String before = g.dice.percent(30) ? g.checksums.of(scope, target) : "";
        return before + g.expressions.update(scope, target.name(), target.type(), g.dice.between(1, 3)) + ";\n";
    }

    private String branches(Scope scope) {
        String text = "if (" + g.expressions.condition(scope) + ") " + block(scope);
        while (g.budget > 0 && g.dice.percent(25)) {
            text += " else if (" + g.expressions.condition(scope) + ") " + block(scope);
        }
        return text + (g.dice.percent(50) ? " else " + block(scope) : "") + "\n";
    }

    private String labelledBlock(Scope outer) {
        String label = g.fresh("block");
        Scope scope = outer.child();
        scope.jumps.add("break " + label);
        return label + ": {\n" + any(scope) + "if (" + g.expressions.condition(scope) + ") break " + label + ";\n"
                + body(scope) + "}\n";
    }

    private String jump(Scope scope) {
        String jump = leave(scope);
        // Frequent returns would leave most of the method idle.
        boolean returns = !jump.startsWith("break") && !jump.startsWith("continue");
        String condition = returns || g.dice.percent(30) ? g.faults.rarely(scope) : g.expressions.condition(scope);
        return "if (" + condition + ") {\n" + (g.dice.percent(30) ? body(scope.child(), 1) : "") + jump + "}\n";
    }

    private String print(Scope scope) {
        return "System.out.println(" + (g.dice.percent(75) ? text(scope) : printable(scope)) + ");\n";
    }

    private String printable(Scope scope) {
        Type type = g.anyType();
        String value = g.expressions.of(scope, type, 1);
        // A lone surrogate has no encoding.
        if (type == Type.CHAR) return type.cast("(' ' + " + value + " % 900)");
        return type.isFloating() && !g.printsFloats ? type.bits(value) : value;
    }
}
