//! How a store's partitions lie on the ground, in few enough marks for a small picture.

use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::parallel;
use crate::runtime::Runtime;
use crate::store::{Coordinates, Partition, PartitionReader, Store};

const DOTS: u64 = 4_000;
const MOST_PARTITIONS: u64 = 500;

pub struct Footprint {
    pub name: String,
    /// All the store's partitions, though of very many only some are drawn.
    pub partitions: u64,
    /// Each one's box, and points from all through it.
    pub drawn: Vec<(Bounds, Vec<Point>)>,
}

impl Footprint {
    pub fn of(name: &str, store: &Store, runtime: &Runtime) -> Result<Self> {
        let partitions = store.info().partitions.max(1);
        let chosen = store.partitions(|_| true).step_by(partitions.div_ceil(MOST_PARTITIONS) as usize);
        let drawn = parallel::map(runtime.workers(), chosen, |partition| {
            let partition = partition?;
            Ok((partition.summary.extent.bounds, dots(store, &partition, DOTS / partitions.min(MOST_PARTITIONS))?))
        })?;
        Ok(Self { name: name.into(), partitions, drawn })
    }
}

/// About `count` points, at even steps through the rows.
fn dots(store: &Store, partition: &Partition, count: u64) -> Result<Vec<Point>> {
    let mut reader = PartitionReader::open(store, partition, false)?;
    let mut at = Coordinates::default();
    let step = partition.summary.extent.rows.div_ceil(count).max(1) as usize;
    let mut dots = Vec::new();
    let mut passed = 0usize;
    for (group, table) in reader.tables(&(0..partition.groups.len()).collect::<Vec<_>>())?.iter().enumerate() {
        let rows = (passed.next_multiple_of(step) - passed..table.rows()).step_by(step);
        let block_of = |row| table.blocks.partition_point(|block| block.rows.end <= row);
        let mut blocks: Vec<_> = rows.clone().map(block_of).collect();
        blocks.dedup();
        reader.coordinates(group, table, &blocks, &mut at)?;
        dots.extend(rows.map(|row| [at.xs[row], at.ys[row]]).filter(|[x, _]| !x.is_nan()));
        passed += table.rows();
    }
    Ok(dots)
}
