//! The lines of a Delta log, as its protocol defines them.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow_schema::DataType;
use chrono::Datelike;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twox_hash::XxHash3_64;

use super::columns::{NO_ZONE, table_schema};
use crate::arrays::Scalar;
use crate::columnar::decimal;
use crate::error::{OrEncoding, Result};
use crate::storage::unique_id;
use crate::store::{Partition, Snapshot};

/// No other engine knows this writer feature, so none may change the table.
const OWN_FEATURE: &str = "pointsieve";
const NANOS_PER_MILLI: i128 = 1_000_000;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    CommitInfo {
        timestamp: u64,
        operation: String,
        engine_info: String,
        pointsieve: TableState,
    },
    Protocol {
        min_reader_version: u32,
        min_writer_version: u32,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reader_features: Vec<String>,
        writer_features: Vec<String>,
    },
    MetaData {
        id: String,
        format: FileFormat,
        schema_string: String,
        partition_columns: Vec<String>,
        configuration: BTreeMap<String, String>,
    },
    Add(Add),
    Remove {
        path: String,
        deletion_timestamp: u64,
        data_change: bool,
    },
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct FileFormat {
    provider: String,
    options: BTreeMap<String, String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    pub path: String,
    partition_values: BTreeMap<String, String>,
    size: u64,
    modification_time: u64,
    data_change: bool,
    stats: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Statistics<'a> {
    num_records: u64,
    min_values: BTreeMap<&'a str, Box<RawValue>>,
    max_values: BTreeMap<&'a str, Box<RawValue>>,
    null_count: BTreeMap<&'a str, u64>,
}

/// What a version of the log shows of the store. It is in the version's first line, so that an append reads no more.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    id: String,
    /// So each commit takes a version, even one that undoes the last, and a slow publisher of that finds it taken.
    pub commit: String,
    pub schema: String,
    time: Option<String>,
    segments: Vec<String>,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

impl TableState {
    /// `None` if the manifest shows that it can be no table.
    pub fn of(store: &Snapshot, before: Option<&Self>) -> Option<Self> {
        let new_id = || {
            let hex = unique_id() + &unique_id();
            format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
        };
        store.obstacle_in_manifest().is_none().then_some(Self {
            id: before.map_or_else(new_id, |before| before.id.clone()),
            commit: store.commit().into(),
            schema: table_schema(&store.columns.stored).ok()?,
            time: store.time(),
            segments: store.manifest.segments.iter().map(|segment| segment.id.clone()).collect(),
        })
    }

    /// How many segments it has, if `later` has only added to them.
    pub fn kept_in(&self, later: &Self) -> Option<usize> {
        let is_alike = (&self.schema, &self.time) == (&later.schema, &later.time);
        (is_alike && later.segments.starts_with(&self.segments)).then_some(self.segments.len())
    }

    pub fn commit_info(&self, store: &Snapshot) -> Action {
        let kind = store.manifest.change.map(|change| format!("{:?}", change.kind).to_uppercase());
        Action::CommitInfo {
            timestamp: now(),
            operation: kind.unwrap_or_default(),
            engine_info: concat!("pointsieve/", env!("CARGO_PKG_VERSION")).into(),
            pointsieve: self.clone(),
        }
    }

    /// The protocol and the metadata.
    pub fn definition(&self) -> [Action; 2] {
        let has_clocks = self.schema.contains(&format!("ype\":\"{NO_ZONE}\""));
        let reader_features = Vec::from_iter(has_clocks.then(|| "timestampNtz".to_owned()));
        let protocol = Action::Protocol {
            min_reader_version: if has_clocks { 3 } else { 1 },
            min_writer_version: 7,
            writer_features: [&reader_features[..], &[OWN_FEATURE.into()]].concat(),
            reader_features,
        };
        let metadata = Action::MetaData {
            id: self.id.clone(),
            format: FileFormat { provider: "parquet".into(), options: BTreeMap::new() },
            schema_string: self.schema.clone(),
            partition_columns: Vec::new(),
            configuration: BTreeMap::new(),
        };
        [protocol, metadata]
    }
}

impl Action {
    pub fn remove(path: String) -> Self {
        Self::Remove { path, deletion_timestamp: now(), data_change: true }
    }
}

impl Add {
    /// Only a column with no nulls gets statistics: the index does not count them, and some readers take none for granted.
    pub fn of(partition: &Partition, store: &Snapshot, time: Option<&str>) -> Result<Self> {
        let (extent, stored) = (partition.summary.extent, &store.columns.stored);
        let mut ranges = Vec::new();
        if let Some([west, south, east, north]) =
            Option::<[f64; 4]>::from(extent.bounds).filter(|_| extent.unlocated == 0)
        {
            for (axis, ends) in store.columns.position.into_iter().zip([[west, east], [south, north]]) {
                let field = stored.field(axis);
                ranges.extend(
                    coordinates(ends, field.data_type(), store.columns.decimals).map(|ends| (&**field.name(), ends)),
                );
            }
        }
        if let Some((name, range)) = time.and_then(|time| partition.summary.columns.get_key_value(time))
            && let Some([Scalar::Int(first), Scalar::Int(last)]) = range.values
            && !range.has_nulls
        {
            ranges.extend(
                times([first, last], stored.field_with_name(name).encoding()?.data_type()).map(|ends| (&**name, ends)),
            );
        }
        let mut statistics = Statistics { num_records: extent.rows, ..Statistics::default() };
        for (name, [least, most]) in ranges {
            statistics.min_values.insert(name, RawValue::from_string(least).encoding()?);
            statistics.max_values.insert(name, RawValue::from_string(most).encoding()?);
            statistics.null_count.insert(name, 0);
        }
        Ok(Self {
            path: partition.file.clone(),
            partition_values: BTreeMap::new(),
            size: partition.bytes,
            modification_time: now(),
            data_change: true,
            stats: serde_json::to_string(&statistics).encoding()?,
        })
    }

    pub fn digest(&self) -> u64 {
        XxHash3_64::oneshot_with_seed(self.size, self.stats.as_bytes())
    }
}

/// As JSON, and rounded as the partition has them.
fn coordinates(ends: [f64; 2], stored: &DataType, decimals: Option<u8>) -> Option<[String; 2]> {
    let Some(decimals) = decimals else { return stored.is_floating().then(|| ends.map(|end| format!("{end:?}"))) };
    let (units, _) = decimal::split(&ends.to_vec().into(), decimals);
    let units = Vec::from_iter(units.iter().flatten());
    let text = |units: i64| format!("{:.*}", decimals.into(), units as f64 / decimal::scale_of(decimals));
    <[i64; 2]>::try_from(units).ok().map(|units| units.map(text))
}

/// As JSON, rounded outward to the milliseconds that Delta has.
fn times([first, last]: [i128; 2], stored: &DataType) -> Option<[String; 2]> {
    let text = |millis: i128| {
        let time = chrono::DateTime::from_timestamp_millis(millis.try_into().ok()?)?;
        let format = match stored {
            DataType::Timestamp(_, Some(_)) => "\"%FT%T%.3fZ\"",
            DataType::Timestamp(_, None) => "\"%FT%T%.3f\"",
            _ => "\"%F\"",
        };
        (1..=9999).contains(&time.year()).then(|| time.format(format).to_string())
    };
    Some([text(first.div_euclid(NANOS_PER_MILLI))?, text(-(-last).div_euclid(NANOS_PER_MILLI))?])
}
