//! Finds a store's tiles, and how many points each has.

use super::cell::Cell;
use super::cuts;
use super::points::Scanner;
use crate::areas::AreaIndex;
use crate::error::Result;
use crate::geometry::{Bounds, BoxTree, Distance, Point};
use crate::ops::Counting;
use crate::runtime::{Runtime, Unit};
use crate::scan::{Scan, ScanRequest, Source};
use crate::store::Snapshot;

#[derive(Clone, Copy)]
pub struct Tile {
    pub cell: Cell,
    pub outline: Bounds,
    /// Its own points, and the others in its file.
    pub rows: u64,
    pub halo_rows: u64,
    /// Where its points are, if they are too many for a tile and all in one place.
    pub pile: Option<Point>,
}

/// One version of a store, to be cut into tiles.
pub struct Tiler<'a> {
    pub store: &'a Snapshot,
    pub halo: Option<Distance>,
    pub runtime: &'a Runtime,
}

impl Tiler<'_> {
    fn scanner(&self) -> Scanner<'_> {
        Scanner { store: self.store, runtime: self.runtime }
    }

    /// None if the store has no located point.
    pub fn cut(&self, most_rows: u64) -> Result<Vec<Tile>> {
        let extent = self.store.extent();
        if extent.bounds.is_empty() {
            return Ok(Vec::new());
        }
        let leaves = cuts::leaves(self.scanner(), extent.rows - extent.unlocated, most_rows)?;
        let outline = |cell: Cell| cell.outline(extent.bounds);
        let tile = |cuts::Leaf { cell, rows, pile }| Tile { cell, outline: outline(cell), rows, halo_rows: 0, pile };
        self.with_halos(leaves.into_iter().map(tile).collect())
    }

    /// Earlier cells, with their open sides at `extent`. `None` if they do not give each point one tile.
    pub fn reuse(&self, cells: &[Cell], extent: Bounds) -> Result<Option<Vec<Tile>>> {
        let outlines: Vec<_> = cells.iter().map(|cell| cell.outline(extent)).collect();
        if outlines.iter().any(|outline| outline.is_empty() || !Bounds::WORLD.covers(outline)) {
            return Ok(None);
        }
        let all = self.store.extent();
        self.runtime.observer.stage("counting", Some(all.rows - all.unlocated), Unit::Rows);
        let tree = BoxTree::new(outlines.iter().copied());
        let mut counts = vec![0; cells.len()];
        let count = |points: &[Point]| {
            let mut runs = Vec::<(usize, u64)>::new();
            let mut stack = Vec::new();
            for &point in points {
                match runs.last_mut().filter(|run| cells[run.0].owns(point)) {
                    Some(run) => run.1 += 1,
                    None => drop(tree.all(&Bounds::at(point), &mut stack, |tile| {
                        runs.extend(cells[tile].owns(point).then_some((tile, 1)));
                        true
                    })),
                }
            }
            self.runtime.observer.advance(points.len() as u64);
            runs
        };
        self.scanner().scan(&Cell::default(), Bounds::WORLD, count, |runs| {
            runs.into_iter().for_each(|(tile, rows)| counts[tile] += rows)
        })?;
        if counts.iter().sum::<u64>() != all.rows - all.unlocated {
            return Ok(None);
        }
        let tile = |((&cell, outline), rows)| Tile { cell, outline, rows, halo_rows: 0, pile: None };
        self.with_halos(cells.iter().zip(outlines).zip(counts).map(tile).collect()).map(Some)
    }

    pub fn has_halo(&self) -> bool {
        self.halo.is_some_and(|halo| halo.metres() > 0.0)
    }

    fn with_halos(&self, mut tiles: Vec<Tile>) -> Result<Vec<Tile>> {
        if self.has_halo() {
            let request = &ScanRequest { only_counts: true, ..ScanRequest::new(self.areas(&tiles), self.runtime) };
            let (counts, _) = Counting::by_area(&Scan { source: &Source::Store(self.store.clone()), request })?;
            tiles.iter_mut().zip(counts).for_each(|(tile, rows)| tile.halo_rows = rows.saturating_sub(tile.rows));
        }
        Ok(tiles)
    }

    /// An area for each tile: its outline and its halo.
    pub fn areas(&self, tiles: &[Tile]) -> AreaIndex {
        AreaIndex::of_boxes((0..).zip(tiles.iter().map(|tile| tile.outline)), tiles.len() as u32, self.halo)
    }
}
