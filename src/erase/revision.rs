//! Takes the matching rows out of a version's sets. Each set that has any is followed by a revision, with an index of
//! its own, which lists the old partitions that had none and new ones for the rest.

use std::collections::HashMap;
use std::sync::Arc;

use super::criteria::Criteria;
use super::task::{CRITERIA_FILE, EraseTask, Erased, Removal};
use crate::error::Result;
use crate::job::Job;
use crate::runtime::Unit;
use crate::scan::StoreScan;
use crate::store::{IndexWriter, Inputs, Manifest, Partition, Set, Snapshot, Transaction, origin_of, revision_id};

/// It can be applied to one version after another, so that a deletion commits on the latest and misses no row of it.
pub struct Reviser<'a> {
    job: &'a Job,
    transaction: &'a Transaction,
    criteria: &'a Criteria,
    /// By the ids of the sets that have been looked at, under these columns.
    outcomes: HashMap<String, Option<Revised>>,
    schema: String,
    /// The ids of the revisions that have files.
    written: Vec<String>,
    next_number: usize,
    /// Of the last application.
    pub removal: Removal,
}

struct Revised {
    /// `None` if no row is left.
    set: Option<Set>,
    inputs: Inputs,
    removal: Removal,
}

impl<'a> Reviser<'a> {
    pub fn new(job: &'a Job, transaction: &'a Transaction, criteria: &'a Criteria) -> Self {
        let outcomes = HashMap::new();
        let removal = Removal::default();
        Self {
            job,
            transaction,
            criteria,
            outcomes,
            schema: String::new(),
            written: Vec::new(),
            next_number: 1,
            removal,
        }
    }

    /// The manifest without the matching rows. The job's own set keeps them.
    pub fn apply(&mut self, manifest: Manifest) -> Result<Manifest> {
        if self.schema != manifest.schema {
            self.outcomes.clear();
            self.schema = manifest.schema.clone();
        }
        let store = Snapshot::new(self.job.layout.clone(), manifest.clone())?;
        self.revise_new_sets(&store)?;

        self.removal = Removal::default();
        let mut sets = Vec::new();
        let mut emptied = None::<(Inputs, &Set)>;
        for old in &store.manifest.sets {
            let Some(Some(revised)) = self.outcomes.get(&old.id) else {
                sets.push(old.clone());
                continue;
            };
            self.removal.add(revised.removal.clone());
            match &revised.set {
                Some(set) => sets.push(set.clone()),
                None => emptied.get_or_insert((Inputs::default(), old)).0.extend(revised.inputs.clone()),
            }
        }
        if let Some((mut inputs, like)) = emptied {
            for earlier in sets.extract_if(.., |set| set.is_tombstone()) {
                inputs.extend(inputs_after(&store, &earlier)?);
            }
            let id = self.new_id();
            self.written.push(id.clone());
            sets.insert(0, RevisionWriter::new(self.job, &id, like).finish(&inputs)?);
        }
        let is_stale = |id: &mut String| sets.iter().all(|set| set.id != *id);
        let stale: Vec<_> = self.written.extract_if(.., is_stale).collect();
        self.transaction.discard(&self.job.writer, &stale, &self.job.runtime)?;
        Ok(Manifest { sets, ..manifest })
    }

    fn new_id(&mut self) -> String {
        self.next_number += 1;
        revision_id(&self.job.writer, self.next_number - 1)
    }

    fn revise_new_sets(&mut self, store: &Snapshot) -> Result<()> {
        let job = self.job;
        let mut new_sets = Vec::new();
        for set in store.manifest.sets.iter().filter(|set| set.id != job.writer) {
            if !self.outcomes.contains_key(&set.id) {
                self.outcomes.insert(set.id.clone(), None);
                new_sets.push((self.new_id(), store.with_sets(std::slice::from_ref(set))));
            }
        }
        let criteria = self.criteria;
        if job.runtime.cluster.is_some() {
            job.spills.join(CRITERIA_FILE).write(&criteria.encode((), Default::default())?)?;
        }
        job.runtime.observer.stage("deleting", None, Unit::Rows);
        let request = Arc::new(self.criteria.request(store, &job.runtime)?);
        let scans = new_sets.iter().map(|(_, alone)| StoreScan::new(alone, &request)).collect::<Result<Vec<_>>>()?;
        let manifest = &Arc::new(store.manifest.without_sets());
        let tasks = new_sets.iter().zip(&scans).flat_map(|((revision, _), scan)| {
            let request = Some(request.clone());
            scan.candidates().map(move |partition| {
                let partition = partition?;
                let name = format!("erase-{revision}-{}", origin_of(&partition.file).1);
                let revision = revision.clone();
                let watched = criteria.watched.clone();
                Ok((
                    name,
                    EraseTask { manifest: manifest.clone(), partition, revision, watched, request: request.clone() },
                ))
            })
        });

        let mut untouched = new_sets.iter();
        let mut open = None::<Revision>;
        job.run_all(tasks, |erased| {
            if erased.removal.rows == 0 {
                return Ok(());
            } else if open.as_ref().is_none_or(|open| open.writer.set.id != erased.revision) {
                let next =
                    untouched.find(|(id, _)| *id == erased.revision).map(|(id, old)| Revision::new(job, id, old));
                self.close(std::mem::replace(&mut open, next))?;
            }
            open.as_mut().map_or(Ok(()), |open| open.take(erased))
        })?;
        self.close(open)
    }

