//! Takes the matching rows out of a version's segments. Each segment that has any is followed by a rewritten segment, with an index of
//! its own, which lists the old partitions that had none and new ones for the rest.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::criteria::Criteria;
use super::task::{CRITERIA_FILE, EraseTask, Erased, Removal};
use crate::error::Result;
use crate::job::Job;
use crate::runtime::Unit;
use crate::scan::StoreScan;
use crate::storage::Location;
use crate::store::{
    IndexWriter, Inputs, Layout, Manifest, Partition, Segment, Snapshot, Transaction, origin_of, rewritten_id,
};

/// It can be applied to one version after another, so that a deletion commits on the latest and misses no row of it.
pub struct Rewriter<'a> {
    job: &'a Job,
    transaction: &'a Transaction,
    criteria: &'a Criteria,
    /// By the ids of the segments that have been looked at, under these columns.
    outcomes: HashMap<String, Option<Rewritten>>,
    schema: String,
    /// The ids of the rewritten segments that have files.
    written: Vec<String>,
    pub next_number: usize,
    /// The ids of other segments whose place the rewritten ones take.
    pub also_replaces: BTreeSet<String>,
    /// Of the last application.
    pub removal: Removal,
}

struct Rewritten {
    /// `None` if no row is left.
    segment: Option<Segment>,
    inputs: Inputs,
    removal: Removal,
}

impl<'a> Rewriter<'a> {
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
            also_replaces: BTreeSet::new(),
            removal,
        }
    }

    /// The manifest without the matching rows. A build's own segment keeps them.
    pub fn apply(&mut self, manifest: Manifest) -> Result<Manifest> {
        if self.schema != manifest.schema {
            self.outcomes.clear();
            self.schema = manifest.schema.clone();
        }
        let store = Snapshot::new(self.job.layout.clone(), manifest.clone())?;
        self.rewrite_new_segments(&store)?;

        self.removal = Removal::default();
        let mut segments = Vec::new();
        let mut emptied = None::<(Inputs, &Segment)>;
        for old in &store.manifest.segments {
            let Some(Some(rewritten)) = self.outcomes.get(&old.id) else {
                segments.push(old.clone());
                continue;
            };
            self.removal.add(rewritten.removal.clone());
            match &rewritten.segment {
                Some(segment) => segments.push(segment.clone()),
                None => emptied.get_or_insert((Inputs::default(), old)).0.extend(rewritten.inputs.clone()),
            }
        }
        if let Some((mut inputs, like)) = emptied {
            for earlier in segments.extract_if(.., |segment| segment.is_tombstone()) {
                inputs.extend(inputs_after(&store, &earlier)?);
            }
            let id = self.new_id();
            self.written.push(id.clone());
            segments.insert(0, SegmentRewrite::new(self.job, &id, like).finish(&inputs)?);
        }
        let is_stale = |id: &mut String| segments.iter().all(|segment| segment.id != *id);
        let stale: Vec<_> = self.written.extract_if(.., is_stale).collect();
        self.transaction.discard(&self.job.writer, &stale, &self.job.runtime)?;
        (self.removal.rows > 0 && !self.job.plan.is_compaction).then(|| self.tell_compactions()).transpose()?;
        Ok(Manifest { segments, ..manifest })
    }

    /// Those that are at work have the rows too, and apply the deletion at their own commit.
    fn tell_compactions(&self) -> Result<()> {
        let Job { layout, writer, .. } = self.job;
        for (compaction, _) in layout.plans()?.into_iter().filter(|(_, plan)| plan.is_compaction) {
            layout.own_folder(&compaction).create_folder()?;
            match told_to(layout, &compaction, writer).write(&self.criteria.encode((), Default::default())?) {
                // It has ended, and cleared up.
                Err(error) if error.is_not_found() => {}
                told => told?,
            }
        }
        Ok(())
    }

    fn new_id(&mut self) -> String {
        self.next_number += 1;
        rewritten_id(&self.job.writer, self.next_number - 1)
    }

    fn rewrite_new_segments(&mut self, store: &Snapshot) -> Result<()> {
        let job = self.job;
        let mut new_segments = Vec::new();
        for segment in
            store.manifest.segments.iter().filter(|segment| segment.id != job.writer || job.plan.is_compaction)
        {
            if !self.outcomes.contains_key(&segment.id) {
                self.outcomes.insert(segment.id.clone(), None);
                new_segments.push((self.new_id(), store.with_segments(std::slice::from_ref(segment))));
            }
        }
        let criteria = self.criteria;
        if job.runtime.cluster.is_some() {
            job.spills.join(CRITERIA_FILE).write(&criteria.encode((), Default::default())?)?;
        }
        job.runtime.observer.stage("deleting", None, Unit::Rows);
        let request = Arc::new(self.criteria.request(store, &job.runtime)?);
        let scans =
            new_segments.iter().map(|(_, alone)| StoreScan::new(alone, &request)).collect::<Result<Vec<_>>>()?;
        let manifest = &Arc::new(store.manifest.without_segments());
        let tasks = new_segments.iter().zip(&scans).flat_map(|((rewrite, _), scan)| {
            let request = Some(request.clone());
            scan.candidates().map(move |partition| {
                let partition = partition?;
                let name = format!("erase-{rewrite}-{}", origin_of(&partition.file).1);
                let rewrite = rewrite.clone();
                let watched = criteria.watched.clone();
                Ok((
                    name,
                    EraseTask { manifest: manifest.clone(), partition, rewrite, watched, request: request.clone() },
                ))
            })
        });

        let mut untouched = new_segments.iter();
        let mut open = None::<RewrittenSegment>;
        job.run_all(tasks, |erased| {
            if erased.removal.rows == 0 {
                return Ok(());
            } else if open.as_ref().is_none_or(|open| open.writer.segment.id != erased.rewrite) {
                let next = untouched
                    .find(|(id, _)| *id == erased.rewrite)
                    .map(|(id, old)| RewrittenSegment::new(job, id, old));
                self.close(std::mem::replace(&mut open, next))?;
            }
            open.as_mut().map_or(Ok(()), |open| open.take(erased))
        })?;
        self.close(open)
    }

    fn close(&mut self, rewrite: Option<RewrittenSegment>) -> Result<()> {
        let Some(RewrittenSegment { old, partitions, mut writer, removal }) = rewrite else { return Ok(()) };
        partitions.into_iter().try_for_each(|partition| writer.push(Arc::unwrap_or_clone(partition?)))?;
        let old_segment = &old.manifest.segments[0];
        let mut inputs = inputs_after(old, old_segment)?;
        inputs.replaces.get_or_insert_default().extend(self.also_replaces.clone());
        let segment = (writer.segment.partitions > 0).then(|| writer.finish(&inputs)).transpose()?;
        self.written.extend(segment.iter().map(|segment| segment.id.clone()));
        let inputs = if segment.is_some() { Inputs::default() } else { inputs };
        self.outcomes.insert(old_segment.id.clone(), Some(Rewritten { segment, inputs, removal }));
        Ok(())
    }
}

