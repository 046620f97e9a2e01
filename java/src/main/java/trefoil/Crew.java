package trefoil;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ThreadFactory;

/**
 * Threads that end together. Once one has failed, none waits for a channel any more, nor do the threads of theirs, nor
 * their calls on devices.
 */
final class Crew {
    private static final ThreadLocal<Member> CURRENT = new ThreadLocal<>();

    /** Whoever has made this crew, if that belongs to one too. */
    private final Member parent = CURRENT.get();
    private final Runnable onFailure;
    private final List<Thread> threads = new ArrayList<>();
    private volatile boolean hasFailed;
    private final List<Member> failed = new ArrayList<>();
    /** What the calls of its threads, and of theirs, hold on devices. */
    private final List<Channel<?>> lent = new ArrayList<>();

    /** One thread's work. */
    private final class Member {
        final Crew crew = Crew.this;
        final int position;
        /** The last channel whose end it has met. */
        volatile Channel<?> ended;
        /** Null unless it is in a call on a device. */
        Call call;
        Throwable failure;

        Member(int position) {
            this.position = position;
        }

        /** Whether its failure may come from another's. A device closes its ends before it says why, so ask late. */
        boolean isSequel() {
            return failure instanceof CancellationException || ended != null && ended.isBroken();
        }
    }

    /** A member's call on a device. It cannot look at the crew as it waits, so its channels are closed instead. */
    static final class Call {
        private final Member member;
        /** The call whose host method makes this one. */
        private final Call outer;
        private final List<Channel<?>> channels = new ArrayList<>();

        private Call(Member member) {
            this.member = member;
            outer = member.call;
        }

        /** Null if the thread belongs to no crew. */
        static Call begin() {
            Member member = CURRENT.get();
            return member == null ? null : (member.call = new Call(member));
        }

        /** Takes note of a channel that the thread's call holds. */
        static void hold(Channel<?> channel) {
            Member own = CURRENT.get();
            if (own == null || own.call == null || own.call.channels.contains(channel)) return;
            own.call.channels.add(channel);
            for (Member member = own; member != null; member = member.crew.parent) {
                synchronized (member.crew) {
                    member.crew.lent.add(channel);
                    if (member.crew.hasFailed) channel.breakOff();
                }
            }
        }

        void end(boolean hasThrown) {
            member.call = outer;
            for (Channel<?> channel : channels) {
                for (Member above = member; above != null; above = above.crew.parent) {
                    synchronized (above.crew) {
                        above.crew.lent.remove(channel);
                    }
                }
            }
            if (!hasThrown || channels.isEmpty()) return;
            member.ended = channels.stream().filter(Channel::isBroken).findAny().orElse(null);
            if (member.ended == null) channels.forEach(Channel::noteFault);
        }
    }

    Crew() {
        this(() -> {});
    }

    Crew(Runnable onFailure) {
        this.onFailure = onFailure;
    }

    /** Ends the calling thread's wait, if that may be in vain. */
    static void checkWait() {
        if (Thread.currentThread().isInterrupted()) throw new CancellationException("the thread is interrupted");
        for (Member member = CURRENT.get(); member != null; member = member.crew.parent) {
            if (member.crew.hasFailed) throw new CancellationException("another task has failed");
        }
    }

    /** Takes note that the calling thread has met the end of a channel. */
    static void noteEnd(Channel<?> channel) {
        Member member = CURRENT.get();
        if (member != null) member.ended = channel;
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
        Member before = CURRENT.get(), member = new Member(position);
        CURRENT.set(member);
        try {
            work.run();
        } catch (Throwable thrown) {
            fail(member, thrown);
        } finally {
            CURRENT.set(before);
        }
    }

    private synchronized void fail(Member member, Throwable thrown) {
        member.failure = thrown;
        failed.add(member);
        stop();
    }

    private synchronized void stop() {
        hasFailed = true;
        lent.forEach(Channel::breakOff);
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
                stop();
            }
        }
        if (isInterrupted) Thread.currentThread().interrupt();
        synchronized (this) {
            if (failed.isEmpty()) return;
            Comparator<Member> order = Comparator.comparing(Member::isSequel);
            Member first = failed.stream().min(order.thenComparing(member -> member.position)).orElseThrow();
            if (first.ended != null) noteEnd(first.ended);
            Crew.<RuntimeException>rethrow(first.failure);
        }
    }

    @SuppressWarnings("unchecked")
    static <E extends Throwable> void rethrow(Throwable thrown) throws E {
        throw (E) thrown;
    }
}
