//! `pointsieve verify`, `compact` and `vacuum`

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::{Outcome, Terminal};
use crate::words::{counted, size};
use crate::{CompactOptions, Damage, Runtime, VacuumOptions, VerifyOptions, compact, vacuum, verify};

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve verify s3://bucket/store")]
pub struct VerifyArgs {
    /// The store's folder
    store: PathBuf,
    /// Commit again what lost manifests had, and bring the Delta log up to date
    #[arg(long)]
    repair: bool,
}

impl VerifyArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = VerifyOptions::default();
        options.repair = self.repair;
        let verdict = verify(&self.store, &options, runtime)?;
        let mut lines: Vec<_> =
            verdict.damaged.iter().map(|Damage { file, problem, .. }| format!("{file}: {problem}")).collect();
        lines.extend(
            (verdict.adopted_sets > 0).then(|| format!("adopted {}", counted(verdict.adopted_sets, "segment"))),
        );
        let sound = format!("{} in {}", counted(verdict.rows, "row"), counted(verdict.partitions, "partition"));
        lines.push(if verdict.ok { format!("ok: {sound}") } else { format!("still sound: {sound}") });
        terminal.report(&verdict, &lines)?;
        Ok(verdict.require_ok(self.store.display())?)
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve compact store && pointsieve vacuum store")]
pub struct CompactArgs {
    /// The store's folder
    store: PathBuf,
    /// Merge all the segments, which rewrites the whole store
    #[arg(long)]
    full: bool,
}

impl CompactArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = CompactOptions::default();
        options.full = self.full;
        let summary = compact(&self.store, &options, runtime)?;
        let rows = counted(summary.merged_rows, "row");
        let sentence = match summary.merged_sets {
            0 if summary.store.sets <= 1 => "nothing to merge: the store is one segment already".into(),
            0 => "no segments of one week are small enough to merge; --full merges all".into(),
            segments => {
                format!(
                    "merged {segments} segments ({rows}) in {:.2} s; their old files stay until a vacuum",
                    summary.seconds
                )
            }
        };
        terminal.summary(&summary, &sentence)
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve vacuum store --older-than 2d")]
pub struct VacuumArgs {
    /// The store's folder
    store: PathBuf,
    /// Spare what a query or a killed build may have used within this time: 0s, 30m, 1h, 7d
    #[arg(long, value_name = "AGE", default_value = "1h", value_parser = parse_age)]
    older_than: Duration,
}

impl VacuumArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = VacuumOptions::default();
        options.older_than = self.older_than;
        let summary = vacuum(&self.store, &options, runtime)?;
        let kept = match summary.kept_files {
            0 => String::new(),
            files => format!("; kept {} for --older-than or a writer at work", counted(files, "file")),
        };
        let removed = format!("{} ({})", counted(summary.removed_files, "file"), size(summary.removed_bytes));
        let due = if summary.vacuum_due {
            "; deleted rows are still there, so vacuum again later, or with --older-than 0s"
        } else {
            ""
        };
        terminal.summary(&summary, &format!("removed {removed}{kept}{due}"))
    }
}

pub fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match unit {
        "" if number == "0" => Some(0.0),
        "s" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86_400.0),
        _ => None,
    };
    let number = number.trim().parse::<f64>().ok();
    let age = number.zip(seconds).and_then(|(number, seconds)| Duration::try_from_secs_f64(number * seconds).ok());
    age.ok_or("give a number and a unit, as in 0s, 30m, 1.5h or 7d; the units are s, m, h and d")
}
