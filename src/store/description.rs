//! What a store holds, for people.

use arrow_schema::DataType;
use chrono::DateTime;
use serde::Serialize;

use super::{Size, Sizes, Snapshot, Store, StoreInfo};
use crate::error::Result;
use crate::geometry::Bounds;
use crate::words::{counted, grouped, size};

/// The index of a larger store takes too long to read for the sake of a description.
const MAX_PARTITIONS_WEIGHED: usize = 10_000;
/// On a disk, and in a bucket.
const MAX_QUICK_ROWS: [u64; 2] = [50_000_000, 1_000_000];

/// A store's [`StoreInfo`], and how alike its partitions are. It serialises as the JSON of `pointsieve info`.
#[derive(Serialize)]
pub struct StoreDescription {
    #[serde(flatten)]
    info: StoreInfo,
    balance: Option<Balance>,
    /// Why it has no Delta log, if it has none.
    no_delta_log: Option<String>,
    /// By the index.
    period: Option<[String; 2]>,
    #[serde(skip)]
    is_quick_to_read: bool,
}

/// How alike the partitions of the largest segment are.
#[derive(Serialize)]
struct Balance {
    /// How many were weighed: all, or the first of very many.
    partitions: u64,
    rows: Spread,
    bytes: Spread,
}

#[derive(Serialize)]
struct Spread {
    least: u64,
    mean: f64,
    most: u64,
}

impl Spread {
    fn of(values: &[u64]) -> Option<Self> {
        let mean = values.iter().sum::<u64>() as f64 / values.len() as f64;
        Some(Self { least: *values.iter().min()?, mean, most: *values.iter().max()? })
    }
}

impl Store {
    /// Reads the index to describe the store.
    pub fn describe(&self) -> Result<StoreDescription> {
        let main = self
            .snapshot
            .metered()
            .with_segments(self.snapshot.manifest.main_segment().map_or(&[], std::slice::from_ref));
        let weighed = main.partitions(|_| true).take(MAX_PARTITIONS_WEIGHED);
        let (rows, bytes): (Vec<_>, Vec<_>) =
            weighed.map(|found| found.map(|found| (found.summary.extent.rows, found.bytes))).collect::<Result<_>>()?;
        let partitions = rows.len() as u64;
        let balance =
            Spread::of(&rows).zip(Spread::of(&bytes)).map(|(rows, bytes)| Balance { partitions, rows, bytes });
        let is_quick_to_read =
            self.snapshot.extent().rows <= MAX_QUICK_ROWS[usize::from(self.snapshot.root().is_remote())];
        Ok(StoreDescription {
            info: self.info(),
            balance,
            period: self.snapshot.period(),
            is_quick_to_read,
            no_delta_log: self.snapshot.delta_obstacle()?,
        })
    }
}

impl Snapshot {
    fn period(&self) -> Option<[String; 2]> {
        let time = self.time()?;
        let format = match self.schema().field_with_name(&time).ok()?.data_type() {
            DataType::Timestamp(_, Some(_)) => "%FT%T%.fZ",
            DataType::Timestamp(_, None) => "%FT%T%.f",
            _ => "%F",
        };
        let times = || self.manifest.segments.iter().filter_map(|segment| segment.period(&time)).flatten();
        let text = |nanos: i128| {
            Some(DateTime::from_timestamp_micros((nanos / 1000).try_into().ok()?)?.format(format).to_string())
        };
        Some([text(times().min()?)?, text(times().max()?)?])
    }
}

impl StoreDescription {
    /// Whether the store's [`Contents`](crate::Contents) take only some seconds to find.
    pub fn is_quick_to_read(&self) -> bool {
        self.is_quick_to_read
    }
    /// As lines of text.
    pub fn lines(&self) -> Vec<String> {
        let info = &self.info;
        let rounded = match (info.decimals, info.stored_decimals) {
            (Some(decimals), _) => format!(", rounded to {decimals} decimals"),
            (_, Some(decimals)) => format!(", exactly, held as decimals of {decimals} places"),
            _ => String::new(),
        };
        let format = if info.geometry { "GeoParquet" } else { "Parquet" };
        let mut facts = vec![
            ("rows", format!("{} ({} unlocated)", grouped(info.rows), grouped(info.unlocated_rows))),
            ("extent", Bounds::from(info.bbox).to_string()),
            ("position", format!("{}, {}{rounded}", info.longitude, info.latitude)),
            ("time", info.time.clone().unwrap_or("none".into())),
            ("device", info.device.clone().unwrap_or("none".into())),
            ("sort", info.sort.to_string()),
            ("size", format!("{} in {}", size(info.bytes), counted(info.partitions, "partition"))),
            ("format", format!("version {}, {format}", info.format_version)),
        ];
        let sized = |Size { rows, set_by }: &Size| format!("up to {}, set by {set_by}", counted(*rows, "row"));
        if let Some(Sizes { block, row_group, partition, time_slices }) = &info.sizes {
            let sliced =
                |slices| format!("each place is sliced by time into {slices} blocks, or more where rows are dense");
            facts.push(("order", time_slices.map_or("by place alone".into(), sliced)));
            facts.extend([("block", sized(block)), ("row group", sized(row_group)), ("partition", sized(partition))]);
        }
        facts.extend(self.balance.as_ref().map(|balance| ("balance", evenness(balance))));
        facts.push(("appended", appended(info)));
        let log = self.no_delta_log.as_ref().map(|obstacle| format!("no log: {obstacle}"));
        facts.push(("delta", log.unwrap_or("other engines can read it as a Delta table".into())));
        let rules = || ("rules", format!("{}, which pointsieve exclusions lists", grouped(info.rules)));
        facts.extend((info.rules > 0).then(rules));
        let deleted = "a vacuum is still due: until then, old files hold the rows that were deleted";
        facts.extend(info.vacuum_due.then(|| ("deleted", deleted.into())));
        facts.extend(self.period.as_ref().map(|[first, last]| ("period", format!("{first} to {last}"))));
        let columns = info.columns.iter().map(|column| format!("{}: {}", column.name, column.data_type));
        facts.extend(["columns"].into_iter().chain(std::iter::repeat("")).zip(columns));
        facts.into_iter().map(|(label, value)| format!("{label:<11}{value}")).collect()
    }
}

fn evenness(Balance { partitions, rows, bytes }: &Balance) -> String {
    let by_rows = format!("{} to {} rows", grouped(rows.least), grouped(rows.most));
    let by_bytes = format!("{} to {}", size(bytes.least), size(bytes.most));
    let largest = format!("the largest has {:.2} times the mean rows", rows.most as f64 / rows.mean);
    format!("{by_rows} and {by_bytes} over {} of the main segment; {largest}", counted(*partitions, "partition"))
}

fn appended(info: &StoreInfo) -> String {
    if info.sets <= 1 {
        return "nothing awaits compaction".into();
    }
    let percent = 100.0 * info.appended_rows as f64 / info.rows.max(1) as f64;
    let rows =
        format!("{} ({}, {percent:.1}% of the rows)", counted(info.appended_rows, "row"), size(info.appended_bytes));
    let advice = if info.compaction_due { "awaiting pointsieve compact" } else { "with nothing yet worth merging" };
    format!("{rows} in {}, {advice}", counted(info.sets - 1, "segment"))
}
