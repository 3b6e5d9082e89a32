//! One spill file: sorted frames, each an Arrow IPC stream, and then a directory of them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use bytes::{Buf, BufMut, Bytes, TryGetError};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::curve_keys;
use super::keys::KeyBytes;
use crate::columnar;
use crate::error::{Error, OrEncoding, Result};
use crate::storage::{Location, Writer};

/// All that stays in memory of a spill file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub name: String,
    pub rows: u64,
    pub weight: u64,
    pub first_key: KeyBytes,
    directory: Range<u64>,
    /// Of the directory. Spills are not synced, and a resumed build may find them after a power cut.
    checksum: u64,
}

pub struct Frame {
    pub rows: u64,
    pub first_key: KeyBytes,
    bytes: Range<u64>,
    checksum: u64,
}

pub struct SegmentWriter {
    file: Writer,
    segment: Segment,
    directory: Vec<u8>,
    buffer: Vec<u8>,
}

impl SegmentWriter {
    pub fn new(location: Location) -> Result<Self> {
        let segment = Segment {
            name: location.name().into(),
            rows: 0,
            weight: 0,
            first_key: KeyBytes::new(),
            directory: 0..0,
            checksum: 0,
        };
        Ok(Self { file: location.create()?, segment, directory: Vec::new(), buffer: Vec::new() })
    }

    /// Adds a frame, which must have rows.
    pub fn push(&mut self, frame: &RecordBatch, first_key: KeyBytes) -> Result<()> {
        self.buffer.clear();
        let written = curve_keys::shrink(frame)?;
        StreamWriter::try_new(&mut self.buffer, &written.schema())
            .and_then(|mut writer| writer.write(&written))
            .encoding()?;
        self.file.put(&self.buffer)?;

        for number in [frame.num_rows(), self.buffer.len(), first_key.len()] {
            self.directory.put_u64_le(number as u64);
        }
        self.directory.put_u64_le(XxHash3_64::oneshot(&self.buffer));
        self.directory.extend(&first_key);
        if self.segment.rows == 0 {
            self.segment.first_key = first_key;
        }
        self.segment.rows += frame.num_rows() as u64;
        let absent_keys = if curve_keys::gives_keys(frame) { frame.num_rows() * size_of::<u64>() } else { 0 };
        self.segment.weight += (columnar::weight(frame) + absent_keys) as u64;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Segment> {
        let start = self.file.position();
        self.file.put(&self.directory)?;
        self.segment.directory = start..self.file.position();
        self.segment.checksum = XxHash3_64::oneshot(&self.directory);
        self.file.publish()?;
        Ok(self.segment)
    }
}

impl Segment {
    /// The file is opened for each read, so that any number of runs fits any limit on open files.
    fn read(&self, folder: &Location, bytes: Range<u64>, checksum: u64) -> Result<Bytes> {
        let read =
            || Ok(folder.join(&self.name).open(self.directory.end, &Arc::default())?.read_ranges(&[bytes])?.remove(0));
        match read() {
            Ok(bytes) if XxHash3_64::oneshot(&bytes) != checksum => {
                Err(self.damaged(folder, "a checksum does not match"))
            }
            Err(error) if Error::is_not_found(&error) => Err(self.damaged(folder, "it is gone")),
            outcome => outcome,
        }
    }

    fn damaged(&self, folder: &Location, cause: impl std::fmt::Display) -> Error {
        let problem = format!("this spill file is damaged ({cause}); run the command again");
        Error::io("read", folder.join(&self.name), std::io::Error::new(std::io::ErrorKind::InvalidData, problem))
    }

    pub fn frames(&self, folder: &Location) -> Result<Vec<Frame>> {
        let mut directory = self.read(folder, self.directory.clone(), self.checksum)?;
        let mut frames = Vec::new();
        let mut start = 0;
        let parse = || {
            while directory.has_remaining() {
                let rows = directory.try_get_u64_le()?;
                let end = start + directory.try_get_u64_le()?;
                let key_bytes = directory.try_get_u64_le()? as usize;
                let checksum = directory.try_get_u64_le()?;
                frames.push(Frame {
                    rows,
                    first_key: directory.split_to(key_bytes).to_vec(),
                    bytes: start..end,
                    checksum,
                });
                start = end;
            }
            Ok::<_, TryGetError>(frames)
        };
        columnar::decoding(parse, |cause| self.damaged(folder, cause))
    }

    pub fn load(&self, folder: &Location, frame: &Frame) -> Result<RecordBatch> {
        let mut bytes = Buffer::from(self.read(folder, frame.bytes.clone(), frame.checksum)?);
        let batch =
            columnar::decoding(|| StreamDecoder::new().decode(&mut bytes), |cause| self.damaged(folder, cause))?;
        curve_keys::restore(batch.ok_or_else(|| self.damaged(folder, "a frame is empty"))?)
    }
}

impl Frame {
    pub fn bytes(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }
}
