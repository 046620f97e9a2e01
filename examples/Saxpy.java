import java.util.Arrays;
import trefoil.Device;
import trefoil.Parallel;

/** Run it with {@code java -cp trefoil.jar Saxpy.java [DEVICE]}. */
public class Saxpy {
    static void saxpy(float a, float[] x, float[] y) {
        for (@Parallel int i = 0; i < y.length; i++) y[i] += a * x[i];
    }

    public static void main(String[] args) {
        float[] x = {1, 2, 3, 4};
        float[] y = {10, 20, 30, 40};
        try (Device device = Device.open(args.length > 0 ? args[0] : "auto")) {
            device.run(() -> saxpy(2.5f, x, y));
        }
        System.out.println(Arrays.toString(y));
    }
}
