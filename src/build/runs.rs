//! The first pass: reads the input once, and spills it as sorted runs.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::filter::{BoundFilter, RowFilter};
use super::job::{Job, Task};
use crate::columnar::{self, Positions};
use crate::curve::Sort;
use crate::error::{Error, OrEncoding, Result};
use crate::geometry::Bounds;
use crate::input::tasks::{Cutting, Message, PieceTask, PortablePiece};
use crate::input::{PieceWorker, PointBatch, PointFiles, Pushdown, Reading, Survey};
use crate::parallel::Emit;
use crate::runtime::Unit;
use crate::sort::{Run, Spiller, with_curve_keys};
use crate::store::StoreColumns;

/// Runs are only names and numbers, so a piece may be far ahead of the one being consumed.
const BACKLOG: usize = 256;
/// A piece with more malformed lines than this leaves no record, which would have to hold them all.
const MOST_RECORDED_LINES: usize = 100_000;

/// A piece of this size is sorted within the cache. Pieces grow only to keep the runs few enough for one merge.
const CACHED_PIECE_BYTES: u64 = 16 << 20;
const FEW_RUNS: u64 = 256;

/// What is done to each row before it is spilled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keying {
    pub sort: Sort,
    pub decimals: Option<u8>,
    pub crop: Option<Vec<Bounds>>,
    pub filter: Option<RowFilter>,
}

pub struct Spilled {
    pub runs: Vec<Run>,
    pub survey: Survey,
    pub filtered_rows: u64,
    pub cropped_rows: u64,
    pub rounded_rows: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RunReport {
    Run(Run),
    Changed { filtered: u64, cropped: u64, rounded: u64 },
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

pub fn spill(job: &Job, inputs: &PointFiles, keying: &Keying) -> Result<Spilled> {
    let observer = &job.runtime.observer;
    let cluster = &job.runtime.cluster;
    let enough = inputs.plain_text_bytes().map_or(u64::MAX, |bytes| (bytes / FEW_RUNS).max(CACHED_PIECE_BYTES));
    let piece_bytes = enough.min(job.plan.task_memory as u64 / 8);
    let reading =
        Reading { stage: "reading", wanted: Pushdown::default(), piece_bytes, backlog: BACKLOG, reports: true };
    let cutting = Cutting { most_bytes: piece_bytes, workers: job.plan.workers, splits_streams: cluster.is_none() };
    observer.stage(reading.stage, inputs.bytes(), Unit::Bytes);
    let portable =
        |task: &PieceTask| Some((task.name(), RunTask { keying: keying.clone(), piece: inputs.portable(task)? }));
    if let Some(cluster) = cluster {
        let tasks = inputs.pieces(cutting).filter_map(|task| task.map(|task| portable(&task)).transpose());
        job.send(&**cluster, &tasks.collect::<Result<Vec<_>>>()?)?;
    }
    let run = |task: &PieceTask, emit: Emit<Message<RunReport>>| {
        // A piece that began inside quotes is read again, and only now is that known.
        cluster.iter().try_for_each(|cluster| job.send(&**cluster, &portable(task)))?;
        if let Some(messages) = job.recall::<Vec<_>>(&task.name())? {
            observer.advance(task.bytes());
            return messages.into_iter().try_for_each(emit);
        }
        let mut messages = Vec::new();
        let mut malformed = 0;
        inputs.read_piece(task, Pushdown::default(), RunMaker::new(job, keying, inputs)?, &mut |message| {
            malformed += if let Message::Malformed(lines) = &message { lines.len() } else { 0 };
            messages.extend((malformed <= MOST_RECORDED_LINES).then(|| message.clone()));
            emit(message)
        })?;
        let is_worth_keeping = matches!(messages.last(), Some(Message::End(_))) && !job.plan.digest.is_empty();
        if is_worth_keeping { job.keep(&task.name(), &messages) } else { Ok(()) }
    };

    let mut runs = Vec::new();
    let mut filtered_rows = 0;
    let mut cropped_rows = 0;
    let mut rounded_rows = 0;
    let mut survey = inputs.scan_by(&reading, cutting, run, |outcome| {
        match outcome {
            RunReport::Run(run) => runs.push(run),
            RunReport::Changed { filtered, cropped, rounded } => {
                filtered_rows += filtered;
                cropped_rows += cropped;
                rounded_rows += rounded;
            }
        }
        Ok(())
    })?;
    if keying.decimals.is_some() {
        survey.schema = Arc::new(with_double_coordinates(&survey.schema, inputs.position_names()));
    }
    if survey.rows > 0 && filtered_rows == survey.rows {
        observer.warn("no row meets ‹conditions›, so none is stored");
    } else if survey.rows > 0 && filtered_rows + cropped_rows == survey.rows {
        observer.warn("no row lies inside ‹bbox›, so none is stored; the order is WEST,SOUTH,EAST,NORTH");
    }
    Ok(Spilled { runs, survey, filtered_rows, cropped_rows, rounded_rows })
}

fn with_double_coordinates(schema: &Schema, position: &[String; 2]) -> Schema {
    let field = |field: &Arc<Field>| match position.contains(field.name()) {
        true => Arc::new(Field::new(field.name(), DataType::Float64, true)),
        false => field.clone(),
    };
    Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>())
}

struct RunMaker<'a> {
    keying: &'a Keying,
    position: &'a [String; 2],
    spiller: Spiller<'a>,
    filter: Option<&'a BoundFilter>,
    filtered: u64,
    cropped: u64,
    rounded: u64,
}

