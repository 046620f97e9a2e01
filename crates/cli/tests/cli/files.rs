//! The forms of `.npy`, sound and malformed.

use crate::{Folder, npy, npy_with_header};

const COPY: &str = "run keep.tir keep a=out.npy --from a=in.npy";

/// A folder where [`COPY`] copies `file` as an array of this type.
fn holding(ty: &str, file: Vec<u8>) -> Folder {
    let folder = Folder::new();
    folder.write("keep.tir", format!("version 1 fn @keep(%a: mut [{ty}]) {{}}"));
    folder.write("in.npy", file);
    folder
}

#[test]
fn every_type_is_read_and_written() {
    let types = "bool:|b1 i8:|i1 i16:<i2 i32:<i4 i64:<i8 u8:|u1 u16:<u2 u32:<u4 u64:<u8 f32:<f4 f64:<f8";
    for (ty, dtype) in types.split(' ').map(|pair| pair.split_once(':').unwrap()) {
        let data: Vec<u8> = (0..2 * dtype[2..].parse::<u8>().unwrap()).collect();
        let folder = holding(ty, npy(dtype, "(2,)", data.clone()));
        folder.succeed(COPY);
        let written = std::fs::read(folder.path("out.npy")).unwrap();
        assert!(written.ends_with(&data) && String::from_utf8_lossy(&written).contains(dtype), "{ty}");
    }
}

#[test]
fn fortran_order_and_big_endian_mean_the_same_array() {
    let stored = (0..24u16).flat_map(|at| (at % 2 * 12 + at / 2 % 3 * 4 + at / 6).to_be_bytes());
    let folder =
        holding("u16", npy_with_header("{'descr':'>u2','fortran_order':True,'shape':(2,3,4)}", stored));
    folder.succeed(COPY);
    assert_eq!(folder.read::<u16>("out.npy"), (vec![2, 3, 4], (0..24).collect()));
}

#[test]
fn later_versions_have_a_wider_length() {
    for version in [2, 3] {
        let mut file = npy("|u1", "(1,)", [7]);
        file[6] = version;
        file.splice(10..10, [0, 0]);
        let folder = holding("u8", file);
        folder.succeed(COPY);
        assert_eq!(folder.read::<u8>("out.npy").1, [7]);
    }
}

#[test]
fn an_array_may_have_no_axes_or_no_elements() {
    for (text, shape, data) in [("()", vec![], vec![7]), ("(3, 0)", vec![3, 0], vec![])] {
        let folder = holding("u8", npy("|u1", text, data.clone()));
        folder.succeed(COPY);
        assert_eq!(folder.read("out.npy"), (shape, data));
    }
}

#[test]
fn malformed_files_are_refused_with_their_cause() {
    let records = "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1,)}";
    for (file, cause) in [
        (vec![], "this is no .npy file"),
        (b"PK\x03\x04".into(), "this is a .npz archive"),
        (b"\x93NUMPY\x09\0\0\0\0\0".into(), "version 9 of .npy is unknown"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".into(), "its header of 4294967295 bytes is over the limit"),
        (npy("<f4", "(1,)", [])[..30].into(), "the file ends within its header"),
        (npy("<f8", "(1,)", [0; 8]), "its dtype is float64, but [f32] needs float32; convert it with"),
        (npy("|O", "(1,)", []), "its dtype is '|O'"),
        (npy("<f4", "(2,)", [0; 7]), "the shape 2 takes 8 bytes, but 7 follow the header"),
        (npy("<f4", "(2,)", [0; 9]), "the shape 2 takes 8 bytes, but 9 follow the header"),
        (npy("<f4", "(1000000, 1000000)", []), "the shape 1000000x1000000 takes 4000000000000 bytes, but 0"),
        (npy("<f4", "(4294967296, 4294967296)", []), "the shape 4294967296x4294967296 is larger than any"),
        (npy("<f4", "(-1,)", []), "malformed header: dimension cannot be negative"),
        (npy("<f4", &format!("({})", "1,".repeat(65)), [0; 4]), "the shape has 65 axes"),
        (npy_with_header("{'descr': '<f4'}", []), "malformed header: dict is missing key"),
        (npy_with_header(records, [0; 4]), "its header describes records"),
        (npy_with_header(&"(".repeat(9000), []), "its header describes records"),
    ] {
        holding("f32", file).fail(COPY, &format!("cannot read `a` from in.npy: {cause}"));
    }
}
