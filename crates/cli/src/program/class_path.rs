//! Finds class files in folders and jars.

use crate::mistake;
use std::{
    fmt::Display,
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};
use trefoil_ir::{Error, Result};
use zip::ZipArchive;

/// The most bytes in a class file. An entry of a jar may inflate to any size.
const MAX_CLASS_BYTES: u64 = 64 << 20;

/// Where Spring Boot's jars have the application's classes.
const APPLICATION_CLASSES: &str = "BOOT-INF/classes/";

/// One place on the class path.
pub enum Place {
    /// A folder that holds the classes whose names start with a prefix, under the rest of their names.
    Folder(PathBuf, String),
    Jar(PathBuf, ZipArchive<BufReader<File>>),
}

impl Place {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Folder(path.into(), String::new()));
        }
        let file = File::open(path).map_err(|error| unreadable(path.display(), error))?;
        match ZipArchive::new(BufReader::new(file)) {
            Ok(archive) => Ok(Self::Jar(path.into(), archive)),
            Err(error) => Err(mistake(format!("{} is no jar, or is cut short: {error}", path.display()))),
        }
    }

    /// The folder that the file of this class was compiled into. If it was moved, the one that it is in.
    pub fn around(file: &Path, class: &str) -> Result<Self> {
        let file = file.canonicalize().map_err(|error| unreadable(file.display(), error))?;
        let package = &class[..class.rfind('/').map_or(0, |slash| slash + 1)];
        let folder = file.parent().unwrap_or(&file);
        Ok(match folder.ancestors().nth(package.matches('/').count()) {
            Some(root) if folder.ends_with(package) => Self::Folder(root.into(), String::new()),
            _ => Self::Folder(folder.into(), package.into()),
        })
    }

    /// The internal names of a jar's classes.
    pub fn classes(&self) -> Vec<String> {
        let Self::Jar(_, archive) = self else { return Vec::new() };
        let names = archive.file_names().filter_map(|name| name.strip_suffix(".class"));
        names.filter(|name| !name.starts_with("META-INF/")).map(str::to_owned).collect()
    }

    /// The file of the class with this internal name, if it is here.
    pub fn find(&mut self, class: &str) -> Result<Option<Vec<u8>>> {
        // The JVM allows no such names, and they would lead out of the folder.
        if class.starts_with('/') || class.contains('.') {
            return Ok(None);
        }
        let name = format!("{class}.class");
        match self {
            Self::Folder(folder, prefix) => {
                let path = name.strip_prefix(&**prefix).map(|rest| folder.join(rest));
                path.filter(|path| path.is_file()).map(|path| read_file(&path)).transpose()
            }
            Self::Jar(path, archive) => {
                let index_under = |folder| archive.index_for_name(&format!("{folder}{name}"));
                let Some(index) = ["", APPLICATION_CLASSES].into_iter().find_map(index_under) else {
                    return Ok(None);
                };
                read(format!("{name} in {}", path.display()), archive.by_index(index).map_err(Into::into))
                    .map(Some)
            }
        }
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    read(path.display(), File::open(path))
}

fn read(name: impl Display, source: io::Result<impl Read>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(MAX_CLASS_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_CLASS_BYTES => Ok(bytes),
        Ok(_) => Err(mistake(format!("{name} has more than {} MiB", MAX_CLASS_BYTES >> 20))),
        Err(error) => Err(unreadable(name, error)),
    }
}

fn unreadable(name: impl Display, error: io::Error) -> Error {
    mistake(format!("cannot read {name}: {error}"))
}
