//! A batch in JSON, as Arrow IPC in Base64.

use arrow_array::RecordBatch;
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use serde::{Deserialize, Deserializer, Serializer};

use crate::error::BoxedError;

pub fn serialize<S: Serializer>(batch: &RecordBatch, serializer: S) -> Result<S::Ok, S::Error> {
    let mut bytes = Vec::new();
    let written = StreamWriter::try_new(&mut bytes, batch.schema_ref())
        .and_then(|mut writer| writer.write(batch).and(writer.finish()));
    written.map_err(serde::ser::Error::custom)?;
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<RecordBatch, D::Error> {
    let read = |text: String| -> Result<_, BoxedError> {
        Ok(StreamReader::try_new(&BASE64_STANDARD.decode(text)?[..], None)?.next().ok_or("it has no batch")??)
    };
    read(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
