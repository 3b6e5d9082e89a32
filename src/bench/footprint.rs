//! How a store's partitions lie on the ground, in few enough marks for a small picture.

use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, StoreScan};
use crate::store::Snapshot;

const DOTS: u64 = 4_000;
const MAX_PARTITIONS: u64 = 500;

pub struct Footprint {
    pub name: String,
    /// All the store's partitions, though of very many only some are drawn.
    pub partitions: u64,
    /// Each one's box, and points from all through it.
    pub drawn: Vec<(Bounds, Vec<Point>)>,
}

impl Footprint {
    pub fn of(name: &str, store: &Snapshot, runtime: &Runtime) -> Result<Self> {
        let partitions = store.partition_count().max(1);
        let request = ScanRequest::window(Bounds::WORLD, runtime);
        let mut drawn = Vec::new();
        for partition in store.partitions(|_| true).step_by(partitions.div_ceil(MAX_PARTITIONS) as usize) {
            let partition = partition?;
            let extent = partition.summary.extent;
            let step = extent.rows.div_ceil(DOTS / partitions.min(MAX_PARTITIONS)).max(1) as usize;
            let mut dots = Vec::new();
            let mut passed = 0usize;
            let pick = |kept: Vec<Point>| {
                dots.extend(kept.iter().skip(passed.next_multiple_of(step) - passed).step_by(step));
                passed += kept.len();
            };
            StoreScan::new(&store.with_partitions(vec![partition]), &request)?.trace(None, |trace| trace.kept, pick)?;
            drawn.push((extent.bounds, dots));
        }
        Ok(Self { name: name.into(), partitions, drawn })
    }
}
