//! `pointsieve bench`

use std::path::PathBuf;

use clap::Args;

use super::common::{AreaArgs, ReadingArgs};
use super::terminal::Terminal;
use crate::bench::{Report, Strategy, Timing, Workload, bench};
use crate::error::{Error, Result};
use crate::input::ReadOptions;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::words::{counted, grouped, size};

const DEFAULT_ROWS: u64 = 5_000_000;

/// Time the sorts against an unsorted baseline, on your files or on generated data
#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve bench pings.csv --polygons zcta.zip")]
pub struct BenchArgs {
    /// Files of points [default: generated traces and zones]
    #[arg(value_name = "INPUT", requires = "polygons")]
    inputs: Vec<PathBuf>,
    /// How many points to generate [default: 5000000]
    #[arg(long, value_name = "N", conflicts_with = "inputs", value_parser = clap::value_parser!(u64).range(1..))]
    rows: Option<u64>,
    /// Seeds the generated data and the choice of polygons
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    areas: AreaArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl BenchArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Result<()> {
        let read = ReadOptions::from(self.reading);
        for input in &self.inputs {
            if Location::new(input, runtime)?.kind()? == Some(Kind::Stream) {
                return Err(Error::usage("bench reads its input once for each sort, so it cannot take a pipe"));
            }
        }
        let workload = match self.areas.into_polygons(read.encoding.as_deref(), runtime)? {
            Some(_) if self.inputs.is_empty() => {
                return Err(Error::usage("--polygons needs files of points to go with it"));
            }
            Some(polygons) => {
                Workload::Files { inputs: self.inputs, read: Box::new(read), polygons: Box::new(polygons) }
            }
            None => Workload::Generated { rows: self.rows.unwrap_or(DEFAULT_ROWS) },
        };
        let report = bench(workload, self.seed, runtime)?;
        terminal.report(&report, &table(&report))
    }
}

fn table(report: &Report) -> Vec<String> {
    let row = |label: &str, cell: &dyn Fn(&Strategy) -> String| {
        format!(
            "{label:<18}{}",
            report.strategies.iter().map(|strategy| format!("{:>20}", cell(strategy))).collect::<String>()
        )
    };
    let mut lines = vec![
        format!(
            "{}, {}, {}",
            counted(report.rows, "point"),
            counted(report.polygons as u64, "polygon"),
            counted(report.threads as u64, "thread")
        ),
        String::new(),
        row("", &|strategy| strategy.name.clone()),
        row("build", &|strategy| format!("{:.2} s", strategy.build_seconds)),
        row("size", &|strategy| size(strategy.bytes)),
    ];
    let baseline = &report.strategies[0].queries;
    let sections: [(&str, &dyn Fn(&Timing, &Timing) -> String); 3] = [
        ("query time (speed-up)", &|timing, baseline| {
            format!("{:.1} ms ({:.1}x)", timing.seconds * 1e3, baseline.seconds / timing.seconds)
        }),
        ("rows scanned", &|timing, _| grouped(timing.rows_scanned)),
        ("rows returned", &|timing, _| grouped(timing.rows)),
    ];
    for (title, cell) in sections {
        lines.extend([String::new(), title.into()]);
        for (set, baseline) in baseline.iter().enumerate() {
            lines.push(row(&format!("  {}", counted(baseline.polygons as u64, "polygon")), &|strategy| {
                cell(&strategy.queries[set], baseline)
            }));
        }
    }
    lines
}
