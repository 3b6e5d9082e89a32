//! Removes the files that no reader and no writer can still want.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;

use super::history::WHOLE_VERSIONS;
use super::holdings::Holdings;
use super::{Change, CommitKind, Layout, Manifest, Snapshot, Transaction, Written, format};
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
    /// Whether some of those may hold deleted rows.
    pub vacuum_due: bool,
    /// The time that it took.
    pub seconds: f64,
}

/// Removes what deletions, compactions and overwrites have superseded, and what killed writers have left.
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
    let Choice { doomed, kept_files, deletion, mut spares_deleted_rows } = loop {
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
        match sweep.is_recent(&draft)? {
            true => spares_deleted_rows = true,
            false => draft.remove()?,
        }
    }
    let vacuum_due = match deletion {
        Some(version) => spares_deleted_rows || !sweep.settle(version)?,
        None => false,
    };
    layout.manifests().remove_if_empty();
    layout.private().remove_if_empty();
    let size = |written: &Written| if let Kind::File { bytes } = written.kind { bytes } else { 0 };
    let removed_files = doomed.len() as u64;
    let removed_bytes = doomed.iter().map(size).sum();
    Ok(VacuumSummary { removed_files, removed_bytes, kept_files, vacuum_due, seconds: start.elapsed().as_secs_f64() })
}

#[derive(Default)]
struct Choice {
    doomed: Vec<Written>,
    kept_files: u64,
    /// The version of the last deletion, if it awaits a vacuum.
    deletion: Option<u64>,
    spares_deleted_rows: bool,
}

struct Sweep<'a> {
    layout: &'a Layout,
    runtime: &'a Runtime,
    older_than: Duration,
    now: SystemTime,
}

impl Sweep<'_> {
    /// `None` if a commit came between, and it must look again.
    fn choose(&self) -> Result<Option<Choice>> {
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for written in self.layout.written_files()? {
            by_writer.entry(written.writer.clone()).or_default().push(written);
        }
        let transaction = Transaction::begin(&self.layout.root)?;
        let latest = (transaction.version > 0).then(|| transaction.snapshot()).transpose()?;
        transaction.refuse_orphans()?;
        let live = latest.as_ref().map(Holdings::of).transpose()?.unwrap_or_default();
        let latest = latest.map(|latest| latest.manifest).unwrap_or_default();
        let (lately_read, oldest_read) = self.lately_superseded(transaction.version, &latest)?;
        let deletion = latest.vacuum_due;

        let mut choice = Choice { deletion, spares_deleted_rows: Some(oldest_read) < deletion, ..Choice::default() };
        let mut abandoned = Vec::new();
        for (writer, files) in by_writer {
            let is_unfinished = !latest.has_files_of(&writer) && files.iter().any(Written::is_scaffolding);
            if is_unfinished && (files.iter().any(|file| lately_read.has(file)) || self.is_active(&files)?) {
                let plan = transaction.plans.iter().find(|(own, _)| *own == writer);
                choice.spares_deleted_rows |= plan.is_none_or(|(_, plan)| Some(plan.set) <= deletion);
                choice.kept_files += files.len() as u64;
                continue;
            }
            abandoned.extend(is_unfinished.then_some(writer));
            for file in files.into_iter().filter(|file| !live.has(file)) {
                match lately_read.has(&file) {
                    true => choice.kept_files += 1,
                    false => choice.doomed.push(file),
                }
            }
        }
        if transaction.version > 0 && !abandoned.is_empty() {
            abandoned.extend(latest.abandoned.iter().cloned());
            if !self.commit(&transaction, Manifest { abandoned, ..Manifest::clone(&latest) })? {
                return Ok(None);
            }
        }
        Ok(Some(choice))
    }

    fn commit(&self, transaction: &Transaction, manifest: Manifest) -> Result<bool> {
        let change = Some(Change::between(CommitKind::Vacuum, 0, 0));
        let is_ours =
            transaction.commit_as(transaction.version + 1, &Manifest { commit: unique_id(), change, ..manifest })?;
        is_ours.then(|| transaction.warn_of_upgrade(self.runtime));
        Ok(is_ours)
    }

    /// Records that nothing is left of the rows which were deleted by that version. False if more have been since.
    fn settle(&self, deletion: u64) -> Result<bool> {
        loop {
            let transaction = Transaction::begin(&self.layout.root)?;
            let latest = Manifest::clone(&transaction.snapshot()?.manifest);
            if latest.vacuum_due != Some(deletion) {
                return Ok(latest.vacuum_due.is_none());
            } else if self.commit(&transaction, Manifest { vacuum_due: None, ..latest })? {
                return Ok(true);
            }
        }
    }

    /// The earlier sets that a query may still be reading, and the oldest version that it may be of.
    fn lately_superseded(&self, version: u64, latest: &Manifest) -> Result<(Holdings, u64)> {
        let mut holdings = Holdings::default();
        let mut oldest = version;
        while oldest > 1 {
            let is_recent = match self.layout.past(oldest)? {
                Some(past) => self.is_since(past.committed),
                None => self.is_recent(&self.layout.manifest(oldest))?,
            };
            if !is_recent {
                break;
            }
            oldest -= 1;
            // Nobody can be reading a version that is damaged.
            let mut sets = self.layout.past(oldest)?.into_iter().flat_map(|past| past.sets);
            sets.try_for_each(
                |id| if latest.has_set(&id) { Ok(()) } else { holdings.add_superseded(&id, self.layout) },
            )?;
        }
        Ok((holdings, oldest))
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
