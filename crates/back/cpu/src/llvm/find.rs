//! Finds libLLVM by names and file headers alone. Loading it takes longer than a cached compile may.

use super::OLDEST_VERSION;
use object::elf;
use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::SystemTime,
};
use trefoil_ir::{Error, Result};

const VARIABLE: &str = "TREFOIL_LLVM";

static OFFERED: OnceLock<PathBuf> = OnceLock::new();

/// Names a folder with a libLLVM, for when the machine has no other. The first offer counts.
pub fn offer_llvm(folder: PathBuf) {
    OFFERED.get_or_init(|| folder);
}

/// Whether there is a libLLVM that seems usable. This does not load it.
pub fn has_llvm() -> bool {
    LibraryFile::find().is_ok()
}

/// A shared library that looks like LLVM. A new version of the file is not equal to the old.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LibraryFile {
    pub path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
}

impl LibraryFile {
    /// The library that `TREFOIL_LLVM` names. Without that, the one of the toolchain that built this
    /// program, or else the newest of rustup's, or else of the system's, or else the offered one.
    pub fn find() -> Result<Self> {
        match env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
            Some(path) => Self::named(path.as_ref())
                .map_err(|cause| unavailable(&format!("{VARIABLE} is `{}`, which {cause}", path.display()))),
            None => Self::search(&[own_toolchain, rustup_toolchains, system_folders, offered_folder]),
        }
    }

    fn search(places: &[fn() -> Vec<PathBuf>]) -> Result<Self> {
        let found = places.iter().find_map(|folders| Self::newest_in(&folders()));
        found.ok_or_else(|| unavailable("none is in the Rust toolchains or the system's library folders"))
    }

    /// The library at `path`, which may also be its folder or its installation's.
    pub fn named(path: &Path) -> Result<Self, String> {
        if !path.is_dir() {
            return Self::inspect(path);
        }
        let folders = [path.to_owned(), path.join("lib"), path.join("lib64")];
        Self::newest_in(&folders).ok_or_else(|| "is a folder without such a library".into())
    }

    fn newest_in(folders: &[PathBuf]) -> Option<Self> {
        let paths = folders.iter().flat_map(|folder| children(folder, "libLLVM"));
        // Distributions also ship each of LLVM's components as a static library.
        let shared = paths.filter(|path| file_name(path).contains(".so"));
        let libraries = shared.filter_map(|path| Self::inspect(&path).ok());
        libraries.max_by_key(|library| (version_in_name(&library.path), library.path.clone()))
    }

    fn inspect(path: &Path) -> Result<Self, String> {
        let (mut library, mut start) = Self::read_start(path)?;
        if let Some(target) = linker_script_target(&start) {
            (library, start) = Self::read_start(&library.path.with_file_name(target))?;
        }
        if !is_whole_host_library(&start, library.size) {
            return Err("is no whole shared library for this processor".into());
        }
        match version_in_name(&library.path) {
            Some(version @ ..OLDEST_VERSION) => Err(format!("is version {version}")),
            _ => Ok(library),
        }
    }

    fn read_start(path: &Path) -> Result<(Self, Vec<u8>), String> {
        let unreadable = |error| format!("cannot be read: {error}");
        let path = path.canonicalize().map_err(unreadable)?;
        let metadata = path.metadata().map_err(unreadable)?;
        let mut start = Vec::new();
        if metadata.is_file() {
            fs::File::open(&path)
                .and_then(|file| file.take(256).read_to_end(&mut start))
                .map_err(unreadable)?;
        }
        Ok((Self { path, size: metadata.len(), modified: metadata.modified().ok() }, start))
    }
}

/// The error for a library that is missing or of no use.
pub(super) fn unavailable(cause: &str) -> Error {
    Error::Unavailable(format!(
        "the cpu device needs libLLVM {OLDEST_VERSION} or later, but {cause}. Install Rust with rustup, whose \
         toolchains have one, or your system's package (Debian and Ubuntu: `apt install libllvm{OLDEST_VERSION}` or \
         a later one; Fedora and Arch: `llvm-libs`). Then leave {VARIABLE} unset, or set it to the library's path"
    ))
}

fn own_toolchain() -> Vec<PathBuf> {
    let sysroot = Path::new(env!("TREFOIL_SYSROOT"));
    sysroot.is_absolute().then(|| sysroot.join("lib")).into_iter().collect()
}

