//! Conditions that are bound to columns: tested on rows, and on statistics to skip them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::logic::Logic;
use super::value_set::ValueSet;
use super::{Column, HashedIds};
use crate::arrays::{Scalar, Values};
use crate::columnar::ranges::ColumnRange;
use crate::error::Result;
use crate::time::DateTime;
use crate::words::quoted;

pub type Filter = Logic<Test>;

/// A predicate on two expressions is a test that their comparison is true.
#[derive(Clone)]
pub struct Test {
    pub subject: Column,
    /// The exact name of the column that it tests as it is. Only then do statistics tell anything.
    pub column: Option<String>,
    /// Whether that has clocks, and it tests their instants.
    pub(super) is_shifted: bool,
    pub data_type: DataType,
    /// The exact names of all the columns that it needs.
    pub(super) reads: Vec<String>,
    pub(super) accepted: Accepted,
    pub(super) is_negated: bool,
    /// Whether it is a `between` that ends before it starts.
    pub(super) is_reversed: bool,
}

#[derive(Clone)]
pub(super) enum Accepted {
    Null,
    Nan,
    /// Null and NaN are neither in it nor out of it.
    Values(Arc<ValueSet>),
    /// Of any type, by their text.
    Hashed(Arc<HashedIds>),
}

impl Filter {
    /// Only those of its rows that `passes` takes too, which needs the columns that it `reads`.
    pub fn and(
        self,
        reads: Vec<String>,
        passes: impl Fn(&RecordBatch) -> Result<BooleanBuffer> + Send + Sync + 'static,
    ) -> Self {
        let subject =
            Column::computed("", DataType::Boolean, move |rows| Ok(Arc::new(BooleanArray::new(passes(rows)?, None))));
        let accepted = Accepted::Values(Arc::new(ValueSet::Spans(vec![Scalar::Int(1)])));
        let (data_type, column) = (DataType::Boolean, None);
        let test = Test {
            subject,
            column,
            is_shifted: false,
            data_type,
            reads,
            accepted,
            is_negated: false,
            is_reversed: false,
        };
        Self::All(vec![self, Self::Test(test)])
    }
    /// The exact names of those that it needs.
    pub fn columns(&self) -> BTreeSet<&str> {
        self.tests().into_iter().flat_map(|test| &test.reads).map(String::as_str).collect()
    }

    /// Whether any row with values in these ranges could meet it. An unknown range could.
    pub fn may_hold<'a>(&self, range_of: impl Fn(&str) -> Option<&'a ColumnRange>) -> bool {
        self.is_true(&|test| test.may_hold(test.column.as_deref().and_then(&range_of)))
    }

    /// Whether every row with values in these ranges must meet it.
    pub fn must_hold<'a>(&self, range_of: impl Fn(&str) -> Option<&'a ColumnRange>) -> bool {
        self.is_true(&|test| test.must_hold(test.column.as_deref().and_then(&range_of)))
    }

    /// The rows that meet it; `None` if there is nothing to meet.
    pub fn holds(&self, rows: &RecordBatch) -> Result<Option<BooleanArray>> {
        let mut passing = |test: &Test| Ok(test.holds(&test.subject.evaluate(rows)?));
        (!self.is_empty())
            .then(|| Ok(BooleanArray::new(self.where_true(rows.num_rows(), &mut passing)?, None)))
            .transpose()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |test: &Test| {
            format!(
                "nothing is between the values for column {}; give the lesser first",
                quoted(test.subject.field.name())
            )
        };
        self.tests().into_iter().filter(|test| test.is_reversed).map(warning).collect()
    }
}

impl Test {
    /// Rows that were written before their column took its type have a range in the older one.
    fn is_of_own_type(&self, range: &ColumnRange) -> bool {
        range.values.iter().all(|[low, _]| match low {
            Scalar::Int(_) => !self.data_type.is_string() && !self.data_type.is_floating(),
            Scalar::Float(_) => self.data_type.is_floating(),
            Scalar::Text(_) => self.data_type.is_string(),
        })
    }

