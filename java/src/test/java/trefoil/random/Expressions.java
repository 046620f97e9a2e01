package trefoil.random;

import static trefoil.random.Type.BOOLEAN;
import static trefoil.random.Type.INT;
import static trefoil.random.Type.LONG;

import java.util.List;
import trefoil.random.Grammar.Family;
import trefoil.random.Variable.Kind;

/** Primitive expressions. Each has exactly the type asked for, and can be an operand as it stands. */
final class Expressions {
    private final Grammar g;

    Expressions(Grammar grammar) {
        g = grammar;
    }

    String of(Scope scope, Type type) {
        return of(scope, type, g.dice.between(1, 3));
    }

    String of(Scope scope, Type type, int depth) {
        if (depth <= 0) return leaf(scope, type);
        int less = depth - 1;
        List<Variable> assignable = scope.all(v -> v.isPrimitive() && v.type() == type && v.isAssignable());
        return g.dice.choice()
                .or(4, () -> leaf(scope, type))
                .or(14, () -> type == BOOLEAN ? test(scope, less) : arithmetic(scope, type, less))
                .or(3, type != BOOLEAN, () -> type.cast(of(scope, g.dice.pick(Type.NUMERIC), less)))
                .or(2, () -> "(" + condition(scope, less) + " ? " + of(scope, type, less) + " : "
                        + of(scope, type, less) + ")")
                .or(2, !assignable.isEmpty(),
                        () -> "(" + update(scope, g.dice.pick(assignable).name(), type, less) + ")")
                .or(4, g.arrays.canRead(scope, type), () -> g.arrays.read(scope, type, less))
                .or(5, g.uses(Family.LIBRARY), () -> g.library.call(scope, type, less))
                .or(2, g.helpers.canCall(scope), () -> g.helpers.value(scope, type, less))
                .or(3, g.classes.exist(), () -> g.objects.read(scope, type, less))
                .or(3, scope.has(Kind.FUNCTION), () -> g.lambdas.call(scope, type, less))
                .or(2, scope.has(Kind.BOX), () -> g.objects.unbox(scope, type))
                .or(1, g.switches.canYield(scope), () -> g.switches.expression(scope, type))
                .make();
    }

    /** A boolean that is seldom constant, so that both branches run. */
    String condition(Scope scope, int depth) {
        return depth > 0 && g.dice.percent(25) ? of(scope, BOOLEAN, depth) : test(scope, depth);
    }

    String condition(Scope scope) {
        return condition(scope, g.dice.between(0, 2));
    }

    /** An assignment, plain or compound, or a step by one. */
    String update(Scope scope, String target, Type type, int depth) {
        if (g.dice.percent(25)) return target + " = " + of(scope, type, depth);
        if (type == BOOLEAN) return target + g.dice.pick(" &= ", " |= ", " ^= ", " ^= ") + condition(scope, depth);
        Type other = g.dice.percent(70) ? type : g.dice.pick(Type.NUMERIC);
        boolean integral = type.isIntegral() && other.isIntegral();
        return g.dice.choice()
                .or(2, () -> target + g.dice.pick("++", "--"))
                .or(1, () -> g.dice.pick("++", "--") + target)
                .or(6, () -> target + g.dice.pick(" += ", " -= ", " *= ") + of(scope, other, depth))
                .or(2, () -> target + g.dice.pick(" /= ", " %= ") + divisor(scope, other, depth))
                .or(3, integral, () -> target + g.dice.pick(" &= ", " |= ", " ^= ") + of(scope, other, depth))
                .or(2, integral, () -> target + g.dice.pick(" <<= ", " >>= ", " >>>= ") + of(scope, other, depth))
                .make();
    }

    /** An {@code int} from 0 to the mask. */
    String masked(Scope scope, int mask) {
        return "(" + varying(scope, INT, g.dice.below(2)) + " & " + mask + ")";
    }

    /** As {@link #of}, but seldom something that javac folds. */
    String varying(Scope scope, Type type, int depth) {
        List<Variable> known = scope.all(Variable::isPrimitive);
        if (depth > 0 || known.isEmpty()) return of(scope, type, depth);
        List<Variable> fitting = known.stream().filter(v -> v.type() == type).toList();
        Variable chosen = g.dice.pick(fitting.isEmpty() || g.dice.percent(15) ? known : fitting);
        return convert(chosen.name(), chosen.type(), type);
    }

