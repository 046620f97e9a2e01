//! Kernels of other shapes than the twelve. `loops.c` has the same loops. Matrices lie row by row.

use trefoil::{kernel, parallel};

/// A matrix in compressed rows, times a vector.
#[kernel]
pub fn sparse(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], out: &mut [f32]) {
    for row in parallel(0..out.len()) {
        let mut sum = 0.0;
        for at in starts[row] as usize..starts[row + 1] as usize {
            sum += values[at] * x[columns[at] as usize];
        }
        out[row] = sum;
    }
}

/// `a` times the transpose of `b`.
#[kernel]
pub fn gram(rows: usize, columns: usize, depth: usize, a: &[f32], b: &[f32], out: &mut [f32]) {
    for i in parallel(0..rows) {
        for j in parallel(0..columns) {
            let mut sum = 0.0;
            for k in 0..depth {
                sum += a[i * depth + k] * b[j * depth + k];
            }
            out[i * columns + j] = sum;
        }
    }
}

#[kernel]
pub fn transpose(rows: usize, columns: usize, a: &[f32], out: &mut [f32]) {
    for i in parallel(0..rows) {
        for j in parallel(0..columns) {
            out[i * columns + j] = a[j * rows + i];
        }
    }
}

#[kernel]
pub fn matvec(a: &[f64], x: &[f64], out: &mut [f64]) {
    for i in parallel(0..out.len()) {
        let mut sum = 0.0;
        for j in 0..x.len() {
            sum += a[i * x.len() + j] * x[j];
        }
        out[i] = sum;
    }
}

#[kernel]
pub fn softmax(rows: usize, columns: usize, a: &[f32], out: &mut [f32]) {
    for i in parallel(0..rows) {
        let (mut most, mut sum) = (f32::MIN, 0.0);
        for j in 0..columns {
            most = most.max(a[i * columns + j]);
        }
        for j in 0..columns {
            out[i * columns + j] = (a[i * columns + j] - most).exp();
            sum += out[i * columns + j];
        }
        for j in 0..columns {
            out[i * columns + j] /= sum;
        }
    }
}

#[kernel]
pub fn column_sums(rows: usize, a: &[f32], out: &mut [f32]) {
    for j in parallel(0..out.len()) {
        let mut sum = 0.0;
        for i in 0..rows {
            sum += a[i * out.len() + j];
        }
        out[j] = sum;
    }
}

/// A step of diffusion in a cube, by seven points.
#[kernel]
pub fn heat(n: usize, u: &[f64], out: &mut [f64]) {
    for z in parallel(1..n - 1) {
        for y in parallel(1..n - 1) {
            for x in parallel(1..n - 1) {
                let at = (z * n + y) * n + x;
                let around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
                out[at] = 0.4 * u[at] + 0.1 * around;
            }
        }
    }
}

#[kernel]
pub fn grey(rgb: &[u8], out: &mut [u8]) {
    for i in parallel(0..out.len()) {
        let channel = |nth| u32::from(rgb[3 * i + nth]);
        out[i] = ((77 * channel(0) + 150 * channel(1) + 29 * channel(2)) >> 8) as u8;
    }
}

#[kernel]
pub fn sobel(rows: usize, columns: usize, image: &[u8], out: &mut [u8]) {
    for y in parallel(1..rows - 1) {
        for x in parallel(1..columns - 1) {
            let at = |down, right| i32::from(image[(y + down - 1) * columns + x + right - 1]);
            let across = at(0, 2) + 2 * at(1, 2) + at(2, 2) - at(0, 0) - 2 * at(1, 0) - at(2, 0);
            let down = at(2, 0) + 2 * at(2, 1) + at(2, 2) - at(0, 0) - 2 * at(0, 1) - at(0, 2);
            out[y * columns + x] = (across.abs() + down.abs()).min(255) as u8;
        }
    }
}

/// Conway's game, on a torus.
#[kernel]
pub fn life(n: usize, cells: &[u8], out: &mut [u8]) {
    for y in parallel(0..n) {
        for x in parallel(0..n) {
            let mut alive = 0;
            for down in 0..3 {
                for right in 0..3 {
                    alive += cells[(y + n + down - 1) % n * n + (x + n + right - 1) % n];
                }
            }
            out[y * n + x] = u8::from(alive == 3 || (alive == 4 && cells[y * n + x] == 1));
        }
    }
}

