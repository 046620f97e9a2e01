//! Whole programs, as users write them.

use crate::{
    harness::{floats, ints, noise},
    methods::{Vec3, vectors},
};
use trefoil::{Value, kernel, parallel};

#[test]
fn game_of_life() {
    #[kernel]
    fn life(cells: &mut [bool], width: usize, generations: u32) {
        let (w, h) = (width as isize, (cells.len() / width) as isize);
        let mut next = vec![false; cells.len()];
        for _ in 0..generations {
            for (y, row) in parallel(next.chunks_mut(width).enumerate()) {
                for (x, cell) in parallel(row.iter_mut().enumerate()) {
                    let mut neighbours = 0;
                    for dy in -1..=1 {
                        for dx in -1..=1 {
                            let at = (y as isize + dy).rem_euclid(h) * w + (x as isize + dx).rem_euclid(w);
                            neighbours += u8::from((dx, dy) != (0, 0) && cells[at as usize]);
                        }
                    }
                    *cell = matches!((cells[y * width + x], neighbours), (true, 2) | (_, 3));
                }
            }
            cells.copy_from_slice(&next);
        }
    }
    agree!(life(&mut cells, 19, 3); cells = Vec::from_iter(ints(19 * 7).iter().map(|&v| v > 20)));
}

#[test]
fn sparse_rows() {
    #[kernel]
    fn multiply(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
        for (y, ends) in parallel(y.iter_mut().zip(starts.windows(2))) {
            let row = ends[0] as usize..ends[1] as usize;
            *y = columns[row.clone()]
                .iter()
                .zip(&values[row])
                .map(|(&column, value)| value * x[column as usize])
                .sum();
        }
    }
    let starts = Vec::from_iter((0..=30).map(|row| row * row / 9));
    let columns = Vec::from_iter(noise(100).map(|bits| bits as u32 % 30));
    agree!(multiply(&starts, &columns, &floats(100), &floats(30), &mut y); y = [1.0; 30]);
}

#[test]
fn ray_tracer() {
    #[derive(Clone, Copy, Value)]
    enum Material {
        Matte,
        Mirror,
    }

    #[derive(Clone, Copy, Value)]
    struct Sphere {
        center: Vec3,
        radius: f32,
        material: Material,
    }

    #[kernel]
    impl Sphere {
        fn hit(&self, origin: Vec3, direction: Vec3) -> Option<f32> {
            let offset = origin - self.center;
            let b = offset.dot(direction);
            let discriminant = b * b - offset.dot(offset) + self.radius * self.radius;
            if discriminant < 0.0 {
                return None;
            }
            Some(-b - discriminant.sqrt()).filter(|&t| t > 1e-3)
        }
    }

    #[kernel]
    fn render(scene: &[Sphere], width: usize, image: &mut [[u8; 3]]) {
        for (i, pixel) in parallel(image.iter_mut().enumerate()) {
            let [u, v] = [i % width, i / width].map(|at| at as f32 / width as f32 - 0.5);
            let (mut origin, mut direction) = (Vec3::new(0.0, 0.0, -60.0), Vec3::new(u, v, 1.0).unit());
            let mut color = Vec3::new(1.0, 1.0, 1.0);
            for _bounce in 0..3 {
                let mut nearest: Option<(f32, &Sphere)> = None;
                for sphere in scene {
                    if let Some(t) = sphere.hit(origin, direction)
                        && nearest.is_none_or(|(best, _)| t < best)
                    {
                        nearest = Some((t, sphere));
                    }
                }
                let Some((t, sphere)) = nearest else { break };
                origin += t * direction;
                let normal = (origin - sphere.center).unit();
                match sphere.material {
                    Material::Mirror => direction = direction - 2.0 * direction.dot(normal) * normal,
                    Material::Matte => {
                        color = color * normal * normal;
                        break;
                    }
                }
                color = color * 0.8;
            }
            *pixel = [color.x, color.y, color.z].map(|c| (c.clamp(0.0, 1.0) * 255.0).round() as u8);
        }
    }
    let sphere =
        |(i, center)| Sphere { center, radius: 9.0, material: [Material::Matte, Material::Mirror][i % 2] };
    let scene = Vec::from_iter(vectors(8).into_iter().enumerate().map(sphere));
    agree!(render(&scene, 16, &mut image); image = [[0; 3]; 256]);
}

