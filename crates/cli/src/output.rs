//! Replaces files so that a failure leaves the old ones whole.

use crate::{array::Array, mistake, npy};
use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;
use trefoil_ir::{Error, Result};

/// A file that can be written, as far as can be told before the run.
pub struct Destination {
    /// As the user wrote it.
    pub given: PathBuf,
    /// Without links, so that a link stays one and two names of a file compare equal.
    pub resolved: PathBuf,
    existing: Option<fs::Metadata>,
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self> {
        let destination = Self::resolve(path).map_err(|error| cannot_write(path, error))?;
        destination.draft().map_err(|error| cannot_write(path, error))?;
        Ok(destination)
    }

    /// Whether there is anything to read. An empty file, as `mktemp` makes, counts as none.
    pub fn has_contents(&self) -> bool {
        self.existing.as_ref().is_some_and(|metadata| metadata.len() > 0)
    }

    fn resolve(path: &Path) -> io::Result<Self> {
        let (resolved, existing) = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => return Err(io::Error::other("it is not a regular file")),
            Ok(metadata) if metadata.permissions().readonly() => {
                return Err(io::Error::other("it is read-only"));
            }
            Ok(metadata) => (path.canonicalize()?, Some(metadata)),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(error) if path.to_string_lossy().ends_with(std::path::is_separator) => return Err(error),
            Err(_) if path.is_symlink() => return Err(io::Error::other("it is a link to nothing")),
            Err(error) => {
                let path = std::path::absolute(path)?;
                let (directory, name) = path.parent().zip(path.file_name()).ok_or(error)?;
                (directory.canonicalize()?.join(name), None)
            }
        };
        Ok(Self { given: path.into(), resolved, existing })
    }

    /// An empty file beside this one, with the permissions that this one has or would get.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let directory = self.resolved.parent().expect("a file lies in a directory");
        let draft = tempfile::Builder::new()
            .prefix(".trefoil-")
            .make_in(directory, |path| fs::File::create_new(path))?;
        if let Some(metadata) = &self.existing {
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        Ok(draft)
    }

    fn draft_of(&self, array: &Array) -> io::Result<NamedTempFile> {
        let mut draft = self.draft()?;
        npy::write(draft.as_file_mut(), array)?;
        draft.as_file().sync_all().map(|()| draft)
    }
}

/// Writes all arrays in full before it replaces any file.
pub fn save<'a>(outputs: impl Iterator<Item = (&'a Destination, &'a Array)>) -> Result<()> {
    let mut drafts = Vec::new();
    for (file, array) in outputs {
        drafts.push((file, file.draft_of(array).map_err(|error| cannot_write(&file.given, error))?));
    }
    for (file, draft) in drafts {
        draft.persist(&file.resolved).map_err(|failure| cannot_write(&file.given, failure.error))?;
    }
    Ok(())
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    mistake(format!("cannot write {}: {error}", path.display()))
}
