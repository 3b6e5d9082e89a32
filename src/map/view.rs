//! Which part of the world a picture shows, and on which pixels.

use std::ops::RangeInclusive;

use super::RowsInBox;
use crate::geometry::{Bounds, Point};

/// About a hundred metres: what is shown around a single point.
const MIN_SPAN: f64 = 1e-3;
const MARGIN: f64 = 1.08;
/// The share of the rows, on each side, that may be left out for the sake of the rest.
const STRAY_SHARE: f64 = 0.01;

/// A box of the world on a grid of pixels, with true shapes at its middle latitude.
#[derive(Clone, Copy)]
pub struct View {
    pub bounds: Bounds,
    pub width: u32,
    pub height: u32,
}

impl View {
    /// Shows all of the world that is in `wanted`, or else all of it.
    pub fn around(wanted: Bounds, width: u32, heights: RangeInclusive<u32>) -> Self {
        let wanted = wanted.intersection(Bounds::WORLD);
        let Bounds { west, south, east, north } = if wanted.is_empty() { Bounds::WORLD } else { wanted };
        let x = west.midpoint(east);
        let y = south.midpoint(north);
        let squeeze = y.to_radians().cos().max(0.1);
        let [across, up] = [(east - west) * squeeze, north - south].map(|span| span.max(MIN_SPAN) * MARGIN);
        let height = ((f64::from(width) * up / across).round() as u32).clamp(*heights.start(), *heights.end());
        let per_pixel = (across / f64::from(width)).max(up / f64::from(height));
        let reach = per_pixel * f64::from(width) / squeeze / 2.0;
        let rise = per_pixel * f64::from(height) / 2.0;
        Self { bounds: Bounds::new(x - reach, y - rise, x + reach, y + rise), width, height }
    }

    /// In pixels from the top left corner.
    #[inline]
    pub fn place(&self, [x, y]: Point) -> [f64; 2] {
        let Bounds { west, south, east, north } = self.bounds;
        [(x - west) * (f64::from(self.width) / (east - west)), (north - y) * (f64::from(self.height) / (north - south))]
    }

    /// The part of an edge that is in view.
    pub fn clip(&self, mut ends: [Point; 2]) -> Option<[Point; 2]> {
        let Bounds { west, south, east, north } = self.bounds;
        for (axis, side, outwards) in [(0, west, -1.0), (0, east, 1.0), (1, south, -1.0), (1, north, 1.0)] {
            let beyond = ends.map(|end| (end[axis] - side) * outwards);
            let Some(outer) = beyond.iter().position(|&gap| gap > 0.0) else { continue };
            if beyond[1 - outer] > 0.0 {
                return None;
            }
            let [from, to] = [ends[1 - outer][1 - axis], ends[outer][1 - axis]];
            ends[outer][1 - axis] = from + (to - from) * (beyond[1 - outer] / (beyond[1 - outer] - beyond[outer]));
            ends[outer][axis] = side;
        }
        Some(ends)
    }

    /// A point's place among the pixels, row by row, if it is in view.
    #[inline]
    pub fn pixel(&self, point: Point) -> Option<usize> {
        self.pixel_at(self.place(point))
    }

    #[inline]
    pub fn pixel_at(&self, [x, y]: [f64; 2]) -> Option<usize> {
        let is_shown = (0.0..f64::from(self.width)).contains(&x) && (0.0..f64::from(self.height)).contains(&y);
        is_shown.then(|| y as usize * self.width as usize + x as usize)
    }

    pub fn degrees_per_pixel(&self) -> [f64; 2] {
        let Bounds { west, south, east, north } = self.bounds;
        [(east - west) / f64::from(self.width), (north - south) / f64::from(self.height)]
    }

    pub fn pixels(&self) -> usize {
        self.width as usize * self.height as usize
    }
}

/// The box around nearly all the rows, if a few strays would shrink those to a corner; else around all.
pub fn bulk(patches: &[RowsInBox]) -> Bounds {
    let all: Bounds = patches.iter().map(|patch| patch.bounds).collect();
    let rows = patches.iter().map(|patch| patch.rows).sum::<u64>();
    // 0,0 usually stands for a missing position, and a feed may have many of those.
    let mut placed = Vec::from_iter(patches.iter().filter(|patch| !patch.bounds.contains([0.0; 2])));
    if placed.iter().map(|patch| patch.rows).sum::<u64>() < rows - rows / 4 {
        placed = patches.iter().collect();
    }
    let strays = (rows as f64 * STRAY_SHARE) as u64;
    let lowest = |side: fn(&Bounds) -> f64| {
        let mut sides: Vec<_> = placed.iter().map(|patch| (side(&patch.bounds), patch.rows)).collect();
        sides.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut passed = 0;
        let first_kept = sides.into_iter().find(|(_, rows)| {
            passed += rows;
            passed > strays
        });
        first_kept.map_or(f64::INFINITY, |(side, _)| side)
    };
    let most = Bounds::new(lowest(|b| b.west), lowest(|b| b.south), -lowest(|b| -b.east), -lowest(|b| -b.north));
    let span = |bounds: &Bounds| (bounds.east - bounds.west).max(bounds.north - bounds.south);
    if !most.is_empty() && 1.5 * span(&most) < span(&all) { most } else { all }
}
