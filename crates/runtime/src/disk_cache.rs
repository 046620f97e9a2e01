//! Compiled code on disk, shared by all processes of a user.
//!
//! An entry is one file: a checksum of the key and the contents, then the contents. It is written under
//! another name and renamed, so readers see all of it or nothing, and one that is damaged later reads
//! as missing. The cache only saves time, so no failure of the file system is an error.
//!
//! Entries get executed, and anybody can work out a checksum. So a file that another user could have
//! written reads as missing too, whoever owns the folders.
//!
//! Keys spread evenly over a few folders, each with its share of the size limit. A store trims only its
//! own folder, and so stays quick when the cache is full.

use crate::Fingerprint;
use std::{
    env, fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

const MAX_BYTES: u64 = 256 << 20;
const FOLDERS: u64 = 64;
const EXTENSION: &str = "trefoil";
/// How stale an entry's time of last use may be. Refreshing it on every load would cost a write.
const REFRESH_AFTER: Duration = Duration::from_secs(3600);

/// A folder of cached code.
#[derive(Clone, Debug)]
pub struct DiskCache {
    root: PathBuf,
    bytes_per_folder: u64,
}

impl DiskCache {
    /// The cache that `TREFOIL_CACHE` names, or else the user's. There is none if it says `off`.
    pub fn from_environment() -> Option<Self> {
        let root = match env::var_os("TREFOIL_CACHE").filter(|value| !value.is_empty()) {
            Some(value) if value.eq_ignore_ascii_case("off") => return None,
            Some(value) => std::path::absolute(value).ok()?,
            None => user_cache_folder()?.join("trefoil"),
        };
        Some(Self::at(root))
    }

    /// The cache in this folder, which is made when the first entry is stored.
    pub fn at(root: PathBuf) -> Self {
        Self { root, bytes_per_folder: MAX_BYTES / FOLDERS }
    }

    /// What was stored under `key`, if it is there and whole.
    pub fn load(&self, key: Fingerprint) -> Option<Vec<u8>> {
        let (mut file, mut entry) = (private_file().read(true).open(self.path(key)).ok()?, Vec::new());
        let is_fit = |file: &fs::Metadata| file.is_file() && file.len() <= MAX_BYTES && is_trusted(file);
        let metadata = file.metadata().ok().filter(is_fit)?;
        file.read_to_end(&mut entry).ok()?;
        let (stored_checksum, contents) = entry.split_first_chunk()?;
        if *stored_checksum != checksum(key, contents) {
            return None;
        }
        if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > REFRESH_AFTER)) {
            let _ = file.set_modified(SystemTime::now());
        }
        Some(contents.to_vec())
    }

    /// Stores `contents` under `key`, if the file system allows.
    pub fn store(&self, key: Fingerprint, contents: &[u8]) {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let path = self.path(key);
        let folder = path.parent().expect("entries lie in folders");
        // Containers that share a cache may also share process ids, hence the time.
        let writer = (std::process::id(), DRAFTS.fetch_add(1, Ordering::Relaxed), SystemTime::now());
        let draft = folder.join(format!("draft-{}.{EXTENSION}", Fingerprint::of(writer)));
        let written = create_private_folder(folder)
            .and_then(|()| private_file().write(true).create_new(true).open(&draft))
            .and_then(|mut file| file.write_all(&[&checksum(key, contents), contents].concat()))
            .and_then(|()| fs::rename(&draft, &path));
        let _ = match written {
            Ok(()) => self.trim(folder, &path),
            Err(_) => fs::remove_file(&draft),
        };
    }

    fn path(&self, key: Fingerprint) -> PathBuf {
        self.root.join(format!("{:02x}/{key}.{EXTENSION}", key.0 as u64 % FOLDERS))
    }

    /// Removes the entries, and abandoned drafts, that have been unused for longest. Other files stay.
    fn trim(&self, folder: &Path, newest: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)?.flatten() {
            let path = entry.path();
            if let (true, Ok(file)) = (path.extension() == Some(EXTENSION.as_ref()), entry.metadata()) {
                entries.push((file.modified().ok(), file.len().next_multiple_of(4096), path));
            }
        }
        let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
        entries.sort();
        for (_, bytes, path) in entries {
            if total > self.bytes_per_folder && path != newest {
                let _ = fs::remove_file(path);
                total -= bytes;
            }
        }
        Ok(())
    }
}

fn checksum(key: Fingerprint, contents: &[u8]) -> [u8; 16] {
    Fingerprint::of((key, contents)).0.to_le_bytes()
}

fn user_cache_folder() -> Option<PathBuf> {
    let absolute = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::OpenOptionsExt;
        // A link could lead to any file of this user's, and opening a pipe would wait for ever.
        options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    }
    options
}

/// Whether only this user, or root, can have written a file.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_trusted(file: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: the call has no conditions.
    [unsafe { libc::geteuid() }, 0].contains(&file.uid()) && file.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_trusted(_: &fs::Metadata) -> bool {
    true
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_in(root: &Path) -> DiskCache {
        DiskCache { root: root.to_owned(), bytes_per_folder: 3 * 4096 }
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key, other) = (cache_in(folder.path()), Fingerprint(1), Fingerprint(1 + FOLDERS as u128));
        cache.store(key, b"some code");
        assert_eq!(cache.load(key).unwrap(), b"some code");

        let entry = fs::read(cache.path(key)).unwrap();
        fs::write(cache.path(other), &entry).unwrap();
        assert_eq!(cache.load(other), None);
        for position in 0..entry.len() {
            fs::write(cache.path(key), &entry[..position]).unwrap();
            assert_eq!(cache.load(key), None);
            let mut flipped = entry.clone();
            flipped[position] ^= 1;
            fs::write(cache.path(key), flipped).unwrap();
            assert_eq!(cache.load(key), None);
        }
    }

    #[test]
    #[cfg(unix)]
    fn an_entry_that_another_user_could_have_written_is_missing() {
        use std::os::unix::fs::{PermissionsExt, chown, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (cache_in(folder.path()), Fingerprint(1));
        let (path, elsewhere) = (cache.path(key), folder.path().join("elsewhere"));
        let is_lost_by = |change: &dyn Fn() -> io::Result<()>| {
            cache.store(key, b"code");
            assert!(cache.load(key).is_some());
            change().map(|()| cache.load(key).is_none())
        };
        for mode in [0o660, 0o606] {
            assert!(is_lost_by(&|| fs::set_permissions(&path, fs::Permissions::from_mode(mode))).unwrap());
        }
        assert!(
            is_lost_by(&|| fs::rename(&path, &elsewhere).and_then(|()| symlink(&elsewhere, &path))).unwrap()
        );
        // Only root can give a file away.
        assert!(is_lost_by(&|| chown(&path, Some(54_321), None)).unwrap_or(true));
    }

    #[test]
    fn old_entries_make_room_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        let keys: Vec<_> = (0..10).map(|n| Fingerprint(n * FOLDERS as u128)).collect();
        cache.store(keys[0], b"code");
        let notes = cache.path(keys[0]).with_file_name("notes.txt");
        fs::write(&notes, "mine").unwrap();
        keys.iter().for_each(|&key| cache.store(key, b"code"));
        let kept: Vec<_> = keys.iter().copied().filter(|&key| cache.load(key).is_some()).collect();
        assert_eq!(kept, keys[7..]);
        assert!(notes.exists());
    }
}
