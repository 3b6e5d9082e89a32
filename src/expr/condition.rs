//! Conditions that are bound to columns: tested on rows, and on statistics to skip them.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, new_empty_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field};

use super::HashedIds;
use super::column::{as_numbers, check_number};
use super::grammar::{Clause, Formula, Operator};
use super::literal::meaning;
use super::logic::Logic;
use super::value_set::{ValueSet, successor};
use crate::columnar::ranges::ColumnRange;
use crate::columnar::{DateTime, Scalar, Values, Zone};
use crate::error::{Error, ErrorKind, Result};
use crate::words::quoted;

pub type Condition = Logic<ColumnTest>;

#[derive(Clone)]
pub struct ColumnTest {
    /// The column's exact name.
    pub column: String,
    pub data_type: DataType,
    /// Whether its text is read as numbers.
    is_number: bool,
    accepted: Accepted,
    is_negated: bool,
    /// Whether it is a `between` that ends before it starts.
    is_reversed: bool,
}

#[derive(Clone)]
enum Accepted {
    Null,
    Nan,
    /// Null and NaN are neither in it nor out of it.
    Values(Arc<ValueSet>),
    /// Of any type, by their text.
    Hashed(Arc<HashedIds>),
}

impl Formula {
    /// `find` gives the field, in its plain type, that a name stands for. Errors name `file`.
    pub fn bind(
        &self,
        mut find: impl FnMut(&str) -> Result<Field>,
        zone: Option<Zone>,
        file: &dyn Display,
    ) -> Result<Condition> {
        self.try_map(&mut |clause| match (find(&clause.column), &clause.as_value) {
            (Err(Error::Input { kind, file, problem, remedy, .. }), Some(value)) => {
                Err(kind.in_file(file, problem, format!("{remedy}; if it is all one value, write that as {value}")))
            }
            (Err(Error::Input { kind, file, problem, remedy, .. }), _) if clause.column.ends_with(')') => Err(kind
                .in_file(
                    file,
                    problem,
                    format!("{remedy}; the only functions in a condition are number() and text()"),
                )),
            (field, _) => ColumnTest::new(clause, &field?, zone, file),
        })
    }
}

impl Condition {
    /// Whether any row with values in these ranges could meet it. An unknown range could.
    pub fn may_hold<'a>(&self, range_of: impl Fn(&ColumnTest) -> Option<&'a ColumnRange>) -> bool {
        self.is_true(&|test| test.may_hold(range_of(test)))
    }

    /// Whether every row with values in these ranges must meet it.
    pub fn must_hold<'a>(&self, range_of: impl Fn(&ColumnTest) -> Option<&'a ColumnRange>) -> bool {
        self.is_true(&|test| test.must_hold(range_of(test)))
    }

    /// The rows that meet it; `None` if there is nothing to meet.
    pub fn holds(&self, rows: &RecordBatch) -> Result<Option<BooleanArray>> {
        let mut passing = |test: &ColumnTest| {
            Ok(test.holds(rows.column_by_name(&test.column).expect("a scan reads its conditions' columns")))
        };
        (!self.is_empty())
            .then(|| Ok(BooleanArray::new(self.where_true(rows.num_rows(), &mut passing)?, None)))
            .transpose()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |test: &ColumnTest| {
            format!("nothing is between the values for column {}; give the lesser first", quoted(&test.column))
        };
        self.tests().into_iter().filter(|test| test.is_reversed).map(warning).collect()
    }
}

impl ColumnTest {
    fn new(clause: &Clause, field: &Field, zone: Option<Zone>, file: &dyn Display) -> Result<Self> {
        let column = field.name();
        let is_number = clause.is_number && check_number(field, file)?;
        let data_type = if is_number { &DataType::Float64 } else { field.data_type() };
        refuse_order_of_letters(clause, data_type, column, file)?;
        if clause.operator != Operator::IsNull
            && clause.hashed.is_none()
            && Values::of(&new_empty_array(data_type)).is_none()
        {
            let problem = format!("column {} is {data_type}, which cannot be compared", quoted(column));
            let remedy = "only \"is null\" and \"is not null\" work on it";
            return Err(ErrorKind::TypeMismatch.in_file(file, problem, remedy));
        }
        let read = |text: &String| {
            meaning(text, column, data_type, zone).map_err(|[problem, remedy]| match &clause.list {
                Some(list) => ErrorKind::TypeMismatch.in_file(
                    list,
                    problem,
                    format!("{remedy}, and any header the column's name"),
                ),
                None => ErrorKind::TypeMismatch.in_file(file, problem, remedy),
            })
        };
        let values = &clause.values;
        let set = |set| Accepted::Values(Arc::new(set));
        let mut is_reversed = false;
        let accepted = match clause.operator {
            _ if let Some(ids) = &clause.hashed => Accepted::Hashed(ids.clone()),
            Operator::IsNull => Accepted::Null,
            Operator::IsNan => Accepted::Nan,
            Operator::Equals | Operator::In if data_type.is_string() => set(ValueSet::of_texts(values)),
            Operator::Equals | Operator::In => set(ValueSet::of_spans(values.iter().map(read).collect::<Result<_>>()?)),
            Operator::AtLeast => set(ValueSet::Spans(read(&values[0])?[..1].into())),
            Operator::Above => set(ValueSet::Spans(successor(read(&values[0])?[1].clone()).into_iter().collect())),
            Operator::Between => {
                let [low, _] = read(&values[0])?;
                let [_, high] = read(&values[1])?;
                is_reversed = low > high;
                set(ValueSet::of_spans(vec![[low, high]]))
            }
        };

        let data_type = field.data_type().clone();
        Ok(Self { column: column.clone(), data_type, is_number, accepted, is_negated: clause.is_negated, is_reversed })
    }

