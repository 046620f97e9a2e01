package trefoil.random;

import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import trefoil.Device;

/** Runs generated programs on the JVM and on a device, and compares what they do. */
final class Differential {
    static final int INPUTS_PER_PROGRAM = 4;
    private static final int BATCH_SIZE = 100;

    /** The first input on which a program's outcomes differ. */
    record Failure(Program program, int input, String difference, Outcome expected, Outcome actual, String arguments) {
        String headline() {
            return "seed " + program.seed() + ", input " + input + ", " + difference;
        }

        String report() {
            return headline() + "\n" + program.listing() + "drawn:\n" + arguments + "JVM:\n" + expected + "device:\n"
                    + actual;
        }
    }

    private final UnaryOperator<Object> device;
    private final Consumer<Failure> onFailure;

    int programs;
    int failures;
    int runs;
    /** The runs that the JVM ended with an exception. */
    int exceptions;
    /** Those of them for which {@link Outcome#lacksTrace} holds. */
    int traceless;

    /** @param device runs what {@link Batch#prepare} gives, and returns its result */
    Differential(UnaryOperator<Object> device, Consumer<Failure> onFailure) {
        this.device = device;
        this.onFailure = onFailure;
    }

    static UnaryOperator<Object> on(Device device) {
        return lambda -> {
            if (lambda instanceof Device.Computation<?> computation) return device.call(computation);
            device.run((Device.Program) lambda);
            return null;
        };
    }

    static Object onJvm(Object lambda) {
        if (lambda instanceof Device.Computation<?> computation) return computation.call();
        ((Device.Program) lambda).run();
        return null;
    }

    void run(long first, int count) {
        for (int done = 0; done < count; done += BATCH_SIZE) {
            List<Program> some = LongStream.range(done, Math.min(count, done + BATCH_SIZE))
                    .mapToObj(offset -> Generator.generate(first + offset))
                    .toList();
            Batch batch = new Batch(some);
            for (Program program : some) check(batch, program);
        }
    }

    String summary() {
        return "%d of %d programs differ; %d of %d runs ended in an exception".formatted(
                        failures, programs, exceptions, runs)
                + (traceless == 0 ? "" : "; " + traceless + " had no trace: pass -XX:-OmitStackTraceInFastThrow");
    }

    private void check(Batch batch, Program program) {
        programs++;
        // A crash log or a thread dump then names the seed.
        Thread thread = Thread.currentThread();
        String name = thread.getName();
        thread.setName("seed " + program.seed());
        try {
            for (int input = 0; input < INPUTS_PER_PROGRAM; input++) {
                Optional<Failure> failure = compare(batch, program, input);
                if (failure.isPresent()) {
                    failures++;
                    onFailure.accept(failure.get());
                    return;
                }
            }
        } finally {
            thread.setName(name);
        }
    }

    private Optional<Failure> compare(Batch batch, Program program, int input) {
        // The device goes first, so that it meets classes that nothing has initialised yet.
        Outcome actual = outcome(batch, program, input, device);
        Outcome expected = outcome(batch, program, input, Differential::onJvm);
        runs++;
        if (expected.thrown() != null) exceptions++;
        if (expected.lacksTrace()) traceless++;
        return expected.difference(actual).map(difference -> {
            Inputs untouched = new Inputs(program.seed(), input);
            batch.prepare(program, untouched);
            return new Failure(program, input, difference, expected, actual, untouched.describe());
        });
    }

    private static Outcome outcome(Batch batch, Program program, int input, UnaryOperator<Object> runner) {
        Inputs inputs = new Inputs(program.seed(), input);
        Object lambda = batch.prepare(program, inputs);
        return Outcome.of(() -> runner.apply(lambda), inputs.arrays());
    }
}
