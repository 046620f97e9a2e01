package trefoil.random;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** The generator alone, without a device. */
class GeneratorTest {
    /** One pattern a line, each of which the first hundred programs must contain. */
    private static final String CONSTRUCTS = """
            >>>=
            %=
            \\w\\+\\+\\)
            Float\\.NaN
            Long\\.M.._VALUE
            && \\(+\\w+ [-+*]=
            \\|\\|
            \\(!
            } else if
            for \\(byte i
            for \\(short i
            for \\(char i
            for \\(long i
            for \\(; i
            for \\(\\w+ e\\d+ :
            do \\{
            while \\(true\\)
            while \\(i
            break loop
            continue loop
            break block
            case -?\\d: case
            case -?\\d{5,}
            case (RED|GREEN|BLUE|BLACK)
            [-+*^] \\(switch
            (->|:) \\{\\s+(loop\\d+: )?for .*\\n(.*\\n){1,12}\\s+yield
            = helper\\d+\\(
            Math\\.\\w+Exact
            Math\\.fma
            Unsigned\\(
            \\[\\] held
            \\[\\]\\[\\] m\\d+ = new
            \\[\\]\\[\\] m\\d+ = \\{
            record Nest
            static final class Nest
            Pair\\[\\] pairs\\d+ =
            instanceof
            \\.twice\\(
            x\\d+ ->
            Integer b\\d+ =
            TABLE\\d+\\[
            throw new \\w+\\(".*" \\+
            = null;
            System\\.out\\.println\\(".*" \\+
            for \\(@Parallel int
            for \\(@Parallel \\w+ e\\d+ :
            @Parallel.*< width
            total\\d+ \\+= term
            total\\d+ = .*Math\\.m(in|ax)
            payload\\d+ = label
            sum\\d+\\[0\\] \\+=
            bins\\d+\\[bin\\d+\\]
            """;

    @Test
    void theSeedDecidesTheProgramAndItsInputs() {
        for (long seed = 0; seed < 50; seed++) {
            assertEquals(Generator.generate(seed), Generator.generate(seed));
            assertNotEquals(Generator.generate(seed).source().lines().skip(4).toList(),
                    Generator.generate(seed + 1).source().lines().skip(4).toList());
        }
        assertEquals(drawn(7, 1), drawn(7, 1));
        assertNotEquals(drawn(7, 1), drawn(7, 2));
    }

    @Test
    void everyFamilyOfConstructsOccurs() {
        String sources = firstHundred(17).stream().map(Program::source).collect(Collectors.joining());
        List<String> missing =
                CONSTRUCTS.lines().filter(line -> !Pattern.compile(line).matcher(sources).find()).toList();
        assertEquals(List.of(), missing);
    }

    @Test
    void everyReleaseOfTheJdkMeetsEveryDebugOption() {
        assertEquals(3 * 3, firstHundred(17).stream().map(p -> p.release() + p.debug()).distinct().count());
        assertEquals(5 * 3, firstHundred(25).stream().map(p -> p.release() + p.debug()).distinct().count());
    }

    @Test
    void programsCompileAndEndAndAboutAQuarterOfRunsThrow() {
        Set<Class<?>> thrown = new HashSet<>();
        Differential differential = new Differential(lambda -> {
            try {
                return Differential.onJvm(lambda);
            } catch (RuntimeException e) {
                thrown.add(e.getClass());
                throw e;
            }
        }, failure -> fail(failure.report()));
        differential.run(0, 100);
        int percent = 100 * differential.exceptions / differential.runs;
        assertTrue(percent >= 15 && percent <= 35, differential.summary());
        assertTrue(thrown.containsAll(List.of(ArrayIndexOutOfBoundsException.class, ArithmeticException.class,
                NegativeArraySizeException.class, NullPointerException.class, ClassCastException.class,
                IllegalStateException.class)), thrown.toString());
    }

    private static List<Program> firstHundred(int jdk) {
        return LongStream.range(0, 100).mapToObj(seed -> Generator.generate(seed, jdk)).toList();
    }

    private static String drawn(long seed, int number) {
        Inputs inputs = new Inputs(seed, number);
        inputs.scalar(Type.DOUBLE);
        inputs.matrix(Type.INT);
        return inputs.describe();
    }
}
