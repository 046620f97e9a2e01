//! Records the toolchain, whose libLLVM is the first choice, and a hash of the sources that shape
//! compiled code, so that a changed compiler never takes its predecessor's code from the disk cache.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
    process::Command,
    time::SystemTime,
};

const SOURCES: [&str; 4] = ["src", "../../ir/src", "../../math/src", "../../passes/src"];

fn main() {
    println!("cargo::rustc-env=TREFOIL_SYSROOT={}", sysroot().unwrap_or_default().trim());

    let mut hasher = DefaultHasher::new();
    for folder in SOURCES {
        match hash_tree(Path::new(folder), &mut hasher) {
            Ok(()) => println!("cargo::rerun-if-changed={folder}"),
            // Vendored crates lie elsewhere. Then each build counts as a new compiler.
            Err(_) => SystemTime::now().hash(&mut hasher),
        }
    }
    println!("cargo::rustc-env=TREFOIL_SOURCE_HASH={:016x}", hasher.finish());
}

fn sysroot() -> Option<String> {
    let output = Command::new(env::var_os("RUSTC")?).args(["--print", "sysroot"]).output().ok()?;
    String::from_utf8(output.stdout).ok()
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    path.hash(hasher);
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}
