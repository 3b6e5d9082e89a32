//! `pointsieve map`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

use super::common::AreaArgs;
use super::{Outcome, Terminal};
use crate::words::{counted, grouped};
use crate::{BBox, MapOptions, Runtime};

#[derive(Args)]
#[command(
    after_help = "Example:\n  pointsieve map store -o store.png\n  pointsieve map store --polygons zcta.zip --id ZCTA5CE20 --only 10001 -o 10001.png\n  pointsieve map store --by 'h3(8)' --agg 'distinct(device)' -o devices.png"
)]
pub struct MapArgs {
    /// The store's folder
    store: PathBuf,
    /// The picture to write, as .png or .svg
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The words above the map
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Outline the partitions on a map of the density
    #[arg(long)]
    partitions: bool,
    /// Do not write the areas' ids in them
    #[arg(long)]
    no_labels: bool,
    /// The part of the world to show [default: where nearly all the rows are]
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true)]
    bbox: Option<BBox>,
    /// Only the points that meet a condition, such as "speed > 30"; those of one device are drawn as its track
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// The zone of times that are typed with no offset [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// The zone of the store's clocks that have none
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    input_timezone: Option<String>,
    /// Colour the areas by their rows; with no areas, draw the density from the points, however many they are
    #[arg(long)]
    count: bool,
    /// Colour the areas or cells by an aggregate, as in distinct(device) or median(speed)
    #[arg(long = "agg", value_name = "FUNCTION(EXPR)")]
    aggregates: Vec<String>,
    /// Colour them by an expression, as in "count / population as rate"
    #[arg(long, value_name = "EXPR as NAME", allow_hyphen_values = true)]
    add: Vec<String>,
    /// Give the points or the areas the columns of this table's row that has the same value in the column --on
    #[arg(long, value_name = "FILE", requires = "on")]
    join: Option<PathBuf>,
    /// The column that they share with the table to --join
    #[arg(long, value_name = "COLUMN", requires = "join")]
    on: Option<String>,
    /// Colour the cells of a grid
    #[arg(long, value_name = "h3(N)|geohash(N)")]
    by: Vec<String>,
    /// Leave out the areas or cells whose distinct, or else devices, or else count, is under N
    #[arg(long, value_name = "N")]
    suppress_below: Option<u64>,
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
        options.conditions = self.conditions;
        options.timezone = self.timezone;
        options.input_timezone = self.input_timezone;
        options.count = self.count;
        options.aggregates = self.aggregates;
        options.by = self.by;
        options.add = self.add;
        options.join = self.join;
        options.on = self.on;
        options.title = self.title;
        options.partitions = self.partitions;
        options.no_labels = self.no_labels;
        options.suppress_below = self.suppress_below;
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
