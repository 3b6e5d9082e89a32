//! Records as columns of text.

use std::collections::HashMap;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, StringArray};

use super::Record;
use crate::input::cells::Evidence;

/// Records that each have names of their own are a few bytes, but a vast table.
const MAX_CELLS: usize = 1 << 20;

/// Records as columns of text, with the evidence for each one's type. Nested values stay JSON.
#[derive(Default)]
pub struct TextTable {
    columns: Vec<SparseColumn<StringBuilder>>,
    places: HashMap<String, usize>,
    rows: usize,
}

/// Only the cells that are not null.
pub struct SparseColumn<Cells = StringArray> {
    pub name: String,
    pub evidence: Evidence,
    cells: Cells,
    rows: Vec<usize>,
}

impl SparseColumn {
    /// With the nulls of a table of that many rows.
    pub fn dense(&self, rows: usize) -> StringArray {
        if self.cells.len() == rows {
            return self.cells.clone();
        }
        let mut dense = StringBuilder::with_capacity(rows, self.cells.value_data().len());
        let mut next = 0;
        for (&row, cell) in self.rows.iter().zip(&self.cells) {
            dense.append_nulls(row - std::mem::replace(&mut next, row + 1));
            dense.append_option(cell);
        }
        dense.append_nulls(rows - next);
        dense.finish()
    }
}

impl SparseColumn<StringBuilder> {
    fn finish(&mut self) -> SparseColumn {
        let rows = std::mem::take(&mut self.rows);
        SparseColumn { name: self.name.clone(), evidence: self.evidence, cells: self.cells.finish(), rows }
    }
}

impl TextTable {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether it should be drained, however few its bytes are.
    pub fn is_full(&self) -> bool {
        self.rows * self.columns.len() >= MAX_CELLS
    }

    pub fn add_column(&mut self, name: &str) -> usize {
        self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.columns.len());
            let cells = StringBuilder::with_capacity(0, 0);
            self.columns.push(SparseColumn { name: name.into(), evidence: Evidence::NONE, cells, rows: Vec::new() });
            self.columns.len() - 1
        })
    }

    /// Sets a cell of the row in the making. Of two values for one name, the first stands.
    pub fn set(&mut self, name: &str, cell: Option<(&str, Evidence)>) {
        let place = self.add_column(name);
        let column = &mut self.columns[place];
        if let Some((text, evidence)) = cell.filter(|_| column.rows.last() != Some(&self.rows)) {
            column.rows.push(self.rows);
            column.cells.append_value(text);
            column.evidence = column.evidence | evidence;
        }
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
    }

    pub fn push(&mut self, record: &Record) {
        for (name, value) in &record.0 {
            match value.get() {
                "null" => self.set(name, None),
                json if json.starts_with('"') => {
                    // Only half of a surrogate pair can fail here, and it is kept as written.
                    let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
                    self.set(name, Some((&text, Evidence::of_time(text.as_bytes()))));
                }
                json => self.set(name, Some((json, Evidence::of_literal(json.as_bytes())))),
            }
        }
        self.end_row();
    }

    /// Hands out the rows so far. Unless it was full, the columns stay, so that later batches have them too.
    pub fn drain(&mut self) -> Vec<(String, StringArray, Evidence)> {
        let finished = self.columns.iter_mut().map(SparseColumn::finish);
        let columns = finished.map(|column| (column.name.clone(), column.dense(self.rows), column.evidence)).collect();
        if self.is_full() {
            *self = Self::default();
        }
        self.rows = 0;
        columns
    }

    pub fn into_columns(mut self) -> Vec<SparseColumn> {
        self.columns.iter_mut().map(SparseColumn::finish).collect()
    }
}
