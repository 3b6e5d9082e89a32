//! `pointsieve map`

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;

use super::common::AreaArgs;
use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::geometry::BBox;
use crate::output::map::{MapSummary, Picture, overview, sieve};
use crate::query::{Query, QueryOptions, Region};
use crate::runtime::Runtime;
use crate::storage::{Location, Writer};
use crate::store::Store;
use crate::words::{counted, grouped};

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
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Result<()> {
        let start = Instant::now();
        let window = match self.bbox.map(BBox::parts).as_deref() {
            None => None,
            Some(&[window]) => Some(window),
            Some(_) => {
                return Err(Error::usage("a map cannot cross the antimeridian; give --bbox a west below its east"));
            }
        };
        let mut file = create(&self.output, &["png"], "-o", runtime)?;
        let store = Store::open(&self.store, runtime)?;
        let bytes_read = |store: &Store| store.traffic.bytes() + store.opening_traffic.0;
        let (Picture { png, summary }, bytes_read) =
            match self.areas.into_polygons(self.encoding.as_deref(), runtime)? {
                None => (overview(&store, window, runtime)?, bytes_read(&store)),
                Some(polygons) => {
                    let mut options = QueryOptions::new(Region::Polygons(polygons));
                    options.read.encoding = self.encoding;
                    let query = Query::new(&[&self.store], &options, runtime)?;
                    (sieve(&query)?, bytes_read(query.require_store()?))
                }
            };
        file.put(&png)?;
        file.publish()?;

        let fates = summary.rows_kept.zip(summary.rows_dropped).map_or(String::new(), |(kept, dropped)| {
            let blocks = counted(summary.blocks_read, "block");
            format!("; read {blocks}, kept {}, dropped {}", counted(kept, "point"), grouped(dropped))
        });
        let sentence = format!("drew {} in {:.2} s{fates}", self.output.display(), start.elapsed().as_secs_f64());
        terminal.summary(&MapSummary { bytes_read, ..summary }, &sentence)
    }
}

/// Begins a picture or page before the work, so that a bad path fails at once. Insisting on
/// the extension keeps a slip of the shell from replacing an input.
pub fn create(path: &Path, extensions: &[&str], flag: &str, runtime: &Runtime) -> Result<Writer> {
    if !path.extension().is_some_and(|given| extensions.iter().any(|known| given.eq_ignore_ascii_case(known))) {
        return Err(Error::usage(format!("{flag} must end in .{}, which {} does not", extensions[0], path.display())));
    }
    Location::new(path, runtime)?.create()
}
