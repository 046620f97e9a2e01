package trefoil.random;

import static trefoil.random.Type.INT;

import java.util.List;
import java.util.function.Supplier;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/**
 * Parallel loops that keep their promise. Any two arrays of one type may be the same, so a loop that writes an array
 * sees the others of that type only at its own index.
 */
final class ParallelLoops {
    private final Grammar g;

    ParallelLoops(Grammar grammar) {
        g = grammar;
    }

    String any(Scope outer) {
        List<Variable> writable = outer.all(v -> v.kind() == Kind.ARRAY && v.contentsWritable());
        return g.dice.choice()
                .or(6, !writable.isEmpty(), () -> overElements(outer, g.dice.pick(writable)))
                .or(3, () -> counted(outer))
                .or(2, outer.has(Kind.ARRAY), () -> enhanced(outer))
                .or(3, !outer.inIteration && outer.affords(4 * Loops.LONG), () -> overGrid(outer))
                .make();
    }

    /** One loop in the making. */
    private final class Loop {
        final Scope outer;
        final Scope scope;
        final StringBuilder before = new StringBuilder();

        Loop(Scope outer, int trips) {
            this.outer = outer;
            scope = outer.enclosed();
            scope.variables.replaceAll(Variable::readOnly);
            // These may print, or touch arrays that they captured.
            scope.variables.removeIf(variable -> variable.kind() == Kind.FUNCTION);
            scope.repeats *= trips;
            scope.inIteration = true;
            scope.checksum = null;
            scope.jumps.add("continue");
        }

        String counter(Type type) {
            String name = g.fresh("i");
            scope.variables.add(Variable.scalar(name, type, Access.READ));
            return name;
        }

        /** Makes a variable that only this loop's header and {@link #finish} name. */
        String constant(String stem, String value) {
            String name = g.fresh(stem);
            before.append("int " + name + " = " + value + ";\n");
            return name;
        }

        /** @param own the element that this iteration alone writes, or null */
        String finish(String header, Variable own, Supplier<String> inner) {
            int inherited = scope.reductions.size();
            for (int i = g.dice.between(own == null && inner == null ? 1 : 0, 2); i > 0; i--) {
                before.append(g.reductions.declare(outer, scope));
            }
            String label = g.dice.percent(30) ? g.fresh("loop") : null;
            if (label != null) scope.jumps.add("continue " + label);
            StringBuilder body = new StringBuilder(g.checksums.start(scope));
            body.append(inner == null ? g.statements.body(scope) : inner.get());
            for (var update : List.copyOf(scope.reductions.subList(inherited, scope.reductions.size()))) {
                body.append(update.apply(scope));
            }
            if (own != null) body.append(own.name() + " = " + g.checksums.result(scope, own.type()) + ";\n");
            // Without this one the loop may be a pure map.
            if (own == null || g.dice.percent(40)) {
                body.append(outer.checksum + g.dice.pick(" += ", " ^= ") + scope.checksum + ";\n");
            }
            return before + (label == null ? "" : label + ": ") + header + " {\n" + body + "}\n";
        }
    }

    private String overElements(Scope outer, Variable array) {
        Variable other = g.dice.pick(outer.all(Kind.ARRAY));
        Loop loop = new Loop(outer, Loops.LONG);
        loop.scope.variables.removeIf(variable -> variable.mayAlias(array.type()));
        String i = loop.counter(INT);
        String length = g.arrays.commonLength(array, other);
        if (g.dice.percent(40)) length = loop.constant("n", length);
        Variable own = ArrayCode.element(array, i);
        loop.scope.variables.addAll(List.of(own, ArrayCode.element(other, i).readOnly()));
        String form = g.dice.pick(
                "0; %1$s < %2$s; %1$s++", "0; %1$s < %2$s; %1$s++", "0; %1$s < %2$s; ++%1$s",
                "1; %1$s <= %2$s - 1; %1$s++", "0; %1$s < %2$s; %1$s += 2", "%2$s - 1; %1$s >= 0; %1$s--");
        return loop.finish("for (@Parallel int " + i + " = " + form.formatted(i, length) + ")", own, null);
    }

    private String counted(Scope outer) {
        Loop loop = new Loop(outer, Loops.LONG);
        Type type = g.dice.percent(70) ? INT : Type.LONG;
        // Now and then there are enough iterations for several threads.
        int mask = outer.repeats == 1 && g.dice.percent(15) ? 1023 : 31;
        if (mask > 31) loop.scope.repeats *= 10;
        String end = loop.constant("n", g.dice.below(4) + " + " + g.expressions.masked(outer, mask));
        String i = loop.counter(type);
        return loop.finish("for (@Parallel %1$s %2$s = %3$d; %2$s %4$s %5$s; %2$s += %6$d)".formatted(
                type, i, g.dice.between(-2, 1), g.dice.pick("<", "<="), end, g.dice.between(1, 3)), null, null);
    }

    private String enhanced(Scope outer) {
        Variable array = g.dice.pick(outer.all(Kind.ARRAY));
        Loop loop = new Loop(outer, Loops.LONG);
        Variable element = Variable.scalar(g.fresh("e"), array.type(), Access.READ);
        loop.scope.declare(element);
        return loop.finish("for (@Parallel " + element.declaration() + " : " + array.name() + ")", null, null);
    }

    /** Two nested loops fill a new array, which has no alias, so they may read all others freely. */
    private String overGrid(Scope outer) {
        Type type = g.anyType();
        Loop rows = new Loop(outer, Loops.SHORT);
        String height = rows.constant("height", ArrayCode.MIN_LENGTH + " + " + g.expressions.masked(outer, 3));
        String width = rows.constant("width", ArrayCode.MIN_LENGTH + " + " + g.expressions.masked(outer, 15));
        boolean flat = g.dice.percent(50);
        Variable grid = new Variable(g.fresh("grid"), flat ? Kind.ARRAY : Kind.MATRIX, type, Access.READ, true);
        String size = height + (flat ? " * " : "][") + width;
        rows.before.append(grid.declaration() + " = new " + type + "[" + size + "];\n");
        String header = "for (@Parallel int %1$s = 0; %1$s < %2$s; %1$s++)";
        String y = rows.counter(INT);
        String text = rows.finish(header.formatted(y, height), null, () -> {
            Loop columns = new Loop(rows.scope, 12);
            String x = columns.counter(INT);
            Variable own = ArrayCode.element(grid, flat ? y + " * " + width + " + " + x : y + "][" + x);
            columns.scope.variables.add(own);
            return columns.finish(header.formatted(x, width), own, null) + g.checksums.ofLocals(rows.scope);
        });
        outer.declare(grid);
        return text;
    }
}
