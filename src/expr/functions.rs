//! Binds a value's tree: each function checks its arguments' types, and says how it is worked out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::arithmetic::{self, is_number};
use super::column::{ColumnSource, for_each_distinct};
use super::literal::time_value;
use super::tree::{Arithmetic, Condition, Expr, FUNCTIONS, Function, SIGNS, name_in};
use super::{Binder, Column, GroupKey};
use crate::arrays::{self, Positions, Values};
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::geometry::earth::geodesic;
use crate::words::quoted;

/// As doubles, and null where it is no finite number.
fn as_numbers(column: &ArrayRef) -> Result<ArrayRef> {
    let Some(Values::Texts(texts)) = Values::of(column) else { return Ok(Arc::new(arrays::doubles(column)?)) };
    let number = |text: &str| fast_float2::parse::<f64, _>(text.trim()).ok().filter(|number| number.is_finite());
    Ok(Arc::new(texts.iter().map(|text| Some(number(text?)? + 0.0)).collect::<Float64Array>()))
}

/// Two columns of numbers, or one of WKB points.
struct PositionColumns(Vec<Column>);

impl PositionColumns {
    fn evaluate(&self, batch: &arrow_array::RecordBatch) -> Result<Positions> {
        let [xs, ys] = &self.0[..] else {
            return arrays::positions_of_wkb(&self.0[0].evaluate(batch)?, self.0[0].field.name());
        };
        Positions::new(&xs.evaluate(batch)?, &ys.evaluate(batch)?)
    }
}

impl Binder {
    /// `option` is what it was given to.
    pub fn value(&mut self, expr: &Expr, option: &str) -> Result<Column> {
        if let Some((_, name)) = self.aliases.iter().find(|(own, _)| own == expr) {
            return self.column(&name.clone(), option);
        }

        let text = || expr.print();
        Ok(match expr {
            Expr::Column(name) => {
                self.column(name, option).and_then(|column| self.refuse_clocks(&column).map(|()| column))?
            }
            Expr::Number(digits) => match digits.parse::<i64>() {
                Ok(whole) => Column::constant(digits, Arc::new(Int64Array::from(vec![whole]))),
                _ => Column::constant(digits, Arc::new(Float64Array::from(vec![digits.parse::<f64>().encoding()?]))),
            },
            Expr::Text(value) => Column::constant(&text(), Arc::new(StringArray::from(vec![value.as_str()]))),
            Expr::Arithmetic(first, rest) => self.arithmetic(first, rest, text(), option)?,
            Expr::Call(function, arguments) => self.call(*function, arguments, text(), option)?,
            Expr::Condition(condition) => self.truth(condition, option)?.named(&text()),
            Expr::Aggregate(..) => {
                let remedy = "ask for it with ‹aggregates›; ‹add› and ‹having› can then compute with it";
                return Err(Error::usage(format!(
                    "{} is an aggregate, which {option} cannot work out; {remedy}",
                    quoted(&text())
                )));
            }
        })
    }

    /// True where it holds, false where its negation does, and otherwise null.
    pub(super) fn truth(&mut self, condition: &Condition, option: &str) -> Result<Column> {
        if let Condition::Test(predicate) = condition {
            let test = self.test(predicate, option)?;
            return Ok(Column::computed("", DataType::Boolean, move |batch| Ok(Arc::new(test.truth(batch)?))));
        }
        let (Condition::All(parts) | Condition::Any(parts)) = condition else { unreachable!("it is no test") };
        let is_all = matches!(condition, Condition::All(_));
        let parts = parts.iter().map(|part| self.truth(part, option)).collect::<Result<Vec<_>>>()?;
        let join = if is_all { arrow_arith::boolean::and_kleene } else { arrow_arith::boolean::or_kleene };
        Ok(Column::computed("", DataType::Boolean, move |batch| {
            let neutral = BooleanArray::from(vec![is_all; batch.num_rows()]);
            let joined =
                parts.iter().try_fold(neutral, |all, part| join(&all, part.evaluate(batch)?.as_boolean()).encoding());
            Ok(Arc::new(joined?))
        }))
    }

