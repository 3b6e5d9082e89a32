//! A file of ids: one on each line, or a table with a column of them.

use arrow_array::cast::AsArray;

use super::csv::{Header, MOST_RECORD_BYTES};
use super::{find_column, text};
use crate::error::{Error, Result};
use crate::expr::{Clause, Formula, ParseContext};
use crate::runtime::Runtime;
use crate::storage::{Location, has_secrets, without_secrets};
use crate::words::quoted;

/// Conditions on those columns, with the values of any `@FILE`.
pub fn parse_conditions(
    texts: &[String],
    columns: &[String],
    encoding: Option<&str>,
    runtime: &Runtime,
) -> Result<Formula> {
    let read_list = |path: &str, column: &str| {
        // A shell does not look for a tilde after the @.
        let at_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        read_values(&Location::new(at_home.unwrap_or(path.into()), runtime)?, column, encoding, runtime)
    };
    let warn = &|warning: &str| runtime.observer.warn(warning);
    let formula = Formula::parse(texts, &ParseContext { columns, read_list: &read_list, warn })?;
    match texts.iter().any(|text| has_secrets(text)) {
        true => formula
            .try_map(&mut |clause| Ok(Clause { list: clause.list.as_deref().map(without_secrets), ..clause.clone() })),
        false => Ok(formula),
    }
}

/// For a condition, where a list that is misread would let every row through `not in`.
fn read_values(file: &Location, column: &str, encoding: Option<&str>, runtime: &Runtime) -> Result<Vec<String>> {
    let text = decoded(file, encoding)?;
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_parted = |line: &str| {
        let is_one_field =
            line.starts_with('"') && line.ends_with('"') && line[1..].replace("\"\"", "").matches('"').count() == 1;
        line.starts_with(['[', '{', '\'']) || (line.replace(", ", "").contains([',', ';', '\t']) && !is_one_field)
    };
    let (values, has_header) = values_in(&text, Some(column), file)?;
    if let Some(first) = lines().next().filter(|_| !has_header && lines().all(is_parted)) {
        let problem = format!("it starts with {}, and has no column {}", quoted(first), quoted(column));
        let remedy = "give its column that name, or put one value on each line, in double quotes if it has a comma";
        return Err(Error::input(file, problem, remedy));
    } else if values.is_empty() {
        runtime.observer.warn(&format!("{file} has no values"));
    }
    Ok(values)
}

pub fn read_list(file: &Location, column: Option<&str>, encoding: Option<&str>) -> Result<Vec<String>> {
    let (ids, _) = values_in(&decoded(file, encoding)?, column, file)?;
    if ids.is_empty() { Err(Error::input(file, "it has no ids", "put one on each line")) } else { Ok(ids) }
}

fn decoded(file: &Location, encoding: Option<&str>) -> Result<String> {
    text::decode_all(&file.read()?, encoding.map(text::encoding_named).transpose()?, file)
}

/// Also whether there is a header: a line that has the name of the `column`, as a spreadsheet would save it.
fn values_in(text: &str, column: Option<&str>, file: &Location) -> Result<(Vec<String>, bool)> {
    let place = |names: &[String]| find_column(names, column?);
    let recognise = |names: &[String], _: &[&[String]]| place(names).is_some();
    let header = Header::of_text(text, MOST_RECORD_BYTES, &recognise);
    let header = header.and_then(|header| Some((place(&header.names)?, header)));
    let has_header = header.is_some();
    let mut ids = match header {
        Some((place, header)) if header.names.len() > 1 => {
            super::limits::refuse_many_columns(header.names.len(), file)?;
            let columns = header.text_columns(text, file, "correct it")?;
            columns[place].as_string::<i32>().iter().flatten().map(|id| id.trim().to_owned()).collect()
        }
        Some((_, header)) => lines(&text[header.data_offset..]),
        None => lines(text),
    };
    ids.retain(|id| !id.is_empty());
    Ok((ids, has_header))
}

/// A comma is part of the id here, as in `Portland, OR`.
fn lines(text: &str) -> Vec<String> {
    let unquoted = |line: &str| {
        let inner = line.strip_prefix('"').and_then(|line| line.strip_suffix('"'));
        inner.map_or(line.to_owned(), |inner| inner.replace("\"\"", "\""))
    };
    text.split(['\n', '\r', '\x1a']).map(str::trim).map(unquoted).collect()
}
