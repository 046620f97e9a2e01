package trefoil;

import java.io.Serializable;
import java.util.List;

/**
 * The one program that all of a platform's locales in hardware make together. They and their threads hang in a tree,
 * since objects in an array would be told apart only as the program runs.
 */
record Ensemble(Part root) implements Device.Program {
    interface Part extends Serializable {
        void spawn(Tasks tasks);
    }

    record Both(Part first, Part second) implements Part {
        @Override
        public void spawn(Tasks tasks) {
            first.spawn(tasks);
            second.spawn(tasks);
        }
    }

    record OneThread(Device.Program thread) implements Part {
        @Override
        public void spawn(Tasks tasks) {
            tasks.spawn(thread);
        }
    }

    record OneLocale(String name, Part threads) implements Part {
        @Override
        public void spawn(Tasks tasks) {
            within(name, () -> threads.spawn(tasks));
        }
    }

    /** Each locale has a thread at least. */
    static Ensemble of(List<AcceleratableLocale> locales) {
        return new Ensemble(tree(locales.stream().map(Ensemble::part).toList()));
    }

    private static Part part(AcceleratableLocale locale) {
        return new OneLocale(locale.name(), tree(locale.threads().stream().<Part>map(OneThread::new).toList()));
    }

    private static Part tree(List<Part> parts) {
        int half = parts.size() / 2;
        if (half == 0) return parts.get(0);
        return new Both(tree(parts.subList(0, half)), tree(parts.subList(half, parts.size())));
    }

    /** The front end knows this method, and keeps the memories of locales apart. */
    static void within(String locale, Device.Program threads) {
        threads.run();
    }

    @Override
    public void run() {
        Tasks.scope(tasks -> root.spawn(tasks));
    }
}
