//! A table from another library, as files that the readers can take.

use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_ipc::writer::StreamWriter;

use crate::arrays;
use crate::error::{Error, OrEncoding, Result};
use crate::runtime::Runtime;
use crate::scratch::ScratchFolder;
use crate::storage::{Location, Writer};

/// An Arrow file is read by one thread, and a batch is read whole.
const FILE_BYTES: usize = 64 << 20;
const BATCH_BYTES: usize = 1 << 20;

/// A stream of batches as temporary Arrow files, for whatever takes points or polygons. They go when this is dropped.
pub struct TempTable {
    _folder: ScratchFolder,
    files: Vec<PathBuf>,
}

impl TempTable {
    /// With `may_split`, a long table becomes several files.
    pub fn new(table: impl RecordBatchReader, may_split: bool, runtime: &Runtime) -> Result<Self> {
        let folder = runtime.scratch_folder()?;
        let schema = table.schema();
        let mut files = Vec::new();
        let mut bytes = 0;
        let mut begin = || {
            let path = folder.path().join(format!("table-{}", files.len()));
            let file = Location::new(&path, runtime)?.create()?;
            files.push(path);
            StreamWriter::try_new_buffered(file, &schema).encoding()
        };
        let end = |writer: StreamWriter<BufWriter<Writer>>| {
            writer.into_inner().encoding()?.into_inner().map_err(|error| error.into_error()).encoding()?.publish()
        };
        let mut writer = begin()?;
        for batch in table {
            let batch =
                batch.map_err(|error| Error::input("the table", error, "check the stream that it comes from"))?;
            let byte_size = arrays::byte_size(&batch).max(1);
            for slice in arrays::slices(&batch, batch.num_rows() * BATCH_BYTES / byte_size) {
                if may_split && bytes >= FILE_BYTES {
                    end(std::mem::replace(&mut writer, begin()?))?;
                    bytes = 0;
                }
                writer.write(&own_buffers(slice)?).encoding()?;
                bytes += BATCH_BYTES.min(byte_size);
            }
        }
        end(writer)?;
        Ok(Self { _folder: folder, files })
    }

    /// In the order of their rows; at least one.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

/// A slice of views, as Polars keeps text, would be written with the text of the whole column.
fn own_buffers(batch: RecordBatch) -> Result<RecordBatch> {
    let own = |column: &ArrayRef| -> ArrayRef {
        match (column.as_string_view_opt(), column.as_binary_view_opt()) {
            (Some(text), _) => Arc::new(text.gc()),
            (_, Some(bytes)) => Arc::new(bytes.gc()),
            _ => column.clone(),
        }
    };
    arrays::batch(batch.schema(), batch.columns().iter().map(own).collect(), batch.num_rows())
}
