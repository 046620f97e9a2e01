package trefoil.support;

import java.util.List;
import java.util.stream.Stream;

/** The devices that tests run on. */
public final class Devices {
    /** For JUnit's {@code MethodSource}. */
    public static final String ALL = "trefoil.support.Devices#all", COMPILING = "trefoil.support.Devices#compiling";

    private Devices() {}

    /** Those of {@code TREFOIL_TEST_DEVICES}. */
    public static List<String> compiling() {
        return List.of(System.getenv().getOrDefault("TREFOIL_TEST_DEVICES", "cpu opencl").strip().split("\\s+"));
    }

    /** The interpreter, and then the others. */
    public static List<String> all() {
        return Stream.concat(Stream.of("interp"), compiling().stream()).toList();
    }
}
