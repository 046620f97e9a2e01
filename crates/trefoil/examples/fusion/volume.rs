//! The model: a cube of voxels, each with its distance from the nearest surface.

use crate::geometry::{Camera, Pose, Surface, Vec3};
use trefoil::{Value, kernel, parallel};

/// Distances are cut off at so many voxels.
const REACH: f32 = 6.0;
/// What stands for that distance in a voxel.
const FULL: f32 = i16::MAX as f32;
/// A voxel is the mean of its last frames, about so many.
const MEMORY: u16 = 100;
/// The sensor sees nothing that is nearer.
const NEAREST: f32 = 0.4;

#[derive(Clone, Copy, Value)]
pub struct Voxel {
    /// It is negative behind a surface.
    distance: i16,
    frames: u16,
}

pub const UNSEEN: Voxel = Voxel { distance: i16::MAX, frames: 0 };

/// Where the voxels are.
#[derive(Clone, Copy, Value)]
pub struct Grid {
    pub side: usize,
    pub spacing: f32,
    /// That of the first voxel.
    pub corner: Vec3,
}

#[kernel]
impl Grid {
    fn index(self, x: usize, y: usize, z: usize) -> usize {
        (z * self.side + y) * self.side + x
    }

    /// The distance at a place that counts in voxels, between the eight around it.
    fn sample(self, voxels: &[Voxel], place: Vec3) -> f32 {
        let (x, y, z) = (place.x as usize, place.y as usize, place.z as usize);
        let part = place - place.each(|own| own.floor());
        let mix = |from: f32, to: f32, share: f32| from + (to - from) * share;
        let at = |x, y, z| f32::from(voxels[self.index(x, y, z)].distance);
        let line = |y, z| mix(at(x, y, z), at(x + 1, y, z), part.x);
        let plane = |z| mix(line(y, z), line(y + 1, z), part.y);
        mix(plane(z), plane(z + 1), part.z)
    }

    /// The first surface that a ray meets. Its direction has the length 1.
    fn trace(self, voxels: &[Voxel], from: Vec3, direction: Vec3) -> Option<Surface> {
        let start = (from - self.corner) * self.spacing.recip();
        // The ray keeps far enough inside for the samples around it.
        let (mut travelled, mut end) = (NEAREST / self.spacing, start.length() + 2.0 * self.side as f32);
        for (start, slope) in [(start.x, direction.x), (start.y, direction.y), (start.z, direction.z)] {
            let [low, high] = [3.0, self.side as f32 - 5.0].map(|wall| (wall - start) / slope);
            (travelled, end) = (travelled.max(low.min(high)), end.min(low.max(high)));
        }
        let mut step = 0.0;
        while travelled < end {
            let nearest = (start + direction * travelled).each(|own| own + 0.5);
            let voxel = voxels[self.index(nearest.x as usize, nearest.y as usize, nearest.z as usize)];
            if voxel.distance <= 0 {
                break;
            }
            step = (f32::from(voxel.distance) * (0.8 * REACH / FULL)).max(1.0);
            travelled += step;
        }
        if travelled >= end || step == 0.0 {
            return None;
        }
        // The nearest voxels only bracket the surface roughly, so the line through two samples is followed twice.
        let (mut before, mut after) = (travelled - step, travelled);
        let mut ahead = self.sample(voxels, start + direction * before);
        for _ in 0..2 {
            let behind = self.sample(voxels, start + direction * after);
            let crossing = before + (after - before) * ahead / (ahead - behind);
            if crossing.is_finite() {
                (before, ahead, after) =
                    (after, behind, crossing.clamp(travelled - step - 1.0, travelled + 1.0));
            }
        }
        let place = start + direction * after;
        let slope = |along: Vec3| self.sample(voxels, place + along) - self.sample(voxels, place - along);
        let [x, y, z] =
            [Vec3::new(1.0, 0.0, 0.0), Vec3::new(0.0, 1.0, 0.0), Vec3::new(0.0, 0.0, 1.0)].map(slope);
        let normal = Vec3::new(x, y, z).unit();
        (normal.dot(direction) < 0.0).then_some(Surface { point: self.corner + place * self.spacing, normal })
    }
}

/// Blends a frame into the voxels that it sees.
#[kernel]
pub fn integrate(depths: &[f32], camera: Camera, pose: Pose, grid: Grid, voxels: &mut [Voxel]) {
    for z in parallel(0..grid.side) {
        for y in parallel(0..grid.side) {
            for x in parallel(0..grid.side) {
                let point =
                    pose.to_camera(grid.corner + Vec3::new(x as f32, y as f32, z as f32) * grid.spacing);
                let Some(pixel) = camera.project(point) else { continue };
                let distance = (depths[pixel] - point.z) * (REACH * grid.spacing).recip();
                if depths[pixel] > 0.0 && distance > -1.0 {
                    let voxel = &mut voxels[grid.index(x, y, z)];
                    let frames = f32::from(voxel.frames);
                    let sum = f32::from(voxel.distance) * frames + distance.min(1.0) * FULL;
                    *voxel = Voxel {
                        distance: (sum / (frames + 1.0)) as i16,
                        frames: MEMORY.min(voxel.frames + 1),
                    };
                }
            }
        }
    }
}

/// What each pixel of a camera sees of the model.
#[kernel]
pub fn cast_rays(voxels: &[Voxel], grid: Grid, camera: Camera, pose: Pose, surfaces: &mut [Option<Surface>]) {
    for row in parallel(0..camera.height) {
        for column in parallel(0..camera.width) {
            let direction = pose.rotate(camera.ray(row, column).unit());
            surfaces[row * camera.width + column] = grid.trace(voxels, pose.position, direction);
        }
    }
}
