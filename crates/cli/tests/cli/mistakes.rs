//! Mistakes on the command line and in programs get a message with the place and the cause.

use crate::Folder;

#[test]
fn wrong_arguments() {
    let folder = Folder::new();
    folder.write_floats("x.npy", "(2,)", &[1.0, 2.0]);
    for (arguments, expected) in [
        ("x=x.npy", "`saxpy(a: f32, x: [f32], y: mut [f32])` still needs `a=VALUE y=FILE.npy`"),
        ("a=1 b=2", "has no parameter `b`"),
        ("a=1 a=2", "`a` is given twice"),
        ("x.npy", "expected `NAME=VALUE`"),
        ("a=2,5 x=x.npy y=y.npy", "argument `a`: `2,5` is no f32"),
        ("a=x.dim1 x=x.npy y=y.npy", "`x` has the shape 2, and so no axis 1"),
        ("a=1 x=typo.npy y=y.npy", "cannot read `x` from typo.npy: "),
        ("a=1 x=x.npy y=100", "a shape is given as `--zeros y=100`"),
        ("a=1 x=x.npy y=y.npy --zeros y=big", "`big` is neither a shape"),
        ("a=1 x=x.npy y=y.npy --zeros y=999999999x999999999", "more than the system has to give"),
        ("--zeros x=2", "is for `mut` arrays, which `x` is not"),
        ("--zeros y=2 --from y=x.npy", "`y` takes one `--zeros` or `--from`"),
        ("--device cpu,thread=2", "column 5: `cpu` has no key `thread`"),
        ("--device gpu", "there is no kind of device `gpu`"),
    ] {
        folder.fail(&format!("run saxpy.tir saxpy {arguments}"), expected);
    }
}

#[test]
fn wrong_programs() {
    let folder = Folder::new();
    folder.write("typo.tir", "version 1\nfn @f(%x: u8) {\n    %y = ad %x, 1\n}");
    folder.write("latin1.tir", b"version 1\n// caf\xe9");
    folder.fail("run typo.tir f", "`ad` is no operation\n --> typo.tir:3:10\n  |\n3 |     %y = ad %x, 1");
    folder.fail("run latin1.tir f", "latin1.tir:2: this is not UTF-8");
    folder.fail("run none.tir f", "cannot read none.tir: ");
    folder.fail("run saxpy.tir daxpy", "saxpy.tir has no function `daxpy`; it has `saxpy`");
    folder.fail("compile Blur.class blur", "cannot read Blur.class");
    folder.fail("compile saxpy.tir saxpy --emit ptx --device interp", "has no stage `ptx`");
    folder.fail("compile saxpy.tir saxpy --emit asm --device cuda", "use `ir`, `plan` or `ptx`");
}

#[test]
fn a_race_shows_both_lines() {
    let folder = Folder::new();
    let body = "parallel %i in 0..2 {\n%to = load %a[%i]\nstore %a[%to], %i }";
    folder.write("race.tir", format!("version 1 fn @f(%a: mut [u64]) {{ {body} }}"));
    folder.write("both.npy", crate::npy("<u8", "(2,)", [1u64, 0].into_iter().flat_map(u64::to_le_bytes)));
    folder.fail("run race.tir f a=both.npy", "race.tir:3:1");
    folder.fail("run race.tir f a=both.npy", "2 | %to = load %a[%i]");
}
