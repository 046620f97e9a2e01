package trefoil.random;

import java.util.List;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Making, indexing and swapping arrays of primitives, in one and two dimensions. */
final class ArrayCode {
    /** Safe indices count on this many elements and rows. Only a few inputs have less. */
    static final int MIN_LENGTH = 4;

    private final Grammar g;

    ArrayCode(Grammar grammar) {
        g = grammar;
    }

    static Variable element(Variable array, String index) {
        Access access = array.contentsWritable() ? Access.WRITE : Access.READ;
        return new Variable(array.name() + "[" + index + "]", Kind.ELEMENT, array.type(), access, false);
    }

    boolean canRead(Scope scope, Type type) {
        return !scope.all(v -> isArray(v) && (v.type() == type || type == Type.INT)).isEmpty();
    }

    String read(Scope scope, Type type, int depth) {
        Variable array = g.dice.pick(scope.all(v -> isArray(v) && (v.type() == type || type == Type.INT)));
        if (type == Type.INT && g.dice.percent(12)) return array.name() + ".length";
        String element = place(scope, array, depth);
        if (array.contentsWritable() && g.dice.percent(12)) {
            element = "(" + g.expressions.update(scope, element, array.type(), depth) + ")";
        }
        return Expressions.convert(element, array.type(), type);
    }

    String statement(Scope scope) {
        List<Variable> writable = scope.all(v -> isArray(v) && v.contentsWritable());
        List<Variable> movable = scope.all(v -> v.kind() == Kind.ARRAY && v.isAssignable());
        return g.dice.choice()
                .or(10, !writable.isEmpty(), () -> store(scope, g.dice.pick(writable)))
                .or(3, () -> newArray(scope))
                .or(2, g.uses(Grammar.Family.MATRICES), () -> newMatrix(scope))
                .or(2, scope.has(Kind.ARRAY), () -> alias(scope))
                .or(2, scope.has(Kind.MATRIX), () -> row(scope))
                .or(3, !movable.isEmpty(), () -> swap(scope, g.dice.pick(movable)))
                .make();
    }

    /** An index of the named array. */
    String index(Scope scope, String array, int depth) {
        String length = array + ".length";
        if (g.dice.percent(45) && g.faults.dare()) {
            String bad = g.dice.pick(length, "-1", length + " + 70", "Integer.MIN_VALUE", "Integer.MAX_VALUE");
            return g.faults.seldom(scope, bad, smallIndex(scope));
        }
        return g.dice.choice()
                .or(5, () -> smallIndex(scope))
                .or(1, () -> length + " - 1 - " + smallIndex(scope))
                .or(3, () -> "(" + g.expressions.varying(scope, Type.INT, depth) + " & 0xffff) % " + length)
                .or(1, () -> "Math.floorMod(" + g.expressions.varying(scope, Type.INT, depth) + ", " + length + ")")
                .make();
    }

    /** A bound for a loop over both arrays, which now and then trusts one of them to be long enough. */
    String commonLength(Variable one, Variable other) {
        if (one.equals(other) || g.faults.dare()) return one.name() + ".length";
        return "Math.min(" + one.name() + ".length, " + other.name() + ".length)";
    }

    /** Rows that the caller made change places. */
    String swapRows(Variable matrix) {
        String held = g.fresh("held");
        return "%1$s[] %2$s = %3$s[%4$d];\n%3$s[%4$d] = %3$s[%5$d];\n%3$s[%5$d] = %2$s;\n"
                .formatted(matrix.type(), held, matrix.name(), g.dice.below(2), g.dice.between(2, 3));
    }

    private static boolean isArray(Variable variable) {
        return variable.kind() == Kind.ARRAY || variable.kind() == Kind.MATRIX;
    }

    private String smallIndex(Scope scope) {
        return g.dice.percent(50) ? "" + g.dice.below(MIN_LENGTH) : g.expressions.masked(scope, MIN_LENGTH - 1);
    }

