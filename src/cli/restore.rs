//! `pointsieve restore`

use std::path::PathBuf;

use clap::Args;

use super::{Outcome, Terminal};
use crate::words::{counted, grouped};
use crate::{Runtime, restore};

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve history store\n  pointsieve restore store 41")]
pub struct RestoreArgs {
    /// The store's folder
    store: PathBuf,
    /// Its number in pointsieve history
    #[arg(value_name = "VERSION")]
    number: u64,
}

impl RestoreArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let summary = restore(&self.store, self.number, runtime)?;
        let rows = format!("{}, where there were {}", counted(summary.store.rows, "row"), grouped(summary.rows_before));
        let undone = match summary.undid_standing_deletions {
            true => "; the standing deletions made since are undone too, so repeat any that are to hold",
            false => "",
        };
        terminal.summary(&summary, &format!("restored version {}: {rows}{undone}", self.number))
    }
}
