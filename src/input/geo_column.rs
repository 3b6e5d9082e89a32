//! Which columns of a Parquet or Arrow file are geometry, by GeoParquet's metadata or GeoArrow's.

use std::collections::HashMap;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{Field, Schema};
use serde_json::{Value, json};

use super::crs;
use crate::columnar::{GEO_KEY, POSITION_KEY};

#[derive(Clone, Debug)]
pub struct GeoColumn {
    pub index: usize,
    /// `wkb`, `wkt`, or a native kind such as `multipolygon`.
    pub encoding: String,
    /// `None` where the file says nothing or "unknown".
    pub crs: Option<String>,
    pub spherical: bool,
}

impl GeoColumn {
    pub fn plain(index: usize) -> Self {
        Self { index, encoding: "wkb".into(), crs: None, spherical: false }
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
            Some(Self { index, encoding: encoding.to_lowercase(), crs, spherical })
        };
        let mut columns: Vec<_> = schema.fields().iter().enumerate().filter_map(column).collect();
        columns.sort_by_key(|column| geo["primary_column"] != *schema.field(column.index).name());
        columns
    }

    /// Records a WKB column in a form that passes through a store untouched. Left as a GeoArrow
    /// extension, it would be written with a Parquet type that many readers refuse.
    pub fn mark(&self, field: &mut Field, is_position: bool) {
        if self.encoding != "wkb" || !field.data_type().is_binary() {
            return;
        }
        let mut entry = json!({"encoding": "WKB", "geometry_types": []});
        if let Some(definition) = self.crs.as_deref().filter(|definition| !crs::is_plainly_lon_lat(definition)) {
            entry["crs"] = crs::to_projjson(definition);
        }
        if self.spherical {
            entry["edges"] = "spherical".into();
        }
        let metadata = field.metadata_mut();
        let stale = [EXTENSION_TYPE_NAME_KEY, EXTENSION_TYPE_METADATA_KEY, POSITION_KEY];
        metadata.retain(|key, _| !stale.contains(&key.as_str()));
        if is_position && entry["crs"].is_null() {
            metadata.insert(POSITION_KEY.into(), "true".into());
        }
        metadata.insert(GEO_KEY.into(), entry.to_string());
    }
}
