//! The task of a deletion: one partition is kept, dropped, or written again without the matching rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::criteria::Criteria;
use super::job::{Job, Task};
use crate::error::Result;
use crate::scan::{ScanRequest, StoreScan};
use crate::store::{Manifest, Partition, Snapshot, origin_of};

#[derive(Serialize, Deserialize)]
pub struct EraseTask {
    /// With no sets.
    pub manifest: Arc<Manifest>,
    pub partition: Arc<Partition>,
    /// The id of the set that is to follow the partition's.
    pub revision: String,
    /// A worker makes its own.
    #[serde(skip)]
    pub request: Option<Arc<ScanRequest>>,
}

#[derive(Serialize, Deserialize)]
pub struct Erased {
    pub revision: String,
    /// The name of the old partition.
    pub file: String,
    pub rows: u64,
    /// If some of its rows went, and not all.
    pub rest: Option<Partition>,
}

impl Task for EraseTask {
    const KIND: &str = "erase";
    type Output = Erased;

    fn run(&self, job: &Job) -> Result<Erased> {
        let Self { partition, revision, .. } = self;
        let store = Snapshot::new(job.layout.clone(), Manifest::clone(&self.manifest))?;
        let request = match &self.request {
            Some(request) => request.clone(),
            None => Criteria::fetch(&job.spills)?.request(&store, &job.runtime)?.into(),
        };
        let marked = StoreScan::new(&store, &request)?.mark(partition)?;
        let file = job.layout.partition(job.plan.set, revision, origin_of(&partition.file).1);
        let is_partial = (1..partition.summary.extent.rows).contains(&marked.rows);
        let rest = is_partial.then(|| store.rewrite(partition, &marked.groups, &file, &job.runtime)).transpose()?;
        job.runtime.observer.advance(partition.summary.extent.rows);
        Ok(Erased { revision: revision.clone(), file: partition.file.clone(), rows: marked.rows, rest })
    }
}

/// What a deletion comes to.
#[derive(Clone, Copy, Default)]
pub struct Removal {
    pub rows: u64,
    pub rewritten: u64,
    pub dropped: u64,
}

impl Removal {
    pub fn of_partition(rows: u64, has_rest: bool) -> Self {
        Self { rows, rewritten: (rows > 0 && has_rest).into(), dropped: (rows > 0 && !has_rest).into() }
    }

    pub fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.rewritten += more.rewritten;
        self.dropped += more.dropped;
    }
}
