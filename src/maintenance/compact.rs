//! Merges neighbouring segments into one. Their partitions are spilled as runs, and the rest is as in a build.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::deleted_meanwhile::Merged;
use crate::arrays::{self, Positions, Producer};
use crate::build::{BuildOptions, Target, sizes, slices, write_segment};
use crate::columnar::decimal::DecimalCounts;
use crate::columnar::stored_form::are_whole_millis;
use crate::error::{Error, Result};
use crate::job::{self, Job, Task};
use crate::runtime::{Runtime, Unit};
use crate::scan::{Scan, ScanRequest, Source};
use crate::sort::{self, Run, Spiller};
use crate::storage::Location;
use crate::store::{CommitKind, Partition, Plan, Segment, Snapshot, StoreInfo, Transaction, segments_to_merge};

/// What to compact.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompactOptions {
    /// Merge all the segments. Default: keep weeks apart, and never rewrite a large segment for the sake of smaller ones.
    pub full: bool,
}

/// What a compaction did. It serialises as the JSON of `pointsieve compact`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompactSummary {
    /// The store as it now is.
    #[serde(flatten)]
    pub store: StoreInfo,
    /// The segments that were merged.
    pub merged_sets: u64,
    /// The rows that were rewritten.
    pub merged_rows: u64,
    /// The time that it took.
    pub seconds: f64,
}

/// Merges the segments that appends have made. Their old files stay until a [`vacuum`](crate::vacuum).
pub fn compact(store: impl AsRef<Path>, options: &CompactOptions, runtime: &Runtime) -> Result<CompactSummary> {
    let start = Instant::now();
    let root = Location::new(store, runtime)?;
    runtime.check()?;
    let first = Snapshot::require(&root, None)?.manifest;
    let mut known: HashSet<_> = first.segments.iter().map(|segment| segment.id.clone()).collect();
    let (mut merged_sets, mut merged_rows, mut has_merged) = (0, 0, false);
    loop {
        let transaction = Transaction::begin(&root)?;
        transaction.refuse_loss()?;
        transaction.clear_up_after_others(runtime)?;
        let store = transaction.snapshot()?;
        // Segments that are appended meanwhile wait for the next compaction, or this one might never end.
        let all = &store.manifest.segments;
        let last = all.iter().rposition(|segment| segment.is_rewritten() || known.contains(&segment.id));
        let segments = &all[..last.map_or(0, |last| last + 1)];
        let is_uneven = |segment: &Segment| segment.has_old_layout() || segment.blocks.is_some();
        let chosen = match options.full {
            true => {
                (!has_merged && (segments.len() > 1 || segments.iter().any(is_uneven))).then_some(0..segments.len())
            }
            false => segments_to_merge(segments, store.time().as_deref()),
        };
        let Some(chosen) = chosen.map(|chosen| &segments[chosen]) else {
            (!has_merged).then(|| store.layout.publish_log(&*runtime.observer)).transpose()?;
            let seconds = start.elapsed().as_secs_f64();
            return Ok(CompactSummary { store: store.info(), merged_sets, merged_rows, seconds });
        };
        merged_sets += chosen.iter().filter(|segment| !segment.is_tombstone()).count() as u64;
        merged_rows += chosen.iter().map(|segment| segment.extent().rows).sum::<u64>();
        has_merged = true;
        known.insert(merge(&transaction, &store, chosen, options.full, runtime)?);
    }
}

/// Returns the id of the segment that has taken their place.
fn merge(
    transaction: &Transaction,
    store: &Snapshot,
    segments: &[Segment],
    is_full: bool,
    runtime: &Runtime,
) -> Result<String> {
    let ids: Vec<_> = segments.iter().map(|segment| segment.id.clone()).collect();
    let mut target = Target { manifest: store.manifest.without_segments(), appended: None };
    let digest =
        job::digest(transaction, Some(format!("compact {is_full} {ids:?} {}", target.manifest.schema)), runtime)?;
    let job = Job::resume_or_begin(transaction, Plan { digest, is_compaction: true, ..Plan::default() }, runtime)?;
    let (block_rows, partition_rows) = sizes::asked_for(&store.manifest);
    let options = BuildOptions { block_rows, partition_rows, ..BuildOptions::default() };
    job.carry_out(transaction, || {
        // A deletion that has not seen this job's plan would not tell it, and it is better to know that now.
        if transaction.latest()?.1.is_none_or(|latest| !ids.iter().all(|id| latest.has_segment(id))) {
            return Err(Error::overtaken(store.root(), "meanwhile, another writer has changed these segments"));
        }
        let old = store.with_segments(segments);
        let mut inputs = old.inputs()?;
        inputs.replaces.get_or_insert_default().extend(ids.iter().cloned());
        let Reread { runs, decimal_counts, fine_times } = reread(&job, &old, &target)?;
        // All a store's partitions are to have one schema, also those that a daily append adds meanwhile.
        if is_full && segments.len() == store.manifest.segments.len() {
            target.manifest.choose_forms(store.schema(), &decimal_counts, &fine_times);
        }
        let merged = write_segment(&job, &target, runs, &inputs, &options, slices_to_keep(&old))?;
        let mut merged = Merged::new(&job, transaction, &ids, merged);
        transaction.commit(&job.writer, &job.spills, CommitKind::Compact, |latest| {
            merged.put_into(latest.unwrap_or_else(|| target.manifest.clone()), &target.manifest)
        })
    })?;
    Ok(job.writer)
}

