//! Depth images, lists of them and paths, in the layout of the TUM RGB-D benchmark.

use crate::{
    Result,
    geometry::{Pose, Vec3},
};
use png::{BitDepth, ColorType};
use std::{
    fs::{self, File},
    io::{BufReader, BufWriter},
    path::{Path, PathBuf},
};

/// The most pixels along a side of a frame.
pub const MOST_PIXELS: u32 = 4096;

/// A frame's time in seconds, and the camera's pose then.
pub type Timed = (f64, Pose);

/// Names the file in the error of what is done to it.
fn about<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| format!("{}: {error}", path.display()).into())
}

pub fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Each line of a list has a time and then something else.
fn read_list<T>(path: &Path, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<(f64, T)>> {
    let entry = |line: &str| -> Result<(f64, T)> {
        let (time, rest) =
            line.split_once(char::is_whitespace).ok_or("expected a time, and more after it")?;
        Ok((finite(time).ok_or(format!("`{time}` is no time"))?, parse(rest.trim())?))
    };
    about(path, || {
        let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        lines
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| entry(line).map_err(|error| format!("line {number}: {error}").into()))
            .collect()
    })
}

/// The times and files of the frames in a folder.
pub fn read_frame_list(folder: &Path) -> Result<Vec<(f64, PathBuf)>> {
    read_list(&folder.join("depth.txt"), |name| Ok(folder.join(name)))
}

pub fn read_path(path: &Path) -> Result<Vec<Timed>> {
    read_list(path, |text| {
        let numbers: Option<Vec<f32>> =
            text.split_whitespace().map(|word| Some(finite(word)? as f32)).collect();
        match numbers.as_deref() {
            Some([_, _, _, 0.0, 0.0, 0.0, 0.0]) => Err("a quaternion of zeros is no rotation".into()),
            Some(&[x, y, z, qx, qy, qz, qw]) => {
                Ok(Pose::from_quaternion(Vec3::new(x, y, z), [qx, qy, qz, qw]))
            }
            _ => Err("expected the numbers `tx ty tz qx qy qz qw` after the time".into()),
        }
    })
}

/// The numbers have all the digits that tell their bits.
pub fn write_path(path: &Path, poses: &[Timed]) -> Result<()> {
    let mut text = String::from("# timestamp tx ty tz qx qy qz qw\n");
    for (time, pose) in poses {
        let (Vec3 { x, y, z }, [qx, qy, qz, qw]) = (pose.position, pose.quaternion());
        text += &format!("{time:.6} {x} {y} {z} {qx} {qy} {qz} {qw}\n");
    }
    about(path, || Ok(fs::write(path, text)?))
}

/// Gives the width, the height and the depths.
pub fn read_frame(path: &Path) -> Result<([usize; 2], Vec<u16>)> {
    about(path, || {
        let mut reader = png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?;
        let (width, height) = reader.info().size();
        if reader.output_color_type() != (ColorType::Grayscale, BitDepth::Sixteen) {
            return Err("a depth image has one channel of 16 bits".into());
        } else if width.max(height) > MOST_PIXELS {
            return Err(format!("a depth image has at most {MOST_PIXELS} pixels along a side").into());
        }
        let mut pairs = vec![[0; 2]; (width * height) as usize];
        reader.next_frame(pairs.as_flattened_mut())?;
        Ok(([width as usize, height as usize], pairs.into_iter().map(u16::from_be_bytes).collect()))
    })
}

pub fn write_png(path: &Path, size: [usize; 2], kind: (ColorType, BitDepth), bytes: &[u8]) -> Result<()> {
    about(path, || {
        let mut encoder =
            png::Encoder::new(BufWriter::new(File::create(path)?), size[0] as u32, size[1] as u32);
        encoder.set_color(kind.0);
        encoder.set_depth(kind.1);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(bytes)?;
        Ok(writer.finish()?)
    })
}
