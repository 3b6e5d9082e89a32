//! Reads a whole partition, and holds it against its index.

use std::hash::Hasher;

use twox_hash::XxHash3_64;

use super::span::read_stored;
use super::{Extent, Partition, PartitionReader, Snapshot, damaged};
use crate::arrays::Positions;
use crate::error::Result;
use crate::geometry::Bounds;
use crate::parallel;
use crate::runtime::Runtime;

const HASH_STEP: u64 = 8 << 20;

impl Snapshot {
    pub fn verify_partition(&self, partition: &Partition, runtime: &Runtime) -> Result<()> {
        let mut reader = PartitionReader::open(self, partition)?;
        let file = reader.reader.location().clone();
        let require = |holds: bool, problem: &str| if holds { Ok(()) } else { Err(damaged(&file, problem)) };
        let mut hasher = XxHash3_64::new();
        for range in parallel::equal_ranges(partition.bytes, partition.bytes.div_ceil(HASH_STEP)) {
            hasher.write(&read_stored(&[range], &reader.reader)?[0]);
        }
        require(format!("{:016x}", hasher.finish()) == partition.checksum, "its checksum does not match")?;
        let rows = reader.footer()?.metadata().file_metadata().num_rows() as u64;
        let extent: Extent = partition.groups.iter().map(|group| group.extent).sum();
        let counts_agree = extent == partition.summary.extent && rows == extent.rows;
        require(counts_agree, "its rows are not those that the index counts")?;

        let mut key_range = [u64::MAX, 0];
        for table in &reader.tables(&Vec::from_iter(0..partition.groups.len()))? {
            let (blocks, rows) = (Vec::from_iter(0..table.blocks.len()), Vec::from_iter(0..table.rows() as u32));
            let columns = reader.rows(table, &blocks, &rows, &self.columns.position)?;
            let Positions { xs, ys, .. } = Positions::new(&columns[0], &columns[1])?;
            let extent_of = |rows: std::ops::Range<usize>| Extent {
                bounds: Bounds::around(rows.clone().map(|row| [xs[row], ys[row]])),
                unlocated: xs[rows.clone()].iter().filter(|x| x.is_nan()).count() as u64,
                rows: rows.len() as u64,
            };
            let blocks_agree = table.blocks.iter().all(|block| extent_of(block.rows.clone()) == block.extent);
            let whole: Extent = table.blocks.iter().map(|block| block.extent).sum();
            require(
                blocks_agree && whole == partition.groups[table.group].extent,
                "its points do not fit their boxes",
            )?;
            let mut keys = self.manifest.sort.keys(&xs, &ys);
            if partition.is_sliced {
                keys.sort_unstable();
            }
            require(keys.is_sorted() && key_range[1] <= keys[0], "its rows are out of order")?;
            key_range = [key_range[0].min(keys[0]), keys[keys.len() - 1]];
            runtime.observer.advance(keys.len() as u64);
        }
        let keys_agree = key_range.map(|key| format!("{key:016x}")) == partition.keys;
        require(keys_agree, "its keys are not those that the index records")
    }
}
