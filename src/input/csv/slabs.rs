//! Cuts a stream of text into slabs of whole records.

use std::io::{self, Read};

use super::Dialect;

/// Read past the wanted size, so that the last record is nearly always there at the first try.
const OVERSHOOT: usize = 4096;

pub struct Slabs<R> {
    source: R,
    dialect: Dialect,
    buffer: Vec<u8>,
    /// The part of the buffer that has been read but not handed out.
    unread: std::ops::Range<usize>,
    source_ended: bool,
}

impl<R: Read> Slabs<R> {
    pub fn new(source: R, dialect: Dialect) -> Self {
        Self { source, dialect, buffer: Vec::new(), unread: 0..0, source_ended: false }
    }

    /// The next records, up to the first that ends at or after `least` bytes; empty at the end.
    ///
    /// A record far past the limit is cut off, not read to its end. It is still past the limit, so
    /// whoever parses the slab refuses it.
    pub fn next(&mut self, least: usize) -> io::Result<&[u8]> {
        self.next_by(self.dialect, least)
    }

    /// Drops the rest of the line, whatever quotes it has. Returns how many bytes that was.
    pub fn skip_line(&mut self) -> io::Result<usize> {
        Ok(self.next_by(Dialect { quote: None, ..self.dialect }, 1)?.len())
    }

    fn next_by(&mut self, dialect: Dialect, least: usize) -> io::Result<&[u8]> {
        let mut overshoot = OVERSHOOT;
        loop {
            self.fill(least + overshoot)?;
            let text = &self.buffer[self.unread.clone()];
            let hopeless = self.source_ended || overshoot > 2 * dialect.most_record_bytes;
            if let Some(end) = dialect.boundary(text, least, self.source_ended).or(hopeless.then_some(text.len())) {
                self.unread.start += end;
                return Ok(&self.buffer[self.unread.start - end..self.unread.start]);
            }
            overshoot *= 2;
        }
    }

    fn fill(&mut self, bytes: usize) -> io::Result<()> {
        if self.source_ended || self.unread.len() >= bytes {
            return Ok(());
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        while self.unread.end < bytes && !self.source_ended {
            if self.buffer.len() == self.unread.end {
                // Grown step by step, so that a small file does not pay for a large slab.
                self.buffer.resize(bytes.min(4 * self.buffer.len().max(OVERSHOOT)), 0);
            }
            let end = bytes.min(self.buffer.len());
            match self.source.read(&mut self.buffer[self.unread.end..end]) {
                Ok(0) => self.source_ended = true,
                Ok(read) => self.unread.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
