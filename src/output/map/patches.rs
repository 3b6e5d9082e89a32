//! Where a store's rows lie, in as much detail as a picture can use.

use crate::error::Result;
use crate::geometry::Bounds;
use crate::parallel;
use crate::runtime::Runtime;
use crate::store::{Coordinates, Extent, Partition, PartitionReader, Store};

/// A picture has about this many pixels, so more boxes would add nothing.
const MOST_PATCHES: u64 = 1_000_000;
/// Fewer boxes than this show no shape.
const LEAST_BLOCKS: u64 = 1_000;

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

#[derive(Default)]
pub struct Patches {
    pub patches: Vec<RowsInBox>,
    pub partitions: Vec<Bounds>,
    pub blocks_read: u64,
}

impl Detail {
    /// The finest that is quick to read for the rows in `window`.
    pub fn suiting(store: &Store, window: &Bounds) -> Result<Self> {
        let mut rows = 0;
        let mut groups = 0;
        for partition in store.partitions(|summary| summary.extent.bounds.intersects(window)) {
            for group in partition?.groups.iter().filter(|group| group.extent.bounds.intersects(window)) {
                rows = rows + group.extent.rows;
                groups = groups + 1;
            }
            if groups > MOST_PATCHES {
                return Ok(Self::Partitions);
            }
        }
        let block_rows = store.manifest.sets.iter().map(|set| set.sizes.block.rows).max().unwrap_or(1).max(1);
        Ok(match rows / block_rows {
            ..LEAST_BLOCKS if rows <= MOST_PATCHES => Self::Points,
            ..=MOST_PATCHES => Self::Blocks,
            _ => Self::RowGroups,
        })
    }
}

impl Patches {
    pub fn read(store: &Store, window: &Bounds, detail: Detail, runtime: &Runtime) -> Result<Self> {
        let mut all = Self::default();
        let partitions = store.partitions(|of| of.extent.bounds.intersects(window));
        let add = |more: Self| {
            all.patches.extend(more.patches);
            all.partitions.extend(more.partitions);
            all.blocks_read += more.blocks_read;
            Ok(())
        };
        parallel::stream(
            runtime.waiting_workers(store.layout.root.parallelism()),
            1,
            partitions,
            |one, emit| emit(Self::of(store, &one?, window, detail)?),
            add,
        )?;
        Ok(all)
    }

    fn of(store: &Store, partition: &Partition, window: &Bounds, detail: Detail) -> Result<Self> {
        let mut found = Self { partitions: vec![partition.summary.extent.bounds], ..Self::default() };
        let patch = |extent: &Extent| {
            extent
                .bounds
                .intersects(window)
                .then(|| RowsInBox { bounds: extent.bounds, rows: extent.rows - extent.unlocated })
        };
        match detail {
            Detail::Partitions => found.patches.extend(patch(&partition.summary.extent)),
            Detail::RowGroups => found.patches.extend(partition.groups.iter().filter_map(|group| patch(&group.extent))),
            Detail::Blocks | Detail::Points => {
                let mut reader = PartitionReader::open(store, partition, false)?;
                let mut at = Coordinates::default();
                let is_shown = |group: &usize| patch(&partition.groups[*group].extent).is_some();
                let groups: Vec<_> = (0..partition.groups.len()).filter(is_shown).collect();
                for (&group, table) in groups.iter().zip(&reader.tables(&groups)?) {
                    if detail == Detail::Blocks {
                        found.patches.extend(table.blocks.iter().filter_map(|block| patch(&block.extent)));
                        continue;
                    }
                    reader.coordinates(group, table, &(0..table.blocks.len()).collect::<Vec<_>>(), &mut at)?;
                    found.blocks_read += table.blocks.len() as u64;
                    let points = (0..table.rows()).map(|row| [at.xs[row], at.ys[row]]);
                    let shown = points.filter(|&point| window.contains(point));
                    found.patches.extend(shown.map(|point| RowsInBox { bounds: Bounds::at(point), rows: 1 }));
                }
            }
        }
        Ok(found)
    }
}
