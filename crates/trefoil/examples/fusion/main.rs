//! Kinect Fusion: follows a depth camera, and builds a model of what it sees. `docs/applications.md` has its picture.
//!
//! ```sh
//! cargo run --release --example fusion -- --device cuda
//! ```

mod depth;
mod files;
mod geometry;
mod pipeline;
mod scene;
#[cfg(test)]
mod tests;
mod tracking;
mod volume;

use clap::Parser;
use files::Timed;
use geometry::{Camera, Pose, Vec3};
use indicatif::ProgressBar;
use pipeline::{draw, fuse};
use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};
use trefoil::Device;
use volume::{Grid, UNSEEN};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Kernels are compiled as they are first needed, so these frames are not timed.
const FIRST_FRAMES: usize = 2;
/// The fewest pixels along a side that leave the pyramid's top something to track.
const LEAST_PIXELS: usize = 32;
/// In seconds.
const SAME_TIME: f64 = 0.02;

const PICTURE: [usize; 2] = [640, 480];

/// Follows a depth camera, and builds a model of what it sees.
#[derive(Parser)]
struct Options {
    /// A folder in the TUM RGB-D layout, with `depth.txt`. Without it, frames of a room are rendered.
    folder: Option<PathBuf>,
    #[arg(long, default_value = "auto")]
    device: String,
    /// Call the plain functions for each frame, instead of running them on the device.
    #[arg(long)]
    plain: bool,
    /// How many frames to take. [default: 200, or all of the folder's]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// That of rendered frames, in pixels.
    #[arg(long, default_value_t = 320, conflicts_with = "folder", value_parser = clap::value_parser!(u32).range(64..=4096))]
    width: u32,
    /// The focal lengths and the centre of the folder's camera, in pixels. [default: a Kinect's]
    #[arg(long, num_args = 4, value_names = ["FX", "FY", "CX", "CY"], requires = "folder", allow_negative_numbers = true)]
    camera: Option<Vec<f32>>,
    /// The voxels along a side of the model.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(16..=1024))]
    voxels: u32,
    /// The metres along a side of the model, which lies ahead of the first frame's camera.
    #[arg(long, default_value_t = 4.0)]
    metres: f32,
    /// The picture goes to this name with `.png`, and the path with `.txt`.
    #[arg(long, default_value = "fusion")]
    out: PathBuf,
}

/// Where frames come from.
struct Source {
    camera: Camera,
    /// Each frame's time, and its file unless it is rendered.
    frames: Vec<(f64, Option<PathBuf>)>,
    /// What is known of the camera's path.
    truth: Vec<Timed>,
}

impl Source {
    fn open(options: &Options) -> Result<Self> {
        let Some(folder) = &options.folder else {
            let timed = |number| (f64::from(number) / scene::FRAMES_PER_SECOND, scene::true_pose(number));
            let (truth, width) =
                (Vec::from_iter((0..options.frames.unwrap_or(200)).map(timed)), options.width as usize);
            let frames = truth.iter().map(|&(time, _)| (time, None)).collect();
            return Ok(Self { camera: Camera::kinect(width, width * 3 / 4), frames, truth });
        };
        let mut frames = files::read_frame_list(folder)?;
        frames.truncate(options.frames.map_or(usize::MAX, |count| count as usize));
        let ([width, height], _) = files::read_frame(&frames.first().ok_or("`depth.txt` lists no frame")?.1)?;
        if width.min(height) < LEAST_PIXELS {
            return Err(format!(
                "a frame needs {LEAST_PIXELS} pixels along each side, and has {width} x {height}"
            )
            .into());
        }
        let camera = match options.camera.as_deref() {
            Some(all @ &[fx, fy, ..]) if fx.min(fy) < 1.0 || all.iter().any(|number| !number.is_finite()) => {
                return Err("`--camera` takes finite numbers, and focal lengths of at least 1".into());
            }
            Some(&[fx, fy, cx, cy]) => Camera { width, height, focus: [fx, fy], centre: [cx, cy] },
            _ => Camera::kinect(width, height),
        };
        let truth = folder.join("groundtruth.txt");
        let truth = if truth.exists() { files::read_path(&truth)? } else { Vec::new() };
        Ok(Self {
            camera,
            frames: frames.into_iter().map(|(time, file)| (time, Some(file))).collect(),
            truth,
        })
    }

    fn frame(&self, device: &Device, number: usize) -> Result<Vec<u16>> {
        let Some(file) = &self.frames[number].1 else {
            let mut frame = vec![0; self.camera.pixels()];
            scene::render::run(device, self.camera, self.truth[number].1, number as u32, &mut frame)?;
            return Ok(frame);
        };
        let (size, frame) = files::read_frame(file)?;
        if size != [self.camera.width, self.camera.height] {
            return Err(format!("{}: its size is not that of the first frame", file.display()).into());
        }
        Ok(frame)
    }

