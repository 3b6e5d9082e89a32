//! `pointsieve bench`

use std::path::PathBuf;

use clap::Args;

use super::common::AreaArgs;
use super::reading::ReadingArgs;
use super::{Outcome, Terminal};
use crate::{BenchOptions, Runtime};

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
    super::parse_share(text)
        .ok()
        .filter(|&share| share > 0.0)
        .ok_or("give a fraction above 0 and up to 1, as in 0.01 or 1%")
}

impl BenchArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = BenchOptions::default();
        options.read = self.reading.into_options();
        options.polygons = self.areas.into_polygons(options.read.encoding.clone(), runtime)?;
        options.inputs = self.inputs;
        options.rows = self.rows;
        options.seed = self.seed;
        options.sample = self.sample;
        options.report = self.report;
        crate::bench(&options, runtime, |report| terminal.report(report, &report.lines()))?
    }
}
