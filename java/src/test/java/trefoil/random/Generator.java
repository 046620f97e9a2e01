package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import trefoil.random.Grammar.Family;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Turns a seed into a program: its classes, fields and helpers, the method {@code run}, and a caller. */
final class Generator {
    private static final List<Integer> RELEASES = List.of(8, 11, 17, 17, 21, 25);
    /** From this JDK on, Java prints the shortest digits of a float, as Trefoil does. */
    private static final int SHORTEST_FLOATS = 19;

    private final Grammar g;
    private final String name;
    private final Scope scope = new Scope();
    private final List<Variable> parameters = new ArrayList<>();
    /** The caller's statements. */
    private final StringBuilder setup = new StringBuilder();

    private Generator(Grammar grammar, String name) {
        g = grammar;
        this.name = name;
    }

    static Program generate(long seed) {
        return generate(seed, Runtime.version().feature());
    }

    static Program generate(long seed, int jdk) {
        Dice dice = new Dice(seed);
        int wanted = dice.pick(RELEASES);
        int release = RELEASES.stream().filter(r -> r <= Math.min(wanted, jdk)).reduce(Math::max).orElseThrow();
        String debug = dice.pick("-g", "-g:none", "");
        return new Generator(new Grammar(dice, release, jdk >= SHORTEST_FLOATS), Program.className(seed))
                .program(seed, debug);
    }

    private Program program(long seed, String debug) {
        StringBuilder members = new StringBuilder();
        if (g.uses(Family.OBJECTS)) members.append(g.classes.declare());
        if (g.uses(Family.STATICS)) members.append(statics());
        // Few types, so that arrays often can be swapped or be the same.
        List<Type> arrayTypes = List.of(g.anyType(), g.anyType());
        for (int i = g.uses(Family.HELPERS) ? g.dice.between(1, 2) : 0; i > 0; i--) {
            members.append(g.helpers.declare(scope.variables, arrayTypes));
        }
        chooseParameters(arrayTypes);
        String result = chooseResult();
        members.append("static " + result + " run(long[] out, long hash, ")
                .append(parameters.stream().map(Variable::declaration).collect(Collectors.joining(", ")))
                .append(") {\n" + body() + "}\n");
        String source = "package " + Program.PACKAGE + ";\nimport java.util.function.*;\nimport trefoil.Parallel;\n"
                + "final class " + name + " {\n" + members + "}\n";
        return new Program(seed, g.release, debug, indent(source), indent(caller(seed, result.equals("void"))));
    }

    private String statics() {
        StringBuilder text = new StringBuilder();
        Variable constant = Variable.scalar(g.fresh("CONSTANT"), g.anyType(), Access.FINAL);
        text.append("static " + constant.declaration() + " = " + Samples.literal(g.dice, constant.type()) + ";\n");
        // The caller changes these two, which each call must notice.
        Variable field = Variable.scalar(g.fresh("field"), g.anyType(), Access.READ);
        text.append("static " + field.declaration() + ";\n");
        setup.append(name + "." + field.name() + " = " + input(field.type()) + ";\n");
        Variable table = Variable.array(g.fresh("TABLE"), g.anyType(), Access.FINAL).readOnly();
        String entries = Grammar.commas(g.dice.between(4, 9), () -> Samples.literal(g.dice, table.type()));
        text.append("static " + table.declaration() + " = {" + entries + "};\n");
        setup.append(name + "." + table.name() + "[1] = " + input(table.type()) + ";\n");
        scope.variables.addAll(List.of(constant, field, table));
        return text.toString();
    }

    private void chooseParameters(List<Type> arrayTypes) {
        for (int i = g.dice.between(3, 6); i > 0; i--) {
            Type type = i == 1 ? Type.INT : g.anyType();
            parameter(Variable.scalar(g.fresh("p"), type, Access.WRITE), input(type));
        }
        for (int i = g.dice.between(2, 4); i > 0; i--) {
            Type type = arrayTypes.get(i % 2);
            parameter(Variable.array(g.fresh("a"), type, Access.WRITE),
                    "(" + type + "[]) in.array(Type." + type.name() + ")");
        }
        if (g.uses(Family.MATRICES)) {
            Type type = g.dice.pick(arrayTypes);
            parameter(new Variable(g.fresh("m"), Kind.MATRIX, type, Access.READ, true),
                    "(" + type + "[][]) in.matrix(Type." + type.name() + ")");
        }
        if (g.classes.exist()) objectParameters();
    }

