//! What a store holds, for programs.

use serde::Serialize;

use super::manifest::{Segment, Sizes};
use super::{Snapshot, format};
use crate::arrays::{Scalar, is_uuid, names};
use crate::curve::Sort;
use crate::roles::{IdRules, find_device};

/// What a store's manifest says of it.
#[derive(Clone, Debug, Default, Serialize)]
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
    /// The column of times, if there is one.
    pub time: Option<String>,
    /// The column that tells whose point a row is, if there is one.
    pub device: Option<String>,
    /// How many rules leave rows of later deliveries out. [`exclusions`](crate::exclusions) lists them.
    pub rules: u64,
    /// The decimal places that the coordinates were rounded to, if they were.
    pub decimals: Option<u8>,
    /// The places with which the partitions hold them, if that is as decimals and not as doubles.
    pub stored_decimals: Option<u8>,
    /// Whether the partitions are GeoParquet.
    pub geometry: bool,
    /// The segments of partitions, each sorted in itself. A build or an append makes one.
    pub sets: u64,
    /// The rows outside the largest segment.
    pub appended_rows: u64,
    /// The size of those rows' partitions and index.
    pub appended_bytes: u64,
    /// Whether a [`compact`](crate::compact) would merge any segments.
    pub compaction_due: bool,
    /// Whether old files still hold rows that were deleted.
    pub vacuum_due: bool,
    pub(crate) columns: Vec<ColumnInfo>,
    /// Of the largest segment.
    pub(crate) sizes: Option<Sizes>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ColumnInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
}

impl Snapshot {
    pub fn time(&self) -> Option<String> {
        self.manifest.time_in(&self.columns.schema).ok()
    }

    pub fn device(&self) -> Option<String> {
        self.manifest.device.clone().or_else(|| find_device(&names(self.schema())).map(String::from))
    }

    pub fn id_rules(&self) -> IdRules {
        let is_in_capitals = |column: &&str| {
            let mut ends = self.manifest.ranges_of(column).flatten().flat_map(|range| range.values.iter().flatten());
            ends.any(|end| matches!(end, Scalar::Text(id) if is_uuid(id) && id.contains(|letter: char| letter.is_ascii_uppercase())))
        };
        let nulls = self.manifest.remembered.iter().flat_map(|kept| kept.read.nulls.clone()).collect();
        let mut rules = IdRules { device: self.device(), nulls, capitals: Vec::new() };
        let columns = names(self.schema()).into_iter().filter(|column| rules.holds_ids(column));
        rules.capitals = columns.filter(is_in_capitals).map(String::from).collect();
        rules
    }

    pub fn info(&self) -> StoreInfo {
        let manifest = &self.manifest;
        let extent = self.extent();
        let column = |field: &arrow_schema::FieldRef| ColumnInfo {
            name: field.name().clone(),
            data_type: field.data_type().to_string(),
        };
        let main = manifest.main_segment();
        let size = |segment: &Segment| segment.bytes + segment.index_bytes;
        let bytes = manifest.segments.iter().map(size).sum();
        let with_rows: u64 = manifest.segments.iter().filter(|segment| !segment.is_tombstone()).map(size).sum();
        StoreInfo {
            format_version: manifest.read_as.unwrap_or(format::FORMAT),
            rows: extent.rows,
            unlocated_rows: extent.unlocated,
            partitions: self.partition_count(),
            bytes,
            sort: manifest.sort,
            bbox: extent.bounds.into(),
            longitude: manifest.longitude.clone(),
            latitude: manifest.latitude.clone(),
            time: self.time(),
            device: self.device(),
            rules: (manifest.rules.len() + manifest.text_conditions().len()) as u64,
            decimals: manifest.decimals,
            stored_decimals: self.columns.decimals,
            geometry: manifest.geometry,
            sets: manifest.segments.iter().filter(|segment| !segment.is_tombstone()).count() as u64,
            appended_rows: extent.rows - main.map_or(0, |segment| segment.extent().rows),
            appended_bytes: with_rows.saturating_sub(main.map_or(0, size)),
            compaction_due: super::segments_to_merge(&manifest.segments, self.time().as_deref()).is_some(),
            vacuum_due: manifest.vacuum_due.is_some(),
            columns: self.columns.schema.fields().iter().map(column).collect(),
            sizes: main.map(|segment| segment.sizes.clone()),
        }
    }
}
