//! What a benchmark asks: random sets of the polygons that hold points, and one of those within a period.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_cast::display::array_value_to_string;

use super::workload::{rng_for, write_polygons};
use crate::areas::{AreaIndex, Areas, Polygons, Region};
use crate::error::{Error, OrEncoding, Result};
use crate::input::{PointFiles, Shape};
use crate::ops::Counting;
use crate::query::QueryOptions;
use crate::runtime::Runtime;
use crate::scan::{Scan, ScanRequest, Source};
use crate::store::Store;

const SET_SIZES: [usize; 5] = [1, 10, 100, 1_000, 10_000];
/// The period has the rows between these percentiles of the time.
const PERIOD: [u64; 2] = [45, 55];

#[derive(Clone)]
pub struct Question {
    pub polygons: usize,
    pub file: PathBuf,
    pub condition: Option<String>,
}

pub struct PolygonSets {
    /// How many of the polygons hold a point.
    pub with_points: usize,
    pub questions: Vec<Question>,
    pub bytes: u64,
}

/// Without ids, each feature is an area.
pub fn read_areas(polygons: &Polygons, runtime: &Runtime) -> Result<Arc<AreaIndex>> {
    let areas = Areas::read(polygons, runtime)?.0;
    if areas.shapes.is_empty() {
        let remedy = "check the file, ‹only› and ‹polygons.conditions›";
        return Err(Error::input(polygons.file.display(), "no polygon is left to time", remedy));
    }
    Ok(if polygons.id.is_some() { areas } else { areas.by_feature().into() })
}

/// Writes a random set of each size, or of all where there are fewer. An empty answer is quick for any index,
/// so they are drawn from the areas that hold a point, unless none does.
pub fn polygon_sets(
    areas: &Arc<AreaIndex>,
    points: PointFiles,
    seed: u64,
    folder: &Path,
    runtime: &Runtime,
) -> Result<PolygonSets> {
    let request = ScanRequest { only_counts: true, ..ScanRequest::new(areas.clone(), &runtime.silenced()) };
    let (counts, _) = Counting::by_area(&Scan { source: &Source::Files(points.into()), request: &request })?;
    let with_points = counts.iter().filter(|&&rows| rows > 0).count();
    let mut drawn: Vec<_> = (0..areas.count).filter(|&area| counts[area as usize] > 0 || with_points == 0).collect();
    let mut sizes: Vec<_> = SET_SIZES.map(|size| size.min(drawn.len())).into();
    sizes.dedup();
    let mut sets = PolygonSets { with_points, questions: Vec::new(), bytes: 0 };
    for size in sizes {
        rng_for(seed, 3, size as u64).shuffle(&mut drawn);
        let file = folder.join(format!("set-{size}.parquet"));
        let wkb = |&area: &u32| Shape::to_wkb(areas.shapes_of(area).iter().map(|(_, prepared)| &prepared.shape));
        sets.bytes += write_polygons(&file, drawn[..size].iter().map(wkb))?;
        sets.questions.push(Question { polygons: size, file, condition: None });
    }
    Ok(sets)
}

/// The same polygons, for the middle tenth of their rows by time. `None` if those have no times.
pub fn with_period(question: &Question, store: &Store) -> Result<Option<Question>> {
    let Some(time) = store.info().time else { return Ok(None) };
    let column = format!("\"{}\"", time.replace('"', "\"\""));
    let options = QueryOptions {
        conditions: vec![format!("{column} is not null")],
        columns: Some(vec![time.clone()]),
        order_by: vec![time],
        ..QueryOptions::default()
    };
    let query = store.query(&Areas::read(&Polygons::new(&question.file), &store.runtime)?, &options)?;
    let rows = query.count()?.summary.rows;
    let mut ends = Vec::new();
    let mut passed = 0;
    for batch in query.batches() {
        let times = batch?.column(0).clone();
        let places = PERIOD.into_iter().filter_map(|percent| (rows * percent / 100).checked_sub(passed));
        for place in places.filter(|&place| place < times.len() as u64) {
            ends.push(array_value_to_string(&times, place as usize).encoding()?);
        }
        passed += times.len() as u64;
    }
    let [start, end] = &ends[..] else { return Ok(None) };
    let condition = Some(format!("{column} between '{start}' and '{end}'"));
    // A year of five digits is written in a way that no condition takes.
    let asked = QueryOptions { conditions: condition.iter().cloned().collect(), ..QueryOptions::default() };
    let is_usable = store.query(&Areas::new(&Region::Everywhere, None, &store.runtime)?, &asked).is_ok();
    Ok(is_usable.then(|| Question { condition, ..question.clone() }))
}