    /// The root of the mean square of a path's distances from the true one, at the times that both have.
    fn error(&self, path: &[Timed]) -> Option<f32> {
        let with_truth = |&(time, pose): &Timed| {
            let nearest =
                self.truth.iter().min_by(|a, b| (a.0 - time).abs().total_cmp(&(b.0 - time).abs()))?;
            ((nearest.0 - time).abs() < SAME_TIME).then_some((pose, nearest.1))
        };
        let pairs: Vec<(Pose, Pose)> = path.iter().filter_map(with_truth).collect();
        let [(start, true_start), _, ..] = pairs[..] else { return None };
        let distance = |(pose, truth): &(Pose, Pose)| {
            (start.to_camera(pose.position) - true_start.to_camera(truth.position)).length()
        };
        Some((pairs.iter().map(|pair| distance(pair).powi(2)).sum::<f32>() / pairs.len() as f32).sqrt())
    }
}

struct Outcome {
    /// Of the frames that were tracked.
    path: Vec<Timed>,
    picture: Vec<[u8; 3]>,
    /// What fusing took, after the first frames.
    time: Duration,
}

fn reconstruct(device: &Device, source: &Source, options: &Options) -> Result<Outcome> {
    let (camera, side, metres) = (source.camera, options.voxels as usize, options.metres);
    if !(metres > 0.0 && metres.is_finite()) {
        return Err("`--metres` must be a number above 0".into());
    }
    let grid = Grid { side, spacing: metres / side as f32, corner: Vec3::new(-0.5, -0.5, 0.0) * metres };
    // The plain functions work on the vectors. A device works on buffers, which stay with it from frame to frame.
    let (mut voxels, mut seen) = (vec![UNSEEN; side.pow(3)], vec![None; camera.pixels()]);
    let (mut voxel_buffer, mut seen_buffer) = (device.upload(&voxels)?, device.upload(&seen)?);
    let (mut path, mut time) = (Vec::<Timed>::new(), Duration::ZERO);
    let progress =
        if device.rank() == 0 { ProgressBar::new(source.frames.len() as u64) } else { ProgressBar::hidden() };
    for number in progress.wrap_iter(0..source.frames.len()) {
        let (frame, last) = (source.frame(device, number)?, path.last().map(|&(_, pose)| pose));
        let start = Instant::now();
        let pose = if options.plain {
            fuse(&frame, camera, last, grid, &mut voxels, &mut seen)
        } else {
            fuse::run(device, &frame, camera, last, grid, &mut voxel_buffer, &mut seen_buffer)?
        };
        if number >= FIRST_FRAMES {
            time += start.elapsed();
        }
        path.extend(pose.map(|pose| (source.frames[number].0, pose)));
    }
    progress.finish_and_clear();
    if options.plain {
        voxel_buffer.write(&voxels)?;
    }
    // From behind and above the first camera, so that the model's holes show.
    let eye = Pose::looking(
        Vec3::new(0.05, -0.07, -0.05) * metres,
        Vec3::new(-0.06, 0.1, 1.0),
        Vec3::new(0.0, 1.0, 0.0),
    );
    let mut picture = vec![[0; 3]; PICTURE[0] * PICTURE[1]];
    draw::run(device, &voxel_buffer, grid, Camera::kinect(PICTURE[0], PICTURE[1]), eye, &mut picture)?;
    Ok(Outcome { path, picture, time })
}

fn run(options: &Options) -> Result<()> {
    let (device, source) = (Device::open(&options.device)?, Source::open(options)?);
    let [picture_file, path_file] = ["png", "txt"].map(|ending| options.out.with_extension(ending));
    let mut lists = options
        .folder
        .iter()
        .flat_map(|folder| ["depth.txt", "groundtruth.txt"].map(|name| folder.join(name)));
    if path_file
        .canonicalize()
        .is_ok_and(|out| lists.any(|list| list.canonicalize().is_ok_and(|list| list == out)))
    {
        return Err(format!("{} is an input, so choose another `--out`", path_file.display()).into());
    }
    let Outcome { path, picture, time } = reconstruct(&device, &source, options)?;
    if device.rank() > 0 {
        return Ok(());
    }
    let (frames, place) =
        (source.frames.len(), if options.plain { "the plain functions" } else { device.name() });
    println!("Tracked {} of {frames} frames, with {place}.", path.len());
    if 2 * path.len() < frames {
        println!(
            "Most frames were lost. Does the scene lie within `--metres`, and are there `--voxels` enough?"
        );
    }
    if let Some(error) = source.error(&path) {
        println!("The path is {:.2} cm from the true one (root mean square).", 100.0 * error);
    }
    if frames > FIRST_FRAMES {
        let rate = (frames - FIRST_FRAMES) as f64 / time.as_secs_f64();
        println!("After the first {FIRST_FRAMES}, {rate:.1} frames were fused in a second.");
    }

    files::write_png(
        &picture_file,
        PICTURE,
        (png::ColorType::Rgb, png::BitDepth::Eight),
        picture.as_flattened(),
    )?;
    files::write_path(&path_file, &path)?;
    println!("Wrote {} and {}.", picture_file.display(), path_file.display());
    Ok(())
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
