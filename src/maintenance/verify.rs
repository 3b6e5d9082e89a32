//! Reads a whole store, and holds it against its index.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::repair::repair;
use crate::erase::Rule;
use crate::error::{Error, ErrorKind, Result};
use crate::parallel;
use crate::runtime::{Runtime, Unit};
use crate::storage::Location;
use crate::store::{Extent, Layout, Loss, Partition, REPAIR, RESTORE, Segment, Snapshot, damaged};
use crate::words::listed;

/// What a [`verify`] may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Commit again what lost manifests had, if the store is then sound.
    pub repair: bool,
}

/// What checking a store found. It serialises as the JSON of `pointsieve verify`.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use = "a damaged store is no error until `require_ok` is called"]
#[non_exhaustive]
pub struct Verdict {
    /// Whether nothing is damaged.
    pub ok: bool,
    /// The partitions that are sound.
    pub partitions: u64,
    /// The rows in those.
    pub rows: u64,
    /// Each damaged file, once, and the index of each finished segment that no manifest accounts for.
    pub damaged: Vec<Damage>,
    /// How many of those are such segments.
    pub unaccounted_sets: u64,
    /// The last version that was committed, if its manifest is lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_version: Option<u64>,
    /// The segments that a repair has taken back into the store.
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
            0 if self.lost_version.is_none() => Err(ErrorKind::Damaged.in_store(store, problem, RESTORE)),
            _ => Err(ErrorKind::LostManifest.in_store(store, problem, REPAIR)),
        }
    }

    pub(super) fn with_loss(mut self, layout: &Layout) -> Result<Self> {
        for file in layout.damaged_notes()? {
            let problem =
                "this note of the latest commit is damaged; queries do without it, and a vacuum writes it anew".into();
            self.damaged.push(Damage { file: file.to_string(), problem });
        }
        let Loss { version, orphans } = Loss::find(layout)?;
        if let Some(version) = version {
            let problem = "this version was committed, but no manifest accounts for it".into();
            self.damaged.push(Damage { file: layout.manifest(version).to_string(), problem });
        }
        self.lost_version = version;
        for orphan in orphans {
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

/// Checks every file's checksum, that the rows have the counts, the order and the boxes that the index records, and
/// that no manifest is lost. It also takes a store that is too damaged to be opened.
pub fn verify(store: impl AsRef<Path>, options: &VerifyOptions, runtime: &Runtime) -> Result<Verdict> {
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    if let Some(verdict) = options.repair.then(|| repair(&root, runtime)).transpose()?.flatten() {
        return Ok(verdict);
    }
    let mut verdict = Verdict::default();
    match Snapshot::find_by_listing(&root).transpose().unwrap_or_else(|| Snapshot::require(&root, None)) {
        Err(error) if error.kind() == ErrorKind::LostManifest => {}
        Err(error) if error.kind() == ErrorKind::Damaged => drop(verdict.note::<()>(Err(error))?),
        snapshot => verdict = verify_version(&snapshot?, runtime)?,
    }
    verdict.with_loss(&Layout::new(root))
}

pub fn verify_version(store: &Snapshot, runtime: &Runtime) -> Result<Verdict> {
    runtime.observer.stage("verifying", Some(store.extent().rows), Unit::Rows);
    let mut verdict = Verdict::default();
    for rule in &store.manifest.rules {
        verdict.note(Rule::read(&store.layout, rule))?;
    }
    for segment in &store.manifest.segments {
        verify_segment(&store.with_segments(std::slice::from_ref(segment)), segment, &mut verdict, runtime)?;
    }
    Ok(Verdict { ok: verdict.damaged.is_empty(), ..verdict })
}

fn verify_segment(store: &Snapshot, segment: &Segment, verdict: &mut Verdict, runtime: &Runtime) -> Result<()> {
    let index = store.layout.index(&segment.id);
    let damaged_before = verdict.damaged.len();
    verdict.note(store.inputs())?;
    let mut extent = Extent::default();
    let mut partitions = 0;
    let mut last_key = String::new();
    let mut is_ordered = true;
    let check = |partition: Result<Arc<Partition>>| {
        partition.and_then(|partition| store.verify_partition(&partition, runtime).map(|()| partition))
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
    parallel::map_in_order(runtime.workers(), store.partitions(|_| true), |partition| Ok(check(partition)), take)?;
    verdict.partitions += partitions;
    verdict.rows += extent.rows;
    let adds_up = is_ordered && (extent, partitions) == (segment.extent(), segment.partitions);
    if verdict.damaged.len() == damaged_before && !adds_up {
        let problem = "its partitions are out of order, or do not add up to the manifest's";
        verdict.note::<()>(Err(damaged(&index, problem)))?;
    }
    Ok(())
}
