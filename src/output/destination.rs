//! A file, or standard output.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::error::{Error, OrEncoding, Result};
use crate::storage::{Location, Writer};

pub struct Destination {
    sink: ByteSink,
    /// Held back until there is more to write, so that a query that fails at once prints nothing.
    prologue: Vec<u8>,
}

enum ByteSink {
    StandardOutput,
    File(Writer),
    Gzip(Box<GzEncoder<Writer>>),
    Zstd(zstd::Encoder<'static, Writer>),
}

/// The extensions that ask for a file to be compressed.
pub const COMPRESSED: [&str; 2] = ["gz", "zst"];

impl Destination {
    pub fn open(location: Option<&Location>) -> Result<Self> {
        let sink = location.map(Location::create).transpose()?.map_or(ByteSink::StandardOutput, ByteSink::File);
        Ok(Self { sink, prologue: Vec::new() })
    }

    /// One stream, since some readers stop after the first of several. `extension` is one of [`COMPRESSED`].
    pub fn compressed(self, extension: &str) -> Result<Self> {
        let sink = match self.sink {
            ByteSink::File(file) if extension == "gz" => {
                ByteSink::Gzip(GzEncoder::new(file, Compression::new(2)).into())
            }
            ByteSink::File(file) => {
                let mut encoder = zstd::Encoder::new(file, 1).encoding()?;
                encoder.include_checksum(true).encoding()?;
                ByteSink::Zstd(encoder)
            }
            other => other,
        };
        Ok(Self { sink, ..self })
    }

    pub fn starting_with(self, prologue: &[u8]) -> Self {
        Self { prologue: prologue.into(), ..self }
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        for bytes in [&std::mem::take(&mut self.prologue)[..], bytes] {
            match &mut self.sink {
                ByteSink::StandardOutput => io::stdout().write_all(bytes).map_err(stdout_failed)?,
                ByteSink::File(file) => file.put(bytes)?,
                ByteSink::Gzip(encoder) => encoder.write_all(bytes).encoding()?,
                ByteSink::Zstd(encoder) => encoder.write_all(bytes).encoding()?,
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.put(&[])?;
        match self.sink {
            ByteSink::StandardOutput => io::stdout().flush().map_err(stdout_failed),
            ByteSink::File(file) => file.publish_result(),
            ByteSink::Gzip(encoder) => encoder.finish().encoding()?.publish_result(),
            ByteSink::Zstd(encoder) => encoder.finish().encoding()?.publish_result(),
        }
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
