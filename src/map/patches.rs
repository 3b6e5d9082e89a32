//! Where a store's rows lie, in as much detail as a picture can use.

use super::View;
use crate::error::Result;
use crate::geometry::Bounds;
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, StoreScan};
use crate::store::{Extent, Snapshot};

/// A picture has about this many pixels, so more boxes would add nothing.
const MAX_PATCHES: u64 = 1_000_000;
/// Fewer boxes than this show no shape.
const MIN_BLOCKS: u64 = 1_000;

/// Rows that lie somewhere in a box.
#[derive(Clone, Copy)]
pub struct RowsInBox {
    pub bounds: Bounds,
    pub rows: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Points,
    Blocks,
    RowGroups,
    Partitions,
}

pub struct Patches {
    pub patches: Vec<RowsInBox>,
    pub partitions: Vec<Bounds>,
    pub blocks_read: u64,
}

impl Detail {
    /// The finest that is quick to read for the rows in `window`.
    pub fn suiting(store: &Snapshot, window: &Bounds) -> Result<Self> {
        let mut rows = 0;
        let mut groups = 0;
        for partition in store.partitions(|summary| summary.extent.bounds.intersects(window)) {
            for group in partition?.groups.iter().filter(|group| group.extent.bounds.intersects(window)) {
                rows += group.extent.rows;
                groups += 1;
            }
            if groups > MAX_PATCHES {
                return Ok(Self::Partitions);
            }
        }

        Ok(match rows / store.most_block_rows() {
            ..MIN_BLOCKS if rows <= MAX_PATCHES => Self::Points,
            ..=MAX_PATCHES => Self::Blocks,
            _ => Self::RowGroups,
        })
    }
}

impl Patches {
    /// The points in view that meet the request's condition, by their pixels.
    pub fn of_pixels(store: &Snapshot, view: &View, request: ScanRequest) -> Result<Self> {
        let request = ScanRequest { areas: ScanRequest::window(view.bounds, &request.runtime).areas, ..request };
        let scan = StoreScan::new(store, &request)?;
        let mut pixels = vec![(0, [0.0; 2]); view.pixels()];
        scan.trace(
            Some("querying"),
            |trace| trace.kept,
            |points| {
                for (pixel, point) in points.into_iter().filter_map(|point| Some((view.pixel(point)?, point))) {
                    pixels[pixel] = (pixels[pixel].0 + 1, point);
                }
            },
        )?;
        let busy = pixels.into_iter().filter(|(rows, _)| *rows > 0);
        let patches = busy.map(|(rows, point)| RowsInBox { bounds: Bounds::at(point), rows }).collect();
        Ok(Self { patches, partitions: Vec::new(), blocks_read: scan.summary().blocks_read })
    }

    pub fn read(store: &Snapshot, window: &Bounds, detail: Detail, runtime: &Runtime) -> Result<Self> {
        let request = ScanRequest::window(*window, runtime);
        let scan = StoreScan::new(store, &request)?;
        let patch = |&Extent { bounds, rows, unlocated }: &Extent| {
            bounds.intersects(window).then_some(RowsInBox { bounds, rows: rows - unlocated })
        };
        let mut patches = Vec::new();
        let mut partitions = Vec::new();
        for partition in scan.partitions(|extent| extent.bounds.intersects(window)) {
            let partition = partition?;
            partitions.push(partition.summary.extent.bounds);
            match detail {
                Detail::Partitions => patches.extend(patch(&partition.summary.extent)),
                Detail::RowGroups => patches.extend(partition.groups.iter().filter_map(|group| patch(&group.extent))),
                Detail::Blocks | Detail::Points => {}
            }
        }
        let dot = |point| RowsInBox { bounds: Bounds::at(point), rows: 1 };
        match detail {
            Detail::Blocks => scan.blocks(|block| patches.extend(patch(block)))?,
            Detail::Points => {
                scan.trace(None, |trace| trace.kept, |points| patches.extend(points.into_iter().map(dot)))?
            }
            Detail::Partitions | Detail::RowGroups => {}
        }
        Ok(Self { patches, partitions, blocks_read: scan.summary().blocks_read })
    }
}
