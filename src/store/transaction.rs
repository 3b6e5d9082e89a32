//! The only way to change a store: see how it stands, announce a writer, commit, and clear up.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::history::WHOLE_VERSIONS;
use super::layout::writer_of;
use super::{Change, CommitKind, Holder, Layout, Loss, Manifest, Plan, RuleFile, Snapshot, VACUUM, Written, format};
use crate::error::{Error, ErrorKind, OrEncoding, Result, refuse_any};
use crate::parallel::{self, lock};
use crate::runtime::Runtime;
use crate::storage::{Kind, Lease, Location, unique_id};
use crate::words::quoted;

/// Among the spills, which whoever removes a job's files removes first.
const BEGUN: &str = "begun";

/// A store's folder as a writer finds it. While it lasts, a vacuum leaves alone all that it may need.
pub struct Transaction {
    /// For a writer that resumes no other.
    pub id: String,
    pub layout: Layout,
    /// Zero if there is no store yet.
    pub version: u64,
    /// `None` also for a store too damaged to be read.
    pub manifest: Option<Manifest>,
    /// The writers that are at work, or were killed.
    pub plans: Vec<(String, Plan)>,
    pub loss: Loss,
    is_new_folder: bool,
    /// The version that it is to bring back.
    restored: Option<u64>,
    leases: Mutex<Vec<Lease>>,
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let leases = std::mem::take(&mut *lock(&self.leases));
        let was_there = !leases.is_empty();
        drop(leases);
        if was_there && self.version == 0 {
            self.layout.private().remove_if_empty();
            self.is_new_folder.then(|| self.layout.root.remove_if_empty());
        }
    }
}

impl Transaction {
    pub fn begin(root: &Location) -> Result<Self> {
        Self::begin_from(root, None)
    }

    /// With `restored`, it needs that earlier version too.
    pub fn begin_from(root: &Location, restored: Option<u64>) -> Result<Self> {
        let (layout, is_new_folder) = Self::check_folder(root)?;
        let id = unique_id();
        // It reads only once it has the lease, so it reads no version that a vacuum has been free to remove.
        let oldest = layout.latest_version()?.map(|latest| restored.unwrap_or(latest));
        let leases = Vec::from_iter(oldest.map(|oldest| layout.lease(&id, oldest)).transpose()?);
        let mut transaction = Self::unleased(layout)?;
        (transaction.id, transaction.leases) = (id, leases.into());
        (transaction.is_new_folder, transaction.restored) = (is_new_folder, restored);
        Ok(transaction)
    }

    /// Also whether it is not there yet.
    pub fn check_folder(root: &Location) -> Result<(Layout, bool)> {
        let layout = Layout::new(root.clone());
        let only_read =
            format!("{root} is a web address, which can only be read; use s3://, gs://, az:// or a local path");
        refuse_any(&[(root.is_web(), &only_read)])?;
        let kind = root.kind()?;
        let remedy = "give ‹output› a new or empty folder; not even ‹overwrite› replaces what is not a store";
        if kind.is_some_and(|kind| kind != Kind::Folder) {
            return Err(ErrorKind::AlreadyExists.in_store(root, "it is a file", remedy));
        }
        let is_clutter = |entry: &Location| [".DS_Store", "lost+found"].contains(&&*entry.name());
        if !layout.is_begun()?
            && let Some((entry, _)) = root.list()?.iter().find(|(entry, _)| !is_clutter(entry))
            // Another writer may have begun meanwhile.
            && !layout.is_begun()?
        {
            let problem = format!("it is not a store, and holds other things, such as {}", quoted(&entry.name()));
            return Err(ErrorKind::AlreadyExists.in_store(root, problem, remedy));
        }
        Ok((layout, kind.is_none()))
    }

    /// For a vacuum, which has a lease of its own.
    pub fn unleased(layout: Layout) -> Result<Self> {
        let loss = Loss::find(&layout)?;
        let plans = layout.plans()?;
        let version = layout.latest_version()?.unwrap_or(0);
        let manifest = if version > 0 { layout.sound_manifest(version)? } else { None };
        if manifest.is_none() && layout.latest_version()?.unwrap_or(0) > version {
            return Self::unleased(layout);
        }
        let (id, leases) = (unique_id(), Mutex::default());
        Ok(Self { id, layout, version, manifest, plans, loss, is_new_folder: false, restored: None, leases })
    }

    /// The last version that has been committed, even if its manifest is lost.
    pub fn last_version(&self) -> u64 {
        self.loss.version.unwrap_or(self.version)
    }

    /// The rules that stand, as far as a damaged store tells.
    pub fn rules(&self) -> Result<Vec<RuleFile>> {
        match &self.manifest {
            Some(manifest) if self.loss.version.is_none() => Ok(manifest.rules.clone()),
            _ if self.last_version() == 0 => Ok(Vec::new()),
            _ => self.layout.lineage(self.last_version())?.rules(&self.layout),
        }
    }

    /// The other processes that are at work here.
    fn others(&self) -> Result<Vec<Holder>> {
        self.layout.holders(&lock(&self.leases))
    }

