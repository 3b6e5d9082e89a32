//! The text of a value: columns, numbers, functions and arithmetic.

use super::grammar::Parser;
use super::lexing::{after_words, enclosed, is_word_letter, leading_date, leading_number, split_at_commas, unquote};
use super::operators::is_condition;
use super::tree::{AGGREGATES, AggregateFunction, Arithmetic, Expr, FUNCTIONS, SIGNS};
use crate::error::Result;
use crate::words::{listed, quoted};

/// With the text that follows it. `None` if the text starts with no such thing.
type Parsed<'a> = Result<Option<(Expr, &'a str)>>;

impl<'a> Parser<'a> {
    /// All of a text, as a value or a condition.
    pub(super) fn expression(&self, text: &'a str) -> Result<Expr> {
        let text = text.trim();
        if self.columns.has(text) {
            return Ok(Expr::Column(text.into()));
        } else if is_condition(text) {
            return Ok(Expr::Condition(self.inside(text)?.condition()?.into()));
        }
        match self.sum(text, false)? {
            // Alone, a text that names a column means that.
            Some((Expr::Text(name), "")) if self.columns.has(&name) => Ok(Expr::Column(name)),
            Some((expr, "")) => Ok(expr),
            // Whoever binds it lists the columns that there are.
            _ if !text.is_empty() && !text.contains(['(', ')', '+', '*', '/', '\'', '"']) => {
                Ok(Expr::Column(text.into()))
            }
            Some((_, rest)) => Err(self.malformed_value(&format!("it goes on with {}", quoted(rest)))),
            None if text.is_empty() => Err(self.malformed_value("a value is missing")),
            None => Err(self.malformed_value(&format!("{} is no value", quoted(text)))),
        }
    }

    /// If it `is_strict`, a word that is no column and no function makes it none.
    pub(super) fn sum(&self, text: &'a str, is_strict: bool) -> Parsed<'a> {
        self.chain(text, &SIGNS[..2], |text| self.chain(text, &SIGNS[2..], |text| self.signed(text, is_strict)))
    }

    fn chain(&self, text: &'a str, signs: &[(char, Arithmetic)], term: impl Fn(&'a str) -> Parsed<'a>) -> Parsed<'a> {
        let Some((first, mut rest)) = term(text)? else { return Ok(None) };
        let mut others = Vec::new();
        while let Some(&(_, sign)) = signs.iter().find(|(letter, _)| rest.starts_with(*letter)) {
            let Some((next, after)) = term(rest[1..].trim_start())? else { return Ok(None) };
            others.push((sign, next));
            rest = after;
        }
        Ok(Some((if others.is_empty() { first } else { Expr::Arithmetic(first.into(), others) }, rest)))
    }

    fn signed(&self, text: &'a str, is_strict: bool) -> Parsed<'a> {
        let is_column = self.columns.leading(text).is_some();
        let unsigned = if is_column { text } else { text.trim_start_matches(['+', '-', ' ']) };
        let is_negative = text[..text.len() - unsigned.len()].matches('-').count() % 2 == 1;
        let negative = |expr| match expr {
            _ if !is_negative => expr,
            Expr::Number(digits) if !digits.starts_with('-') => Expr::Number(format!("-{digits}")),
            _ => Expr::Arithmetic(Expr::Number("0".into()).into(), vec![(Arithmetic::Subtract, expr)]),
        };
        Ok(self.atom(unsigned, is_strict)?.map(|(expr, rest)| (negative(expr), rest.trim_start())))
    }

    fn atom(&self, text: &'a str, is_strict: bool) -> Parsed<'a> {
        let word = &text[..text.find(|letter| !is_word_letter(letter)).unwrap_or(text.len())];
        let column = self.columns.leading(text).unwrap_or_default();
        let after = |start: &str| &text[start.len()..];
        if let Some(date) = leading_date(text).filter(|date| date.len() > column.len()) {
            return Ok(Some((Expr::Text(date.into()), after(date))));
        } else if let Some(number) = leading_number(text).filter(|number| number.len() >= column.len()) {
            if number == column && !is_strict {
                let remedy =
                    format!("write \"{number}\" for the column, in double quotes, or 0{number} for the number");
                return Err(self.refusal(&format!("{number} could be read two ways"), &remedy));
            }
            return Ok(Some((Expr::Number(number.into()), after(number))));
        } else if let Some((inside, rest)) = enclosed(after(word).trim_start()).filter(|_| column.len() <= word.len()) {
            return match self.call(word, inside) {
                Err(_) | Ok(None) if is_strict => Ok(None),
                Ok(None) => Err(self.unknown_function(word)),
                call => Ok(call?.map(|call| (call, rest))),
            };
        } else if !column.is_empty() {
            return Ok(Some((Expr::Column(column.into()), after(column))));
        }
        Ok(match unquote(text) {
            Ok(Some((inside, rest))) if text.starts_with('\'') => Some((Expr::Text(inside), rest)),
            Ok(Some((name, rest))) => (!is_strict || self.columns.has(&name)).then_some((Expr::Column(name), rest)),
            _ => (!is_strict && !word.is_empty()).then(|| (Expr::Column(word.into()), after(word))),
        })
    }

    /// With no name, only parentheses. `None` if there is no such function.
    fn call(&self, name: &str, inside: &'a str) -> Result<Option<Expr>> {
        let deeper = self.inside(inside)?;
        let arguments = || match inside.trim() {
            "" | "*" => Ok(Vec::new()),
            // A name may have a comma.
            whole if self.columns.has(whole) => Ok(vec![Expr::Column(whole.into())]),
            _ => split_at_commas(inside).into_iter().map(|text| deeper.expression(text)).collect(),
        };
        Ok(if name.is_empty() {
            Some(deeper.expression(inside)?)
        } else if let Some(value) =
            after_words(inside, "distinct").filter(|_| name.eq_ignore_ascii_case("count") && !self.columns.has(inside))
        {
            Some(Expr::Aggregate(AggregateFunction::Distinct, vec![deeper.expression(value)?]))
        } else if let Some(&(_, function)) = FUNCTIONS.iter().find(|(own, _)| name.eq_ignore_ascii_case(own)) {
            Some(Expr::Call(function, arguments()?))
        } else if let Some(&(_, function)) = AGGREGATES.iter().find(|(own, _)| name.eq_ignore_ascii_case(own)) {
            Some(Expr::Aggregate(function, arguments()?))
        } else {
            None
        })
    }

    fn unknown_function(&self, name: &str) -> crate::error::Error {
        let [functions, aggregates] =
            [listed(FUNCTIONS.map(|(name, _)| name)), listed(AGGREGATES.map(|(name, _)| name))];
        let remedy = format!("the aggregates are {aggregates}, and the other functions {functions}");
        self.refusal(&format!("there is no function {}", quoted(name)), &remedy)
    }
}
