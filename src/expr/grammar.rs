//! The text of a condition. Its values are in `operands` and `terms`.
//!
//! Names and values need no quotes, even with spaces, brackets or words such as `and` in them. So the parser knows the
//! columns.

use super::lexing::{after_words, enclosed, is_word_letter, unquote};
use super::operators::{joiners, symbol_operator, word_operator};
use super::tree::{Condition, Expr, Operator, Predicate};
use crate::arrays::NameIndex;
use crate::error::{Error, Result};
use crate::time::DateTime;
use crate::words::quoted;

/// Deeper ones could exhaust the stack.
const MAX_DEPTH: usize = 64;
const FORMS: &str = "write COLUMN OP VALUE with one of = != < <= > >=, COLUMN between A and B, COLUMN in (A, B), \
                     COLUMN in @FILE, COLUMN like 'A%' or COLUMN is null, and join those with and, or, not and parentheses";

/// What a parser has to know and to say.
pub struct ParseContext<'a> {
    pub columns: &'a [String],
    /// Reads the values for a column from a file.
    pub read_list: &'a dyn Fn(&str, &str) -> Result<Vec<String>>,
    pub warn: &'a dyn Fn(&str),
}

pub(super) struct KnownColumns<'a> {
    names: NameIndex<&'a str>,
    /// Of the names, the longest first.
    lengths: Vec<usize>,
}

impl<'a> KnownColumns<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let lengths = std::collections::BTreeSet::from_iter(names.iter().map(|name| name.trim().len()));
        Self { names: names.iter().map(String::as_str).collect(), lengths: lengths.into_iter().rev().collect() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.may_have(name) && self.names.find(name).is_some()
    }

    /// Whether it is short enough. Another case may take more bytes.
    fn may_have(&self, name: &str) -> bool {
        self.lengths.first().is_some_and(|longest| name.trim().len() <= 2 * longest)
    }

    /// The longest name that the text starts with.
    pub fn leading<'t>(&self, text: &'t str) -> Option<&'t str> {
        let splits = self.lengths.iter().filter_map(|&length| text.split_at_checked(length));
        let mut whole =
            splits.filter(|(name, rest)| !(name.ends_with(is_word_letter) && rest.starts_with(is_word_letter)));
        whole.find(|(name, _)| !name.is_empty() && !name.ends_with(' ') && self.has(name)).map(|(name, _)| name)
    }
}

impl Condition {
    /// All of the texts must hold.
    pub fn parse(texts: &[String], context: &ParseContext) -> Result<Self> {
        let columns = &KnownColumns::new(context.columns);
        texts.iter().map(|text| Parser::new(text, columns, context).condition()).collect::<Result<_>>().map(Self::All)
    }
}

pub(super) struct Parser<'a> {
    pub context: &'a ParseContext<'a>,
    pub columns: &'a KnownColumns<'a>,
    whole: &'a str,
    pub rest: &'a str,
    /// The parentheses that are open in `rest`, and those that enclose it.
    pub depth: usize,
    outer_depth: usize,
    /// How many have been read.
    pub predicates: usize,
    /// For the next predicate.
    pub as_value: Option<String>,
}

