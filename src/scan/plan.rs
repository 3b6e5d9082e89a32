//! Prunes a store's partitions and row groups, and runs a task for every few that are left.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::collector::PIECE_ROWS;
use super::matcher::Matcher;
use super::{QuerySummary, RowGroup, ScanRequest};
use crate::arrays::NameIndex;
use crate::error::{OrEncoding, Result};
use crate::parallel::{self, Emit, lock};
use crate::runtime::Unit;
use crate::store::{BlockTable, Coordinates, Extent, Partition, PartitionReader, Snapshot, Span, Summary};

/// This much of the index is planned at a time, so that a task is ready the moment a thread asks for one.
const PARTITIONS_PER_WAVE: usize = 4096;
/// Fewer take less time to prune than a thread takes to start.
const PARTITIONS_PRUNED_TOGETHER: usize = 128;
/// A task's result waits in memory for its turn, so tasks are short.
const MAX_GROUPS_PER_TASK: usize = 5;
/// A shard is closed when it has this many rows to look at, so that it repays its scheduling.
const ROWS_PER_SHARD: u64 = 1_000_000;

/// One or more row groups of a partition.
pub struct ScanTask {
    pub partition: Arc<Partition>,
    pub groups: Vec<usize>,
}

impl ScanTask {
    /// For all the partition's row groups that may hold a match.
    pub(super) fn pruned(partition: &Arc<Partition>, matcher: &Matcher) -> Self {
        let is_touched = |group: &usize| matcher.may_match(&partition.groups[*group].extent);
        Self { groups: (0..partition.groups.len()).filter(is_touched).collect(), partition: partition.clone() }
    }

    fn rows(&self) -> u64 {
        self.groups.iter().map(|&group| self.partition.groups[group].extent.rows).sum()
    }
}

pub struct StoreScan<'a> {
    pub snapshot: &'a Snapshot,
    pub request: &'a ScanRequest,
    pub workers: usize,
    /// The places in the store of the request's columns.
    pub(super) columns: Vec<usize>,
    /// Of those, the ones that the condition tests.
    pub(super) tested: Vec<usize>,
    /// Fresh memory is slow to touch, so each task leaves its buffers for the next.
    spare: Mutex<Vec<Coordinates>>,
    partitions_opened: AtomicU64,
    pub(super) blocks_read: AtomicU64,
    pub(super) rows_scanned: AtomicU64,
}

impl<'a> StoreScan<'a> {
    pub fn new(snapshot: &'a Snapshot, request: &'a ScanRequest) -> Result<Self> {
        let stored = NameIndex::of(snapshot.schema());
        let places = request.columns.fields().iter().map(|field| stored.exactly(field.name()));
        // Other threads would only read on beyond the first piece.
        let is_brief = request.limit.is_some_and(|limit| limit <= PIECE_ROWS as u64) && request.filter.is_empty();
        let columns: Vec<_> = places.collect::<Option<_>>().ok_or("the store lacks a column").encoding()?;
        let tested = request.filter.columns();
        let is_tested = |column: &usize| tested.contains(snapshot.schema().field(*column).name().as_str());
        Ok(Self {
            tested: columns.iter().copied().filter(is_tested).collect(),
            snapshot,
            request,
            workers: if is_brief { 1 } else { request.runtime.waiting_workers(snapshot.root().parallelism()) },
            columns,
            spare: Mutex::default(),
            partitions_opened: AtomicU64::new(0),
            blocks_read: AtomicU64::new(0),
            rows_scanned: AtomicU64::new(0),
        })
    }

    pub(super) fn memory_per_worker(&self) -> usize {
        self.request.runtime.memory as usize / self.workers
    }

    /// What has been read so far.
    pub fn summary(&self) -> QuerySummary {
        QuerySummary {
            rows_scanned: self.rows_scanned.load(Relaxed),
            source_rows: self.snapshot.extent().rows,
            partitions_opened: self.partitions_opened.load(Relaxed),
            source_partitions: self.snapshot.partition_count(),
            blocks_read: self.blocks_read.load(Relaxed),
            bytes_read: self.snapshot.traffic.bytes(),
            requests: self.snapshot.traffic.requests(),
            ..QuerySummary::of(&self.request.areas)
        }
    }

    /// The partitions that may meet the conditions, and whose extent `is_near` accepts, in order.
    pub fn partitions(&self, is_near: impl Fn(&Extent) -> bool + Send) -> impl Iterator<Item = Result<Arc<Partition>>> {
        self.snapshot.partitions(move |Summary { extent, columns }| {
            self.request.filter.may_hold(|name| columns.get(name)) && is_near(extent)
        })
    }

    /// The partitions that may hold a match, in order.
    pub fn candidates(&self) -> impl Iterator<Item = Result<Arc<Partition>>> {
        let matcher = Matcher::new(self.request);
        self.partitions(move |extent| matcher.may_match(extent))
    }

