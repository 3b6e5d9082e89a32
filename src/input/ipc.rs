//! A user's Arrow IPC file or stream.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::columnar;
use crate::error::{Error, Result};
use crate::storage::{Location, Reader};

const FILE_MAGIC: &[u8] = b"ARROW1";
const READ_STEP: usize = 256 << 10;

pub fn is_arrow(magic: &[u8]) -> bool {
    magic.starts_with(FILE_MAGIC) || magic.starts_with(&[0xff; 4])
}

pub struct IpcInput {
    batches: Box<dyn RecordBatchReader>,
    file: Location,
}

impl IpcInput {
    pub fn open(reader: Reader) -> Result<Self> {
        let file = reader.location().clone();
        let bytes = reader.cursor(0, READ_STEP);
        let is_file = reader.read(0..reader.size().min(8))?.starts_with(FILE_MAGIC);
        let open = || -> Result<Box<dyn RecordBatchReader>, ArrowError> {
            match is_file {
                true => Ok(Box::new(FileReader::try_new(bytes, None)?)),
                false => Ok(Box::new(StreamReader::try_new(bytes, None)?)),
            }
        };
        Ok(Self { batches: columnar::decoding(open, |cause| Error::undecodable(&file, "Arrow", cause))?, file })
    }

    pub fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }
}

impl Iterator for IpcInput {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let damaged = |cause| Error::undecodable(&self.file, "Arrow", cause);
        columnar::decoding(|| self.batches.next().transpose(), damaged).transpose()
    }
}
