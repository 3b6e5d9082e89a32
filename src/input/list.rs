//! A file of ids: one on each line, or a table with a column of them.

use arrow_array::cast::AsArray;

use super::csv::{Header, MOST_RECORD_BYTES};
use super::{find_column, text};
use crate::error::{Error, Result};
use crate::expr::{Formula, ParseContext};
use crate::runtime::Runtime;
use crate::storage::Location;

/// Conditions on those columns, with the values of any `@FILE`.
pub fn parse_conditions(
    texts: &[String],
    columns: &[String],
    encoding: Option<&str>,
    runtime: &Runtime,
) -> Result<Formula> {
    let read_list = |path: &str, column: &str| read_list(&Location::new(path, runtime)?, Some(column), encoding);
    Formula::parse(
        texts,
        &ParseContext { columns, read_list: &read_list, warn: &|warning| runtime.observer.warn(warning) },
    )
}

/// A line that has the name of the ids' `column` is a header, as a spreadsheet would save it.
pub fn read_list(file: &Location, column: Option<&str>, encoding: Option<&str>) -> Result<Vec<String>> {
    let text = text::decode_all(&file.read()?, encoding.map(text::encoding_named).transpose()?, file)?;
    let place = |names: &[String]| find_column(names, column?);
    let recognise = |names: &[String], _: &[&[String]]| place(names).is_some();
    let header = Header::of_text(&text, MOST_RECORD_BYTES, &recognise);
    let mut ids = match header.and_then(|header| Some((place(&header.names)?, header))) {
        Some((place, header)) if header.names.len() > 1 => {
            let columns = header.text_columns(&text, file, "correct it")?;
            columns[place].as_string::<i32>().iter().flatten().map(|id| id.trim().to_owned()).collect()
        }
        Some((_, header)) => lines(&text[header.data_offset..]),
        None => lines(&text),
    };
    ids.retain(|id| !id.is_empty());
    if ids.is_empty() { Err(Error::input(file, "it has no ids", "put one on each line")) } else { Ok(ids) }
}

/// A comma is part of the id here, as in `Portland, OR`.
fn lines(text: &str) -> Vec<String> {
    let unquoted = |line: &str| {
        let inner = line.strip_prefix('"').and_then(|line| line.strip_suffix('"'));
        inner.map_or(line.to_owned(), |inner| inner.replace("\"\"", "\""))
    };
    text.split(['\n', '\r', '\x1a']).map(str::trim).map(unquoted).collect()
}
