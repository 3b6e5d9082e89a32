//! The rows in each pixel of a Web Mercator tile: counted from the points or, where those are many, first from the index.

use std::collections::{BTreeMap, HashMap};
use std::f64::consts::PI;

use foldhash::fast::RandomState;

use super::site::Version;
use crate::areas::{Areas, Region};
use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::map::{RowsInBox, encode_png};
use crate::query::QueryOptions;
use crate::scan::{ScanRequest, StoreScan, Trace};
use crate::store::Store;

pub const MAX_ZOOM: u8 = 24;
/// From sparse to dense. It shows on the page's dark ground, and on a light basemap.
pub const RAMP: [[u8; 3]; 5] = [[110, 70, 190], [190, 60, 160], [245, 110, 90], [253, 190, 70], [255, 250, 200]];
const SIZE: usize = 256;
/// Where fixes are sparse, each is a dot with up to this radius, which may reach into the next tile.
const MARGIN: usize = 2;
const SIDE: usize = SIZE + 2 * MARGIN;
const FEW_ROWS: u64 = 20_000;
/// The rows that are read at once from a disk, with no condition and with one. From a bucket it is a sixteenth.
const QUICK_ROWS: [u64; 2] = [4_000_000, 40_000_000];
const SAMPLED_PARTITIONS: usize = 8;
/// Of a tile's height, each shorter than any pixel.
const BANDS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TileId {
    zoom: u8,
    corner: [u32; 2],
}

#[derive(Clone)]
pub struct Tile {
    pub png: bytes::Bytes,
    pub is_exact: bool,
    /// In it; or else, how many may have to be read to make it exact.
    pub rows: u64,
    pub brightest: u64,
}

/// In pixels from the world's top left corner.
fn project([lon, lat]: Point, zoom: u8) -> Point {
    let y = lat.clamp(-89.0, 89.0).to_radians().tan().asinh();
    [lon / 360.0 + 0.5, 0.5 - y / (2.0 * PI)].map(|share| share * (SIZE << zoom) as f64)
}

impl TileId {
    pub fn new(zoom: u8, x: u32, y: u32) -> Option<Self> {
        (zoom <= MAX_ZOOM && x.max(y) >> zoom == 0).then_some(Self { zoom, corner: [x, y] })
    }

    /// Of its margin, in the world's pixels.
    fn origin(self) -> Point {
        self.corner.map(|tiles| f64::from(tiles) * SIZE as f64 - MARGIN as f64)
    }
}

/// A tile's pixels with a margin, and the latitudes between their rows, so that no point needs a logarithm.
struct Grid {
    bounds: Bounds,
    per_degree: f64,
    /// Below each row.
    edges: Vec<f64>,
    first_rows: Vec<u16>,
}

impl Grid {
    fn new(id: TileId) -> Self {
        let ([left, top], world) = (id.origin(), (SIZE << id.zoom) as f64);
        let lon = |column: usize| ((left + column as f64) / world - 0.5) * 360.0;
        let lat = |row: usize| ((0.5 - (top + row as f64) / world) * 2.0 * PI).sinh().atan().to_degrees();
        let bounds = Bounds::new(lon(0), lat(SIDE), lon(SIDE), lat(0));
        let edges = Vec::from_iter((1..=SIDE).map(lat));
        let above = |band: usize| bounds.north - (band as f64 - 0.5) / BANDS as f64 * (bounds.north - bounds.south);
        let first_rows = (0..=BANDS).map(|band| edges.partition_point(|edge| *edge >= above(band)) as u16).collect();
        Self { bounds, per_degree: world / 360.0, edges, first_rows }
    }

    /// For points in its bounds.
    fn pixels(&self, points: &[Point]) -> Vec<u32> {
        let Bounds { west, south, north, .. } = self.bounds;
        let bands_per_degree = BANDS as f64 / (north - south);
        let pixel = |&[lon, lat]: &Point| {
            let mut row = usize::from(self.first_rows[(((north - lat) * bands_per_degree) as usize).min(BANDS)]);
            while self.edges.get(row).is_some_and(|edge| *edge >= lat) {
                row += 1;
            }
            row.min(SIDE - 1) as u32 * SIDE as u32 + (((lon - west) * self.per_degree) as u32).min(SIDE as u32 - 1)
        };
        points.iter().map(pixel).collect()
    }
}

