//! Finds the commits and the segments whose manifest is lost.
//!
//! A writer removes its plan only after its commit, or after all its other files. So files with no plan are of a segment
//! that was committed, and if no manifest accounts for it, then a manifest is missing. A receipt, or the copy
//! of the manifest, tells the same of a writer that was killed before it removed its plan, or that wrote no segment.

use std::collections::{BTreeMap, HashSet};

use super::layout::{is_rewritten, numbers_in, writer_of};
use super::{Layout, Manifest, Segment, Snapshot, Written};
use crate::error::{ErrorKind, Result};
use crate::storage::Location;
use crate::words::{counted, listed};

pub const REPAIR: &str =
    "put the lost manifests back from a copy, or verify the store with ‹repair›, which works them out";

pub struct Orphan {
    /// The number in the names of its partitions. It cannot have been committed as an earlier version.
    pub number: u64,
    pub id: String,
    pub partitions: u64,
}

impl Orphan {
    pub fn problem(&self) -> String {
        if is_rewritten(&self.id) {
            return format!("no manifest accounts for the finished deletion that made the segment {}", self.id);
        }
        let files = format!("{:06}-{}-*.parquet", self.number, self.id);
        format!("no manifest accounts for the finished segment {files} ({})", counted(self.partitions, "partition"))
    }
}

/// What a store's manifests fail to account for.
pub struct Loss {
    /// The last version that has been committed, if it has no manifest.
    pub version: Option<u64>,
    /// In the order in which they were written.
    pub orphans: Vec<Orphan>,
}

impl Loss {
    pub fn find(layout: &Layout) -> Result<Self> {
        // Asked first, so that a commit in between does no harm.
        let mut attested = layout.attested_version()?;
        let listed = layout.latest_version()?.unwrap_or(0);
        if layout.root.is_web() {
            let has_next = layout.receipt(listed + 1)?.is_some() && layout.latest_version()?.unwrap_or(0) == listed;
            attested = attested.max(listed + u64::from(has_next));
        }
        let mut committed = Vec::new();
        if attested > listed {
            committed.extend(layout.copied()?.map(|(_, manifest)| manifest.commit));
            let receipts = if layout.root.is_web() { Vec::new() } else { numbers_in(&layout.receipts())? };
            for version in receipts.into_iter().filter(|version| *version > listed) {
                committed.extend(layout.receipt(version)?.map(|receipt| receipt.commit));
            }
        }
        Ok(Self { version: (attested > listed).then_some(attested), orphans: find(layout, committed)? })
    }

    pub fn is_empty(&self) -> bool {
        self.version.is_none() && self.orphans.is_empty()
    }

    /// What is read from such a store may lack rows, and what is built on it could no longer be put right.
    pub fn refuse(&self, layout: &Layout) -> Result<()> {
        let version = self.version.map(|version| format!("no manifest accounts for its version {version}"));
        let problem = listed(self.orphans.iter().map(Orphan::problem).chain(version));
        if self.is_empty() { Ok(()) } else { Err(ErrorKind::LostManifest.in_store(&layout.root, problem, REPAIR)) }
    }
}

/// The writers that have some of these files, and no plan among them.
fn finished_writers(files: &[Written]) -> HashSet<String> {
    let unfinished: HashSet<_> = files.iter().filter(|file| file.is_plan()).map(|plan| &plan.writer).collect();
    let is_finished = |file: &&Written| !file.is_scaffolding() && !file.is_rule() && !unfinished.contains(&file.writer);
    files.iter().filter(is_finished).map(|file| file.writer.clone()).collect()
}

fn is_newer(file: &Location, than: &Location) -> bool {
    let modified = |file: &Location| file.stamp().ok().map(|stamp| stamp.modified);
    modified(file) >= modified(than)
}

/// The `committed` writers have finished, whatever their plans say.
fn find(layout: &Layout, committed: Vec<String>) -> Result<Vec<Orphan>> {
    if layout.root.is_web() {
        return Ok(Vec::new());
    }
    // The manifests are read afterwards, so that a commit in between does no harm.
    let mut unknown = finished_writers(&layout.written_files()?);
    unknown.extend(committed);
    let last = if unknown.is_empty() { None } else { layout.last_sound_manifest()? };
    let (latest, manifest) = last.unwrap_or_else(|| (0, Manifest::default()));
    unknown.retain(|writer| !manifest.accounts_for(writer));
    // Listed anew, since a writer may have rolled back before the plans were listed.
    let mut segments = BTreeMap::new();
    let mut with_partitions = HashSet::new();
    for file in if unknown.is_empty() { Vec::new() } else { layout.written_files()? } {
        if let Some(number) = file.file.name().split_once('-').and_then(|(number, _)| number.parse::<u64>().ok()) {
            with_partitions.insert(file.segment.clone());
            *segments.entry((number, file.segment)).or_insert(0) += 1;
        } else if is_rewritten(&file.segment)
            && !file.is_scaffolding()
            && !file.is_rule()
            && !with_partitions.contains(&file.segment)
        {
            // A deletion may write nothing but an index.
            segments.insert((1, file.segment), 0);
        }
    }
    // Newest first, since the manifest that has a superseded segment mostly has older ones too.
    for (number, id) in segments.keys().rev() {
        let writer = writer_of(id);
        for version in (*number..latest).rev() {
            if !unknown.contains(writer) {
                break;
            }
            match layout.past(version)? {
                Some(past) => past.segments.iter().for_each(|id| _ = unknown.remove(writer_of(id))),
                None if is_newer(&layout.index(id), &layout.manifest(latest)) => {}
                // If it was in this one, the later ones were made from it, and have left it out on purpose.
                None => _ = unknown.remove(writer),
            }
        }
    }
    segments.retain(|(_, id), _| unknown.contains(writer_of(id)));
    Ok(segments.into_iter().map(|((number, id), partitions)| Orphan { number, id, partitions }).collect())
}

/// For a reader of the manifest in `file`: whether a later one may be lost. On an object store, asking costs a request.
pub fn has_newer_segment(snapshot: &Snapshot, file: &Location) -> bool {
    let layout = &snapshot.layout;
    let files = if layout.root.is_remote() { Vec::new() } else { layout.private_files().unwrap_or_default() };
    let mut others = finished_writers(&files);
    snapshot.manifest.segments.iter().flat_map(Segment::ids).for_each(|id| _ = others.remove(writer_of(id)));
    // Superseded segments are older, and not worth reading old manifests for.
    files.iter().any(|index| others.contains(&index.writer) && is_newer(&index.file, file))
}
