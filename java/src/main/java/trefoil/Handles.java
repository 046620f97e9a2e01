package trefoil;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;

/**
 * Ties native objects to the lives of Java's. Each new one frees those whose owners are gone: the thread of a
 * {@code Cleaner} would keep Trefoil's class loader for ever. There are no lambdas here, whose linking would delay
 * the first call.
 */
final class Handles {
    private static final ReferenceQueue<Object> ORPHANS = new ReferenceQueue<>();
    /** Guards itself. */
    private static final Set<Tie> TIES = new HashSet<>();

    private static final ClassValue<Long> PROGRAMS = new Translations(false);
    private static final ClassValue<Long> COMPUTATIONS = new Translations(true);

    private Handles() {}

    /** What is known of the programs of this one's class. It lasts as long as the class. */
    static long ofProgram(Object program, boolean returns) {
        return (returns ? COMPUTATIONS : PROGRAMS).get(Objects.requireNonNull(program, "program").getClass());
    }

    /** The class of the owner says what the handle stands for. */
    static void freeWith(Object owner, long handle) {
        add(new Tie(owner, handle));
    }

    private static void add(Tie tie) {
        synchronized (TIES) {
            TIES.add(tie);
        }
        for (Reference<?> orphan; (orphan = ORPHANS.poll()) != null; ) ((Tie) orphan).free();
    }

    private static final class Tie extends PhantomReference<Object> {
        private final long handle;
        private final Class<?> kind;

        Tie(Object owner, long handle) {
            super(owner, ORPHANS);
            this.handle = handle;
            // A user's subclass must not be kept from being unloaded.
            if (owner instanceof Locale) kind = Locale.class;
            else kind = owner instanceof ByteBuffer ? ByteBuffer.class : owner.getClass();
        }

        void free() {
            synchronized (TIES) {
                TIES.remove(this);
            }
            if (kind == Device.class) Native.freeDevice(handle);
            else if (kind == Channel.class) Native.freePipe(handle);
            else if (kind == Items.class) Native.freeMould(handle);
            else if (kind == Locale.class) Native.freeSite(handle);
            else if (kind == ByteBuffer.class) Native.freeMemory(handle);
            else Native.freeProgram(handle);
        }
    }

    private static final class Translations extends ClassValue<Long> {
        private final boolean returns;

        Translations(boolean returns) {
            this.returns = returns;
        }

        @Override
        protected Long computeValue(Class<?> type) {
            long handle = Native.newProgram(returns);
            add(new Tie(type, handle));
            return handle;
        }
    }
}
