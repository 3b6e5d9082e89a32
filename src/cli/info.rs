//! `pointsieve info`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::terminal::Terminal;
use crate::error::Result;
use crate::geometry::Bounds;
use crate::runtime::Runtime;
use crate::store::{Size, Store, StoreInfo};
use crate::words::{counted, grouped, size};

/// Describe a store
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
struct Report {
    #[serde(flatten)]
    info: StoreInfo,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<String>>,
}

impl InfoArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Result<()> {
        let store = Store::open(&self.store, runtime)?;
        let report = Report { info: store.info(), files: self.files.then(|| store.files()).transpose()? };
        terminal.report(&report, &report.files.clone().unwrap_or_else(|| describe(&report.info)))
    }
}

fn describe(info: &StoreInfo) -> Vec<String> {
    let rounded = info.decimals.map_or(String::new(), |decimals| format!(", rounded to {decimals} decimals"));
    let mut facts = vec![
        ("rows", format!("{} ({} unlocated)", grouped(info.rows), grouped(info.unlocated_rows))),
        ("extent", Bounds::from(info.bbox).to_string()),
        ("position", format!("{}, {}{rounded}", info.longitude, info.latitude)),
        ("sort", info.sort.to_string()),
        ("size", format!("{} in {}", size(info.bytes), counted(info.partitions, "partition"))),
        (
            "format",
            format!("version {}, {}", info.format_version, if info.geometry { "GeoParquet" } else { "Parquet" }),
        ),
    ];
    let sized = |Size { rows, set_by }: &Size| format!("up to {}, set by {set_by}", counted(*rows, "row"));
    facts.extend(info.sizes.iter().flat_map(|sizes| {
        [("block", sized(&sizes.block)), ("row group", sized(&sizes.row_group)), ("partition", sized(&sizes.partition))]
    }));
    let columns = info.columns.iter().map(|column| format!("{}: {}", column.name, column.data_type));
    facts.extend(["columns"].into_iter().chain(std::iter::repeat("")).zip(columns));
    facts.into_iter().map(|(label, value)| format!("{label:<11}{value}")).collect()
}
