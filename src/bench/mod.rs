//! Times each way of sorting against not sorting, on the same points and polygons.

mod agreement;
mod charts;
mod footprint;
mod measurements;
mod page;
mod questions;
mod report;
mod sample;
mod tables;
mod timing;
mod workload;

use std::path::{Path, PathBuf};

pub use report::BenchReport;

use crate::areas::Polygons;
use crate::curve::Sort;
use crate::error::{Error, Result, refuse_any};
use crate::input::{PointFiles, ReadOptions};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::store::{Store, StoreInfo};
use crate::words::{counted, listed, size};
use footprint::Footprint;
use measurements::Measurements;
use questions::Question;
use report::{Strategy, Timing};
use timing::Trials;

/// The first is the baseline.
const SORTS: [Sort; 5] = [Sort::None, Sort::Geohash, Sort::Hilbert, Sort::S2, Sort::H3];

/// What to time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BenchOptions {
    /// Files of points. Default: generated traces and zones.
    pub inputs: Vec<PathBuf>,
    /// How to read them.
    pub read: ReadOptions,
    /// The polygons that go with them.
    pub polygons: Option<Polygons>,
    /// How many points to generate. Default: ten million.
    pub rows: Option<u64>,
    /// Seeds the generated data, the sample and the choice of polygons.
    pub seed: u64,
    /// Time only this fraction of the rows.
    pub sample: Option<f64>,
    /// Also write the findings as this web page.
    pub report: Option<PathBuf>,
}

/// Files of points, and how to read them.
struct PointInput {
    paths: Vec<PathBuf>,
    read: ReadOptions,
}

impl PointInput {
    fn open(&self, runtime: &Runtime) -> Result<PointFiles> {
        let locations = Location::all(&self.paths, runtime)?;
        for location in &locations {
            if location.kind()? == Some(Kind::Stream) {
                return Err(Error::usage("bench reads its input once for each sort, so it cannot take a pipe"));
            }
        }
        let files = PointFiles::open(&locations, &self.read, false, runtime)?;
        crate::store::Snapshot::refuse_stale(files.stored().iter(), &*runtime.observer).map(|()| files)
    }

    /// Files that we wrote, whose position is in these columns.
    fn written(paths: Vec<PathBuf>, [lon, lat]: [String; 2]) -> Self {
        Self { paths, read: ReadOptions { lon: Some(lon), lat: Some(lat), ..ReadOptions::default() } }
    }
}

/// Times each sort against not sorting.
///
/// `show` gets the findings even if their page then fails to be written, since they may have taken hours.
pub fn bench<T>(options: &BenchOptions, runtime: &Runtime, show: impl FnOnce(&BenchReport) -> T) -> Result<T> {
    refuse_any(&[
        (options.polygons.is_some() && options.inputs.is_empty(), "‹polygons› needs files of points to go with it"),
        (options.polygons.is_none() && !options.inputs.is_empty(), "files of points need ‹polygons› to go with them"),
        (options.sample.is_some_and(|part| !(part > 0.0 && part <= 1.0)), "‹sample› must be above 0 and up to 1"),
    ])?;
    runtime.check()?;
    let create = |path: &PathBuf| crate::map::create(path, &["html", "htm"], "‹report›", runtime);
    let file = options.report.as_ref().map(create).transpose()?;
    let report = measure(options, runtime)?;
    let saved = file.map_or(Ok(()), |mut file| file.put(page::page(&report)?.as_bytes()).and_then(|()| file.publish()));
    saved.and(Ok(show(&report)))
}