/// The text before an operator, taken as one name.
pub(super) struct PredicateStart<'a> {
    name: String,
    operator: (Operator, bool),
    pub is_known: bool,
    /// Whether its column could as well be the end of a value, and then another column.
    pub has_joiner: bool,
    pub rest: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, columns: &'a KnownColumns<'a>, context: &'a ParseContext<'a>) -> Self {
        Self {
            context,
            columns,
            whole: text,
            rest: text.trim(),
            depth: 0,
            outer_depth: 0,
            predicates: 0,
            as_value: None,
        }
    }

    /// For a part of its text.
    pub fn inside(&self, text: &'a str) -> Result<Self> {
        self.refuse_depth()?;
        Ok(Self {
            whole: self.whole,
            outer_depth: self.outer_depth + self.depth + 1,
            ..Self::new(text, self.columns, self.context)
        })
    }

    fn refuse_depth(&self) -> Result<()> {
        match self.outer_depth + self.depth < MAX_DEPTH {
            true => Ok(()),
            false => Err(self.refusal(&format!("its parentheses are over {MAX_DEPTH} deep"), "use fewer")),
        }
    }

    /// All that is left.
    pub fn condition(mut self) -> Result<Condition> {
        let condition = self.joined("or", false)?;
        if self.rest.is_empty() {
            Ok(condition)
        } else {
            Err(self.malformed(&format!("it goes on with {}", quoted(self.rest))))
        }
    }

    pub fn refusal(&self, problem: &str, remedy: &str) -> Error {
        Error::usage(format!("cannot read {}: {problem}; {remedy}", quoted(self.whole)))
    }

    pub fn malformed(&self, problem: &str) -> Error {
        self.refusal(problem, FORMS)
    }

    pub fn malformed_value(&self, problem: &str) -> Error {
        self.refusal(
            problem,
            "write columns, numbers, 'text' and functions, with + - * / and parentheses, and a name as in EXPR as NAME",
        )
    }

    /// Parts with `or` between them, or with `and`, which binds more tightly.
    fn joined(&mut self, word: &str, is_negated: bool) -> Result<Condition> {
        let mut parts = Vec::new();
        loop {
            parts.push(if word == "or" { self.joined("and", is_negated)? } else { self.term(is_negated)? });
            let Some(rest) = after_words(self.rest, word) else { break };
            self.rest = rest;
        }
        Ok(Condition::joining(parts, (word == "and") != is_negated))
    }

    fn term(&mut self, mut is_negated: bool) -> Result<Condition> {
        loop {
            let start = self.predicate_start(self.rest);
            let is_known = start.as_ref().is_some_and(|start| start.is_known);
            if let Some(rest) = after_words(self.rest, "not").filter(|_| !is_known) {
                is_negated = !is_negated;
                self.rest = rest;
            } else if let Some(rest) = self.rest.strip_prefix('(').filter(|_| !is_known && !starts_subject(self.rest)) {
                return self.parenthesised(rest, is_negated);
            } else {
                let as_value = self.as_value.take();
                let predicate = self.predicate(start, is_negated)?;
                self.predicates += 1;
                return Ok(Condition::Test(Predicate { as_value, ..predicate }));
            }
        }
    }

    /// `start` is how it begins if its subject is only a name.
    fn predicate(&mut self, start: Option<PredicateStart<'a>>, is_negated: bool) -> Result<Predicate> {
        let is_known = start.as_ref().is_some_and(|start| start.is_known);
        if let Some(mirrored) =
            start.as_ref().filter(|_| !is_known).map(|start| self.mirrored(start)).transpose()?.flatten()
        {
            return Ok(Predicate { is_negated: mirrored.is_negated ^ is_negated, ..mirrored });
        }
        let computed = if is_known { None } else { self.sum(self.rest, false)? };
        let computed = computed
            .and_then(|(subject, rest)| Some((subject, symbol_operator(rest).or_else(|| word_operator(rest))?)));
        // In a name that is not there, a hyphen is more likely a part of it than a sign.
        let is_name =
            |start: &PredicateStart| start.name.chars().all(|letter| is_word_letter(letter) || "-/ ".contains(letter));
        let has_column = |subject: &Expr| subject.columns().iter().all(|name| self.columns.has(name));
        let is_quoted = |subject: &Expr| matches!(subject, Expr::Text(_));
        let (subject, (operator, is_own_negated, rest)) = match (computed, start) {
            (Some((subject, operator)), start)
                if start
                    .as_ref()
                    .is_none_or(|start| !is_quoted(&subject) && (!is_name(start) || has_column(&subject))) =>
            {
                (subject, operator)
            }
            (_, Some(PredicateStart { name, operator: (operator, is_negated), rest, .. })) => {
                (Expr::Column(name), (operator, is_negated, rest))
            }
            _ => {
                let problem = unquote(self.rest).err().map(String::from);
                return Err(
                    self.malformed(&problem.unwrap_or_else(|| format!("{} has no operator", quoted(self.rest))))
                );
            }
        };
        let mut predicate = Predicate::new(subject, operator, is_own_negated ^ is_negated);
        self.complete(&mut predicate, rest).map(|()| predicate)
    }

    /// As in `2021-03-01 < time`, where the value comes first.
    fn mirrored(&mut self, start: &PredicateStart<'a>) -> Result<Option<Predicate>> {
        let is_time = DateTime::readings(start.name.as_bytes()).iter().any(Option::is_some);
        let is_value = self.rest.starts_with('\'') || is_time || start.name.parse::<f64>().is_ok_and(f64::is_finite);
        let (operator, is_negated) = match start.operator {
            _ if !is_value => return Ok(None),
            (Operator::Equals, is_negated) => (Operator::Equals, is_negated),
            (Operator::Above, is_negated) => (Operator::AtLeast, !is_negated),
            (Operator::AtLeast, is_negated) => (Operator::Above, !is_negated),
            _ => return Ok(None),
        };
        let Some((subject, rest)) = self.sum(start.rest, true)?.filter(|(subject, _)| !subject.columns().is_empty())
        else {
            return Ok(None);
        };
        self.rest = rest;
        Ok(Some(Predicate { values: vec![start.name.clone()], ..Predicate::new(subject, operator, is_negated) }))
    }

    fn parenthesised(&mut self, inside: &'a str, is_negated: bool) -> Result<Condition> {
        self.refuse_depth()?;
        self.rest = inside.trim_start();
        self.depth += 1;
        let condition = self.joined("or", is_negated)?;
        self.depth -= 1;
        self.rest = self.rest.strip_prefix(')').ok_or_else(|| self.malformed("a ( is not closed"))?.trim_start();
        Ok(condition)
    }

    /// A column that there is, or else whatever stands before the first operator.
    fn predicate_start(&self, text: &'a str) -> Option<PredicateStart<'a>> {
        let start = |name: &str, is_bare: bool, (operator, is_negated, rest)| {
            let has_joiner = is_bare && joiners(name).next().is_some();
            PredicateStart {
                name: name.into(),
                operator: (operator, is_negated),
                is_known: self.columns.has(name),
                has_joiner,
                rest,
            }
        };
        if let Some((name, rest)) = unquote(text).ok()? {
            let rest = rest.trim_start();
            match symbol_operator(rest).or_else(|| word_operator(rest)) {
                Some(operator) => return Some(start(&name, false, operator)),
                None if !rest.starts_with(['+', '-', '*', '/']) => return None,
                None => {}
            }
        }
        let mut first = None;
        for (before, (at, _)) in text.chars().zip(text.char_indices().skip(1)) {
            let symbol = symbol_operator(&text[at..]);
            let Some(operator) = symbol.or_else(|| word_operator(&text[at..]).filter(|_| before.is_whitespace()))
            else {
                continue;
            };
            let start = start(text[..at].trim(), true, operator);
            if start.is_known {
                return Some(start);
            }
            let is_too_long = !self.columns.may_have(&start.name);
            first.get_or_insert(start);
            if symbol.is_some() || is_too_long {
                break;
            }
        }
        first
    }

    /// The predicate that a text starts with, perhaps after `not` and parentheses.
    pub fn next_predicate(&self, mut text: &'a str) -> Option<PredicateStart<'a>> {
        loop {
            let start = self.predicate_start(text)?;
            match text.strip_prefix('(').or_else(|| after_words(text, "not")) {
                Some(rest) if !start.is_known => text = rest.trim_start(),
                _ => return Some(start).filter(|start| start.is_known || !start.has_joiner),
            }
        }
    }
}

/// Whether the parentheses that the text starts with enclose a value, and not a condition.
fn starts_subject(text: &str) -> bool {
    let goes_on = |rest: &str| {
        rest.starts_with(['+', '-', '*', '/']) || symbol_operator(rest).or_else(|| word_operator(rest)).is_some()
    };
    enclosed(text).is_some_and(|(_, rest)| goes_on(rest.trim_start()))
}