    /// One that is may have chosen what to remove before this transaction had its leases.
    pub fn is_vacuum_at_work(&self) -> Result<bool> {
        Ok(self.others()?.iter().any(|holder| holder.writer == VACUUM))
    }

    /// Takes over an unfinished writer's files, unless a vacuum has removed them or may be about to.
    pub fn take_over(&self, writer: &str, plan: &Plan) -> Result<bool> {
        self.claim(writer)?;
        Ok(!self.is_vacuum_at_work()? && self.layout.has_plan(writer, plan)?)
    }

    /// Whether another process is doing that writer's work.
    pub fn is_alive(&self, writer: &str) -> Result<bool> {
        Ok(self.others()?.iter().any(|holder| holder.writer == writer))
    }

    /// The commits after that version, each with its writer and, if its manifest tells, its kind.
    pub fn commits_after(&self, version: u64) -> Result<Vec<(String, Option<CommitKind>)>> {
        let commit = |version| {
            let version = self.layout.version(version)?;
            Ok(version.map(|it| (it.commit().into(), it.change().map(|change| change.kind))).unwrap_or_default())
        };
        (version + 1..=self.layout.latest_version()?.unwrap_or(0)).map(commit).collect()
    }

    fn claim(&self, writer: &str) -> Result<()> {
        let mut leases = lock(&self.leases);
        if leases.iter().all(|lease| !lease.file.name().contains(writer)) {
            leases.push(self.layout.lease(writer, self.version)?);
        }
        Ok(())
    }

