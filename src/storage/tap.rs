//! Hashes a pipe as it is read, since it cannot be read again for that.

use std::hash::Hasher;
use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use twox_hash::XxHash3_64;

/// Has the XXH3-64 of a stream, once that has been read to its end. Clones share it.
#[derive(Clone, Default)]
pub struct Tap(Arc<OnceLock<u64>>);

impl Tap {
    pub fn digest(&self) -> Option<u64> {
        self.0.get().copied()
    }

    pub fn on(&self, stream: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        Box::new(Tapped { stream, hasher: XxHash3_64::new(), tap: self.clone() })
    }
}

struct Tapped {
    stream: Box<dyn Read + Send>,
    hasher: XxHash3_64,
    tap: Tap,
}

impl Read for Tapped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.hasher.write(&buffer[..read]);
        if read == 0 && !buffer.is_empty() {
            self.tap.0.get_or_init(|| self.hasher.finish());
        }
        Ok(read)
    }
}
