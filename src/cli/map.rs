//! `pointsieve map`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

use super::common::AreaArgs;
use super::{Outcome, Terminal};
use crate::words::{counted, grouped};
use crate::{BBox, MapOptions, Runtime};

/// Draw a store's density and partitions, or what a query of it reads and keeps
#[derive(Args)]
#[command(
    after_help = "Example:\n  pointsieve map store -o store.png\n  pointsieve map store --polygons zcta.zip --id ZCTA5CE20 --only 10001 -o 10001.png"
)]
pub struct MapArgs {
    /// The store's folder
    store: PathBuf,
    /// The picture to write
    #[arg(long, short, value_name = "FILE.png")]
    output: PathBuf,
    /// The part of the world to show [default: where nearly all the rows are]
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true, conflicts_with = "polygons")]
    bbox: Option<BBox>,
    /// The encoding of polygons whose text is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", requires = "polygons")]
    encoding: Option<String>,
    #[command(flatten)]
    areas: AreaArgs,
}

impl MapArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let start = Instant::now();
        let mut options = MapOptions::default();
        options.bbox = self.bbox;
        options.polygons = self.areas.into_polygons(self.encoding, runtime)?;
        let summary = crate::map(&self.store, &self.output, &options, runtime)?;
        let fates = summary.rows_kept.zip(summary.rows_dropped).map_or(String::new(), |(kept, dropped)| {
            let blocks = counted(summary.blocks_read, "block");
            format!("; read {blocks}, kept {}, dropped {}", counted(kept, "point"), grouped(dropped))
        });
        let sentence = format!("drew {} in {:.2} s{fates}", self.output.display(), start.elapsed().as_secs_f64());
        terminal.summary(&summary, &sentence)
    }
}
