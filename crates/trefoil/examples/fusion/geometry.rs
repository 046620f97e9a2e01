//! Points, poses and cameras. Lengths are in metres. A camera's x points right, its y down and its z ahead.

use std::ops::{Add, Mul, Sub};
use trefoil::{Value, kernel};

#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Vec3 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

#[kernel]
impl Vec3 {
    pub const fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    pub fn each(self, change: impl Fn(f32) -> f32) -> Self {
        Self::new(change(self.x), change(self.y), change(self.z))
    }

    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    pub fn cross(self, other: Self) -> Self {
        Self::new(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )
    }

    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }

    pub fn unit(self) -> Self {
        self * self.length().recip()
    }
}

#[kernel]
impl Add for Vec3 {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

#[kernel]
impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

#[kernel]
impl Mul<f32> for Vec3 {
    type Output = Self;
    fn mul(self, factor: f32) -> Self {
        self.each(|part| part * factor)
    }
}

/// A point on a surface, with the normal that faces the camera.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Surface {
    pub point: Vec3,
    pub normal: Vec3,
}

/// Where a camera is, and where its axes point.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Pose {
    pub axes: [Vec3; 3],
    pub position: Vec3,
}

pub const ORIGIN: Pose = Pose {
    axes: [Vec3::new(1.0, 0.0, 0.0), Vec3::new(0.0, 1.0, 0.0), Vec3::new(0.0, 0.0, 1.0)],
    position: Vec3::new(0.0, 0.0, 0.0),
};

#[kernel]
impl Pose {
    pub fn looking(position: Vec3, ahead: Vec3, down: Vec3) -> Self {
        let (right, ahead) = (down.cross(ahead).unit(), ahead.unit());
        Self { axes: [right, ahead.cross(right), ahead], position }
    }

    pub fn rotate(self, direction: Vec3) -> Vec3 {
        self.axes[0] * direction.x + self.axes[1] * direction.y + self.axes[2] * direction.z
    }

    pub fn to_world(self, point: Vec3) -> Vec3 {
        self.rotate(point) + self.position
    }

    pub fn to_camera(self, point: Vec3) -> Vec3 {
        let [x, y, z] = self.axes.map(|axis| axis.dot(point - self.position));
        Vec3::new(x, y, z)
    }

    /// After a shift, and a small turn about its own position. `turn` is the axis, as long as the angle.
    pub fn moved(self, shift: Vec3, turn: Vec3) -> Self {
        let [_, down, ahead] = self.axes.map(|axis| axis + turn.cross(axis));
        Self::looking(self.position + shift, ahead, down)
    }
}

/// Files hold rotations as quaternions, in the order x, y, z, w.
impl Pose {
    pub fn from_quaternion(position: Vec3, [x, y, z, w]: [f32; 4]) -> Self {
        let (axis, scale) = (Vec3::new(x, y, z), 2.0 / (x * x + y * y + z * z + w * w));
        Self { axes: ORIGIN.axes.map(|own| own + axis.cross(axis.cross(own) + own * w) * scale), position }
    }

    pub fn quaternion(self) -> [f32; 4] {
        let [a, b, c] = self.axes;
        // Each row is the quaternion times four of one of its parts. The longest has lost the least to rounding.
        let rows = [
            [1.0 + a.x - b.y - c.z, a.y + b.x, c.x + a.z, b.z - c.y],
            [a.y + b.x, 1.0 - a.x + b.y - c.z, b.z + c.y, c.x - a.z],
            [c.x + a.z, b.z + c.y, 1.0 - a.x - b.y + c.z, a.y - b.x],
            [b.z - c.y, c.x - a.z, a.y - b.x, 1.0 + a.x + b.y + c.z],
        ];
        let best = (0..4).max_by(|&i, &j| rows[i][i].total_cmp(&rows[j][j])).expect("there are four");
        rows[best].map(|part| part / (2.0 * rows[best][best].sqrt()))
    }
}

/// A pinhole. Its focal lengths and its centre are in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Camera {
    pub width: usize,
    pub height: usize,
    pub focus: [f32; 2],
    pub centre: [f32; 2],
}

#[kernel]
impl Camera {
    /// With the field of view of a Kinect.
    pub fn kinect(width: usize, height: usize) -> Self {
        let centre = [width, height].map(|pixels| (pixels as f32 - 1.0) / 2.0);
        Self { width, height, focus: [525.0 * width as f32 / 640.0; 2], centre }
    }

    pub fn pixels(self) -> usize {
        self.width * self.height
    }

    pub fn halved(self) -> Self {
        Self {
            width: self.width / 2,
            height: self.height / 2,
            focus: self.focus.map(|focus| focus / 2.0),
            centre: self.centre.map(|centre| (centre - 0.5) / 2.0),
        }
    }

    /// What a pixel sees at a depth of 1.
    pub fn ray(self, row: usize, column: usize) -> Vec3 {
        let x = (column as f32 - self.centre[0]) / self.focus[0];
        Vec3::new(x, (row as f32 - self.centre[1]) / self.focus[1], 1.0)
    }

    /// The index of the pixel that sees a point.
    pub fn project(self, point: Vec3) -> Option<usize> {
        let nearness = point.z.recip();
        let column = point.x * nearness * self.focus[0] + self.centre[0] + 0.5;
        let row = point.y * nearness * self.focus[1] + self.centre[1] + 0.5;
        let is_inside =
            (0.0..self.width as f32).contains(&column) && (0.0..self.height as f32).contains(&row);
        (point.z > 0.0 && is_inside).then(|| row as usize * self.width + column as usize)
    }
}
