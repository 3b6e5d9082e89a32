//! `pointsieve tiles`

use std::path::PathBuf;

use clap::Args;

use super::{Outcome, Terminal};
use crate::words::{counted, grouped};
use crate::{Distance, Runtime, TilesOptions, TilesSummary, tiles};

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
    let TilesSummary { rows, seconds, imbalance, halo_rows, .. } = *summary;
    let tiles = format!("{} ({} written)", counted(summary.tiles, "tile"), grouped(summary.tiles_written));
    let balance = format!("imbalance {imbalance:.2} (the largest has {})", grouped(summary.largest_rows));
    let halo = format!("{} ({:.1}%)", counted(halo_rows, "extra row"), 100.0 * halo_rows as f64 / rows.max(1) as f64);
    format!("{} in {tiles} in {seconds:.3} s; {balance}; the halo cost {halo}", counted(rows, "point"))
}