    private String place(Scope scope, Variable array, int depth) {
        String first = array.name() + "[" + index(scope, array.name(), depth) + "]";
        return array.kind() == Kind.ARRAY ? first : first + "[" + smallIndex(scope) + "]";
    }

    private String store(Scope scope, Variable array) {
        return g.expressions.update(scope, place(scope, array, 1), array.type(), g.dice.between(1, 2)) + ";\n";
    }

    private String size(Scope scope) {
        if (scope.inIteration || g.dice.percent(50)) return "" + g.dice.between(MIN_LENGTH, 7);
        return MIN_LENGTH + " + " + g.expressions.masked(scope, 3);
    }

    private String initialiser(Scope scope, Type type) {
        return "{" + Grammar.commas(g.dice.between(MIN_LENGTH, 5), () -> g.expressions.of(scope, type, 0)) + "}";
    }

    private String newArray(Scope scope) {
        Type type = g.anyType();
        String value = g.dice.percent(60) ? initialiser(scope, type) : "new " + type + "[" + size(scope) + "]";
        Variable array = Variable.array(g.fresh("a"), type, g.dice.percent(30) ? Access.FINAL : Access.WRITE);
        scope.declare(array);
        return array.declaration() + " = " + value + ";\n" + store(scope, array);
    }

    private String newMatrix(Scope scope) {
        List<Variable> rows = scope.all(v -> v.kind() == Kind.ARRAY && v.contentsWritable());
        Type type = rows.isEmpty() ? g.anyType() : g.dice.pick(rows).type();
        List<Variable> shared = rows.stream().filter(row -> row.type() == type).toList();
        String value = g.dice.percent(50)
                ? "new " + type + "[" + size(scope) + "][" + size(scope) + "]"
                : "{" + Grammar.commas(MIN_LENGTH, () -> g.dice.choice()
                        .or(3, !shared.isEmpty(), () -> g.dice.pick(shared).name())
                        .or(1, () -> initialiser(scope, type))
                        .or(1, () -> "new " + type + "[" + size(scope) + "]")
                        .or(3, g.faults.dare(), () -> "null")
                        .make()) + "}";
        Variable matrix = new Variable(g.fresh("m"), Kind.MATRIX, type, Access.READ, true);
        scope.declare(matrix);
        return matrix.declaration() + " = " + value + ";\n" + store(scope, matrix);
    }

    private String alias(Scope scope) {
        Variable one = g.dice.pick(scope.all(Kind.ARRAY));
        Variable other = g.dice.pick(scope.all(Kind.ARRAY, one.type()));
        String value = g.expressions.condition(scope, 0) + " ? " + one.name() + " : " + other.name();
        return name(scope, one.type(), one.contentsWritable() && other.contentsWritable(), value);
    }

    private String row(Scope scope) {
        Variable matrix = g.dice.pick(scope.all(Kind.MATRIX));
        String value = matrix.name() + "[" + index(scope, matrix.name(), 1) + "]";
        return name(scope, matrix.type(), matrix.contentsWritable(), value);
    }

    /** Only names of writable arrays are assignable, so a swap never makes a shared array writable. */
    private String name(Scope scope, Type type, boolean writable, String value) {
        Variable array = new Variable(g.fresh("a"), Kind.ARRAY, type, writable ? Access.WRITE : Access.READ, writable);
        scope.variables.add(array);
        String use = writable ? store(scope, array) : g.checksums.fold(scope, type, place(scope, array, 0));
        return array.declaration() + " = " + value + ";\n" + use;
    }

    private String swap(Scope scope, Variable one) {
        List<Variable> others = scope.all(
                v -> v.kind() == Kind.ARRAY && v.type() == one.type() && v.isAssignable() && !v.equals(one));
        if (others.isEmpty()) return store(scope, one);
        String other = g.dice.pick(others).name();
        String held = g.fresh("held");
        return one.typeName() + " " + held + " = " + one.name() + ";\n" + one.name() + " = " + other + ";\n" + other
                + " = " + held + ";\n";
    }
}
