//! The Parquet library would copy each finished column chunk twice, on the one thread that writes.
//! So it is given blanks to copy, and the chunk itself takes their place on the way out.

use std::collections::VecDeque;
use std::io::{self, Write};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

#[derive(Default)]
pub struct Sink {
    pieces: Vec<Bytes>,
    open_piece: Vec<u8>,
    position: u64,
    /// The chunks that blanks are yet to come for, each with its place in the file.
    reserved: VecDeque<(u64, Bytes)>,
}

impl Sink {
    pub fn reserve(&mut self, start: u64, chunk: Bytes) {
        self.reserved.extend((!chunk.is_empty()).then_some((start, chunk)));
    }

    fn close_piece(&mut self) {
        self.pieces.extend((!self.open_piece.is_empty()).then(|| std::mem::take(&mut self.open_piece).into()));
    }

    pub fn drain(&mut self) -> Vec<Bytes> {
        self.close_piece();
        std::mem::take(&mut self.pieces)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (start, length) =
            self.reserved.front().map_or((u64::MAX, 0), |(start, chunk)| (*start, chunk.len() as u64));
        let is_blank = self.position >= start;
        let taken = (if is_blank { start + length } else { start } - self.position).min(bytes.len() as u64);
        self.position += taken;
        if !is_blank {
            self.open_piece.extend_from_slice(&bytes[..taken as usize]);
        } else if self.position == start + length {
            self.close_piece();
            self.pieces.extend(self.reserved.pop_front().map(|(_, chunk)| chunk));
        }
        Ok(taken as usize)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Blanks;

impl Length for Blanks {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for Blanks {
    type T = io::Repeat;

    fn get_read(&self, _: u64) -> Result<io::Repeat> {
        Ok(io::repeat(0))
    }

    fn get_bytes(&self, _: u64, length: usize) -> Result<Bytes> {
        Ok(vec![0; length].into())
    }
}
