//! Generated points and zones, for a benchmark that is given no files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;

use crate::error::{OrEncoding, Result};
use crate::geometry::{Bounds, Point, Polygon};
use crate::input::Shape;
use crate::parallel;
use crate::runtime::{Runtime, Unit};
use crate::storage::Location;

/// About the contiguous United States, cut into about as many zones as it has ZIP codes.
const LAND: Bounds = Bounds::new(-124.0, 25.0, -67.0, 49.0);
const ZONE_GRID: [u64; 2] = [240, 125];
const VERTICES_PER_SIDE: u64 = 24;
const CITIES: u64 = 400;
const TRACE_POINTS: u64 = 100;
const TRACES_PER_TASK: u64 = 1_000;

/// The disk that [`generate`] takes, with the sets that are drawn from its zones.
pub fn generated_bytes(rows: u64) -> u64 {
    const LINE_BYTES: u64 = 24;
    let zone_bytes = 4 * VERTICES_PER_SIDE * size_of::<Point>() as u64;
    rows.saturating_mul(LINE_BYTES).saturating_add(zone_grid(rows).iter().product::<u64>() * zone_bytes * 3 / 2)
}

/// Writes GPS-like traces as CSV, and zones that tile the land as Parquet.
pub fn generate(folder: &Path, rows: u64, seed: u64, runtime: &Runtime) -> Result<(PathBuf, PathBuf)> {
    let points = folder.join("points.csv");
    let zones = folder.join("zones.parquet");
    runtime.observer.stage("generating", Some(rows), Unit::Rows);
    let mut file = Location::local(&points).create()?;
    file.put(b"latitude,longitude\n")?;
    let lines = |first_row: u64| {
        let mut text = Vec::new();
        let count = (rows - first_row).min(TRACES_PER_TASK * TRACE_POINTS);
        for [x, y] in (first_row / TRACE_POINTS..).flat_map(|number| trace(seed, number)).take(count as usize) {
            writeln!(text, "{y:.7},{x:.7}").encoding()?;
        }
        runtime.observer.advance(count);
        runtime.interrupt.check().map(|()| text)
    };
    let tasks = (0..rows).step_by((TRACES_PER_TASK * TRACE_POINTS) as usize);
    parallel::map_in_order(runtime.workers(), tasks, lines, |text| file.put(&text))?;
    file.publish()?;

    let grid = zone_grid(rows);
    let cells = (0..grid[0]).flat_map(|column| {
        (0..grid[1]).map(move |row| Shape { polygons: vec![zone(seed, grid, column, row)], ..Shape::default() })
    });
    write_polygons(&zones, cells.map(|zone| Shape::to_wkb([&zone])))?;
    Ok((points, zones))
}

/// A generator for one thing of one kind, so that nothing depends on the order of making them.
pub fn rng_for(seed: u64, kind: u64, number: u64) -> Rng {
    Rng::with_seed(twox_hash::XxHash3_64::oneshot(bytemuck::cast_slice(&[seed, kind, number])))
}

fn on_land([across, up]: [f64; 2]) -> Point {
    [LAND.west + across * (LAND.east - LAND.west), LAND.south + up * (LAND.north - LAND.south)]
}

/// A slowly turning walk. Most start near a city, and a few cities have most of them.
fn trace(seed: u64, number: u64) -> impl Iterator<Item = Point> {
    let mut rng = rng_for(seed, 0, number);
    let anywhere = |rng: &mut Rng| on_land([rng.f64(), rng.f64()]);
    let city = anywhere(&mut rng_for(seed, 1, (rng.f64().powi(3) * CITIES as f64) as u64));
    let reach = -0.5 * (1.0 - rng.f64()).ln();
    let (sin, cos) = (rng.f64() * std::f64::consts::TAU).sin_cos();
    let mut at = if rng.f64() < 0.3 { anywhere(&mut rng) } else { [city[0] + reach * cos, city[1] + reach * sin] };
    let mut heading = rng.f64() * std::f64::consts::TAU;
    let step = 1e-4 + 5e-4 * rng.f64();
    (0..TRACE_POINTS).map(move |_| {
        heading += 0.5 * (rng.f64() - 0.5);
        at = [at[0] + step * heading.cos(), at[1] + step * heading.sin()];
        at
    })
}

/// A trial with very few points gets about as few zones, which would otherwise take all its time.
fn zone_grid(rows: u64) -> [u64; 2] {
    let scale = (rows as f64 / (ZONE_GRID[0] * ZONE_GRID[1]) as f64).sqrt().min(1.0);
    ZONE_GRID.map(|cells| (cells as f64 * scale).ceil() as u64)
}

/// A cell of a grid whose lines wander. Neighbours compute their shared border alike.
fn zone(seed: u64, grid: [u64; 2], column: u64, row: u64) -> Polygon {
    let vertex = |[i, j]: [u64; 2]| {
        let mut rng = rng_for(seed, 2, i << 32 | j);
        let [u, v] = [i, j].map(|step| (step as f64 + 0.4 * rng.f64()) / VERTICES_PER_SIDE as f64);
        let across = u + 0.2 * (2.3 * v + 0.7 * u).sin();
        let up = v + 0.2 * (1.9 * u - 0.5 * v).sin();
        on_land([across / grid[0] as f64, up / grid[1] as f64])
    };
    let n = VERTICES_PER_SIDE;
    let [i, j] = [column, row].map(|cell| cell * VERTICES_PER_SIDE);
    let round = |step: u64| {
        [[i + step % n, j], [i + n, j + step % n], [i + n - step % n, j + n], [i, j + n - step % n]]
            [(step / n) as usize]
    };
    Polygon::from_rings([(0..4 * n).map(round).map(vertex)])
}

/// Returns the file's size.
pub fn write_polygons(path: &Path, wkb: impl Iterator<Item = Result<Vec<u8>>>) -> Result<u64> {
    let geometry: ArrayRef = Arc::new(wkb.map(|wkb| wkb.map(Some)).collect::<Result<LargeBinaryArray>>()?);
    let batch = RecordBatch::try_from_iter([("geometry", geometry)]).encoding()?;
    let mut writer = ArrowWriter::try_new(Location::local(path).create()?, batch.schema(), None).encoding()?;
    writer.write(&batch).encoding()?;
    let file = writer.into_inner().encoding()?;
    let bytes = file.position();
    file.publish().map(|()| bytes)
}
