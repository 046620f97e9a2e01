package trefoil.random;

import java.util.EnumSet;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The state of one program in the making, through which the parts of the generator call each other. */
final class Grammar {
    /** Each program leaves some out, so that the others meet more often and one defect does not mask all. */
    enum Family {
        SWITCHES,
        LIBRARY,
        HELPERS,
        MATRICES,
        OBJECTS,
        LAMBDAS,
        BOXES,
        STATICS,
        PRINTS,
        PARALLEL
    }

    final Dice dice;
    final int release;
    final boolean printsFloats;

    final Expressions expressions = new Expressions(this);
    final LibraryCalls library = new LibraryCalls(this);
    final Statements statements = new Statements(this);
    final Loops loops = new Loops(this);
    final Switches switches = new Switches(this);
    final ArrayCode arrays = new ArrayCode(this);
    final ValueClasses classes = new ValueClasses(this);
    final ObjectCode objects = new ObjectCode(this);
    final Lambdas lambdas = new Lambdas(this);
    final Helpers helpers = new Helpers(this);
    final Faults faults = new Faults(this);
    final Checksums checksums = new Checksums(this);
    final ParallelLoops parallel = new ParallelLoops(this);
    final Reductions reductions = new Reductions(this);

    /** How many more statements may be made before only flat ones are. */
    int budget;

    private final Set<Family> families = EnumSet.noneOf(Family.class);
    private int names;

    Grammar(Dice dice, int release, boolean printsFloats) {
        this.dice = dice;
        this.release = release;
        this.printsFloats = printsFloats;
        for (Family family : Family.values()) {
            if (dice.percent(55)) families.add(family);
        }
    }

    boolean uses(Family family) {
        return families.contains(family);
    }

    String fresh(String stem) {
        return stem + names++;
    }

    Type anyType() {
        return dice.pick(Type.ANY);
    }

    static String commas(int count, Supplier<String> item) {
        return Stream.generate(item).limit(count).collect(Collectors.joining(", "));
    }
}
