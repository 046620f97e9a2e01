//! A room, a path through it, and the frames that a Kinect would take on the way. The floor is at y = 1.2.

use crate::{
    depth::UNITS_PER_METRE,
    geometry::{Camera, Pose, Vec3},
};
use std::f32::consts::TAU;
use trefoil::{kernel, parallel};

pub const FRAMES_PER_SECOND: f64 = 30.0;

/// Each has its centre, half its size, and the radius of its edges.
const FURNITURE: [(Vec3, Vec3, f32); 11] = [
    // A table, with a ball and a box on it.
    (Vec3::new(0.1, 0.5, 2.2), Vec3::new(0.7, 0.04, 0.4), 0.02),
    (Vec3::new(-0.45, 0.85, 2.2), Vec3::new(0.05, 0.35, 0.32), 0.02),
    (Vec3::new(0.65, 0.85, 2.2), Vec3::new(0.05, 0.35, 0.32), 0.02),
    (Vec3::new(-0.2, 0.24, 2.2), Vec3::new(0.22, 0.22, 0.22), 0.22),
    (Vec3::new(0.42, 0.31, 2.25), Vec3::new(0.17, 0.15, 0.17), 0.02),
    // A cupboard, two shelves and a pillar.
    (Vec3::new(-1.25, 0.4, 3.1), Vec3::new(0.4, 0.8, 0.3), 0.04),
    (Vec3::new(0.3, -0.2, 3.25), Vec3::new(0.6, 0.04, 0.16), 0.02),
    (Vec3::new(0.3, -0.65, 3.25), Vec3::new(0.6, 0.04, 0.16), 0.02),
    (Vec3::new(1.3, 0.0, 2.9), Vec3::new(0.18, 2.0, 0.18), 0.18),
    // A cushion and a ball on the floor.
    (Vec3::new(-1.0, 1.05, 1.95), Vec3::new(0.3, 0.15, 0.3), 0.14),
    (Vec3::new(1.15, 1.0, 2.1), Vec3::new(0.2, 0.2, 0.2), 0.2),
];

/// The camera sways and bobs at up to half a metre in a second, and keeps the table in sight.
pub fn true_pose(frame: u32) -> Pose {
    let wave = |period: f32, size: f32| size * (TAU * frame as f32 / period).sin();
    let position = Vec3::new(wave(260.0, 0.6), wave(170.0, -0.25), wave(410.0, 0.35));
    let target = Vec3::new(wave(130.0, -0.35), 0.35 + wave(90.0, 0.15), 2.3);
    Pose::looking(position, target - position, Vec3::new(wave(150.0, 0.08), 1.0, 0.0))
}

/// From a point to the nearest thing.
#[kernel]
fn clearance(point: Vec3) -> f32 {
    let mut nearest = (1.75 - point.x.abs()).min(1.2 - point.y.abs()).min(3.4 - point.z);
    for (centre, half, radius) in FURNITURE {
        let outside = ((point - centre).each(|own| own.abs()) - half).each(|own| (own + radius).max(0.0));
        nearest = nearest.min(outside.length() - radius);
    }
    nearest
}

/// About normal, with a deviation of 1: the sum of a hash's four bytes.
#[kernel]
fn noise(seed: u32) -> f32 {
    let mut hash = seed;
    for factor in [0x9e37_79b1, 0x85eb_ca77, 0xc2b2_ae3d] {
        hash = (hash ^ hash >> 15).wrapping_mul(factor);
    }
    let sum: u32 = (hash ^ hash >> 16).to_le_bytes().iter().map(|&byte| u32::from(byte)).sum();
    (sum as f32 - 510.0) / 147.8
}

/// The noise grows with the depth as Nguyen, Izadi and Lovell measured it on a Kinect. Rays that graze a thing see nothing.
#[kernel]
pub fn render(camera: Camera, pose: Pose, number: u32, frame: &mut [u16]) {
    for row in parallel(0..camera.height) {
        for column in parallel(0..camera.width) {
            let (ray, at) = (pose.rotate(camera.ray(row, column)), row * camera.width + column);
            let (mut depth, mut gap, mut steps) = (0.0, 1.0, 0);
            while gap > 1e-4 && steps < 100 {
                gap = clearance(pose.position + ray * depth);
                depth += gap / ray.length();
                steps += 1;
            }
            let deviation = 0.0012 + 0.0019 * (depth - 0.4) * (depth - 0.4);
            let measured = depth + deviation * noise((number as usize * frame.len() + at) as u32);
            frame[at] = if gap > 1e-4 { 0 } else { (measured * UNITS_PER_METRE) as u16 };
        }
    }
}
