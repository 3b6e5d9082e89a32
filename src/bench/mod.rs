//! Times each way of sorting against not sorting, on the same points and polygons.

mod workload;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use crate::build::{BuildOptions, build};
use crate::curve::Sort;
use crate::error::{Error, Result};
use crate::input::ReadOptions;
use crate::output::WriteOptions;
use crate::query::{Polygons, Query, QueryOptions, QuerySummary, Region};
use crate::runtime::{Runtime, Silence, Unit};
use crate::store::Store;
use crate::words::counted;

const SET_SIZES: [usize; 5] = [1, 10, 100, 1_000, 10_000];
const REPEATS: usize = 3;
/// The sort, and whether queries refine. The first is the baseline.
const STRATEGIES: [(Sort, bool); 4] =
    [(Sort::None, true), (Sort::Geohash, true), (Sort::Geohash, false), (Sort::Hilbert, true)];

pub enum Workload {
    Files { inputs: Vec<PathBuf>, read: Box<ReadOptions>, polygons: Box<Polygons> },
    Generated { rows: u64 },
}

#[derive(Serialize)]
pub struct Report {
    pub rows: u64,
    pub polygons: usize,
    pub seed: u64,
    pub threads: usize,
    pub strategies: Vec<Strategy>,
}

#[derive(Serialize)]
pub struct Strategy {
    pub name: String,
    pub sort: Sort,
    pub refine: bool,
    pub build_seconds: f64,
    pub bytes: u64,
    pub partitions: u64,
    pub queries: Vec<Timing>,
}

#[derive(Serialize)]
pub struct Timing {
    pub polygons: usize,
    /// The median, from opening the store to closing a Parquet result.
    pub seconds: f64,
    pub rows: u64,
    pub rows_scanned: u64,
    pub partitions_opened: u64,
}

pub fn bench(workload: Workload, seed: u64, runtime: &Runtime) -> Result<Report> {
    runtime.check()?;
    let parent = runtime.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
    let scratch = tempfile::Builder::new()
        .prefix("pointsieve-bench-")
        .tempdir_in(&parent)
        .map_err(|error| Error::io("write in", parent.display(), error))?;
    let (inputs, read, polygons) = match workload {
        Workload::Files { inputs, read, polygons } => (inputs, *read, *polygons),
        Workload::Generated { rows } => {
            let (points, polygons) = workload::generate(scratch.path(), rows, seed, runtime)?;
            (vec![points], ReadOptions::default(), Polygons::new(polygons))
        }
    };
    let sets = workload::polygon_sets(&polygons, read.encoding.as_deref(), &SET_SIZES, seed, scratch.path(), runtime)?;
    let quiet = Runtime { observer: Arc::new(Silence), ..runtime.clone() };

    let mut report =
        Report { rows: 0, polygons: sets.available, seed, threads: runtime.workers(), strategies: Vec::new() };
    for same_sort in STRATEGIES.chunk_by(|a, b| a.0 == b.0) {
        // One store at a time is on the disk. Only the first build need repeat what it finds in the input.
        let (sort, store) = (same_sort[0].0, scratch.path().join("store"));
        let options = BuildOptions { sort, overwrite: true, read: read.clone(), ..BuildOptions::default() };
        runtime.observer.stage(&format!("building {sort}"), None, Unit::Rows);
        let built = build(&inputs, &store, &options, if sort == Sort::None { runtime } else { &quiet })?;
        report.rows = built.store.rows;
        // The baseline reads the unsorted partitions as raw files, so that it has no index to skip by.
        let sources = if sort == Sort::None && report.rows > 0 {
            Store::open(&store, runtime)?.files()?.into_iter().map(PathBuf::from).collect()
        } else {
            vec![store]
        };
        let position =
            ReadOptions { lon: Some(built.store.longitude), lat: Some(built.store.latitude), ..ReadOptions::default() };

        for &(_, refine) in same_sort {
            let name = format!(
                "{}{}",
                if sort == Sort::None { "unsorted" } else { sort.name() },
                if refine { "" } else { ", no refine" }
            );
            runtime.observer.stage(
                &format!("querying {name}"),
                Some((sets.files.len() * REPEATS) as u64),
                Unit::Queries,
            );
            let time = |(size, file): &(usize, PathBuf)| {
                let options = QueryOptions {
                    refine,
                    read: position.clone(),
                    ..QueryOptions::new(Region::Polygons(Polygons::new(file)))
                };
                let (seconds, summary) = median_run(&sources, &options, scratch.path(), &quiet, runtime)?;
                Ok(Timing {
                    polygons: *size,
                    seconds,
                    rows: summary.rows,
                    rows_scanned: summary.rows_scanned,
                    partitions_opened: summary.partitions_opened,
                })
            };
            let queries = sets.files.iter().map(time).collect::<Result<_>>()?;
            report.strategies.push(Strategy {
                name,
                sort,
                refine,
                build_seconds: built.seconds,
                bytes: built.store.bytes,
                partitions: built.store.partitions,
                queries,
            });
        }
    }
    check_agreement(&report.strategies)?;
    Ok(report)
}

fn median_run(
    sources: &[PathBuf],
    options: &QueryOptions,
    scratch: &Path,
    quiet: &Runtime,
    watched: &Runtime,
) -> Result<(f64, QuerySummary)> {
    let result = scratch.join("result.parquet");
    let output = WriteOptions { path: Some(result.clone()), no_geometry: true, ..WriteOptions::default() };
    let mut runs = Vec::new();
    for _ in 0..REPEATS {
        let start = Instant::now();
        let summary = Query::new(sources, options, quiet)?.write(&output)?;
        runs.push((start.elapsed().as_secs_f64(), summary));
        crate::storage::Location::local(&result).remove()?;
        watched.observer.advance(1);
    }
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(runs.swap_remove(REPEATS / 2))
}

/// A time means nothing if its answer is wrong.
fn check_agreement(strategies: &[Strategy]) -> Result<()> {
    for strategy in strategies {
        for (timing, baseline) in strategy.queries.iter().zip(&strategies[0].queries) {
            if timing.rows < baseline.rows || (strategy.refine && timing.rows > baseline.rows) {
                let problem = format!(
                    "it gave {} for {}, but the baseline gave {}",
                    counted(timing.rows, "row"),
                    counted(timing.polygons as u64, "polygon"),
                    baseline.rows
                );
                return Err(Error::store(
                    &strategy.name,
                    problem,
                    "unless the input changed meanwhile, this is a fault in pointsieve, so please report it",
                ));
            }
        }
    }
    Ok(())
}
