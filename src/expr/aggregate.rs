//! The figures that can be asked of a group.

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::DataType;

use super::column::{as_numbers, check_number};
use super::lexing::{number_of, split_call};
use super::{Binder, Column};
use crate::columnar::{self, Values};
use crate::error::{Error, ErrorKind, Result};
use crate::words::quoted;

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Distinct,
    Sum,
    Mean,
    Min,
    Max,
}

const FUNCTIONS: [(&str, Function); 5] = [
    ("distinct", Function::Distinct),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
];

pub struct Aggregate {
    /// As in `distinct_device`.
    pub name: String,
    pub function: Function,
    column: Column,
    is_number: bool,
}

impl Binder {
    /// `FUNCTION(COLUMN)` or `FUNCTION(number(COLUMN))`.
    pub fn aggregate(&mut self, text: &str) -> Result<Aggregate> {
        let known = |(word, argument)| Some((*FUNCTIONS.iter().find(|(name, _)| *name == word)?, argument));
        let ((word, function), argument) = split_call(text).and_then(known).ok_or_else(|| {
            let all = "distinct, sum, mean, min or max of a column, as in distinct(device); the count is always given";
            Error::usage(format!("{} is no aggregate; ‹aggregates› takes {all}", quoted(text)))
        })?;
        let number = number_of(argument).filter(|_| !self.has(argument));
        let column = self.column(number.unwrap_or(argument), "‹aggregates›")?;
        let field = columnar::plain_field(&column.field);
        let is_number = number.is_some() && check_number(&field, &self.subject)?;
        let data_type = if is_number { &DataType::Float64 } else { field.data_type() };
        let is_ordered = Values::of(&new_empty_array(data_type)).is_some();
        let is_summed = is_ordered && (data_type.is_numeric() || *data_type == DataType::Boolean);
        let name = field.name();
        let remedy = match function {
            Function::Sum | Function::Mean if data_type.is_string() => format!("write {word}(number({name}))"),
            Function::Sum | Function::Mean if is_ordered && !is_summed => "it takes min, max and distinct".into(),
            _ if !is_ordered && function != Function::Distinct => "it takes only distinct".into(),
            _ => return Ok(Aggregate { name: format!("{word}_{name}"), function, column, is_number }),
        };
        let problem = format!("column {} is {data_type}, which has no {word}", quoted(name));
        Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy))
    }
}

impl Aggregate {
    pub fn distinct(column: Column) -> Self {
        let name = format!("distinct_{}", column.field.name());
        Self { name, function: Function::Distinct, column, is_number: false }
    }

    /// The values that go into it.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.column.comparable(batch).map(|values| if self.is_number { as_numbers(&values) } else { values })
    }
}
