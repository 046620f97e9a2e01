package trefoil.random;

import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Lambdas and method references that a program makes and calls. Each maps a primitive type to itself. */
final class Lambdas {
    private final Grammar g;

    Lambdas(Grammar grammar) {
        g = grammar;
    }

    static String interfaceOf(Type type) {
        return isSpecialised(type) ? capitalised(type) + "UnaryOperator" : "UnaryOperator<" + type.box + ">";
    }

    String declaration(Scope scope) {
        Type type = g.anyType();
        // Copies, since most variables are assigned somewhere.
        Variable copy = Variable.scalar(g.fresh("v"), type, Access.FINAL);
        String text = copy.declaration() + " = " + g.expressions.of(scope, type, 1) + ";\n";
        scope.variables.add(copy);
        if (scope.has(Kind.ARRAY) && g.dice.percent(30)) {
            Variable array = g.dice.pick(scope.all(Kind.ARRAY));
            Variable held =
                    new Variable(g.fresh("a"), Kind.ARRAY, array.type(), Access.FINAL, array.contentsWritable());
            text += held.declaration() + " = " + array.name() + ";\n";
            scope.variables.add(held);
        }
        String value = g.dice.percent(35)
                ? g.expressions.condition(scope, 0) + "\n? " + function(scope, type) + "\n: " + function(scope, type)
                : function(scope, type);
        Variable function = new Variable(g.fresh("f"), Kind.FUNCTION, type, Access.FINAL, false);
        scope.declare(function);
        return text + function.declaration() + " = " + value + ";\n";
    }

    String call(Scope scope, Type type, int depth) {
        Variable function = g.dice.pick(scope.all(Kind.FUNCTION));
        return Expressions.convert(apply(scope, function, depth), function.type(), type);
    }

    String apply(Scope scope, Variable function, int depth) {
        Type type = function.type();
        String argument = "(" + g.expressions.varying(scope, type, depth) + ")";
        if (isSpecialised(type)) return function.name() + ".applyAs" + capitalised(type) + argument;
        return type.cast(function.name() + ".apply" + argument);
    }

    private String function(Scope outer, Type type) {
        if (isSpecialised(type) && g.dice.percent(15)) {
            return g.dice.pick("Math::abs", type == Type.DOUBLE ? "Math::sqrt" : type.box + "::reverse");
        }
        Scope scope = outer.enclosed();
        scope.variables.removeIf(variable -> variable.access() != Access.FINAL);
        scope.reductions.clear();
        scope.checksum = null;
        // It may be called in loops that are not yet known.
        scope.repeats = Math.max(outer.repeats, 100);
        String parameter = g.fresh("x");
        scope.variables.add(Variable.scalar(isSpecialised(type) ? parameter : type.cast(parameter), type, Access.READ));
        if (g.dice.percent(65)) return parameter + " -> " + g.expressions.of(scope, type, 2);
        scope.exit = at -> "return " + g.checksums.result(at, type) + ";\n";
        return parameter + " -> {\n" + g.checksums.start(scope) + g.statements.body(scope)
                + scope.exit.apply(scope) + "}";
    }

    private static boolean isSpecialised(Type type) {
        return type == Type.INT || type == Type.LONG || type == Type.DOUBLE;
    }

    private static String capitalised(Type type) {
        return type == Type.INT ? "Int" : type.box;
    }
}