/// The nearest centre of each point.
#[kernel]
pub fn nearest(dimensions: usize, count: usize, points: &[f32], centres: &[f32], out: &mut [u32]) {
    for point in parallel(0..out.len()) {
        let (mut least, mut best) = (f32::MAX, 0);
        for centre in 0..count {
            let mut square = 0.0;
            for k in 0..dimensions {
                let gap = points[point * dimensions + k] - centres[centre * dimensions + k];
                square += gap * gap;
            }
            if square < least {
                (least, best) = (square, centre as u32);
            }
        }
        out[point] = best;
    }
}

#[kernel]
pub fn filter(taps: &[f32], signal: &[f32], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        let mut sum = 0.0;
        for k in 0..taps.len() {
            sum += taps[k] * signal[i + k];
        }
        out[i] = sum;
    }
}

/// How many of the sorted numbers are below each key.
#[kernel]
pub fn search(sorted: &[u32], keys: &[u32], out: &mut [u32]) {
    for i in parallel(0..out.len()) {
        let (mut low, mut high) = (0, sorted.len());
        while low < high {
            let middle = (low + high) / 2;
            if sorted[middle] < keys[i] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        out[i] = low as u32;
    }
}

#[kernel]
pub fn collatz(out: &mut [u32]) {
    for i in parallel(0..out.len()) {
        let (mut n, mut steps) = (i as u64 + 1, 0);
        while n != 1 {
            n = if n & 1 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        out[i] = steps;
    }
}

/// The mean of each pixel's neighbours that lie in the image.
#[kernel]
pub fn box_mean(n: isize, radius: isize, image: &[f32], out: &mut [f32]) {
    for y in parallel(0..n) {
        for x in parallel(0..n) {
            let (mut sum, mut count) = (0.0, 0.0);
            for v in y - radius..=y + radius {
                for u in x - radius..=x + radius {
                    if v >= 0 && v < n && u >= 0 && u < n {
                        sum += image[(v * n + u) as usize];
                        count += 1.0;
                    }
                }
            }
            out[(y * n + x) as usize] = sum / count;
        }
    }
}

/// The repulsion between each particle and the others within a cut-off.
#[kernel]
pub fn pairs(places: &[[f32; 3]], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        let mut energy = 0.0;
        for j in 0..places.len() {
            if j != i {
                let [x, y, z] = [0, 1, 2].map(|axis| places[i][axis] - places[j][axis]);
                let square = x * x + y * y + z * z;
                if square < 0.1 {
                    let closeness = (0.1 - square) / (square + 0.01);
                    energy += closeness * closeness;
                }
            }
        }
        out[i] = energy;
    }
}

/// The median of each nine bytes in a row, by an insertion sort.
#[kernel]
pub fn despeckle(signal: &[u8], out: &mut [u8]) {
    for i in parallel(0..out.len()) {
        let mut window: [u8; 9] = std::array::from_fn(|nth| signal[i + nth]);
        for next in 1..9 {
            let mut at = next;
            while at > 0 && window[at - 1] > window[at] {
                window.swap(at - 1, at);
                at -= 1;
            }
        }
        out[i] = window[4];
    }
}

/// Many products of 4 x 4 matrices.
#[kernel]
pub fn blocks(a: &[f32], b: &[f32], out: &mut [f32]) {
    for block in parallel(0..out.len() / 16) {
        for i in 0..4 {
            for j in 0..4 {
                let mut sum = 0.0;
                for k in 0..4 {
                    sum += a[16 * block + 4 * i + k] * b[16 * block + 4 * k + j];
                }
                out[16 * block + 4 * i + j] = sum;
            }
        }
    }
}

/// Scales the columns of a matrix that has only a few.
#[kernel]
pub fn narrow(rows: usize, scales: &[f32], a: &[f32], out: &mut [f32]) {
    for i in parallel(0..rows) {
        for j in parallel(0..scales.len()) {
            out[i * scales.len() + j] = scales[j] * a[i * scales.len() + j];
        }
    }
}