/// As many as the segments have periods that do not overlap, or have been given before.
fn slices_to_keep(old: &Snapshot) -> u64 {
    let time = old.time().unwrap_or_default();
    let period = |segment: &Segment| segment.period(&time).map(|[start, end]| (end, start.midpoint(end)));
    let mut periods: Vec<_> = old.manifest.segments.iter().filter_map(period).collect();
    periods.sort_unstable();
    // By their middles, as a day's delivery may have some late rows of the day before.
    periods.dedup_by(|(_, middle), (end, _)| middle <= end);
    let before =
        old.manifest.segments.iter().filter_map(|segment| segment.sizes.time_slices).fold(slices::MIN_SLICES, u64::max);
    before.max(periods.len() as u64).min(slices::MAX_KEPT_SLICES)
}

/// Spills some partitions as runs.
#[derive(Serialize, Deserialize)]
pub struct RereadTask {
    target: Target,
    partitions: Vec<Arc<Partition>>,
}

/// The runs, and what they show of how their values can be held.
#[derive(Default, Serialize, Deserialize)]
pub struct Reread {
    runs: Vec<Run>,
    decimal_counts: DecimalCounts,
    fine_times: Vec<String>,
}

fn reread(job: &Job, old: &Snapshot, target: &Target) -> Result<Reread> {
    job.runtime.observer.stage("reading", Some(old.extent().rows), Unit::Rows);
    let mut partitions = old.partitions(|_| true);
    let mut next_task = || {
        let mut chosen = Vec::new();
        let mut bytes = 0;
        while bytes < job.plan.task_memory as u64 / 16
            && let Some(partition) = partitions.next().transpose()?
        {
            bytes += partition.bytes.max(16 * partition.summary.extent.rows);
            chosen.push(partition);
        }
        let name = chosen.first().map(|first| format!("reread-{}", first.file.trim_end_matches(".parquet")));
        Ok(name.map(|name| (name, RereadTask { target: target.clone(), partitions: chosen })))
    };
    let mut all = Reread::default();
    for more in job.collect(std::iter::from_fn(|| next_task().transpose()))? {
        all.runs.extend(more.runs);
        all.decimal_counts.add(&more.decimal_counts);
        all.fine_times.extend(more.fine_times);
    }
    Ok(all)
}

impl Task for RereadTask {
    const KIND: &str = "reread";
    type Output = Reread;

    fn run(&self, job: &Job) -> Result<Reread> {
        let store = Snapshot::new(job.layout.clone(), self.target.manifest.clone())?;
        let source = Source::Store(store.with_partitions(self.partitions.clone()));
        let columns = arrays::plain_schema(store.schema());
        let request = ScanRequest { columns, ..ScanRequest::everything(&job.runtime.serial()) };
        let mut spiller = Spiller::new(&job.workspace);
        let Reread { mut runs, mut decimal_counts, mut fine_times } = Reread::default();
        let spill = |batch: RecordBatch| {
            let (rows, _areas) = sort::without_keys(&batch)?;
            let positions = Positions::of(&rows, store.columns.position)?;
            [&positions.xs, &positions.ys].into_iter().for_each(|axis| decimal_counts.sample(axis));
            for (field, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
                fine_times.extend(
                    (!fine_times.contains(field.name()) && !are_whole_millis(values)).then(|| field.name().clone()),
                );
            }
            let keyed = sort::with_curve_keys(&rows, &positions, store.sort(), store.columns.position_names())?;
            job.runtime.observer.advance(batch.num_rows() as u64);
            spiller.push(keyed).map(|run| runs.extend(run))
        };
        Scan { source: &source, request: &request }.for_each(spill)?;
        runs.extend(spiller.spill()?);
        Ok(Reread { runs, decimal_counts, fine_times })
    }
}
