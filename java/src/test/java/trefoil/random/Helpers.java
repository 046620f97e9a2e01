package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Static methods. Each can call only those declared before it, so there is no recursion. */
final class Helpers {
    /** Calls are inlined, so their number decides how long a program takes to compile. */
    private static final int MAX_CALLS = 6;

    private static final int ASSUMED_REPEATS = 30;

    /**
     * @param result a primitive or a Pair
     * @param pure whether it neither prints nor writes to its arguments, and so suits a parallel loop
     */
    private record Helper(String name, Variable result, List<Variable> parameters, boolean pure) {}

    private final Grammar g;
    private final List<Helper> declared = new ArrayList<>();
    private int calls;

    Helpers(Grammar grammar) {
        g = grammar;
    }

    String declare(List<Variable> statics, List<Type> arrayTypes) {
        boolean pure = g.dice.percent(55);
        Scope scope = new Scope();
        scope.variables.addAll(statics);
        scope.inIteration = pure;
        scope.repeats = ASSUMED_REPEATS;
        scope.depth = 1;
        List<Variable> parameters = new ArrayList<>();
        for (int i = g.dice.between(1, 3); i > 0; i--) {
            parameters.add(Variable.scalar(g.fresh("p"), g.anyType(), Access.WRITE));
        }
        for (int i = g.dice.between(pure ? 0 : 1, pure ? 1 : 2); i > 0; i--) {
            Variable array = Variable.array(g.fresh("a"), g.dice.pick(arrayTypes), Access.WRITE);
            parameters.add(pure ? array.readOnly() : array);
        }
        if (g.classes.exist() && g.dice.percent(50)) {
            parameters.add(new Variable(g.fresh("o"), g.objects.anyKind(), null, Access.WRITE, false));
        }
        scope.variables.addAll(parameters);
        scope.locals.addAll(parameters.stream().filter(Variable::isPrimitive).toList());
        boolean pair = g.classes.exist() && g.dice.percent(30);
        Type type = pair ? g.classes.first : g.anyType();
        Variable result = new Variable(g.fresh("helper"), pair ? Kind.PAIR : Kind.SCALAR, type, Access.READ, false);
        scope.exit = at -> "return " + (pair
                ? "new Pair(" + g.checksums.result(at, type) + ", " + g.expressions.of(at, g.classes.second, 1) + ")"
                : g.checksums.result(at, type)) + ";\n";
        g.budget = g.dice.between(2, 5);
        calls = MAX_CALLS - 1;
        String body = g.checksums.start(scope) + g.statements.body(scope, 3) + scope.exit.apply(scope);
        calls = 0;
        declared.add(new Helper(result.name(), result, parameters, pure));
        return "static " + result.declaration() + "("
                + parameters.stream().map(Variable::declaration).collect(Collectors.joining(", ")) + ") {\n"
                + body + "}\n";
    }

    boolean canCall(Scope scope) {
        return !callable(scope).isEmpty();
    }

    String value(Scope scope, Type type, int depth) {
        Helper helper = g.dice.pick(callable(scope));
        String call = call(scope, helper, depth) + (helper.result.kind() == Kind.PAIR ? ".first()" : "");
        return Expressions.convert(call, helper.result.type(), type);
    }

    String statement(Scope scope) {
        Helper helper = g.dice.pick(callable(scope));
        String call = call(scope, helper, 1) + ";\n";
        if (!helper.pure && g.dice.percent(30)) return call;
        Variable kept = new Variable(g.fresh("v"), helper.result.kind(), helper.result.type(), Access.WRITE, false);
        scope.declare(kept);
        return kept.declaration() + " = " + call;
    }

    private List<Helper> callable(Scope scope) {
        if (calls >= MAX_CALLS || !scope.affords(10)) return List.of();
        return declared.stream()
                .filter(helper -> helper.pure || !scope.inIteration)
                .filter(helper -> helper.parameters.stream()
                        .allMatch(p -> p.kind() != Kind.ARRAY || !arraysFor(scope, p).isEmpty()))
                .toList();
    }

    private static List<Variable> arraysFor(Scope scope, Variable parameter) {
        return scope.all(Kind.ARRAY, parameter.type()).stream()
                .filter(array -> array.contentsWritable() || !parameter.contentsWritable())
                .toList();
    }

    private String call(Scope scope, Helper helper, int depth) {
        calls++;
        StringJoiner call = new StringJoiner(", ", helper.name + "(", ")");
        for (Variable parameter : helper.parameters) {
            call.add(switch (parameter.kind()) {
                case SCALAR -> g.expressions.of(scope, parameter.type(), depth);
                case ARRAY -> g.dice.pick(arraysFor(scope, parameter)).name();
                default -> g.objects.of(scope, parameter.kind(), depth);
            });
        }
        return call.toString();
    }
}
