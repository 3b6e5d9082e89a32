//! A file with one id on each line.

use super::text;
use crate::error::{Error, Result};
use crate::storage::Location;

/// A first line that is the column's own name is a header, as a spreadsheet would save it.
pub fn read_list(file: &Location, column: Option<&str>, encoding: Option<&str>) -> Result<Vec<String>> {
    let text = text::decode_all(&file.read()?, encoding.map(text::encoding_named).transpose()?, file)?;
    let unquoted = |line: &str| {
        line.strip_prefix('"')
            .and_then(|line| line.strip_suffix('"'))
            .map_or(line.to_owned(), |inner| inner.replace("\"\"", "\""))
    };
    let mut ids: Vec<_> =
        text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).map(unquoted).collect();
    if ids.first().zip(column).is_some_and(|(first, column)| first.eq_ignore_ascii_case(column)) {
        ids.remove(0);
    }
    if ids.is_empty() { Err(Error::input(file, "it has no ids", "put one on each line")) } else { Ok(ids) }
}
