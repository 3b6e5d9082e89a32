//! `pointsieve info`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Map, Value};

use super::reading::ReadingArgs;
use super::{Outcome, Terminal};
use crate::{ErrorKind, Query, QueryOptions, Runtime, Store};

#[derive(Args)]
#[command(after_help = "Examples:\n  pointsieve info pings.csv\n  pointsieve info store")]
pub struct InfoArgs {
    /// A store; or raw files, which are scanned whole
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Read a store's rows even if they are many [default: up to 50 million on a disk, and a million in a bucket]
    #[arg(long, conflicts_with = "files")]
    scan: bool,
    /// List the Parquet files that make up the store
    #[arg(long)]
    files: bool,
    #[command(flatten)]
    reading: ReadingArgs,
}

fn fields(report: &impl Serialize) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(&serde_json::to_string(report)?)
}

impl InfoArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = QueryOptions::default();
        options.read = self.reading.into_options();
        let query = Query::new(&self.sources, &options, runtime)?;
        if !query.is_on_store() && !self.files {
            let contents = query.contents()?;
            return terminal.report(&contents, &contents.lines());
        }
        let store = Store::open(&self.sources[0], runtime)?;
        let description = store.describe()?;
        let (mut report, mut lines) = (fields(&description)?, description.lines());
        if self.files {
            lines = store.files()?;
            report.insert("files".into(), lines.clone().into());
            return terminal.report(&report, &lines);
        }
        match (self.scan || description.is_quick_to_read()).then(|| query.contents()) {
            None => runtime
                .observer
                .note("for the devices, and each column's nulls and range, give ‹scan›, which reads every row"),
            Some(Err(error)) if error.kind() == ErrorKind::Damaged && !self.scan => {
                runtime.observer.warn(&error.to_string())
            }
            Some(contents) => {
                let contents = contents?;
                report.extend(fields(&contents)?);
                // From the period on, the rows tell more than the index.
                let is_known = |line: &String| !line.starts_with("period") && !line.starts_with("columns");
                lines = lines
                    .into_iter()
                    .take_while(is_known)
                    .chain(contents.lines().into_iter().skip_while(is_known))
                    .collect();
            }
        }
        terminal.report(&report, &lines.iter().map(|line| terminal.with_flags(line)).collect::<Vec<_>>())
    }
}