    fn overlap(&self, set: &ValueSet, low: &Scalar, high: &Scalar) -> (bool, bool) {
        match (low, high) {
            (Scalar::Int(low), Scalar::Int(high)) if self.is_shifted => {
                set.overlap(&Scalar::Int(low - DateTime::NANOS_PER_DAY), &Scalar::Int(high + DateTime::NANOS_PER_DAY))
            }
            _ => set.overlap(low, high),
        }
    }

    fn must_hold(&self, range: Option<&ColumnRange>) -> bool {
        range.filter(|range| self.is_of_own_type(range)).is_some_and(|range| match (&self.accepted, &range.values) {
            (Accepted::Null, values) if !self.is_negated => values.is_none(),
            (Accepted::Null, _) => !range.has_nulls,
            // A range of doubles says nothing of NaN.
            (Accepted::Values(set), Some([low, high])) if !range.has_nulls && !self.data_type.is_floating() => {
                let (some, all) = self.overlap(set, low, high);
                if self.is_negated { !some } else { all }
            }
            _ => false,
        })
    }

    pub fn may_hold(&self, range: Option<&ColumnRange>) -> bool {
        range.filter(|range| self.is_of_own_type(range)).is_none_or(|range| match (&self.accepted, &range.values) {
            (Accepted::Null, _) if !self.is_negated => range.has_nulls,
            (_, None) => false,
            (Accepted::Null | Accepted::Nan | Accepted::Hashed(_), Some(_)) => true,
            (Accepted::Values(set), Some([low, high])) => {
                let (some, all) = self.overlap(set, low, high);
                if self.is_negated { !all } else { some }
            }
        })
    }

    /// Of those that it needs.
    pub fn first_column(&self) -> Option<&str> {
        self.reads.first().map(String::as_str)
    }

    pub fn passes_null(&self) -> bool {
        matches!(self.accepted, Accepted::Null) && !self.is_negated
    }

    /// For values of its subject.
    pub fn holds(&self, values: &ArrayRef) -> BooleanBuffer {
        self.holds_if(values, self.is_negated)
    }

    /// Null where neither it nor its negation holds.
    pub(super) fn truth(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let values = self.subject.evaluate(rows)?;
        let [holds, fails] = [self.is_negated, !self.is_negated].map(|is_negated| self.holds_if(&values, is_negated));
        Ok(BooleanArray::new(holds.clone(), Some(NullBuffer::new(&holds | &fails))))
    }

    fn holds_if(&self, column: &ArrayRef, is_negated: bool) -> BooleanBuffer {
        if let Some(dictionary) = column.as_dictionary_opt::<UInt32Type>() {
            let passing = self.holds_if(dictionary.values(), is_negated);
            let keys = dictionary.keys();
            let null_passes = matches!(self.accepted, Accepted::Null) && !is_negated;
            return BooleanBuffer::collect_bool(keys.len(), |row| {
                if keys.is_null(row) { null_passes } else { passing.value(keys.value(row) as usize) }
            });
        }
        let rows = column.len();
        let valid = column.logical_nulls().map_or_else(|| BooleanBuffer::new_set(rows), |nulls| nulls.into_inner());
        let negated = |passing: BooleanBuffer| if is_negated { !&passing } else { passing };
        let nans = |values: &Option<Values>| match values {
            Some(Values::Floats(floats)) => BooleanBuffer::collect_bool(rows, |row| floats.value(row).is_nan()),
            _ => BooleanBuffer::new_unset(rows),
        };
        match &self.accepted {
            Accepted::Null => negated(!&valid),
            Accepted::Hashed(ids) => &negated(ids.contains(column)) & &valid,
            Accepted::Nan => &negated(nans(&Values::of(column))) & &valid,
            Accepted::Values(set) if let Some(truths) = column.as_boolean_opt() => {
                let passing = set.contains(&Values::Ints(vec![0, 1].into(), 1));
                let side = |truth: usize, rows: BooleanBuffer| {
                    if passing.value(truth) { rows } else { BooleanBuffer::new_unset(rows.len()) }
                };
                &negated(&side(0, !truths.values()) | &side(1, truths.values().clone())) & &valid
            }
            Accepted::Values(set) => {
                let values = Values::of(column);
                let known = &valid & &!&nans(&values);
                values.map_or_else(|| BooleanBuffer::new_unset(rows), |values| &negated(set.contains(&values)) & &known)
            }
        }
    }
}
