//! Bytes on a disk, an object store or a web server. Everything above reads and writes through a [`Location`], in
//! the terms that they share: whole files that appear at once, and ranges of them.

mod ahead;
mod backend;
mod disk;
mod lease;
mod pattern;
mod reader;
#[cfg_attr(not(feature = "clouds"), path = "no_remote.rs")]
mod remote;
mod tap;
mod writer;

#[cfg(test)]
pub mod faulty;

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use backend::{Kind, Stamp};
pub use lease::Lease;
pub use pattern::is_hidden;
pub use reader::{Cursor, Reader, Traffic};
pub use remote::{has_secrets, without_secrets};
pub use tap::Tap;
pub use writer::Writer;

use crate::error::{Error, ErrorKind, Result};
use crate::parallel;
use crate::runtime::{Interrupt, Runtime};
use backend::{Backend, Draft, Pin, Ranges};

const STANDARD_INPUT: &str = "-";
/// A folder with this in it is a store.
pub const STORE_MARKER: &str = "_pointsieve";

pub const DELTA_LOG: &str = "_delta_log";

/// What a table's log says of one of its files, without which the file would be misread.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct LogEntry {
    /// The table's identity.
    pub table: Arc<str>,
    /// These two are JSON, for the table's reader.
    pub schemas: Arc<str>,
    pub transform: String,
    /// A serialised roaring bitmap, or nothing.
    pub deleted_rows: Vec<u8>,
}

/// A file or folder, which need not exist.
#[derive(Clone)]
pub struct Location {
    backend: Arc<dyn Backend>,
    path: PathBuf,
    /// Every long job reads or writes all the time, so this is where it notices that it is to stop.
    interrupt: Interrupt,
    tap: Option<Tap>,
    pin: Option<Pin>,
    pub log_entry: Option<Arc<LogEntry>>,
}

impl Location {
    /// A path or URL that a user gave.
    pub fn new(path: impl AsRef<Path>, runtime: &Runtime) -> Result<Self> {
        let given = path.as_ref();
        let text = given.to_string_lossy();
        let (backend, path): (Arc<dyn Backend>, _) =
            match text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
                Some((scheme, rest)) => remote::open(scheme, rest, &runtime.s3)?,
                #[cfg(test)]
                None if let Some(faults) = &runtime.faults => {
                    (Arc::new(faulty::Faulty(disk::Disk, faults.clone())), given.into())
                }
                None => (Arc::new(disk::Disk), given.into()),
            };
        Ok(Self { backend, path, interrupt: runtime.interrupt.clone(), tap: None, pin: None, log_entry: None })
    }

    pub fn all(paths: &[impl AsRef<Path>], runtime: &Runtime) -> Result<Vec<Self>> {
        paths.iter().map(|path| Self::new(path, runtime)).collect()
    }

    /// A file of our own on this machine.
    pub fn local(path: impl AsRef<Path>) -> Self {
        Self {
            backend: Arc::new(disk::Disk),
            path: path.as_ref().to_owned(),
            interrupt: Interrupt::default(),
            tap: None,
            pin: None,
            log_entry: None,
        }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(if self.is_remote() { remote::join(&self.path, name.as_ref()) } else { self.path.join(name) })
    }

    pub fn with_path(&self, path: PathBuf) -> Self {
        Self {
            backend: self.backend.clone(),
            path,
            interrupt: self.interrupt.clone(),
            tap: None,
            pin: None,
            log_entry: None,
        }
    }

    pub fn with_log_entry(self, log_entry: Option<Arc<LogEntry>>) -> Self {
        Self { log_entry, ..self }
    }

    /// The same, with its stream going through a tap.
    pub fn tapped(&self, tap: &Tap) -> Self {
        Self { tap: Some(tap.clone()), ..self.clone() }
    }

    /// The same, but all that is read through it is of one state of the object: that with this `tag`, or else the first.
    pub fn pinned(&self, tag: Option<String>) -> Self {
        let pin = self.pin.clone().unwrap_or_else(|| Pin(Arc::new(tag.map_or_else(Default::default, Into::into))));
        Self { pin: Some(pin), ..self.clone() }
    }

    pub fn pinned_tag(&self) -> Option<String> {
        self.pin.as_ref()?.tag()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many requests it pays to have in flight for each thread.
    pub fn parallelism(&self) -> usize {
        self.backend.parallelism()
    }

    pub fn is_remote(&self) -> bool {
        self.parallelism() > 1
    }

    /// Whether it can only be read, and has no listing.
    pub fn is_web(&self) -> bool {
        self.backend.is_web()
    }

    /// What [`Location::new`] takes to give this again.
    pub fn address(&self) -> PathBuf {
        self.backend.address(&self.path, true)
    }

    /// The last part of the path.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    /// The same for every way of naming an existing file.
    pub fn identity(&self) -> PathBuf {
        (!self.is_remote())
            .then(|| self.path.canonicalize().ok())
            .flatten()
            .unwrap_or_else(|| self.backend.identity(&self.path))
    }

    /// The path as a process in another working folder must give it.
    pub fn absolute(&self) -> PathBuf {
        (!self.is_remote()).then(|| std::path::absolute(&self.path).ok()).flatten().unwrap_or_else(|| self.address())
    }

    pub fn stamp(&self) -> Result<Stamp> {
        self.backend.stamp(&self.path).map_err(self.failed("open"))
    }

    pub fn kind(&self) -> Result<Option<Kind>> {
        self.backend.kind(&self.path).map_err(self.failed("open"))
    }

    /// The kind of something that must exist.
    pub fn existing_kind(&self) -> Result<Kind> {
        self.kind()?.ok_or_else(|| ErrorKind::NotFound.in_file(self, "no such file or folder", "check the path"))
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
        let ranges =
            self.backend.open(&self.path, size, self.pin.clone().unwrap_or_default()).map_err(self.failed("open"))?;
        Ok(Reader::new(self.clone(), ranges, traffic.clone()))
    }

    /// Opens a file or pipe for reading on from `offset`, which for a pipe must be zero.
    pub fn stream(&self, offset: u64) -> Result<Box<dyn Read + Send>> {
        let stream = self
            .backend
            .stream(&self.path, offset, self.pin.clone().unwrap_or_default())
            .map_err(self.failed("open"))?;
        let stream = self.tap.iter().fold(stream, |stream, tap| tap.on(stream));
        Ok(Box::new(reader::InterruptibleStream { stream, location: self.clone() }))
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        self.backend.read(&self.path).map_err(self.failed("read"))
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
        let remove =
            |(entry, kind): (Self, Kind)| if kind == Kind::Folder { entry.remove_tree() } else { entry.remove() };
        // Freeing a large file's cached pages keeps a core busy.
        parallel::map(self.parallelism().max(4), self.list()?, remove)?;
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
        if self.path == Path::new(STANDARD_INPUT) {
            f.write_str("standard input")
        } else {
            self.backend.address(&self.path, false).display().fmt(f)
        }
    }
}

/// A name that no other writer will choose.
pub fn unique_id() -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now())))
}
