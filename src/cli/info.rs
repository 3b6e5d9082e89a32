//! `pointsieve info`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::{Outcome, Terminal};
use crate::{Runtime, Store, StoreDescription};

/// Describe a store: its rows, sizes, balance and columns
#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve info store")]
pub struct InfoArgs {
    /// The store's folder
    store: PathBuf,
    /// List the Parquet files that make up the store
    #[arg(long)]
    files: bool,
}

#[derive(Serialize)]
struct InfoReport {
    #[serde(flatten)]
    description: StoreDescription,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<String>>,
}

impl InfoArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let store = Store::open(&self.store, runtime)?;
        let description = store.describe()?;
        let files = self.files.then(|| store.files()).transpose()?;
        let lines = files.clone().unwrap_or_else(|| description.lines());
        terminal.report(&InfoReport { description, files }, &lines)
    }
}
