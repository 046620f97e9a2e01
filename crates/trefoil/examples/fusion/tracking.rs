//! Finds the camera's pose by iterative closest points: it moves a frame's surfaces onto the planes of the model's.

use crate::geometry::{Camera, Pose, Surface, Vec3};
use trefoil::{Value, kernel, parallel};

/// A pair of surfaces matches if they are this near, and the cosine between their normals is this large.
const MATCH_DISTANCE: f32 = 0.1;
const MATCH_COSINE: f32 = 0.8;
/// A step of less than this, in metres and in radians, ends the search.
const SETTLED: f32 = 1e-4;

/// What the model looks like from one pose.
#[kernel]
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub surfaces: &'a [Option<Surface>],
    pub camera: Camera,
    pub pose: Pose,
}

/// A pose, and how well the frame fits there.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Fit {
    pub pose: Pose,
    /// The share of the pixels that match the model.
    pub matching: f32,
    /// Their distance from it, as the root of the mean square.
    pub error: f32,
}

/// The normal equations of least squares, for a shift and a turn. The matrix holds its lower triangle.
#[derive(Clone, Copy, Value)]
struct Equations {
    matrix: [[f32; 6]; 6],
    right: [f32; 6],
    squared_error: f32,
    matches: u32,
}

/// How far a surface is from the plane of its match, and how each of the six motions changes that.
#[kernel]
fn compare(own: Option<Surface>, pose: Pose, model: View<'_>) -> Option<(f32, [f32; 6])> {
    let own = own?;
    let (arm, normal) = (pose.rotate(own.point), pose.rotate(own.normal));
    let point = pose.position + arm;
    let other = model.surfaces[model.camera.project(model.pose.to_camera(point))?]?;
    let (gap, shift, turn) = (other.point - point, other.normal, arm.cross(other.normal));
    let matches = gap.dot(gap) < MATCH_DISTANCE * MATCH_DISTANCE && normal.dot(other.normal) > MATCH_COSINE;
    matches.then_some((gap.dot(other.normal), [shift.x, shift.y, shift.z, turn.x, turn.y, turn.z]))
}

#[kernel]
fn equations(frame: &[Option<Surface>], camera: Camera, pose: Pose, model: View<'_>) -> Equations {
    let mut sums = Equations { matrix: [[0.0; 6]; 6], right: [0.0; 6], squared_error: 0.0, matches: 0 };
    for row in parallel(0..camera.height) {
        for column in parallel(0..camera.width) {
            if let Some((error, slopes)) = compare(frame[row * camera.width + column], pose, model) {
                for i in 0..6 {
                    for j in 0..=i {
                        sums.matrix[i][j] += slopes[i] * slopes[j];
                    }
                    sums.right[i] += slopes[i] * error;
                }
                sums.squared_error += error * error;
                sums.matches += 1;
            }
        }
    }
    sums
}

/// By Cholesky's method. There is no solution if the surfaces leave a motion free, as a bare wall does.
#[kernel]
fn solve(equations: &Equations) -> Option<[f32; 6]> {
    let (mut lower, mut x) = (equations.matrix, equations.right);
    for i in 0..6 {
        for j in 0..=i {
            let rest = lower[i][j] - (0..j).map(|k| lower[i][k] * lower[j][k]).sum::<f32>();
            if j < i {
                lower[i][j] = rest / lower[j][j];
            } else if rest > 1e-5 * equations.matrix[i][i] {
                lower[i][i] = rest.sqrt();
            } else {
                return None;
            }
        }
        x[i] = (x[i] - (0..i).map(|k| lower[i][k] * x[k]).sum::<f32>()) / lower[i][i];
    }
    for i in (0..6).rev() {
        x[i] = (x[i] - (i + 1..6).map(|k| lower[k][i] * x[k]).sum::<f32>()) / lower[i][i];
    }
    Some(x)
}

/// Improves a pose, in at most so many steps.
#[kernel]
pub fn align(frame: &[Option<Surface>], camera: Camera, pose: Pose, model: View<'_>, steps: u32) -> Fit {
    let mut fit = Fit { pose, matching: 0.0, error: 0.0 };
    for _ in 0..steps {
        let sums = equations(frame, camera, fit.pose, model);
        let Some([x, y, z, pitch, yaw, roll]) = solve(&sums) else { break };
        let (shift, turn, matches) = (Vec3::new(x, y, z), Vec3::new(pitch, yaw, roll), sums.matches as f32);
        fit = Fit {
            pose: fit.pose.moved(shift, turn),
            matching: matches / camera.pixels() as f32,
            error: (sums.squared_error / matches).sqrt(),
        };
        if shift.length() < SETTLED && turn.length() < SETTLED {
            break;
        }
    }
    fit
}
