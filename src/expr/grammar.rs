//! The text of a condition.
//!
//! Names and values need no quotes, even with spaces, brackets or words such as `and` in them. So the parser knows the
//! columns: a value goes on until another clause plainly starts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::HashedIds;
use super::lexing::{after_words, split_call, unquote, word_starts};
use super::logic::Logic;
use crate::columnar::find_column;
use crate::error::{Error, Result};
use crate::words::quoted;

/// Deeper ones could exhaust the stack.
const MOST_DEPTH: usize = 64;
const FORMS: &str = "write COLUMN OP VALUE with one of = != < <= > >=, COLUMN between A and B, COLUMN in (A, B), \
                     COLUMN in @FILE or COLUMN is null, and join those with and, or, not and parentheses";

/// The others are these, negated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    Equals,
    In,
    Above,
    AtLeast,
    Between,
    IsNull,
    IsNan,
}

/// Each with whether it is negated. Longer spellings come before those that they start with.
const SYMBOLS: [(&str, Operator, bool); 8] = [
    ("==", Operator::Equals, false),
    ("!=", Operator::Equals, true),
    ("<>", Operator::Equals, true),
    ("<=", Operator::Above, true),
    (">=", Operator::AtLeast, false),
    ("=", Operator::Equals, false),
    ("<", Operator::AtLeast, true),
    (">", Operator::Above, false),
];
const WORDS: [(&str, Operator, bool); 8] = [
    ("is not null", Operator::IsNull, true),
    ("is null", Operator::IsNull, false),
    ("is not nan", Operator::IsNan, true),
    ("is nan", Operator::IsNan, false),
    ("not in", Operator::In, true),
    ("in", Operator::In, false),
    ("not between", Operator::Between, true),
    ("between", Operator::Between, false),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clause {
    pub column: String,
    /// Whether the column is to be read as numbers.
    pub is_number: bool,
    /// Whether it is meant to be compared letter by letter, even with a number or a date.
    pub is_text: bool,
    pub operator: Operator,
    pub is_negated: bool,
    pub values: Vec<String>,
    /// The file that the values are from.
    pub list: Option<String>,
    /// In place of `values`.
    #[serde(skip)]
    pub hashed: Option<Arc<HashedIds>>,
    /// How to write it if it was meant as the rest of the value before it.
    pub as_value: Option<String>,
}

impl Clause {
    pub fn of_ids(column: &str, ids: HashedIds) -> Self {
        Self { hashed: Some(ids.into()), ..Self::new(column, Operator::In, false) }
    }

    fn new(column: &str, operator: Operator, is_negated: bool) -> Self {
        let (column, values) = (column.into(), Vec::new());
        Self {
            column,
            is_number: false,
            is_text: false,
            operator,
            is_negated,
            values,
            list: None,
            hashed: None,
            as_value: None,
        }
    }

    /// Whether it tests for, or against, the very values that it names.
    pub fn names_values(&self) -> bool {
        matches!(self.operator, Operator::Equals | Operator::In) && !self.is_number
    }
}

pub type Formula = Logic<Clause>;

/// What a parser has to know and to say.
pub struct ParseContext<'a> {
    pub columns: &'a [String],
    /// Reads the values for a column from a file.
    pub read_list: &'a dyn Fn(&str, &str) -> Result<Vec<String>>,
    pub warn: &'a dyn Fn(&str),
}

impl Formula {
    /// All of the texts must hold.
    pub fn parse(texts: &[String], context: &ParseContext) -> Result<Self> {
        let parse = |text: &String| {
            let mut parser = Parser { context, whole: text, rest: text.trim(), depth: 0, clauses: 0, as_value: None };
            let formula = parser.joined("or", false)?;
            match parser.rest.is_empty() {
                true => Ok(formula),
                false => Err(parser.malformed(&format!("it goes on with {}", quoted(parser.rest)))),
            }
        };
        texts.iter().map(parse).collect::<Result<_>>().map(Self::All)
    }

    pub fn warnings_of_empty_lists(&self) -> Vec<String> {
        let empty = self.tests().into_iter().filter(|clause| clause.values.is_empty());
        empty.filter_map(|clause| Some(format!("{} has no values", clause.list.as_ref()?))).collect()
    }

    pub fn columns(&self) -> Vec<String> {
        self.tests().iter().map(|clause| clause.column.clone()).collect()
    }
}

