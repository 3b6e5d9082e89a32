//! Writes a file that appears whole or not at all.

use std::io::{self, Write};

use super::{Draft, Location};
use crate::error::{Error, Result};

/// Nothing shows at the location until it is published; dropping it leaves no trace.
pub struct Writer {
    location: Location,
    draft: Box<dyn Draft>,
    position: u64,
}

impl Writer {
    pub(super) fn new(location: Location, draft: Box<dyn Draft>) -> Self {
        Self { location, draft, position: 0 }
    }

    /// How many bytes have been written.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.location.interrupt.check()?;
        self.draft.write_all(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Error::Closed,
            _ => Error::io("write", &self.location, error),
        })?;
        self.position += bytes.len() as u64;
        Ok(())
    }

    /// Puts the file in place, over any that was there.
    pub fn publish(self) -> Result<()> {
        self.draft.publish().map_err(self.location.failed("write"))
    }

    /// As [`Writer::publish`], and sooner, for a file that is no part of a store.
    pub fn publish_result(self) -> Result<()> {
        self.draft.publish_result().map_err(self.location.failed("write"))
    }

    /// Puts the file in place, durably, unless the name is taken. Returns whether it did.
    pub fn publish_if_absent(self) -> Result<bool> {
        match self.draft.publish_if_absent() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            published => published.map(|()| true).map_err(self.location.failed("write")),
        }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