    fn close(&mut self, revision: Option<Revision>) -> Result<()> {
        let Some(Revision { old, partitions, mut writer, removal }) = revision else { return Ok(()) };
        partitions.into_iter().try_for_each(|partition| writer.push(Arc::unwrap_or_clone(partition?)))?;
        let old_set = &old.manifest.sets[0];
        let inputs = inputs_after(old, old_set)?;
        let set = (writer.set.partitions > 0).then(|| writer.finish(&inputs)).transpose()?;
        self.written.extend(set.iter().map(|set| set.id.clone()));
        let inputs = if set.is_some() { Inputs::default() } else { inputs };
        self.outcomes.insert(old_set.id.clone(), Some(Revised { set, inputs, removal }));
        Ok(())
    }
}

/// What the set that follows this one is to remember.
fn inputs_after(store: &Snapshot, set: &Set) -> Result<Inputs> {
    let mut inputs = store.with_sets(std::slice::from_ref(set)).inputs()?;
    inputs.hide_names();
    inputs.replaces.get_or_insert_default().insert(set.id.clone());
    Ok(inputs)
}

/// A revision as its tasks come in.
struct Revision<'a> {
    /// Of the one set.
    old: &'a Snapshot,
    /// Those that it has not come to yet.
    partitions: Box<dyn Iterator<Item = Result<Arc<Partition>>> + 'a>,
    writer: RevisionWriter<'a>,
    removal: Removal,
}

impl<'a> Revision<'a> {
    fn new(job: &'a Job, id: &str, old: &'a Snapshot) -> Self {
        let writer = RevisionWriter::new(job, id, &old.manifest.sets[0]);
        Self { old, partitions: Box::new(old.partitions(|_| true)), writer, removal: Removal::default() }
    }

    fn take(&mut self, erased: Erased) -> Result<()> {
        while let Some(partition) = self.partitions.next().transpose()?.filter(|next| next.file != erased.file) {
            self.writer.push(Arc::unwrap_or_clone(partition))?;
        }
        self.removal.add(erased.removal);
        erased.rest.into_iter().try_for_each(|rest| self.writer.push(rest))
    }
}

struct RevisionWriter<'a> {
    job: &'a Job,
    set: Set,
    /// A revision that stays empty needs none.
    index: Option<IndexWriter>,
}

impl<'a> RevisionWriter<'a> {
    fn new(job: &'a Job, id: &str, like: &Set) -> Self {
        let set = Set::new(job.plan.set, id, like.sizes.clone(), Default::default());
        Self { job, set: Set { layout: like.layout, ..set }, index: None }
    }

    fn take_index(&mut self) -> Result<IndexWriter> {
        self.index.take().map_or_else(|| IndexWriter::new(&self.job.layout.index(&self.set.id)), Ok)
    }

    fn push(&mut self, partition: Partition) -> Result<()> {
        let set = &mut self.set;
        let (origin, _) = origin_of(&partition.file);
        set.lenders.extend((origin != set.id).then(|| origin.to_owned()));
        set.partitions += 1;
        set.bytes += partition.bytes;
        for group in &partition.groups {
            *set.blocks.get_or_insert(0) += group.blocks.unwrap_or(group.extent.rows.div_ceil(set.sizes.block.rows));
        }
        let index = self.take_index()?;
        self.index.insert(index).push(partition)
    }

    fn finish(mut self, inputs: &Inputs) -> Result<Set> {
        let (branches, inputs) = self.take_index()?.finish(inputs)?;
        self.job.layout.index(&self.set.id).sync()?;
        Ok(Set { branches, index_bytes: inputs.range().end, inputs, ..self.set })
    }
}
