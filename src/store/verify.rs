//! Reads a whole store, and holds it against its index.

use std::hash::Hasher;
use std::sync::Arc;

use serde::Serialize;
use twox_hash::XxHash3_64;

use super::span::read_stored;
use super::{Extent, Layout, Partition, PartitionReader, REPAIR, RESTORE, Set, Snapshot, Store, damaged, orphans};
use crate::columnar::Positions;
use crate::error::{Error, ErrorKind, Result};
use crate::geometry::Bounds;
use crate::parallel;
use crate::runtime::{Runtime, Unit};
use crate::storage::Location;
use crate::words::listed;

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
    /// Each damaged file, once, and the index of each finished set that no manifest accounts for.
    pub damaged: Vec<Damage>,
    /// How many of those are such sets.
    pub unaccounted_sets: u64,
    /// The sets that a repair has taken back into the store.
    pub adopted_sets: u64,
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
    /// Fails, with the remedy, unless all is well with the store, which is named `store`.
    pub fn require_ok(&self, store: impl std::fmt::Display) -> Result<()> {
        let problem = format!("it is damaged in {}", listed(self.damaged.iter().map(|damage| &damage.file)));
        match self.unaccounted_sets {
            _ if self.ok => Ok(()),
            0 => Err(ErrorKind::Damaged.in_store(store, problem, RESTORE)),
            _ => Err(ErrorKind::LostManifest.in_store(store, problem, REPAIR)),
        }
    }

    fn with_orphans(mut self, layout: &Layout) -> Result<Self> {
        if layout.latest_copy().read().is_ok_and(|copy| super::format::number_of(&copy).is_none()) {
            let problem =
                "this copy of the manifest is damaged; queries do without it, and a vacuum writes it anew".into();
            self.damaged.push(Damage { file: layout.latest_copy().to_string(), problem });
        }
        for orphan in orphans::find(layout)? {
            self.damaged.push(Damage { file: layout.index(&orphan.id).to_string(), problem: orphan.problem() });
            self.unaccounted_sets += 1;
        }
        Ok(Self { ok: self.damaged.is_empty(), ..self })
    }

    /// Notes a damaged file. Any other failure says nothing about the store, and is passed on.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        let Err(Error::Store { location: file, problem, .. }) = outcome else { return outcome.map(Some) };
        if self.damaged.iter().rev().all(|damage| damage.file != file) {
            self.damaged.push(Damage { file, problem });
        }
        Ok(None)
    }
}

/// Checks the latest version of a store, also if its manifest is lost or damaged.
pub fn verify_folder(root: &Location, runtime: &Runtime) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    let silence = &*runtime.silenced().observer;
    // By a listing, as a writer would: the copy of the latest version must not hide a fault.
    match Snapshot::open(root, None, None, silence)
        .transpose()
        .unwrap_or_else(|| Snapshot::require(root, None, silence))
    {
        Err(error) if error.kind() == ErrorKind::LostManifest => {}
        Err(error) if error.kind() == ErrorKind::Damaged => drop(verdict.note::<()>(Err(error))?),
        snapshot => verdict = snapshot?.verify(runtime)?,
    }
    verdict.with_orphans(&Layout::new(root.clone()))
}

impl Store {
    /// Checks every file's checksum, that the rows have the counts, the order and the boxes that the index records,
    /// and that no set has lost its manifest.
    pub fn verify(&self, runtime: &Runtime) -> Result<Verdict> {
        runtime.check()?;
        self.snapshot.metered().verify(runtime)?.with_orphans(&self.snapshot.layout)
    }
}

impl Snapshot {
    pub fn verify(&self, runtime: &Runtime) -> Result<Verdict> {
        runtime.observer.stage("verifying", Some(self.extent().rows), Unit::Rows);
        let mut verdict = Verdict::default();
        for set in &self.manifest.sets {
            self.with_sets(std::slice::from_ref(set)).verify_set(set, &mut verdict, runtime)?;
        }
        Ok(Verdict { ok: verdict.damaged.is_empty(), ..verdict })
    }

    fn verify_set(&self, set: &Set, verdict: &mut Verdict, runtime: &Runtime) -> Result<()> {
        let index = self.layout.index(&set.id);
        let damaged_before = verdict.damaged.len();
        verdict.note(self.inputs())?;
        let mut extent = Extent::default();
        let mut partitions = 0;
        let mut last_key = String::new();
        let mut is_ordered = true;
        let check = |partition: Result<Arc<Partition>>| {
            partition.and_then(|partition| self.verify_partition(&partition, runtime).map(|()| partition))
        };
        let take = |outcome| {
            if let Some(partition) = verdict.note::<Arc<Partition>>(outcome)? {
                let Partition { summary, keys: [first, last], .. } = Arc::unwrap_or_clone(partition);
                is_ordered &= std::mem::replace(&mut last_key, last) <= first;
                extent = [extent, summary.extent].into_iter().sum();
                partitions += 1;
            }
            Ok(())
        };
        parallel::map_in_order(runtime.workers(), self.partitions(|_| true), |partition| Ok(check(partition)), take)?;
        verdict.partitions += partitions;
        verdict.rows += extent.rows;
        let adds_up = is_ordered && (extent, partitions) == (set.extent(), set.partitions);
        if verdict.damaged.len() == damaged_before && !adds_up {
            let problem = "its partitions are out of order, or do not add up to the manifest's";
            verdict.note::<()>(Err(damaged(&index, problem)))?;
        }
        Ok(())
    }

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
            let columns = reader.columns(table, &Vec::from_iter(0..table.blocks.len()), &self.columns.position)?;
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
