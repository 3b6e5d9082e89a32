//! What is done to a result's rows last: columns are added, rows are chosen and ordered, and columns are chosen.

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use serde::{Deserialize, Serialize};

use super::column::{Change, ColumnSource};
use super::{Binder, Column, Condition, Expr, Filter, Item, OrderBy, SortKey};
use crate::arrays;
use crate::error::{Error, OrEncoding, Result};
use crate::words::quoted;

/// In this order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finishing {
    pub added: Vec<Item>,
    pub having: Condition,
    pub order: Vec<OrderBy>,
    pub top: Option<Top<super::Expr>>,
    pub limit: Option<u64>,
    /// Default: all.
    pub columns: Option<Vec<String>>,
}

/// The first rows for each value of a column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Top<T> {
    pub rows: u64,
    pub per: T,
}

/// A [`Finishing`] that is bound.
pub struct Projection {
    /// They join the rows, each seeing those before it. Among them are the keys of the order that are worked out.
    added: Vec<Column>,
    pub having: Filter,
    pub order: Vec<SortKey>,
    pub top: Option<Top<Column>>,
    pub limit: Option<u64>,
    pub columns: Vec<Column>,
    /// Whether any part of a time has been bound, here or before.
    pub uses_zone: bool,
}

impl Finishing {
    /// Of the source, but for those that are chosen by default.
    pub fn named_columns(&self) -> Vec<String> {
        let order = self.order.iter().map(|key| &key.expr).chain(self.top.iter().map(|top| &top.per));
        let exprs = self.added.iter().map(|item| &item.expr).chain(self.having.exprs()).chain(order);
        exprs.flat_map(super::Expr::columns).chain(self.columns.iter().flatten().cloned()).collect()
    }

    /// Whether it leaves out rows other than the last.
    pub fn chooses_rows(&self) -> bool {
        !self.having.is_empty() || self.top.is_some()
    }

    /// The limit, if whatever makes the rows can keep to it.
    pub fn early_limit(&self) -> Option<u64> {
        self.limit.filter(|_| self.order.is_empty() && !self.chooses_rows())
    }
}

impl Binder {
    /// With `geometry`, the rows have a column of WKB: the source's own, or else one that is made from its position.
    pub fn projection(&mut self, finishing: &Finishing, geometry: bool) -> Result<Projection> {
        let mut added = Vec::new();
        // Its place is not known until all that is read is, so it is found by its name.
        let mut keep = |column: Column| {
            let source = ColumnSource::Read(usize::MAX, column.field.name().clone());
            added.push(column.clone());
            Column { source, ..column }
        };
        for item in &finishing.added {
            if self.names().iter().any(|name| name.eq_ignore_ascii_case(item.name())) {
                let name = quoted(item.name());
                return Err(Error::usage(format!(
                    "the result has a column {name} already; give ‹add› another name, as in EXPR as NAME"
                )));
            }
            let column = self.value(&item.expr, "‹add›")?;
            let field = Field::new(item.name(), column.plain_type(), true);
            self.added.push(keep(Column { field, ..column }));
            self.aliases.extend(matches!(item.expr, Expr::Call(..)).then(|| (item.expr.clone(), item.name().clone())));
        }
        let having = finishing.having.try_map(&mut |predicate| self.test(predicate, "‹having›"))?;
        let mut number = 0;
        let mut key = |column: Column| {
            number += 1;
            let is_worked_out =
                matches!(column.source, ColumnSource::Computed(_) | ColumnSource::Changed(_, Change::Devices(_)));
            if is_worked_out { keep(column.named(&format!("\0key {number}"))) } else { column }
        };
        let mut order = Vec::new();
        for OrderBy { expr, descending } in &finishing.order {
            expr.refuse_constant("‹order_by›")?;
            order.push(SortKey { column: key(self.value(expr, "‹order_by›")?), descending: *descending });
        }
        let mut top = None;
        if let Some(Top { rows, per }) = &finishing.top {
            per.refuse_constant("‹per›")?;
            top = Some(Top { rows: *rows, per: key(self.grouped_value(per, "‹per›")?) });
        }
        let columns = self.chosen_columns(finishing.columns.as_deref(), geometry)?;
        Ok(Projection { added, having, order, top, limit: finishing.limit, columns, uses_zone: self.uses_zone })
    }

