//! Bytes on a disk. Everything above reads and writes through a [`Location`], in the terms that an
//! object store shares with a disk: whole files that appear at once, and ranges of them.

mod disk;
mod reader;
mod writer;

use std::fmt;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

pub use reader::{Cursor, Reader, Traffic};
pub use writer::Writer;

use crate::error::{Error, Result};
use crate::runtime::Runtime;

const STANDARD_INPUT: &str = "-";

/// A file or folder, which need not exist.
#[derive(Clone)]
pub struct Location {
    backend: Arc<dyn Backend>,
    path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File {
        bytes: u64,
    },
    Folder,
    /// A pipe or device: it can be read once, from its start.
    Stream,
}

/// What a kind of storage must do.
trait Backend: Send + Sync {
    /// `None` if there is nothing at the path.
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>>;
    /// What is directly in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Kind)>>;
    fn open(&self, path: &Path) -> io::Result<Box<dyn Ranges>>;
    fn stream(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read + Send>>;
    fn create(&self, path: &Path) -> io::Result<Box<dyn Draft>>;
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// Makes a file, or a folder's list of names, outlast a power cut.
    fn sync(&self, path: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Removes a folder only if it is empty.
    fn remove_folder(&self, path: &Path) -> io::Result<()>;
}

/// An open file.
trait Ranges: Send + Sync {
    /// The file's size, if it is known without a further request.
    fn size(&self) -> Option<u64>;
    /// The widest gap that costs less to read than to skip.
    fn gap(&self) -> u64;
    fn is_local_file(&self) -> bool {
        false
    }
    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>>;
}

/// A file that nobody sees until it is published, and that vanishes if it is dropped.
trait Draft: Write + Send {
    fn publish(self: Box<Self>) -> io::Result<()>;
    /// Publishes durably, or fails with `AlreadyExists`.
    fn publish_if_absent(self: Box<Self>) -> io::Result<()>;
}

impl Location {
    /// A path or URL that a user gave.
    pub fn new(path: impl AsRef<Path>, _runtime: &Runtime) -> Result<Self> {
        let path = path.as_ref();
        if let Some((scheme, _)) = path.to_string_lossy().split_once("://") {
            return Err(Error::usage(format!("{}: {scheme}:// is not supported; give a local path", path.display())));
        }
        Ok(Self::local(path))
    }

    /// A path on this machine.
    pub fn local(path: impl AsRef<Path>) -> Self {
        Self { backend: Arc::new(disk::Disk), path: path.as_ref().to_owned() }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(name))
    }

    pub fn with_path(&self, path: PathBuf) -> Self {
        Self { backend: self.backend.clone(), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many requests it pays to have in flight for each thread.
    pub fn parallelism(&self) -> usize {
        1
    }

    /// The last part of the path.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// The same for every way of naming an existing file.
    pub fn identity(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }

    pub fn kind(&self) -> Result<Option<Kind>> {
        self.backend.kind(&self.path).map_err(self.failed("open"))
    }

    /// The kind of something that must exist.
    pub fn existing_kind(&self) -> Result<Kind> {
        self.kind()?.ok_or_else(|| Error::input(self, "no such file or folder", "check the path"))
    }

    /// What is directly in this folder, by name. Nothing, if the folder does not exist.
    pub fn list(&self) -> Result<Vec<(Self, Kind)>> {
        let mut entries = match self.backend.list(&self.path) {
            Err(error) if is_absent(&error) => Vec::new(),
            entries => entries.map_err(self.failed("list"))?,
        };
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries.into_iter().map(|(path, kind)| (self.with_path(path), kind)).collect())
    }

    /// Opens a file that should have `size` bytes, for reading by ranges.
    pub fn open(&self, size: u64, traffic: &Arc<Traffic>) -> Result<Reader> {
        let ranges = self.backend.open(&self.path).map_err(self.failed("open"))?;
        Ok(Reader::new(self.clone(), ranges, size, traffic.clone()))
    }

    /// Opens a file or pipe for reading on from `offset`, which for a pipe must be zero.
    pub fn stream(&self, offset: u64) -> Result<Box<dyn Read + Send>> {
        self.backend.stream(&self.path, offset).map_err(self.failed("open"))
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(0)?.read_to_end(&mut bytes).map_err(self.failed("read"))?;
        Ok(bytes)
    }

    pub fn create(&self) -> Result<Writer> {
        Ok(Writer::new(self.clone(), self.backend.create(&self.path).map_err(self.failed("create"))?))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut writer = self.create()?;
        writer.put(bytes)?;
        writer.publish()
    }

    pub fn create_folder(&self) -> Result<()> {
        self.backend.create_folder(&self.path).map_err(self.failed("create"))
    }

    pub fn sync(&self) -> Result<()> {
        self.backend.sync(&self.path).map_err(self.failed("write"))
    }

    /// Removes a file, if it is there.
    pub fn remove(&self) -> Result<()> {
        match self.backend.remove(&self.path) {
            Err(error) if is_absent(&error) => Ok(()),
            removed => removed.map_err(self.failed("remove")),
        }
    }

    /// Removes a folder with all that is in it. Only for folders that we made.
    pub fn remove_tree(&self) -> Result<()> {
        for (entry, kind) in self.list()? {
            if kind == Kind::Folder { entry.remove_tree() } else { entry.remove() }?;
        }
        self.remove_if_empty();
        Ok(())
    }

    pub fn remove_if_empty(&self) {
        // It fails for a folder that is gone or still in use, and both are fine.
        let _ = self.backend.remove_folder(&self.path);
    }

    pub fn failed(&self, action: &'static str) -> impl Fn(io::Error) -> Error {
        move |source| Error::io(action, self, source)
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path == Path::new(STANDARD_INPUT) { f.write_str("standard input") } else { self.path.display().fmt(f) }
    }
}

/// A name that no other writer will choose.
pub fn unique_id() -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now())))
}
