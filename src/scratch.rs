//! Temporary folders that do not outlive a killed process for long: the next to be made beside them removes them.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "pointsieve-";
/// Locked for as long as the folder's process lives. A folder without one is not ours to remove.
const LOCK: &str = "scratch.lock";

/// It goes when it is dropped.
pub struct ScratchFolder {
    _lock: File,
    folder: TempDir,
}

impl ScratchFolder {
    pub fn new(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        remove_abandoned(parent);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent)?;
        // It gets its name only once it is locked, and so never on a file system that has no locks.
        let unlocked = folder.path().join("unlocked");
        let lock = File::create_new(&unlocked)?;
        if lock.try_lock().is_ok() {
            fs::rename(unlocked, folder.path().join(LOCK))?;
        }
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// What cannot be removed is another user's, and no reason to fail.
fn remove_abandoned(parent: &Path) {
    let is_unlocked = |lock: &Path| {
        lock.is_file() && File::options().write(true).open(lock).is_ok_and(|file| file.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_ours && entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_unlocked(&entry.path().join(LOCK)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_whose_lock_is_free_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let alive = ScratchFolder::new(parent.path()).unwrap();
        let others = [("pointsieve-dead", LOCK), ("pointsieve-spill-1", "a.run"), ("the-users", LOCK)];
        for (folder, file) in others {
            fs::create_dir(parent.path().join(folder)).unwrap();
            File::create(parent.path().join(folder).join(file)).unwrap();
        }
        drop(ScratchFolder::new(parent.path()).unwrap());
        assert_eq!(others.map(|(folder, _)| parent.path().join(folder).exists()), [false, true, true]);
        assert!(alive.path().join(LOCK).exists());
    }
}
