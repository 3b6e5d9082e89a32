//! Records as columns of text.

use std::collections::HashMap;

use arrow_array::StringArray;
use arrow_array::builder::{ArrayBuilder, StringBuilder};

use super::Record;
use crate::input::cells::Evidence;

/// Records as columns of text, with the evidence for each one's type. Nested values stay JSON.
#[derive(Default)]
pub struct TextTable {
    columns: Vec<(String, StringBuilder, Evidence)>,
    places: HashMap<String, usize>,
    rows: usize,
}

impl TextTable {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn add_column(&mut self, name: &str) -> usize {
        self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.columns.len());
            self.columns.push((name.into(), StringBuilder::with_capacity(0, 0), Evidence::NONE));
            self.columns.len() - 1
        })
    }

    /// Sets a cell of the row in the making. Of two values for one name, the first stands.
    pub fn set(&mut self, name: &str, cell: Option<(&str, Evidence)>) {
        let place = self.add_column(name);
        let (_, cells, seen) = &mut self.columns[place];
        if let Some((text, evidence)) = cell.filter(|_| cells.len() <= self.rows) {
            cells.append_nulls(self.rows - cells.len());
            cells.append_value(text);
            *seen = *seen | evidence;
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

    /// Hands out the rows so far. The columns stay, so that later batches have them too.
    pub fn drain(&mut self) -> Vec<(String, StringArray, Evidence)> {
        let rows = std::mem::take(&mut self.rows);
        let finish = |(name, cells, seen): &mut (String, StringBuilder, Evidence)| {
            cells.append_nulls(rows - cells.len());
            (name.clone(), cells.finish(), *seen)
        };
        self.columns.iter_mut().map(finish).collect()
    }
}