fn measure(options: &BenchOptions, runtime: &Runtime) -> Result<BenchReport> {
    let BenchOptions { seed, sample, .. } = *options;
    let parent = runtime.temp_folder(true);
    let scratch = runtime.scratch_folder()?;
    let folder = scratch.path();
    let announce = |what: &str, bytes: u64| {
        runtime.observer.note(&format!("{what} about {} of disk in {}, until the end", size(bytes), parent.display()))
    };

    let mut report = BenchReport { seed, sample, threads: runtime.workers(), ..BenchReport::default() };
    let mut held_bytes = 0;
    let (mut points, polygons) = match &options.polygons {
        Some(polygons) => {
            report.inputs = options.inputs.iter().map(|path| path.display().to_string()).collect();
            report.polygons_file = Some(polygons.file.display().to_string());
            (PointInput { paths: options.inputs.clone(), read: options.read.clone() }, polygons.clone())
        }
        None => {
            let rows = options.rows.unwrap_or(10_000_000);
            held_bytes = workload::generated_bytes(rows);
            report.disk_bytes = held_bytes.saturating_add(measurements::working_bytes(rows, rows.saturating_mul(16)));
            announce("the benchmark needs", report.disk_bytes);
            let (points, polygons) = workload::generate(folder, rows, seed, runtime)?;
            (PointInput::written(vec![points], ["longitude".into(), "latitude".into()]), Polygons::new(polygons))
        }
    };
    let mut files = points.open(runtime)?;
    let areas = questions::read_areas(&polygons, runtime)?;
    if let Some(fraction) = sample {
        announce("the sample needs", (2.0 * fraction * files.bytes().unwrap_or(0) as f64) as u64);
        points = sample::draw(&files, fraction, seed, folder)?;
        files = points.open(&runtime.silenced())?;
        held_bytes += files.bytes().unwrap_or(0);
    }
    let measurements = Measurements::take(&files)?;
    if measurements.rows == 0 {
        let remedy = if sample.is_some() { "give ‹sample› a larger fraction" } else { "check how it was made" };
        return Err(Error::input(listed(&report.inputs), "there is no row to time", remedy));
    }
    let mut sets = questions::polygon_sets(&areas, points.open(&runtime.silenced())?, seed, folder, runtime)?;
    if sets.with_points == 0 {
        runtime.observer.warn("no polygon holds a point, so the times say little; check their CRS");
    }
    if report.disk_bytes == 0 {
        report.disk_bytes =
            held_bytes + sets.bytes + measurements::working_bytes(measurements.rows, measurements.bytes);
        announce(&format!("for {}, the benchmark needs", counted(measurements.rows, "row")), report.disk_bytes);
    }
    report.rows = measurements.rows;
    report.polygons = areas.count as usize;
    report.polygons_with_points = sets.with_points;
    drop(areas);
    report.columns = measurements.columns.clone();

    for sort in SORTS {
        try_sort(sort, &points, &measurements, &mut sets.questions, folder, &mut report, runtime)?;
    }
    report.recommend();
    Ok(report)
}

/// Builds a store, adds its strategies to the report, and removes it: only one is on the disk at a time.
/// The baseline's store shows whether there is a time, and so may add a question.
fn try_sort(
    sort: Sort,
    points: &PointInput,
    measurements: &Measurements,
    questions: &mut Vec<Question>,
    folder: &Path,
    report: &mut BenchReport,
    runtime: &Runtime,
) -> Result<()> {
    let path = folder.join("store");
    let is_baseline = sort == Sort::None;
    let name = if is_baseline { "unsorted" } else { sort.name() };
    let preprocessing = timing::build(name, sort, points, &path, measurements, runtime)?;
    let store = Store::open(&path, &runtime.silenced())?;
    if is_baseline {
        questions.extend(questions::with_period(&questions[questions.len() / 2], &store)?);
    }
    let StoreInfo { bytes, partitions, longitude, latitude, .. } = store.info();
    report.footprints.push(Footprint::of(name, &store.snapshot, runtime)?);
    // The baseline reads the unsorted partitions as raw files, so that it has no index to skip by.
    let source = match is_baseline {
        true => PointInput::written(store.files()?.into_iter().map(PathBuf::from).collect(), [longitude, latitude]),
        false => PointInput { paths: vec![path.clone()], read: ReadOptions::default() },
    };

    let time_slices = store.info().sizes.and_then(|sizes| sizes.time_slices);
    for &refine in if is_baseline { &[true][..] } else { &[true, false] } {
        let name = format!("{name}{}", if refine { "" } else { ", no refine" });
        let mut queries: Vec<Timing> = Trials { source: &source, refine, folder, runtime }.run(&name, questions)?;
        for (timing, baseline) in queries.iter_mut().zip(report.strategies.iter().take(1).flat_map(Strategy::timings)) {
            agreement::check(&name, refine, timing, baseline)?;
            timing.compare(baseline, refine, preprocessing.build_seconds);
        }
        let period_query = queries.pop_if(|timing| timing.condition.is_some());
        report.strategies.push(Strategy {
            name,
            sort,
            refine,
            preprocessing,
            bytes,
            partitions,
            time_slices,
            queries,
            period_query,
        });
    }
    Location::local(&path).remove_tree()
}
