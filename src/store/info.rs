//! What a store holds, for people and for programs.

use serde::Serialize;

use super::Store;
use super::manifest::{FORMAT_VERSION, Set, Sizes};
use crate::curve::Sort;
use crate::error::Result;

/// The index of a larger store takes too long to read for the sake of a description.
const MOST_PARTITIONS_WEIGHED: usize = 10_000;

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
    /// The sets of partitions, each sorted in itself. A build or an append makes one.
    pub sets: u64,
    /// The rows outside the largest set, which await compaction.
    pub appended_rows: u64,
    /// The size of those rows' partitions and index.
    pub appended_bytes: u64,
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

/// How alike the partitions of the largest set are.
#[derive(Serialize)]
pub(crate) struct Balance {
    /// How many were weighed: all, or the first of very many.
    pub partitions: u64,
    pub rows: Spread,
    pub bytes: Spread,
}

#[derive(Serialize)]
pub(crate) struct Spread {
    pub least: u64,
    pub mean: f64,
    pub most: u64,
}

impl Spread {
    fn of(values: &[u64]) -> Option<Self> {
        let mean = values.iter().sum::<u64>() as f64 / values.len() as f64;
        Some(Self { least: *values.iter().min()?, mean, most: *values.iter().max()? })
    }
}

impl Store {
    /// `None` for a store with no partitions.
    pub(crate) fn balance(&self) -> Result<Option<Balance>> {
        let main = self.with_sets(self.manifest.main_set().map_or(&[], std::slice::from_ref));
        let weighed = main.partitions(|_| true).take(MOST_PARTITIONS_WEIGHED);
        let (rows, bytes): (Vec<_>, Vec<_>) =
            weighed.map(|found| found.map(|found| (found.summary.extent.rows, found.bytes))).collect::<Result<_>>()?;
        let partitions = rows.len() as u64;
        Ok(Spread::of(&rows).zip(Spread::of(&bytes)).map(|(rows, bytes)| Balance { partitions, rows, bytes }))
    }

    /// Describes the store from its manifest alone.
    pub fn info(&self) -> StoreInfo {
        let manifest = &self.manifest;
        let extent = self.manifest.extent();
        let column = |field: &arrow_schema::FieldRef| ColumnInfo {
            name: field.name().clone(),
            data_type: field.data_type().to_string(),
        };
        let main = manifest.main_set();
        let size = |set: &Set| set.bytes + set.index_bytes;
        let bytes = manifest.sets.iter().map(size).sum();
        StoreInfo {
            format_version: FORMAT_VERSION,
            rows: extent.rows,
            unlocated_rows: extent.unlocated,
            partitions: manifest.sets.iter().map(|set| set.partitions).sum(),
            bytes,
            sort: manifest.sort,
            bbox: extent.bounds.into(),
            longitude: manifest.longitude.clone(),
            latitude: manifest.latitude.clone(),
            decimals: manifest.decimals,
            geometry: manifest.geometry,
            sets: manifest.sets.len() as u64,
            appended_rows: extent.rows - main.map_or(0, |set| set.extent().rows),
            appended_bytes: bytes - main.map_or(0, size),
            columns: self.columns.schema.fields().iter().map(column).collect(),
            sizes: main.map(|set| set.sizes.clone()),
        }
    }

    /// The paths of the partitions, in order. Together they hold each row once.
    pub fn files(&self) -> Result<Vec<String>> {
        self.partitions(|_| true).map(|partition| Ok(self.layout.root.join(partition?.file).to_string())).collect()
    }
}
