use super::*;
use png::{BitDepth, ColorType};
use std::{fs, path::Path};
use trefoil_conformance::{open_device, usual_devices};

const SMALL: [&str; 4] = ["--voxels", "64", "--frames", "6"];

fn outcome(device: &str, arguments: &[&str]) -> Result<(Outcome, Option<f32>)> {
    let options = Options::try_parse_from([&["fusion"], &SMALL[..], arguments].concat())?;
    let source = Source::open(&options)?;
    let outcome = reconstruct(&Device::__from_back_end(open_device(device)?), &source, &options)?;
    let error = source.error(&outcome.path);
    Ok((outcome, error))
}

fn write_frame(path: &Path, size: [usize; 2], frame: &[u16]) {
    let bytes: Vec<u8> = frame.iter().flat_map(|depth| depth.to_be_bytes()).collect();
    files::write_png(path, size, (ColorType::Grayscale, BitDepth::Sixteen), &bytes).unwrap();
}

/// The rendered frames as a folder, with a list as Windows would save it.
fn folder() -> tempfile::TempDir {
    let source = Source::open(&Options::parse_from(["fusion", "--frames", "6", "--width", "80"])).unwrap();
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::open("cpu").unwrap());
    let mut list = String::from("\u{feff}# depth maps\r\n\r\n");
    for (number, (time, _)) in source.frames.iter().enumerate() {
        let frame = source.frame(&device, number).unwrap();
        write_frame(&folder.path().join(format!("frame {number}.png")), [80, 60], &frame);
        list += &format!("{time} frame {number}.png\r\n");
    }
    fs::write(folder.path().join("depth.txt"), list).unwrap();
    files::write_path(&folder.path().join("groundtruth.txt"), &source.truth).unwrap();
    folder
}

#[test]
fn all_devices_find_one_path_near_the_true_one_and_draw_one_picture() {
    let (expected, error) = outcome("cpu", &["--width", "80"]).unwrap();
    assert_eq!(expected.path.len(), 6);
    assert!(expected.path[5].1.position.length() > 0.05, "a camera that stood still must not pass");
    assert!(error.unwrap() < 0.01, "{error:?}");
    assert!(expected.picture.iter().filter(|pixel| pixel[0] > 100).count() > expected.picture.len() / 2);

    // A simulated GPU would take minutes.
    for name in usual_devices().unwrap().iter().filter(|name| !name.starts_with("simulator")) {
        let (found, _) = outcome(name, &["--width", "80"]).unwrap();
        assert_eq!(found.path, expected.path, "on {name}");
        assert!(found.picture == expected.picture, "on {name}");
    }
}

#[test]
fn the_plain_functions_find_nearly_the_same_path() {
    let [plain, run] = [&["--width", "80", "--plain"][..], &["--width", "80"]]
        .map(|own| outcome("cpu", own).unwrap().0.path);
    assert_eq!(plain.len(), run.len());
    assert!(plain.iter().zip(&run).all(|(a, b)| (a.1.position - b.1.position).length() < 1e-3));
}

#[test]
fn a_folder_gives_the_path_of_its_frames_and_a_blank_one_is_left_out() {
    let folder = folder();
    let name = folder.path().to_str().unwrap();
    let ((read, error), (rendered, expected)) =
        (outcome("cpu", &[name]).unwrap(), outcome("cpu", &["--width", "80"]).unwrap());
    assert_eq!(read.path, rendered.path);
    assert!((error.unwrap() - expected.unwrap()).abs() < 1e-5);

    write_frame(&folder.path().join("frame 3.png"), [80, 60], &[0; 80 * 60]);
    let (read, error) = outcome("cpu", &[name]).unwrap();
    assert!(read.path.len() == 5 && error.unwrap() < 0.01, "{error:?}");

    write_frame(&folder.path().join("frame 0.png"), [80, 60], &[0; 80 * 60]);
    let (read, error) = outcome("cpu", &[name]).unwrap();
    assert!(read.path.len() == 4 && error.unwrap() < 0.01, "{error:?}");

    fs::write(folder.path().join("groundtruth.txt"), "1000 0 0 0 0 0 0 1\n").unwrap();
    assert_eq!(outcome("cpu", &[name]).unwrap().1, None);
    assert!(outcome("cpu", &[name, "--camera", "0", "60", "40", "30"]).is_err());
}

#[test]
fn a_bad_folder_is_refused_with_the_file_and_the_cause() {
    let refuses = |spoil: fn(&Path), cause: &str| {
        let folder = folder();
        spoil(folder.path());
        let error = outcome("cpu", &[folder.path().to_str().unwrap()]).err().expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
    };
    refuses(|at| fs::remove_file(at.join("depth.txt")).unwrap(), "depth.txt: No such file");
    refuses(|at| fs::write(at.join("depth.txt"), "# nothing\n").unwrap(), "lists no frame");
    refuses(|at| fs::write(at.join("depth.txt"), "\nnoon a.png\n").unwrap(), "line 2: `noon` is no time");
    refuses(|at| fs::write(at.join("groundtruth.txt"), "0 1 2 3\n").unwrap(), "line 1: expected the numbers");
    refuses(|at| write_frame(&at.join("frame 0.png"), [8, 8], &[0; 64]), "has 8 x 8");
    refuses(|at| write_frame(&at.join("frame 1.png"), [8, 8], &[0; 64]), "frame 1.png: its size is not");
    refuses(
        |at| {
            files::write_png(&at.join("frame 0.png"), [1, 1], (ColorType::Rgb, BitDepth::Eight), &[0; 3])
                .unwrap()
        },
        "one channel of 16 bits",
    );
}
