//! Binds a predicate: its values take the subject's type, or are found to be expressions.

use std::sync::Arc;

use arrow_schema::DataType;

use super::comparison::{are_comparable, compare, like};
use super::filter::Accepted;
use super::literal::meaning;
use super::tree::{Condition, Expr, Function, Operand, Operator, Predicate};
use super::value_set::{ValueSet, successor};
use super::{Binder, Column, HashKey, HashedIds, Test, word};
use crate::arrays::{self, Scalar, Values};
use crate::error::{Error, ErrorKind, Result};
use crate::time::DateTime;
use crate::words::quoted;

impl Binder {
    pub(super) fn test(&mut self, predicate: &Predicate, option: &str) -> Result<Test> {
        let first_read = self.touched.len();
        let subject = self.value(&predicate.subject, option).map_err(|error| match (error, &predicate.as_value) {
            (Error::Input { kind: kind @ ErrorKind::UnknownColumn, file, problem, remedy, .. }, Some(value)) => {
                kind.in_file(file, problem, format!("{remedy}; if it is all one value, write that as {value}"))
            }
            (error, _) => error,
        })?;
        let mut operands = Vec::new();
        for operand in &predicate.operands {
            operands.extend(self.is_expression(predicate, operand, &subject)?.then_some(operand));
        }
        let is_true = || Accepted::Values(Arc::new(ValueSet::Spans(vec![Scalar::Int(1)])));
        let mut is_reversed = false;
        let (subject, accepted) = match (predicate.operator, &operands[..]) {
            _ if let Some(ids) = &predicate.hashed => (subject, Accepted::Hashed(ids.clone())),
            (Operator::IsNull, _) => (self.as_devices(subject)?, Accepted::Null),
            (_, []) if predicate.names_values() && self.holds_ids(&subject) => {
                let ids = HashedIds::of(predicate.values.iter().map(String::as_str), HashKey::default());
                (subject, Accepted::Hashed(ids.into()))
            }
            (operator @ (Operator::Like | Operator::ILike), _) => {
                if !subject.plain_type().is_string() {
                    return Err(self.misfit("like", "text", &subject));
                }
                let pattern = predicate.values[0].clone();
                (
                    Column::of_kernel("", [subject], move |[texts]| {
                        like(texts, &pattern, operator == Operator::ILike)
                    })?,
                    is_true(),
                )
            }
            (_, []) => {
                let subject = self.fitted(subject, predicate)?;
                let accepted = self.accepted(predicate, &subject, &mut is_reversed)?;
                (subject, accepted)
            }
            (Operator::Between, _) => (self.truth(&ends_of(predicate), option)?, is_true()),
            (operator, [operand, ..]) => (self.comparison(subject, operator, &operand.expr, option)?, is_true()),
        };
        let (column, is_shifted) =
            subject.stored().map_or((None, false), |(name, is_shifted)| (Some(name.into()), is_shifted));
        let reads = self.touched[first_read..].to_vec();
        Ok(Test {
            data_type: subject.plain_type(),
            subject,
            column,
            is_shifted,
            reads,
            accepted,
            is_negated: predicate.is_negated,
            is_reversed,
        })
    }

    /// Whether its values can be spelled in several ways that mean one id.
    fn holds_ids(&self, subject: &Column) -> bool {
        match subject.plain_type() {
            DataType::FixedSizeBinary(16) => true,
            other => other.is_string() && self.ids.holds_ids(subject.field.name()),
        }
    }

    fn is_expression(&self, predicate: &Predicate, operand: &Operand, subject: &Column) -> Result<bool> {
        let text = &predicate.values[operand.place];
        if !operand.is_bare {
            return Ok(true);
        } else if !subject.plain_type().is_string() {
            return Ok(meaning(text, "", &subject.plain_type(), self.zone).is_err());
        }
        let (other, is_list) = match &operand.expr {
            Expr::Column(name) if !text.starts_with('(') => (format!("\"{name}\" for the column"), false),
            _ if text.starts_with('(') && text.ends_with(')') => {
                let not = if predicate.is_negated { "not " } else { "" };
                (format!("{} {not}in {text} for a list", predicate.subject.print()), true)
            }
            _ => return Ok(false),
        };
        let problem = format!("{} beside the text of {} could be read two ways", quoted(text), subject.description());
        let kind = if is_list { "" } else { ", in double quotes" };
        Err(Error::usage(format!("{problem}; write {other}{kind}, or {} for the value", word(text))))
    }