    /// Rows that were written before their column took its type have a range in the older one.
    fn is_of_own_type(&self, range: &ColumnRange) -> bool {
        range.values.iter().all(|[low, _]| match low {
            _ if self.is_number => false,
            Scalar::Int(_) => !self.data_type.is_string() && !self.data_type.is_floating(),
            Scalar::Float(_) => self.data_type.is_floating(),
            Scalar::Text(_) => self.data_type.is_string(),
        })
    }

    fn must_hold(&self, range: Option<&ColumnRange>) -> bool {
        range.filter(|range| self.is_of_own_type(range)).is_some_and(|range| match (&self.accepted, &range.values) {
            (Accepted::Null, values) if !self.is_negated => values.is_none(),
            (Accepted::Null, _) => !range.has_nulls,
            // A range of doubles says nothing of NaN.
            (Accepted::Values(set), Some([low, high])) if !range.has_nulls && !self.data_type.is_floating() => {
                let (some, all) = set.overlap(low, high);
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
                let (some, all) = set.overlap(low, high);
                if self.is_negated { !all } else { some }
            }
        })
    }

    pub fn passes_null(&self) -> bool {
        matches!(self.accepted, Accepted::Null) && !self.is_negated
    }

    pub fn holds(&self, column: &ArrayRef) -> BooleanBuffer {
        if let Some(labels) = column.as_dictionary_opt::<UInt32Type>() {
            let passing = self.holds(labels.values());
            let keys = labels.keys();
            let null_passes = self.passes_null();
            return BooleanBuffer::collect_bool(keys.len(), |row| {
                if keys.is_null(row) { null_passes } else { passing.value(keys.value(row) as usize) }
            });
        }
        let column = &if self.is_number { as_numbers(column) } else { column.clone() };
        let rows = column.len();
        let valid = column.logical_nulls().map_or_else(|| BooleanBuffer::new_set(rows), |nulls| nulls.into_inner());
        let negated = |passing: BooleanBuffer| if self.is_negated { !&passing } else { passing };
        let values = || Values::of(column);
        let nans = |values: &Option<Values>| match values {
            Some(Values::Floats(floats)) => BooleanBuffer::collect_bool(rows, |row| floats.value(row).is_nan()),
            _ => BooleanBuffer::new_unset(rows),
        };
        match &self.accepted {
            Accepted::Null => negated(!&valid),
            Accepted::Hashed(ids) => &negated(ids.contains(column)) & &valid,
            Accepted::Nan => &negated(nans(&values())) & &valid,
            Accepted::Values(set) => {
                let values = values();
                let known = &valid & &!&nans(&values);
                values.map_or_else(|| BooleanBuffer::new_unset(rows), |values| &negated(set.contains(&values)) & &known)
            }
        }
    }
}

/// One stray word makes a column text, and then "9" is above "10".
fn refuse_order_of_letters(clause: &Clause, data_type: &DataType, column: &str, file: &dyn Display) -> Result<()> {
    if clause.is_text && !data_type.is_string() {
        let problem = format!("text() is for a column of text, but column {} is {data_type}", quoted(column));
        return Err(ErrorKind::TypeMismatch.in_file(file, problem, "use the column as it is"));
    }
    let is_by_letters = data_type.is_string() && !clause.is_text && !clause.names_values();
    let mut values = clause.values.iter().filter(|_| is_by_letters);
    let Some((value, meant)) = values.find_map(|value| Some((value, meant_type(value)?))) else { return Ok(()) };
    let problem = format!(
        "column {} is text, so it would be compared with {} letter by letter, as in \"9\" > \"10\"",
        quoted(column),
        quoted(value)
    );
    let number = if meant == "float" { format!("write number({column}), or ") } else { String::new() };
    let remedy = format!(
        "to compare values, {number}give ‹types={column}={meant}› where the files are read (for a store, to its first \
         build); to compare letters, write text({column})"
    );
    Err(ErrorKind::TypeMismatch.in_file(file, problem, remedy))
}

/// The type that a column would need to be compared with this value.
fn meant_type(value: &str) -> Option<&'static str> {
    let is_part_of_time = |letter: char| letter.is_ascii_digit() || "-/:. ".contains(letter);
    match DateTime::readings(value.as_bytes()) {
        [one, other] if one != other => Some("timestamp:FORMAT"),
        [Some(_), _] => Some("timestamptz"),
        _ if value.parse::<f64>().is_ok_and(f64::is_finite) => Some("float"),
        _ => (value.starts_with(char::is_numeric) && value.chars().all(is_part_of_time)).then_some("timestamp:FORMAT"),
    }
}
