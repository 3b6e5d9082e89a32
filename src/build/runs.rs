//! The first pass: reads the input once, and spills it as sorted runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::delivery::PointSample;
use super::filter::{BoundRule, LeftOut, RowFilter};
use crate::arrays::{self, Positions};
use crate::curve::Sort;
use crate::error::{Error, OrEncoding, Result};
use crate::job::{Job, Task};

use crate::columnar::decimal::{self, DecimalCounts};
use crate::input::tasks::{Cutting, Message, PieceTask, PortablePiece};
use crate::input::{PieceWorker, PointBatch, PointFiles, Pushdown, Reading, ScanSummary};
use crate::parallel::Emit;
use crate::runtime::Unit;
use crate::sort::{Run, Spiller, with_curve_keys};

/// Runs are only names and numbers, so a piece may be far ahead of the one being consumed.
const BACKLOG: usize = 256;
/// A piece with more malformed lines than this leaves no record, which would have to hold them all.
const MAX_RECORDED_LINES: usize = 100_000;

/// A piece of this size is sorted within the cache. Pieces grow only to keep the runs few enough for one merge.
const CACHED_PIECE_BYTES: u64 = 8 << 20;
const FEW_RUNS: u64 = 384;
const MAX_SAMPLES: usize = 4096;
/// Starts the name of a piece's task.
pub const PIECE: &str = "piece-";

/// What is done to each row before it is spilled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keying {
    pub sort: Sort,
    pub decimals: Option<u8>,
    pub filter: RowFilter,
    pub takes_samples: bool,
}

pub struct Spilled {
    pub runs: Vec<Run>,
    pub scanned: ScanSummary,
    pub left_out: LeftOut,
    /// Spread over the whole input, as it was read.
    pub samples: Vec<PointSample>,
    pub rounded_rows: u64,
    pub decimal_counts: DecimalCounts,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RunReport {
    Run(Run),
    Changed { left_out: LeftOut, rounded: u64, decimal_counts: DecimalCounts, samples: Vec<PointSample> },
}

/// Spills one piece of the input, on another machine.
#[derive(Serialize, Deserialize)]
pub struct RunTask {
    keying: Keying,
    piece: PortablePiece,
}

impl Task for RunTask {
    const KIND: &str = "run";
    type Output = Vec<Message<RunReport>>;

    fn run(&self, job: &Job) -> Result<Self::Output> {
        let (inputs, task) = self.piece.open(&job.runtime)?;
        let mut messages = Vec::new();
        // Only whoever has read the pieces before can give a malformed line its number, and so fail.
        let mut note = |message| {
            let is_fatal = matches!(message, Message::Malformed(_)) && !self.piece.keeps_rejects();
            messages.push(message);
            if is_fatal { Err(Error::Closed) } else { Ok(()) }
        };
        match inputs.read_piece(&task, Pushdown::default(), RunMaker::new(job, &self.keying, &inputs)?, &mut note) {
            Ok(()) | Err(Error::Closed) => Ok(messages),
            Err(error) => Err(error),
        }
    }
}

/// `states` has a hash of each file that was named.
pub fn spill(job: &Job, inputs: &PointFiles, states: &BTreeMap<&Path, u64>, keying: &Keying) -> Result<Spilled> {
    let observer = &job.runtime.observer;
    let cluster = &job.runtime.cluster;
    let total_bytes = job.plan.input_bytes;
    let enough = if inputs.is_plain_text() { (total_bytes / FEW_RUNS).max(CACHED_PIECE_BYTES) } else { u64::MAX };
    let identity = inputs.piece_identity(states);
    let name = |task: &PieceTask| format!("{PIECE}{}", identity(task));
    let piece_bytes = enough.min(job.plan.task_memory as u64 / 8);
    let reading =
        Reading { stage: "reading", wanted: Pushdown::default(), piece_bytes, backlog: BACKLOG, reports: true };
    let cutting =
        Cutting { most_bytes: piece_bytes, total_bytes, workers: job.plan.workers, splits_streams: cluster.is_none() };
    observer.stage(reading.stage, inputs.bytes(), Unit::Bytes);
    let portable =
        |task: &PieceTask| Some((name(task), RunTask { keying: keying.clone(), piece: inputs.portable(task)? }));
    if let Some(cluster) = cluster {
        let tasks = inputs.pieces(cutting).filter_map(|task| task.map(|task| portable(&task)).transpose());
        job.send(&**cluster, &tasks.collect::<Result<Vec<_>>>()?)?;
    }
    let run = |task: &PieceTask, emit: Emit<Message<RunReport>>| {
        // A piece that began inside quotes is read again, and only now is that known.
        cluster.iter().try_for_each(|cluster| job.send(&**cluster, &portable(task)))?;
        if let Some(messages) = job.recall::<Vec<_>>(&name(task))? {
            observer.advance(task.bytes());
            return messages.into_iter().try_for_each(emit);
        }
        let mut messages = Vec::new();
        let mut malformed = 0;
        inputs.read_piece(task, Pushdown::default(), RunMaker::new(job, keying, inputs)?, &mut |message| {
            malformed += if let Message::Malformed(lines) = &message { lines.len() } else { 0 };
            messages.extend((malformed <= MAX_RECORDED_LINES).then(|| message.clone()));
            emit(message)
        })?;
        let is_worth_keeping = matches!(messages.last(), Some(Message::End(_))) && !job.plan.digest.is_empty();
        if is_worth_keeping { job.keep(&name(task), &messages) } else { Ok(()) }
    };

    let mut runs = Vec::new();
    let mut left_out = LeftOut::default();
    let (mut samples, mut seen, mut stride) = (Vec::new(), 0, 1);
    let (mut rounded_rows, mut decimal_counts) = (0, DecimalCounts::default());
    let mut scanned = inputs.scan_by(&reading, cutting, run, |outcome| {
        match outcome {
            RunReport::Run(run) => runs.push(run),
            RunReport::Changed { left_out: more, rounded, decimal_counts: counts, samples: own } => {
                decimal_counts.add(&counts);
                left_out.filtered += more.filtered;
                left_out.cropped += more.cropped;
                left_out.excluded += more.excluded;
                rounded_rows += rounded;
                samples.extend(
                    own.iter().zip(seen..).filter(|(_, number)| number % stride == 0).map(|(sample, _)| *sample),
                );
                seen += own.len();
                if samples.len() > MAX_SAMPLES {
                    samples = samples.iter().copied().step_by(2).collect();
                    stride *= 2;
                }
            }
        }
        Ok(())
    })?;
    if keying.decimals.is_some() {
        scanned.schema = Arc::new(with_double_coordinates(&scanned.schema, inputs.position_names()));
    }
    if scanned.rows > 0 && left_out.filtered == scanned.rows {
        observer.warn("no row meets ‹conditions›, so none is stored");
    } else if scanned.rows > 0 && left_out.filtered + left_out.cropped == scanned.rows {
        observer.warn("no row lies inside ‹bbox›, so none is stored; the order is WEST,SOUTH,EAST,NORTH");
    }
    Ok(Spilled { runs, scanned, left_out, samples, rounded_rows, decimal_counts })
}

fn with_double_coordinates(schema: &Schema, position: &[String; 2]) -> Schema {
    let field = |field: &Arc<Field>| match position.contains(field.name()) {
        true => Arc::new(Field::new(field.name(), DataType::Float64, true)),
        false => field.clone(),
    };
    Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>())
}