impl PieceWorker for RunMaker<'_> {
    type Output = RunReport;

    fn push(&mut self, mut batch: PointBatch, emit: Emit<RunReport>) -> Result<()> {
        if let Some(filter) = &self.filter {
            let before = batch.rows.num_rows();
            batch = filter.apply(batch)?;
            self.filtered += (before - batch.rows.num_rows()) as u64;
        }
        let PointBatch { mut rows, mut positions } = batch;
        if let Some(boxes) = &self.keying.crop {
            let is_kept = |(&x, &y)| Some(boxes.iter().any(|bounds| bounds.contains([x, y])));
            let kept: BooleanArray = positions.xs.iter().zip(&positions.ys).map(is_kept).collect();
            self.cropped += kept.false_count() as u64;
            PointBatch { rows, positions } = PointBatch { rows, positions }.filter(&kept)?;
        }
        if let Some(decimals) = self.keying.decimals {
            (rows, positions) = self.round(&rows, decimals)?;
        }
        let position = self.position.each_ref().map(String::as_str);
        let run = self.spiller.push(with_curve_keys(&rows, &positions, self.keying.sort, position)?)?;
        run.map_or(Ok(()), |run| emit(RunReport::Run(run)))
    }

    fn finish(mut self, emit: Emit<RunReport>) -> Result<()> {
        self.spiller.spill()?.map_or(Ok(()), |run| emit(RunReport::Run(run)))?;
        emit(RunReport::Changed { filtered: self.filtered, cropped: self.cropped, rounded: self.rounded })
    }
}

impl<'a> RunMaker<'a> {
    fn new(job: &'a Job, keying: &'a Keying, inputs: &'a PointFiles) -> Result<Self> {
        let spiller = Spiller::new(&job.workspace);
        let filter = keying.filter.as_ref().map(|filter| filter.bind(&job.runtime)).transpose()?;
        Ok(Self { keying, position: inputs.position_names(), spiller, filter, filtered: 0, cropped: 0, rounded: 0 })
    }

    fn round(&mut self, rows: &RecordBatch, decimals: u8) -> Result<(RecordBatch, Positions)> {
        let mut columns = rows.columns().to_vec();
        let mut changed = vec![false; rows.num_rows()];
        let mut round = |name: &String| -> Result<ArrayRef> {
            let place = rows.schema().index_of(name).encoding()?;
            let before = columnar::degrees(&columns[place])?;
            let after: Float64Array = before.unary_opt(|value| StoreColumns::round(value, decimals));
            for (changed, (before, after)) in changed.iter_mut().zip(before.iter().zip(&after)) {
                *changed |= before != after;
            }
            columns[place] = Arc::new(after);
            Ok(columns[place].clone())
        };
        let positions = Positions::new(&round(&self.position[0])?, &round(&self.position[1])?)?;
        self.rounded += changed.iter().filter(|&&changed| changed).count() as u64;
        let schema = Arc::new(with_double_coordinates(&rows.schema(), self.position));
        Ok((columnar::batch(schema, columns, rows.num_rows())?, positions))
    }
}
