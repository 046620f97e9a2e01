//! `TREFOIL_DUMP=DIR`: each stage of each program, as a file.

use crate::Fingerprint;
use std::{fmt::Display, fs, hash::Hash, path::PathBuf};

/// The folder for one program's stages, if the user asked for them.
#[derive(Clone, Debug, Default)]
pub struct Dump {
    folder: Option<PathBuf>,
}

impl Dump {
    /// Programs of one name, such as the instances of a generic kernel, are told apart by `contents`.
    pub(crate) fn from_environment(name: &str, contents: impl Hash) -> Self {
        let root = std::env::var_os("TREFOIL_DUMP").filter(|root| !root.is_empty());
        let folder = root.map(|root| {
            let name = format!("{}-{:08x}", file_name(name), Fingerprint::of(contents).0 as u32);
            PathBuf::from(root).join(name)
        });
        Self { folder }
    }

    /// Whether stages are written. A device then compiles even what it has cached.
    pub fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    /// A folder within this one, such as a device's.
    pub fn within(&self, name: &str) -> Self {
        Self { folder: self.folder.as_ref().map(|folder| folder.join(file_name(name))) }
    }

    /// Writes one stage. A failure is worth a warning, but must not stop the program.
    pub fn write(&self, file: &str, contents: &dyn Display) {
        let Some(folder) = &self.folder else { return };
        let path = folder.join(file);
        if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents.to_string())) {
            eprintln!("warning: TREFOIL_DUMP: cannot write {}: {error}", path.display());
        }
    }
}

fn file_name(name: &str) -> String {
    name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}
