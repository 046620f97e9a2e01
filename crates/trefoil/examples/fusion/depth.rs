//! From a sensor's frame to smooth surfaces. A depth of 0 means that the pixel saw nothing.

use crate::geometry::{Camera, Surface};
use trefoil::{kernel, parallel};

/// The sensor's units, as in the TUM RGB-D files.
pub const UNITS_PER_METRE: f32 = 5000.0;

const RADIUS: isize = 2;
/// The filter's standard deviations, in pixels and in metres.
const SPREAD: f32 = 3.0;
const DEPTH_SPREAD: f32 = 0.04;
/// Neighbours that differ by more lie on different things.
const EDGE: f32 = 3.0 * DEPTH_SPREAD;

#[kernel]
pub fn to_metres(frame: &[u16]) -> Vec<f32> {
    let mut depths = vec![0.0; frame.len()];
    for (depth, &raw) in parallel(depths.iter_mut().zip(frame)) {
        *depth = f32::from(raw) / UNITS_PER_METRE;
    }
    depths
}

/// The bilateral filter, which smooths noise and keeps edges.
#[kernel]
pub fn smooth(depths: &[f32], camera: Camera) -> Vec<f32> {
    let (width, height) = (camera.width as isize, camera.height as isize);
    let mut smoothed = vec![0.0; camera.pixels()];
    for row in parallel(0..height) {
        for column in parallel(0..width) {
            let own = depths[(row * width + column) as usize];
            let (mut sum, mut weights) = (0.0, 0.0);
            for down in -RADIUS..=RADIUS {
                for right in -RADIUS..=RADIUS {
                    let at = (row + down).clamp(0, height - 1) * width + (column + right).clamp(0, width - 1);
                    let depth = depths[at as usize];
                    let apart = (down * down + right * right) as f32 / (SPREAD * SPREAD)
                        + (depth - own) * (depth - own) * (DEPTH_SPREAD * DEPTH_SPREAD).recip();
                    let weight = if depth > 0.0 { (-0.5 * apart).exp() } else { 0.0 };
                    sum += weight * depth;
                    weights += weight;
                }
            }
            smoothed[(row * width + column) as usize] = if own > 0.0 { sum / weights } else { 0.0 };
        }
    }
    smoothed
}

/// The next level of the pyramid. A pixel is the mean of those of four that lie on the same thing as the first.
#[kernel]
pub fn halve(depths: &[f32], camera: Camera) -> Vec<f32> {
    let half = camera.halved();
    let mut halved = vec![0.0; half.pixels()];
    for row in parallel(0..half.height) {
        for column in parallel(0..half.width) {
            let first = 2 * row * camera.width + 2 * column;
            let (mut sum, mut count) = (0.0, 0.0);
            for offset in [0, 1, camera.width, camera.width + 1] {
                if depths[first + offset] > 0.0 && (depths[first + offset] - depths[first]).abs() < EDGE {
                    sum += depths[first + offset];
                    count += 1.0;
                }
            }
            halved[row * half.width + column] = if depths[first] > 0.0 { sum / count } else { 0.0 };
        }
    }
    halved
}

/// The vertex and normal maps, in the camera's coordinates. Pixels at an edge have neither.
#[kernel]
pub fn surfaces(depths: &[f32], camera: Camera) -> Vec<Option<Surface>> {
    let mut surfaces = vec![None; camera.pixels()];
    for row in parallel(1..camera.height - 1) {
        for column in parallel(1..camera.width - 1) {
            let vertex = |row, column| camera.ray(row, column) * depths[row * camera.width + column];
            let point = vertex(row, column);
            let around = [
                vertex(row, column - 1),
                vertex(row, column + 1),
                vertex(row - 1, column),
                vertex(row + 1, column),
            ];
            let is_smooth = around.iter().all(|other| other.z > 0.0 && (other.z - point.z).abs() < EDGE);
            let [left, right, above, below] = around;
            let normal = (below - above).cross(right - left).unit();
            surfaces[row * camera.width + column] = is_smooth.then_some(Surface { point, normal });
        }
    }
    surfaces
}
