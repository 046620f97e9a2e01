package trefoil;

import java.io.Serializable;
import java.util.Objects;

/**
 * Spawns tasks, which end before their scope does.
 *
 * <pre>{@code
 * Tasks.scope(tasks -> {
 *     for (int start = 0; start < data.length; start += size) {
 *         int first = start;
 *         tasks.spawn(() -> update(data, first, size));
 *     }
 * });
 * }</pre>
 *
 * <p>Until the scope ends, nothing else may touch the elements that a task writes, or write those that it reads. As
 * plain Java each task is a thread. {@code cpu} runs tasks on its pool, and {@code fpga} on accelerators that take them
 * from queues on the chip.
 */
public final class Tasks {
    /** What a scope does. */
    @FunctionalInterface
    public interface Body extends Serializable {
        /**
         * Does it.
         *
         * @param tasks what spawns the scope's tasks
         */
        void run(Tasks tasks);
    }

    private final Crew crew = new Crew();
    /** Null once the body has ended. */
    private Thread creator = Thread.currentThread();

    private Tasks() {}

    /**
     * Runs a body, and returns when all its tasks have ended. Of several exceptions, that of the task which was spawned
     * first is thrown. The first in time ends the others' waits for channels, and closes those that their calls on
     * devices hold. Exceptions that follow from that count last.
     *
     * @param body what spawns the tasks
     */
    public static void scope(Body body) {
        Tasks tasks = new Tasks();
        try {
            tasks.crew.lead(() -> body.run(tasks));
        } finally {
            tasks.creator = null;
        }
        tasks.crew.join();
    }

    /**
     * Starts a task. It may open scopes of its own, but cannot spawn into this one.
     *
     * @param task what to do
     * @throws IllegalStateException unless the scope's body calls this
     */
    public void spawn(Device.Program task) {
        if (creator != Thread.currentThread()) throw new IllegalStateException("only a scope's body spawns into it");
        crew.start(Objects.requireNonNull(task, "task")::run, Thread::new);
    }
}
