package trefoil.random;

import static trefoil.random.Type.INT;

import java.util.List;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Sequential loops. Each has a counter that only moves towards its bound and never wraps, so each ends. */
final class Loops {
    /** About the trips of a loop with a bound of its own. */
    static final int SHORT = 5;
    /** About the trips of a loop over an array. */
    static final int LONG = 24;

    private final Grammar g;

    Loops(Grammar grammar) {
        g = grammar;
    }

    String any(Scope scope) {
        boolean walks = scope.affords(LONG);
        return g.dice.choice()
                .or(7, () -> counted(scope))
                .or(1, () -> toTheEdge(scope))
                .or(1, () -> converging(scope))
                .or(1, () -> shifting(scope))
                .or(5, () -> conditional(scope))
                .or(5, walks && scope.has(Kind.ARRAY), () -> indexed(scope))
                .or(2, walks && scope.has(Kind.ARRAY), () -> enhanced(scope))
                .or(3, walks && scope.has(Kind.MATRIX), () -> overRows(scope))
                .make();
    }

    /** The inside of one loop. */
    private final class Body {
        final Scope scope;
        final String label = g.dice.percent(50) ? g.fresh("loop") : null;

        Body(Scope outer, int trips) {
            scope = outer.child();
            scope.repeats *= trips;
            scope.jumps.removeAll(List.of("break", "continue"));
            scope.jumps.addAll(List.of("break", "continue"));
            if (label != null) scope.jumps.addAll(List.of("break " + label, "continue " + label));
        }

        String counter(Type type) {
            String name = g.fresh("i");
            scope.variables.add(Variable.scalar(name, type, Access.READ));
            return name;
        }

        String under(String header, String first, String last) {
            String inside = first + g.statements.body(scope) + last;
            return (label == null ? "" : label + ": ") + header + " {\n" + inside + "}";
        }

        String under(String header) {
            return under(header, "", "") + "\n";
        }
    }

    private String counted(Scope outer) {
        Type type = g.dice.pick(Type.INTEGRAL);
        // A char that counts down must stay clear of zero.
        int low = type == Type.CHAR ? 'a' : g.dice.percent(60) ? 0 : g.dice.between(-5, 40);
        int step = g.dice.percent(65) ? 1 : g.dice.between(2, 3);
        String high = g.dice.percent(40)
                ? "" + (low + step * g.dice.between(1, 6))
                : "(" + (low + g.dice.below(3)) + " + " + g.expressions.masked(outer, 7) + ")";
        Body body = new Body(outer, SHORT);
        String i = body.counter(type);
        boolean up = g.dice.percent(65);
        String start = type + " " + i + " = " + type.cast(up ? "" + low : high);
        String test = i + (up ? g.dice.pick(" < ", " < ", " <= ") + high : g.dice.pick(" > ", " >= ") + low);
        if (g.dice.percent(12)) test += " && " + g.expressions.condition(body.scope, 1);
        String advance = step == 1 ? i + (up ? "++" : "--") : i + (up ? " += " : " -= ") + step;
        String skip =
                g.dice.percent(20) ? "if (" + g.expressions.condition(body.scope, 0) + ") " + advance + ";\n" : "";
        boolean outlives = g.dice.percent(25);
        String header = "for (" + (outlives ? "" : start) + "; " + test + "; " + advance + ")";
        String loop = (g.dice.percent(50) ? body.under(header, skip, "") : body.under(header, "", skip)) + "\n";
        if (!outlives) return loop;
        outer.declare(Variable.scalar(i, type, Access.WRITE));
        return start + ";\n" + loop;
    }

    /** The counter ends on the last value of its type. */
    private String toTheEdge(Scope outer) {
        Type type = g.dice.pick(Type.INTEGRAL);
        boolean up = g.dice.percent(50);
        String edge = type.box + (up ? ".MAX_VALUE" : ".MIN_VALUE");
        String start = type.cast("(" + edge + (up ? " - " : " + ") + g.expressions.masked(outer, 7) + ")");
        Body body = new Body(outer, SHORT);
        String i = body.counter(type);
        String test = g.dice.pick(up ? " < " : " > ", " != ");
        return body.under("for (" + type + " " + i + " = " + start + "; " + i + test + edge + "; " + i
                + (up ? "++)" : "--)"));
    }

