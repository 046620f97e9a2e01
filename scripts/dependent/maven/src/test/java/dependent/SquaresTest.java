package dependent;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;

import org.junit.jupiter.api.Test;
import trefoil.Device;

class SquaresTest {
    @Test
    void aDeviceRunsClassesOfTheTestRunnersLoader() {
        assertNotSame(ClassLoader.getSystemClassLoader(), Squares.class.getClassLoader());
        int limit = 100_000;
        try (Device device = Device.open("cpu")) {
            assertEquals(Squares.sumBelow(limit), device.call(() -> Squares.sumBelow(limit)));
        }
    }
}