    /// Gives the row groups that may hold a match, by partition and in order, and whether no more will follow.
    fn in_waves(&self, mut take: impl FnMut(Vec<ScanTask>, bool) -> Result<()>) -> Result<()> {
        let matcher = &Matcher::new(self.request);
        let prune = |partition: &Arc<Partition>| ScanTask::pruned(partition, matcher);
        let mut partitions = self.candidates();
        loop {
            let wave = partitions.by_ref().take(PARTITIONS_PER_WAVE).collect::<Result<Vec<_>>>()?;
            let prune_all = |some: &[Arc<Partition>]| Ok(some.iter().map(prune).collect::<Vec<_>>());
            let pruned =
                parallel::map(self.request.runtime.workers(), wave.chunks(PARTITIONS_PRUNED_TOGETHER), prune_all)?;
            let is_last = wave.len() < PARTITIONS_PER_WAVE;
            take(pruned.into_iter().flatten().filter(|task| !task.groups.is_empty()).collect(), is_last)?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// Runs `work` on many threads, and `consume` on this one, in the store's order. A `stage` shows its progress.
    pub(super) fn run<T: Send>(
        &self,
        mut stage: Option<&str>,
        work: &(dyn Fn(&ScanTask, Emit<T>) -> Result<()> + Sync),
        consume: Emit<T>,
    ) -> Result<()> {
        let observer = stage.map(|_| &self.request.runtime.observer);
        // On an object store, a task's groups share their requests for tables and the footer. On a disk, a thread takes
        // longer to start than a few groups take to read.
        let (least_per_task, least_per_thread) = if self.snapshot.root().is_remote() { (3, 1) } else { (1, 4) };
        self.in_waves(|wave, is_last| {
            if let Some((stage, observer)) = stage.take().zip(observer) {
                observer.stage(stage, is_last.then(|| wave.iter().map(ScanTask::rows).sum()), Unit::Rows);
            }
            self.partitions_opened.fetch_add(wave.len() as u64, Relaxed);
            let groups: usize = wave.iter().map(|whole| whole.groups.len()).sum();
            let per_task = (groups / (8 * self.workers)).clamp(least_per_task, MAX_GROUPS_PER_TASK);
            let tasks = wave.iter().flat_map(|ScanTask { partition, groups }| {
                groups.chunks(per_task).map(|groups| ScanTask { partition: partition.clone(), groups: groups.into() })
            });
            let work = |task: ScanTask, emit: Emit<T>| {
                work(&task, emit).inspect(|()| observer.iter().for_each(|observer| observer.advance(task.rows())))
            };
            let threads = self.workers.min(groups.div_ceil(least_per_thread));
            // Each thread can then finish a task while the one before it is being consumed.
            parallel::stream(threads, MAX_GROUPS_PER_TASK / 2 + 1, tasks, work, &mut *consume)
        })
    }

    /// Opens some row groups of a partition, one after another.
    pub fn open(
        &self,
        partition: &Partition,
        groups: &[usize],
        each: impl FnMut(&mut RowGroup) -> Result<()>,
    ) -> Result<()> {
        let reader = PartitionReader::open(self.snapshot, partition)?;
        let tables = reader.tables(groups)?;
        self.visit(reader, &tables, each)
    }

    /// As [`StoreScan::open`]. On an object store, it first fetches together all that the groups may need.
    pub(super) fn open_ahead(&self, task: &ScanTask, each: impl FnMut(&mut RowGroup) -> Result<()>) -> Result<()> {
        let mut reader = PartitionReader::open(self.snapshot, &task.partition)?;
        let tables = reader.tables(&task.groups)?;
        let mut pages = Vec::new();
        let mut matcher = Matcher::new(self.request);
        for table in tables.iter().filter(|_| self.snapshot.root().is_remote()) {
            let mut group = RowGroup { scan: self, reader: &mut reader, table, positions: &mut Coordinates::default() };
            let plans = group.prune(&mut matcher)?;
            pages.extend(group.own_reads(&matcher, plans).concat());
        }
        let (_, bytes) = reader.reader.cost(&pages.iter().map(Span::range).collect::<Vec<_>>());
        if bytes as usize <= self.memory_per_worker() / 2 {
            reader.pages.keep(&pages)?;
        }
        self.visit(reader, &tables, each)
    }

    fn visit<'s>(
        &'s self,
        mut reader: PartitionReader<'s>,
        tables: &[BlockTable],
        mut each: impl FnMut(&mut RowGroup) -> Result<()>,
    ) -> Result<()> {
        let mut positions = lock(&self.spare).pop().unwrap_or_default();
        for table in tables {
            self.request.runtime.interrupt.check()?;
            each(&mut RowGroup { scan: self, reader: &mut reader, table, positions: &mut positions })?;
            reader.pages.forget(table);
        }
        lock(&self.spare).push(positions);
        Ok(())
    }

    /// Cuts the scan into at least one shard of whole partitions, each for any machine to run.
    pub fn shards(&self) -> Result<Vec<String>> {
        let mut shards = vec![Vec::new()];
        let mut rows = 0;
        self.in_waves(|wave, _| {
            for task in wave {
                if rows >= ROWS_PER_SHARD {
                    shards.push(Vec::new());
                    rows = 0;
                }
                rows += task.rows();
                shards.last_mut().into_iter().for_each(|shard| shard.push(task.partition.clone()));
            }
            Ok(())
        })?;
        shards.iter().map(|partitions| self.snapshot.encode_shard(partitions)).collect()
    }
}