    /// The error for a column of a type that something does not take.
    pub(super) fn misfit(&self, what: &str, needs: &str, column: &Column) -> Error {
        let (name, data_type) = (column.field.name(), column.plain_type());
        let remedy = match needs {
            "numbers" if data_type.is_string() => format!("write number({name})"),
            "times" | "dates or times" => self.time_remedy(name),
            _ => "choose another column".into(),
        };
        let problem = format!("{what} needs {needs}, but {} is {data_type}", column.description());
        ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy)
    }

    fn arithmetic(&mut self, first: &Expr, rest: &[(Arithmetic, Expr)], text: String, option: &str) -> Result<Column> {
        let mut term = |expr: &Expr| match expr {
            Expr::Text(value) if let Some(time) = time_value(value, self.zone) => Ok(Column::constant(value, time)),
            _ => self.value(expr, option),
        };
        let first = term(first)?;
        let rest = rest.iter().map(|(sign, expr)| Ok((*sign, term(expr)?))).collect::<Result<Vec<_>>>()?;
        let mut like = first.empty();
        for (sign, next) in &rest {
            if !arithmetic::fits(*sign, like.data_type(), &next.plain_type()) {
                let culprit =
                    if is_number(&next.plain_type()) && !is_number(&first.plain_type()) { &first } else { next };
                return Err(self.misfit(
                    &format!("the {} in {}", name_in(&SIGNS, *sign), quoted(&text)),
                    "numbers",
                    culprit,
                ));
            }
            like = arithmetic::apply(*sign, &like, &next.empty(), &text)?;
        }
        Ok(Column::computed(&text.clone(), like.data_type().clone(), move |batch| {
            let step = |values, (sign, next): &(Arithmetic, Column)| {
                arithmetic::apply(*sign, &values, &next.evaluate(batch)?, &text)
            };
            rest.iter().try_fold(first.evaluate(batch)?, step)
        }))
    }

    fn call(&mut self, function: Function, arguments: &[Expr], text: String, option: &str) -> Result<Column> {
        let name = name_in(&FUNCTIONS, function);
        if let Some(key) = self.computed_key(function, arguments, &text, option)? {
            return Ok(key.into_column());
        }
        let (input, places) = match (function, arguments) {
            (Function::Distance | Function::Area, _) => return self.spatial(function, arguments, text, option),
            (_, [only]) => (self.value(only, option)?, 0),
            (Function::Round, [value, Expr::Number(places)]) if let Ok(places @ -400..=400) = places.parse() => {
                (self.value(value, option)?, places)
            }
            (Function::Round, _) => {
                return Err(Error::usage(format!("write {} as round(X) or round(X, 2)", quoted(&text))));
            }
            _ => {
                return Err(Error::usage(format!(
                    "{name}() takes one value, and {} does not give that",
                    quoted(&text)
                )));
            }
        };
        let data_type = input.plain_type();
        let what = format!("{name}()");
        match function {
            Function::Number if data_type.is_floating() => Ok(input),
            Function::Number if data_type.is_string() || data_type.is_numeric() => {
                Column::of_kernel(&text, [input], |[values]| for_each_distinct(values, as_numbers))
            }
            Function::Number | Function::Text | Function::Lower | Function::Upper if !data_type.is_string() => {
                Err(self.misfit(&what, "text", &input))
            }
            Function::Text => Ok(input),
            Function::Lower | Function::Upper => {
                let change = if function == Function::Lower { str::to_lowercase } else { str::to_uppercase };
                let kernel = move |texts: &ArrayRef| -> Result<ArrayRef> {
                    let texts = arrays::convert(texts, &DataType::Utf8).encoding()?;
                    Ok(Arc::new(texts.as_string::<i32>().iter().map(|text| text.map(change)).collect::<StringArray>()))
                };
                Column::of_kernel(&text, [input], move |[texts]| for_each_distinct(texts, kernel))
            }
            _ if !is_number(&data_type) => Err(self.misfit(&what, "numbers", &input)),
            _ => Column::of_kernel(&text.clone(), [input], move |[values]| {
                arithmetic::rounded(function, values, places, &text)
            }),
        }
    }

    fn spatial(&mut self, function: Function, arguments: &[Expr], text: String, option: &str) -> Result<Column> {
        let mut positions = Vec::new();
        let mut pair = Vec::new();
        for argument in arguments {
            let column = self.value(argument, option)?;
            let is_wkb = matches!(column.plain_type(), DataType::Binary | DataType::LargeBinary) && pair.is_empty();
            if !is_wkb && !column.plain_type().is_numeric() {
                return Err(self.misfit(&format!("{}()", name_in(&FUNCTIONS, function)), "numbers", &column));
            }
            if let Expr::Number(digits) = argument
                && digits.parse::<f64>().is_ok_and(|degrees| degrees.abs() > [180.0, 90.0][pair.len()])
            {
                return Err(Error::usage(format!(
                    "{digits} is out of range in {}; give the longitude first",
                    quoted(&text)
                )));
            }
            pair.push(column);
            positions.extend((is_wkb || pair.len() == 2).then(|| PositionColumns(std::mem::take(&mut pair))));
        }
        let wanted = if function == Function::Area { "area(LON, LAT)" } else { "distance(LON, LAT, LON, LAT)" };
        if !pair.is_empty() || positions.len() != 1 + usize::from(function == Function::Distance) {
            return Err(Error::usage(format!(
                "write {} as {wanted}, where a column of WKB points may stand for a pair",
                quoted(&text)
            )));
        } else if function == Function::Distance {
            return Ok(Column::computed(&text, DataType::Float64, move |batch| {
                let [from, to] = [positions[0].evaluate(batch)?, positions[1].evaluate(batch)?];
                let known = NullBuffer::from_iter(from.xs.iter().zip(&to.xs).map(|(from, to)| !(from + to).is_nan()));
                let metres = |row: usize| geodesic([from.xs[row], from.ys[row]], [to.xs[row], to.ys[row]]);
                let values = (0..known.len()).map(|row| if known.is_valid(row) { metres(row) } else { 0.0 });
                Ok(Arc::new(Float64Array::new(values.collect(), Some(known))))
            }));
        }
        let ids = self
            .attributes
            .first()
            .and_then(|id| if let ColumnSource::Attribute(ids) = &id.source { Some(ids.clone()) } else { None });
        let Some((ids, locate)) = ids.zip(self.locator.clone()) else {
            return Err(Error::usage(format!(
                "{} gives the id of an area, so it needs ‹polygons› and ‹id›",
                quoted(&text)
            )));
        };
        Ok(Column::computed(&text, ids.data_type().clone(), move |batch| {
            arrow_select::take::take(&ids, &locate(&positions[0].evaluate(batch)?), None).encoding()
        }))
    }
}

impl Column {
    /// For messages.
    pub(super) fn description(&self) -> String {
        let is_computed = matches!(self.source, ColumnSource::Computed(_));
        format!("{}{}", if is_computed { "" } else { "column " }, quoted(self.field.name()))
    }
}

impl GroupKey {
    fn into_column(self) -> Column {
        let data_type = self.shown_type();
        Column::computed(&self.name.clone(), data_type, move |batch| Ok(self.shown(self.evaluate(batch)?)))
    }
}
