//! Which columns of a Parquet or Arrow file are geometry, by GeoParquet's metadata or GeoArrow's.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{Field, Schema};
use serde_json::{Value, json};

use super::crs;
use super::shape::has_measures;
use crate::arrays::{GEO_KEY, POSITION_KEY};

#[derive(Clone, Debug)]
pub struct GeoColumn {
    pub index: usize,
    /// `wkb`, `wkt`, or a native kind such as `multipolygon`.
    pub encoding: String,
    /// `None` where the file says nothing or "unknown".
    pub crs: Option<String>,
    /// Whether it says "unknown".
    pub is_crs_unknown: bool,
    pub spherical: bool,
    pub has_measures: bool,
}

impl GeoColumn {
    pub fn plain(index: usize) -> Self {
        Self { index, encoding: "wkb".into(), crs: None, is_crs_unknown: false, spherical: false, has_measures: false }
    }

    /// All that the file declares, its primary one first. `metadata` is the file's own.
    pub fn declared(schema: &Schema, metadata: &HashMap<String, String>) -> Vec<Self> {
        let json = |text: Option<&String>| text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(Value::Null);
        let geo = json(metadata.get("geo"));
        let column = |(index, field): (usize, &arrow_schema::FieldRef)| {
            let listed = &geo["columns"][field.name()];
            let ours = json(field.metadata().get(GEO_KEY));
            let extension = json(field.metadata().get(EXTENSION_TYPE_METADATA_KEY));
            let (encoding, entry) = match [listed, &ours].into_iter().find(|entry| entry["encoding"].is_string()) {
                Some(entry) => (entry["encoding"].as_str()?, entry),
                None => (field.extension_type_name()?.strip_prefix("geoarrow.")?, &extension),
            };
            let crs = match &entry["crs"] {
                Value::Null => None,
                Value::String(text) => {
                    Some(text.strip_prefix("projjson:").and_then(|key| metadata.get(key)).unwrap_or(text).clone())
                }
                projjson => Some(projjson.to_string()),
            };
            let is_curved = |key: &&str| entry[key].as_str().is_some_and(|edges| edges != "planar");
            let spherical = ["edges", "algorithm"].iter().any(is_curved);
            let is_crs_unknown = listed.get("crs").or(ours.get("crs")).is_some_and(Value::is_null);
            let mut kinds = entry["geometry_types"].as_array().into_iter().flatten();
            let has_measures = kinds.any(|kind| kind.as_str().is_some_and(|kind| kind.ends_with('M')));
            Some(Self { index, encoding: encoding.to_lowercase(), crs, is_crs_unknown, spherical, has_measures })
        };
        let mut columns: Vec<_> = schema.fields().iter().enumerate().filter_map(column).collect();
        columns.sort_by_key(|column| geo["primary_column"] != *schema.field(column.index).name());
        columns
    }

    pub fn holds_measures(values: &ArrayRef) -> bool {
        values.as_binary_opt::<i32>().is_some_and(|cells| cells.iter().flatten().any(has_measures))
            || values.as_binary_opt::<i64>().is_some_and(|cells| cells.iter().flatten().any(has_measures))
    }

    /// Records a WKB column in a form that passes through a store untouched. Left as a GeoArrow
    /// extension, it would be written with a Parquet type that many readers refuse. GeoParquet 1.1 has no M
    /// values, so a column with those stays plain bytes.
    pub fn mark(&self, field: &mut Field, values: &ArrayRef, is_position: bool) {
        if self.encoding != "wkb" || !field.data_type().is_binary() {
            return;
        }
        let mut entry = json!({"encoding": "WKB", "geometry_types": []});
        if let Some(definition) = self.crs.as_deref().filter(|definition| !crs::is_plainly_lon_lat(definition)) {
            entry["crs"] = crs::to_projjson(definition);
        } else if self.is_crs_unknown && self.crs.is_none() {
            entry["crs"] = Value::Null;
        }
        if self.spherical {
            entry["edges"] = "spherical".into();
        }
        let metadata = field.metadata_mut();
        let stale = [EXTENSION_TYPE_NAME_KEY, EXTENSION_TYPE_METADATA_KEY, POSITION_KEY, GEO_KEY];
        metadata.retain(|key, _| !stale.contains(&key.as_str()));
        if self.has_measures || Self::holds_measures(values) {
            return;
        }
        if is_position && entry["crs"].is_null() {
            metadata.insert(POSITION_KEY.into(), "true".into());
        }
        metadata.insert(GEO_KEY.into(), entry.to_string());
    }
}
