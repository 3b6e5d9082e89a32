//! `pointsieve query`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Instant;

use clap::{ArgGroup, Args};

use super::common::AreaArgs;
use super::reading::ReadingArgs;
use super::{Outcome, Terminal};
use crate::words::{counted, grouped, size};
use crate::{
    Areas, BBox, Distance, Error, Format, Query, QueryOptions, QuerySummary, Region, Result, Runtime, Unmatched,
    WriteOptions,
};

#[derive(Args)]
#[command(
    group(ArgGroup::new("region").args(["polygons", "bbox", "unlocated"])),
    after_help = "Examples:\n  pointsieve query store --polygons zcta.zip --id ZCTA5CE20 --only 10001,10002 -o result.parquet\n  pointsieve query store --features roads.geojson --within 500m --id name --count\n  pointsieve query store --polygons zcta.zip --id ZCTA5CE20 --agg 'distinct(device)' --by 'day(time)' --timezone America/New_York"
)]
pub struct QueryArgs {
    /// The rows with no usable position, in place of --polygons
    #[arg(long)]
    unlocated: bool,
    /// Match by the polygons' bounding boxes alone: never fewer rows, about twice as many
    #[arg(long)]
    no_refine: bool,
    #[command(flatten)]
    matching: MatchingArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Args)]
pub struct MatchingArgs {
    /// Give each point only the first id that holds it, so that counts add up
    #[arg(long)]
    first: bool,
    /// Return every point, with a null id where nothing holds it
    #[arg(long, conflicts_with = "invert")]
    keep_unmatched: bool,
    /// Return only the points that nothing holds
    #[arg(long)]
    invert: bool,
}

#[derive(Args)]
struct CountingArgs {
    /// Count the result's rows: for each area, with --id, and for each key of --by
    #[arg(long)]
    count: bool,
    /// Also give an aggregate: count, distinct, sum, mean, min, max, median or percentile, as in distinct(device) or
    /// "percentile(speed, 0.9) as fast"; may be repeated
    #[arg(long = "agg", value_name = "FUNCTION(EXPR)")]
    aggregates: Vec<String>,
    /// Give each row of a count the outline of its area or cell, ready for a map
    #[arg(long)]
    polygon_geometry: bool,
    /// Count by a column or an expression, such as day(time), hour_of_day(time), h3(8) or "floor(speed / 10) as band";
    /// may be repeated
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    by: Vec<String>,
    /// Leave out the groups whose first distinct, or else devices, or else count, is under N
    #[arg(long, value_name = "N")]
    suppress_below: Option<u64>,
}

#[derive(Args)]
#[command(mut_arg("polygons", |polygons| polygons.visible_alias("features")))]
pub struct SelectionArgs {
    /// A store; or raw files, which are scanned whole, and with no areas need no position
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// The points in a box, in place of --polygons
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true)]
    bbox: Option<BBox>,
    /// Also the points within a distance, such as 500m or 1mi, of the features, which may then be points or lines
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    within: Option<Distance>,
    /// Only the points that meet a condition, such as "mag > 3 and kind in (a, b)"; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// The zone of keys, of the result's times, and of those that are typed with no offset, such as America/New_York [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// Give each point the columns of this table's row that has the same value in the column --on
    #[arg(long, value_name = "FILE", requires = "on")]
    join: Option<PathBuf>,
    /// The column that the points, or the areas, share with the table to --join
    #[arg(long, value_name = "COLUMN", requires = "join")]
    on: Option<String>,
    /// Add a column to the result, as in "count / population as rate"; may be repeated
    #[arg(long, value_name = "EXPR as NAME", allow_hyphen_values = true)]
    add: Vec<String>,
    /// Only the result's rows that meet a condition, after any aggregate and --add; may be repeated
    #[arg(long, value_name = "CONDITION")]
    having: Vec<String>,
    /// Keep the first N rows, by --order-by, for each value of the column --per
    #[arg(long, value_name = "N")]
    top: Option<u64>,
    /// The column for whose values the --top rows are kept
    #[arg(long, value_name = "COLUMN")]
    per: Option<String>,
    /// Give only the first N rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Read an earlier version of the store, by its number in pointsieve history
    #[arg(long, value_name = "N")]
    at_version: Option<u64>,
    /// Say what the query would read and could return, without reading any points
    #[arg(long)]
    explain: bool,
    #[arg(skip)]
    unlocated: bool,
    #[command(flatten)]
    counting: CountingArgs,
    #[command(flatten)]
    areas: AreaArgs,
    #[command(flatten)]
    writing: WritingArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Writing results")]
pub struct WritingArgs {
    /// The file to write [default: CSV on standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// csv, parquet, arrow, geojson, gpkg or xlsx [default: by the extension of -o]
    #[arg(long)]
    format: Option<Format>,
    /// The points' columns to keep [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Sort the rows by these columns or expressions, each perhaps followed by "desc"
    #[arg(long, value_name = "A,B")]
    pub order_by: Vec<String>,
    /// Add no geometry column to Parquet or Arrow
    #[arg(long)]
    no_geometry: bool,
    /// Make -o a folder, with one file for each id
    #[arg(long)]
    split: bool,
    /// Write CSV that Excel opens with accents intact and no text run as a formula
    #[arg(long)]
    spreadsheet: bool,
}

