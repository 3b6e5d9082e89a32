//! Finds the sets whose manifest is lost.
//!
//! A writer removes its plan only after its commit, or after all its other files. So files with no plan are of a set
//! that was committed, and if no manifest accounts for it, then a manifest is missing.

use std::collections::{BTreeMap, HashSet};

use super::{Layout, Manifest, Snapshot, Written};
use crate::error::{ErrorKind, Result};
use crate::storage::Location;
use crate::words::{counted, listed};

pub const REPAIR: &str =
    "restore the lost manifests from a copy, or verify the store with ‹repair›, which adopts such sets";

pub struct Orphan {
    /// The number in the names of its partitions. It cannot have been committed as an earlier version.
    pub number: u64,
    pub writer: String,
    pub partitions: u64,
}

impl Orphan {
    pub fn problem(&self) -> String {
        let files = format!("{:06}-{}-*.parquet", self.number, self.writer);
        format!("no manifest accounts for the finished set {files} ({})", counted(self.partitions, "partition"))
    }
}

/// The writers that have some of these files, and no plan among them.
fn finished_writers(files: &[Written]) -> HashSet<String> {
    let unfinished: HashSet<_> = files.iter().filter(|file| file.is_plan()).map(|plan| &plan.writer).collect();
    let is_finished = |file: &&Written| !file.is_scaffolding() && !unfinished.contains(&file.writer);
    files.iter().filter(is_finished).map(|file| file.writer.clone()).collect()
}

fn is_newer(file: &Location, than: &Location) -> bool {
    let modified = |file: &Location| file.stamp().ok().map(|stamp| stamp.modified);
    modified(file) >= modified(than)
}

/// In the order in which they were written.
pub fn find(layout: &Layout) -> Result<Vec<Orphan>> {
    // The manifests are read afterwards, so that a commit in between does no harm.
    let mut unknown = finished_writers(&layout.written_files()?);
    let last = if unknown.is_empty() { None } else { layout.last_sound_manifest()? };
    let (latest, manifest) = last.unwrap_or_else(|| (0, Manifest::default()));
    unknown.retain(|writer| !manifest.accounts_for(writer));
    // Listed anew, since a writer may have rolled back before the plans were listed.
    let mut sets = BTreeMap::new();
    for file in if unknown.is_empty() { Vec::new() } else { layout.partition_files()? } {
        if let Some(number) = file.file.name().split_once('-').and_then(|(number, _)| number.parse::<u64>().ok()) {
            *sets.entry((number, file.writer)).or_insert(0) += 1;
        }
    }
    // Newest first, since the manifest that has a superseded set mostly has older ones too.
    for (number, writer) in sets.keys().rev() {
        for version in *number..latest {
            if !unknown.contains(writer) {
                break;
            }
            match layout.past(version)? {
                Some(past) => past.writers.iter().for_each(|writer| _ = unknown.remove(writer)),
                None if is_newer(&layout.index(writer), &layout.manifest(latest)) => {}
                // If it was in this one, the later ones were made from it, and have left it out on purpose.
                None => _ = unknown.remove(writer),
            }
        }
    }
    sets.retain(|(_, writer), _| unknown.contains(writer));
    Ok(sets.into_iter().map(|((number, writer), partitions)| Orphan { number, writer, partitions }).collect())
}

pub fn refuse(layout: &Layout, orphans: &[Orphan]) -> Result<()> {
    let problem = listed(orphans.iter().map(Orphan::problem));
    if orphans.is_empty() { Ok(()) } else { Err(ErrorKind::LostManifest.in_store(&layout.root, problem, REPAIR)) }
}

/// For a reader of the manifest in `file`: whether a later one may be lost. On an object store, asking costs a request.
pub fn has_newer_set(snapshot: &Snapshot, file: &Location) -> bool {
    let layout = &snapshot.layout;
    let files = if layout.root.is_remote() { Vec::new() } else { layout.private_files().unwrap_or_default() };
    let mut others = finished_writers(&files);
    snapshot.manifest.sets.iter().for_each(|set| _ = others.remove(&set.writer));
    // Superseded sets are older, and not worth reading old manifests for.
    others.iter().any(|writer| is_newer(&layout.index(writer), file))
}

pub fn warning(layout: &Layout) -> Option<String> {
    Some(format!("rows may be missing: {}", refuse(layout, &find(layout).ok()?).err()?))
}
