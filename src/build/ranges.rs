//! The second pass: merges ranges of the sorted order out of the runs, into partitions.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;

use super::site::Site;
use super::{BuildOptions, sizes};
use crate::columnar;
use crate::error::{OrEncoding, Result};
use crate::input;
use crate::parallel::{self, Emit, equal_ranges};
use crate::runtime::{Runtime, Unit};
use crate::sort::{self, Merger, Run, Workspace};
use crate::store::{IndexWriter, Partition, PartitionWriter, Set, Sizes, StoreColumns};

/// A task starts by reading a frame of every run, so it should be long enough to repay that.
const ROWS_PER_TASK: u64 = 8_000_000;
const MOST_PARTITIONS_PER_TASK: u64 = 1024;

pub struct SetTask<'a> {
    pub site: &'a Site,
    pub columns: &'a StoreColumns,
    pub workspace: &'a Workspace,
    pub options: &'a BuildOptions,
    pub runtime: &'a Runtime,
}

impl SetTask<'_> {
    /// Writes a set's partitions and index, durably.
    pub fn write(&self, runs: Vec<Run>) -> Result<Set> {
        let (Site { layout, writer, version, .. }, workers) = (self.site, self.runtime.workers());
        let (rows, weight) = runs.iter().fold((0, 0), |(rows, weight), run| (rows + run.rows(), weight + run.weight()));
        let (sizes, partitions) =
            sizes::choose(rows, weight.div_ceil(rows.max(1)).max(1), self.options, self.runtime.memory_per_worker());
        self.runtime.observer.stage("sorting", Some(rows), Unit::Rows);

        let plain = columnar::plain_schema(&self.columns.schema);
        let conform = |frame: RecordBatch| {
            let (rows, keys) = sort::without_keys(&frame)?;
            sort::with_keys(&input::conform(&rows, &plain)?, keys)
        };
        let runs = self.workspace.reduce(runs, &conform, workers)?;
        let cuts: Vec<_> = equal_ranges(rows, partitions).collect();
        let tasks = rows
            .div_ceil(ROWS_PER_TASK)
            .max(partitions.div_ceil(MOST_PARTITIONS_PER_TASK))
            .next_multiple_of(workers as u64);
        let work = |numbers: Range<u64>, emit: Emit<Partition>| {
            let ranks = cuts[numbers.start as usize].start..cuts[numbers.end as usize - 1].end;
            let mut merger = Merger::new(self.workspace, &runs, ranks, &conform)?;
            numbers
                .into_iter()
                .try_for_each(|number| emit(self.partition(number, &cuts[number as usize], &mut merger, &sizes)?))
        };

        let (mut index, mut bytes) = (IndexWriter::new(&layout.index(writer))?, 0);
        parallel::stream(
            workers,
            MOST_PARTITIONS_PER_TASK as usize,
            equal_ranges(partitions, tasks),
            work,
            |partition| {
                // Here the wait for the disk holds up no worker.
                layout.root.join(&partition.file).sync()?;
                bytes += partition.bytes;
                index.push(partition)
            },
        )?;
        let (branches, index_bytes) = index.finish()?;
        layout.index(writer).sync()?;
        Ok(Set { number: *version, writer: writer.clone(), partitions, bytes, index_bytes, sizes, branches })
    }

    fn partition(&self, number: u64, ranks: &Range<u64>, merger: &mut Merger, sizes: &Sizes) -> Result<Partition> {
        let file = self.site.layout.partition(self.site.version, &self.site.writer, number);
        let mut writer = PartitionWriter::new(&file, self.columns, sizes.block.rows as usize)?;
        let (mut rows_left, mut key_range) = (ranks.end - ranks.start, [u64::MAX, 0]);
        // Twice the usual, so that only rows far wider than the average cut a group short.
        let most_bytes = 2 * sizes::group_bytes(self.runtime.memory_per_worker()) as usize;
        while rows_left > 0 {
            let (mut pieces, mut wanted, mut bytes) = (Vec::new(), rows_left.min(sizes.row_group.rows) as usize, 0);
            while wanted > 0 && bytes < most_bytes {
                let piece = merger.next(wanted)?.expect("the merger's range is that of its partitions");
                (wanted, bytes) = (wanted - piece.num_rows(), bytes + columnar::weight(&piece));
                pieces.push(piece);
            }
            let group = arrow_select::concat::concat_batches(&pieces[0].schema(), &pieces).encoding()?;
            drop(pieces);
            let keys = group.column(group.num_columns() - 1).as_primitive::<UInt64Type>();
            key_range = [key_range[0].min(keys.value(0)), keys.value(keys.len() - 1)];
            writer.push(&group)?;
            rows_left -= group.num_rows() as u64;
            self.runtime.observer.advance(group.num_rows() as u64);
        }
        writer.finish(key_range)
    }
}