impl WritingArgs {
    /// Results that go to a terminal must be text, with no progress bar among them.
    pub fn options(&self, terminal: &Terminal) -> Result<WriteOptions> {
        let mut options = WriteOptions::default();
        options.path = self.output.clone();
        options.format = self.format;
        options.no_geometry = self.no_geometry;
        options.split = self.split;
        options.spreadsheet = self.spreadsheet;
        let format = options.check()?;
        if options.file().is_none() && std::io::stdout().is_terminal() {
            if !format.is_text() {
                return Err(Error::Usage("that format is not for a terminal; give -o FILE, or a pipe".into()));
            }
            terminal.end_progress();
        }
        Ok(options)
    }
}

impl MatchingArgs {
    pub fn into_options(self) -> QueryOptions {
        let mut options = QueryOptions::default();
        options.first = self.first;
        options.unmatched = match (self.keep_unmatched, self.invert) {
            (true, _) => Unmatched::Keep,
            (_, true) => Unmatched::Only,
            _ => Unmatched::Drop,
        };
        options
    }
}

impl QueryArgs {
    pub fn run(mut self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = self.matching.into_options();
        options.refine = !self.no_refine;
        self.selection.unlocated = self.unlocated;
        self.selection.run(options, "row", runtime, terminal)
    }
}

impl SelectionArgs {
    /// `noun` is what the summary counts.
    pub fn run(self, mut options: QueryOptions, noun: &str, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let start = Instant::now();
        options.read = self.reading.into_options();
        let polygons = self.areas.into_polygons(options.read.encoding.clone(), runtime)?;
        let otherwise = if self.unlocated { Region::Unlocated } else { Region::Everywhere };
        let region = polygons.map(Region::Polygons).or(self.bbox.map(Region::BBox)).unwrap_or(otherwise);
        options.count = self.counting.count;
        options.aggregates = self.counting.aggregates;
        options.by = self.counting.by;
        options.suppress_below = self.counting.suppress_below;
        options.polygon_geometry = self.counting.polygon_geometry;
        options.join = self.join;
        options.on = self.on;
        options.add = self.add;
        options.having = self.having;
        options.top = self.top;
        options.per = self.per;
        options.conditions = self.conditions;
        options.timezone = self.timezone;
        options.limit = self.limit;
        options.at_version = self.at_version;
        let writing = self.writing.options(terminal)?;
        options.columns = self.writing.columns;
        options.order_by = self.writing.order_by;
        options.check(&region)?;
        // The process ends sooner than many polygons are freed.
        let areas = std::mem::ManuallyDrop::new(Areas::new(&region, self.within, runtime)?);
        let query = Query::in_areas(&self.sources, &areas, &options, runtime)?;
        if self.explain {
            let mut explanation = query.explain(&writing)?;
            explanation.summary.seconds = start.elapsed().as_secs_f64();
            terminal.report(&explanation, &explanation.lines())?;
            let QuerySummary { seconds, bytes_read, .. } = explanation.summary;
            let sentence = format!("planned in {seconds:.3} s from {} of index; read no points", size(bytes_read));
            return terminal.summary(&explanation.summary, &sentence);
        }
        let mut summary = query.write(&writing)?;
        summary.seconds = start.elapsed().as_secs_f64();
        terminal.summary(&summary, &describe(&summary, noun, query.is_on_store()))
    }
}

fn describe(summary: &QuerySummary, noun: &str, is_store: bool) -> String {
    let QuerySummary { rows, rows_scanned, source_rows, partitions_opened, source_partitions, .. } = *summary;
    let volume = format!("({}, {})", counted(rows_scanned, "row"), size(summary.bytes_read));
    let read = if is_store {
        let opened = format!("{} of {}", grouped(partitions_opened), counted(source_partitions, "partition"));
        let skipped = counted(source_rows - rows_scanned, "row");
        format!("opened {opened}, read {} {volume}, skipped {skipped}", counted(summary.blocks_read, "block"))
    } else {
        let skipped =
            (source_rows > rows_scanned).then(|| format!(", skipped {}", counted(source_rows - rows_scanned, "row")));
        format!("scanned {} {volume}{}", counted(source_partitions, "file"), skipped.unwrap_or_default())
    };
    let features = match (summary.features, summary.features_sharing_ids) {
        (0, _) => String::new(),
        (features, 0) => format!(" for {}", counted(features, "feature")),
        (features, sharing) => format!(" for {} ({} share an id)", counted(features, "feature"), grouped(sharing)),
    };
    let points = summary.points.map_or(String::new(), |points| format!(" of {}", counted(points, "point")));
    format!("{}{points}{features} in {:.3} s; {read}", counted(rows, noun), summary.seconds)
}
