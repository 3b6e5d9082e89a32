//! Runs the builds and the queries against the clock.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::measurements::Measurements;
use super::questions::Question;
use super::report::{Preprocessing, Timing};
use super::{PointInput, agreement};
use crate::areas::{Areas, Polygons};
use crate::build::BuildOptions;
use crate::curve::Sort;
use crate::error::Result;
use crate::output::WriteOptions;
use crate::query::{Query, QueryOptions};
use crate::runtime::{Observer, Runtime, Unit};
use crate::storage::Location;

const RUNS: usize = 5;
/// A query that takes this many seconds varies little, so it is run fewer times.
const SLOW: f64 = 1.0;
const SLOW_RUNS: usize = 3;
/// A small input is cut finer than a build would cut it, or it would have no partitions to skip or to draw.
const SMALL_INPUT_ROWS: u64 = 16_000_000;
const SMALL_INPUT_PARTITIONS: u64 = 16;

/// Passes on a build's progress, but not its warnings, which the measurements has given.
struct Stopwatch {
    name: String,
    listener: Arc<dyn Observer>,
    merge_start: OnceLock<Instant>,
}

impl Observer for Stopwatch {
    fn stage(&self, name: &str, total: Option<u64>, unit: Unit) {
        if name == "sorting" {
            self.merge_start.get_or_init(Instant::now);
        }
        self.listener.stage(&format!("{}: {name}", self.name), total, unit);
    }

    fn advance(&self, units: u64) {
        self.listener.advance(units);
    }
}

pub fn build(
    name: &str,
    sort: Sort,
    points: &PointInput,
    store: &Path,
    measurements: &Measurements,
    runtime: &Runtime,
) -> Result<Preprocessing> {
    let listener = runtime.observer.clone();
    let stopwatch = Arc::new(Stopwatch { name: name.into(), listener, merge_start: OnceLock::new() });
    let partition_rows =
        (measurements.rows < SMALL_INPUT_ROWS).then(|| measurements.rows.div_ceil(SMALL_INPUT_PARTITIONS).max(500));
    let options = BuildOptions { sort, partition_rows, read: points.read.clone(), ..BuildOptions::default() };
    // With no folder of their own, the spills go inside the store, and so are removed with it whatever happens.
    let runtime = Runtime { observer: stopwatch.clone(), temp_dir: None, ..runtime.clone() };
    let start = Instant::now();
    crate::build::build(&points.paths, store, &options, &runtime)?;
    let build_seconds = start.elapsed().as_secs_f64();
    let first_pass = stopwatch.merge_start.get().map_or(build_seconds, |end| (*end - start).as_secs_f64());
    let key_seconds = measurements.key_seconds(sort, &runtime).min(first_pass);
    let sort_seconds = first_pass - key_seconds;
    let write_seconds = build_seconds - first_pass;
    Ok(Preprocessing { build_seconds, key_seconds, sort_seconds, write_seconds })
}

/// One strategy's queries.
pub struct Trials<'a> {
    pub source: &'a PointInput,
    pub refine: bool,
    pub folder: &'a Path,
    pub runtime: &'a Runtime,
}

impl Trials<'_> {
    pub fn run(&self, name: &str, questions: &[Question]) -> Result<Vec<Timing>> {
        self.runtime.observer.stage(&format!("{name}: querying"), Some((questions.len() * RUNS) as u64), Unit::Queries);
        questions.iter().map(|question| self.time(question)).collect()
    }

    fn time(&self, Question { polygons, file, condition }: &Question) -> Result<Timing> {
        let mut options =
            QueryOptions { refine: self.refine, read: self.source.read.clone(), ..QueryOptions::default() };
        options.conditions.extend(condition.clone());
        let result = Location::local(self.folder.join("result.parquet"));
        let quiet = self.runtime.silenced();
        let output = WriteOptions { path: Some(result.path().into()), no_geometry: true, ..WriteOptions::default() };

        let mut timing = Timing { polygons: *polygons, condition: condition.clone(), ..Timing::default() };
        let mut times = Vec::new();
        while times.len() < if times.iter().all(|&seconds| seconds > SLOW) { SLOW_RUNS } else { RUNS } {
            self.runtime.interrupt.check()?;
            let start = Instant::now();
            let areas = Areas::read(&Polygons::new(file), &quiet)?;
            let summary = Query::in_areas(&self.source.paths, &areas, &options, &quiet)?.write(&output)?;
            times.push(start.elapsed().as_secs_f64());
            timing.rows = summary.rows;
            timing.rows_scanned = summary.rows_scanned;
            timing.partitions_opened = summary.partitions_opened;
            if self.refine && timing.digest.is_none() {
                timing.digest = Some(agreement::digest(File::open(result.path()).map_err(result.failed("open"))?)?);
            }
            result.remove()?;
            self.runtime.observer.advance(1);
        }
        let runs = times.len();
        self.runtime.observer.advance((RUNS - runs) as u64);
        times.sort_by(f64::total_cmp);
        Ok(Timing { runs, seconds: times[runs / 2], least_seconds: times[0], most_seconds: times[runs - 1], ..timing })
    }
}
