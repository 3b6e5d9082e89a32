//! The only way to change a store: see how it stands, announce a writer, commit, and clear up.

use std::collections::BTreeSet;

use super::history::WHOLE_VERSIONS;
use super::layout::writer_of;
use super::vacuum::remove_written;
use super::{Change, CommitKind, Layout, Manifest, Orphan, Plan, Snapshot, Written, format, orphans};
use crate::error::{Error, ErrorKind, OrEncoding, Result, refuse_any};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location};
use crate::words::quoted;

/// Among the spills, which whoever removes a job's files removes first.
const BEGUN: &str = "begun";

/// A store's folder as a writer finds it.
pub struct Transaction {
    pub layout: Layout,
    /// Zero if there is no store yet.
    pub version: u64,
    /// `None` also for a store too damaged to be read.
    pub manifest: Option<Manifest>,
    /// The writers that are at work, or were killed.
    pub plans: Vec<(String, Plan)>,
    pub orphans: Vec<Orphan>,
    is_new_folder: bool,
}

impl Transaction {
    pub fn begin(root: &Location) -> Result<Self> {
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
        let orphans = orphans::find(&layout)?;
        let plans = layout.plans()?;
        let version = layout.latest_version()?.unwrap_or(0);
        let manifest = if version > 0 { layout.sound_manifest(version)? } else { None };
        if manifest.is_none() && layout.latest_version()?.unwrap_or(0) > version {
            return Self::begin(root);
        }
        Ok(Self { layout, version, manifest, plans, orphans, is_new_folder: kind.is_none() })
    }

    /// The version that it began on.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let manifest = self.manifest.clone().map_or_else(|| format::read(&self.layout.manifest(self.version)), Ok)?;
        Snapshot::new(self.layout.clone(), manifest)
    }

    /// What is built on a version that has lost sets could no longer be put right.
    pub fn refuse_orphans(&self) -> Result<()> {
        orphans::refuse(&self.layout, &self.orphans)
    }

    /// The ids of the sets that are in the store or have been, as far as a damaged store tells.
    pub fn sets_so_far(&self) -> Result<BTreeSet<String>> {
        let sets = self.layout.last_sound_manifest()?.into_iter().flat_map(|(_, manifest)| manifest.sets);
        let earlier = self.snapshot().and_then(|store| store.inputs()).ok().and_then(|inputs| inputs.replaces);
        let orphans = self.orphans.iter().map(|orphan| orphan.id.clone());
        Ok(sets.map(|set| set.id).chain(orphans).chain(earlier.into_iter().flatten()).collect())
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
        self.layout.private().create_folder()?;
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
    /// If that has nothing of the writer's, there is nothing to commit.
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
            let abandoned = latest.as_ref().map_or_else(Vec::new, |latest| latest.abandoned.clone());
            let before = latest.as_ref().map_or(0, Manifest::rows);
            let vacuum_due = latest.as_ref().and_then(|latest| latest.vacuum_due);
            let mut next = change(latest)?;
            if !next.has_files_of(writer) {
                return Ok(next);
            }
            let own = next.sets.iter().find(|set| set.id == writer && kind != CommitKind::Compact);
            let added = own.map_or(0, |set| set.extent().rows);
            let kind = if version == 0 { CommitKind::Build } else { kind };
            let has_deleted = kind == CommitKind::Overwrite
                || next.sets.iter().any(|set| set.is_revision() && writer_of(&set.id) == writer);
            next.change = Some(Change { added, ..Change::between(kind, before + added, next.rows()) });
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
            let _ = layout
                .latest_copy()
                .write(&bytes)
                .and_then(|()| layout.retire(version.saturating_sub(WHOLE_VERSIONS), false));
        }
        Ok(is_ours)
    }

    /// After a commit.
    pub fn warn_of_upgrade(&self, runtime: &Runtime) {
        if let Some(old) =
            self.manifest.as_ref().and_then(|manifest| manifest.read_as).filter(|old| *old < format::LATEST)
        {
            runtime.observer.warn(&format!(
                "{} has gone from format {old} to {}, which older releases cannot read; a compaction with ‹full› \
                 gives all its rows the new layout",
                self.layout.root,
                format::LATEST
            ));
        }
    }

    /// After the commit. A first build also removes the unfinished ones before it, which no query can be reading.
    pub fn clear_up(&self, writer: &str, committed: &Manifest, runtime: &Runtime) -> Result<()> {
        self.warn_of_upgrade(runtime);
        self.remove(writer, Written::is_scaffolding, runtime)?;
        let is_replaced = |(writer, _): &&(String, Plan)| self.version == 0 && committed.abandoned.contains(writer);
        self.plans.iter().filter(is_replaced).try_for_each(|(writer, _)| self.remove(writer, |_| true, runtime))
    }

    /// Leaves the folder as the writer found it.
    pub fn roll_back(&self, writer: &str, runtime: &Runtime) -> Result<()> {
        self.remove(writer, |_| true, runtime)?;
        self.layout.manifests().remove_if_empty();
        self.layout.private().remove_if_empty();
        self.is_new_folder.then(|| self.layout.root.remove_if_empty());
        Ok(())
    }

    /// Removes sets that a writer has made for a version which is no longer the latest.
    pub fn discard(&self, writer: &str, sets: &[String], runtime: &Runtime) -> Result<()> {
        if sets.is_empty() { Ok(()) } else { self.remove(writer, |file| sets.contains(&file.set), runtime) }
    }

    fn remove(&self, writer: &str, is_doomed: impl Fn(&Written) -> bool, runtime: &Runtime) -> Result<()> {
        let mut files = self.layout.written_files()?;
        files.retain(|file| file.writer == writer && is_doomed(file));
        remove_written(&self.layout, &files, runtime)
    }
}
