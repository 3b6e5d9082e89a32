//! What follows an operator: values, lists and expressions. With no quotes, a value goes on until another predicate
//! plainly starts, and where that leaves doubt the user is shown both spellings.

use super::grammar::Parser;
use super::lexing::{after_words, unquote};
use super::operators::{after_joiner, joiners};
use super::tree::{Expr, Operand, Operator, Predicate};
use crate::error::Result;
use crate::time::DateTime;
use crate::words::quoted;

impl<'a> Parser<'a> {
    /// Reads a predicate's values.
    pub(super) fn complete(&mut self, predicate: &mut Predicate, text: &'a str) -> Result<()> {
        self.rest = text;
        match (predicate.operator, text.strip_prefix('@')) {
            (Operator::IsNull | Operator::IsNan, _) => {}
            (Operator::In, Some(path)) => {
                self.rest = path;
                let path = self.last_value(predicate)?;
                let column = predicate.subject.columns().into_iter().next().unwrap_or_default();
                predicate.values = (self.context.read_list)(&path, &column)?;
                predicate.list = Some(path);
            }
            (Operator::In, None) => {
                while let Some(rest) = self.rest.strip_prefix(if predicate.values.is_empty() { '(' } else { ',' }) {
                    self.rest = rest;
                    let value = self.value(Self::end_in_list)?;
                    if rest.trim_start().starts_with('@') {
                        self.refuse_list_as_value(&value, predicate)?;
                        self.warn_of_slips(&value, predicate);
                    }
                    predicate.values.push(value);
                }
                let rest = self.rest.strip_prefix(')').ok_or_else(|| self.malformed("its list is not closed"))?;
                self.rest = rest.trim_start();
            }
            (Operator::Between, _) => {
                let until_and = |_: &Self, text| joiners(text).next().map_or(text.len(), |(at, _)| at);
                if !self.operand(predicate, |_, rest| after_words(rest, "and").is_some())? {
                    predicate.values.push(self.value(until_and)?);
                }
                self.rest = after_words(self.rest, "and").ok_or_else(|| self.malformed("between lacks its and"))?;
                self.last_operand(predicate)?;
            }
            (Operator::Like | Operator::ILike, _) => predicate.values = vec![self.last_value(predicate)?],
            _ => self.last_operand(predicate)?,
        }
        Ok(())
    }

    /// Reads the next value if it may be an expression, which must be followed by what `is_end` accepts.
    fn operand(&mut self, predicate: &mut Predicate, is_end: impl Fn(&Self, &'a str) -> bool) -> Result<bool> {
        let parsed = self.sum(self.rest, true)?.filter(|(_, rest)| is_end(self, rest));
        let Some((expr, rest)) = parsed else { return Ok(false) };
        let text = self.rest[..self.rest.len() - rest.len()].trim();
        let is_plain = matches!(expr, Expr::Number(_) | Expr::Text(_)) && !text.starts_with('(');
        if is_plain || DateTime::readings(text.as_bytes()).iter().any(Option::is_some) {
            return Ok(false);
        }
        let is_computed =
            |expr: &Expr| matches!(expr, Expr::Call(..) | Expr::Aggregate(..) | Expr::Condition(_) | Expr::Text(_));
        let is_bare = !text.contains(['"', '`']) && !expr.has(is_computed);
        predicate.operands.push(Operand { place: predicate.values.len(), expr, is_bare });
        predicate.values.push(text.into());
        self.rest = rest;
        Ok(true)
    }

    fn last_operand(&mut self, predicate: &mut Predicate) -> Result<()> {
        let is_end = |parser: &Self, rest: &'a str| {
            let is_joined = || after_joiner(rest).is_some_and(|next| parser.next_predicate(next).is_some());
            rest.is_empty() || (parser.depth > 0 && rest.starts_with(')')) || is_joined()
        };
        if !self.operand(predicate, is_end)? {
            let value = self.last_value(predicate)?;
            predicate.values.push(value);
        }
        Ok(())
    }

