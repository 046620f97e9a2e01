package trefoil.random;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import trefoil.random.Variable.Kind;

/** What the code at one place may name and do. */
final class Scope {
    /** Bounds {@link #repeats}, so that every program ends soon. */
    private static final int MAX_REPEATS = 1500;

    final List<Variable> variables = new ArrayList<>();
    /** The variables that end with this scope, and must reach the checksum before. */
    final List<Variable> locals = new ArrayList<>();
    /** Such as {@code break} and {@code continue outer1}. */
    final List<String> jumps = new ArrayList<>();
    /** Each makes an update of something that an enclosing parallel loop reduces. */
    final List<Function<Scope, String>> reductions = new ArrayList<>();
    /** Makes a {@code return} or {@code yield}; null where there is none. */
    Function<Scope, String> exit;
    /** The {@code long} that takes in all values and so carries them to the outputs; null without statements. */
    String checksum;
    /** About how often this place runs in one call. */
    int repeats = 1;

    int depth;
    /** Whether this may run within a parallel loop, where prints interleave and new arrays have fixed sizes. */
    boolean inIteration;

    Scope child() {
        Scope child = new Scope();
        child.variables.addAll(variables);
        child.jumps.addAll(jumps);
        child.reductions.addAll(reductions);
        child.exit = exit;
        child.checksum = checksum;
        child.repeats = repeats;
        child.depth = depth + 1;
        child.inIteration = inIteration;
        return child;
    }

    /** A child that no jump leaves. */
    Scope enclosed() {
        Scope child = child();
        child.jumps.clear();
        child.exit = null;
        return child;
    }

    boolean affords(int trips) {
        return repeats * trips <= MAX_REPEATS;
    }

    void declare(Variable variable) {
        variables.add(variable);
        locals.add(variable);
    }

    List<Variable> all(Predicate<Variable> wanted) {
        return variables.stream().filter(wanted).toList();
    }

    List<Variable> all(Kind kind) {
        return all(variable -> variable.kind() == kind);
    }

    List<Variable> all(Kind kind, Type type) {
        return all(variable -> variable.kind() == kind && variable.type() == type);
    }

    boolean has(Kind kind) {
        return !all(kind).isEmpty();
    }
}
