package trefoil.random;

import java.util.function.UnaryOperator;
import trefoil.Device;

/** Compares a device with the JVM on many random programs. */
public final class Main {
    private static final String USAGE = """
            usage: trefoil.random.Main [--device NAME] [--first SEED] [--count N] [--brief]
                   trefoil.random.Main --show SEED
            The defaults are cpu, 0 and 5000. The device `jvm` checks the generator alone.
            --brief gives one line for each failure, without the source and the outcomes.""";

    private String device = "cpu";
    private long first;
    private int count = 5000;
    private boolean brief;
    private Long shown;

    private Main() {}

    public static void main(String[] arguments) {
        Main main = new Main();
        try {
            main.parse(arguments);
        } catch (IllegalArgumentException e) {
            System.err.println(e.getMessage() + "\n" + USAGE);
            System.exit(2);
        }
        System.exit(main.run() ? 0 : 1);
    }

    private void parse(String[] arguments) {
        for (int i = 0; i < arguments.length; i++) {
            switch (arguments[i]) {
                case "--device" -> device = value(arguments, ++i);
                case "--first" -> first = Long.parseLong(value(arguments, ++i));
                case "--count" -> count = Integer.parseInt(value(arguments, ++i));
                case "--show" -> shown = Long.parseLong(value(arguments, ++i));
                case "--brief" -> brief = true;
                default -> throw new IllegalArgumentException("unknown option " + arguments[i]);
            }
        }
        if (count < 1) throw new IllegalArgumentException("--count must be at least 1");
    }

    private static String value(String[] arguments, int index) {
        if (index == arguments.length) throw new IllegalArgumentException(arguments[index - 1] + " needs a value");
        return arguments[index];
    }

    private boolean run() {
        if (shown != null) {
            System.out.print(Generator.generate(shown).listing());
            return true;
        }
        if (device.equals("jvm")) return compare(Differential::onJvm);
        try (Device opened = Device.open(device)) {
            return compare(Differential.on(opened));
        }
    }

    private boolean compare(UnaryOperator<Object> runner) {
        Differential differential =
                new Differential(runner, failure -> System.out.println(brief ? failure.headline() : failure.report()));
        differential.run(first, count);
        System.out.println(differential.summary());
        return differential.failures == 0;
    }
}
