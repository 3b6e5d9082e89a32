//! The second pass: merges ranges of the sorted order out of the runs, into partitions.

use std::sync::mpsc;

use arrow_array::RecordBatch;
use bytes::Buf;
use serde::{Deserialize, Serialize};

use super::target::Target;
use super::{BuildOptions, sizes, slices};
use crate::arrays::{self, Positions};
use crate::error::{OrEncoding, Result};
use crate::job::{Job, Task};
use crate::parallel::equal_ranges;
use crate::runtime::Unit;
use crate::sort::{self, Merger, Run, RunPart, TieRange, Window};
use crate::storage::Location;
use crate::store::{FORMAT, IndexWriter, Inputs, Partition, PartitionWriter, Segment, Sizes};

/// A task starts by reading a frame of every run, so it should be long enough to repay that.
const ROWS_PER_TASK: u64 = 8_000_000;
const MAX_TASKS: u64 = 1 << 15;
const MAX_PARTITIONS_PER_TASK: u64 = 1024;

/// Merges part of some runs into a longer one, where there are too many to be read at once.
#[derive(Serialize, Deserialize)]
pub struct MergeTask {
    target: Target,
    window: Window,
}

/// Writes part of the sorted order again, without its duplicates.
#[derive(Serialize, Deserialize)]
pub struct DistinctTask {
    target: Target,
    range: TieRange,
}

/// Writes consecutive partitions, durably.
#[derive(Serialize, Deserialize)]
pub struct RangeTask {
    target: Target,
    window: Window,
    sizes: Sizes,
    /// Each one's number and rows.
    partitions: Vec<(u64, u64)>,
}

/// Writes a segment's partitions and index, durably.
pub fn write_segment(
    job: &Job,
    target: &Target,
    runs: Vec<Run>,
    inputs: &Inputs,
    options: &BuildOptions,
    least_slices: u64,
) -> Result<Segment> {
    let row_bytes = sort::row_bytes(&runs);
    job.runtime.observer.stage("sorting", Some(runs.iter().map(Run::rows).sum()), Unit::Rows);
    // A worker may still finish a task of a killed build, whose files were others.
    let name = |kind: &str, number: u64| format!("{:x}-{kind}-{number}", job.plan.files);
    let mut numbers = 0..;
    let mut runs = job.workspace.reduce_by(runs, job.plan.workers, |windows| {
        let task = |(window, number)| Ok((name("merge", number), MergeTask { target: target.clone(), window }));
        job.collect(windows.into_iter().zip(&mut numbers).map(task))
    })?;
    if options.drop_duplicates {
        let task = |(range, number)| Ok((name("distinct", number), DistinctTask { target: target.clone(), range }));
        let ranges = sort::tie_ranges(&runs, 4 * job.plan.workers as u64);
        runs = Vec::from_iter(Run::of(job.collect(ranges.into_iter().zip(0..).map(task))?.concat()));
    }

    let rows = runs.iter().map(Run::rows).sum();
    let columns = target.columns()?.schema.flattened_fields().len();
    let (mut sizes, partitions) = sizes::choose(rows, row_bytes, columns, options, job.plan.task_memory);
    sizes.time_slices = target.sliced_column()?.map(|_| least_slices);
    let cuts: Vec<_> = equal_ranges(rows, partitions).collect();
    let tasks = rows.div_ceil(ROWS_PER_TASK).min(MAX_TASKS).max(partitions.div_ceil(MAX_PARTITIONS_PER_TASK));
    let by_task = equal_ranges(partitions, tasks.next_multiple_of(job.plan.workers as u64));
    let ranks = by_task.clone().map(|own| cuts[own.start as usize].start..cuts[own.end as usize - 1].end);
    let with_rows = |number| (number, cuts[number as usize].end - cuts[number as usize].start);
    let tasks = sort::windows(&runs, ranks).zip(by_task).map(|(window, own)| {
        let partitions = own.clone().map(with_rows).collect();
        let task = RangeTask { target: target.clone(), window, sizes: sizes.clone(), partitions };
        Ok((name("range", own.start), task))
    });
    let file = job.layout.index(&job.writer);
    let mut index = IndexWriter::new(&file)?;
    let mut bytes = 0;
    job.run_all(tasks, |written| {
        bytes += written.iter().map(|partition| partition.bytes).sum::<u64>();
        written.into_iter().try_for_each(|partition| index.push(partition))
    })?;
    let segment = Segment::new(job.plan.segment, &job.writer, sizes, index.finish(inputs)?);
    file.sync().map(|()| Segment { partitions, bytes, layout: Some(FORMAT), ..segment })
}