    /// A quoted value, or else the text up to where `end` finds.
    fn value(&mut self, end: impl Fn(&Self, &'a str) -> usize) -> Result<String> {
        let text = self.rest.trim_start();
        if let Some((inside, rest)) = unquote(text).map_err(|problem| self.malformed(problem))? {
            self.rest = rest.trim_start();
            return Ok(inside);
        }
        let (bare, rest) = text.split_at(end(self, text));
        self.rest = rest;
        let bare = bare.trim();
        // Taken as one value, these would match nothing, in silence.
        let after_symbols = ["&&", "||", " & ", " | "].map(|symbol| bare.split_once(symbol).map(|(_, rest)| rest));
        let is_joined = after_symbols
            .iter()
            .flatten()
            .any(|rest| self.next_predicate(rest.trim_start()).is_some_and(|next| next.is_known));

        Err(match bare {
            "" => self.malformed("a value is missing"),
            _ if is_joined => {
                self.malformed("only words join conditions (a value with & or | and then a condition needs quotes)")
            }
            _ if bare.starts_with(['=', '<', '>']) || (bare.starts_with('~') && !bare.starts_with("~/")) => {
                self.malformed("an operator is unknown")
            }
            _ if bare.eq_ignore_ascii_case("null") => {
                self.refusal("null equals nothing", "use \"is null\" (the word itself needs quotes)")
            }
            _ => return Ok(bare.to_owned()),
        })
    }

    fn end_in_list(&self, text: &'a str) -> usize {
        let is_last =
            |rest: &str| rest.is_empty() || (self.depth > 0 && rest.starts_with(')')) || after_joiner(rest).is_some();
        let mut open = 0usize;
        for (at, letter) in text.char_indices() {
            match letter {
                ',' => return at,
                ')' if open == 0 && is_last(text[at + 1..].trim_start()) => return at,
                ')' => open = open.saturating_sub(1),
                _ => open += usize::from(letter == '('),
            }
        }
        text.len() - usize::from(text.ends_with(')'))
    }

    fn end_of_predicate(&self, text: &'a str) -> usize {
        let joiner =
            joiners(text).find(|(_, rest)| self.next_predicate(rest).is_some()).map_or(text.len(), |(at, _)| at);
        unopened(&text[..joiner]).next().filter(|_| self.depth > 0).unwrap_or(joiner)
    }

    /// Taken as one value, a list would match nothing, and so its negation every row.
    fn refuse_list_as_value(&self, value: &str, predicate: &Predicate) -> Result<()> {
        let is_enclosed = |open, close| value.starts_with(open) && value.ends_with(close);
        let list = match value {
            _ if !predicate.names_values() || predicate.list.is_some() => return Ok(()),
            _ if value.starts_with('@') && value.contains(['.', '/', '\\']) => value.to_owned(),
            _ if is_enclosed('(', ')') || ((is_enclosed('[', ']') || is_enclosed('{', '}')) && value.contains(',')) => {
                format!("({})", &value[1..value.len() - 1])
            }
            _ => return Ok(()),
        };
        let meant =
            format!("{} {}in {list}", predicate.subject.print(), if predicate.is_negated { "not " } else { "" });
        let remedy = format!("write {}, or put the value in quotes if it is one", quoted(&meant));
        Err(self.refusal(&format!("{} would be taken as one value", quoted(value)), &remedy))
    }

    /// Such a value is taken as it stands, but is more often a slip that matches nothing.
    fn warn_of_slips(&self, value: &str, predicate: &Predicate) {
        let starts_predicate = |rest: &str| {
            let (first, more) = rest.trim_start().split_once(' ').unwrap_or_default();
            !more.is_empty() && self.columns.has(first)
        };
        let is_excluded = predicate.is_negated && predicate.names_values() && predicate.list.is_none();
        let remedy = if is_excluded && value.starts_with('@') {
            format!("for the values in a file, write {} not in @FILE", predicate.subject.print())
        } else if is_excluded && (value.contains([',', ';']) || value.contains(" and ")) {
            format!("for several, write {} not in (A, B); for one, put it in quotes", predicate.subject.print())
        } else if value.starts_with(['‘', '“']) {
            "only straight quotes enclose a value".into()
        } else if value.ends_with(" and")
            || value.ends_with(" or")
            || unopened(value).next().is_some()
            || joiners(value).map(|(_, rest)| rest).chain(value.split(',').skip(1)).any(starts_predicate)
        {
            "if that is meant, put it in quotes".into()
        } else {
            return;
        };
        (self.context.warn)(&format!("{} is taken as one value; {remedy}", quoted(value)));
    }

    /// The value that ends a predicate, which without quotes might have been meant otherwise.
    fn last_value(&mut self, predicate: &Predicate) -> Result<String> {
        let text = self.rest.trim_start();
        let value = self.value(Self::end_of_predicate)?;
        if !matches!(unquote(text), Ok(None)) {
            return Ok(value);
        }
        let in_quotes = |value: &str| format!("'{}'", value.trim().replace('\'', "''").replace('‹', "<"));
        let next = after_joiner(self.rest).and_then(|rest| Some((rest, self.next_predicate(rest)?)));
        if let Some((rest, next)) = next.as_ref().filter(|(_, next)| !next.is_known || next.has_joiner) {
            let mut inside = joiners(rest).take_while(|(at, _)| *at < rest.len() - next.rest.len());
            let later = inside.find(|(_, rest)| self.next_predicate(rest).is_some_and(|later| later.is_known));
            if let Some((at, _)) = later.filter(|_| next.has_joiner) {
                let longer = in_quotes(&text[..text.len() - rest.len() + at]);
                let remedy = format!("write the value as {} or as {longer}", in_quotes(&value));
                return Err(self.refusal("it could be read two ways", &remedy));
            }
            // A copy of all the rest for each predicate would take square memory.
            const MAX_SHOWN: usize = 200;
            self.as_value =
                (text.len() <= MAX_SHOWN).then(|| in_quotes(&text[..unopened(text).next().unwrap_or(text.len())]));
        }
        let is_alone = self.predicates == 0 && self.depth == 0 && self.rest.is_empty();
        if !is_alone && unopened(&value).next().is_some() {
            return Err(self.malformed("a ) was never opened"));
        }
        self.refuse_list_as_value(&value, predicate)?;
        self.warn_of_slips(&value, predicate);
        let is_column = |rest| self.columns.has(after_words(rest, "not").unwrap_or(rest));
        let Some((at, rest)) =
            joiners(&value).last().filter(|(_, rest)| predicate.operator == Operator::Equals && !rest.is_empty())
        else {
            return Ok(value);
        };
        let is_choice = after_words(&value[at..], "or").is_some();
        let column = predicate.subject.print();
        let other = match is_column(rest) {
            true => format!("{column} = {value} = true"),
            false if is_choice => {
                let list = format!("{}, {rest}", value[..at].trim()).replace(" or ", ", ");
                format!("{column} {}in ({list})", if predicate.is_negated { "not " } else { "" })
            }
            false => return Ok(value),
        };
        let remedy = format!("write {} for one value, or else {}", in_quotes(&value), quoted(&other));
        if is_choice && !is_alone {
            return Err(self.refusal("it could be read two ways", &remedy));
        }
        (self.context.warn)(&format!("{} is taken as one value; {remedy}", quoted(&value)));
        Ok(value)
    }
}

/// The places of the closing parentheses that were not opened in this text.
fn unopened(text: &str) -> impl Iterator<Item = usize> {
    let mut open = 0usize;
    text.match_indices(['(', ')']).filter_map(move |(at, bracket)| {
        let is_unopened = bracket == ")" && open == 0;
        open = if bracket == "(" { open + 1 } else { open.saturating_sub(1) };
        is_unopened.then_some(at)
    })
}
