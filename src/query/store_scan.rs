//! Scans a store: only the partitions, row groups and blocks that can hold a match.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::DataType;

use super::condition::Condition;
use super::matcher::{Matcher, Plan};
use super::route::{self, MOST_GROUPS_PER_TASK, Outlook, Visit};
use super::selection::{Collector, Found, Matches, Scan, Selection, take};
use super::{Query, QuerySummary};
use crate::columnar;
use crate::error::{OrEncoding, Result};
use crate::geometry::RUN;
use crate::parallel::{self, Emit};
use crate::runtime::Unit;
use crate::store::{BlockTable, Coordinates, PartitionReader, Store};

struct StoreScan<'a, P> {
    query: &'a Query,
    store: &'a Store,
    scan: &'a Scan<'a, P>,
    /// The places in the store of the scan's columns.
    columns: Vec<usize>,
    /// Fresh memory is slow to touch, so each task leaves its buffers for the next.
    spare: std::sync::Mutex<Vec<Coordinates>>,
    memory_per_worker: usize,
    rows_scanned: AtomicU64,
    blocks_read: AtomicU64,
}

pub fn run<P: Send>(
    query: &Query,
    store: &Store,
    scan: &Scan<P>,
    consume: impl FnMut(Found<P>) -> Result<()>,
) -> Result<QuerySummary> {
    let before = (store.traffic.bytes(), store.traffic.requests());
    let workers = query.runtime.waiting_workers(store.layout.root.parallelism());
    let matcher = &Matcher::new(&query.areas, &query.options);
    let mut opened = 0;
    let (Outlook { total, groups_per_task }, visits) =
        route::look_ahead(route::visits(store, scan.conditions, matcher), store, workers)?;
    query.runtime.observer.stage("querying", total.map(|(_, rows)| rows), Unit::Rows);
    let tasks = visits.flat_map(|visit| match visit {
        Ok(Visit { partition, groups }) => {
            opened += 1;
            let task = |groups: &[usize]| Ok(Visit { partition: partition.clone(), groups: groups.into() });
            groups.chunks(groups_per_task).map(task).collect()
        }
        Err(error) => vec![Err(error)],
    });
    let place = |name: &String| store.columns.schema.index_of(name).encoding();
    let scanner = StoreScan {
        query,
        store,
        scan,
        columns: scan.columns.fields().iter().map(|field| place(field.name())).collect::<Result<_>>()?,
        spare: Default::default(),
        memory_per_worker: query.runtime.memory as usize / workers,
        rows_scanned: AtomicU64::new(0),
        blocks_read: AtomicU64::new(0),
    };
    // A thread takes longer to start than a few row groups take to read from a disk.
    let groups_per_thread = if store.layout.root.is_remote() { 1 } else { 4 };
    let threads = total.map_or(workers, |(groups, _)| workers.min(groups.div_ceil(groups_per_thread)));
    parallel::stream(threads, MOST_GROUPS_PER_TASK + 1, tasks, |task, emit| scanner.task(&task?, emit), consume)?;

    Ok(QuerySummary {
        rows_scanned: scanner.rows_scanned.into_inner(),
        source_rows: store.manifest.extent().rows,
        partitions_opened: opened,
        source_partitions: store.manifest.sets.iter().map(|set| set.partitions).sum(),
        blocks_read: scanner.blocks_read.into_inner(),
        bytes_read: store.traffic.bytes() - before.0 + store.opening_traffic.0,
        requests: store.traffic.requests() - before.1 + store.opening_traffic.1,
        ..QuerySummary::default()
    })
}

/// Leaves out the blocks whose pages' statistics rule out a condition.
pub fn drop_hopeless(
    store: &Store,
    conditions: &[Condition],
    reader: &mut PartitionReader,
    group: usize,
    table: &BlockTable,
    plans: &mut Vec<(usize, Plan)>,
) -> Result<()> {
    for condition in conditions {
        let column = store.columns.schema.index_of(&condition.column).encoding()?;
        let pages = if plans.is_empty() { None } else { reader.page_ranges(group, column)? };
        let Some(pages) = pages else { continue };
        let mut hopeful = Vec::new();
        let mut start = 0;
        for (rows, range) in pages {
            hopeful.extend(condition.may_hold(range.as_ref()).then_some(start..start + rows as usize));
            start += rows as usize;
        }
        let overlaps = |rows: &Range<usize>| hopeful.iter().any(|page| page.start < rows.end && rows.start < page.end);
        plans.retain(|(block, _)| overlaps(&table.blocks[*block].rows));
    }
    Ok(())
}

/// A row group while it is being scanned.
struct OpenGroup<'a, 'b> {
    reader: &'a mut PartitionReader<'b>,
    index: usize,
    table: &'a BlockTable,
    coordinates: &'a mut Coordinates,
}

