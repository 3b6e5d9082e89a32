//! Removes the files that no reader and no writer can still want.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;

use crate::erase::TOLD;
use crate::error::Result;
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::{Kind, Lease, Location, unique_id};
use crate::store::{
    Change, CommitKind, Holder, Holdings, Layout, Manifest, NUMBERED_FORMAT, Snapshot, Transaction, VACUUM, Written,
    remove_written,
};

/// What a vacuum spares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VacuumOptions {
    /// Files that were superseded, or whose writer died, less than this long ago are kept. Default: an hour.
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
    /// The files that are no part of the store, but are too recent to be removed, or may be needed by a live writer.
    pub kept_files: u64,
    /// Whether some of those may hold deleted rows.
    pub vacuum_due: bool,
    /// The time that it took.
    pub seconds: f64,
}

/// Removes what deletions, compactions and overwrites have superseded, and what killed writers have left.
///
/// The files of a writer that is alive, and all that it may read, are spared at any age. If a manifest is
/// lost, nothing is removed: see [`ErrorKind::LostManifest`](crate::ErrorKind::LostManifest).
pub fn vacuum(store: impl AsRef<Path>, options: &VacuumOptions, runtime: &Runtime) -> Result<VacuumSummary> {
    let start = Instant::now();
    let layout = Layout::new(Location::new(store, runtime)?);
    if !layout.is_begun()? {
        Snapshot::require(&layout.root, None)?;
    }
    Transaction::check_folder(&layout.root)?;
    let lease = [layout.lease(VACUUM, layout.latest_version()?.unwrap_or(0))?];
    let sweep =
        Sweep { layout: &layout, lease: &lease, runtime, older_than: options.older_than, now: SystemTime::now() };
    let choice = loop {
        if let Some(choice) = sweep.choose()? {
            break choice;
        }
    };
    // No version of the log may name a file that is gone, or keep the statistics of deleted rows.
    let is_listed = |file: &Written| !file.is_scaffolding() && !file.is_rule();
    match choice.doomed.iter().any(is_listed) || choice.deletion.is_some() {
        _ if choice.version == 0 => {}
        true => layout.publish_log_alone(&*runtime.observer)?,
        false => layout.publish_log(&*runtime.observer)?,
    }
    remove_written(&layout, &choice.doomed, runtime)?;
    sweep.forget_old_versions(&choice)?;
    let Choice { doomed, kept_files, deletion, mut spares_deleted_rows, drafts, is_alone, .. } = choice;
    for draft in drafts {
        match !is_alone || sweep.is_recent(&draft)? {
            true => spares_deleted_rows = true,
            false => draft.remove()?,
        }
    }
    let vacuum_due = match deletion {
        Some(version) => spares_deleted_rows || !sweep.settle(version)?,
        None => false,
    };
    (deletion.is_some() && !vacuum_due).then(|| layout.publish_log(&*runtime.observer)).transpose()?;
    drop(lease);
    if is_alone {
        layout.manifests().remove_if_empty();
        layout.private().remove_if_empty();
    }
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
    /// Of manifests, their copy, receipts and the log, which do not tell whose they are.
    drafts: Vec<Location>,
    /// Whether no other process is at work.
    is_alone: bool,
    /// The version that it was made on.
    version: u64,
    latest: Manifest,
    lately_read: Holdings,
}

