//! Removes the files that no reader and no writer can still want.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;

use super::history::WHOLE_VERSIONS;
use super::{Layout, Manifest, Snapshot, Transaction, Written, format};
use crate::error::Result;
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, unique_id};

/// What a vacuum spares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VacuumOptions {
    /// Files that were superseded, or whose writer was last heard of, less than this long ago are kept. Default: an hour.
    pub older_than: Duration,
}

impl Default for VacuumOptions {
    fn default() -> Self {
        Self { older_than: Duration::from_secs(3600) }
    }
}

/// What a vacuum did. It serialises as the JSON of `pointsieve vacuum`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct VacuumSummary {
    /// The files that were removed. A folder of spills counts as one.
    pub removed_files: u64,
    /// Their size, without the spills.
    pub removed_bytes: u64,
    /// The files that are no part of the store, but are too recent to be removed.
    pub kept_files: u64,
    /// The time that it took.
    pub seconds: f64,
}

/// Removes what compactions and overwrites have superseded, and what killed writers have left.
///
/// A writer whose files are removed while it is still alive fails when it comes to commit. If a manifest is
/// lost, nothing is removed: see [`ErrorKind::LostManifest`](crate::ErrorKind::LostManifest).
pub fn vacuum(store: impl AsRef<Path>, options: &VacuumOptions, runtime: &Runtime) -> Result<VacuumSummary> {
    let start = Instant::now();
    let layout = Layout::new(Location::new(store, runtime)?);
    if !layout.is_begun()? {
        Snapshot::require(&layout.root, None, &*runtime.observer)?;
    }
    let sweep = Sweep { layout: &layout, runtime, older_than: options.older_than, now: SystemTime::now() };
    let (doomed, kept_files) = loop {
        if let Some(choice) = sweep.choose()? {
            break choice;
        }
    };
    remove_written(&layout, &doomed, runtime)?;
    sweep.forget_old_versions()?;
    let copies = layout.private().list()?.into_iter().filter(|(file, _)| file.name().starts_with(".latest"));
    for (draft, _) in
        layout.manifests().list()?.into_iter().chain(copies).filter(|(file, _)| file.name().starts_with('.'))
    {
        if !sweep.is_recent(&draft)? {
            draft.remove()?;
        }
    }
    layout.manifests().remove_if_empty();
    layout.private().remove_if_empty();
    let size = |written: &Written| if let Kind::File { bytes } = written.kind { bytes } else { 0 };
    let removed_files = doomed.len() as u64;
    let removed_bytes = doomed.iter().map(size).sum();
    Ok(VacuumSummary { removed_files, removed_bytes, kept_files, seconds: start.elapsed().as_secs_f64() })
}

struct Sweep<'a> {
    layout: &'a Layout,
    runtime: &'a Runtime,
    older_than: Duration,
    now: SystemTime,
}

impl Sweep<'_> {
    /// The files to remove, and how many are spared. `None` if a commit came between, and it must look again.
    fn choose(&self) -> Result<Option<(Vec<Written>, u64)>> {
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for written in self.layout.written_files()? {
            by_writer.entry(written.writer.clone()).or_default().push(written);
        }
        let transaction = Transaction::begin(&self.layout.root)?;
        let version = transaction.version;
        let latest = (version > 0).then(|| transaction.snapshot()).transpose()?.map(|latest| latest.manifest);
        transaction.refuse_orphans()?;
        let lately_read = self.writers_lately_superseded(version)?;

        let mut doomed = Vec::new();
        let mut kept = 0;
        let mut abandoned = Vec::new();
        for (writer, files) in by_writer {
            let is_unfinished = files.iter().any(Written::is_scaffolding);
            if latest.as_ref().is_some_and(|latest| latest.has_set_of(&writer)) {
                doomed.extend(files.into_iter().filter(Written::is_scaffolding));
            } else if lately_read.contains(&writer) || (is_unfinished && self.is_active(&files)?) {
                kept += files.len() as u64;
            } else {
                abandoned.extend(is_unfinished.then_some(writer));
                doomed.extend(files);
            }
        }
        if let Some(latest) = latest.filter(|_| !abandoned.is_empty()) {
            abandoned.extend(latest.abandoned.iter().cloned());
            let next = Manifest { commit: unique_id(), abandoned, ..Manifest::clone(&latest) };
            if !transaction.commit_as(version + 1, &next)? {
                return Ok(None);
            }
            transaction.warn_of_upgrade(self.runtime);
        }
        Ok(Some((doomed, kept)))
    }

    /// Those with a set in a version that a query may still be reading.
    fn writers_lately_superseded(&self, latest: u64) -> Result<HashSet<String>> {
        let mut writers = HashSet::new();
        for version in (1..latest).rev() {
            let is_recent = match self.layout.past(version + 1)? {
                Some(next) => self.is_since(next.committed),
                None => self.is_recent(&self.layout.manifest(version + 1))?,
            };
            if !is_recent {
                break;
            }
            // Nobody can be reading a version that is damaged.
            writers.extend(self.layout.past(version)?.into_iter().flat_map(|past| past.writers));
        }
        Ok(writers)
    }

    fn is_active(&self, files: &[Written]) -> Result<bool> {
        let mut signs: Vec<_> =
            files.iter().filter(|written| written.kind != Kind::Folder).map(|written| written.file.clone()).collect();
        for written in files {
            if let Some(plan) = written.plan()? {
                let spills = self.layout.spills(&written.writer, &plan, self.runtime)?;
                signs.extend(spills.list()?.into_iter().map(|(file, _)| file));
            }
        }
        Ok(parallel::map(self.layout.root.parallelism(), &signs, |file| self.is_recent(file))?.contains(&true))
    }

    fn is_recent(&self, file: &Location) -> Result<bool> {
        match file.stamp() {
            Err(error) if error.is_not_found() => Ok(false),
            stamp => Ok(self.is_since(stamp?.modified)),
        }
    }

    fn is_since(&self, time: SystemTime) -> bool {
        self.now.duration_since(time).unwrap_or_default() < self.older_than
    }

    /// Leaves no manifest, and no copy of one, with the values of rows that the store no longer has.
    fn forget_old_versions(&self) -> Result<()> {
        let layout = self.layout;
        let Some((version, manifest)) = layout.last_sound_manifest()? else { return Ok(()) };
        // An older release can still read a store that has only been vacuumed.
        if manifest.read_as == Some(format::LATEST) {
            layout.latest_copy().write(&format::encode(&manifest, version)?)?;
            let last = layout.last_with_other_sets(version, &manifest)?;
            layout.retire(last.unwrap_or(version.saturating_sub(WHOLE_VERSIONS)), true)?;
        }
        Ok(())
    }
}

/// Removes files, with the spills that any plans among them point to.
pub fn remove_written(layout: &Layout, files: &[Written], runtime: &Runtime) -> Result<()> {
    // Spills go first and plans last, so that whatever stops this half-way leaves no record of a file that is gone.
    for written in files {
        if let Some(plan) = written.plan()? {
            layout.spills(&written.writer, &plan, runtime)?.remove_tree()?;
        }
    }
    let remove =
        |Written { file, kind, .. }: &Written| if *kind == Kind::Folder { file.remove_tree() } else { file.remove() };
    let (plans, others): (Vec<_>, Vec<_>) = files.iter().partition(|written| written.is_plan());
    [others, plans].into_iter().try_for_each(|files| parallel::map(layout.root.parallelism(), files, remove).map(drop))
}