    /// The named ones or else all, and then the areas' attributes and the added ones.
    fn chosen_columns(&mut self, named: Option<&[String]>, geometry: bool) -> Result<Vec<Column>> {
        let first = self.attributes.iter().filter(|_| self.attributes_lead).map(|column| column.field.name().clone());
        let joined = self.joined.iter().map(|(column, _)| column.field.name().clone());
        let all: Vec<_> = first.chain(arrays::owned_names(&self.source)).chain(joined).collect();
        let mut columns =
            named.unwrap_or(&all).iter().map(|name| self.column(name, "‹columns›")).collect::<Result<Vec<_>>>()?;
        let own_shapes =
            self.source.fields().iter().rfind(|field| geometry && self.is_result && arrays::is_position(field));
        if let Some(name) = own_shapes.map(|field| field.name().clone()) {
            columns.push(self.column(&name, "the geometry")?);
        }
        if let Some([x, y]) = self
            .position
            .clone()
            .filter(|_| geometry && !columns.iter().any(|column| arrays::is_position(&column.field)))
        {
            let source = ColumnSource::Geometry([self.read(&x, "the geometry")?, self.read(&y, "the geometry")?]);
            let read = self.read.iter().map(|&index| self.source.field(index).name());
            let others = columns.iter().chain(&self.attributes).chain(&self.added).map(|column| column.field.name());
            columns.push(Column { field: arrays::geometry_field(read.chain(others)), source });
        }
        columns.extend(self.attributes.iter().chain(&self.added).cloned());
        let mut seen = std::collections::HashSet::new();
        columns.retain(|column| seen.insert(column.field.name().clone()));
        if let Some(time) = self.zone.and_then(|_| self.own_time().ok()) {
            columns
                .iter()
                .filter(|column| *column.field.name() == time)
                .try_for_each(|time| self.refuse_clocks(time))?;
        }
        columns.into_iter().map(|column| self.in_zone(column)).collect()
    }
}

impl Projection {
    /// As the result declares it. Batches have its plain types, or dictionaries for text.
    pub fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>())
    }

    /// The most that the areas' attributes add to a row, of those that are long.
    pub fn heavy_attribute_bytes(&self) -> usize {
        let heaviest = |column: &Column| match &column.source {
            ColumnSource::Attribute(values) => arrays::cell_sizes(values).into_iter().max(),
            _ => None,
        };
        self.columns.iter().filter_map(heaviest).filter(|&bytes| bytes > arrays::LIGHT_CELL_BYTES).sum()
    }

    /// Makes the rows come area by area, with the area's number as one more column.
    pub fn split_by_area(&mut self) {
        self.order.insert(0, SortKey { column: Column::area(), descending: false });
        self.columns.push(Column::area());
    }

    /// The rows that meet its `having`, with the added columns before their areas.
    pub fn extend(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut batch = batch.clone();
        for column in &self.added {
            let values = arrays::plain_column(&column.evaluate(&batch)?)?;
            let (mut fields, mut columns) = (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
            fields.insert(fields.len() - 1, Field::new(column.field.name(), values.data_type().clone(), true).into());
            columns.insert(columns.len() - 1, values);
            batch = arrays::batch(Schema::new(fields).into(), columns, batch.num_rows())?;
        }
        let Some(kept) = self.having.holds(&batch)? else { return Ok(batch) };
        arrow_select::filter::filter_record_batch(&batch, &kept).encoding()
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = self.columns.iter().map(|column| Ok((column.field.name(), column.evaluate(batch)?)));
        arrays::named_batch(columns.collect::<Result<Vec<_>>>()?)
    }
}
