//! Geometry columns, and the metadata that makes a Parquet file GeoParquet.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema};
use serde_json::{Map, Value, json};

use super::{Positions, free_name};

/// In a field's metadata: the column is WKB, and this is its entry for GeoParquet's `columns`.
pub const GEO_KEY: &str = "pointsieve:geo";
/// In a field's metadata: the WKB is each row's position, in longitude and latitude.
pub const POSITION_KEY: &str = "pointsieve:position";

const POINT_HEADER: [u8; 5] = [1, 1, 0, 0, 0];
const POINT_BYTES: usize = 21;

pub fn is_position(field: &Field) -> bool {
    field.metadata().contains_key(POSITION_KEY)
}

/// A field for [`wkb_points`], named so as not to clash.
pub fn geometry_field<'a>(taken: impl Iterator<Item = &'a String> + Clone) -> Field {
    wkb_field(&["Point"], taken)
}

/// A field for the shapes of areas, which may be of any kind.
pub fn outline_field<'a>(taken: impl Iterator<Item = &'a String> + Clone) -> Field {
    wkb_field(&[], taken)
}

/// A field for the lines that devices have moved along.
pub fn path_field<'a>(taken: impl Iterator<Item = &'a String> + Clone) -> Field {
    wkb_field(&["LineString"], taken)
}

fn wkb_field<'a>(kinds: &[&str], taken: impl Iterator<Item = &'a String> + Clone) -> Field {
    // With no `crs`, GeoParquet means OGC:CRS84.
    let entry = json!({"encoding": "WKB", "geometry_types": kinds});
    let metadata = [(GEO_KEY.to_owned(), entry.to_string()), (POSITION_KEY.to_owned(), "true".to_owned())];
    Field::new(free_name("geometry", "point_", taken), DataType::Binary, true).with_metadata(metadata.into())
}

/// Null where a row has no position.
pub fn wkb_points(positions: &Positions) -> ArrayRef {
    let mut bytes = vec![0; positions.xs.len() * POINT_BYTES];
    for ((point, x), y) in bytes.as_chunks_mut::<POINT_BYTES>().0.iter_mut().zip(&positions.xs).zip(&positions.ys) {
        point[..5].copy_from_slice(&POINT_HEADER);
        point[5..13].copy_from_slice(&x.to_le_bytes());
        point[13..].copy_from_slice(&y.to_le_bytes());
    }
    let nulls = (positions.unlocated > 0).then(|| positions.xs.iter().map(|x| !x.is_nan()).collect::<NullBuffer>());
    Arc::new(BinaryArray::new(OffsetBuffer::from_repeated_length(POINT_BYTES, positions.xs.len()), bytes.into(), nulls))
}

/// Declares the schema's geometry columns, with the last that is the position as the primary one.
pub fn with_geo_metadata(schema: Schema) -> Schema {
    let entry =
        |field: &Arc<Field>| Some((field.name().clone(), serde_json::from_str(field.metadata().get(GEO_KEY)?).ok()?));
    let columns: Map<String, Value> = schema.fields().iter().filter_map(entry).collect();
    let Some(primary) = schema.fields().iter().rfind(|field| is_position(field)) else { return schema };
    let geo = json!({"version": "1.1.0", "primary_column": primary.name(), "columns": columns});
    schema.with_metadata([("geo".to_owned(), geo.to_string())].into())
}
