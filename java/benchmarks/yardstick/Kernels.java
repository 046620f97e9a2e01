package yardstick;

import trefoil.Parallel;

/** The workloads, as the plain loops of their definitions. Matrices and images are n by n, row by row. */
final class Kernels {
    private static final float RATE = 0.02f;
    private static final float VOLATILITY = 0.3f;
    private static final float TAU = (float) (2 * Math.PI);

    private Kernels() {}

    /** Scrambles the bits of {@code x}. */
    static int mix(int x) {
        x ^= x >>> 16;
        x *= 0x7feb352d;
        x ^= x >>> 15;
        x *= 0x846ca68b;
        return x ^ (x >>> 16);
    }

    /** The {@code i}th random word of the stream {@code seed}. */
    static int bits(int seed, int i) {
        return mix(i + seed * 0x9e3779b9);
    }

    /** The {@code i}th random number of the stream {@code seed}, from 0 up to 1. */
    static float uniform(int seed, int i) {
        return (bits(seed, i) >>> 8) / 16_777_216f;
    }

    static void saxpy(float a, float[] x, float[] y, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) out[i] = a * x[i] + y[i];
    }

    static void dot(float[] x, float[] y, float[] out) {
        float sum = 0;
        for (@Parallel int i = 0; i < x.length; i++) sum += x[i] * y[i];
        out[0] = sum;
    }

    /** The normal distribution function, by Abramowitz and Stegun 26.2.17. */
    private static float normal(float x) {
        float t = 1 / (1 + 0.2316419f * Math.abs(x));
        float series = t * (0.31938154f + t * (-0.35656378f + t * (1.7814779f + t * (-1.8212559f + t * 1.3302745f))));
        float tail = 0.3989423f * (float) Math.exp(-0.5f * x * x) * series;
        return x > 0 ? 1 - tail : tail;
    }

    /** The prices of European options. */
    static void blackscholes(float[] spot, float[] strike, float[] years, float[] call, float[] put) {
        for (@Parallel int i = 0; i < spot.length; i++) {
            float s = spot[i], k = strike[i], t = years[i];
            float spread = VOLATILITY * (float) Math.sqrt(t);
            float d1 = ((float) Math.log(s / k) + (RATE + VOLATILITY * VOLATILITY / 2) * t) / spread;
            float discounted = k * (float) Math.exp(-RATE * t);
            float price = s * normal(d1) - discounted * normal(d1 - spread);
            call[i] = price;
            put[i] = price - s + discounted;
        }
    }

    /** How many of 256 random points lie in the unit circle. */
    static void montecarlo(int[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            int hits = 0;
            for (int j = 0; j < 256; j++) {
                int draw = i * 256 + j;
                float x = uniform(1, draw), y = uniform(2, draw);
                if (x * x + y * y <= 1) hits++;
            }
            out[i] = hits;
        }
    }

    /** Each body's acceleration by the pull of all. */
    static void nbody(float[] x, float[] y, float[] z, float[] mass, float[] ax, float[] ay, float[] az) {
        for (@Parallel int i = 0; i < x.length; i++) {
            float sumX = 0, sumY = 0, sumZ = 0;
            for (int j = 0; j < x.length; j++) {
                float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
                float square = dx * dx + dy * dy + dz * dz + 0.01f;
                float pull = mass[j] / (square * (float) Math.sqrt(square));
                sumX += pull * dx;
                sumY += pull * dy;
                sumZ += pull * dz;
            }
            ax[i] = sumX;
            ay[i] = sumY;
            az[i] = sumZ;
        }
    }

    /** The Fourier transform of {@code a + ib} by its direct sum. The length is a power of two. */
    static void dft(float[] a, float[] b, float[] re, float[] im) {
        int n = a.length;
        float step = TAU / n;
        for (@Parallel int k = 0; k < n; k++) {
            float sumRe = 0, sumIm = 0;
            for (int t = 0; t < n; t++) {
                float angle = step * ((k * t) & (n - 1));
                float sin = (float) Math.sin(angle), cos = (float) Math.cos(angle);
                sumRe += a[t] * cos + b[t] * sin;
                sumIm += b[t] * cos - a[t] * sin;
            }
            re[k] = sumRe;
            im[k] = sumIm;
        }
    }

    /** The steps that each point takes to escape, up to 256. */
    static void mandelbrot(int n, int[] out) {
        float step = 3f / n;
        for (@Parallel int row = 0; row < n; row++) {
            for (@Parallel int col = 0; col < n; col++) {
                float cx = -2 + step * col, cy = -1.5f + step * row;
                float x = 0, y = 0;
                int steps = 0;
                while (steps < 256 && x * x + y * y <= 4) {
                    float nextX = x * x - y * y + cx;
                    y = 2 * x * y + cy;
                    x = nextX;
                    steps++;
                }
                out[row * n + col] = steps;
            }
        }
    }

    static void matmul(int n, float[] a, float[] b, float[] c) {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                float sum = 0;
                for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
                c[i * n + j] = sum;
            }
        }
    }

    /** A binomial filter of 5 by 5, with coordinates clamped to the edge. */
    static void blur(int n, float[] image, float[] out) {
        for (@Parallel int row = 0; row < n; row++) {
            for (@Parallel int col = 0; col < n; col++) {
                float[] weights = {1, 4, 6, 4, 1};
                float sum = 0;
                for (int dy = 0; dy < weights.length; dy++) {
                    for (int dx = 0; dx < weights.length; dx++) {
                        int y = Math.min(Math.max(row + dy - 2, 0), n - 1);
                        int x = Math.min(Math.max(col + dx - 2, 0), n - 1);
                        sum += weights[dy] * weights[dx] / 256 * image[y * n + x];
                    }
                }
                out[row * n + col] = sum;
            }
        }
    }

    /** A colour of three bytes for each pixel's tracking status. */
    static void rendertrack(int[] status, byte[] out) {
        for (@Parallel int i = 0; i < status.length; i++) {
            int colour = switch (status[i]) {
                case 1 -> 0x808080;
                case -1 -> 0x000000;
                case -2 -> 0xff0000;
                case -3 -> 0x00ff00;
                case -4 -> 0x0000ff;
                case -5 -> 0xffff00;
                default -> 0xff8080;
            };
            out[3 * i] = (byte) (colour >> 16);
            out[3 * i + 1] = (byte) (colour >> 8);
            out[3 * i + 2] = (byte) colour;
        }
    }

    private static boolean isPrime(int n) {
        if (n < 2 || n % 2 == 0) return n == 2;
        for (int divisor = 3; divisor * divisor <= n; divisor += 2) {
            if (n % divisor == 0) return false;
        }
        return true;
    }

    /** 1 at each prime, by trial division. */
    static void primes(byte[] out) {
        for (@Parallel int i = 0; i < out.length; i++) out[i] = (byte) (isPrime(i) ? 1 : 0);
    }

    static void histogram(byte[] bytes, int[] bins) {
        for (@Parallel int bin = 0; bin < bins.length; bin++) bins[bin] = 0;
        for (@Parallel int i = 0; i < bytes.length; i++) bins[bytes[i] & 255]++;
    }
}
