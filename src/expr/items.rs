//! The lists that say what a result has: its columns with their names, and its order.

use super::grammar::{KnownColumns, ParseContext, Parser};
use super::lexing::{after_words, enclosed, split_at_commas, unquote, unquoted_letters};
use super::tree::{AGGREGATES, Expr, Function, Item, OrderBy, name_in};
use crate::error::Result;

/// Each text may have several, parted by commas.
fn parse_each<T>(
    texts: &[String],
    context: &ParseContext,
    parse: impl for<'a> Fn(&Parser<'a>, &'a str) -> Result<T>,
) -> Result<Vec<T>> {
    let columns = &KnownColumns::new(context.columns);
    let parts =
        texts.iter().flat_map(|text| if columns.has(text) { vec![text.as_str()] } else { split_at_commas(text) });
    parts.map(|text| parse(&Parser::new(text, columns, context), text)).collect()
}

/// What stands before a last `as`, and the name after it.
fn split_alias(text: &str) -> Option<(&str, String)> {
    let spaces = unquoted_letters(text).filter(|&(_, letter, depth)| letter.is_whitespace() && depth == 0);
    let (at, name) = spaces.filter_map(|(at, ..)| Some((at, after_words(&text[at..], "as")?))).last()?;
    let name = match unquote(name) {
        Ok(Some((inside, ""))) => inside,
        _ => name.to_owned(),
    };
    (!name.is_empty()).then_some((text[..at].trim(), name))
}

impl Item {
    pub fn parse(texts: &[String], context: &ParseContext) -> Result<Vec<Self>> {
        parse_each(texts, context, |parser, whole| {
            let (text, alias) = split_alias(whole).filter(|_| !parser.columns.has(whole)).unzip();
            let text = text.unwrap_or(whole).trim();
            let expr = parser.expression(text)?;
            let text = match &expr {
                Expr::Column(name) => name.clone(),
                Expr::Aggregate(function, arguments) => {
                    let inside = text.find('(').and_then(|at| enclosed(&text[at..])).map_or("", |(inside, _)| inside);
                    let typed = arguments.first().and_then(Expr::named_column).unwrap_or(split_at_commas(inside)[0]);
                    format!("{}_{typed}", name_in(&AGGREGATES, *function))
                }
                _ => text.to_owned(),
            };
            Ok(Self { expr, alias, text })
        })
    }
}

impl Expr {
    /// The column after which an aggregate of it is named.
    pub(super) fn named_column(&self) -> Option<&str> {
        match self {
            Self::Call(Function::Number, arguments) => arguments.first()?.as_column(),
            _ => self.as_column(),
        }
    }
}

impl OrderBy {
    pub fn parse(texts: &[String], context: &ParseContext) -> Result<Vec<Self>> {
        parse_each(texts, context, |parser, whole| {
            let (text, descending) = match whole.trim().rsplit_once([' ', ':']).filter(|_| !parser.columns.has(whole)) {
                Some((text, word)) if word.eq_ignore_ascii_case("desc") => (text, true),
                Some((text, word)) if word.eq_ignore_ascii_case("asc") => (text, false),
                _ => (whole, false),
            };
            Ok(Self { expr: parser.expression(text)?, descending })
        })
    }
}
