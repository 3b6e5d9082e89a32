//! Storage that fails at a chosen call, for tests.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;

use super::disk::Disk;
use super::{Backend, Draft, Kind, Ranges, Stamp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// The call does nothing, and says so.
    Refusal,
    /// The call takes effect, but reports a failure.
    LostReply,
    /// Nothing takes effect from this call on.
    Death,
}

pub struct Faults {
    pub calls: AtomicUsize,
    pub at: usize,
    pub failure: Failure,
    /// In place of a failure: what another process does just before that call.
    pub meanwhile: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Faults {
    pub fn new(at: usize, failure: Failure) -> Self {
        Self { calls: AtomicUsize::new(0), at, failure, meanwhile: None }
    }

    fn call<T>(&self, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let number = self.calls.fetch_add(1, SeqCst);
        let fault = io::ErrorKind::StorageFull.into();
        if let Some(meanwhile) = &self.meanwhile {
            (number == self.at).then(meanwhile);
            return call();
        }
        match self.failure {
            Failure::Death if number >= self.at => Err(fault),
            Failure::Refusal if number == self.at => Err(fault),
            Failure::LostReply if number == self.at => call().and(Err(fault)),
            _ => call(),
        }
    }
}

pub struct Faulty<T>(pub T, pub Arc<Faults>);

impl Backend for Faulty<Disk> {
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        self.1.call(|| Disk.kind(path))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
        self.1.call(|| Disk.list(folder))
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        self.1.call(|| Disk.stamp(path))
    }

    fn open(&self, path: &Path, size: u64, pin: super::Pin) -> io::Result<Box<dyn Ranges>> {
        Ok(Box::new(Faulty(self.1.call(|| Disk.open(path, size, pin))?, self.1.clone())))
    }

    fn stream(&self, path: &Path, offset: u64, pin: super::Pin) -> io::Result<Box<dyn Read + Send>> {
        self.1.call(|| Disk.stream(path, offset, pin))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.1.call(|| Disk.read(path))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Draft>> {
        Ok(Box::new(Faulty(self.1.call(|| Disk.create(path))?, self.1.clone())))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.1.call(|| Disk.remove(path))
    }

    fn parallelism(&self) -> usize {
        1
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.1.call(|| Disk.create_folder(path))
    }

    fn sync(&self, _: &Path) -> io::Result<()> {
        self.1.call(|| Ok(()))
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.1.call(|| Disk.remove_folder(path))
    }
}

impl Ranges for Faulty<Box<dyn Ranges>> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn gap(&self) -> u64 {
        self.0.gap()
    }

    fn read(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        self.1.call(|| self.0.read(ranges))
    }
}

impl Write for Faulty<Box<dyn Draft>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.call(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Draft for Faulty<Box<dyn Draft>> {
    fn publish(self: Box<Self>) -> io::Result<()> {
        self.1.clone().call(|| self.0.publish())
    }

    fn publish_if_absent(self: Box<Self>) -> io::Result<()> {
        self.1.clone().call(|| self.0.publish_if_absent())
    }
}
