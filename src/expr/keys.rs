//! What rows are sorted and grouped by.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};

use super::period::TimePart;
use super::tree::{Expr, Function, Item};
use super::{Binder, Column};
use crate::arrays::{Positions, Values};
use crate::curve::CellGrid;
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::time::Zone;
use crate::words::quoted;

#[derive(Clone)]
pub struct SortKey {
    pub column: Column,
    pub descending: bool,
}

pub struct GroupKey {
    pub name: String,
    kind: KeyKind,
}

enum KeyKind {
    Value(Column),
    Time(Column, TimePart, Option<Zone>),
    /// With the longitudes and latitudes.
    Cell(CellGrid, Box<[Column; 2]>),
}

/// Bytes that sort as the rows of these columns do, with nulls last as in SQL.
pub fn row_converter<'a>(columns: impl IntoIterator<Item = (&'a ArrayRef, bool)>) -> Result<RowConverter> {
    let field = |(column, descending): (&ArrayRef, bool)| {
        SortField::new_with_options(column.data_type().clone(), SortOptions { descending, nulls_first: false })
    };
    RowConverter::new(columns.into_iter().map(field).collect()).encoding()
}

impl Expr {
    /// In SQL a number would stand for a column. Here it would quietly do nothing.
    pub(super) fn refuse_constant(&self, option: &str) -> Result<()> {
        refuse_any(&[(
            self.is_constant(),
            &format!("{} is the same for every row; give {option} a column by its name", self.print()),
        )])
    }
}

impl Binder {
    /// `None` for an attribute, which follows from the area.
    pub fn group_key(&mut self, item: &Item) -> Result<Option<GroupKey>> {
        if let Expr::Call(function, arguments) = &item.expr
            && let Some(key) = self.computed_key(*function, arguments, &item.text, "‹by›")?
        {
            return Ok(Some(GroupKey { name: item.name().clone(), ..key }));
        }
        item.expr.refuse_constant("‹by›")?;
        let column = self.grouped_value(&item.expr, "‹by›")?;
        let name = item
            .alias
            .clone()
            .or(item.expr.as_column().map(|_| column.field.name().clone()))
            .unwrap_or(item.text.clone());
        Ok((!column.is_attribute() || item.alias.is_some()).then_some(GroupKey { name, kind: KeyKind::Value(column) }))
    }

    /// For the functions whose values are grouped as numbers, and only then spelled out.
    pub(super) fn computed_key(
        &mut self,
        function: Function,
        arguments: &[Expr],
        text: &str,
        option: &str,
    ) -> Result<Option<GroupKey>> {
        let kind = match (function, arguments) {
            (Function::Time(part), [time]) => {
                let column = self.value(time, option)?;
                self.uses_zone |= column.plain_type() != DataType::Date32;
                match column.plain_type() {
                    DataType::Timestamp(..) => KeyKind::Time(column, part, self.zone),
                    DataType::Date32 if !part.needs_clock() => KeyKind::Time(column, part, None),
                    DataType::Date32 => return Err(self.misfit(text, "times", &column)),
                    _ => return Err(self.misfit(text, "dates or times", &column)),
                }
            }
            (Function::H3 | Function::Geohash, _) => {
                let name = if function == Function::H3 { "h3" } else { "geohash" };
                let grid = if let [Expr::Number(level)] = arguments { CellGrid::named(name, level) } else { None };
                let grids = "write h3(0) to h3(15), or geohash(1) to geohash(12)";
                let grid =
                    grid.ok_or_else(|| Error::usage(format!("{} is no grid of cells; {grids}", quoted(text))))?;
                KeyKind::Cell(grid, self.position_columns(&quoted(text))?.into())
            }
            _ => return Ok(None),
        };
        Ok(Some(GroupKey { name: text.into(), kind }))
    }
}

impl GroupKey {
    pub fn grid(&self) -> Option<CellGrid> {
        if let KeyKind::Cell(grid, _) = self.kind { Some(grid) } else { None }
    }

    /// The type of its [shown](GroupKey::shown).
    pub(super) fn shown_type(&self) -> DataType {
        match &self.kind {
            KeyKind::Value(column) => column.plain_type(),
            KeyKind::Time(_, part, _) => self.shown(part.of(&Vec::<i64>::new().into(), 1, None)).data_type().clone(),
            KeyKind::Cell(..) => DataType::Utf8,
        }
    }

    /// Values that are equal within a group, and rise as the groups do.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        Ok(match &self.kind {
            KeyKind::Value(column) => column.comparable(batch)?,
            KeyKind::Time(column, part, zone) => match Values::of(&column.evaluate(batch)?) {
                Some(Values::Ints(times, nanos_per_tick)) => part.of(&times, nanos_per_tick, *zone),
                _ => unreachable!("the key was bound to a column of times"),
            },
            KeyKind::Cell(grid, position) => {
                let Positions { xs, ys, .. } =
                    Positions::new(&position[0].evaluate(batch)?, &position[1].evaluate(batch)?)?;
                Arc::new(xs.iter().zip(&ys).map(|(&x, &y)| grid.cell([x, y])).collect::<UInt64Array>())
            }
        })
    }

    /// Those values as a result shows them.
    pub fn shown(&self, keys: ArrayRef) -> ArrayRef {
        match &self.kind {
            KeyKind::Value(_) => keys,
            KeyKind::Time(column, part, zone) => {
                let is_zoned = matches!(column.plain_type(), DataType::Timestamp(_, Some(_)));
                part.shown(keys, zone.map(|zone| zone.to_string().into()).or(is_zoned.then(|| "UTC".into())))
            }
            KeyKind::Cell(grid, _) => {
                let cells = keys.as_primitive::<UInt64Type>().iter();
                Arc::new(cells.map(|cell| Some(grid.name(cell?))).collect::<StringArray>())
            }
        }
    }
}
