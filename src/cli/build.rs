//! `pointsieve build`

use std::path::PathBuf;

use clap::Args;

use super::delete::VACUUM_DUE;
use super::reading::ReadingArgs;
use super::{Outcome, Terminal};
use crate::words::{counted, grouped, size};
use crate::{BBox, BuildOptions, Runtime, Sort, build};

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve build pings/ -o store --memory 4GiB")]
pub struct BuildArgs {
    /// Files, folders, globs or archives of CSV, Parquet, Arrow, JSON, Excel or GIS formats; or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The store's folder, on a disk, s3://, gs:// or az://
    #[arg(long, short, value_name = "STORE")]
    output: PathBuf,
    /// The order of the rows: hilbert, geohash, s2, h3 or none
    #[arg(long, default_value_t)]
    sort: Sort,
    /// Sort by place alone, and do not slice each place by time
    #[arg(long)]
    no_time: bool,
    /// Replace a store that is already there
    #[arg(long)]
    overwrite: bool,
    /// Add to a store that is already there; inputs that it holds are skipped
    #[arg(long, conflicts_with = "overwrite")]
    append: bool,
    /// Name this input, so that a retried append adds nothing twice, even from a pipe
    #[arg(long, value_name = "ID", requires = "append")]
    batch_id: Option<String>,
    /// Delete the old rows that meet a condition, in the same commit; the new rows must meet it too
    #[arg(long, value_name = "CONDITION", requires = "append")]
    replacing: Vec<String>,
    /// Take inputs even if the store has taken them before, or they look like a bad delivery
    #[arg(long)]
    force: bool,
    /// The share of lines that --rejects may set aside, such as 50% [default: 10%, or 20 lines]
    #[arg(long, value_name = "SHARE", requires = "rejects", value_parser = super::parse_share)]
    max_rejects: Option<f64>,
    /// Keep only the rows inside this box
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true)]
    bbox: Option<BBox>,
    /// Keep only the rows that meet a condition, such as "accuracy < 100"; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Keep only one of the rows that are equal in every column
    #[arg(long)]
    drop_duplicates: bool,
    /// The most rows in one file [default: from a million up, by the store's size]
    #[arg(long, value_name = "N")]
    partition_rows: Option<u64>,
    /// The rows in a block, which a query reads or skips whole [default: 1024]
    #[arg(long, value_name = "N")]
    block_rows: Option<u64>,
    /// Hold the coordinates as doubles in the partitions [default: as decimals where they are those, with every bit kept]
    #[arg(long, conflicts_with = "decimals")]
    doubles: bool,
    /// Round coordinates to N places (7 is about 1 cm), for a smaller store
    #[arg(long, value_name = "N")]
    decimals: Option<u8>,
    /// Add a WKB column, which makes the store GeoParquet
    #[arg(long)]
    geometry: bool,
    /// Publish no Delta log, by which other engines read the store
    #[arg(long)]
    no_delta: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl BuildArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = BuildOptions::default();
        options.sort = self.sort;
        options.overwrite = self.overwrite;
        options.append = self.append;
        options.batch_id = self.batch_id;
        options.replacing = self.replacing;
        options.force = self.force;
        options.max_rejects = self.max_rejects;
        options.bbox = self.bbox;
        options.no_time = self.no_time;
        options.conditions = self.conditions;
        options.drop_duplicates = self.drop_duplicates;
        options.partition_rows = self.partition_rows;
        options.block_rows = self.block_rows;
        options.decimals = self.decimals;
        options.doubles = self.doubles;
        options.geometry = self.geometry;
        options.no_delta = self.no_delta;
        options.read = self.reading.into_options();
        let summary = build(&self.inputs, &self.output, &options, runtime)?;
        let store = &summary.store;
        let remarks = [
            (store.unlocated_rows > 0).then(|| format!("; {} unlocated", grouped(store.unlocated_rows))),
            (summary.resumed_tasks > 0).then(|| format!("; {} resumed", counted(summary.resumed_tasks, "task"))),
            (summary.filtered_rows > 0 || !options.conditions.is_empty())
                .then(|| format!("; {} dropped by --where", grouped(summary.filtered_rows))),
            (summary.duplicate_rows > 0 || self.drop_duplicates)
                .then(|| format!("; {} dropped", counted(summary.duplicate_rows, "duplicate"))),
            (summary.cropped_rows > 0 || self.bbox.is_some())
                .then(|| format!("; {} dropped by --bbox", grouped(summary.cropped_rows))),
            (summary.excluded_rows > 0)
                .then(|| format!("; {} left out by standing deletions", counted(summary.excluded_rows, "row"))),
            self.decimals.map(|_| format!("; {} rounded by --decimals", grouped(summary.rounded_rows))),
            options.read.rejects.map(|_| format!("; {} rejected", counted(summary.rejected_lines, "line"))),
            (!options.replacing.is_empty())
                .then(|| format!("; {} replaced", counted(summary.replaced_rows, "old row"))),
            (summary.replaced_rows > 0).then(|| VACUUM_DUE.into()),
        ];
        let read = format!("{} from {}", counted(summary.added_rows, "row"), counted(summary.input_files, "file"));
        let done = match self.append && !summary.is_new_store {
            true => format!("appended {read} to {}: now {}", self.output.display(), counted(store.rows, "row")),
            false => format!("built {}: {read}", self.output.display()),
        };
        let layout = format!("{} ({}, sort {})", counted(store.partitions, "partition"), size(store.bytes), store.sort);
        let remarks: String = remarks.into_iter().flatten().collect();
        terminal.summary(&summary, &format!("{done} in {layout} in {:.2} s{remarks}", summary.seconds))
    }
}
