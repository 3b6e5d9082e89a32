//! Arrow IPC, with geometry as GeoArrow's WKB.

use std::io::BufWriter;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use serde_json::{Value, json};

use super::{Destination, Encoder};
use crate::arrays::{self, GEO_KEY};
use crate::error::{OrEncoding, Result};

pub struct Arrow {
    pub schema: SchemaRef,
    is_stream: bool,
}

pub enum ArrowFile {
    Stream(StreamWriter<BufWriter<Destination>>),
    Seekable(FileWriter<BufWriter<Destination>>),
}

impl Arrow {
    pub fn new(schema: &Schema, geometry: bool, is_stream: bool) -> Self {
        let plain = arrays::plain_schema(schema);
        if !geometry {
            return Self { schema: plain, is_stream };
        }
        let fields: Vec<_> = plain.fields().iter().map(as_geoarrow).collect();
        // GeoPandas' `read_feather` looks for GeoParquet's metadata, and other tools for the extension type.
        Self { schema: Arc::new(arrays::with_geo_metadata(Schema::new(fields))), is_stream }
    }
}

fn as_geoarrow(field: &FieldRef) -> Field {
    let mut field = Field::clone(field);
    if let Some(entry) = field.metadata().get(GEO_KEY).and_then(|entry| serde_json::from_str::<Value>(entry).ok()) {
        let lon_lat = json!({"crs": "OGC:CRS84", "crs_type": "authority_code"});
        let mut extension = entry.get("crs").map_or(lon_lat, |crs| json!({"crs": crs}));
        if let Some(edges) = entry.get("edges") {
            extension["edges"] = edges.clone();
        }
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY.into(), "geoarrow.wkb".into());
        field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY.into(), extension.to_string());
    }
    field
}

impl Encoder for Arrow {
    type Piece = RecordBatch;
    type File = ArrowFile;

    fn encode(&self, batches: &[RecordBatch]) -> Result<RecordBatch> {
        let convert = |(column, field): (&ArrayRef, &FieldRef)| arrays::convert(column, field.data_type()).encoding();
        let plain = |batch: &RecordBatch| {
            let columns = batch.columns().iter().zip(self.schema.fields()).map(convert);
            arrays::try_batch(&self.schema, columns, batch.num_rows())
        };
        let batches = batches.iter().map(plain).collect::<Result<Vec<_>>>()?;
        arrow_select::concat::concat_batches(&self.schema, &batches).encoding()
    }

    fn begin(&self, destination: Destination) -> Result<ArrowFile> {
        match self.is_stream {
            true => StreamWriter::try_new_buffered(destination, &self.schema).map(ArrowFile::Stream),
            false => FileWriter::try_new_buffered(destination, &self.schema).map(ArrowFile::Seekable),
        }
        .encoding()
    }

    fn append(&self, file: &mut ArrowFile, batch: RecordBatch) -> Result<()> {
        match file {
            ArrowFile::Stream(writer) => writer.write(&batch),
            ArrowFile::Seekable(writer) => writer.write(&batch),
        }
        .encoding()
    }

    fn end(&self, file: ArrowFile) -> Result<Destination> {
        let buffered = match file {
            ArrowFile::Stream(writer) => writer.into_inner(),
            ArrowFile::Seekable(writer) => writer.into_inner(),
        };
        buffered.encoding()?.into_inner().map_err(std::io::IntoInnerError::into_error).encoding()
    }
}