pub const TOLD: &str = "deletion-";

/// Where a deletion leaves its criteria for a compaction.
pub fn told_to(layout: &Layout, compaction: &str, deletion: &str) -> Location {
    layout.own_folder(compaction).join(format!("{TOLD}{deletion}.bin"))
}

/// What the segment that follows this one is to remember.
fn inputs_after(store: &Snapshot, segment: &Segment) -> Result<Inputs> {
    let mut inputs = store.with_segments(std::slice::from_ref(segment)).inputs()?;
    inputs.hide_names();
    inputs.replaces.get_or_insert_default().insert(segment.id.clone());
    Ok(inputs)
}

/// A rewritten segment as its tasks come in.
struct RewrittenSegment<'a> {
    /// Of the one segment.
    old: &'a Snapshot,
    /// Those that it has not come to yet.
    partitions: Box<dyn Iterator<Item = Result<Arc<Partition>>> + 'a>,
    writer: SegmentRewrite<'a>,
    removal: Removal,
}

impl<'a> RewrittenSegment<'a> {
    fn new(job: &'a Job, id: &str, old: &'a Snapshot) -> Self {
        let writer = SegmentRewrite::new(job, id, &old.manifest.segments[0]);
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

struct SegmentRewrite<'a> {
    job: &'a Job,
    segment: Segment,
    /// A rewritten segment that stays empty needs none.
    index: Option<IndexWriter>,
}

impl<'a> SegmentRewrite<'a> {
    fn new(job: &'a Job, id: &str, like: &Segment) -> Self {
        let segment = Segment::new(job.plan.segment, id, like.sizes.clone(), Default::default());
        Self { job, segment: Segment { layout: like.layout, ..segment }, index: None }
    }

    fn take_index(&mut self) -> Result<IndexWriter> {
        self.index.take().map_or_else(|| IndexWriter::new(&self.job.layout.index(&self.segment.id)), Ok)
    }

    fn push(&mut self, partition: Partition) -> Result<()> {
        let segment = &mut self.segment;
        let (origin, _) = origin_of(&partition.file);
        segment.referenced.extend((origin != segment.id).then(|| origin.to_owned()));
        segment.partitions += 1;
        segment.bytes += partition.bytes;
        for group in &partition.groups {
            *segment.blocks.get_or_insert(0) +=
                group.blocks.unwrap_or(group.extent.rows.div_ceil(segment.sizes.block.rows));
        }
        let index = self.take_index()?;
        self.index.insert(index).push(partition)
    }

    fn finish(mut self, inputs: &Inputs) -> Result<Segment> {
        let (branches, inputs) = self.take_index()?.finish(inputs)?;
        self.job.layout.index(&self.segment.id).sync()?;
        Ok(Segment { branches, index_bytes: inputs.range().end, inputs, ..self.segment })
    }
}
