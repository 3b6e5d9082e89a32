//! What a build can be asked, and what it tells.

use serde::Serialize;

use super::sizes;
use crate::columnar::decimal::MAX_DECIMALS;
use crate::curve::Sort;
use crate::error::{Result, refuse_any};
use crate::geometry::BBox;
use crate::input::ReadOptions;
use crate::storage::has_secrets;
use crate::store::StoreInfo;

const REMEMBERED_SECRET: &str =
    "a store remembers ‹conditions›, so they take no URL with a key in it; download the list";

/// How to build a store.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The order of the rows.
    pub sort: Sort,
    /// Sort by place alone. By default, the rows of each place are also sliced by their time, if they have one.
    pub no_time: bool,
    /// Replace a store that is already there. Its old files stay until a [`vacuum`](crate::vacuum).
    pub overwrite: bool,
    /// Add to a store that is already there, with its sort and its types. Inputs that it holds are skipped.
    pub append: bool,
    /// With `append`: a name for this input. If the store holds a batch of that name, nothing is added.
    pub batch_id: Option<String>,
    /// With `append`: delete the old rows that meet all these conditions, in the same commit. The new rows must too.
    pub replacing: Vec<String>,
    /// Take the inputs even if the store has taken them before, or they look like a bad delivery.
    pub force: bool,
    /// With `read.rejects`: the greatest share of lines, from 0 to 1, that may be set aside. Default: a tenth, or 20 lines.
    pub max_rejects: Option<f64>,
    /// Keep only the rows inside this box. Rows with no position are dropped too.
    pub bbox: Option<BBox>,
    /// Keep only the rows that meet all these conditions, such as `accuracy < 100`.
    pub conditions: Vec<String>,
    /// Keep only the first of the rows of this build that are equal in every column.
    pub drop_duplicates: bool,
    /// The most rows in one Parquet file. Default: from a million up, by the size of the store.
    pub partition_rows: Option<u64>,
    /// The rows in a block, the unit that a query reads or skips. Default: 1,024.
    pub block_rows: Option<u64>,
    /// Round the coordinates to this many decimal places. By default they are kept exactly, as decimals where they are those.
    pub decimals: Option<u8>,
    /// Hold the coordinates as doubles, for other programs that read the partitions.
    pub doubles: bool,
    /// Add a WKB column, which makes the partitions GeoParquet.
    pub geometry: bool,
    /// Publish no Delta log for other engines.
    pub no_delta: bool,
    /// How to read the inputs. An append reads as the first build did, wherever it sets nothing here.
    pub read: ReadOptions,
    /// Do not remember the inputs, as for a pipe: they are temporary files, whose names mean nothing.
    pub forget_inputs: bool,
}

impl BuildOptions {
    pub(super) fn check(&self) -> Result<()> {
        let block_rows = format!("‹block_rows› must be from 1 to {}", sizes::MAX_BLOCK_ROWS);
        let decimals = format!("‹decimals› must be from 0 to {MAX_DECIMALS}; 7 is about a centimetre");
        let is_batch_wrong = self.batch_id.as_ref().is_some_and(|id| id.is_empty() || !self.append);
        refuse_any(&[
            (self.append && self.overwrite, "give either ‹append› or ‹overwrite›"),
            (self.doubles && self.decimals.is_some(), "give either ‹doubles› or ‹decimals›"),
            (is_batch_wrong, "‹batch_id› needs ‹append›, and must not be empty"),
            (!self.append && !self.replacing.is_empty(), "‹replacing› needs ‹append›"),
            (self.conditions.iter().any(|condition| has_secrets(condition)), REMEMBERED_SECRET),
            (self.max_rejects.is_some() && self.read.rejects.is_none(), "‹max_rejects› needs ‹rejects=FILE›"),
            (
                self.max_rejects.is_some_and(|share| !(0.0..=1.0).contains(&share)),
                "‹max_rejects› must be from 0 to 100%",
            ),
            (self.partition_rows == Some(0), "‹partition_rows› must be at least 1"),
            (self.block_rows.is_some_and(|rows| !(1..=sizes::MAX_BLOCK_ROWS).contains(&rows)), &block_rows),
            (self.decimals.is_some_and(|decimals| decimals > MAX_DECIMALS), &decimals),
        ])?;
        self.read.check()
    }
}

/// What a build did. It serialises as the JSON of `pointsieve build`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct BuildSummary {
    /// The store as it now is.
    #[serde(flatten)]
    pub store: StoreInfo,
    /// The files that were read.
    pub input_files: u64,
    /// The files that were not, since the store holds them already.
    pub skipped_files: u64,
    /// The files that held nothing, and were passed over.
    pub empty_files: u64,
    /// The rows that this build stored.
    pub added_rows: u64,
    /// The old rows that `replacing` deleted.
    pub replaced_rows: u64,
    /// The rows that were dropped for failing the `conditions`.
    pub filtered_rows: u64,
    /// The rows that were left out by the store's standing deletions.
    pub excluded_rows: u64,
    /// Whether there was no store before.
    pub is_new_store: bool,
    /// The rows that were dropped as duplicates.
    pub duplicate_rows: u64,
    /// The rows that were dropped for lying outside the `bbox`.
    pub cropped_rows: u64,
    /// The rows whose position was changed by `decimals`.
    pub rounded_rows: u64,
    /// The malformed lines that were set aside.
    pub rejected_lines: u64,
    /// The sorted runs that were merged.
    pub runs: u64,
    /// The tasks that an earlier, unfinished run had done.
    pub resumed_tasks: u64,
    /// The time that it took.
    pub seconds: f64,
}
