//! A file of ids: one on each line, or a table with a column of them.

use arrow_array::cast::AsArray;

use super::csv::{Header, HeaderHints, MOST_RECORD_BYTES, Role, TableReader};
use super::{find_column, text};
use crate::error::{Error, Result};
use crate::storage::Location;

/// A line that has the name of the ids' `column` is a header, as a spreadsheet would save it.
pub fn read_list(file: &Location, column: Option<&str>, encoding: Option<&str>) -> Result<Vec<String>> {
    let text = text::decode_all(&file.read()?, encoding.map(text::encoding_named).transpose()?, file)?;
    let place = |names: &[String]| find_column(names, column?);
    let recognise = |names: &[String], _: &[&[String]]| place(names).is_some();
    let hints =
        HeaderHints { delimiter: None, has_header: true, most_record_bytes: MOST_RECORD_BYTES, recognise: &recognise };
    let header = Header::find(text.as_bytes(), true, &hints).and_then(|header| Some((place(&header.names)?, header)));
    let mut ids = match header {
        Some((place, header)) if header.names.len() > 1 => table_column(&text, &header, place, file)?,
        Some((_, header)) => lines(&text[header.data_offset..]),
        None => lines(&text),
    };
    ids.retain(|id| !id.is_empty());
    if ids.is_empty() { Err(Error::input(file, "it has no ids", "put one on each line")) } else { Ok(ids) }
}

/// A comma is part of the id here, as in `Portland, OR`.
fn lines(text: &str) -> Vec<String> {
    let unquoted = |line: &str| {
        line.strip_prefix('"')
            .and_then(|line| line.strip_suffix('"'))
            .map_or(line.to_owned(), |inner| inner.replace("\"\"", "\""))
    };
    text.split(['\n', '\r', '\x1a']).map(str::trim).map(unquoted).collect()
}

fn table_column(text: &str, header: &Header, place: usize, file: &Location) -> Result<Vec<String>> {
    let reader = TableReader {
        dialect: header.dialect,
        names: &header.names,
        roles: &vec![Role::Text; header.names.len()],
        checks: &[],
        decimal_mark: b'.',
    };
    let slab = reader.read(&text.as_bytes()[header.data_offset..], 0)?;
    if let Some(mut line) = slab.malformed.into_iter().next() {
        line.remedy = "correct it".into();
        return Err(line.error(file, header.data_line));
    }
    Ok(slab.columns[place].as_string::<i32>().iter().flatten().map(|id| id.trim().to_owned()).collect())
}
