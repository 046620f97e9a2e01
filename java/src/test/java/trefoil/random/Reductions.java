package trefoil.random;

import java.util.List;
import java.util.function.BinaryOperator;
import trefoil.random.Variable.Access;

/** The reductions of docs/parallel.md, less those whose result depends on the order: sums and products of floats. */
final class Reductions {
    private final Grammar g;

    Reductions(Grammar grammar) {
        g = grammar;
    }

    /** Declares an accumulator in the outer scope. The loop cannot name it, and only gets a way to update it. */
    String declare(Scope outer, Scope loop) {
        return g.dice.choice()
                .or(5, () -> intoVariable(outer, loop))
                .or(2, () -> bestWithPayload(outer, loop))
                .or(4, () -> intoElements(outer, loop))
                .make();
    }

    private String intoVariable(Scope outer, Scope loop) {
        Type type = g.anyType();
        String name = g.fresh("total");
        BinaryOperator<String> update = operation(type, true);
        loop.reductions.add(at -> withTerm(at, type, name, update));
        return accumulator(outer, name, type);
    }

    private String bestWithPayload(Scope outer, Scope loop) {
        Type type = g.dice.pick(Type.NUMERIC);
        Type carried = g.anyType();
        String best = g.fresh("best");
        String payload = g.fresh("payload");
        String comparison = g.dice.pick(" < ", " <= ", " > ", " >= ");
        loop.reductions.add(at -> {
            String label = g.fresh("label");
            return carried + " " + label + " = " + g.expressions.varying(at, carried, 0) + ";\n"
                    + withTerm(at, type, best, (target, term) -> "if (" + term + comparison + target + ") {\n" + target
                            + " = " + term + ";\n" + payload + " = " + label + ";\n}\n");
        });
        return accumulator(outer, best, type) + accumulator(outer, payload, carried);
    }

    private String intoElements(Scope outer, Scope loop) {
        Type type = g.anyType();
        boolean histogram = g.dice.percent(55);
        Variable array = Variable.array(g.fresh(histogram ? "bins" : "sum"), type, Access.READ);
        // At an index that varies, a running best of floats ranks the zeros unlike plain Java.
        BinaryOperator<String> update = operation(type, !histogram || !type.isFloating());
        loop.reductions.add(at -> {
            if (!histogram) return withTerm(at, type, array.name() + "[0]", update);
            String bin = g.fresh("bin");
            return "int " + bin + " = " + g.arrays.index(at, array.name(), 1) + ";\n"
                    + withTerm(at, type, array.name() + "[" + bin + "]", update);
        });
        String elements =
                Grammar.commas(g.dice.between(ArrayCode.MIN_LENGTH, 6), () -> g.expressions.of(outer, type, 0));
        outer.declare(array);
        return array.declaration() + " = {" + elements + "};\n";
    }

    private String accumulator(Scope outer, String name, Type type) {
        String first = g.expressions.of(outer, type, 0);
        outer.declare(Variable.scalar(name, type, Access.WRITE));
        return type + " " + name + " = " + first + ";\n";
    }

    /** The term is computed first, so that its faults and effects do not depend on the accumulator. */
    private String withTerm(Scope scope, Type type, String target, BinaryOperator<String> update) {
        String term = g.fresh("term");
        String text = type + " " + term + " = " + g.expressions.varying(scope, type, g.dice.below(3)) + ";\n";
        if (g.dice.percent(70)) return text + update.apply(target, term);
        return text + "if (" + g.expressions.condition(scope, 0) + ") {\n" + update.apply(target, term) + "}\n";
    }

    /** Chooses one operation, and gives what applies it to a target and a term. */
    private BinaryOperator<String> operation(Type type, boolean mayCompare) {
        List<String> forms = g.dice.pick(operations(type, mayCompare));
        return (target, term) -> g.dice.pick(forms).replace("$a", target).replace("$v", term) + ";\n";
    }

    /** The forms in one inner list may mix. */
    private static List<List<String>> operations(Type type, boolean mayCompare) {
        if (type == Type.BOOLEAN) {
            return List.of(List.of("$a &= $v"), List.of("$a |= $v"), List.of("$a ^= $v"), List.of("$a = $a && $v"),
                    List.of("$a = $a || $v"), List.of("if ($v) $a = true"));
        }
        String cast = type.isNarrow() ? "(" + type + ") " : "";
        List<String> min = List.of("$a = " + cast + "Math.min($a, $v)");
        List<String> max = List.of("$a = " + cast + "Math.max($a, $v)", "$a = " + cast + "Math.max($v, $a)");
        List<String> greatest = List.of("if ($v > $a) $a = $v");
        List<String> least = List.of("if ($v <= $a) $a = $v");
        if (type.isFloating()) return mayCompare ? List.of(min, max, greatest, least) : List.of(min, max);
        List<String> sum = List.of("$a += $v", "$a += $v", "$a -= $v", "$a++", "$a = " + cast + "($v + $a)");
        return List.of(sum, sum, sum, sum, List.of("$a *= $v | 1"), List.of("$a &= $v"), List.of("$a |= $v"),
                List.of("$a ^= $v"), min, max, greatest, least);
    }
}
