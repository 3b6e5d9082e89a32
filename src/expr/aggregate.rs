//! The aggregates that can be asked of a group.

use arrow_array::{ArrayRef, RecordBatch};

use super::arithmetic::is_number;
use super::tree::{AGGREGATES, AggregateFunction, Expr, Item, name_in};
use super::{Binder, Column};
use crate::arrays::Values;
use crate::error::{Error, ErrorKind, Result};
use crate::words::{listed, quoted};

pub struct Aggregate {
    /// As in `distinct_device`.
    pub name: String,
    pub function: AggregateFunction,
    /// Of a percentile or a median.
    pub fraction: f64,
    column: Column,
}

impl Binder {
    pub fn aggregate(&mut self, item: &Item) -> Result<Aggregate> {
        use AggregateFunction::{Count, Distinct, Max, Min, Percentile};
        const OPTION: &str = "‹aggregates›";
        let usage =
            |remedy: &str| Err(Error::usage(format!("{} is no aggregate; {remedy}", quoted(&item.expr.print()))));
        let Expr::Aggregate(function, arguments) = &item.expr else {
            let all = listed(AGGREGATES.map(|(name, _)| name));
            return usage(&format!(
                "{OPTION} takes one of {all}, as in distinct(device), and ‹add› computes with those; the count is always given"
            ));
        };
        let (function, word) = (*function, name_in(&AGGREGATES, *function));
        let every_row = Expr::Number("1".into());
        let (argument, fraction) = match (function, &arguments[..]) {
            (Percentile, [value, Expr::Number(digits)]) if let Ok(fraction @ 0.0..=1.0) = digits.parse() => {
                (value, fraction)
            }
            (Percentile, _) => return usage("give a value and a fraction from 0 to 1, as in percentile(speed, 0.9)"),
            (Count, []) => (&every_row, 0.5),
            (_, [only]) => (only, 0.5),
            _ => return usage(&format!("{word}() takes one value")),
        };
        let column = self.grouped_value(argument, OPTION)?;
        let data_type = column.plain_type();
        let is_ordered = Values::of(&column.empty()).is_some();
        let remedy = match function {
            Count | Distinct => None,
            _ if !is_ordered => Some("it takes only count and distinct".into()),
            Min | Max => None,
            _ if data_type.is_string() => {
                let rest = if function == Percentile { format!(", {fraction}") } else { String::new() };
                Some(format!("write {word}(number({}){rest})", column.field.name()))
            }
            _ => (!is_number(&data_type)).then(|| "it takes min, max, count and distinct".into()),
        };
        if let Some(remedy) = remedy {
            let problem = format!("{} is {data_type}, which has no {word}", column.description());
            return Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy));
        }
        let own = argument.named_column().map(|name| self.column(name, OPTION)).transpose()?;
        let name =
            item.alias.clone().or(own.map(|own| format!("{word}_{}", own.field.name()))).unwrap_or(item.text.clone());
        Ok(Aggregate { name, function, fraction, column })
    }
}

impl Aggregate {
    pub fn distinct(column: Column) -> Self {
        Self {
            name: format!("distinct_{}", column.field.name()),
            function: AggregateFunction::Distinct,
            fraction: 0.5,
            column,
        }
    }

    /// The values that go into it.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.column.comparable(batch)
    }
}
