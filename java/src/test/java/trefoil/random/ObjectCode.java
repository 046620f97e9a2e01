package trefoil.random;

import java.util.List;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Uses of the {@link ValueClasses}, and of boxes. */
final class ObjectCode {
    private static final List<Kind> KINDS =
            List.of(Kind.PAIR, Kind.PAIR, Kind.NEST, Kind.SHAPE, Kind.SHAPE, Kind.COLOR);

    private final Grammar g;

    ObjectCode(Grammar grammar) {
        g = grammar;
    }

    Kind anyKind() {
        return g.dice.pick(KINDS);
    }

    /** An expression whose static type is the kind's own. */
    String of(Scope scope, Kind kind, int depth) {
        return g.dice.choice()
                .or(depth > 0 ? 4 : 30, scope.has(kind), () -> g.dice.pick(scope.all(kind)).name())
                .or(3, () -> create(scope, kind, depth - 1))
                .or(kind == Kind.SHAPE ? 6 : 2, depth > 0, () -> "(" + g.expressions.condition(scope, 0) + " ? "
                        + create(scope, kind, depth - 1) + " : " + of(scope, kind, depth - 1) + ")")
                .or(2, kind == Kind.PAIR && depth > 0, () -> of(scope, Kind.NEST, depth - 1) + ".inner()")
                .or(4, kind == Kind.PAIR && depth >= 0 && scope.has(Kind.PAIRS),
                        () -> place(scope, g.dice.pick(scope.all(Kind.PAIRS))))
                .or(2, kind == Kind.NEST && depth > 0,
                        () -> of(scope, kind, depth - 1) + ".with(" + of(scope, Kind.PAIR, depth - 1) + ")")
                .make();
    }

    /** A primitive that comes out of an object. */
    String read(Scope scope, Type type, int depth) {
        ValueClasses classes = g.classes;
        return g.dice.choice()
                .or(2, () -> Expressions.convert(of(scope, Kind.PAIR, depth) + ".first()", classes.first, type))
                .or(2, () -> Expressions.convert(of(scope, Kind.PAIR, depth) + ".second", classes.second, type))
                .or(1, () -> Expressions.convert(of(scope, Kind.NEST, depth) + ".tag()", classes.tag, type))
                .or(1, () -> measure(scope, of(scope, Kind.PAIR, depth) + ".measure", type))
                .or(3, () -> measure(scope, of(scope, Kind.SHAPE, depth) + g.dice.pick(".measure", ".twice"), type))
                .or(2, scope.has(Kind.SHAPE), () -> downcast(scope, type))
                .or(1, () -> Expressions.convert(
                        of(scope, Kind.COLOR, depth) + g.dice.pick(".ordinal()", ".weight"), Type.INT, type))
                .or(2, type == Type.BOOLEAN, () -> "(" + of(scope, Kind.COLOR, depth) + g.dice.pick(" == ", " != ")
                        + "Color." + g.dice.pick(ValueClasses.COLORS) + ")")
                .make();
    }

    String statement(Scope scope) {
        List<Variable> assignable = scope.all(v -> KINDS.contains(v.kind()) && v.isAssignable());
        List<Variable> arrays = scope.all(v -> v.kind() == Kind.PAIRS && v.contentsWritable());
        return g.dice.choice()
                .or(3, () -> declaration(scope))
                .or(8, !assignable.isEmpty(), () -> {
                    Variable target = g.dice.pick(assignable);
                    return target.name() + " = " + of(scope, target.kind(), 2) + ";\n";
                })
                .or(1, () -> newPairs(scope))
                .or(4, !arrays.isEmpty(),
                        () -> place(scope, g.dice.pick(arrays)) + " = " + of(scope, Kind.PAIR, 1) + ";\n")
                .make();
    }

    String declaration(Scope scope) {
        Variable object = new Variable(g.fresh("o"), anyKind(), null, g.dice.percent(15) ? Access.FINAL : Access.WRITE,
                false);
        String value = of(scope, object.kind(), 2);
        scope.declare(object);
        return object.declaration() + " = " + value + ";\n";
    }

