//! What a store holds, for people and for programs.

use serde::Serialize;

use super::Store;
use super::manifest::{FORMAT_VERSION, Sizes};
use crate::curve::Sort;
use crate::error::Result;

/// A store's description. It serialises as the JSON of `pointsieve info`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoreInfo {
    /// The version of the format that the store is written in.
    pub format_version: u32,
    /// All rows, with or without a position.
    pub rows: u64,
    /// The rows with no usable position.
    pub unlocated_rows: u64,
    /// The number of Parquet files.
    pub partitions: u64,
    /// The size of the partitions and the index.
    pub bytes: u64,
    /// The order of the rows.
    pub sort: Sort,
    /// West, south, east and north around all positions, if there are any.
    pub bbox: Option<[f64; 4]>,
    /// The column of longitudes.
    pub longitude: String,
    /// The column of latitudes.
    pub latitude: String,
    /// The decimal places that the coordinates were rounded to, if they were.
    pub decimals: Option<u8>,
    /// Whether the partitions are GeoParquet.
    pub geometry: bool,
    pub(crate) columns: Vec<ColumnInfo>,
    /// Of the largest set.
    pub(crate) sizes: Option<Sizes>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ColumnInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
}

impl Store {
    /// Describes the store from its manifest alone.
    pub fn info(&self) -> StoreInfo {
        let (manifest, extent) = (&self.manifest, self.manifest.extent());
        let column = |field: &arrow_schema::FieldRef| ColumnInfo {
            name: field.name().clone(),
            data_type: field.data_type().to_string(),
        };
        StoreInfo {
            format_version: FORMAT_VERSION,
            rows: extent.rows,
            unlocated_rows: extent.unlocated,
            partitions: manifest.sets.iter().map(|set| set.partitions).sum(),
            bytes: manifest.sets.iter().map(|set| set.bytes + set.index_bytes).sum(),
            sort: manifest.sort,
            bbox: extent.bounds.into(),
            longitude: manifest.longitude.clone(),
            latitude: manifest.latitude.clone(),
            decimals: manifest.decimals,
            geometry: manifest.geometry,
            columns: self.columns.schema.fields().iter().map(column).collect(),
            sizes: manifest.sets.iter().max_by_key(|set| set.extent().rows).map(|set| set.sizes.clone()),
        }
    }

    /// The paths of the partitions, in order. Together they hold each row once.
    pub fn files(&self) -> Result<Vec<String>> {
        self.partitions(|_| true).map(|partition| Ok(self.layout.root.join(partition?.file).to_string())).collect()
    }
}