fn rustup_toolchains() -> Vec<PathBuf> {
    let in_home = || Some(PathBuf::from(env::var_os("HOME")?).join(".rustup"));
    let rustup =
        env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(in_home).filter(|path| path.is_absolute());
    let toolchains = rustup.into_iter().flat_map(|rustup| children(&rustup.join("toolchains"), ""));
    toolchains.map(|toolchain| toolchain.join("lib")).collect()
}

fn system_folders() -> Vec<PathBuf> {
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders: Vec<_> = env::split_paths(&search_path).filter(|path| path.is_absolute()).collect();
    folders.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    for root in ["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(Path::new) {
        folders.push(root.to_owned());
        folders.extend(children(root, "llvm").iter().flat_map(|llvm| [llvm.join("lib"), llvm.join("lib64")]));
    }
    folders
}

fn offered_folder() -> Vec<PathBuf> {
    OFFERED.get().cloned().into_iter().collect()
}

/// What lies in `folder` and has a name that starts with `prefix`.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| file_name(path).starts_with(prefix)).collect()
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The major version in a name like `libLLVM-15.so.1` or `libLLVM.so.22.1-rust-1.95.0-stable`.
fn version_in_name(path: &Path) -> Option<u32> {
    let name = file_name(path);
    let version = name.strip_prefix("libLLVM-").or_else(|| name.strip_prefix("libLLVM.so."))?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// rustup's `libLLVM-22-rust-1.95.0-stable.so` is a line of text that names the real library.
fn linker_script_target(contents: &[u8]) -> Option<String> {
    let script = std::str::from_utf8(contents).ok()?.trim();
    Some(script.strip_prefix("INPUT(")?.strip_suffix(')')?.trim().to_owned())
}

/// The system's loader would crash on a file that is cut short. The section table comes last.
fn is_whole_host_library(start: &[u8], size: u64) -> bool {
    let Ok((header, _)) = object::from_bytes::<elf::FileHeader64<object::LittleEndian>>(start) else {
        return false;
    };
    let endian = object::LittleEndian;
    let machine = if cfg!(target_arch = "aarch64") { elf::EM_AARCH64 } else { elf::EM_X86_64 };
    header.e_ident.magic == elf::ELFMAG
        && header.e_type.get(endian) == elf::ET_DYN
        && header.e_machine.get(endian) == machine
        && header.e_shoff.get(endian) <= size
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A folder of files that start as the real library does.
    fn folder_with(names: &[&str]) -> tempfile::TempDir {
        let (_, mut start) = LibraryFile::read_start(&LibraryFile::find().unwrap().path).unwrap();
        start[std::mem::offset_of!(elf::FileHeader64<object::LittleEndian>, e_shoff)..][..8].fill(0);
        let folder = tempfile::tempdir().unwrap();
        names.iter().for_each(|name| fs::write(folder.path().join(name), &start).unwrap());
        folder
    }

    #[test]
    fn the_newest_shared_library_wins() {
        let folder = folder_with(&["libLLVM-9.so.1", "libLLVM-15.so.1", "libLLVM.so.19.1", "libLLVM-30.a"]);
        fs::write(folder.path().join("libLLVM-40.so"), "no library").unwrap();
        assert_eq!(file_name(&LibraryFile::named(folder.path()).unwrap().path), "libLLVM.so.19.1");
    }

    #[test]
    fn a_linker_script_leads_to_its_library() {
        let folder = folder_with(&["libLLVM.so.22.1-rust"]);
        let script = folder.path().join("libLLVM-22-rust.so");
        fs::write(&script, "INPUT(libLLVM.so.22.1-rust)\n").unwrap();
        assert_eq!(file_name(&LibraryFile::named(&script).unwrap().path), "libLLVM.so.22.1-rust");
    }

    #[test]
    fn old_and_truncated_libraries_are_refused() {
        let folder = folder_with(&["libLLVM-14.so.1"]);
        assert_eq!(LibraryFile::named(&folder.path().join("libLLVM-14.so.1")).unwrap_err(), "is version 14");

        let cut = folder.path().join("libLLVM-20.so");
        fs::write(&cut, LibraryFile::read_start(&LibraryFile::find().unwrap().path).unwrap().1).unwrap();
        assert!(LibraryFile::named(&cut).unwrap_err().contains("no whole shared library"));
    }

    #[test]
    fn without_a_library_the_error_says_what_to_install() {
        let error = LibraryFile::search(&[Vec::new]).unwrap_err();
        assert!(matches!(&error, Error::Unavailable(text) if text.contains("apt install")), "{error}");
    }
}
