//! `pointsieve tiles`

use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::terminal::Terminal;
use crate::words::{counted, grouped};
use crate::{Distance, Runtime, TilesOptions, TilesSummary, tiles};

/// Cut a store into tiles of equal row count, each with a halo, for neighbourhood rules of your own
#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve tiles store -o tiles --max-rows 1000000 --halo 500m")]
pub struct TilesArgs {
    /// The store
    store: PathBuf,
    /// The folder to write, or to finish: DIR/tile=NNNNN/points.parquet and DIR/_tiles.geojson
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The most points in a tile, not counting its halo
    #[arg(long, value_name = "N", required_unless_present = "like")]
    max_rows: Option<u64>,
    /// Add the points within a distance of each tile, such as 500m, with in_tile false
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    halo: Option<Distance>,
    /// Use the outlines of earlier tiles, so that runs compare tile by tile
    #[arg(long, value_name = "DIR")]
    like: Option<PathBuf>,
    /// Add no geometry column
    #[arg(long)]
    no_geometry: bool,
}

impl TilesArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = TilesOptions::default();
        options.max_rows = self.max_rows;
        options.halo = self.halo;
        options.like = self.like;
        options.no_geometry = self.no_geometry;
        let summary = tiles(self.store, self.output, &options, runtime)?;
        terminal.summary(&summary, &describe(&summary))
    }
}

fn describe(summary: &TilesSummary) -> String {
    format!(
        "{} in {} ({} written) in {:.3} s; imbalance {:.2} (the largest has {}); the halo cost {} ({:.1}%)",
        counted(summary.rows, "point"),
        counted(summary.tiles, "tile"),
        grouped(summary.tiles_written),
        summary.seconds,
        summary.imbalance,
        grouped(summary.largest_rows),
        counted(summary.halo_rows, "extra row"),
        100.0 * summary.halo_rows as f64 / summary.rows.max(1) as f64,
    )
}
