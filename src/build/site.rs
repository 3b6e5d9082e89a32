//! The folder that a store is written in: beginning or resuming a job there, committing, and clearing up.

use std::io::ErrorKind;

use twox_hash::XxHash3_64;

use super::job::Job;
use crate::error::{Error, OrEncoding, Result};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, Traffic, unique_id};
use crate::store::{Layout, Manifest, Plan, Store, Written, remove_written};
use crate::words::quoted;

/// Among the spills, which whoever removes a job's files removes first.
const BEGUN: &str = "begun";

/// A store's folder as a writer finds it.
pub struct Site {
    pub layout: Layout,
    /// Zero if there is no store yet.
    pub version: u64,
    /// `None` also for a store too damaged to be read.
    pub manifest: Option<Manifest>,
    plans: Vec<(Written, Plan)>,
    is_new_folder: bool,
}

impl Site {
    pub fn survey(root: &Location) -> Result<Self> {
        let layout = Layout::new(root.clone());
        let kind = root.kind()?;
        let remedy = "give -o a new or empty folder; not even --overwrite replaces what is not a store";
        if kind.is_some_and(|kind| kind != Kind::Folder) {
            return Err(Error::store(root, "it is a file", remedy));
        }
        let is_clutter = |entry: &Location| [".DS_Store", "lost+found"].contains(&&*entry.name());
        if !layout.is_begun()?
            && let Some((entry, _)) = root.list()?.iter().find(|(entry, _)| !is_clutter(entry))
            // Another writer may have begun meanwhile.
            && !layout.is_begun()?
        {
            let problem = format!("it is not a store, and holds other things, such as {}", quoted(&entry.name()));
            return Err(Error::store(root, problem, remedy));
        }
        let plans = layout.plans()?;
        let version = layout.latest_version()?.unwrap_or(0);
        let manifest = match (version > 0).then(|| Manifest::read(&layout.manifest(version), &Traffic::default())) {
            Some(Err(Error::Store { remedy, .. })) if remedy != Manifest::USE_NEWER => None,
            manifest => manifest.transpose()?,
        };
        Ok(Self { layout, version, manifest, plans, is_new_folder: kind.is_none() })
    }

    pub fn store(&self) -> Result<Store> {
        Store::at(self.layout.clone(), self.version, &Traffic::default())
    }

    /// The digests of the jobs that were killed between their commit and their clearing up.
    pub fn committed_digests(&self) -> Vec<&str> {
        self.committed_plans().map(|(_, plan)| plan.digest.as_str()).collect()
    }

    fn committed_plans(&self) -> impl Iterator<Item = &(Written, Plan)> {
        self.plans
            .iter()
            .filter(|(file, _)| self.manifest.as_ref().is_some_and(|manifest| manifest.has_set_of(&file.writer)))
    }

    pub fn clear_up_after_others(&self, runtime: &Runtime) -> Result<()> {
        self.committed_plans()
            .try_for_each(|(file, _)| remove_own(&self.layout, &file.writer, Written::is_scaffolding, runtime))
    }

    /// Where a job spills, if not in the store.
    fn temp_dir(&self, runtime: &Runtime) -> Result<Option<std::path::PathBuf>> {
        let by_default = (self.layout.root.is_remote() && runtime.cluster.is_none()).then(std::env::temp_dir);
        runtime.temp_dir.clone().or(by_default).map(|folder| Ok(Location::new(folder, runtime)?.absolute())).transpose()
    }

    /// The same for jobs that would write the same files. `work` is `None` for one that cannot be repeated.
    pub fn digest(&self, work: Option<String>, runtime: &Runtime) -> Result<String> {
        let circumstances = (env!("CARGO_PKG_VERSION"), self.temp_dir(runtime)?, runtime.cluster.is_some());
        let hash = |work| format!("{:016x}", XxHash3_64::oneshot(format!("{work} {circumstances:?}").as_bytes()));
        Ok(work.map_or_else(String::new, hash))
    }

    /// An unfinished job with that digest, if this machine has the memory for its tasks; or else a new one.
    pub fn job(&self, digest: String, runtime: &Runtime) -> Result<Job> {
        let is_over = |writer: &String| {
            self.manifest.iter().any(|manifest| manifest.has_set_of(writer) || manifest.abandoned.contains(writer))
        };
        let unfinished = self.plans.iter().find(|(file, plan)| {
            !digest.is_empty()
                && plan.digest == digest
                && plan.task_memory as u64 <= runtime.memory
                && !is_over(&file.writer)
        });
        if let Some((file, plan)) = unfinished {
            let mut job = Job::new(self.layout.clone(), file.writer.clone(), plan.clone(), runtime)?;
            runtime.observer.note(&format!("resuming the unfinished work in {}", self.layout.root));
            return job.inherit().map(|()| job);
        }
        let workers = runtime.cluster.as_ref().map_or(runtime.workers(), |cluster| cluster.slots().max(1));
        let plan = Plan {
            digest,
            set: self.version + 1,
            temp_dir: self.temp_dir(runtime)?,
            task_memory: runtime.memory_per_worker(),
            workers,
        };
        Job::new(self.layout.clone(), unique_id(), plan, runtime)
    }