/// Its first, middle and last located point.
fn sample_of(Positions { xs, ys, .. }: &Positions) -> Option<PointSample> {
    let is_located = |row: &usize| !xs[*row].is_nan() && [xs[*row], ys[*row]] != [0.0; 2];
    let [first, last] = [(0..xs.len()).find(is_located)?, (0..xs.len()).rfind(is_located)?];
    Some([first, (first.midpoint(last)..).find(is_located)?, last].map(|row| [xs[row], ys[row]]))
}

struct RunMaker<'a> {
    keying: &'a Keying,
    position: &'a [String; 2],
    spiller: Spiller<'a>,
    rules: &'a [BoundRule],
    left_out: LeftOut,
    samples: Vec<PointSample>,
    rounded: u64,
    decimal_counts: DecimalCounts,
}

impl PieceWorker for RunMaker<'_> {
    type Output = RunReport;

    fn push(&mut self, mut batch: PointBatch, emit: Emit<RunReport>) -> Result<()> {
        self.samples.extend(self.keying.takes_samples.then(|| sample_of(&batch.positions)).flatten());
        let rules = |are_deletions: bool| self.rules.iter().filter(move |rule| rule.is_deletion() == are_deletions);
        let [choosing, deleting] = [false, true].map(rules);
        for rule in choosing {
            batch = rule.apply(batch, &mut self.left_out)?;
        }
        if let Some(decimals) = self.keying.decimals {
            (batch.rows, batch.positions) = self.round(&batch.rows, decimals)?;
        }
        for rule in deleting {
            batch = rule.apply(batch, &mut self.left_out)?;
        }
        let PointBatch { rows, positions } = batch;
        [&positions.xs, &positions.ys].into_iter().for_each(|axis| self.decimal_counts.sample(axis));
        let position = self.position.each_ref().map(String::as_str);
        let run = self.spiller.push(with_curve_keys(&rows, &positions, self.keying.sort, position)?)?;
        run.map_or(Ok(()), |run| emit(RunReport::Run(run)))
    }

    fn finish(mut self, emit: Emit<RunReport>) -> Result<()> {
        self.spiller.spill()?.map_or(Ok(()), |run| emit(RunReport::Run(run)))?;
        let Self { left_out, rounded, decimal_counts, samples, .. } = self;
        emit(RunReport::Changed { left_out, rounded, decimal_counts, samples })
    }
}

impl<'a> RunMaker<'a> {
    fn new(job: &'a Job, keying: &'a Keying, inputs: &'a PointFiles) -> Result<Self> {
        let spiller = Spiller::new(&job.workspace);
        let (rules, left_out) = (keying.filter.bind(job)?, LeftOut::default());
        Ok(Self {
            keying,
            position: inputs.position_names(),
            spiller,
            rules,
            left_out,
            samples: Vec::new(),
            rounded: 0,
            decimal_counts: DecimalCounts::default(),
        })
    }

    fn round(&mut self, rows: &RecordBatch, decimals: u8) -> Result<(RecordBatch, Positions)> {
        let mut columns = rows.columns().to_vec();
        let mut changed = vec![false; rows.num_rows()];
        let mut round = |name: &String| -> Result<ArrayRef> {
            let place = rows.schema().index_of(name).encoding()?;
            let before = arrays::doubles(&columns[place])?;
            let after: Float64Array = before.unary_opt(|value| decimal::round(value, decimals));
            for (changed, (before, after)) in changed.iter_mut().zip(before.iter().zip(&after)) {
                *changed |= before != after;
            }
            columns[place] = Arc::new(after);
            Ok(columns[place].clone())
        };
        let positions = Positions::new(&round(&self.position[0])?, &round(&self.position[1])?)?;
        self.rounded += changed.iter().filter(|&&changed| changed).count() as u64;
        let schema = Arc::new(with_double_coordinates(&rows.schema(), self.position));
        Ok((arrays::batch(schema, columns, rows.num_rows())?, positions))
    }
}