struct Sweep<'a> {
    layout: &'a Layout,
    lease: &'a [Lease],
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
        let drafts = self.drafts()?;
        // A writer whose files are listed is alive now, or has ended before the version is read.
        let mut holders = self.layout.holders(self.lease)?;
        let transaction = Transaction::unleased(self.layout.clone())?;
        // One that is not alive even now will begin on this version or a later one.
        holders.extend(self.layout.holders(self.lease)?);
        transaction.refuse_loss()?;
        let latest = (transaction.version > 0).then(|| transaction.snapshot()).transpose()?;

        let live = latest.as_ref().map(Holdings::of).transpose()?.unwrap_or_default();
        let latest = latest.map(|latest| latest.manifest).unwrap_or_default();
        let (lately_read, oldest_read) = self.lately_superseded(transaction.version, &latest, &holders)?;
        let deletion = latest.vacuum_due;

        let mut choice = Choice { deletion, spares_deleted_rows: Some(oldest_read) < deletion, ..Choice::default() };
        let mut abandoned = Vec::new();
        for (writer, files) in by_writer {
            let is_alive = holders.iter().any(|holder| holder.writer == writer);
            if is_alive {
                choice.kept_files += files.iter().filter(|file| !live.has(file)).count() as u64;
                // It may have resumed work that was begun before the deletion.
                choice.spares_deleted_rows |=
                    transaction.plans.iter().any(|(own, plan)| *own == writer && Some(plan.segment) <= deletion);
                continue;
            }
            let is_unfinished = !latest.has_files_of(&writer) && files.iter().any(Written::is_scaffolding);
            if is_unfinished && (files.iter().any(|file| lately_read.has(file)) || self.is_active(&files)?) {
                let plan = transaction.plans.iter().find(|(own, _)| *own == writer);
                choice.spares_deleted_rows |= plan.is_none_or(|(_, plan)| Some(plan.segment) <= deletion);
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
        let (version, latest) = (transaction.version, Manifest::clone(&latest));
        Ok(Some(Choice { drafts, is_alone: holders.is_empty(), version, latest, lately_read, ..choice }))
    }

    fn drafts(&self) -> Result<Vec<Location>> {
        let layout = self.layout;
        let copies = layout.private().list()?.into_iter().filter(|(file, _)| file.name().starts_with(".latest"));
        let all = layout.manifests().list()?.into_iter().chain(layout.receipts().list()?).chain(copies);
        Ok(all.map(|(file, _)| file).filter(|file| file.name().starts_with('.')).chain(layout.log_drafts()?).collect())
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
            let transaction = Transaction::unleased(self.layout.clone())?;
            let latest = Manifest::clone(&transaction.snapshot()?.manifest);
            if latest.vacuum_due != Some(deletion) {
                return Ok(latest.vacuum_due.is_none());
            } else if self.commit(&transaction, Manifest { vacuum_due: None, ..latest })? {
                return Ok(true);
            }
        }
    }

    /// The earlier segments that a query or a writer may still be reading, and the oldest version that they may be of.
    fn lately_superseded(&self, version: u64, latest: &Manifest, holders: &[Holder]) -> Result<(Holdings, u64)> {
        let mut holdings = Holdings::default();
        let mut oldest = version;
        while oldest > 1 {
            let is_wanted = holders.iter().any(|holder| holder.version < oldest)
                || match self.layout.past(oldest)? {
                    Some(past) => self.is_since(past.committed),
                    None => self.is_recent(&self.layout.manifest(oldest))?,
                };
            if !is_wanted {
                break;
            }
            oldest -= 1;
            // Nobody can be reading a version that is damaged.
            let mut segments = self.layout.past(oldest)?.into_iter().flat_map(|past| past.segments);
            segments.try_for_each(|id| {
                if latest.has_segment(&id) { Ok(()) } else { holdings.add_superseded(&id, self.layout) }
            })?;
        }
        Ok((holdings, oldest))
    }

    fn is_active(&self, files: &[Written]) -> Result<bool> {
        let mut signs: Vec<_> =
            files.iter().filter(|written| written.kind != Kind::Folder).map(|written| written.file.clone()).collect();
        for written in files {
            if let Some(plan) = written.plan()? {
                let spills = self.layout.spills(&written.writer, &plan, self.runtime)?;
                // Deletions leave their criteria there, whether or not anyone is still at work.
                signs.extend(
                    spills.list()?.into_iter().map(|(file, _)| file).filter(|file| !file.name().starts_with(TOLD)),
                );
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
    fn forget_old_versions(&self, Choice { version, latest, lately_read, .. }: &Choice) -> Result<()> {
        // Release 0.1 can still read a store of its own that has only been vacuumed.
        let Some((newest, manifest)) =
            self.layout.last_sound_manifest()?.filter(|(_, last)| last.read_as >= Some(NUMBERED_FORMAT))
        else {
            return Ok(());
        };
        self.layout.publish(newest, &manifest)?;
        let present: HashSet<_> = latest.ids().map(String::as_str).collect();
        self.layout.forget_versions(*version, latest, |id| present.contains(id) || lately_read.has_segment(id))
    }
}
