//! The task of a deletion: one partition is kept, dropped, or written again without the matching rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::criteria::Criteria;
use crate::error::{OrEncoding, Result};
use crate::job::{Job, Task};
use crate::parallel;
use crate::scan::{Marked, ScanRequest, StoreScan};
use crate::store::{Manifest, Partition, Snapshot, origin_of};

/// Among the spills, for the workers of a cluster.
pub const CRITERIA_FILE: &str = "criteria.bin";

#[derive(Serialize, Deserialize)]
pub struct EraseTask {
    /// With no segments.
    pub manifest: Arc<Manifest>,
    pub partition: Arc<Partition>,
    /// The id of the segment that is to follow the partition's.
    pub rewrite: String,
    pub watched: Vec<usize>,
    /// A worker makes its own.
    #[serde(skip)]
    pub request: Option<Arc<ScanRequest>>,
}

#[derive(Serialize, Deserialize)]
pub struct Erased {
    pub rewrite: String,
    /// The name of the old partition.
    pub file: String,
    pub removal: Removal,
    /// If some of its rows went, and not all.
    pub rest: Option<Partition>,
}

impl Task for EraseTask {
    const KIND: &str = "erase";
    type Output = Erased;

    fn run(&self, job: &Job) -> Result<Erased> {
        let Self { partition, rewrite, .. } = self;
        let store = Snapshot::new(job.layout.clone(), Manifest::clone(&self.manifest))?;
        let request = match &self.request {
            Some(request) => request.clone(),
            None => {
                let (criteria, (), _) = Criteria::decode(job.spills.join(CRITERIA_FILE).read()?).encoding()?;
                criteria.request(&store, &job.runtime)?.into()
            }
        };
        let marked = StoreScan::new(&store, &request)?.mark(partition, &self.watched)?;
        let file = job.layout.partition(job.plan.segment, rewrite, origin_of(&partition.file).1);
        let is_partial = (1..partition.summary.extent.rows).contains(&marked.rows);
        let rest = is_partial.then(|| store.rewrite(partition, &marked.groups, &file, &job.runtime)).transpose()?;
        job.runtime.observer.advance(partition.summary.extent.rows);
        Ok(Erased {
            rewrite: rewrite.clone(),
            file: partition.file.clone(),
            removal: Removal::of(marked, partition),
            rest,
        })
    }
}

/// What a deletion comes to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Removal {
    pub rows: u64,
    pub rewritten: u64,
    pub dropped: u64,
    /// For each watched test, the values among those rows that pass it.
    pub values: Vec<BTreeSet<String>>,
}

impl Removal {
    fn of(Marked { rows, values, .. }: Marked, partition: &Partition) -> Self {
        let is_whole = rows == partition.summary.extent.rows;
        Self { rows, rewritten: (rows > 0 && !is_whole).into(), dropped: is_whole.into(), values }
    }

    pub fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.rewritten += more.rewritten;
        self.dropped += more.dropped;
        self.values.resize(self.values.len().max(more.values.len()), BTreeSet::new());
        self.values.iter_mut().zip(more.values).for_each(|(own, more)| own.extend(more));
    }
}

/// What deleting the request's rows would come to.
pub fn count(store: &Snapshot, request: &ScanRequest, watched: &[usize]) -> Result<Removal> {
    let scan = StoreScan::new(store, request)?;
    let look = |partition: Result<Arc<Partition>>| {
        let partition = partition?;
        Ok(Removal::of(scan.mark(&partition, watched)?, &partition))
    };
    let mut removal = Removal::default();
    parallel::map_in_order(scan.workers, scan.candidates(), look, |more| {
        removal.add(more);
        Ok(())
    })?;
    Ok(removal)
}
