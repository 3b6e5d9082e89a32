//! A table from another library, as files that the readers can take.

use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_ipc::writer::StreamWriter;
use tempfile::TempDir;

use crate::columnar;
use crate::error::{Error, OrEncoding, Result};
use crate::runtime::Runtime;
use crate::storage::{Location, Writer};

/// An Arrow file is read by one thread, and a batch is read whole.
const FILE_BYTES: usize = 64 << 20;
const BATCH_BYTES: usize = 1 << 20;

/// Temporary Arrow files, which go when this is dropped.
pub struct TableCopy {
    _folder: TempDir,
    /// In the order of their rows; at least one.
    pub files: Vec<PathBuf>,
}

impl TableCopy {
    /// With `may_split`, a long table becomes several files.
    pub fn new(table: impl RecordBatchReader, may_split: bool, runtime: &Runtime) -> Result<Self> {
        let local = runtime.temp_dir.clone().filter(|folder| !folder.to_string_lossy().contains("://"));
        let parent = local.unwrap_or_else(std::env::temp_dir);
        let folder = std::fs::create_dir_all(&parent).and_then(|()| TempDir::with_prefix_in("pointsieve-", &parent));
        let folder = folder.map_err(|error| Error::io("write in", parent.display(), error))?;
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
            let weight = columnar::weight(&batch).max(1);
            let step = (batch.num_rows() * BATCH_BYTES / weight).max(1);
            for start in (0..batch.num_rows()).step_by(step) {
                if may_split && bytes >= FILE_BYTES {
                    end(std::mem::replace(&mut writer, begin()?))?;
                    bytes = 0;
                }
                writer.write(&own_buffers(batch.slice(start, step.min(batch.num_rows() - start)))?).encoding()?;
                bytes += BATCH_BYTES.min(weight);
            }
        }
        end(writer)?;
        Ok(Self { _folder: folder, files })
    }

    /// A message with `name` in place of these files' paths.
    pub fn reword(&self, message: &str, name: &str) -> String {
        let replace = |message: String, file: &PathBuf| message.replace(&*file.to_string_lossy(), name);
        self.files.iter().rev().fold(message.to_owned(), replace)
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
    columnar::batch(batch.schema(), batch.columns().iter().map(own).collect(), batch.num_rows())
}
