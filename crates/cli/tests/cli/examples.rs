//! The programs in `examples/` give what plain Rust gives, on each device.

use crate::{Folder, npy};

fn on_each_device(test: impl Fn(&Folder, &dyn Fn(&str) -> String)) {
    for device in ["interp", "cpu", "opencl", "cuda"] {
        let folder = Folder::new();
        if folder.has(device) {
            test(&folder, &|arguments| folder.succeed(&format!("run {arguments} --device {device}")));
        }
    }
}

#[test]
fn blur() {
    let (rows, columns) = (5, 37);
    let image: Vec<f32> = (0..rows * columns).map(|at| (at * at % 101) as f32).collect();
    let pixel = |y: i32, x: i32| image[(y.clamp(0, rows - 1) * columns + x.clamp(0, columns - 1)) as usize];
    let mean =
        |at| (0..9).map(|k| pixel(at / columns + k / 3 - 1, at % columns + k % 3 - 1)).sum::<f32>() / 9.0;
    on_each_device(|folder, run| {
        folder.write_floats("in.npy", "(5, 37)", &image);
        run("blur.tir blur image=in.npy out=out.npy");
        assert_eq!(folder.read("out.npy"), (vec![5, 37], (0..rows * columns).map(mean).collect()));
    });
}

#[test]
fn ripples() {
    let expected = |at: usize| (((at % 30) as f64).hypot((at / 30) as f64) * 0.5).cos() * 0.5 + 0.5;
    on_each_device(|folder, run| {
        let mean: f64 =
            run("ripples.tir ripples out=in.npy frequency=0.5 --zeros out=4x30").trim().parse().unwrap();
        let (shape, pixels) = folder.read::<f32>("in.npy");
        assert_eq!(shape, [4, 30]);
        assert!(pixels.iter().enumerate().all(|(at, &pixel)| (f64::from(pixel) - expected(at)).abs() < 1e-5));
        assert!((mean - (0..120).map(expected).sum::<f64>() / 120.0).abs() < 1e-5);
    });
}

#[test]
fn saxpy() {
    on_each_device(|folder, run| {
        folder.write_floats("x.npy", "(2,)", &[1.0, 2.0]);
        folder.write_floats("y.npy", "(2,)", &[10.0, 20.0]);
        run("saxpy.tir saxpy a=2.5 x=x.npy y=y.npy");
        run("saxpy.tir saxpy a=-1 x=x.npy y=result.npy --from y=y.npy");
        assert_eq!(folder.read::<f32>("y.npy").1, [12.5, 25.0]);
        assert_eq!(folder.read::<f32>("result.npy").1, [11.5, 23.0]);
    });
}

#[test]
fn histogram() {
    on_each_device(|folder, run| {
        folder.write("bytes.npy", npy("|u1", "(4,)", [3, 0, 3, 1]));
        for _ in 0..2 {
            run("histogram.tir histogram bytes=bytes.npy bins=bins.npy --zeros bins=4");
            assert_eq!(folder.read::<u32>("bins.npy").1, [1, 1, 0, 2]);
        }
    });
}

#[test]
fn triple() {
    let folder = Folder::new();
    folder.write("numbers.npy", npy("<i4", "(20,)", (-5..15_i32).flat_map(i32::to_le_bytes)));
    assert_eq!(folder.succeed("run triple.s triple data=numbers.npy --device simd,link=emulator"), "270\n");
    assert_eq!(folder.read("numbers.npy"), (vec![20], Vec::from_iter((-5..15).map(|x| 3 * x))));
    assert!(folder.succeed("compile triple.s triple --emit listing").contains("if         s3, row"));
    folder.fail("run triple.s triple data=numbers.npy --device cpu", "assembly for `simd`");
    folder.fail("run triple.s other data=numbers.npy --device simd,link=emulator", "holds `triple`");
    folder.fail("synth triple.s triple --device simd --out made", "name none");
    assert!(
        folder
            .succeed("synth --device simd,pes=2 --platform ulx3s-85f --until hdl --out made")
            .contains("simd_core.v")
    );
}

#[test]
fn compiled_assembly_runs() {
    let (folder, device) = (Folder::new(), "--device simd,link=emulator,pes=5");
    folder.write("ripples.s", folder.succeed(&format!("compile ripples.tir ripples --emit asm {device}")));
    let run = |file: &str, device: &str| {
        folder.succeed(&format!("run {file} ripples frequency=0.5 --zeros out=4x30 {device}"))
    };
    assert_eq!(run("ripples.s", device), run("ripples.tir", "--device interp"));
}
