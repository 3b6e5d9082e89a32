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
struct InfoReport<B> {
    #[serde(flatten)]
    info: StoreInfo,
    balance: B,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<String>>,
}

impl InfoArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Result<()> {
        let store = Store::open(&self.store, runtime)?;
        let info = store.info();
        let balance = store.balance()?;
        let files = self.files.then(|| store.files()).transpose()?;
        let evenness = balance.as_ref().map(|balance| {
            let rows = &balance.rows;
            let bytes = &balance.bytes;
            format!(
                "{} to {} rows and {} to {} over {}; the largest has {:.2} times the mean rows",
                grouped(rows.least),
                grouped(rows.most),
                size(bytes.least),
                size(bytes.most),
                counted(balance.partitions, "partition"),
                rows.most as f64 / rows.mean,
            )
        });
        let lines = files.clone().unwrap_or_else(|| describe(&info, evenness));
        terminal.report(&InfoReport { info, balance, files }, &lines)
    }
}

fn appended(info: &StoreInfo) -> String {
    if info.sets <= 1 {
        return "nothing awaits compaction".into();
    }
    format!(
        "{} ({}, {:.1}% of the rows) in {}, awaiting pointsieve compact",
        counted(info.appended_rows, "row"),
        size(info.appended_bytes),
        100.0 * info.appended_rows as f64 / info.rows.max(1) as f64,
        counted(info.sets - 1, "set"),
    )
}

fn describe(info: &StoreInfo, balance: Option<String>) -> Vec<String> {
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
    facts.extend(balance.map(|balance| ("balance", balance)));
    facts.push(("appended", appended(info)));
    let columns = info.columns.iter().map(|column| format!("{}: {}", column.name, column.data_type));
    facts.extend(["columns"].into_iter().chain(std::iter::repeat("")).zip(columns));
    facts.into_iter().map(|(label, value)| format!("{label:<11}{value}")).collect()
}