struct Parser<'a> {
    context: &'a ParseContext<'a>,
    whole: &'a str,
    rest: &'a str,
    /// The parentheses that are open.
    depth: usize,
    /// How many have been read.
    clauses: usize,
    /// For the next clause.
    as_value: Option<String>,
}

/// A clause with no values yet.
struct ClauseStart<'a> {
    clause: Clause,
    is_known: bool,
    /// Whether its column could as well be the end of a value, and then another column.
    has_joiner: bool,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn refusal(&self, problem: &str, remedy: &str) -> Error {
        Error::usage(format!("cannot read the condition {}: {problem}; {remedy}", quoted(self.whole)))
    }

    fn malformed(&self, problem: &str) -> Error {
        self.refusal(problem, FORMS)
    }

    /// Parts with `or` between them, or with `and`, which binds more tightly.
    fn joined(&mut self, word: &str, is_negated: bool) -> Result<Formula> {
        let mut parts = Vec::new();
        loop {
            parts.push(if word == "or" { self.joined("and", is_negated)? } else { self.term(is_negated)? });
            let Some(rest) = after_words(self.rest, word) else { break };
            self.rest = rest;
        }
        Ok(match (parts.len(), (word == "and") != is_negated) {
            (1, _) => parts.remove(0),
            (_, true) => Logic::All(parts),
            (_, false) => Logic::Any(parts),
        })
    }

    fn term(&mut self, mut is_negated: bool) -> Result<Formula> {
        loop {
            let start = self.clause_start(self.rest);
            let is_known = start.as_ref().is_some_and(|start| start.is_known);
            if let Some(rest) = after_words(self.rest, "not").filter(|_| !is_known) {
                is_negated = !is_negated;
                self.rest = rest;
            } else if let Some(rest) = self.rest.strip_prefix('(').filter(|_| !is_known) {
                return self.parenthesised(rest, is_negated);
            } else {
                let problem = unquote(self.rest).err().map(String::from);
                let problem = || problem.unwrap_or_else(|| format!("{} has no operator", quoted(self.rest)));
                let ClauseStart { mut clause, rest, .. } = start.ok_or_else(|| self.malformed(&problem()))?;
                clause.as_value = self.as_value.take();
                clause.is_negated ^= is_negated;
                self.complete(&mut clause, rest)?;
                self.clauses += 1;
                return Ok(Logic::Test(clause));
            }
        }
    }

    fn parenthesised(&mut self, inside: &'a str, is_negated: bool) -> Result<Formula> {
        if self.depth == MOST_DEPTH {
            return Err(self.refusal(&format!("its parentheses are over {MOST_DEPTH} deep"), "use fewer"));
        }
        self.rest = inside.trim_start();
        self.depth += 1;
        let formula = self.joined("or", is_negated)?;
        self.depth -= 1;
        self.rest = self.rest.strip_prefix(')').ok_or_else(|| self.malformed("a ( is not closed"))?.trim_start();
        Ok(formula)
    }

    /// A column that there is, or else whatever stands before the first operator.
    fn clause_start(&self, text: &'a str) -> Option<ClauseStart<'a>> {
        let is_known = |name: &str| find_column(self.context.columns, name).is_some();
        let start = |name: &str, is_bare: bool, (operator, is_negated, rest)| {
            let call = split_call(name).filter(|_| is_bare && !is_known(name));
            let call = call.filter(|(function, _)| ["number", "text"].contains(&function.as_str()));
            let (function, column) = call.unwrap_or((String::new(), name));
            let is_known = is_known(column);
            let has_joiner = is_bare && joiners(name).next().is_some();
            let (is_number, is_text) = (function == "number", function == "text");
            let clause = Clause { is_number, is_text, ..Clause::new(column, operator, is_negated) };
            ClauseStart { clause, is_known, has_joiner, rest }
        };
        if let Some((name, rest)) = unquote(text).ok()? {
            let rest = rest.trim_start();
            return Some(start(&name, false, symbol_operator(rest).or_else(|| word_operator(rest))?));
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
            first.get_or_insert(start);
            if symbol.is_some() {
                break;
            }
        }
        first
    }

    /// The clause that a text starts with, perhaps after `not` and parentheses.
    fn next_clause(&self, mut text: &'a str) -> Option<ClauseStart<'a>> {
        loop {
            let start = self.clause_start(text)?;
            match text.strip_prefix('(').or_else(|| after_words(text, "not")) {
                Some(rest) if !start.is_known => text = rest.trim_start(),
                _ => return Some(start).filter(|start| start.is_known || !start.has_joiner),
            }
        }
    }

    /// Reads a clause's values.
    fn complete(&mut self, clause: &mut Clause, text: &'a str) -> Result<()> {
        self.rest = text;
        match (clause.operator, text.strip_prefix('@')) {
            (Operator::IsNull | Operator::IsNan, _) => {}
            (Operator::In, Some(path)) => {
                self.rest = path;
                let path = self.last_value(clause)?;
                clause.values = (self.context.read_list)(&path, &clause.column)?;
                clause.list = Some(path);
            }
            (Operator::In, None) => {
                while let Some(rest) = self.rest.strip_prefix(if clause.values.is_empty() { '(' } else { ',' }) {
                    self.rest = rest;
                    let value = self.value(Self::end_in_list)?;
                    if rest.trim_start().starts_with('@') {
                        self.refuse_list_as_value(&value, clause)?;
                        self.warn_of_slips(&value, clause);
                    }
                    clause.values.push(value);
                }
                let rest = self.rest.strip_prefix(')').ok_or_else(|| self.malformed("its list is not closed"))?;
                self.rest = rest.trim_start();
            }
            (Operator::Between, _) => {
                let until_and = |_: &Self, text| joiners(text).next().map_or(text.len(), |(at, _)| at);
                let low = self.value(until_and)?;
                self.rest = after_words(self.rest, "and").ok_or_else(|| self.malformed("between lacks its and"))?;
                clause.values = vec![low, self.last_value(clause)?];
            }
            _ => clause.values = vec![self.last_value(clause)?],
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
            .any(|rest| self.next_clause(rest.trim_start()).is_some_and(|next| next.is_known));
        let is_like = joiners(bare).any(|(_, rest)| rest.to_lowercase().contains(" like '"));
        Err(match bare {
            "" => self.malformed("a value is missing"),
            _ if is_joined => {
                self.malformed("only words join clauses (a value with & or | and then a condition needs quotes)")
            }
            _ if is_like || bare.starts_with(['=', '<', '>']) || (bare.starts_with('~') && !bare.starts_with("~/")) => {
                self.malformed("an operator is unknown")
            }
            _ if bare.eq_ignore_ascii_case("null") => {
                self.refusal("null equals nothing", "use \"is null\" (the word itself needs quotes)")
            }
            _ => return Ok(bare.to_owned()),
        })
    }

    fn end_in_list(&self, text: &'a str) -> usize {
        let item = text.find(',').map_or(text, |comma| &text[..comma]);
        let is_end = |&at: &usize| {
            let rest = text[at + 1..].trim_start();
            rest.is_empty() || (self.depth > 0 && rest.starts_with(')')) || after_joiner(rest).is_some()
        };
        unopened(item).find(is_end).unwrap_or(item.len() - usize::from(item == text && text.ends_with(')')))
    }

    fn end_of_clause(&self, text: &'a str) -> usize {
        let joiner = joiners(text).find(|(_, rest)| self.next_clause(rest).is_some()).map_or(text.len(), |(at, _)| at);
        unopened(&text[..joiner]).next().filter(|_| self.depth > 0).unwrap_or(joiner)
    }

    /// Taken as one value, a list would match nothing, and so its negation every row.
    fn refuse_list_as_value(&self, value: &str, clause: &Clause) -> Result<()> {
        let is_enclosed = |open, close| value.starts_with(open) && value.ends_with(close);
        let list = match value {
            _ if !clause.names_values() || clause.list.is_some() => return Ok(()),
            _ if value.starts_with('@') && value.contains(['.', '/', '\\']) => value.to_owned(),
            _ if is_enclosed('(', ')') || ((is_enclosed('[', ']') || is_enclosed('{', '}')) && value.contains(',')) => {
                format!("({})", &value[1..value.len() - 1])
            }
            _ => return Ok(()),
        };
        let meant = format!("{} {}in {list}", clause.column, if clause.is_negated { "not " } else { "" });
        let remedy = format!("write {}, or put the value in quotes if it is one", quoted(&meant));
        Err(self.refusal(&format!("{} would be taken as one value", quoted(value)), &remedy))
    }

    /// Such a value is taken as it stands, as it always was, but is more often a slip that matches nothing.
    fn warn_of_slips(&self, value: &str, clause: &Clause) {
        let starts_clause = |rest: &str| {
            let (first, more) = rest.trim_start().split_once(' ').unwrap_or_default();
            !more.is_empty() && find_column(self.context.columns, first).is_some()
        };
        let is_excluded = clause.is_negated && clause.names_values() && clause.list.is_none();
        let remedy = if is_excluded && value.starts_with('@') {
            format!("for the values in a file, write {} not in @FILE", clause.column)
        } else if is_excluded && (value.contains([',', ';']) || value.contains(" and ")) {
            format!("for several, write {} not in (A, B); for one, put it in quotes", clause.column)
        } else if value.starts_with(['‘', '“']) {
            "only straight quotes enclose a value".into()
        } else if value.ends_with(" and")
            || value.ends_with(" or")
            || unopened(value).next().is_some()
            || joiners(value).map(|(_, rest)| rest).chain(value.split(',').skip(1)).any(starts_clause)
        {
            "if that is meant, put it in quotes".into()
        } else {
            return;
        };
        (self.context.warn)(&format!("{} is taken as one value; {remedy}", quoted(value)));
    }

    /// The value that ends a clause, which without quotes might have been meant otherwise.
    fn last_value(&mut self, clause: &Clause) -> Result<String> {
        let text = self.rest.trim_start();
        let value = self.value(Self::end_of_clause)?;
        if !matches!(unquote(text), Ok(None)) {
            return Ok(value);
        }
        let in_quotes = |value: &str| format!("'{}'", value.trim().replace('\'', "''").replace('‹', "<"));
        let next = after_joiner(self.rest).and_then(|rest| Some((rest, self.next_clause(rest)?)));
        if let Some((rest, next)) = &next {
            let later = joiners(rest).find(|(_, rest)| self.next_clause(rest).is_some_and(|later| later.is_known));
            if let Some((at, _)) = later.filter(|(at, _)| next.has_joiner && *at < rest.len() - next.rest.len()) {
                let longer = in_quotes(&text[..text.len() - rest.len() + at]);
                let remedy = format!("write the value as {} or as {longer}", in_quotes(&value));
                return Err(self.refusal("it could be read two ways", &remedy));
            }
            self.as_value = Some(in_quotes(&text[..unopened(text).next().unwrap_or(text.len())]));
        }
        let is_alone = self.clauses == 0 && self.depth == 0 && self.rest.is_empty();
        if !is_alone && unopened(&value).next().is_some() {
            return Err(self.malformed("a ) was never opened"));
        }
        self.refuse_list_as_value(&value, clause)?;
        self.warn_of_slips(&value, clause);
        let is_column = |rest| find_column(self.context.columns, after_words(rest, "not").unwrap_or(rest)).is_some();
        let Some((at, rest)) =
            joiners(&value).last().filter(|(_, rest)| clause.operator == Operator::Equals && !rest.is_empty())
        else {
            return Ok(value);
        };
        let is_choice = after_words(&value[at..], "or").is_some();
        let column = &clause.column;
        let other = match is_column(rest) {
            true => format!("{column} = {value} = true"),
            false if is_choice => {
                let list = format!("{}, {rest}", value[..at].trim()).replace(" or ", ", ");
                format!("{column} {}in ({list})", if clause.is_negated { "not " } else { "" })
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

fn symbol_operator(text: &str) -> Option<(Operator, bool, &str)> {
    SYMBOLS.iter().find_map(|&(symbol, operator, not)| Some((operator, not, text.strip_prefix(symbol)?.trim_start())))
}

/// The operator that the text starts with, if what follows fits it.
fn word_operator(text: &str) -> Option<(Operator, bool, &str)> {
    WORDS.iter().find_map(|&(words, operator, is_negated)| {
        let rest = after_words(text, words)?;
        let fits = match operator {
            Operator::In => rest.starts_with(['(', '@']),
            Operator::Between => word_starts(rest).any(|at| after_words(&rest[at..], "and").is_some()),
            _ => rest.is_empty() || rest.starts_with(')') || after_joiner(rest).is_some(),
        };
        fits.then_some((operator, is_negated, rest))
    })
}

fn after_joiner(text: &str) -> Option<&str> {
    after_words(text, "and").or_else(|| after_words(text, "or"))
}

/// Where each `and` and `or` starts, and what follows it.
fn joiners(text: &str) -> impl Iterator<Item = (usize, &str)> {
    word_starts(text).filter_map(|at| Some((at, after_joiner(&text[at..])?)))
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