pub fn draw(id: TileId, version: &Version, store: &Store, options: &QueryOptions, must_be_exact: bool) -> Result<Tile> {
    let (grid, runtime) = (Grid::new(id), &store.runtime);
    let everywhere = Areas::new(&Region::Everywhere, None, runtime)?;
    let areas = ScanRequest::window(grid.bounds, runtime).areas;
    let request = ScanRequest { areas, ..store.query(&everywhere, options)?.bare_request()? };
    let scan = StoreScan::new(&store.snapshot, &request)?;
    let patches = || version.patches.iter().filter(|patch| patch.bounds.intersects(&grid.bounds));
    let near = patches().map(|patch| patch.rows).sum();
    let quick =
        QUICK_ROWS[usize::from(!request.filter.is_empty())] / if store.snapshot.root().is_remote() { 16 } else { 1 };
    let is_exact = must_be_exact || near <= quick;
    let mut counts = vec![0.0; SIDE * SIDE];
    if is_exact && near > 0 {
        let count = |pixels: Vec<u32>| pixels.into_iter().for_each(|pixel| counts[pixel as usize] += 1.0);
        scan.trace(None, |Trace { kept, .. }| grid.pixels(&kept), count)?;
    } else if !is_exact {
        let share =
            if request.filter.is_empty() { 1.0 } else { passing_share(store, &scan, &everywhere, options, near)? };
        spread(patches(), id, share, &mut counts);
    }
    let inner = counts.chunks(SIDE).skip(MARGIN).take(SIZE).flat_map(|row| &row[MARGIN..][..SIZE]);
    let rows = if is_exact { inner.sum::<f64>() as u64 } else { near };
    let power = version.usual_power(id.zoom);
    // Nothing here depends on the tile, or dots would change their size at its edge.
    let radius = match power {
        _ if !is_exact => 0,
        _ if id.zoom >= 16 || store.snapshot.extent().rows <= FEW_ROWS => MARGIN,
        _ => (-power).clamp((!request.filter.is_empty()).into(), MARGIN as i32) as usize,
    };
    let brightest = 10u64.pow(power.max(1) as u32);
    let png = encode_png(paint(&counts, brightest, radius).as_flattened(), [SIZE as u32; 2], png::ColorType::Rgba)?;
    Ok(Tile { png: png.into(), is_exact, rows, brightest })
}

/// About what share of the rows that are `near` meet the conditions, by some of their partitions.
fn passing_share(
    store: &Store,
    scan: &StoreScan,
    everywhere: &Areas,
    options: &QueryOptions,
    near: u64,
) -> Result<f64> {
    let candidates = scan.candidates().collect::<Result<Vec<_>>>()?;
    let sample =
        Vec::from_iter(candidates.iter().step_by(candidates.len().div_ceil(SAMPLED_PARTITIONS).max(1)).cloned());
    let [all, sampled] =
        [&candidates, &sample].map(|some| some.iter().map(|one| one.summary.extent.rows).sum::<u64>() as f64);
    let sample = Store { snapshot: store.snapshot.with_partitions(sample), ..store.clone() };
    let passing = sample.query(everywhere, options)?.count()?.summary.rows as f64;
    Ok(passing / sampled.max(1.0) * (all / near as f64).min(1.0))
}

/// Spreads each patch's rows evenly over its box. A box adds only to its corners, and running sums then fill it in.
fn spread<'a>(patches: impl Iterator<Item = &'a RowsInBox>, id: TileId, share: f64, counts: &mut [f64]) {
    let origin = id.origin();
    for RowsInBox { bounds, rows } in patches {
        let [low, high] =
            [[bounds.west, bounds.north], [bounds.east, bounds.south]].map(|corner| project(corner, id.zoom));
        let [[left, right], [top, bottom]] =
            [0, 1].map(|axis| [low[axis].floor(), high[axis].floor() + 1.0].map(|side| side - origin[axis]));
        let each = share * *rows as f64 / ((right - left) * (bottom - top));
        for (x, y, sign) in [(left, top, 1.0), (right, top, -1.0), (left, bottom, -1.0), (right, bottom, 1.0)] {
            if x.max(y) < SIDE as f64 {
                counts[y as usize * SIDE + x as usize] += sign * each;
            }
        }
    }
    counts.chunks_mut(SIDE).for_each(|row| (1..SIDE).for_each(|x| row[x] += row[x - 1]));
    (SIDE..SIDE * SIDE).for_each(|pixel| counts[pixel] += counts[pixel - SIDE]);
}

