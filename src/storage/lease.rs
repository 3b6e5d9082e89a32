//! A file that shows for as long as its process lives, so that others leave that process's work alone.
//!
//! On a disk the process locks it, and the system frees the lock when the process dies. In a bucket the process writes
//! it again every minute, and also locks a file in the temporary folder, by which its own machine knows at once.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::Location;
use crate::error::Result;

const HEARTBEAT: Duration = Duration::from_mins(1);
const MAX_SILENCE: Duration = Duration::from_mins(5);

/// It ends when it is dropped.
pub struct Lease {
    pub file: Location,
    heartbeat: Option<(Sender<()>, JoinHandle<()>)>,
    _lock: Option<File>,
}

fn lock_path(lease: &Location) -> PathBuf {
    if lease.is_remote() {
        std::env::temp_dir().join(format!("pointsieve-{}", lease.name()))
    } else {
        lease.path.clone()
    }
}

/// `None` on a file system that has no locks.
fn lock(path: &Path) -> io::Result<Option<File>> {
    // Until it is locked, a vacuum may take it for a dead process's, and remove it and its folder.
    for _ in 0..100 {
        path.parent().map(fs::create_dir_all).transpose()?;
        match File::create_new(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
            Ok(file) if file.lock().is_err() => return Ok(None),
            Ok(file) if path.exists() => return Ok(Some(file)),
            Ok(_) => {}
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

impl Lease {
    /// The file's name must be unique.
    pub fn take(file: Location) -> Result<Self> {
        let lock = match lock(&lock_path(&file)) {
            Err(_) if file.is_remote() => None,
            locked => locked.map_err(file.failed("create"))?,
        };
        let needs_heartbeat = file.is_remote() || lock.is_none();
        let mut lease = Self { file, heartbeat: None, _lock: lock };
        if needs_heartbeat {
            let file = lease.file.clone();
            file.write(b"\n")?;
            let (stop, stopped) = mpsc::channel();
            let beat = move || {
                while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    // The next one makes up for it.
                    let _ = file.write(b"\n");
                }
            };
            lease.heartbeat = Some((stop, std::thread::spawn(beat)));
        }
        Ok(lease)
    }

    /// Whether the process of another lease in the same storage lives. If it does not, that lease is removed.
    pub fn finds_alive(&self, other: &Location) -> Result<bool> {
        let path = lock_path(other);
        let local = File::open(&path).ok();
        let is_alive = match local.as_ref().map(File::try_lock_shared) {
            Some(Ok(())) => false,
            Some(Err(TryLockError::WouldBlock)) => true,
            _ => match other.stamp() {
                Err(error) if error.is_not_found() => return Ok(false),
                // Both times are the storage's, so this machine's clock plays no part.
                stamp => self.file.stamp()?.modified.duration_since(stamp?.modified).unwrap_or_default() < MAX_SILENCE,
            },
        };
        if !is_alive {
            other.remove()?;
            let _ = fs::remove_file(path);
        }
        Ok(is_alive)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, beating)) = self.heartbeat.take() {
            drop(stop);
            let _ = beating.join();
        }
        // What stays is no longer locked, and the next vacuum removes it.
        if self.file.remove().is_ok() && self.file.is_remote() {
            let _ = fs::remove_file(lock_path(&self.file));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lease_that_is_held_is_alive() {
        let folder = tempfile::tempdir().unwrap();
        let [own, held, left] = ["own", "held", "left"].map(|name| Location::local(folder.path().join(name)));
        let [own, _held] = [own, held.clone()].map(|file| Lease::take(file).unwrap());
        left.write(b"").unwrap();
        assert_eq!([&held, &left].map(|other| own.finds_alive(other).unwrap()), [true, false]);
        assert_eq!([&held, &left].map(|other| other.path.exists()), [true, false]);
    }
}
