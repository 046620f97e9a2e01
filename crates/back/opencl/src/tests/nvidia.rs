//! No device in CI takes NVIDIA's dialect. But NVIDIA's compiler is a Clang, and PoCL brings one along.

use super::{array, begin, finish};
use crate::writer::{Dialect, Needs, write};
use std::process::Command;
use trefoil_ir::{Binary, Op, Scalar, ThreadOp};

const OPTIONS: &str = "-x cl -cl-std=CL1.2 -w -target nvptx64-nvidia-nvcl -march=sm_70 -S -o - \
                       -Xclang -cl-ext=+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics";

#[test]
fn clang_takes_the_inline_ptx() {
    let (mut b, _, thread) = begin();
    let array = array(&mut b);
    for ty in [Scalar::F32, Scalar::F64] {
        let (own, limit) = (b.load(ty, array, thread), b.int(ty, 3));
        let other = b.op(ThreadOp::Exchange(16).into(), &[own]);
        let least = b.binary(Binary::Min, other, limit);
        b.push(Op::Accumulate(Binary::Add), &[array, thread, least], &[]);
    }
    let (kernels, file) = ([finish(b, 32)], tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, write(&kernels, &Needs::of(&kernels), Dialect::Nvidia)).unwrap();

    let compile = |clang| Command::new(clang).args(OPTIONS.split_whitespace()).arg(file.path()).output().ok();
    let Some(output) = ["clang-15", "clang"].into_iter().find_map(compile) else {
        assert!(std::env::var_os("CI").is_none(), "there is no Clang");
        return eprintln!("skipped: there is no Clang");
    };
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let ptx = String::from_utf8(output.stdout).unwrap();
    let instructions =
        ["shfl.sync.bfly.b32", "min.f32", "min.f64", "red.global.add.f32", "red.global.add.f64"];
    assert_eq!(instructions.map(|name| ptx.matches(name).count()), [3, 1, 1, 1, 1]);
}
