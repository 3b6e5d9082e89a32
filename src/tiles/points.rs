//! The points of a cell, in memory if they fit and else read again for each question.
//! Both give the same exact answers, so tiles depend on nothing but the points.

use super::cell::{Cell, Key, key, point_of};
use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, StoreScan, Trace};
use crate::store::Snapshot;

/// Each pass over the store narrows a search to one of this many ranges.
const BUCKETS: usize = 1 << 12;

/// The points in one place, and their ranks along an axis.
pub struct Pile {
    pub at: Point,
    pub ranks: std::ops::Range<u64>,
}

pub enum Points<'a> {
    Held(&'a mut [Point]),
    Stored(Scanner<'a>, Cell),
}

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub store: &'a Snapshot,
    pub runtime: &'a Runtime,
}

impl Scanner<'_> {
    /// Calls `digest` on any thread with each row group's share of the cell's points in a window,
    /// and `consume` with the results.
    pub fn scan<T: Send>(
        &self,
        cell: &Cell,
        window: Bounds,
        digest: impl Fn(&[Point]) -> T + Sync,
        consume: impl FnMut(T),
    ) -> Result<()> {
        let request = ScanRequest::window(cell.outline(Bounds::WORLD).intersection(window), self.runtime);
        let digest = |Trace { mut kept, .. }| {
            kept.retain(|&point| cell.owns(point));
            digest(&kept)
        };
        StoreScan::new(self.store, &request)?.trace(None, digest, consume)
    }

    /// The cell's `rows` points, if they fit in memory.
    pub fn load(&self, cell: &Cell, rows: u64) -> Result<Option<Vec<Point>>> {
        if rows > self.runtime.memory / 2 / size_of::<Point>() as u64 {
            return Ok(None);
        }
        let mut points = Vec::with_capacity(rows as usize);
        self.scan(cell, Bounds::WORLD, <[_]>::to_vec, |more| points.extend(more))?;
        Ok(Some(points))
    }

    /// Counts the keys in ever narrower ranges. After the first pass, only a thin strip is read.
    fn select(&self, cell: &Cell, bounds: Bounds, axis: usize, rank: u64) -> Result<Pile> {
        const EMPTY: (u64, Key, Key) = (0, Key::MAX, 0);
        let mut low = key([bounds.west, bounds.south], axis);
        let mut high = key([bounds.east, bounds.north], axis);
        let mut before = 0;
        loop {
            let shift = (Key::BITS - (high - low).leading_zeros()).saturating_sub(BUCKETS.ilog2());
            let add = |bucket: &mut (u64, Key, Key), (rows, least, most): (u64, Key, Key)| {
                *bucket = (bucket.0 + rows, bucket.1.min(least), bucket.2.max(most));
            };
            let count = |points: &[Point]| {
                let mut buckets = vec![EMPTY; BUCKETS];
                for key in points.iter().map(|&point| key(point, axis)).filter(|key| (low..=high).contains(key)) {
                    add(&mut buckets[((key - low) >> shift) as usize], (1, key, key));
                }
                buckets
            };
            let from = point_of(low, axis)[axis];
            let to = point_of(high, axis)[axis];
            let strip = match axis {
                0 => Bounds { west: from, east: to, ..bounds },
                _ => Bounds { south: from, north: to, ..bounds },
            };
            let mut buckets = vec![EMPTY; BUCKETS];
            self.scan(cell, strip, count, |more| {
                buckets.iter_mut().zip(more).for_each(|(bucket, more)| add(bucket, more))
            })?;
            let holds_rank = |&(rows, ..): &(u64, Key, Key)| {
                before += rows;
                before > rank
            };
            let fewer = || crate::store::damaged(self.store.root(), "it has fewer points than its index records");
            let rows;
            (rows, low, high) = buckets.into_iter().find(holds_rank).ok_or_else(fewer)?;
            before -= rows;
            if low == high {
                return Ok(Pile { at: point_of(low, axis), ranks: before..before + rows });
            }
        }
    }
}

impl Points<'_> {
    pub fn bounds(&self) -> Result<Bounds> {
        let around = |points: &[Point]| Bounds::around(points.iter().copied());
        match self {
            Self::Held(points) => Ok(around(points)),
            Self::Stored(scanner, cell) => {
                let mut bounds = Bounds::EMPTY;
                scanner.scan(cell, Bounds::WORLD, around, |more| bounds = bounds.union(more)).map(|()| bounds)
            }
        }
    }

    /// The pile that holds a rank along an axis. Points in memory are left parted before and after it.
    pub fn select(&mut self, bounds: Bounds, axis: usize, rank: u64) -> Result<Pile> {
        let points = match self {
            Self::Held(points) => points,
            Self::Stored(scanner, cell) => return scanner.select(cell, bounds, axis, rank),
        };
        let (before, &mut at, after) = points.select_nth_unstable_by_key(rank as usize, |&point| key(point, axis));
        let mut start = before.len();
        let mut end = 0;
        for place in (0..before.len()).rev() {
            if before[place] == at {
                start -= 1;
                before.swap(place, start);
            }
        }
        for place in 0..after.len() {
            if after[place] == at {
                after.swap(place, end);
                end += 1;
            }
        }
        Ok(Pile { at: at.map(|value| value + 0.0), ranks: start as u64..rank + 1 + end as u64 })
    }

    /// The points of two cells, the first of which has `rows`. It must follow a `select` of that cut.
    pub fn split(&mut self, cells: [Cell; 2], rows: u64) -> [Points<'_>; 2] {
        match self {
            Self::Held(points) => <[_; 2]>::from(points.split_at_mut(rows as usize)).map(Points::Held),
            Self::Stored(scanner, _) => cells.map(|cell| Points::Stored(*scanner, cell)),
        }
    }
}
