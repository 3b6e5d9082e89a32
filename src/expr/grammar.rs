//! The text of a condition: `COLUMN OP VALUE`, `COLUMN [not] in (A, B)`, `COLUMN is [not] null`.

use crate::error::{Error, Result};
use crate::words::quoted;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    In,
    NotIn,
    Below,
    AtMost,
    Above,
    AtLeast,
    IsNull,
    IsNotNull,
}

/// Longer spellings come before those that they start with.
const SYMBOLS: [(&str, Operator); 8] = [
    ("==", Operator::In),
    ("!=", Operator::NotIn),
    ("<>", Operator::NotIn),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("=", Operator::In),
    ("<", Operator::Below),
    (">", Operator::Above),
];
const WORDS: [(&str, Operator); 4] = [
    ("is not null", Operator::IsNotNull),
    ("is null", Operator::IsNull),
    ("not in", Operator::NotIn),
    ("in", Operator::In),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    pub column: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

impl Clause {
    pub fn parse(text: &str) -> Result<Self> {
        Self::try_parse(text.trim()).map_err(|problem| {
            Error::usage(format!(
                "cannot read the condition {}: {problem}; write COLUMN OP VALUE with one of = != < <= > >=, \
                 COLUMN in (A, B), COLUMN not in (A, B), COLUMN is null or COLUMN is not null",
                quoted(text)
            ))
        })
    }

    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::parse(text)).collect()
    }

    fn try_parse(text: &str) -> Result<Self, &'static str> {
        let (column, rest) = match unquote(text)? {
            Some(split) => split,
            None => {
                let (column, rest) = text.split_at(operator_start(text).ok_or("it has no operator")?);
                (column.trim().to_owned(), rest)
            }
        };
        let (operator, is_word, rest) = operator(rest.trim_start()).ok_or("it has no operator")?;
        let values = match (operator, is_word) {
            _ if column.is_empty() => return Err("it has no column"),
            (Operator::IsNull | Operator::IsNotNull, _) => Vec::new(),
            (_, true) => list(
                rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).ok_or("its list is not in brackets")?,
            )?,
            (_, false) => vec![value(rest, false)?.0],
        };
        Ok(Self { column, operator, values })
    }
}

fn operator_start(text: &str) -> Option<usize> {
    text.char_indices().map(|(at, _)| at).find(|&at| {
        let follows_space = text[..at].ends_with(char::is_whitespace);
        operator(&text[at..]).is_some_and(|(_, is_word, _)| follows_space || !is_word)
    })
}

/// Whether a condition is anywhere in a text that is in lower case.
fn has_operator(text: &str) -> bool {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_test = |test| words.contains(test);
    operator_start(text).is_some() || [" is null", " is not null", " between ", " like '"].into_iter().any(is_test)
}

/// The operator that the text starts with, whether it is spelled in words, and what follows it.
fn operator(text: &str) -> Option<(Operator, bool, &str)> {
    let symbol = |&(symbol, operator): &(&str, Operator)| Some((operator, false, text.strip_prefix(symbol)?.trim()));
    let words = |&(words, operator): &(&str, Operator)| {
        let after = |rest: &'_ str, word: &str| {
            rest.get(..word.len()).filter(|start| start.eq_ignore_ascii_case(word)).map(str::len)
        };
        let rest = words.split(' ').try_fold(text, |rest, word| Some(rest[after(rest, word)?..].trim_start()))?;
        (if words.ends_with("in") { rest.starts_with('(') } else { rest.is_empty() }).then_some((operator, true, rest))
    };
    SYMBOLS.iter().find_map(symbol).or_else(|| WORDS.iter().find_map(words))
}

/// If the text starts with a quote: what is inside, where a doubled quote is one, and what follows.
fn unquote(text: &str) -> Result<Option<(String, &str)>, &'static str> {
    let Some(quote) = text.chars().next().filter(|first| ['\'', '"', '`'].contains(first)) else { return Ok(None) };
    let mut inside = String::new();
    let mut rest = &text[1..];
    loop {
        let (piece, after) = rest.split_once(quote).ok_or("a quote is not closed")?;
        inside.push_str(piece);
        match after.strip_prefix(quote) {
            Some(more) => (rest, ()) = (more, inside.push(quote)),
            None => return Ok(Some((inside, after))),
        }
    }
}