    private String converging(Scope outer) {
        String end = g.expressions.masked(outer, 15);
        Body body = new Body(outer, SHORT);
        return body.under("for (int %1$s = 0, %2$s = %3$s; %1$s < %2$s; %1$s++, %2$s--)"
                .formatted(body.counter(INT), body.counter(INT), end));
    }

    /** The counter is no linear function of the trip. */
    private String shifting(Scope outer) {
        String size = g.expressions.masked(outer, 63);
        Body body = new Body(outer, SHORT);
        String header = g.dice.choice()
                .or(1, () -> "for (int %1$s = 1; %1$s <= %2$s; %1$s *= 2)".formatted(body.counter(INT), size))
                .or(1, () -> "for (int %1$s = %2$s; %1$s != 0; %1$s >>= 1)".formatted(body.counter(INT), size))
                .or(1, () -> "for (float %1$s = %2$s; %1$s > 1; %1$s /= 2.5f)"
                        .formatted(body.counter(Type.FLOAT), size))
                .make();
        return body.under(header);
    }

    /** The counter moves where no {@code continue} can pass it by. */
    private String conditional(Scope outer) {
        String trips = g.dice.percent(40) ? "" + g.dice.between(2, 6) : "1 + " + g.expressions.masked(outer, 7);
        Body body = new Body(outer, SHORT);
        String i = body.counter(INT);
        String also = g.dice.percent(25) ? " && " + g.expressions.condition(body.scope, 1) : "";
        String loop = g.dice.choice()
                .or(1, () -> body.under("while (" + i + "-- > 0" + also + ")"))
                .or(1, () -> body.under("while (" + i + " > 0" + also + ")", i + "--;\n", "") + "\n")
                .or(2, () -> body.under("do", "", "") + " while (--" + i + " > 0" + also + ");\n")
                .or(2, () -> endless(body, i))
                .make();
        outer.declare(Variable.scalar(i, INT, Access.WRITE));
        return "int " + i + " = " + trips + ";\n" + loop;
    }

    private String endless(Body body, String counter) {
        String before = g.dice.percent(50) ? g.checksums.ofExpression(body.scope) : "";
        String exit = "if (--" + counter + " < 0) break;\n";
        return body.under(g.dice.pick("while (true)", "while (true)", "for (;;)"), before + exit, "") + "\n";
    }

    private String indexed(Scope outer) {
        Variable array = g.dice.pick(outer.all(Kind.ARRAY));
        Variable other = g.dice.pick(outer.all(Kind.ARRAY));
        Body body = new Body(outer, LONG);
        // Swapping these in the body would break the bounds too often.
        body.scope.variables.replaceAll(v -> v.equals(array) || v.equals(other)
                ? new Variable(v.name(), v.kind(), v.type(), Access.READ, v.contentsWritable())
                : v);
        String i = body.counter(INT);
        String length = g.arrays.commonLength(array, other);
        int first = g.dice.percent(30) ? 1 : 0;
        body.scope.variables.add(ArrayCode.element(array, i));
        body.scope.variables.add(ArrayCode.element(other, first == 0 ? i : i + " - 1"));
        return body.under(g.dice.percent(70)
                ? "for (int %1$s = %2$d; %1$s < %3$s; %1$s++)".formatted(i, first, length)
                : "for (int %1$s = %3$s - 1; %1$s >= %2$d; %1$s--)".formatted(i, first, length));
    }

    private String enhanced(Scope outer) {
        Variable array = g.dice.pick(outer.all(Kind.ARRAY));
        Body body = new Body(outer, LONG);
        Variable element = Variable.scalar(g.fresh("e"), array.type(), Access.WRITE);
        body.scope.declare(element);
        return body.under("for (" + element.declaration() + " : " + array.name() + ")");
    }

    private String overRows(Scope outer) {
        Variable matrix = g.dice.pick(outer.all(Kind.MATRIX));
        Body body = new Body(outer, SHORT);
        Variable row = new Variable(g.fresh("row"), Kind.ARRAY, matrix.type(), Access.READ, matrix.contentsWritable());
        body.scope.variables.add(row);
        String guard = g.dice.percent(80) ? "if (" + row.name() + " == null) continue;\n" : "";
        Body inner = new Body(body.scope, SHORT);
        String j = inner.counter(INT);
        inner.scope.variables.add(ArrayCode.element(row, j));
        String walk = inner.under("for (int %1$s = 0; %1$s < %2$s.length; %1$s++)".formatted(j, row.name()));
        return body.under("for (" + row.declaration() + " : " + matrix.name() + ")", guard + walk, "") + "\n";
    }
}
