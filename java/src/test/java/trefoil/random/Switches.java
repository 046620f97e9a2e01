package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import trefoil.random.Variable.Access;

/** Switch statements and expressions, on numbers, enums and types. */
final class Switches {
    private static final String DEFAULT = "default";

    private final Grammar g;

    Switches(Grammar grammar) {
        g = grammar;
    }

    /** A selector, and the labels of each arm. */
    private record Cases(String selector, List<List<String>> arms) {}

    String statement(Scope outer) {
        Cases cases = cases(outer, g.dice.percent(70));
        boolean arrows = g.release >= 14 && g.dice.percent(30);
        StringBuilder text = new StringBuilder("switch (" + cases.selector + ") {\n");
        for (int i = 0; i < cases.arms.size(); i++) {
            Scope scope = outer.child();
            if (!scope.jumps.contains("break")) scope.jumps.add("break");
            text.append(labels(cases.arms.get(i), arrows)).append("{\n");
            text.append(g.statements.body(scope, g.dice.between(1, 2)));
            // The last arm completes normally, and so the switch does.
            if (i < cases.arms.size() - 1) {
                text.append(g.dice.choice()
                        .or(4, () -> "")
                        .or(5, !arrows, () -> "break;\n")
                        .or(2, () -> g.dice.pick(scope.jumps) + ";\n")
                        .make());
            }
            text.append("}\n");
        }
        return text + "}\n";
    }

    boolean canYield(Scope scope) {
        return g.release >= 14 && g.uses(Grammar.Family.SWITCHES) && g.statements.canNest(scope);
    }

    /** As an operand, this runs its statements while other values wait on the operand stack. */
    String expression(Scope outer, Type type) {
        g.budget -= 2;
        if (g.release >= 21 && g.classes.exist() && g.dice.percent(50)) return onTypes(outer, type);
        Cases cases = cases(outer, true);
        // Without the cast, javac takes `yield (.., ..)` for a call.
        String yields = "yield (" + type + ") ";
        boolean arrows = g.dice.percent(70);
        StringBuilder text = new StringBuilder("(switch (" + cases.selector + ") {\n");
        for (int i = 0; i < cases.arms.size(); i++) {
            Scope scope = outer.enclosed();
            scope.exit = at -> yields + g.expressions.of(at, type, 1) + ";\n";
            boolean last = i == cases.arms.size() - 1;
            text.append(labels(cases.arms.get(i), arrows)).append(g.dice.choice()
                    .or(6, () -> (arrows ? "" : yields) + g.expressions.of(scope, type, 1) + ";\n")
                    .or(2, () -> "{\n" + g.statements.body(scope, 1) + scope.exit.apply(scope) + "}\n")
                    .or(2, g.budget > 0 && scope.affords(Loops.SHORT), () -> "{\n" + g.loops.any(scope)
                            + g.checksums.ofLocals(scope) + scope.exit.apply(scope) + "}\n")
                    .or(3, !arrows && !last, () -> g.checksums.ofExpression(scope))
                    .or(2, !last && g.faults.dare(), () -> g.faults.raise(scope))
                    .make());
        }
        return text + "})";
    }

    private String onTypes(Scope outer, Type type) {
        StringBuilder text = new StringBuilder("(switch (" + g.objects.of(outer, Variable.Kind.SHAPE, 1) + ") {\n");
        for (ValueClasses.Shape shape : g.classes.shapes) {
            if (g.dice.percent(30)) text.append(typeCase(outer, shape, type, true));
            text.append(typeCase(outer, shape, type, false));
        }
        return text + "})";
    }

    private String typeCase(Scope outer, ValueClasses.Shape shape, Type type, boolean guarded) {
        Scope scope = outer.enclosed();
        String name = g.fresh("matched");
        boolean deconstructs = g.dice.percent(40);
        String size = deconstructs ? name : name + ".size()";
        scope.variables.add(Variable.scalar(size, shape.size(), Access.READ));
        return "case " + shape.name() + (deconstructs ? "(" + shape.size() + " " + name + ")" : " " + name)
                + (guarded ? " when " + Expressions.convert(size, shape.size(), Type.BOOLEAN) : "") + " -> "
                + type.cast("(" + Expressions.convert(size, shape.size(), type)
                        + (type == Type.BOOLEAN ? " ^ " : " + ") + g.expressions.of(scope, type, 1) + ")") + ";\n";
    }

    private Cases cases(Scope scope, boolean exhaustive) {
        if (g.classes.exist() && g.dice.percent(35)) {
            List<List<String>> arms = arms(ValueClasses.COLORS, exhaustive);
            // With all constants named, javac adds a default that throws.
            if (exhaustive && g.dice.percent(40)) arms = ValueClasses.COLORS.stream().map(List::of).toList();
            return new Cases(g.objects.of(scope, Variable.Kind.COLOR, 1), arms);
        }
        String small = g.expressions.masked(scope, 7);
        if (g.dice.percent(55)) {
            Type type = g.dice.pick(List.of(Type.INT, Type.INT, Type.BYTE, Type.SHORT, Type.CHAR));
            int low = type == Type.CHAR ? 'a' : g.dice.between(-4, 3);
            return numbered(type.cast("(" + small + " + " + low + ")"), low, 1, exhaustive);
        }
        // The larger strides wrap, which gives labels of both signs.
        int stride = g.dice.pick(List.of(100, -1009, 65536, 1 << 29, Integer.MAX_VALUE));
        return numbered(small + " * " + stride, 0, stride, exhaustive);
    }

    private Cases numbered(String selector, int low, int stride, boolean exhaustive) {
        List<String> labels = new ArrayList<>();
        for (int i = 0; i < 8; i++) labels.add("" + (low + i * stride));
        return new Cases(selector, arms(labels, exhaustive));
    }

    private List<List<String>> arms(List<String> labels, boolean withDefault) {
        List<String> left = new ArrayList<>(labels);
        Supplier<String> take = () -> left.remove(g.dice.below(left.size()));
        List<List<String>> arms = new ArrayList<>();
        for (int count = g.dice.between(2, 3); count > 0 && left.size() > 1; count--) {
            arms.add(left.size() > 2 && g.dice.percent(60) ? List.of(take.get(), take.get()) : List.of(take.get()));
        }
        if (withDefault) arms.add(g.dice.percent(70) ? arms.size() : g.dice.below(arms.size()), List.of(DEFAULT));
        return arms;
    }

    private static String labels(List<String> labels, boolean arrows) {
        if (labels.contains(DEFAULT)) return arrows ? "default -> " : "default: ";
        return "case " + (arrows ? String.join(", ", labels) + " -> " : String.join(": case ", labels) + ": ");
    }
}
