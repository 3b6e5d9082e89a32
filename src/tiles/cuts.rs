//! Cuts the points into cells of equal count: a KD tree whose cuts are at the quantiles that make
//! any number of leaves equal, not only a power of two.

use super::cell::Cell;
use super::points::{Points, Scanner};
use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::parallel;
use crate::runtime::Unit;

/// The most that the largest tile should exceed the mean by.
pub const FAIR_IMBALANCE: f64 = 1.2;
/// Duplicates can push a full tile over the limit and halve it. A few more tiles leave room for them.
const ATTEMPTS: usize = 4;

#[derive(Clone, Copy)]
pub struct Leaf {
    pub cell: Cell,
    pub rows: u64,
    /// Where its points are, if they are too many for a tile and all in one place.
    pub pile: Option<Point>,
}

pub fn imbalance(rows: impl ExactSizeIterator<Item = u64> + Clone) -> f64 {
    let total = rows.clone().sum::<u64>();
    let largest = rows.clone().max().unwrap_or(0);
    if total == 0 { 1.0 } else { largest as f64 * rows.len() as f64 / total as f64 }
}

/// The leaves for `rows` located points, depth first, so that neighbours in the list are close.
pub fn leaves(scanner: Scanner, rows: u64, most_rows: u64) -> Result<Vec<Leaf>> {
    let cutter = Cutter { scanner, most_rows };
    let mut tiles = rows.div_ceil(most_rows).max(1);
    let mut best = (f64::INFINITY, Vec::new());
    for _ in 0..ATTEMPTS {
        scanner.runtime.observer.stage("cutting", Some(rows), Unit::Rows);
        let whole = Leaf { cell: Cell::default(), rows, pile: None };
        let leaves = cutter.cut(Points::Stored(scanner, whole.cell), whole, tiles, scanner.runtime.workers())?;
        let imbalance = imbalance(leaves.iter().map(|leaf| leaf.rows));
        let has_pile = leaves.iter().any(|leaf| leaf.pile.is_some());
        if imbalance < best.0 {
            best = (imbalance, leaves);
        }
        if imbalance <= FAIR_IMBALANCE || has_pile {
            break;
        }
        tiles += tiles.div_ceil(20);
    }
    Ok(best.1)
}

struct Cutter<'a> {
    scanner: Scanner<'a>,
    most_rows: u64,
}

impl Cutter<'_> {
    fn cut(&self, mut points: Points, whole: Leaf, tiles: u64, threads: usize) -> Result<Vec<Leaf>> {
        let Leaf { cell, rows, .. } = whole;
        let observer = &self.scanner.runtime.observer;
        let tiles = tiles.max(rows.div_ceil(self.most_rows)).min(rows);
        if tiles <= 1 {
            observer.advance(rows);
            return Ok(vec![whole]);
        }
        if let Points::Stored(..) = points
            && let Some(mut held) = self.scanner.load(&cell, rows)?
        {
            let whole = Leaf { rows: held.len() as u64, ..whole };
            return self.cut(Points::Held(&mut held), whole, tiles, threads);
        }
        let bounds = points.bounds()?;
        if bounds == Bounds::at([bounds.west, bounds.south]) {
            observer.advance(rows);
            return Ok(vec![Leaf { pile: (rows > self.most_rows).then_some([bounds.west, bounds.south]), ..whole }]);
        }

        // Across the side that is longer on the ground, which keeps halos small.
        let width = (bounds.east - bounds.west) * bounds.south.midpoint(bounds.north).to_radians().cos();
        let axis = usize::from(width < bounds.north - bounds.south);
        let share = |part: u64, of: u64, whole: u64| {
            ((u128::from(part) * u128::from(whole) + u128::from(of / 2)) / u128::from(of)) as u64
        };
        let rank = share(tiles / 2, tiles, rows);
        let mut pile = points.select(bounds, axis, rank)?;
        let is_end_nearer = pile.ranks.end - rank < rank - pile.ranks.start;
        if pile.ranks.start == 0 || (is_end_nearer && pile.ranks.end < rows) {
            pile = points.select(bounds, axis, pile.ranks.end)?;
        }

        let cells = cell.split(axis, pile.at);
        let first_rows = pile.ranks.start;
        let first_tiles = share(first_rows, rows, tiles).clamp(1, tiles - 1);
        // A scan of the store has threads of its own, and the memory holds one cell.
        let forks = if matches!(points, Points::Held(_)) { threads.min(2) } else { 1 };
        let sizes = [(first_rows, first_tiles), (rows - first_rows, tiles - first_tiles)];
        let halves = points.split(cells, first_rows).into_iter().zip(cells).zip(sizes);
        let cut_half = |((points, cell), (rows, tiles))| {
            self.cut(points, Leaf { cell, rows, pile: None }, tiles, threads.div_ceil(forks))
        };
        Ok(parallel::map(forks, halves, cut_half)?.concat())
    }
}