    String divisor(Scope scope, Type type, int depth) {
        if (type.isFloating()) return of(scope, type, depth);
        if (g.faults.dare()) return type.cast(g.faults.seldom(scope, "0", "(" + of(scope, type, depth) + " | 1)"));
        if (g.dice.percent(35)) return type.cast(g.dice.pick("-1", "2", "3", "7", "-8", "10", "16", "127"));
        return type.cast("(" + of(scope, type, depth) + " | 1)");
    }

    static String convert(String value, Type from, Type to) {
        if (from == to) return value;
        if (to == BOOLEAN) return from.isFloating() ? "(" + value + " > 1)" : "((" + value + " & 1) == 0)";
        return to.cast(from == BOOLEAN ? from.bits(value) : value);
    }

    private String leaf(Scope scope, Type type) {
        return g.dice.percent(type == BOOLEAN ? 4 : 22) ? Samples.literal(g.dice, type) : varying(scope, type, 0);
    }

    private String arithmetic(Scope scope, Type type, int depth) {
        if (type.isNarrow()) return type.cast(arithmetic(scope, INT, depth));
        Type other = g.dice.percent(70) ? type : promotedTo(type);
        // Two narrow operands give an int too.
        String left = varying(scope, type == INT && g.dice.percent(20) ? promotedTo(INT) : type, depth);
        boolean integral = type.isIntegral();
        return g.dice.choice()
                .or(8, () -> binary(left, g.dice.pick("+", "-", "*"), of(scope, other, depth)))
                .or(2, () -> binary(of(scope, other, depth), g.dice.pick("+", "-", "*"), left))
                .or(3, () -> binary(left, g.dice.pick("/", "%"), divisor(scope, other, depth)))
                .or(4, integral, () -> binary(left, g.dice.pick("&", "|", "^", "^"), of(scope, other, depth)))
                .or(3, integral, () -> binary(
                        left, g.dice.pick("<<", ">>", ">>>"), of(scope, g.dice.pick(Type.INTEGRAL), depth)))
                .or(2, () -> "(" + (integral ? g.dice.pick("-", "~", "~", "+") : "-") + left + ")")
                .make();
    }

    private Type promotedTo(Type type) {
        return g.dice.pick(Type.NUMERIC.stream().filter(other -> other.compareTo(type) <= 0).toList());
    }

    private String test(Scope scope, int depth) {
        int less = depth - 1;
        return g.dice.choice()
                .or(6, () -> comparison(scope, depth))
                .or(2, () -> "((" + varying(scope, g.dice.pick(Type.INTEGRAL), depth) + " & "
                        + (1 << g.dice.below(4)) + ") " + g.dice.pick("==", "!=") + " 0)")
                .or(2, scope.checksum != null, () -> "(" + scope.checksum + " % " + g.dice.pick("3", "7") + " "
                        + g.dice.pick("<=", ">=", ">") + " 0)")
                .or(7, depth > 0, () -> binary(condition(scope, less), g.dice.pick("&&", "||"), effectful(scope, less)))
                .or(2, depth > 0, () -> binary(
                        condition(scope, less), g.dice.pick("&", "|", "^", "==", "!="), condition(scope, less)))
                .or(2, depth > 0, () -> "(!" + condition(scope, less) + ")")
                .make();
    }

    /** A right operand that often shows whether it was evaluated. */
    private String effectful(Scope scope, int depth) {
        List<Variable> assignable = scope.all(v -> v.isPrimitive() && v.isAssignable());
        if (assignable.isEmpty() || g.dice.percent(55)) return condition(scope, depth);
        Variable target = g.dice.pick(assignable);
        return convert("(" + update(scope, target.name(), target.type(), depth) + ")", target.type(), BOOLEAN);
    }

    private String comparison(Scope scope, int depth) {
        Type type = g.dice.pick(Type.NUMERIC);
        Type other = g.dice.percent(75) ? type : g.dice.pick(List.of(INT, LONG, Type.FLOAT, Type.DOUBLE));
        String operator = g.dice.percent(15) ? g.dice.pick("==", "!=") : g.dice.pick("<", "<=", ">", ">=");
        return binary(varying(scope, type, depth), operator, of(scope, other, depth));
    }

    /** Some expressions span lines, so that a fault's line is not just its statement's. */
    private String binary(String left, String operator, String right) {
        return "(" + left + (left.length() > 40 ? "\n" : " ") + operator + " " + right + ")";
    }
}
