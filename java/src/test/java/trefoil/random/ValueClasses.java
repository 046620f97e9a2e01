package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import trefoil.random.Variable.Access;
import trefoil.random.Variable.Kind;

/** Declares a program's immutable classes: Pair, Nest, the implementations of Shape, and Color. */
final class ValueClasses {
    static final List<String> COLORS = List.of("RED", "GREEN", "BLUE", "BLACK");

    /** An implementation of the interface, and the type of its one field. */
    record Shape(String name, Type size) {}

    final List<Shape> shapes = new ArrayList<>();
    /** The types of Pair's fields. */
    Type first, second;
    /** The type of Nest's primitive field. */
    Type tag;
    /** What the methods of Pair and Shape return. */
    Type measure;

    private final Grammar g;
    private boolean exist;

    ValueClasses(Grammar grammar) {
        g = grammar;
    }

    /** False while they are being declared, which rules out recursion. */
    boolean exist() {
        return exist;
    }

    String declare() {
        first = g.anyType();
        second = g.anyType();
        tag = g.anyType();
        measure = g.dice.pick(Type.NUMERIC);
        for (String name : List.of("Circle", "Square", "Star").subList(0, g.dice.between(2, 3))) {
            shapes.add(new Shape(name, g.anyType()));
        }
        List<Variable> pair = List.of(field("first", first), field("second", second));
        List<Variable> nest = List.of(new Variable("inner", Kind.PAIR, null, Access.READ, false), field("tag", tag));
        StringBuilder text = new StringBuilder();
        text.append(valueClass("Pair", "", pair, method(pair)));
        text.append(valueClass("Nest", "", nest, "Nest with(Pair other) { return new Nest(other, tag); }\n"));
        text.append(g.release >= 17 ? "sealed " : "").append("interface Shape {\n" + measure + " measure(int x);\n");
        text.append("default " + measure + " twice(int x) { return " + measure.cast("(measure(x) + measure(~x))"));
        text.append("; }\n}\n");
        for (Shape shape : shapes) {
            List<Variable> fields = List.of(field("size", shape.size));
            text.append(valueClass(shape.name, " implements Shape", fields, method(fields)));
        }
        exist = true;
        return text + color();
    }

    private static Variable field(String name, Type type) {
        return Variable.scalar(name, type, Access.READ);
    }

    private static Scope scopeOf(List<Variable> fields) {
        Scope scope = new Scope();
        scope.inIteration = true;
        scope.variables.addAll(fields);
        return scope;
    }

    private String method(List<Variable> fields) {
        Scope scope = scopeOf(fields);
        scope.variables.add(Variable.scalar("x", Type.INT, Access.WRITE));
        String own = Expressions.convert(fields.get(0).name(), fields.get(0).type(), measure);
        return "public " + measure + " measure(int x) {\nreturn "
                + measure.cast("(" + own + " + " + g.expressions.of(scope, measure, 2) + ")") + ";\n}\n";
    }

    /** A record where the release has them, and otherwise a class with the same members. */
    private String valueClass(String name, String interfaces, List<Variable> fields, String methods) {
        String parameters = fields.stream().map(Variable::declaration).collect(Collectors.joining(", "));
        Scope scope = scopeOf(fields);
        String check = g.dice.percent(10) ? "if (" + g.faults.rarely(scope) + ") " + g.faults.raise(scope) : "";
        if (g.release >= 16) {
            String constructor = check.isEmpty() ? "" : name + " {\n" + check + "}\n";
            return "record " + name + "(" + parameters + ")" + interfaces + " {\n" + constructor + methods + "}\n";
        }
        StringBuilder members = new StringBuilder();
        StringBuilder constructor = new StringBuilder(name + "(" + parameters + ") {\n" + check);
        for (Variable field : fields) {
            members.append("private final " + field.declaration() + ";\n");
            members.append(field.declaration() + "() { return " + field.name() + "; }\n");
            constructor.append("this.%1$s = %1$s;\n".formatted(field.name()));
        }
        return "static final class " + name + interfaces + " {\n" + members + constructor + "}\n" + methods + "}\n";
    }

    private String color() {
        String constants = COLORS.stream()
                .map(name -> name + "(" + Samples.literal(g.dice, Type.INT) + ")")
                .collect(Collectors.joining(", "));
        return "enum Color {\n" + constants + ";\nfinal int weight;\nColor(int weight) { this.weight = weight; }\n}\n"
                + "static final Color[] COLORS = Color.values();\n";
    }
}
