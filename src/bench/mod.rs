//! Times each way of sorting against not sorting, on the same points and polygons.

mod agreement;
mod charts;
mod footprint;
mod page;
mod report;
mod sample;
mod survey;
mod tables;
mod timing;
mod workload;

use std::path::{Path, PathBuf};

pub use page::page;
pub use report::Report;
pub use tables::{Table, tables};

use crate::curve::Sort;
use crate::error::{Error, Result};
use crate::input::{PointFiles, ReadOptions};
use crate::query::Polygons;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::store::Store;
use crate::words::{counted, listed, size};
use footprint::Footprint;
use report::{Strategy, Timing};
use survey::Measurements;
use timing::Trials;

const SET_SIZES: [usize; 5] = [1, 10, 100, 1_000, 10_000];
/// The first is the baseline.
const SORTS: [Sort; 5] = [Sort::None, Sort::Geohash, Sort::Hilbert, Sort::S2, Sort::H3];

pub enum Workload {
    Files { inputs: Vec<PathBuf>, read: Box<ReadOptions>, polygons: Box<Polygons> },
    Generated { rows: u64 },
}

/// Files of points, and how to read them.
struct PointInput {
    paths: Vec<PathBuf>,
    read: ReadOptions,
}

impl PointInput {
    fn open(&self, runtime: &Runtime) -> Result<PointFiles> {
        let locations = self.paths.iter().map(|path| Location::new(path, runtime)).collect::<Result<Vec<_>>>()?;
        for location in &locations {
            if location.kind()? == Some(Kind::Stream) {
                return Err(Error::usage("bench reads its input once for each sort, so it cannot take a pipe"));
            }
        }
        PointFiles::open(&locations, &self.read, false, runtime)
    }

    /// Files that we wrote, whose position is in these columns.
    fn written(paths: Vec<PathBuf>, [lon, lat]: [String; 2]) -> Self {
        Self { paths, read: ReadOptions { lon: Some(lon), lat: Some(lat), ..ReadOptions::default() } }
    }
}

/// `sample` is the fraction of the rows to use.
pub fn bench(workload: Workload, seed: u64, sample: Option<f64>, runtime: &Runtime) -> Result<Report> {
    runtime.check()?;
    let parent = runtime.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
    let scratch = tempfile::Builder::new()
        .prefix("pointsieve-bench-")
        .tempdir_in(&parent)
        .map_err(|error| Error::io("write in", parent.display(), error))?;
    let folder = scratch.path();
    let announce = |what: &str, bytes: u64| {
        runtime.observer.note(&format!("{what} about {} of disk in {}, until the end", size(bytes), parent.display()))
    };

    let mut report = Report { seed, sample, threads: runtime.workers(), ..Report::default() };
    let mut held_bytes = 0;
    let (mut points, polygons) = match workload {
        Workload::Files { inputs, read, polygons } => {
            report.inputs = inputs.iter().map(|path| path.display().to_string()).collect();
            report.polygons_file = Some(polygons.file.display().to_string());
            (PointInput { paths: inputs, read: *read }, *polygons)
        }
        Workload::Generated { rows } => {
            held_bytes = workload::generated_bytes(rows);
            report.disk_bytes = held_bytes.saturating_add(survey::working_bytes(rows, rows.saturating_mul(16)));
            announce("the benchmark needs", report.disk_bytes);
            let (points, polygons) = workload::generate(folder, rows, seed, runtime)?;
            (PointInput::written(vec![points], ["longitude".into(), "latitude".into()]), Polygons::new(polygons))
        }
    };
    let mut files = points.open(runtime)?;
    let sets = workload::polygon_sets(&polygons, points.read.encoding.as_deref(), &SET_SIZES, seed, folder, runtime)?;
    if let Some(fraction) = sample {
        announce("the sample needs", (2.0 * fraction * files.bytes().unwrap_or(0) as f64) as u64);
        points = sample::draw(&files, fraction, seed, folder, runtime)?;
        files = points.open(&timing::silenced(runtime))?;
        held_bytes += files.bytes().unwrap_or(0);
    }
    let survey = Measurements::take(&files, runtime)?;
    if survey.rows == 0 {
        let remedy = if sample.is_some() { "give --sample a larger fraction" } else { "check how it was made" };
        return Err(Error::input(listed(&report.inputs), "there is no row to time", remedy));
    }
    if report.disk_bytes == 0 {
        report.disk_bytes = held_bytes + sets.bytes + survey::working_bytes(survey.rows, survey.bytes);
        announce(&format!("for {}, the benchmark needs", counted(survey.rows, "row")), report.disk_bytes);
    }
    report.rows = survey.rows;
    report.polygons = sets.available;
    report.columns = survey.columns.clone();

    for sort in SORTS {
        try_sort(sort, &points, &survey, &sets.files, folder, &mut report, runtime)?;
    }
    if report.strategies[0].queries.iter().all(|timing| timing.rows == 0) {
        runtime.observer.warn("no polygon that was tried holds a point, so the times say little; check their CRS");
    }
    report.recommend();
    Ok(report)
}

/// Builds a store, adds its strategies to the report, and removes it: only one is on the disk at a time.
fn try_sort(
    sort: Sort,
    points: &PointInput,
    survey: &Measurements,
    sets: &[(usize, PathBuf)],
    folder: &Path,
    report: &mut Report,
    runtime: &Runtime,
) -> Result<()> {
    let path = folder.join("store");
    let is_baseline = sort == Sort::None;
    let name = if is_baseline { "unsorted" } else { sort.name() };
    let preprocessing = timing::build(name, sort, points, &path, survey, runtime)?;
    let store = Store::open(&path, runtime)?;
    let info = store.info();
    report.footprints.push(Footprint::of(name, &store, runtime)?);
    // The baseline reads the unsorted partitions as raw files, so that it has no index to skip by.
    let source = match is_baseline {
        true => PointInput::written(
            store.files()?.into_iter().map(PathBuf::from).collect(),
            [info.longitude, info.latitude],
        ),
        false => PointInput { paths: vec![path.clone()], read: ReadOptions::default() },
    };

    for &refine in if is_baseline { &[true][..] } else { &[true, false] } {
        let name = format!("{name}{}", if refine { "" } else { ", no refine" });
        let mut queries: Vec<Timing> = Trials { source: &source, refine, folder, runtime }.run(&name, sets)?;
        for (timing, baseline) in queries.iter_mut().zip(report.strategies.iter().take(1).flat_map(|it| &it.queries)) {
            agreement::check(&name, refine, timing, baseline)?;
            timing.compare(baseline, refine, preprocessing.build_seconds);
        }
        let bytes = info.bytes;
        let partitions = info.partitions;
        report.strategies.push(Strategy { name, sort, refine, preprocessing, bytes, partitions, queries });
    }
    Location::local(&path).remove_tree()
}
