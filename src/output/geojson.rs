//! A GeoJSON feature collection, with a feature on each line.

use std::sync::LazyLock;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{FieldRef, Schema};

use super::{Destination, Encoder};
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::input::Shape;

pub struct GeoJson {
    /// The column of WKB, which is not among the properties.
    geometry: Option<usize>,
    /// Each column's name as a JSON key, with its colon.
    keys: Vec<String>,
}

impl GeoJson {
    pub fn new(schema: Schema) -> Self {
        let key = |field: &FieldRef| format!("{}:", serde_json::Value::from(field.name().as_str()));
        let geometry = schema.fields().iter().rposition(|field| arrays::is_position(field));
        Self { geometry, keys: schema.fields().iter().map(key).collect() }
    }
}

pub fn json_encoder<'a>(field: &'a FieldRef, column: &'a ArrayRef) -> Result<NullableEncoder<'a>> {
    static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));
    make_encoder(field, column, &OPTIONS).encoding()
}

impl Encoder for GeoJson {
    /// Features, each with a comma before it.
    type Piece = Vec<u8>;
    /// And whether it has any feature yet.
    type File = (Destination, bool);

    fn encode(&self, batches: &[RecordBatch]) -> Result<Vec<u8>> {
        let mut json = Vec::new();
        for batch in batches {
            let batch = &super::printable::printable(batch, None)?;
            let properties = (0..batch.num_columns()).filter(|&column| Some(column) != self.geometry);
            let encoder = |column: usize| {
                let encoder = json_encoder(&batch.schema_ref().fields()[column], batch.column(column))?;
                Ok((&self.keys[column], encoder, batch.column(column).logical_nulls()))
            };
            let mut properties = properties.map(encoder).collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                json.extend_from_slice(b",\n{\"type\":\"Feature\",\"geometry\":");
                let geometry = self.geometry.map(|column| batch.column(column));
                match geometry.map(|column| (column, Shape::point_from_cell(column, row, "wkb"))) {
                    Some((_, Ok(Some(point)))) if point.iter().all(|value| value.is_finite()) => {
                        json.extend_from_slice(b"{\"type\":\"Point\",\"coordinates\":");
                        serde_json::to_writer(&mut json, &point).encoding()?;
                        json.push(b'}');
                    }
                    Some((column, Err(_))) => {
                        let outline = Shape::from_cell(column, row, "wkb").unwrap_or_default();
                        serde_json::to_writer(&mut json, &outline.to_geojson()).encoding()?;
                    }
                    _ => json.extend_from_slice(b"null"),
                }
                json.extend_from_slice(b",\"properties\":{");
                for (place, (key, encoder, nulls)) in properties.iter_mut().enumerate() {
                    json.extend_from_slice(if place == 0 { b"" } else { b"," });
                    json.extend_from_slice(key.as_bytes());
                    if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                        json.extend_from_slice(b"null")
                    } else {
                        encoder.encode(row, &mut json)
                    }
                }
                json.extend_from_slice(b"}}");
            }
        }
        Ok(json)
    }

    fn begin(&self, destination: Destination) -> Result<Self::File> {
        Ok((destination.starting_with(b"{\"type\":\"FeatureCollection\",\"features\":["), false))
    }

    fn append(&self, (destination, has_features): &mut Self::File, features: Vec<u8>) -> Result<()> {
        destination.put(&features[usize::from(!std::mem::replace(has_features, true))..])
    }

    fn end(&self, (mut destination, _): Self::File) -> Result<Destination> {
        destination.put(b"\n]}\n")?;
        Ok(destination)
    }
}
