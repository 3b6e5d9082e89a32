//! `pointsieve nearest`

use std::path::PathBuf;

use clap::Args;

use super::query::WritingArgs;
use super::reading::ReadingArgs;
use super::{Outcome, Terminal};
use crate::words::{counted, grouped, size};
use crate::{Distance, NearestOptions, NearestSummary, Runtime, Store};

#[derive(Args)]
#[command(
    mut_arg("split", |split| split.hide(true)),
    mut_arg("columns", |columns| columns.help("The result's columns to keep [default: all]")),
    after_help = "Example:\n  pointsieve nearest hospitals --from schools.csv -k 3 --max-distance 50km -o nearest.parquet"
)]
pub struct NearestArgs {
    /// The store to search
    store: PathBuf,
    /// The points to search from: any file, folder or pattern that build reads; may be repeated
    #[arg(long, required = true, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// How many neighbours to find for each
    #[arg(short, value_name = "N", default_value_t = 1)]
    k: usize,
    /// Only neighbours within a distance, such as 500m or 10mi
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    max_distance: Option<Distance>,
    /// Only the stored points that meet a condition, such as "beds > 100"; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    #[command(flatten)]
    writing: WritingArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl NearestArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = NearestOptions::default();
        options.k = self.k;
        options.max_distance = self.max_distance;
        options.conditions = self.conditions;
        options.read = self.reading.into_options();
        let writing = self.writing.options(terminal)?;
        options.columns = self.writing.columns;
        options.order_by = self.writing.order_by;
        let summary = Store::open(self.store, runtime)?.nearest(&self.from, &options)?.write(&writing)?;
        terminal.summary(&summary, &describe(&summary))
    }
}

fn describe(summary: &NearestSummary) -> String {
    let NearestSummary { points_unmatched, seconds, .. } = *summary;
    let unmatched = (points_unmatched > 0).then(|| format!(" ({} found nothing)", grouped(points_unmatched)));
    let found = format!("{} for {}", counted(summary.rows, "row"), counted(summary.points, "point"));
    let opened = counted(summary.partitions_opened, "partition");
    let blocks = counted(summary.blocks_read, "block");
    let read = format!("{blocks} ({}, {})", counted(summary.rows_scanned, "row"), size(summary.bytes_read));
    format!("{found}{} in {seconds:.3} s; opened {opened}, read {read}", unmatched.unwrap_or_default())
}
