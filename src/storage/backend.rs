//! What a kind of storage must do.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use bytes::Bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File {
        bytes: u64,
    },
    Folder,
    /// A pipe or device: it can be read once, from its start.
    Stream,
}

/// What tells one state of a file from another.
pub struct Stamp {
    pub modified: SystemTime,
    /// An object store's digest of the contents.
    pub tag: Option<String>,
}

/// The tag that an object had when it was first read. Reading it fails once it has another.
#[derive(Clone, Default)]
pub struct Pin(pub(super) Arc<OnceLock<String>>);

impl Pin {
    pub fn tag(&self) -> Option<String> {
        self.0.get().cloned()
    }

    pub fn check(&self, tag: Option<String>) -> io::Result<()> {
        if tag.is_none_or(|tag| *self.0.get_or_init(|| tag.clone()) == tag) { Ok(()) } else { Err(changed()) }
    }
}

pub fn changed() -> io::Error {
    io::Error::other("it changed while being read; try again")
}

/// The defaults suit an object store, which has no folders of its own and needs no syncing.
pub trait Backend: Send + Sync {
    /// `None` if there is nothing at the path.
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>>;
    /// What is directly in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Kind)>>;
    fn stamp(&self, path: &Path) -> io::Result<Stamp>;
    /// `size` is what the file should have.
    fn open(&self, path: &Path, size: u64, pin: Pin) -> io::Result<Box<dyn Ranges>>;
    fn stream(&self, path: &Path, offset: u64, pin: Pin) -> io::Result<Box<dyn Read + Send>>;
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    fn create(&self, path: &Path) -> io::Result<Box<dyn Draft>>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// How many requests it pays to have in flight for each thread.
    fn parallelism(&self) -> usize;

    /// Whether it can only be read, and has no listing.
    fn is_web(&self) -> bool {
        false
    }

    /// A path with whatever else tells its file from others, and perhaps with what is needed to open it.
    fn address(&self, path: &Path, _with_secrets: bool) -> PathBuf {
        path.into()
    }

    /// What tells its file from all others, and has no secrets.
    fn identity(&self, path: &Path) -> PathBuf {
        path.into()
    }

    fn create_folder(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Makes a file, or a folder's list of names, outlast a power cut.
    fn sync(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Removes a folder only if it is empty.
    fn remove_folder(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// An open file.
pub trait Ranges: Send + Sync {
    /// Where finding out would cost a request, this is the size expected, and a read fails if it is wrong.
    fn size(&self) -> u64;
    /// The widest gap that costs less to read than to skip.
    fn gap(&self) -> u64;
    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>>;

    fn is_local_file(&self) -> bool {
        false
    }
}

/// A file that nobody sees until it is published, and that vanishes if it is dropped.
pub trait Draft: Write + Send {
    fn publish(self: Box<Self>) -> io::Result<()>;
    /// Publishes what can be made again, and so is no safer from a power cut over an old file than under a new name.
    fn publish_result(self: Box<Self>) -> io::Result<()> {
        self.publish()
    }
    /// Publishes durably, or fails with `AlreadyExists`.
    fn publish_if_absent(self: Box<Self>) -> io::Result<()>;
}
