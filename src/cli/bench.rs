//! `pointsieve bench`

use std::path::PathBuf;

use clap::Args;

use super::common::{AreaArgs, ReadingArgs};
use super::terminal::Terminal;
use crate::bench::{Report, Table, Workload, bench, page, tables};
use crate::error::{Error, Result};
use crate::input::ReadOptions;
use crate::runtime::Runtime;

const DEFAULT_ROWS: u64 = 10_000_000;
const LABEL_WIDTH: usize = 19;
const CELL_WIDTH: usize = 11;

/// Time the sorts against an unsorted baseline, on your files or on generated data
#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve bench pings.csv --polygons zcta.zip --report bench.html")]
pub struct BenchArgs {
    /// Files of points [default: generated traces and zones]
    #[arg(value_name = "INPUT", requires = "polygons")]
    inputs: Vec<PathBuf>,
    /// How many points to generate [default: 10000000]
    #[arg(long, value_name = "N", conflicts_with = "inputs", value_parser = clap::value_parser!(u64).range(1..))]
    rows: Option<u64>,
    /// Seeds the generated data, the sample and the choice of polygons
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Time only a random fraction of the rows, such as 0.01
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    sample: Option<f64>,
    /// Also write the findings as one web page, with charts
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    areas: AreaArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let fraction = number.parse().ok().map(|number: f64| number / whole);
    fraction
        .filter(|&fraction| fraction > 0.0 && fraction <= 1.0)
        .ok_or("give a fraction above 0 and up to 1, as in 0.01 or 1%")
}

impl BenchArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Result<()> {
        let read = ReadOptions::from(self.reading);
        let workload = match self.areas.into_polygons(read.encoding.as_deref(), runtime)? {
            Some(_) if self.inputs.is_empty() => {
                return Err(Error::usage("--polygons needs files of points to go with it"));
            }
            Some(polygons) => {
                Workload::Files { inputs: self.inputs, read: Box::new(read), polygons: Box::new(polygons) }
            }
            None => Workload::Generated { rows: self.rows.unwrap_or(DEFAULT_ROWS) },
        };
        let file =
            self.report.map(|path| super::map::create(&path, &["html", "htm"], "--report", runtime)).transpose()?;
        let report = bench(workload, self.seed, self.sample, runtime)?;
        let saved = file.map_or(Ok(()), |mut file| file.put(page(&report)?.as_bytes()).and_then(|()| file.publish()));
        // The figures may have taken hours, so a failure to give them one way does not stop the other.
        saved.and(terminal.report(&report, &describe(&report)))
    }
}

fn describe(report: &Report) -> Vec<String> {
    let mut lines = vec![report.subject(), String::new()];
    for Table { title, rows } in tables(report) {
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        lines.push(title.into());
        for row in &rows {
            let cells = (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column).max(CELL_WIDTH)));
            lines.push(format!("  {:<LABEL_WIDTH$}{}", row[0], cells.collect::<String>()));
        }
        lines.push(String::new());
    }
    lines.push(report.recommendation.clone());
    lines
}
