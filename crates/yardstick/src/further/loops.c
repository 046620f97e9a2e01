// The loops of kernels.rs, with OpenMP. Each argument is a word.
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

void sparse(long rows, const uint32_t *starts, const uint32_t *columns, const float *values, const float *x,
            float *restrict out) {
#pragma omp parallel for
    for (long row = 0; row < rows; row++) {
        float sum = 0;
        for (long at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
        out[row] = sum;
    }
}

void gram(long rows, long columns, long depth, const float *a, const float *b, float *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < columns; j++) {
            float sum = 0;
            for (long k = 0; k < depth; k++) sum += a[i * depth + k] * b[j * depth + k];
            out[i * columns + j] = sum;
        }
}

void transpose(long rows, long columns, const float *a, float *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < columns; j++) out[i * columns + j] = a[j * rows + i];
}

void matvec(long rows, long columns, const double *a, const double *x, double *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < rows; i++) {
        double sum = 0;
        for (long j = 0; j < columns; j++) sum += a[i * columns + j] * x[j];
        out[i] = sum;
    }
}

void softmax(long rows, long columns, const float *a, float *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < rows; i++) {
        float most = -FLT_MAX, sum = 0;
        for (long j = 0; j < columns; j++) most = fmaxf(most, a[i * columns + j]);
        for (long j = 0; j < columns; j++) {
            out[i * columns + j] = expf(a[i * columns + j] - most);
            sum += out[i * columns + j];
        }
        for (long j = 0; j < columns; j++) out[i * columns + j] /= sum;
    }
}

void column_sums(long rows, long columns, const float *a, float *restrict out) {
#pragma omp parallel for simd
    for (long j = 0; j < columns; j++) {
        float sum = 0;
        for (long i = 0; i < rows; i++) sum += a[i * columns + j];
        out[j] = sum;
    }
}

void heat(long n, const double *u, double *restrict out) {
#pragma omp parallel for
    for (long z = 1; z < n - 1; z++)
        for (long y = 1; y < n - 1; y++)
#pragma omp simd
            for (long x = 1; x < n - 1; x++) {
                long at = (z * n + y) * n + x;
                double around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
                out[at] = 0.4 * u[at] + 0.1 * around;
            }
}

void grey(long n, const uint8_t *rgb, uint8_t *restrict out) {
#pragma omp parallel for simd
    for (long i = 0; i < n; i++) out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

void sobel(long rows, long columns, const uint8_t *image, uint8_t *restrict out) {
#pragma omp parallel for
    for (long y = 1; y < rows - 1; y++)
#pragma omp simd
        for (long x = 1; x < columns - 1; x++) {
#define AT(down, right) image[(y + down - 1) * columns + x + right - 1]
            int across = AT(0, 2) + 2 * AT(1, 2) + AT(2, 2) - AT(0, 0) - 2 * AT(1, 0) - AT(2, 0);
            int down = AT(2, 0) + 2 * AT(2, 1) + AT(2, 2) - AT(0, 0) - 2 * AT(0, 1) - AT(0, 2);
            int sum = abs(across) + abs(down);
            out[y * columns + x] = sum < 255 ? sum : 255;
        }
}

void life(long n, const uint8_t *cells, uint8_t *restrict out) {
#pragma omp parallel for
    for (long y = 0; y < n; y++)
        for (long x = 0; x < n; x++) {
            uint8_t alive = 0;
            for (long down = 0; down < 3; down++)
                for (long right = 0; right < 3; right++)
                    alive += cells[(y + n + down - 1) % n * n + (x + n + right - 1) % n];
            out[y * n + x] = alive == 3 || (alive == 4 && cells[y * n + x] == 1);
        }
}

void nearest(long n, long dimensions, long count, const float *points, const float *centres, uint32_t *restrict out) {
#pragma omp parallel for
    for (long point = 0; point < n; point++) {
        float least = FLT_MAX;
        uint32_t best = 0;
        for (long centre = 0; centre < count; centre++) {
            float square = 0;
            for (long k = 0; k < dimensions; k++) {
                float gap = points[point * dimensions + k] - centres[centre * dimensions + k];
                square += gap * gap;
            }
            if (square < least) least = square, best = centre;
        }
        out[point] = best;
    }
}

void filter(long n, long count, const float *taps, const float *signal, float *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        float sum = 0;
        for (long k = 0; k < count; k++) sum += taps[k] * signal[i + k];
        out[i] = sum;
    }
}

void search(long n, size_t count, const uint32_t *sorted, const uint32_t *keys, uint32_t *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        size_t low = 0, high = count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (sorted[middle] < keys[i])
                low = middle + 1;
            else
                high = middle;
        }
        out[i] = low;
    }
}

void collatz(long count, uint32_t *out) {
#pragma omp parallel for schedule(dynamic, 4096)
    for (long i = 0; i < count; i++) {
        uint32_t steps = 0;
        for (uint64_t n = i + 1; n != 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        out[i] = steps;
    }
}

void box_mean(long n, long radius, const float *image, float *restrict out) {
#pragma omp parallel for
    for (long y = 0; y < n; y++)
        for (long x = 0; x < n; x++) {
            float sum = 0, count = 0;
            for (long v = y - radius; v <= y + radius; v++)
                for (long u = x - radius; u <= x + radius; u++)
                    if (v >= 0 && v < n && u >= 0 && u < n) sum += image[v * n + u], count++;
            out[y * n + x] = sum / count;
        }
}

void pairs(long n, const float (*places)[3], float *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        float energy = 0;
        for (long j = 0; j < n; j++) {
            if (j == i) continue;
            float x = places[i][0] - places[j][0], y = places[i][1] - places[j][1], z = places[i][2] - places[j][2];
            float square = x * x + y * y + z * z;
            if (square < 0.1f) {
                float closeness = (0.1f - square) / (square + 0.01f);
                energy += closeness * closeness;
            }
        }
        out[i] = energy;
    }
}

void despeckle(long n, const uint8_t *signal, uint8_t *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        uint8_t window[9];
        for (int nth = 0; nth < 9; nth++) window[nth] = signal[i + nth];
        for (int next = 1; next < 9; next++)
            for (int at = next; at > 0 && window[at - 1] > window[at]; at--) {
                uint8_t greater = window[at - 1];
                window[at - 1] = window[at], window[at] = greater;
            }
        out[i] = window[4];
    }
}

void blocks(long count, const float *a, const float *b, float *restrict out) {
#pragma omp parallel for
    for (long block = 0; block < count; block++)
        for (long i = 0; i < 4; i++)
            for (long j = 0; j < 4; j++) {
                float sum = 0;
                for (long k = 0; k < 4; k++) sum += a[16 * block + 4 * i + k] * b[16 * block + 4 * k + j];
                out[16 * block + 4 * i + j] = sum;
            }
}

void narrow(long rows, long columns, const float *scales, const float *a, float *restrict out) {
#pragma omp parallel for
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < columns; j++) out[i * columns + j] = scales[j] * a[i * columns + j];
}
