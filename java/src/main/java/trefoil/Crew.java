package trefoil;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ThreadFactory;

/** Threads that end together. Once one has failed, none waits for a channel any more, nor do the threads of theirs. */
final class Crew {
    private static final ThreadLocal<Crew> CURRENT = new ThreadLocal<>();

    private final Crew parent = CURRENT.get();
    private final Runnable onFailure;
    private final List<Thread> threads = new ArrayList<>();
    private volatile boolean hasFailed;
    /** The one that counts so far, and its place in the order. */
    private Throwable failure;
    private long failureRank = Long.MAX_VALUE;

    Crew() {
        this(() -> {});
    }

    Crew(Runnable onFailure) {
        this.onFailure = onFailure;
    }

    /** Ends the calling thread's wait, if that may be in vain. */
    static void checkWait() {
        if (Thread.currentThread().isInterrupted()) throw new CancellationException("the thread is interrupted");
        for (Crew crew = CURRENT.get(); crew != null; crew = crew.parent) {
            if (crew.hasFailed) throw new CancellationException("another task has failed");
        }
    }

    void start(Runnable work, ThreadFactory factory) {
        int position = threads.size();
        Thread thread = factory.newThread(() -> run(work, position));
        thread.start();
        threads.add(thread);
    }

    /** Does work on the calling thread. Its failure counts after those of the others. */
    void lead(Runnable work) {
        run(work, Integer.MAX_VALUE);
    }

    private void run(Runnable work, int position) {
        Crew before = CURRENT.get();
        CURRENT.set(this);
        try {
            work.run();
        } catch (Throwable thrown) {
            fail(thrown, position);
        } finally {
            CURRENT.set(before);
        }
    }

    private synchronized void fail(Throwable thrown, int position) {
        long rank = position + (thrown instanceof CancellationException ? 1L << 32 : 0);
        if (rank < failureRank) {
            failure = thrown;
            failureRank = rank;
        }
        hasFailed = true;
        onFailure.run();
    }

    /** Waits for all, and throws the failure that counts. An interrupt is passed on to them. */
    void join() {
        boolean isInterrupted = false;
        for (int next = 0; next < threads.size(); ) {
            try {
                threads.get(next).join();
                next++;
            } catch (InterruptedException interrupt) {
                isInterrupted = true;
                threads.forEach(Thread::interrupt);
                onFailure.run();
            }
        }
        if (isInterrupted) Thread.currentThread().interrupt();
        synchronized (this) {
            if (failure != null) Crew.<RuntimeException>rethrow(failure);
        }
    }

    @SuppressWarnings("unchecked")
    static <E extends Throwable> void rethrow(Throwable thrown) throws E {
        throw (E) thrown;
    }
}
