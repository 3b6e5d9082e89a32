//! Runs a writer's tasks, here or on a cluster. Each leaves a record among the spills, and a task whose
//! record is there is not run again. That one rule gives both resuming and distribution.

mod attempt;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use attempt::digest;

use crate::error::{ErrorKind, OrEncoding, Result};
use crate::parallel::{self, lock};
use crate::runtime::{Cluster, Runtime};
use crate::sort::Workspace;
use crate::storage::Location;
use crate::store::{Layout, Plan};

/// Bounds what a scheduler holds at once.
const TASKS_PER_WAVE: usize = 4096;

/// Work that depends only on its arguments, and may be done any number of times.
pub trait Task: Serialize + Send + Sync {
    const KIND: &str;
    type Output: Serialize + DeserializeOwned + Send;

    fn run(&self, job: &Job) -> Result<Self::Output>;
}

/// A task as it is sent to another machine.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub version: String,
    pub root: PathBuf,
    pub writer: String,
    pub plan: Plan,
    pub name: String,
    pub kind: String,
    pub task: Box<serde_json::value::RawValue>,
}

pub struct Job {
    pub layout: Layout,
    pub writer: String,
    pub plan: Plan,
    pub runtime: Runtime,
    pub spills: Location,
    pub workspace: Workspace,
    records: Mutex<HashSet<String>>,
    /// The records that were there before this run.
    inherited: HashSet<String>,
    resumed_tasks: AtomicU64,
    /// Workers may have left records that this machine has not heard of.
    has_sent: AtomicBool,
    /// Its runs would not outlast the process, so it leaves no records.
    is_in_memory: bool,
}

impl Job {
    pub fn new(layout: Layout, writer: String, plan: Plan, runtime: &Runtime) -> Result<Self> {
        let spills = layout.spills(&writer, &plan, runtime)?;
        let threads = runtime.workers().min((runtime.memory / plan.task_memory as u64) as usize).max(1);
        let mut workspace = Workspace::new(spills.clone(), plan.task_memory);
        workspace.packs_text = true;
        Ok(Self {
            runtime: Runtime { threads, memory: (threads * plan.task_memory) as u64, ..runtime.clone() },
            workspace,
            layout,
            writer,
            plan,
            spills,
            records: Mutex::default(),
            inherited: HashSet::new(),
            resumed_tasks: AtomicU64::new(0),
            has_sent: AtomicBool::new(false),
            is_in_memory: false,
        })
    }

    /// Takes over what an earlier run has finished.
    pub fn inherit(&mut self) -> Result<()> {
        let name = |(file, _): (Location, _)| Some(file.name().strip_suffix(".done")?.to_owned());
        self.inherited = self.spills.list()?.into_iter().filter_map(name).collect();
        self.records = Mutex::new(self.inherited.clone());
        Ok(())
    }

    /// The tasks that an earlier run has finished.
    pub fn inherited(&self) -> impl Iterator<Item = &String> {
        self.inherited.iter()
    }

    /// Has those tasks run again.
    pub fn disown(&mut self, names: &[String]) -> Result<()> {
        parallel::map(self.spills.parallelism(), names, |name| self.record(name).remove())?;
        self.inherit()
    }

    /// Spills nothing if the input is small beside the memory. Such a job is soon done again, and needs no resuming.
    pub fn sort_in_memory_if_small(&mut self, input_bytes: u64) {
        self.is_in_memory =
            input_bytes <= self.runtime.memory / 8 && self.runtime.cluster.is_none() && !self.has_records();
        self.workspace.keep_in_memory(if self.is_in_memory { self.runtime.memory as usize / 4 } else { 0 });
    }

    pub fn has_records(&self) -> bool {
        !lock(&self.records).is_empty() || self.has_sent.load(Relaxed)
    }

    pub fn resumed_tasks(&self) -> u64 {
        self.resumed_tasks.load(Relaxed)
    }

