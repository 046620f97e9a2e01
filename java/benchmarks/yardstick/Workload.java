package yardstick;

import java.util.List;
import java.util.Locale;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Each workload's sizes, inputs and outputs. */
enum Workload {
    SAXPY(Workload::saxpy, 25, 28, 16),
    DOT(Workload::dot, 25, 28, 16),
    BLACKSCHOLES(Workload::blackscholes, 22, 26, 15),
    MONTECARLO(Workload::montecarlo, 18, 24, 8),
    NBODY(Workload::nbody, 13, 17, 8),
    DFT(Workload::dft, 12, 16, 8),
    MANDELBROT(Workload::mandelbrot, 11, 13, 6),
    MATMUL(Workload::matmul, 10, 12, 6),
    BLUR(Workload::blur, 12, 14, 8),
    RENDERTRACK(Workload::rendertrack, 24, 28, 16),
    PRIMES(Workload::primes, 21, 26, 14),
    HISTOGRAM(Workload::histogram, 25, 28, 16);

    private final IntFunction<Problem> problem;
    private final int[] exponents;

    Workload(IntFunction<Problem> problem, int... exponents) {
        this.problem = problem;
        this.exponents = exponents;
    }

    /** The power of two that n is. */
    int exponent(Size size) {
        return exponents[size.ordinal()];
    }

    Problem problem(Size size) {
        return problem(exponent(size));
    }

    Problem problem(int exponent) {
        Problem made = problem.apply(1 << exponent);
        made.spoilOutputs();
        return made;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }

    private static Problem saxpy(int n) {
        float[] x = random(n, 1, 0, 1), y = random(n, 2, 0, 1), out = new float[n];
        float a = 2.5f;
        return new Problem(() -> Kernels.saxpy(a, x, y, out), List.of(x, y), List.of(out));
    }

    private static Problem dot(int n) {
        float[] x = random(n, 1, 0, 1), y = random(n, 2, 0, 1), out = new float[1];
        return new Problem(() -> Kernels.dot(x, y, out), List.of(x, y), List.of(out));
    }

    private static Problem blackscholes(int n) {
        float[] spot = random(n, 1, 10, 90), strike = random(n, 2, 10, 90), years = random(n, 3, 1, 9);
        float[] call = new float[n], put = new float[n];
        return new Problem(
                () -> Kernels.blackscholes(spot, strike, years, call, put),
                List.of(spot, strike, years),
                List.of(call, put));
    }

    private static Problem montecarlo(int n) {
        int[] out = new int[n];
        return new Problem(() -> Kernels.montecarlo(out), List.of(), List.of(out));
    }

    private static Problem nbody(int n) {
        float[] x = random(n, 1, 0, 1), y = random(n, 2, 0, 1), z = random(n, 3, 0, 1), mass = random(n, 4, 0, 1);
        float[] ax = new float[n], ay = new float[n], az = new float[n];
        return new Problem(() -> Kernels.nbody(x, y, z, mass, ax, ay, az), List.of(x, y, z, mass), List.of(ax, ay, az));
    }

    private static Problem dft(int n) {
        float[] a = random(n, 1, -0.5f, 1), b = random(n, 2, -0.5f, 1), re = new float[n], im = new float[n];
        return new Problem(() -> Kernels.dft(a, b, re, im), List.of(a, b), List.of(re, im));
    }

    private static Problem mandelbrot(int n) {
        int[] out = new int[n * n];
        return new Problem(() -> Kernels.mandelbrot(n, out), List.of(), List.of(out));
    }

    private static Problem matmul(int n) {
        float[] a = random(n * n, 1, -0.5f, 1), b = random(n * n, 2, -0.5f, 1), c = new float[n * n];
        return new Problem(() -> Kernels.matmul(n, a, b, c), List.of(a, b), List.of(c));
    }

    private static Problem blur(int n) {
        float[] image = random(n * n, 1, 0, 1), out = new float[n * n];
        return new Problem(() -> Kernels.blur(n, image, out), List.of(image), List.of(out));
    }

    private static Problem rendertrack(int n) {
        int[] status = new int[n];
        IntStream.range(0, n).parallel().forEach(i -> status[i] = (Kernels.bits(1, i) & 7) - 6);
        byte[] out = new byte[3 * n];
        return new Problem(() -> Kernels.rendertrack(status, out), List.of(status), List.of(out));
    }

    private static Problem primes(int n) {
        byte[] out = new byte[n];
        return new Problem(() -> Kernels.primes(out), List.of(), List.of(out));
    }

    private static Problem histogram(int n) {
        byte[] bytes = new byte[n];
        IntStream.range(0, n).parallel().forEach(i -> bytes[i] = skewedByte(Kernels.bits(1, i)));
        int[] bins = new int[256];
        return new Problem(() -> Kernels.histogram(bytes, bins), List.of(bytes), List.of(bins));
    }

    private static byte skewedByte(int word) {
        return (byte) (((word & 255) * ((word >> 8) & 255)) >> 8);
    }

    /** Random numbers from {@code low} up to {@code low + range}. */
    private static float[] random(int length, int seed, float low, float range) {
        float[] values = new float[length];
        IntStream.range(0, length).parallel().forEach(i -> values[i] = low + range * Kernels.uniform(seed, i));
        return values;
    }
}
