//! Reads a whole store, and holds it against its index.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::repair::repair;
use crate::erase::Rule;
use crate::error::{Error, ErrorKind, Result};
use crate::job::{Job, Task};
use crate::parallel;
use crate::runtime::{Runtime, Unit};
use crate::storage::{DELTA_LOG, Location};
use crate::store::{
    DeltaLog, Extent, Layout, Loss, Manifest, PUBLISH, Partition, Plan, REPAIR, RESTORE, Snapshot, Transaction, damaged,
};
use crate::words::listed;

/// What a [`verify`] may do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Commit again what lost manifests had, if the store is then sound, and bring the Delta log into line.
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
    /// How the Delta log stands, unless it is among the damaged files.
    pub delta_log: DeltaLog,
}

/// A file that is missing, or is not what the index records.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
            _ if self.damaged.iter().all(|damage| damage.file.contains(DELTA_LOG)) => {
                Err(ErrorKind::Damaged.in_store(store, problem, PUBLISH))
            }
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

    fn with_log(mut self, store: &Snapshot, options: &VerifyOptions, runtime: &Runtime) -> Result<Self> {
        let mut log = store.check_log();
        let is_damaged = log.as_ref().is_err_and(|error| error.kind() == ErrorKind::Damaged);
        if options.repair && (is_damaged || matches!(log, Ok(DeltaLog::Behind))) {
            let _lease = Transaction::begin(store.root())?;
            is_damaged.then(|| store.layout.remove_log()).transpose()?;
            store.layout.publish_log(&*runtime.observer)?;
            log = Snapshot::require(store.root(), None)?.check_log();
        }
        self.delta_log = self.note(log)?.unwrap_or_default();
        if self.delta_log == DeltaLog::Behind {
            runtime.observer.warn(&format!(
                "other engines do not see the latest version in the Delta log; unless a writer is at work, {PUBLISH}"
            ));
        }
        Ok(Self { ok: self.damaged.is_empty(), ..self })
    }

    /// Notes a damaged file.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        Ok(damage_in(outcome)?.map_err(|damage| self.add(damage)).ok())
    }

    fn add(&mut self, damage: Damage) {
        if self.damaged.iter().rev().all(|known| known.file != damage.file) {
            self.damaged.push(damage);
        }
    }
}

/// Checks every file's checksum, that the rows have the counts, the order and the boxes that the index records, and
/// that no manifest is lost. It also takes a store that is too damaged to be opened.
pub fn verify(store: impl AsRef<Path>, options: &VerifyOptions, runtime: &Runtime) -> Result<Verdict> {
    runtime.check()?;
    let root = Location::new(store, runtime)?;
    if let Some(verdict) = options.repair.then(|| repair(&root, runtime)).transpose()?.flatten() {
        return if verdict.ok {
            verdict.with_log(&Snapshot::require(&root, None)?, options, runtime)
        } else {
            Ok(verdict)
        };
    }
    let mut verdict = Verdict::default();
    match Snapshot::find_by_listing(&root).transpose().unwrap_or_else(|| Snapshot::require(&root, None)) {
        Err(error) if error.kind() == ErrorKind::LostManifest => {}
        Err(error) if error.kind() == ErrorKind::Damaged => drop(verdict.note::<()>(Err(error))?),
        snapshot => {
            let snapshot = snapshot?;
            verdict = verify_version(&snapshot, runtime)?;
            if verdict.ok {
                verdict = verdict.with_log(&snapshot, options, runtime)?;
            }
        }
    }
    verdict.with_loss(&Layout::new(root))
}