#[test]
fn block_hash() {
    const ROUNDS: [[usize; 4]; 4] = [[0, 4, 8, 12], [1, 5, 9, 13], [2, 7, 8, 13], [3, 4, 9, 14]];

    #[kernel]
    fn quarter(state: &mut [u32; 16], [a, b, c, d]: [usize; 4]) {
        for (first, second) in [(16, 12), (8, 7)] {
            state[a] = state[a].wrapping_add(state[b]);
            state[d] = (state[d] ^ state[a]).rotate_left(first);
            state[c] = state[c].wrapping_add(state[d]);
            state[b] = (state[b] ^ state[c]).rotate_left(second);
        }
    }

    #[kernel]
    fn hash(bytes: &[u8], digests: &mut [[u8; 4]]) {
        for (block, digest) in parallel(bytes.chunks_exact(64).zip(digests)) {
            let mut state = [0; 16];
            for (word, b) in state.iter_mut().zip(block.chunks(4)) {
                *word = u32::from_le_bytes([b[0], b[1], b[2], b[3]]);
            }
            for lanes in &ROUNDS {
                quarter(&mut state, *lanes);
            }
            *digest = state.into_iter().fold(0, |a, b| a ^ b).to_be_bytes();
        }
    }
    agree!(hash(&Vec::from_iter(noise(64 * 20).map(|bits| bits as u8)), &mut digests); digests = [[0; 4]; 20]);
}

#[test]
fn merge_sort() {
    #[kernel]
    fn merge(left: &[i32], right: &[i32], out: &mut [i32]) {
        let (mut i, mut j) = (0, 0);
        for slot in out {
            let takes_left = j == right.len() || (i < left.len() && left[i] <= right[j]);
            let (side, cursor) = if takes_left { (left, &mut i) } else { (right, &mut j) };
            *slot = side[*cursor];
            *cursor += 1;
        }
    }

    #[kernel]
    fn sort(x: &mut [i32]) {
        let mut scratch = vec![0; x.len()];
        let mut width = 1;
        while width < x.len() {
            for (from, to) in parallel(x.chunks(2 * width).zip(scratch.chunks_mut(2 * width))) {
                let (left, right) = from.split_at(width.min(from.len()));
                merge(left, right, to);
            }
            x.copy_from_slice(&scratch);
            width *= 2;
        }
    }
    agree!(sort(&mut x); x = ints(77));
}

#[test]
fn k_means_step() {
    #[kernel]
    fn assign(points: &[[f32; 2]], centers: &mut [[f32; 2]; 3]) -> usize {
        let (mut sums, mut counts) = ([[0.0; 2]; 3], [0_u32; 3]);
        let mut farthest = (0.0, 0);
        for (i, point) in parallel(points.iter().enumerate()) {
            let distances =
                centers.iter().map(|center| (0..2).map(|k| (point[k] - center[k]).abs()).sum::<f32>());
            let (nearest, distance) = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            counts[nearest] += 1;
            for k in 0..2 {
                sums[nearest][k] += point[k];
            }
            if distance > farthest.0 {
                farthest = (distance, i);
            }
        }
        for ((center, sum), count) in centers.iter_mut().zip(sums).zip(counts) {
            *center = sum.map(|total| total / count as f32);
        }
        farthest.1
    }
    let points = Vec::from_iter(floats(400).chunks(2).map(|p| [p[0], p[1]]));
    agree!(assign(&points, &mut centers); centers = [[-9.0, 0.0], [5.0, 5.0], [5.0, -5.0]]);
}

#[test]
fn edit_distance() {
    #[kernel]
    fn distance(a: &[u8], b: &[u8]) -> usize {
        let mut row = vec![0; b.len() + 1];
        row.iter_mut().enumerate().for_each(|(j, cell)| *cell = j);
        for (i, x) in a.iter().enumerate() {
            let mut diagonal = std::mem::replace(&mut row[0], i + 1);
            for (j, y) in b.iter().enumerate() {
                let best = (diagonal + usize::from(x != y)).min(row[j].min(row[j + 1]) + 1);
                diagonal = std::mem::replace(&mut row[j + 1], best);
            }
        }
        *row.last().unwrap()
    }
    agree!(distance(b"kitten", b"sitting"));
}
