//! `pointsieve history`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Outcome, Terminal};
use crate::words::grouped;
use crate::{Runtime, Store};

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve history store")]
pub struct HistoryArgs {
    /// The store's folder
    store: PathBuf,
}

impl HistoryArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let commits = Store::open(&self.store, runtime)?.history()?;
        let line = |[version, time, kind, added, removed, rows]: [&str; 6]| {
            format!("{version:>7}  {time:<20}  {kind:<9}  {added:>15}  {removed:>15}  {rows:>17}")
        };
        let mut lines = vec![line(["version", "time", "kind", "added", "removed", "rows"])];
        for commit in &commits {
            let spelled = json!(commit);
            let [time, kind] = ["time", "kind"].map(|name| spelled[name].as_str().unwrap_or_default());
            let [added, removed, rows] = [commit.rows_added, commit.rows_removed, commit.rows].map(grouped);
            lines.push(line([&commit.version.to_string(), time, kind, &added, &removed, &rows]));
        }
        terminal.report(&json!({ "commits": commits }), &lines)
    }
}
