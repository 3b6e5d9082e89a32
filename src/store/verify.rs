//! Reads a whole store, and holds it against its index.

use std::hash::Hasher;

use serde::Serialize;
use twox_hash::XxHash3_64;

use super::span::read_stored;
use super::{Extent, Partition, PartitionReader, Set, Store, damaged};
use crate::columnar::Positions;
use crate::error::{Error, Result};
use crate::geometry::Bounds;
use crate::parallel;
use crate::runtime::{Runtime, Unit};

const HASH_STEP: u64 = 8 << 20;

/// What checking a store found. It serialises as the JSON of `pointsieve verify`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether nothing is damaged.
    pub ok: bool,
    /// The partitions that are sound.
    pub partitions: u64,
    /// The rows in those.
    pub rows: u64,
    /// Each damaged file, once.
    pub damaged: Vec<Damage>,
}

/// A file that is missing, or is not what the index records.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// Its path.
    pub file: String,
    /// The first thing that is wrong with it.
    pub problem: String,
}

impl Verdict {
    /// Notes a damaged file. Any other failure says nothing about the store, and is passed on.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        let Err(Error::Store { location: file, problem, .. }) = outcome else { return outcome.map(Some) };
        if self.damaged.iter().rev().all(|damage| damage.file != file) {
            self.damaged.push(Damage { file, problem });
        }
        Ok(None)
    }
}

impl Store {
    /// Checks every file's checksum, and that the rows have the counts, the order and the boxes that the index records.
    pub fn verify(&self, runtime: &Runtime) -> Result<Verdict> {
        runtime.check()?;
        runtime.observer.stage("verifying", Some(self.manifest.extent().rows), Unit::Rows);
        let mut verdict = Verdict::default();
        for set in &self.manifest.sets {
            self.with_sets(std::slice::from_ref(set)).verify_set(set, &mut verdict, runtime)?;
        }
        Ok(Verdict { ok: verdict.damaged.is_empty(), ..verdict })
    }

    fn verify_set(&self, set: &Set, verdict: &mut Verdict, runtime: &Runtime) -> Result<()> {
        let index = self.layout.index(&set.writer);
        let damaged_before = verdict.damaged.len();
        verdict.note(self.inputs())?;
        let mut extent = Extent::default();
        let mut partitions = 0;
        let mut last_key = String::new();
        let mut is_ordered = true;
        let check = |partition: Result<Partition>| {
            partition.and_then(|partition| self.verify_partition(&partition, runtime).map(|()| partition))
        };
        let take = |outcome| {
            if let Some(Partition { summary, keys: [first, last], .. }) = verdict.note(outcome)? {
                is_ordered &= std::mem::replace(&mut last_key, last) <= first;
                extent = [extent, summary.extent].into_iter().sum();
                partitions = partitions + 1;
            }
            Ok(())
        };
        parallel::stream(
            runtime.workers(),
            1,
            self.partitions(|_| true),
            |partition, emit| emit(check(partition)),
            take,
        )?;
        verdict.partitions = verdict.partitions + partitions;
        verdict.rows = verdict.rows + extent.rows;
        if verdict.damaged.len() == damaged_before
            && !(is_ordered && (extent, partitions) == (set.extent(), set.partitions))
        {
            verdict.note::<()>(Err(damaged(
                &index,
                "its partitions are out of order, or do not add up to the manifest's",
            )))?;
        }
        Ok(())
    }

    fn verify_partition(&self, partition: &Partition, runtime: &Runtime) -> Result<()> {
        let mut reader = PartitionReader::open(self, partition, false)?;
        let file = reader.reader.location().clone();
        let require = |holds: bool, problem: &str| if holds { Ok(()) } else { Err(damaged(&file, problem)) };
        let mut hasher = XxHash3_64::new();
        for range in parallel::equal_ranges(partition.bytes, partition.bytes.div_ceil(HASH_STEP)) {
            hasher.write(&read_stored(&[range], &reader.reader)?[0]);
        }
        require(format!("{:016x}", hasher.finish()) == partition.checksum, "its checksum does not match")?;
        let rows = reader.footer()?.metadata().file_metadata().num_rows() as u64;
        let extent: Extent = partition.groups.iter().map(|group| group.extent).sum();
        require(
            extent == partition.summary.extent && rows == extent.rows,
            "its rows are not those that the index counts",
        )?;

        let mut key_range = [u64::MAX, 0];
        for (group, table) in reader.tables(&(0..partition.groups.len()).collect::<Vec<_>>())?.iter().enumerate() {
            let columns =
                reader.columns(group, table, &(0..table.blocks.len()).collect::<Vec<_>>(), &self.columns.position)?;
            let Positions { xs, ys, .. } = Positions::new(&columns[0], &columns[1])?;
            let extent_of = |rows: std::ops::Range<usize>| Extent {
                bounds: Bounds::around(rows.clone().map(|row| [xs[row], ys[row]])),
                unlocated: xs[rows.clone()].iter().filter(|x| x.is_nan()).count() as u64,
                rows: rows.len() as u64,
            };
            let blocks_agree = table.blocks.iter().all(|block| extent_of(block.rows.clone()) == block.extent);
            let whole: Extent = table.blocks.iter().map(|block| block.extent).sum();
            require(blocks_agree && whole == partition.groups[group].extent, "its points do not fit their boxes")?;
            let keys = self.manifest.sort.keys(&xs, &ys);
            require(keys.is_sorted() && key_range[1] <= keys[0], "its rows are out of order")?;
            key_range = [key_range[0].min(keys[0]), keys[keys.len() - 1]];
            runtime.observer.advance(keys.len() as u64);
        }
        require(
            key_range.map(|key| format!("{key:016x}")) == partition.keys,
            "its keys are not those that the index records",
        )
    }
}