    /// The version that it began on.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let manifest = self.manifest.clone().map_or_else(|| format::read(&self.layout.manifest(self.version)), Ok)?;
        Snapshot::new(self.layout.clone(), manifest)
    }

    pub fn refuse_loss(&self) -> Result<()> {
        self.loss.refuse(&self.layout)
    }

    /// The ids of the segments that are in the store or have been, as far as a damaged store tells.
    pub fn segments_so_far(&self) -> Result<BTreeSet<String>> {
        let segments = self.layout.last_sound_manifest()?.into_iter().flat_map(|(_, manifest)| manifest.segments);
        let earlier = self.snapshot().and_then(|store| store.inputs()).ok().and_then(|inputs| inputs.replaces);
        let orphans = self.loss.orphans.iter().map(|orphan| orphan.id.clone());
        Ok(segments.map(|segment| segment.id).chain(orphans).chain(earlier.into_iter().flatten()).collect())
    }

    /// Those of the writers that were killed between their commit and their clearing up.
    pub fn committed_plans(&self) -> impl Iterator<Item = &(String, Plan)> {
        self.plans.iter().filter(|(writer, _)| self.manifest.iter().any(|manifest| manifest.has_files_of(writer)))
    }

    pub fn clear_up_after_others(&self, runtime: &Runtime) -> Result<()> {
        self.committed_plans().try_for_each(|(writer, _)| self.remove(writer, Written::is_scaffolding, runtime))
    }

    /// Marks a writer's files as unfinished, before it makes any.
    pub fn announce(&self, writer: &str, plan: &Plan, spills: &Location) -> Result<()> {
        self.claim(writer)?;
        self.layout.plan(writer).write(&serde_json::to_vec(plan).encoding()?)?;
        spills.create_folder()?;
        spills.join(BEGUN).write(&[])
    }

    pub fn latest(&self) -> Result<(u64, Option<Manifest>)> {
        match self.layout.latest_version()?.unwrap_or(0) {
            version if version == self.version => Ok((version, self.manifest.clone())),
            version => match format::read(&self.layout.manifest(version)) {
                // Others have committed since, and left only a stub of it.
                Err(_) if self.layout.latest_version()? > Some(version) => self.latest(),
                manifest => Ok((version, Some(manifest?))),
            },
        }
    }

    pub fn is_given_up(&self, writer: &str, spills: &Location) -> Result<bool> {
        Ok(self.layout.plan(writer).kind()?.is_none() || spills.join(BEGUN).kind()?.is_none())
    }

    pub fn given_up(&self) -> Error {
        Error::overtaken(&self.layout.root, "a vacuum or another build has removed this job's files")
    }

    /// Commits what `change` makes of the latest manifest, and tries again if another writer gets in between.
    /// If that changes nothing, there is nothing to commit.
    pub fn commit(
        &self,
        writer: &str,
        spills: &Location,
        kind: CommitKind,
        mut change: impl FnMut(Option<Manifest>) -> Result<Manifest>,
    ) -> Result<Manifest> {
        loop {
            let (version, latest) = self.latest()?;
            if self.is_given_up(writer, spills)? || latest.iter().any(|latest| latest.accounts_for(writer)) {
                return Err(self.given_up());
            }
            self.refuse_restores_up_to(version)?;
            let abandoned = latest.as_ref().map_or_else(Vec::new, |latest| latest.abandoned.clone());
            let before = latest.as_ref().map_or(0, Manifest::rows);
            let vacuum_due = latest.as_ref().and_then(|latest| latest.vacuum_due);
            let mut next = change(latest.clone())?;
            if let Some(latest) = latest.as_ref().filter(|latest| next.is_start_of(latest) && latest.is_start_of(&next))
            {
                return Ok(latest.clone());
            }
            let own = next.segments.iter().find(|segment| segment.id == writer && kind != CommitKind::Compact);
            let added = own.map_or(0, |segment| segment.extent().rows);
            let version = version.max(self.last_version());
            let kind = if version == 0 { CommitKind::Build } else { kind };
            let has_deleted = match kind {
                CommitKind::Overwrite => true,
                CommitKind::Restore => {
                    latest.iter().flat_map(|latest| &latest.segments).any(|segment| !next.has_segment(&segment.id))
                }
                _ => next.segments.iter().any(|segment| segment.is_rewritten() && writer_of(&segment.id) == writer),
            };
            let rows = Change::between(kind, before + added, next.rows());
            next.change = Some(Change { added: added + rows.added, restored: self.restored, ..rows });
            next.vacuum_due = if has_deleted { Some(version + 1) } else { vacuum_due };
            next.commit = writer.into();
            next.read_as = None;
            next.abandoned.extend(abandoned);
            next.abandoned.sort();
            next.abandoned.dedup();
            if self.commit_as(version + 1, &next)? {
                return Ok(next);
            }
        }
    }

    /// A restore takes back rules, columns and inputs that this writer has gone by.
    fn refuse_restores_up_to(&self, latest: u64) -> Result<()> {
        for version in self.last_version() + 1..=latest {
            if self
                .layout
                .version(version)?
                .and_then(|version| version.change())
                .is_some_and(|change| change.restored.is_some())
            {
                return Err(Error::overtaken(&self.layout.root, "meanwhile, an earlier version has been restored"));
            }
        }
        Ok(())
    }

    /// Makes the manifest the store's `version`, unless another writer has taken that number.
    pub fn commit_as(&self, version: u64, manifest: &Manifest) -> Result<bool> {
        let layout = &self.layout;
        layout.manifests().create_folder()?;
        layout.private().sync()?;
        layout.root.sync()?;
        let bytes = format::encode(manifest, version)?;
        let place = layout.manifest(version);
        let mut file = place.create()?;
        file.put(&bytes)?;
        let is_ours = match file.publish_if_absent() {
            Ok(true) => true,
            // If a reply was lost, the manifest that is in the way may be this very one.
            outcome => match place.read().and_then(|standing| format::decode_any(&standing, &place)) {
                Ok(standing) if standing.commit() == manifest.commit => layout.manifests().sync().map(|()| true)?,
                Ok(_) => false,
                Err(error) => outcome.and(Err(error))?,
            },
        };
        if is_ours {
            // The commit stands without these, and the next one or a vacuum makes up for them.
            let _ = layout.publish(version, manifest);
            let _ = (version > WHOLE_VERSIONS).then(|| layout.abridge(version - WHOLE_VERSIONS));
        }
        Ok(is_ours)
    }

    /// After a commit.
    pub fn warn_of_upgrade(&self, runtime: &Runtime) {
        if let Some(old) =
            self.manifest.as_ref().and_then(|manifest| manifest.read_as).filter(|old| *old < format::FORMAT)
        {
            runtime.observer.warn(&format!(
                "{} has gone from format {old} to {}, which older releases cannot read; a compaction with ‹full› \
                 gives all its rows the new layout",
                self.layout.root,
                format::FORMAT
            ));
        }
    }

    /// After the commit. A first build also removes the unfinished ones before it, which no query can be reading.
    pub fn clear_up(&self, writer: &str, committed: &Manifest, runtime: &Runtime) -> Result<()> {
        self.warn_of_upgrade(runtime);
        self.remove(writer, Written::is_scaffolding, runtime)?;
        if self.version > 0 || self.plans.is_empty() {
            return Ok(());
        }
        let alive = self.others()?;
        let mut replaced = self.plans.iter().map(|(writer, _)| writer).filter(|writer| {
            committed.abandoned.contains(writer) && alive.iter().all(|holder| holder.writer != **writer)
        });
        replaced.try_for_each(|writer| self.remove(writer, |_| true, runtime))
    }

    /// Leaves the folder as the writer found it.
    pub fn roll_back(&self, writer: &str, runtime: &Runtime) -> Result<()> {
        self.remove(writer, |_| true, runtime)?;
        (self.version == 0).then(|| self.layout.manifests().remove_if_empty());
        Ok(())
    }

    /// Removes segments or rules that a writer has made for a version which is no longer the latest.
    pub fn discard(&self, writer: &str, segments: &[String], runtime: &Runtime) -> Result<()> {
        if segments.is_empty() { Ok(()) } else { self.remove(writer, |file| segments.contains(&file.segment), runtime) }
    }

    pub fn remove(&self, writer: &str, is_doomed: impl Fn(&Written) -> bool, runtime: &Runtime) -> Result<()> {
        let mut files = self.layout.written_files()?;
        files.retain(|file| file.writer == writer && is_doomed(file));
        remove_written(&self.layout, &files, runtime)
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
