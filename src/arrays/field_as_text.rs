//! An Arrow field in JSON, for `#[serde(with)]`: as a schema is written in Parquet's footers.

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_schema::{Field, Schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use crate::error::BoxedError;

pub fn serialize<S: Serializer>(field: &Field, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&parquet::arrow::encode_arrow_schema(&Schema::new(vec![field.clone()])))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Field, D::Error> {
    let schema = decode_schema(&String::deserialize(deserializer)?).map_err(D::Error::custom)?;
    schema.fields().first().map(|field| Field::clone(field)).ok_or_else(|| D::Error::custom("a field is missing"))
}

pub fn decode_schema(text: &str) -> Result<Schema, BoxedError> {
    Ok(arrow_ipc::convert::try_schema_from_ipc_buffer(&BASE64_STANDARD.decode(text)?)?)
}