    private void objectParameters() {
        String pair = "new Pair(" + input(g.classes.first) + ", " + input(g.classes.second) + ")";
        if (g.dice.percent(40)) {
            parameter(new Variable(g.fresh("o"), Kind.PAIR, null, Access.WRITE, false), "in.valid(() -> " + pair + ")");
        }
        if (g.dice.percent(35)) {
            parameter(new Variable(g.fresh("pairs"), Kind.PAIRS, null, Access.READ, true),
                    "in.objects(new Pair[5], () -> " + pair + ")");
        }
        if (g.dice.percent(40)) {
            StringBuilder shape = new StringBuilder();
            for (ValueClasses.Shape each : g.classes.shapes) {
                String made = "new " + each.name() + "(" + input(each.size()) + ")";
                shape.insert(0, shape.isEmpty() ? made : input(Type.BOOLEAN) + " ? " + made + " : ");
            }
            parameter(new Variable(g.fresh("o"), Kind.SHAPE, null, Access.WRITE, false),
                    "in.valid(() -> " + shape + ")");
        }
        if (g.dice.percent(30)) {
            parameter(new Variable(g.fresh("o"), Kind.COLOR, null, Access.WRITE, false),
                    "Color.values()[" + input(Type.INT) + " & 3]");
        }
    }

    private void parameter(Variable parameter, String value) {
        parameters.add(parameter);
        scope.variables.add(parameter);
        // Arrays are outputs themselves.
        if (!parameter.contentsWritable()) scope.locals.add(parameter);
        setup.append(parameter.declaration() + " = " + value + ";\n");
    }

    private static String input(Type type) {
        return "(" + type + ") in.scalar(Type." + type.name() + ")";
    }

    /** Sets how the method returns, and gives the type of its result. */
    private String chooseResult() {
        String publish = "out[0] = hash;\nreturn";
        if (g.dice.percent(25)) {
            scope.exit = at -> publish + ";\n";
            return "void";
        }
        if (g.classes.exist() && g.dice.percent(60)) {
            Kind kind = g.dice.pick(List.of(Kind.PAIR, Kind.NEST, Kind.NEST, Kind.SHAPE));
            scope.exit = at -> publish + " " + g.objects.of(at, kind, 1) + ";\n";
            return new Variable("", kind, null, Access.READ, false).typeName();
        }
        Type type = g.anyType();
        scope.exit = at -> publish + " " + g.expressions.of(at, type) + ";\n";
        return type.toString();
    }

    private String body() {
        scope.checksum = "hash";
        g.budget = g.dice.between(12, 26);
        StringBuilder text = new StringBuilder(g.statements.declaration(scope));
        if (g.classes.exist()) text.append(g.objects.declaration(scope));
        if (scope.has(Kind.MATRIX) && g.dice.percent(10)) {
            text.append(g.arrays.swapRows(g.dice.pick(scope.all(Kind.MATRIX))));
        }
        while (g.budget > 0) text.append(g.statements.any(scope));
        return text + g.checksums.ofLocals(scope) + scope.exit.apply(scope);
    }

    private String caller(long seed, boolean isVoid) {
        return """
                package %1$s;
                import %1$s.%2$s.*;
                import trefoil.Device;
                import trefoil.random.*;
                public final class %3$s {
                public static Object prepare(Inputs in) {
                long[] out = in.output();
                long hash = in.salt();
                %4$sreturn (%5$s) () -> %2$s.run(out, hash, %6$s);
                }
                }
                """.formatted(Program.PACKAGE, name, Program.callerName(seed), setup,
                isVoid ? "Device.Program" : "Device.Computation<Object>",
                parameters.stream().map(Variable::name).collect(Collectors.joining(", ")));
    }

    private static String indent(String source) {
        StringBuilder text = new StringBuilder();
        int depth = 0;
        for (String line : source.split("\n")) {
            if (line.startsWith("}")) depth--;
            text.append("    ".repeat(depth)).append(line).append('\n');
            if (line.endsWith("{")) depth++;
        }
        return text.toString();
    }
}
