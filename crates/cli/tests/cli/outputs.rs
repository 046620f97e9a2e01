//! Where outputs get their shapes, and that a failure loses nothing.

use crate::Folder;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write_floats("x.npy", "(1, 2)", &[1.0, 2.0]);
    folder.write_floats("long.npy", "(3,)", &[5.0, 6.0, 7.0]);
    folder.write(
        "two.tir",
        "version 1 fn @f(%x: [f32], %w: [f32], %a: mut [f32], %b: mut [u8]) { store %a[0], 9 }",
    );
    folder
}

#[test]
fn a_new_or_empty_file_takes_the_inputs_shape() {
    let folder = folder();
    folder.write("empty", "");
    folder.succeed("run two.tir f x=x.npy w=x.npy a=new.npy b=empty");
    assert_eq!(folder.read("new.npy"), (vec![1, 2], vec![9.0f32, 0.0]));
    assert_eq!(folder.read("empty"), (vec![1, 2], vec![0u8, 0]));
}

#[test]
fn a_shape_is_never_guessed() {
    let folder = folder();
    folder.fail(
        "run two.tir f x=x.npy w=long.npy a=a.npy b=b.npy",
        "`x` is 1x2 but `w` is 3, so give its shape",
    );
    folder.fail("run ripples.tir ripples out=a.npy frequency=1", "give its shape: `--zeros out=SHAPE`");
    folder.succeed("run two.tir f x=x.npy w=long.npy a=a.npy --zeros a=w --zeros b=(2,2)");
    assert_eq!(folder.read::<f32>("a.npy").0, [3]);
}

#[test]
fn untouched_elements_keep_their_values() {
    let folder = folder();
    folder.succeed("run two.tir f x=x.npy w=long.npy a=long.npy --zeros b=0");
    assert_eq!(folder.read::<f32>("long.npy").1, [9.0, 6.0, 7.0]);
}

#[test]
fn a_failure_changes_no_file() {
    let folder = folder();
    folder.fail("run saxpy.tir saxpy a=1 x=x.npy y=long.npy", "the len is 2 but the index is 2");
    for (path, expected) in [
        ("missing/b.npy", "cannot write missing/b.npy: "),
        ("missing/", "cannot write missing/: "),
        (".", "cannot write .: it is not a regular file"),
        ("./long.npy", "`a` is written to ./long.npy already"),
        ("x.npy", "its dtype is float32, but [u8] needs uint8"),
        ("blur.tir", "this is no .npy file"),
    ] {
        folder.fail(&format!("run two.tir f x=x.npy w=x.npy a=long.npy b={path}"), expected);
    }
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_respected() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let folder = folder();
    let (file, link) = (folder.path("x.npy"), folder.path("link.npy"));
    std::os::unix::fs::symlink(&file, &link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    folder.succeed("run saxpy.tir saxpy a=1 x=x.npy y=link.npy");
    assert_eq!(folder.read::<f32>("x.npy").1, [2.0, 4.0]);
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(&file, fs::Permissions::from_mode(0o440)).unwrap();
    folder.fail("run saxpy.tir saxpy a=1 x=x.npy y=x.npy", "cannot write x.npy: it is read-only");
}
