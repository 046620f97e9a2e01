package trefoil;

import java.lang.ref.Cleaner;
import java.util.Objects;

/**
 * Ties native objects to the lives of Java's. There are no lambdas here, whose linking would delay the
 * first call.
 */
final class Handles {
    private static final Cleaner CLEANER = Cleaner.create();
    private static final ClassValue<Long> PROGRAMS = new Translations(false);
    private static final ClassValue<Long> COMPUTATIONS = new Translations(true);

    private Handles() {}

    /** What is known of the programs of this one's class. It lasts as long as the class. */
    static long ofProgram(Object program, boolean returns) {
        return (returns ? COMPUTATIONS : PROGRAMS).get(Objects.requireNonNull(program, "program").getClass());
    }

    static void freeDeviceWith(Device owner, long handle) {
        CLEANER.register(owner, new Runnable() {
            @Override
            public void run() {
                Native.freeDevice(handle);
            }
        });
    }

    private static final class Translations extends ClassValue<Long> {
        private final boolean returns;

        Translations(boolean returns) {
            this.returns = returns;
        }

        @Override
        protected Long computeValue(Class<?> type) {
            long handle = Native.newProgram(returns);
            CLEANER.register(type, new Runnable() {
                @Override
                public void run() {
                    Native.freeProgram(handle);
                }
            });
            return handle;
        }
    }
}
