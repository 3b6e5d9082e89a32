//! `pointsieve exclusions`

use std::path::PathBuf;

use clap::Args;

use super::{Outcome, Terminal};
use crate::words::counted;
use crate::{Exclusion, ExclusionsOptions, Runtime, exclusions};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  pointsieve exclusions store\n  pointsieve exclusions store --lift 'device in @opted-in.txt'"
)]
pub struct ExclusionsArgs {
    /// The store's folder
    store: PathBuf,
    /// Let some deleted devices in again, or lift one rule, by its condition or its number
    #[arg(long, value_name = "CONDITION", conflicts_with = "clear")]
    lift: Option<String>,
    /// Lift all the rules
    #[arg(long)]
    clear: bool,
    /// The encoding of a list that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", requires = "lift")]
    encoding: Option<String>,
}

impl ExclusionsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = ExclusionsOptions::default();
        options.lift = self.lift;
        options.clear = self.clear;
        options.encoding = self.encoding;
        let report = exclusions(&self.store, &options, runtime)?;
        let line = |Exclusion { number, keeps, rows, .. }: &Exclusion| {
            format!("{number:>3}  {:<10}  {rows}", if *keeps { "keeps only" } else { "leaves out" })
        };
        let lifted = [(report.lifted_rules, "rule"), (report.lifted_devices, "device")];
        let lifted = lifted
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| format!("lifted {}", counted(count, noun)));
        let mut lines: Vec<_> = lifted.chain(report.rules.iter().map(line)).collect();
        lines.extend(report.rules.is_empty().then(|| "no rules: every row of a delivery is taken".into()));
        terminal.report(&report, &lines)
    }
}