pub fn verify_version(store: &Snapshot, runtime: &Runtime) -> Result<Verdict> {
    runtime.observer.stage("verifying", Some(store.extent().rows), Unit::Rows);
    let mut verdict = Verdict::default();
    for rule in &store.manifest.rules {
        verdict.note(Rule::read(&store.layout, rule))?;
    }
    // Workers leave their results in the store, so only on a cluster does it need a job.
    let transaction = runtime.cluster.as_ref().map(|_| Transaction::begin(store.root())).transpose()?;
    let begin =
        |transaction| Ok::<_, Error>((transaction, Job::resume_or_begin(transaction, Plan::default(), runtime)?));
    let job = transaction.as_ref().map(begin).transpose()?;
    let mut work = || {
        job.iter().try_for_each(|(transaction, job)| transaction.announce(&job.writer, &job.plan, &job.spills))?;
        store.manifest.segments.iter().try_for_each(|segment| {
            let alone = store.with_segments(std::slice::from_ref(segment));
            verify_segment(&alone, job.as_ref().map(|(_, job)| job), &mut verdict, runtime)
        })
    };
    work().and(job.iter().try_for_each(|(transaction, job)| transaction.roll_back(&job.writer, runtime)))?;
    Ok(Verdict { ok: verdict.damaged.is_empty(), ..verdict })
}

/// Checks one partition, on another machine.
#[derive(Serialize, Deserialize)]
pub struct VerifyTask {
    /// With no segments.
    manifest: Arc<Manifest>,
    partition: Arc<Partition>,
}

impl Task for VerifyTask {
    const KIND: &str = "verify";
    type Output = Result<Arc<Partition>, Damage>;

    fn run(&self, job: &Job) -> Result<Self::Output> {
        let store = Snapshot::new(job.layout.clone(), Manifest::clone(&self.manifest))?;
        damage_in(store.verify_partition(&self.partition, &job.runtime).map(|()| self.partition.clone()))
    }
}

/// Any other failure says nothing about the store, and is passed on.
fn damage_in<T>(outcome: Result<T>) -> Result<Result<T, Damage>> {
    let Err(Error::Store { location: file, problem, .. }) = outcome else { return outcome.map(Ok) };
    Ok(Err(Damage { file, problem }))
}

/// For a store with only that one.
fn verify_segment(store: &Snapshot, job: Option<&Job>, verdict: &mut Verdict, runtime: &Runtime) -> Result<()> {
    let segment = &store.manifest.segments[0];
    let index = store.layout.index(&segment.id);
    let damaged_before = verdict.damaged.len();
    verdict.note(store.inputs())?;
    let mut extent = Extent::default();
    let mut partitions = 0;
    let mut last_key = String::new();
    let mut is_ordered = true;
    let take = |outcome: Result<Arc<Partition>, Damage>| {
        if let Ok(partition) = outcome.map_err(|damage| verdict.add(damage)) {
            let Partition { summary, keys: [first, last], .. } = Arc::unwrap_or_clone(partition);
            is_ordered &= std::mem::replace(&mut last_key, last) <= first;
            extent = [extent, summary.extent].into_iter().sum();
            partitions += 1;
        }
        Ok(())
    };
    if let Some(job) = job {
        let manifest = Arc::new(store.manifest.without_segments());
        let task = |partition: Arc<Partition>| {
            (format!("verify-{}", partition.file), VerifyTask { manifest: manifest.clone(), partition })
        };
        let outcome = job.run_all(store.partitions(|_| true).map(|partition| partition.map(task)), take);
        verdict.note(outcome)?;
    } else {
        let check = |partition: Result<Arc<Partition>>| {
            damage_in(partition.and_then(|partition| store.verify_partition(&partition, runtime).map(|()| partition)))
        };
        parallel::map_in_order(runtime.workers(), store.partitions(|_| true), check, take)?;
    }
    verdict.partitions += partitions;
    verdict.rows += extent.rows;
    let adds_up = is_ordered && (extent, partitions) == (segment.extent(), segment.partitions);
    if verdict.damaged.len() == damaged_before && !adds_up {
        let problem = "its partitions are out of order, or do not add up to the manifest's";
        verdict.note::<()>(Err(damaged(&index, problem)))?;
    }
    Ok(())
}