impl<P> StoreScan<'_, P> {
    fn task(&self, task: &Visit, emit: Emit<Found<P>>) -> Result<()> {
        let mut reader = PartitionReader::open(self.store, &task.partition, !self.scan.conditions.is_empty())?;
        let mut matcher = Matcher::new(&self.query.areas, &self.query.options);
        let mut collector = Collector::new(self.scan, self.memory_per_worker);
        let mut coordinates = self.spare.lock().ok().and_then(|mut spare| spare.pop()).unwrap_or_default();
        for (&index, table) in task.groups.iter().zip(&reader.tables(&task.groups)?) {
            let mut group = OpenGroup { reader: &mut reader, index, table, coordinates: &mut coordinates };
            let plans = self.plan(&mut group, &mut matcher, &mut collector)?;
            self.refine(&mut group, &plans, &mut matcher, &mut collector, emit)?;
        }
        self.spare.lock().iter_mut().for_each(|spare| spare.push(std::mem::take(&mut coordinates)));
        self.query.runtime.observer.advance(task.rows());
        collector.flush(emit)
    }

    /// The blocks that must be read. Those that a count can settle from their boxes are counted here.
    fn plan(
        &self,
        group: &mut OpenGroup,
        matcher: &mut Matcher,
        collector: &mut Collector<P>,
    ) -> Result<Vec<(usize, Plan)>> {
        let mut plans = route::wanted_blocks(group.table, matcher);
        if self.scan.only_counts() {
            for (block, plan) in plans.extract_if(.., |(_, plan)| plan.is_settled()) {
                let counts = matcher.settled_counts(&plan, &group.table.blocks[block].extent);
                counts.for_each(|(area, rows)| collector.count(area, rows));
            }
        }
        drop_hopeless(self.store, self.scan.conditions, group.reader, group.index, group.table, &mut plans)?;
        Ok(plans)
    }

    fn refine(
        &self,
        group: &mut OpenGroup,
        plans: &[(usize, Plan)],
        matcher: &mut Matcher,
        collector: &mut Collector<P>,
        emit: Emit<Found<P>>,
    ) -> Result<()> {
        if plans.is_empty() {
            return Ok(());
        }
        let table = group.table;
        let blocks = plans.iter().map(|(block, _)| *block).collect::<Vec<_>>();
        group.reader.coordinates(group.index, table, &blocks, group.coordinates)?;
        let rows: usize = blocks.iter().map(|&block| table.blocks[block].rows.len()).sum();
        self.blocks_read.fetch_add(blocks.len() as u64, Relaxed);
        self.rows_scanned.fetch_add(rows as u64, Relaxed);

        let mut selection = Selection::default();
        let only_counts = self.scan.only_counts();
        for (block, plan) in plans {
            let all_located = table.blocks[*block].extent.unlocated == 0;
            let block = &table.blocks[*block].rows;
            for start in block.clone().step_by(RUN) {
                let run = start..block.end.min(start + RUN);
                let hits =
                    matcher.hits(plan, &group.coordinates.xs[run.clone()], &group.coordinates.ys[run], all_located);
                if only_counts {
                    hits.iter().for_each(|&(area, lanes)| collector.count(area, lanes.count_ones().into()));
                    continue;
                }
                selection.push(start, hits);
                if selection.rows.len() >= Collector::<P>::most_selected(table.rows()) {
                    collector.push(self.fetch(group, std::mem::take(&mut selection))?, emit)?;
                }
            }
        }
        if selection.rows.is_empty() {
            collector.flush_if_full(emit)
        } else {
            collector.push(self.fetch(group, selection)?, emit)
        }
    }

    /// Reads the selected rows' columns, from only the blocks that have any.
    fn fetch(&self, group: &mut OpenGroup, selection: Selection) -> Result<Matches> {
        let mut blocks = Vec::new();
        let mut rest = &selection.rows[..];
        for (index, block) in group.table.blocks.iter().enumerate() {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|&row| (row as usize) < block.rows.end));
            blocks.extend((!own.is_empty()).then_some((index, own)));
        }
        // The positions at hand are the coordinates themselves, unless some were unusable and became NaN.
        let all_located = blocks.iter().all(|(block, _)| group.table.blocks[*block].extent.unlocated == 0);
        let at_hand = |column: usize| {
            let axis = self.store.columns.position.iter().position(|&axis| axis == column)?;
            let is_double = *self.store.columns.schema.field(column).data_type() == DataType::Float64;
            (is_double && all_located).then(|| [&group.coordinates.xs, &group.coordinates.ys][axis])
        };
        let gather = |values: &Vec<f64>| {
            Arc::new(Float64Array::from(selection.rows.iter().map(|&row| values[row as usize]).collect::<Vec<_>>()))
                as ArrayRef
        };
        let gathered: Vec<_> = self.columns.iter().map(|&column| at_hand(column).map(gather)).collect();

        let missing: Vec<_> = self
            .columns
            .iter()
            .zip(&gathered)
            .filter(|(_, values)| values.is_none())
            .map(|(&column, _)| column)
            .collect();
        let mut fetched = Vec::new();
        if !missing.is_empty() {
            let mut places = Vec::with_capacity(selection.rows.len());
            let mut start = 0;
            for (block, own) in &blocks {
                let rows = &group.table.blocks[*block].rows;
                places.extend(own.iter().map(|row| row - rows.start as u32 + start));
                start += rows.len() as u32;
            }
            let blocks: Vec<_> = blocks.iter().map(|(block, _)| *block).collect();
            fetched = take(&group.reader.columns(group.index, group.table, &blocks, &missing)?, &places.into())?;
        }
        let mut fetched = fetched.into_iter();
        let columns = gathered.into_iter().filter_map(|values| values.or_else(|| fetched.next())).collect();
        let rows = columnar::batch(self.scan.columns.clone(), columns, selection.rows.len())?;
        Matches { rows, areas: selection.areas.into() }.filter(self.scan.conditions)
    }
}