    fn comparison(&mut self, left: Column, operator: Operator, right: &Expr, option: &str) -> Result<Column> {
        let right = self.value(right, option)?;
        let [own, other] = [&left, &right].map(Column::plain_type);
        if !are_comparable(&own, &other) {
            let problem = format!(
                "{} is {own}, and cannot be compared with {}, which is {other}",
                left.description(),
                right.description()
            );
            let remedy = match [&left, &right].into_iter().find(|side| side.plain_type().is_string()) {
                Some(text) if own.is_numeric() || other.is_numeric() => format!("write number({})", text.field.name()),
                Some(text) if arrays::is_time(&own) || arrays::is_time(&other) => self.time_remedy(text.field.name()),
                _ => "compare numbers with numbers, times with times, and text with text".into(),
            };
            return Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy));
        }
        Column::of_kernel("", [left, right], move |[left, right]| compare(operator, left, right))
    }

    /// A column must fit its values, but integers that are worked out may be compared with fractions.
    fn fitted(&self, subject: Column, predicate: &Predicate) -> Result<Column> {
        let data_type = subject.plain_type();
        if Values::of(&subject.empty()).is_none() {
            let problem = format!("{} is {data_type}, which cannot be compared", subject.description());
            return Err(ErrorKind::TypeMismatch.in_file(
                &self.subject,
                problem,
                "only \"is null\" and \"is not null\" work on it",
            ));
        }
        let aliased = self.aliases.iter().find(|(_, name)| name == subject.field.name()).map(|(expr, _)| expr);
        let meant = aliased.unwrap_or(&predicate.subject);
        match meant {
            Expr::Call(Function::Time(part), _) => {
                if let Some((value, remedy)) =
                    predicate.values.iter().find_map(|value| Some((value, part.misfit(value)?)))
                {
                    let problem = format!("{} is no value of {}", quoted(value), meant.print());
                    return Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy));
                }
            }
            _ if matches!(predicate.subject, Expr::Call(Function::Text, _)) => {}
            _ if data_type.is_string() && predicate.names_values() && !self.is_result => {
                let is_time = |value: &&String| DateTime::readings(value.as_bytes()).iter().any(Option::is_some);
                if let Some(time) = predicate.values.first().filter(is_time) {
                    return self.spelled_like(subject, time);
                }
            }
            _ => self.refuse_order_of_letters(predicate, &subject)?,
        }
        let is_worked_out = self.is_result || predicate.column().is_none();
        if is_worked_out && data_type.is_integer() && predicate.values.iter().any(|value| value.parse::<i64>().is_err())
        {
            return Column::of_kernel(&subject.field.name().clone(), [subject], |[values]| {
                Ok(Arc::new(arrays::doubles(values)?))
            });
        }
        Ok(subject)
    }

    fn accepted(&self, predicate: &Predicate, subject: &Column, is_reversed: &mut bool) -> Result<Accepted> {
        let data_type = &subject.plain_type();
        let read = |text: &String| {
            meaning(text, subject.field.name(), data_type, self.zone).map_err(|[problem, remedy]| {
                match &predicate.list {
                    Some(list) => ErrorKind::TypeMismatch.in_file(
                        list,
                        problem,
                        format!("{remedy}, and any header the column's name"),
                    ),
                    None => ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy),
                }
            })
        };
        let values = &predicate.values;
        Ok(Accepted::Values(Arc::new(match predicate.operator {
            Operator::IsNan => return Ok(Accepted::Nan),
            Operator::AtLeast => ValueSet::Spans(read(&values[0])?[..1].into()),
            Operator::Above => ValueSet::Spans(successor(read(&values[0])?[1].clone()).into_iter().collect()),
            Operator::Between => {
                let ([low, _], [_, high]) = (read(&values[0])?, read(&values[1])?);
                *is_reversed = low > high;
                ValueSet::of_spans(vec![[low, high]])
            }
            _ if data_type.is_string() => ValueSet::of_texts(values),
            _ => ValueSet::of_spans(values.iter().map(read).collect::<Result<_>>()?),
        })))
    }

    /// One stray word makes a column text, and then "9" is above "10".
    fn refuse_order_of_letters(&self, predicate: &Predicate, subject: &Column) -> Result<()> {
        let name = subject.field.name();
        let is_by_letters = subject.plain_type().is_string() && !predicate.names_values();
        let mut values = predicate.values.iter().filter(|_| is_by_letters);
        let Some((value, meant)) = values.find_map(|value| Some((value, meant_type(value)?))) else { return Ok(()) };
        let problem = format!(
            "{} is text, so it would be compared with {} letter by letter, as in \"9\" > \"10\"",
            subject.description(),
            quoted(value)
        );
        let number = (meant == "float").then(|| format!("write number({name})"));
        let types = self
            .takes_types
            .then(|| format!("give ‹types={name}={meant}› where the files are read (for a store, to its first build)"));
        let ways = Vec::from_iter(number.into_iter().chain(types)).join(", or ");
        let values = if ways.is_empty() { ways } else { format!("to compare values, {ways}; ") };
        Err(ErrorKind::TypeMismatch.in_file(
            &self.subject,
            problem,
            format!("{values}to compare letters, write text({name})"),
        ))
    }
}

/// A `between`, as the two comparisons that it is.
fn ends_of(between: &Predicate) -> Condition {
    let end = |place: usize, operator, is_negated| {
        let own = between.operands.iter().filter(|operand| operand.place == place);
        Condition::Test(Predicate {
            values: vec![between.values[place].clone()],
            operands: own.map(|operand| Operand { place: 0, ..operand.clone() }).collect(),
            ..Predicate::new(between.subject.clone(), operator, is_negated)
        })
    };
    Condition::All(vec![end(0, Operator::AtLeast, false), end(1, Operator::Above, true)])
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