    /// Runs `work`, which ends in [`Site::commit`], and leaves the folder fit for whoever comes next.
    pub fn carry_out(&self, job: &Job, work: impl FnOnce() -> Result<Manifest>) -> Result<Manifest> {
        let layout = &self.layout;
        let runtime = &job.runtime;
        let is_resumed = self.plans.iter().any(|(file, _)| file.writer == job.writer);
        let begin = || {
            layout.private().create_folder()?;
            layout.plan(&job.writer).write(&serde_json::to_vec(&job.plan).encoding()?)?;
            job.spills.create_folder()?;
            job.spills.join(BEGUN).write(&[])
        };
        let error = match begin().and_then(|()| work()) {
            Ok(manifest) => return Ok(self.finish(job, manifest)),
            Err(error) => error,
        };
        match self.latest() {
            // The reply to the commit was lost, or the same command, run twice at once, has finished first.
            Ok((_, Some(latest))) if latest.has_set_of(&job.writer) => return Ok(self.finish(job, latest)),
            Ok(_) => {}
            Err(_) => return Err(error),
        }
        // What cannot be removed now, a vacuum removes.
        if matches!(&error, Error::Io { source, .. } if source.kind() == ErrorKind::InvalidData)
            && !job.plan.digest.is_empty()
        {
            let _ = job.spills.remove_tree();
        } else if error.may_pass() && !job.plan.digest.is_empty() && (is_resumed || job.has_records()) {
            runtime.observer.warn(&format!(
                "the work done so far is kept: run the same command to go on, or free its space with pointsieve vacuum {} --older-than 0s",
                layout.root
            ));
        } else if self.fence(job, &error).is_ok() && remove_own(layout, &job.writer, |_| true, runtime).is_ok() {
            layout.manifests().remove_if_empty();
            layout.private().remove_if_empty();
            if self.is_new_folder {
                layout.root.remove_if_empty();
            }
        }
        Err(error)
    }

    /// A commit that timed out on its way to an object store may still arrive, so its files must stay.
    fn fence(&self, job: &Job, error: &Error) -> Result<()> {
        let is_in_doubt =
            self.layout.root.is_remote() && error.may_pass() && self.layout.index(&job.writer).kind()?.is_some();
        if is_in_doubt { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn finish(&self, job: &Job, manifest: Manifest) -> Manifest {
        let mut cleared = remove_own(&self.layout, &job.writer, Written::is_scaffolding, &job.runtime);
        for writer in manifest.abandoned.iter().filter(|_| self.version == 0) {
            cleared = cleared.and_then(|()| remove_own(&self.layout, writer, |_| true, &job.runtime));
        }
        if let Err(error) = cleared {
            job.runtime.observer.warn(&format!("the store is complete, but needs a vacuum: {error}"));
        }
        manifest
    }

    /// The writers that had begun here before.
    pub fn earlier_writers(&self) -> impl Iterator<Item = &String> {
        self.plans.iter().map(|(file, _)| &file.writer)
    }

    fn latest(&self) -> Result<(u64, Option<Manifest>)> {
        match self.layout.latest_version()?.unwrap_or(0) {
            version if version == self.version => Ok((version, self.manifest.clone())),
            version => Ok((version, Some(Manifest::read(&self.layout.manifest(version), &Traffic::default())?))),
        }
    }

    /// Commits what `change` makes of the latest manifest, and tries again if another writer gets in between.
    pub fn commit(&self, job: &Job, change: impl Fn(Option<Manifest>) -> Result<Manifest>) -> Result<Manifest> {
        loop {
            let (version, latest) = self.latest()?;
            let mut abandoned = latest.as_ref().map_or_else(Vec::new, |latest| latest.abandoned.clone());
            let is_gone = self.layout.plan(&job.writer).kind()?.is_none() || job.spills.join(BEGUN).kind()?.is_none();
            if is_gone || abandoned.contains(&job.writer) || latest.iter().any(|latest| latest.has_set_of(&job.writer))
            {
                let problem = "a vacuum or another build has removed this job's files";
                return Err(Error::store(&self.layout.root, problem, "run the command again"));
            }
            let mut next = change(latest)?;
            abandoned.append(&mut next.abandoned);
            abandoned.sort();
            abandoned.dedup();
            next.commit = job.writer.clone();
            next.abandoned = abandoned;
            if next.commit(&self.layout, version + 1)? {
                return Ok(next);
            }
        }
    }
}

fn remove_own(layout: &Layout, writer: &str, is_doomed: fn(&Written) -> bool, runtime: &Runtime) -> Result<()> {
    let mut files = layout.written_files()?;
    files.retain(|file| file.writer == writer && is_doomed(file));
    remove_written(layout, &files, runtime)
}