/// A value, and in a list whatever follows the comma after it.
fn value(text: &str, in_list: bool) -> Result<(String, Option<&str>), &'static str> {
    const ONE_AT_A_TIME: &str = "give one condition at a time, all of which must hold, and alternatives as a list (a value with such words needs quotes)";
    let text = text.trim();
    if let Some((inside, rest)) = unquote(text)? {
        return match rest.trim_start().strip_prefix(',').filter(|_| in_list) {
            None if !rest.trim().is_empty() => Err(ONE_AT_A_TIME),
            rest => Ok((inside, rest)),
        };
    }
    let (bare, rest) =
        text.split_once(',').filter(|_| in_list).map_or((text, None), |(bare, rest)| (bare.trim(), Some(rest)));
    // Taken as one value, `a or type = b` would match nothing, in silence.
    let lower = bare.to_lowercase().replace(char::is_whitespace, " ").replace(')', ") ");
    let is_joined = |word: &&str| lower.match_indices(*word).any(|(at, _)| has_operator(&lower[at + word.len()..]));
    match bare {
        "" => Err("a value is missing"),
        _ if [" and ", " or ", " and(", " or(", "&&", "||", " & ", " | "].iter().any(is_joined) => Err(ONE_AT_A_TIME),
        _ if bare.starts_with(['=', '<', '>', '~']) => Err("its operator is unknown"),
        _ if lower == "null" => Err("null equals nothing, so use \"is null\" (the word itself needs quotes)"),
        _ => Ok((bare.to_owned(), rest)),
    }
}

fn list(text: &str) -> Result<Vec<String>, &'static str> {
    let mut values = Vec::new();
    let mut rest = Some(text);
    while let Some(text) = rest {
        let next;
        (next, rest) = value(text, true)?;
        values.push(next);
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::Operator::*;
    use super::*;

    #[test]
    fn conditions_are_read_with_or_without_quotes_and_spaces() {
        for (text, column, operator, values) in [
            ("mag>3", "mag", Above, vec!["3"]),
            (" time <= 2021-03-31 10:00+02:00 ", "time", AtMost, vec!["2021-03-31 10:00+02:00"]),
            ("type != quarry blast", "type", NotIn, vec!["quarry blast"]),
            ("name in (Lewis and Clark, R & B)", "name", In, vec!["Lewis and Clark", "R & B"]),
            ("kind = rock and roll or jazz", "kind", In, vec!["rock and roll or jazz"]),
            ("name = O'Brien", "name", In, vec!["O'Brien"]),
            ("\"a<b\" == 'it''s, = x'", "a<b", In, vec!["it's, = x"]),
            ("speed in km NOT  IN (1, '2,3' ,\"\")", "speed in km", NotIn, vec!["1", "2,3", ""]),
            ("origin in(a)", "origin", In, vec!["a"]),
            ("é IS NOT NULL", "é", IsNotNull, vec![]),
        ] {
            let values = values.into_iter().map(String::from).collect();
            assert_eq!(Clause::parse(text).unwrap(), Clause { column: column.into(), operator, values });
        }
    }

    #[test]
    fn what_would_match_nothing_in_silence_is_refused() {
        let malformed = "/mag/= 3/mag >/mag => 3/a = 'x/a in ()/a in (1,)/a in 1/a = null/a like b";
        let joined = [
            "a = x or a = y/kind = a or kind = b or kind = c/a = x AND b > 1 and c < 2",
            "a = rock and roll or (a = y)/a = x or b is null or c/a = x or b in(1, 2) or c/a = x||a = y",
            "a = x | a = y/a = x & b > 3/a = x and b between 1 and 2/a = x or b like 'y%'",
            "a = x\nor\ta = y/a in (1) or b in (2) or c in (3)/a = 'x' and b > 1/a in (1) or b in (2)",
        ];
        for text in joined.iter().chain([&malformed]).flat_map(|texts| texts.split('/')) {
            assert!(Clause::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_text_panics() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces = ["a", "é", " ", "in", "not", "is", "null", "(", ")", ",", "'", "\"", "=", "<", " or "];
        let texts =
            (0..50_000).map(|_| (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>());
        assert!(texts.filter(|text| Clause::parse(text).is_ok()).count() > 1000);
    }
}
