//! The operators of a condition, and the words that join its predicates.

use super::lexing::{after_words, unquoted_letters, word_starts};
use super::tree::Operator;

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

/// Whether it has an operator outside all parentheses and quotes.
pub fn is_condition(text: &str) -> bool {
    let is_operator = |(at, letter, depth): (usize, char, isize)| {
        let is_word = || {
            word_operator(&text[at..]).is_some() || after_joiner(&text[at..]).is_some_and(|rest| rest.starts_with('('))
        };
        depth == 0 && ("=<>".contains(letter) || (letter.is_whitespace() && is_word()))
    };
    after_words(text, "not").is_some_and(|rest| rest.starts_with('(')) || unquoted_letters(text).any(is_operator)
}

pub fn symbol_operator(text: &str) -> Option<(Operator, bool, &str)> {
    SYMBOLS.iter().find_map(|&(symbol, operator, not)| Some((operator, not, text.strip_prefix(symbol)?.trim_start())))
}

/// The operator that the text starts with, if what follows fits it.
pub fn word_operator(text: &str) -> Option<(Operator, bool, &str)> {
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

pub fn after_joiner(text: &str) -> Option<&str> {
    after_words(text, "and").or_else(|| after_words(text, "or"))
}

/// Where each `and` and `or` starts, and what follows it.
pub fn joiners(text: &str) -> impl Iterator<Item = (usize, &str)> {
    word_starts(text).filter_map(|at| Some((at, after_joiner(&text[at..])?)))
}