    String boxing(Scope scope) {
        List<Variable> boxes = scope.all(v -> v.kind() == Kind.BOX && v.isAssignable());
        if (!boxes.isEmpty() && g.dice.percent(65)) {
            Variable box = g.dice.pick(boxes);
            if (box.type() != Type.BOOLEAN && g.dice.percent(30)) return box.name() + "++;\n";
            return box.name() + " = " + g.expressions.of(scope, box.type()) + ";\n";
        }
        Variable box = new Variable(g.fresh("b"), Kind.BOX, g.anyType(), Access.WRITE, false);
        String value = g.expressions.of(scope, box.type());
        scope.declare(box);
        return box.declaration() + " = " + value + ";\n";
    }

    /** Always explicit, so that no {@code ==} ever compares two boxes. */
    String unbox(Scope scope, Type type) {
        Variable box = g.dice.pick(scope.all(Kind.BOX));
        boolean numbers = List.of(box.type(), type).stream().noneMatch(t -> t == Type.BOOLEAN || t == Type.CHAR);
        if (numbers && g.dice.percent(40)) return box.name() + "." + type + "Value()";
        return Expressions.convert(box.type().cast(box.name()), box.type(), type);
    }

    private String create(Scope scope, Kind kind, int depth) {
        Expressions e = g.expressions;
        ValueClasses classes = g.classes;
        return switch (kind) {
            case PAIR -> "new Pair(" + e.of(scope, classes.first, depth) + ", "
                    + e.of(scope, classes.second, depth) + ")";
            case NEST -> "new Nest(" + of(scope, Kind.PAIR, depth) + ", " + e.of(scope, classes.tag, depth) + ")";
            case SHAPE -> {
                ValueClasses.Shape shape = g.dice.pick(classes.shapes);
                yield "((Shape) new " + shape.name() + "(" + e.of(scope, shape.size(), depth) + "))";
            }
            case COLOR -> g.dice.percent(40)
                    ? "Color." + g.dice.pick(ValueClasses.COLORS)
                    : (g.dice.percent(85) ? "COLORS[" : "Color.values()[") + e.masked(scope, 3) + "]";
            default -> throw new IllegalArgumentException("no value class: " + kind);
        };
    }

    private String measure(Scope scope, String method, Type type) {
        return Expressions.convert(method + "(" + g.expressions.of(scope, Type.INT, 0) + ")", g.classes.measure, type);
    }

    private String downcast(Scope scope, Type type) {
        String object = g.dice.pick(scope.all(Kind.SHAPE)).name();
        ValueClasses.Shape shape = g.dice.pick(g.classes.shapes);
        String test = object + " instanceof " + shape.name();
        String cast = "((" + shape.name() + ") " + object + ")";
        if (g.dice.percent(20)) {
            test += " || " + g.faults.rarely(scope);
        } else if (g.release >= 16 && g.dice.percent(60)) {
            cast = g.fresh("matched");
            test += " " + cast;
        }
        return "(" + test + " ? " + Expressions.convert(cast + ".size()", shape.size(), type) + " : "
                + g.expressions.of(scope, type, 0) + ")";
    }

    private String place(Scope scope, Variable pairs) {
        return pairs.name() + "[" + g.arrays.index(scope, pairs.name(), 0) + "]";
    }

    private String newPairs(Scope scope) {
        Variable pairs = new Variable(g.fresh("pairs"), Kind.PAIRS, null, Access.READ, true);
        String text = g.dice.percent(50)
                ? " = {" + Grammar.commas(ArrayCode.MIN_LENGTH, () -> of(scope, Kind.PAIR, 0)) + "};\n"
                : " = new Pair[5];\nfor (int %1$s = %2$d; %1$s < 5; %1$s++) %3$s[%1$s] = %4$s;\n".formatted(
                        g.fresh("i"), g.faults.dare() ? 1 : 0, pairs.name(), of(scope, Kind.PAIR, 1));
        scope.declare(pairs);
        return pairs.declaration() + text;
    }
}