    pub fn record(&self, name: &str) -> Location {
        self.spills.join(format!("{name}.done"))
    }

    /// Whether any machine has finished that task.
    pub fn is_recorded(&self, name: &str) -> Result<bool> {
        Ok(self.record(name).kind()?.is_some())
    }

    /// `None` if the task must be run. A record that a power cut has spoiled counts as absent.
    pub fn recall<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.runtime.interrupt.check()?;
        if !lock(&self.records).contains(name) {
            return Ok(None);
        }
        let is_inherited = self.inherited.contains(name);
        let bytes = match self.record(name).read() {
            Err(error) if error.is_not_found() && !is_inherited => {
                let remedy = "the store and ‹temp_dir› must be in a bucket, or on a disk that all the workers share";
                return Err(ErrorKind::NotFound.in_store(&self.spills, "what a worker wrote is not there", remedy));
            }
            bytes => bytes?,
        };
        let output = serde_json::from_slice(&bytes).ok();
        self.resumed_tasks.fetch_add(u64::from(is_inherited && output.is_some()), Relaxed);
        Ok(output)
    }

    pub fn keep(&self, name: &str, output: &impl Serialize) -> Result<()> {
        if self.is_in_memory {
            return Ok(());
        }
        self.record(name).write(&serde_json::to_vec(output).encoding()?)?;
        lock(&self.records).insert(name.to_owned());
        Ok(())
    }

    /// Has the cluster run those of the tasks that have no record yet.
    pub fn send<'a, T: Task + 'a>(
        &self,
        cluster: &dyn Cluster,
        tasks: impl IntoIterator<Item = &'a (String, T)>,
    ) -> Result<()> {
        let missing: Vec<_> = tasks.into_iter().filter(|(name, _)| !lock(&self.records).contains(name)).collect();
        for wave in missing.chunks(TASKS_PER_WAVE) {
            let order = |(name, task): &&(String, T)| {
                serde_json::to_string(&Order {
                    version: env!("CARGO_PKG_VERSION").into(),
                    root: self.layout.root.absolute(),
                    writer: self.writer.clone(),
                    plan: self.plan.clone(),
                    name: name.clone(),
                    kind: T::KIND.into(),
                    task: serde_json::value::to_raw_value(task)?,
                })
            };
            self.has_sent.store(true, Relaxed);
            cluster.run(wave.iter().map(order).collect::<Result<_, _>>().encoding()?)?;
            lock(&self.records).extend(wave.iter().map(|(name, _)| name.clone()));
        }
        Ok(())
    }

    /// The outputs of named tasks, in order.
    pub fn collect<T: Task>(&self, tasks: impl Iterator<Item = Result<(String, T)>> + Send) -> Result<Vec<T::Output>> {
        let mut outputs = Vec::new();
        let keep = |output| {
            outputs.push(output);
            Ok(())
        };
        self.run_all(tasks, keep).map(|()| outputs)
    }

    /// Gives each named task's output to `consume`, in order.
    pub fn run_all<T: Task>(
        &self,
        mut tasks: impl Iterator<Item = Result<(String, T)>> + Send,
        mut consume: impl FnMut(T::Output) -> Result<()>,
    ) -> Result<()> {
        let output = |(name, task): (String, T)| match self.recall(&name)? {
            Some(output) => Ok(output),
            None => task.run(self).and_then(|output| self.keep(&name, &output).map(|()| output)),
        };
        let workers = self.runtime.workers();
        let Some(cluster) = &self.runtime.cluster else {
            return parallel::map_in_order(workers, tasks, |task| output(task?), consume);
        };
        loop {
            let wave = tasks.by_ref().take(TASKS_PER_WAVE).collect::<Result<Vec<_>>>()?;
            if wave.is_empty() {
                return Ok(());
            }
            self.send(&**cluster, &wave)?;
            parallel::map_in_order(workers, wave.into_iter(), output, &mut consume)?;
        }
    }
}
