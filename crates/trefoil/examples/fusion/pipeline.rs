//! All that happens to a frame, as one kernel, and a picture of the model.

use crate::{
    depth::{halve, smooth, surfaces, to_metres},
    geometry::{Camera, Pose, Surface},
    tracking::{View, align},
    volume::{Grid, Voxel, cast_rays, integrate},
};
use trefoil::{kernel, parallel};

/// A frame is lost if less of it matches the model, or if that is further off.
const LEAST_MATCHING: f32 = 0.15;
const MOST_ERROR: f32 = 0.03;

/// Tracks a frame from the last pose, if there is one, and adds it to the model. `seen` is the model from that pose, and
/// then from the new one. A frame that cannot be tracked gives nothing, and changes nothing.
#[kernel]
pub fn fuse(
    frame: &[u16],
    camera: Camera,
    last: Option<Pose>,
    grid: Grid,
    voxels: &mut [Voxel],
    seen: &mut [Option<Surface>],
) -> Option<Pose> {
    let depths = to_metres(frame);
    let pose = match last {
        Some(pose) => track(&depths, View { surfaces: seen, camera, pose })?,
        None => is_rich(&depths).then_some(crate::geometry::ORIGIN)?,
    };
    integrate(&depths, camera, pose, grid, voxels);
    cast_rays(voxels, grid, camera, pose, seen);
    Some(pose)
}

/// Whether a frame sees enough to start a model, which later ones can match.
#[kernel]
fn is_rich(depths: &[f32]) -> bool {
    let mut seen = 0;
    for &depth in parallel(depths) {
        seen += u32::from(depth > 0.0);
    }
    seen as f32 >= 2.0 * LEAST_MATCHING * depths.len() as f32
}

/// From coarse to fine, since the coarse levels are quick and reach far.
#[kernel]
fn track(depths: &[f32], model: View<'_>) -> Option<Pose> {
    let cameras = [model.camera, model.camera.halved(), model.camera.halved().halved()];
    let full = smooth(depths, cameras[0]);
    let half = halve(&full, cameras[0]);
    let quarter = halve(&half, cameras[1]);
    let fit = align(&surfaces(&quarter, cameras[2]), cameras[2], model.pose, model, 4);
    let fit = align(&surfaces(&half, cameras[1]), cameras[1], fit.pose, model, 5);
    let fit = align(&surfaces(&full, cameras[0]), cameras[0], fit.pose, model, 10);
    (fit.matching >= LEAST_MATCHING && fit.error <= MOST_ERROR).then_some(fit.pose)
}

/// The model in clay, lit from the camera's upper left.
#[kernel]
pub fn draw(voxels: &[Voxel], grid: Grid, camera: Camera, pose: Pose, pixels: &mut [[u8; 3]]) {
    let mut seen = vec![None; camera.pixels()];
    cast_rays(voxels, grid, camera, pose, &mut seen);
    let lamp = pose.position - pose.axes[0] - pose.axes[1];
    for (pixel, surface) in parallel(pixels.iter_mut().zip(&seen)) {
        *pixel = surface.map_or([24, 28, 40], |Surface { point, normal }| {
            let light = 0.2 + 0.8 * normal.dot((lamp - point).unit()).max(0.0);
            [250.0, 232.0, 208.0].map(|tint: f32| (tint * light) as u8)
        });
    }
}
