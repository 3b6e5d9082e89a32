//! The text of a condition. Its values are in `terms`.
//!
//! Names and values need no quotes, even with spaces, brackets or words such as `and` in them. So the parser knows the
//! columns: a value goes on until another predicate plainly starts.

use super::lexing::{after_words, enclosed, is_word_letter, unquote, unquoted_letters, word_starts};
use super::tree::{Condition, Expr, Operand, Operator, Predicate};
use crate::arrays::NameIndex;
use crate::error::{Error, Result};
use crate::time::DateTime;
use crate::words::quoted;

/// Deeper ones could exhaust the stack.
const MAX_DEPTH: usize = 64;
const FORMS: &str = "write COLUMN OP VALUE with one of = != < <= > >=, COLUMN between A and B, COLUMN in (A, B), \
                     COLUMN in @FILE, COLUMN like 'A%' or COLUMN is null, and join those with and, or, not and parentheses";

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
const WORDS: [(&str, Operator, bool); 12] = [
    ("is not null", Operator::IsNull, true),
    ("is null", Operator::IsNull, false),
    ("is not nan", Operator::IsNan, true),
    ("is nan", Operator::IsNan, false),
    ("not in", Operator::In, true),
    ("in", Operator::In, false),
    ("not between", Operator::Between, true),
    ("between", Operator::Between, false),
    ("not like", Operator::Like, true),
    ("like", Operator::Like, false),
    ("not ilike", Operator::ILike, true),
    ("ilike", Operator::ILike, false),
];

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
    context: &'a ParseContext<'a>,
    pub columns: &'a KnownColumns<'a>,
    whole: &'a str,
    rest: &'a str,
    /// The parentheses that are open in `rest`, and those that enclose it.
    depth: usize,
    outer_depth: usize,
    /// How many have been read.
    predicates: usize,
    /// For the next predicate.
    as_value: Option<String>,
}

/// The text before an operator, taken as one name.
struct PredicateStart<'a> {
    name: String,
    operator: (Operator, bool),
    is_known: bool,
    /// Whether its column could as well be the end of a value, and then another column.
    has_joiner: bool,
    rest: &'a str,
}

/// Whether it has an operator outside all parentheses and quotes.
pub(super) fn is_condition(text: &str) -> bool {
    let is_operator = |(at, letter, depth): (usize, char, isize)| {
        let is_word = || {
            word_operator(&text[at..]).is_some() || after_joiner(&text[at..]).is_some_and(|rest| rest.starts_with('('))
        };
        depth == 0 && ("=<>".contains(letter) || (letter.is_whitespace() && is_word()))
    };
    after_words(text, "not").is_some_and(|rest| rest.starts_with('(')) || unquoted_letters(text).any(is_operator)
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

    fn malformed(&self, problem: &str) -> Error {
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
    fn next_predicate(&self, mut text: &'a str) -> Option<PredicateStart<'a>> {
        loop {
            let start = self.predicate_start(text)?;
            match text.strip_prefix('(').or_else(|| after_words(text, "not")) {
                Some(rest) if !start.is_known => text = rest.trim_start(),
                _ => return Some(start).filter(|start| start.is_known || !start.has_joiner),
            }
        }
    }

    /// Reads a predicate's values.
    fn complete(&mut self, predicate: &mut Predicate, text: &'a str) -> Result<()> {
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

/// Whether the parentheses that the text starts with enclose a value, and not a condition.
fn starts_subject(text: &str) -> bool {
    let goes_on = |rest: &str| {
        rest.starts_with(['+', '-', '*', '/']) || symbol_operator(rest).or_else(|| word_operator(rest)).is_some()
    };
    enclosed(text).is_some_and(|(_, rest)| goes_on(rest.trim_start()))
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
            Operator::Like | Operator::ILike => {
                rest.starts_with(['\'', '"']) || rest.split(' ').next()?.contains(['%', '_'])
            }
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
