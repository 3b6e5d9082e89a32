//! The first pass: reads the input once, and spills it as sorted runs.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema};

use super::BuildOptions;
use crate::columnar::{self, Positions};
use crate::error::{OrEncoding, Result};
use crate::geometry::{BBox, Bounds};
use crate::input::{PieceWorker, PointBatch, PointFiles, Reading, Survey};
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::sort::{Run, Spiller, Workspace};
use crate::store::StoreColumns;

/// Runs are only names and numbers, so a piece may be far ahead of the one being consumed.
const BACKLOG: usize = 256;

pub struct Spilled {
    pub runs: Vec<Run>,
    pub survey: Survey,
    pub cropped_rows: u64,
    pub rounded_rows: u64,
}

enum Outcome {
    Run(Run),
    Changed { cropped: u64, rounded: u64 },
}

pub fn spill(inputs: &PointFiles, options: &BuildOptions, workspace: &Workspace, runtime: &Runtime) -> Result<Spilled> {
    let piece_bytes = runtime.memory_per_worker() as u64 / 8;
    let reading = Reading { stage: "reading", columns: None, piece_bytes, backlog: BACKLOG, reports: true };
    let (crop, position) = (options.bbox.map(BBox::parts), inputs.position_names());
    let new_worker = || RunMaker {
        options,
        crop: crop.as_deref(),
        position,
        spiller: Spiller::new(workspace),
        cropped: 0,
        rounded: 0,
    };
    let (mut runs, mut cropped_rows, mut rounded_rows) = (Vec::new(), 0, 0);
    let mut survey = inputs.scan(&reading, new_worker, |outcome| {
        match outcome {
            Outcome::Run(run) => runs.push(run),
            Outcome::Changed { cropped, rounded } => {
                (cropped_rows, rounded_rows) = (cropped_rows + cropped, rounded_rows + rounded)
            }
        }
        Ok(())
    })?;
    if options.decimals.is_some() {
        survey.schema = Arc::new(with_double_coordinates(&survey.schema, position));
    }
    if survey.rows > 0 && cropped_rows == survey.rows {
        runtime.observer.warn("no row lies inside --bbox, so the store is empty; the order is WEST,SOUTH,EAST,NORTH");
    }
    Ok(Spilled { runs, survey, cropped_rows, rounded_rows })
}

fn with_double_coordinates(schema: &Schema, position: &[String; 2]) -> Schema {
    let field = |field: &Arc<Field>| match position.contains(field.name()) {
        true => Arc::new(Field::new(field.name(), DataType::Float64, true)),
        false => field.clone(),
    };
    Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>())
}

struct RunMaker<'a> {
    options: &'a BuildOptions,
    crop: Option<&'a [Bounds]>,
    position: &'a [String; 2],
    spiller: Spiller<'a>,
    cropped: u64,
    rounded: u64,
}

impl PieceWorker for RunMaker<'_> {
    type Output = Outcome;

    fn push(&mut self, PointBatch { mut rows, mut positions }: PointBatch, emit: Emit<Outcome>) -> Result<()> {
        if let Some(boxes) = self.crop {
            let is_kept = |(&x, &y)| Some(boxes.iter().any(|bounds| bounds.contains([x, y])));
            let kept: BooleanArray = positions.xs.iter().zip(&positions.ys).map(is_kept).collect();
            self.cropped += kept.false_count() as u64;
            PointBatch { rows, positions } = PointBatch { rows, positions }.filter(&kept)?;
        }
        if let Some(decimals) = self.options.decimals {
            (rows, positions) = self.round(&rows, decimals)?;
        }
        let keys = UInt64Array::from(self.options.sort.keys(&positions.xs, &positions.ys));
        let run = self.spiller.push(crate::sort::with_keys(&rows, Arc::new(keys))?)?;
        run.map_or(Ok(()), |run| emit(Outcome::Run(run)))
    }

    fn finish(mut self, emit: Emit<Outcome>) -> Result<()> {
        self.spiller.spill()?.map_or(Ok(()), |run| emit(Outcome::Run(run)))?;
        emit(Outcome::Changed { cropped: self.cropped, rounded: self.rounded })
    }
}

impl RunMaker<'_> {
    fn round(&mut self, rows: &RecordBatch, decimals: u8) -> Result<(RecordBatch, Positions)> {
        let (mut columns, mut changed) = (rows.columns().to_vec(), vec![false; rows.num_rows()]);
        let mut round = |name: &String| -> Result<ArrayRef> {
            let place = rows.schema().index_of(name).encoding()?;
            let before = columnar::degrees(&columns[place])?;
            let after: Float64Array = before.unary_opt(|value| StoreColumns::round(value, decimals));
            changed
                .iter_mut()
                .zip(before.iter().zip(&after))
                .for_each(|(changed, (before, after))| *changed |= before != after);
            columns[place] = Arc::new(after);
            Ok(columns[place].clone())
        };
        let positions = Positions::new(&round(&self.position[0])?, &round(&self.position[1])?)?;
        self.rounded += changed.iter().filter(|&&changed| changed).count() as u64;
        Ok((
            columnar::batch(
                Arc::new(with_double_coordinates(&rows.schema(), self.position)),
                columns,
                rows.num_rows(),
            )?,
            positions,
        ))
    }
}