impl Task for MergeTask {
    const KIND: &str = "merge";
    type Output = RunPart;

    fn run(&self, job: &Job) -> Result<RunPart> {
        job.workspace.merge(&self.window, &self.target.conformer()?)
    }
}

impl Task for DistinctTask {
    const KIND: &str = "distinct";
    type Output = Vec<RunPart>;

    fn run(&self, job: &Job) -> Result<Vec<RunPart>> {
        job.workspace.distinct(&self.range, &self.target.conformer()?, &job.runtime)
    }
}

impl Task for RangeTask {
    const KIND: &str = "range";
    type Output = Vec<Partition>;

    fn run(&self, job: &Job) -> Result<Vec<Partition>> {
        let columns = self.target.columns()?;
        let conform = self.target.conformer()?;
        let mut merger = Merger::new(&job.workspace, &self.window.runs, self.window.ranks.clone(), &conform)?;
        std::thread::scope(|scope| {
            // The wait for the disk overlaps the making of the next partition.
            let (to_sync, unsynced) = mpsc::channel::<Location>();
            let syncer = scope.spawn(|| unsynced.into_iter().try_for_each(|file| file.sync()));
            let write = |&(number, rows): &(u64, u64)| {
                let file = job.layout.partition(job.plan.segment, &job.writer, number);
                let writer = PartitionWriter::new(&file, &columns, self.sizes.block.rows as usize)?;
                self.fill(writer, rows, &mut merger, job).inspect(|_| to_sync.send(file).unwrap_or_default())
            };
            let written = self.partitions.iter().map(write).collect();
            drop(to_sync);
            syncer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(written)
        })
    }
}

impl RangeTask {
    fn fill(&self, mut writer: PartitionWriter, rows: u64, merger: &mut Merger, job: &Job) -> Result<Partition> {
        let mut rows_left = rows;
        let mut key_range = [u64::MAX, 0];
        // Twice the usual, so that only rows far wider than the average cut a group short.
        let columns = self.target.columns()?.schema.flattened_fields().len();
        let most_bytes = 2 * sizes::group_bytes(job.plan.task_memory, columns) as usize;
        while rows_left > 0 {
            let mut pieces = Vec::new();
            let mut wanted = rows_left.min(self.sizes.row_group.rows) as usize;
            let mut bytes = 0;
            while wanted > 0 && bytes < most_bytes {
                let (piece, ends) =
                    merger.next_without_keys(wanted)?.expect("the merger's range is that of its partitions");
                let [first, last] = ends.map(|key| key.as_slice().get_u64());
                key_range = [key_range[0].min(first), last];
                wanted -= piece.num_rows();
                bytes += arrays::byte_size(&piece);
                pieces.push(piece);
            }
            let group = arrow_select::concat::concat_batches(&pieces[0].schema(), &pieces).encoding()?;
            drop(pieces);
            writer.push(&self.sliced(&group)?)?;
            rows_left -= group.num_rows() as u64;
            job.runtime.observer.advance(group.num_rows() as u64);
        }
        writer.finish(key_range, self.sizes.time_slices.is_some())
    }

    fn sliced(&self, group: &RecordBatch) -> Result<RecordBatch> {
        let Some((time, least)) = self.target.sliced_column()?.zip(self.sizes.time_slices) else {
            return Ok(group.clone());
        };
        let positions = Positions::of(group, self.target.columns()?.position)?;
        let order = slices::by_time(&positions, group.column(time), self.sizes.block.rows as usize, least as usize);
        order.map_or(Ok(group.clone()), |order| arrow_select::take::take_record_batch(group, &order).encoding())
    }
}
