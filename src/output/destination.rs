//! A file, or standard output.

use std::io::{self, Write};

use crate::error::{Error, Result};
use crate::storage::{Location, Writer};

pub struct Destination {
    /// `None` for standard output.
    file: Option<Writer>,
    /// Held back until there is more to write, so that a query that fails at once prints nothing.
    prologue: Vec<u8>,
}

impl Destination {
    pub fn open(location: Option<&Location>) -> Result<Self> {
        Ok(Self { file: location.map(Location::create).transpose()?, prologue: Vec::new() })
    }

    pub fn starting_with(self, prologue: &[u8]) -> Self {
        Self { prologue: prologue.into(), ..self }
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        for bytes in [&std::mem::take(&mut self.prologue)[..], bytes] {
            match &mut self.file {
                Some(file) => file.put(bytes)?,
                None => io::stdout().write_all(bytes).map_err(stdout_failed)?,
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.put(&[])?;
        self.file.map_or_else(|| io::stdout().flush().map_err(stdout_failed), Writer::publish)
    }
}

fn stdout_failed(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::BrokenPipe { Error::Closed } else { Error::io("write", "standard output", error) }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