fn paint(counts: &[f64], brightest: u64, radius: usize) -> Vec<[u8; 4]> {
    let colour = |count: f64| {
        let along = (count.max(1.0).ln() / (brightest as f64).ln()).min(1.0) * (RAMP.len() - 1) as f64;
        let stop = (along as usize).min(RAMP.len() - 2);
        let mix = |channel: usize| {
            let [from, to] = [stop, stop + 1].map(|stop| f64::from(RAMP[stop][channel]));
            (from + (along - stop as f64) * (to - from)) as u8
        };
        [mix(0), mix(1), mix(2), (count.min(1.0) * 255.0) as u8]
    };
    let mut pixels = vec![[0; 4]; SIZE * SIZE];
    let is_busy = |pixel: &usize| counts[*pixel] >= 0.01;
    for pixel in (0..SIDE * SIDE).filter(is_busy) {
        let (x, y, colour) = (pixel % SIDE, pixel / SIDE, colour(counts[pixel]));
        let near = |at: usize| at.saturating_sub(radius).max(MARGIN)..(at + radius + 1).min(MARGIN + SIZE);
        for (near_x, near_y) in near(y).flat_map(|y| near(x).map(move |x| (x, y))) {
            let steps = near_x.abs_diff(x) + near_y.abs_diff(y);
            if steps == 0 || (steps < 2 * radius && !is_busy(&(near_y * SIDE + near_x))) {
                pixels[(near_y - MARGIN) * SIZE + near_x - MARGIN] = colour;
            }
        }
    }
    pixels
}

/// The power of ten above the counts of the pixels that hold nine tenths of the rows.
pub fn usual_power(patches: &[RowsInBox], zoom: u8) -> i32 {
    let mut pixels = HashMap::<_, (f64, u64), RandomState>::default();
    let per_degree = (SIZE << zoom) as f64 / 360.0;
    for RowsInBox { bounds, rows } in patches {
        let [across, up] =
            [bounds.east - bounds.west, bounds.north - bounds.south].map(|degrees| (degrees * per_degree).max(1.0));
        let pixel =
            pixels.entry([bounds.west, bounds.north].map(|degrees| (degrees * per_degree).floor() as i64)).or_default();
        *pixel = (pixel.0 + *rows as f64 / (across * up), pixel.1 + rows);
    }
    let mut by_power = BTreeMap::<_, u64>::new();
    pixels
        .values()
        .for_each(|(count, rows)| *by_power.entry(count.log10().ceil().clamp(-9.0, 15.0) as i32).or_default() += rows);
    let (all, mut below) = (by_power.values().sum::<u64>(), 0);
    let is_enough = |(_, rows): &(i32, u64)| {
        below += rows;
        below >= all - all / 10
    };
    by_power.into_iter().find(is_enough).map_or(0, |(power, _)| power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_puts_a_point_where_the_projection_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for zoom in [0, 0, 1, 2, 5, 12, 20] {
            let id = TileId::new(zoom, rng.u32(..1 << zoom), rng.u32(..1 << zoom)).unwrap();
            let grid = Grid::new(id);
            let Bounds { west, south, east, north } = grid.bounds;
            let points = Vec::from_iter(
                (0..2000).map(|_| [west + rng.f64() * (east - west), south + rng.f64() * (north - south)]),
            );
            for (point, pixel) in points.iter().zip(grid.pixels(&points)) {
                let [x, y] = [0, 1].map(|axis| (project(*point, zoom)[axis] - id.origin()[axis]) as usize);
                assert_eq!(pixel as usize, y * SIDE + x, "{point:?} at zoom {zoom}");
            }
        }
    }
}
