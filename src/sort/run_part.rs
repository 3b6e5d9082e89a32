//! Part of a run. As a spill file it is sorted frames, each an Arrow IPC stream, and then a directory of them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::curve_keys;
use super::keys::{self, KeyBytes, Sorted};
use crate::arrays;
use crate::error::{Error, OrEncoding, Result};
use crate::storage::{Location, Writer};

/// Sorted rows: a spill file, or rows that are kept in memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunPart {
    pub name: String,
    pub rows: u64,
    pub byte_size: u64,
    pub columns: usize,
    pub first_key: KeyBytes,
    directory: Range<u64>,
    /// Of the directory. Spills are not synced, and a resumed build may find them after a power cut.
    checksum: u64,
    /// In place of a file: the rows, and how many of them make a frame.
    #[serde(skip)]
    kept: Option<(Kept, usize)>,
}

#[derive(Clone)]
pub enum Kept {
    WithOrder(Arc<Sorted>),
    InOrder(RecordBatch),
}

impl Kept {
    fn key(&self, rank: usize) -> KeyBytes {
        match self {
            Self::WithOrder(sorted) => sorted.key(rank),
            Self::InOrder(rows) => keys::at(rows, rank),
        }
    }

    fn rows(&self, ranks: Range<usize>) -> Result<RecordBatch> {
        match self {
            Self::WithOrder(sorted) => sorted.gather(ranks, true),
            Self::InOrder(rows) => Ok(rows.slice(ranks.start, ranks.len())),
        }
    }
}

pub struct Frame {
    pub rows: u64,
    pub first_key: KeyBytes,
    /// Its bytes in the file, or its rows among those that are kept.
    span: Range<u64>,
    checksum: u64,
}

pub struct RunPartWriter {
    file: Writer,
    frame_bytes: usize,
    run_part: RunPart,
    directory: Vec<u8>,
    buffer: Vec<u8>,
}

impl RunPartWriter {
    pub fn new(location: Location, columns: usize, frame_bytes: usize) -> Result<Self> {
        let run_part = RunPart { name: location.name().into(), columns, ..RunPart::default() };
        Ok(Self { file: location.create()?, frame_bytes, run_part, directory: Vec::new(), buffer: Vec::new() })
    }

    /// Adds rows, at least one, that were meant for one frame. `key_of` gives the key of any of them.
    pub fn push(&mut self, rows: &RecordBatch, key_of: impl Fn(usize) -> KeyBytes) -> Result<()> {
        let byte_size = arrays::byte_size(rows);
        if byte_size <= 2 * self.frame_bytes || rows.num_rows() == 1 {
            return self.push_frame(rows, byte_size, key_of(0));
        }
        // A merge holds a frame of every run, but a row that is a frame by itself only once its turn has come.
        for cut in arrays::cut_by_size(arrays::row_sizes(rows).into_iter(), self.frame_bytes) {
            let frame = arrays::own_copy(rows, cut.clone())?;
            self.push_frame(&frame, arrays::byte_size(&frame), key_of(cut.start))?;
        }
        Ok(())
    }

    fn push_frame(&mut self, frame: &RecordBatch, byte_size: usize, first_key: KeyBytes) -> Result<()> {
        self.buffer.clear();
        let written = curve_keys::shrink(frame)?;
        let mut stream = StreamWriter::try_new(&mut self.buffer, &written.schema()).encoding()?;
        stream.write(&written).encoding()?;
        self.file.put(&self.buffer)?;

        for number in [frame.num_rows(), self.buffer.len(), first_key.len()] {
            self.directory.put_u64_le(number as u64);
        }
        self.directory.put_u64_le(XxHash3_64::oneshot(&self.buffer));
        self.directory.extend(&first_key);
        if self.run_part.rows == 0 {
            self.run_part.first_key = first_key;
        }
        self.run_part.rows += frame.num_rows() as u64;
        let absent_keys = if curve_keys::gives_keys(frame) { frame.num_rows() * size_of::<u64>() } else { 0 };
        self.run_part.byte_size += (byte_size + absent_keys) as u64;
        Ok(())
    }

    pub fn finish(mut self) -> Result<RunPart> {
        let start = self.file.position();
        self.file.put(&self.directory)?;
        self.run_part.directory = start..self.file.position();
        self.run_part.checksum = XxHash3_64::oneshot(&self.directory);
        self.file.publish()?;
        Ok(self.run_part)
    }
}

impl RunPart {
    pub fn in_memory(kept: Kept, rows: usize, byte_size: usize, columns: usize, frame_bytes: usize) -> Self {
        let frame_rows = (frame_bytes / byte_size.div_ceil(rows)).max(1);
        let (rows, byte_size, first_key) = (rows as u64, byte_size as u64, kept.key(0));
        Self { rows, byte_size, columns, first_key, kept: Some((kept, frame_rows)), ..Self::default() }
    }

    pub fn remove(&self, folder: &Location) -> Result<()> {
        if self.kept.is_some() { Ok(()) } else { folder.join(&self.name).remove() }
    }

    /// The file is opened for each read, so that any number of runs fits any limit on open files.
    fn read(&self, folder: &Location, bytes: Range<u64>, checksum: u64) -> Result<Bytes> {
        let file = folder.join(&self.name).open(self.directory.end, &Arc::default());
        match file.and_then(|file| Ok(file.read_ranges(&[bytes])?.remove(0))) {
            Ok(bytes) if XxHash3_64::oneshot(&bytes) != checksum => Err(self.damaged(folder, "a checksum differs")),
            Err(error) if error.is_not_found() => Err(self.damaged(folder, "it is gone")),
            outcome => outcome,
        }
    }

    fn damaged(&self, folder: &Location, cause: impl std::fmt::Display) -> Error {
        let problem = format!("this spill file is damaged ({cause}); run the command again");
        Error::io("read", folder.join(&self.name), std::io::Error::new(std::io::ErrorKind::InvalidData, problem))
    }

    pub fn frames(&self, folder: &Location) -> Result<Vec<Frame>> {
        if let Some((sorted, frame_rows)) = &self.kept {
            let frame = |start: u64| {
                let span = start..self.rows.min(start + *frame_rows as u64);
                Frame { rows: span.end - start, first_key: sorted.key(start as usize), span, checksum: 0 }
            };
            return Ok((0..self.rows).step_by(*frame_rows).map(frame).collect());
        }
        // Its checksum has shown that it is as it was written.
        let mut directory = self.read(folder, self.directory.clone(), self.checksum)?;
        let mut frames = Vec::new();
        let mut start = 0;
        while directory.has_remaining() {
            let [rows, bytes, key_bytes, checksum] = [(); 4].map(|()| directory.get_u64_le());
            let first_key = directory.split_to(key_bytes as usize).to_vec();
            frames.push(Frame { rows, first_key, span: start..start + bytes, checksum });
            start += bytes;
        }
        Ok(frames)
    }

    pub fn load(&self, folder: &Location, frame: &Frame) -> Result<RecordBatch> {
        if let Some((sorted, _)) = &self.kept {
            return sorted.rows(frame.span.start as usize..frame.span.end as usize);
        }
        let mut bytes = Buffer::from(self.read(folder, frame.span.clone(), frame.checksum)?);
        let batch = StreamDecoder::new().decode(&mut bytes).encoding()?;
        curve_keys::restore(batch.ok_or_else(|| self.damaged(folder, "a frame is empty"))?)
    }
}

impl Frame {
    /// Of a frame in a file, its size; else less than that.
    pub fn bytes(&self) -> usize {
        (self.span.end - self.span.start) as usize
    }
}
