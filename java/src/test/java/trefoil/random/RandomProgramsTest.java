package trefoil.random;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import trefoil.Device;

/** Random programs give the JVM's bits, lines and exceptions. {@link Main} runs more of them. */
class RandomProgramsTest {
    private static final int PROGRAMS = 100;

    @TestFactory
    Stream<DynamicTest> devicesAgreeWithTheJvm() {
        String named = System.getenv().getOrDefault("TREFOIL_TEST_DEVICES", "").strip();
        return Stream.of((named.isEmpty() ? "cpu" : named).split("\\s+"))
                .map(name -> DynamicTest.dynamicTest(name, () -> compare(name)));
    }

    private static void compare(String name) {
        List<Differential.Failure> failures = new ArrayList<>();
        try (Device device = Device.open(name)) {
            new Differential(Differential.on(device), failures::add).run(0, PROGRAMS);
        }
        assertTrue(failures.isEmpty(), () -> "on " + name + ":\n"
                + failures.stream().map(Differential.Failure::headline).collect(Collectors.joining("\n"))
                + "\n\nThe first in full: " + failures.get(0).report());
    }
}
