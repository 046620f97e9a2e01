//! What each command prints.

use crate::Folder;
use std::process::Stdio;

#[test]
fn devices_says_what_to_install() {
    let folder = Folder::new();
    let output =
        folder.command_without_gpus("devices").env("TREFOIL_LLVM", folder.path("nothing")).output().unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    for expected in [
        "interp  ready",
        "cpu     missing",
        "TREFOIL_LLVM",
        "cuda    missing",
        "opencl  missing",
        "pocl-opencl-icd",
    ] {
        assert!(output.status.success() && listing.contains(expected), "{listing}");
    }
}

#[test]
fn run_prints_lines_and_then_results() {
    let folder = Folder::new();
    folder.write(
        "f.tir",
        "\u{feff}version 1\r\n\r\nfn @f(%0: i8, %x: f64, %x#2: bool) -> f64, bool {\r\n\
         print \"got {}\", %0\r\nreturn %x, %x#2\r\n}",
    );
    assert_eq!(folder.succeed("run f.tir @f 2=True %x=1e-3 0=-0x10"), "got -16\n0.001\ntrue\n");
}

#[test]
fn a_scalar_may_be_an_axis() {
    let folder = Folder::new();
    folder
        .write("f.tir", "version 1 fn @f(%a: [f32], %a.dim0: i32, %w: u8) -> i32, u8 { return %a.dim0, %w }");
    folder.write_floats("a.npy", "(0, 7)", &[]);
    assert_eq!(folder.succeed("run f.tir f a=a.npy w=a.dim1"), "0\n7\n");
    assert_eq!(folder.succeed("run f.tir f a=a.npy w=1 a.dim0=2"), "2\n1\n");
}

#[test]
fn a_reader_that_leaves_early_costs_no_output() {
    let folder = Folder::new();
    folder.write(
        "f.tir",
        "version 1 fn @f(%a: mut [u8]) { for %i in 0..99999 { print \"a line\" } store %a[0], 1 }",
    );
    let mut child = folder.command("run f.tir f a=a.npy --zeros a=1").stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert_eq!(folder.read::<u8>("a.npy").1, [1]);
}

#[test]
fn compiled_ir_runs_again() {
    let folder = Folder::new();
    let ir = folder.succeed("compile blur.tir blur --emit ir");
    assert!(!ir.contains("call"), "{ir}");
    folder.write("inlined.tir", ir);
    folder.write_floats("in.npy", "(1, 2)", &[0.0, 3.0]);
    folder.succeed("run inlined.tir blur image=in.npy out=out.npy");
    assert_eq!(folder.read::<f32>("out.npy").1, [1.0, 2.0]);
}

#[test]
fn compile_shows_vector_code() {
    let folder = Folder::new();
    if folder.has("cpu") {
        assert!(folder.succeed("compile saxpy.tir saxpy --emit llvm --device cpu").contains("x float>"));
        assert!(
            folder.succeed("compile saxpy.tir saxpy --emit asm --device cpu,isa=avx2").contains("vmulps")
        );
    }
}

#[test]
fn compile_shows_gpu_code_without_a_gpu() {
    let folder = Folder::new();
    let code = |options: &str| {
        let output =
            folder.command_without_gpus(&format!("compile saxpy.tir saxpy {options}")).output().unwrap();
        assert!(output.status.success(), "{options}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let (exact, fast) = (code("--emit ptx"), code("--emit ptx --device cuda,math=fast"));
    assert!(exact.contains(".entry") && exact.contains("mul.rn.f32") && !exact.contains("fma."), "{exact}");
    assert!(fast.contains(".entry") && !fast.contains("mul.rn.f32"), "{fast}");
    assert!(code("--emit opencl").contains("kernel "));
}

#[test]
fn compile_shows_a_plan_without_a_gpu() {
    let folder = Folder::new();
    folder.write(
        "f.tir",
        "version 1 fn @f(%steps: u32, %x: [f32], %out: mut [f32]) {
            %n = len %x %t = alloc f32 %n
            %sum = parallel %i in 0..%n (add 0.0f32) { %v = load %x[%i] store %t[%i], %v yield %v }
            for %step in 0..%steps {
                parallel %i in 0..%n { %v = load %t[%i] %w = div %v, %sum store %out[%i], %w }
            }
        }",
    );
    let output = folder.command_without_gpus("compile f.tir f --emit plan").output().unwrap();
    let expected = "plan of `f` at f.tir:1:14
   1  allocate `t` of f32 at f.tir:2:30
   2  copy in what is needed of `x`
   3  launch the loop at f.tir:3:20; reads `x`; writes `t`; reduces; after 1, 2
   4  copy in any gaps between the stores to `out`
      repeat, by the loop at f.tir:4:13:
   5      launch the loop at f.tir:5:17; reads `t`; writes `out`; after 3, 4
   6  copy out what was written of `out`; after 5
";
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
}

#[test]
fn no_device_stands_in_for_a_missing_gpu() {
    let folder = Folder::new();
    folder.write("f.tir", "version 1 fn @f() -> u8 { return 1u8 }");
    for (device, expected) in [("cuda", "CUDA driver"), ("opencl", "install")] {
        let output = folder.command_without_gpus(&format!("run f.tir f --device {device}")).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{device}");
        assert!(message.contains(expected), "{message}");
    }
}
