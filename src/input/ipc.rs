//! A user's Arrow IPC file or stream.

use std::io::Read;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileReader, StreamDecoder, read_footer_length};
use arrow_schema::{ArrowError, SchemaRef};

use super::limits::MAX_COLUMN_DEPTH;
use crate::columnar;
use crate::error::{BoxedError, Error, Result};
use crate::storage::{Cursor, Location, Reader};

const FILE_MAGIC: &[u8] = b"ARROW1";
const READ_STEP: usize = 256 << 10;

pub fn is_arrow(magic: &[u8]) -> bool {
    magic.starts_with(FILE_MAGIC) || magic.starts_with(&[0xff; 4])
}

type IpcBatches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>>;

pub struct IpcInput {
    schema: SchemaRef,
    batches: IpcBatches,
    file: Location,
}

impl IpcInput {
    pub fn open(reader: Reader) -> Result<Self> {
        let file = reader.location().clone();
        let is_file = reader.read(0..reader.size().min(8))?.starts_with(FILE_MAGIC);
        let open = || if is_file { open_file(&reader) } else { open_stream(&reader) };
        let refuse = |cause: String| match cause.contains("DepthLimitReached") {
            true => {
                let problem = format!("a column is nested deeper than the limit of {MAX_COLUMN_DEPTH}");
                Error::input(&file, problem, "flatten it, or leave it out")
            }
            false => Error::undecodable(&file, "Arrow", cause),
        };
        let (schema, batches) = columnar::decoding(open, refuse)?;
        Ok(Self { schema, batches, file })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Iterator for IpcInput {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let damaged = |cause| Error::undecodable(&self.file, "Arrow", cause);
        columnar::decoding(|| self.batches.next().transpose(), damaged).transpose()
    }
}

/// The crate's reader makes room for whatever the footer claims, so that is first held against the file's size.
fn open_file(reader: &Reader) -> Result<(SchemaRef, IpcBatches), BoxedError> {
    const TOO_SHORT: &str = "it is shorter than its footer says";
    let end = reader.size().checked_sub(10).ok_or(TOO_SHORT)?;
    let length = read_footer_length(reader.read(end..reader.size())?[..].try_into()?)?;
    let bytes = reader.read(end.checked_sub(length as u64).ok_or(TOO_SHORT)?..end)?;
    // One that makes no sense is for the reader to report.
    let footer = arrow_ipc::root_as_footer(&bytes).ok();
    let blocks = footer.iter().flat_map(|footer| [footer.dictionaries(), footer.recordBatches()]).flatten().flatten();
    let mut lengths = blocks.flat_map(|block| [block.bodyLength(), block.metaDataLength().into()]);
    lengths.all(|length| length as u64 <= end).then_some(()).ok_or(TOO_SHORT)?;
    let batches = FileReader::try_new(reader.cursor(0, READ_STEP), None)?;
    Ok((batches.schema(), Box::new(batches)))
}

fn open_stream(reader: &Reader) -> Result<(SchemaRef, IpcBatches), BoxedError> {
    let mut stream =
        IpcStream { bytes: reader.cursor(0, READ_STEP), unread: Buffer::default(), decoder: StreamDecoder::new() };
    let first = stream.next_batch()?;
    let schema = stream.decoder.schema().ok_or("it has no schema")?;
    let later = std::iter::from_fn(move || stream.next_batch().transpose());
    Ok((schema, Box::new(first.into_iter().map(Ok).chain(later))))
}

/// Unlike the crate's reader of streams, its decoder takes no more room than the bytes that have come.
struct IpcStream {
    bytes: Cursor,
    unread: Buffer,
    decoder: StreamDecoder,
}

impl IpcStream {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        loop {
            if let Some(batch) = self.decoder.decode(&mut self.unread)? {
                return Ok(Some(batch));
            }
            let mut more = Vec::with_capacity(READ_STEP);
            if self.bytes.by_ref().take(READ_STEP as u64).read_to_end(&mut more)? == 0 {
                return self.decoder.finish().map(|()| None);
            }
            self.unread = more.into();
        }
    }
}
