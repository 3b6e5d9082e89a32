//! A file of ids: one on each line, or a table with a column of them. It may be compressed, or Parquet.
//!
//! An id that is lost here stays in a store that it was to leave, so what cannot be read for sure is refused.

use std::io::Read;

use arrow_array::cast::AsArray;

use super::csv::{Header, MAX_RECORD_BYTES};
use super::file::{InputFile, ZIP_MAGIC};
use super::parquet::{self, ParquetInput};
use super::{find_column, names, require_column, text};
use crate::arrays::is_uuid;
use crate::error::{Error, Place, Result};
use crate::roles::id_texts;
use crate::runtime::Runtime;
use crate::storage::{Location, is_hidden};
use crate::words::{counted, quoted};

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// For a condition on that column.
pub fn read_values(
    path: &str,
    column: &str,
    encoding: Option<&str>,
    warn: &dyn Fn(&str),
    runtime: &Runtime,
) -> Result<Vec<String>> {
    // A shell does not look for a tilde after the @.
    let at_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let file = &Location::new(at_home.unwrap_or(path.into()), runtime)?;
    let mut has_warned = false;
    let mut check_line = |line: &str| {
        let is_code = line.starts_with(['[', '{']) || (line.starts_with('\'') && line.ends_with('\''));
        if is_code || (line.contains(DELIMITERS) && line.replace(", ", "").contains(DELIMITERS)) {
            let problem = format!("{} is no one value, and the file has no column {}", quoted(line), quoted(column));
            let remedy = "give its column that name, or put one value on each line, in double quotes if it has a comma";
            return Err(Error::input(file, problem, remedy));
        } else if (line.contains(',')
            || line.contains(" #")
            || line.split_once(' ').is_some_and(|(first, _)| is_uuid(first)))
            && !std::mem::replace(&mut has_warned, true)
        {
            warn(&format!("{file}: {} is taken as one value; if that is meant, put it in double quotes", quoted(line)));
        }
        Ok(())
    };
    ListFile { file, column: Some(column), encoding, runtime }.read(&mut check_line)
}

/// For the ids of polygons, where a comma is part of the id, as in `Portland, OR`.
pub fn read_list(
    file: &Location,
    column: Option<&str>,
    encoding: Option<&str>,
    runtime: &Runtime,
) -> Result<Vec<String>> {
    let ids = ListFile { file, column, encoding, runtime }.read(&mut |_| Ok(()))?;
    if ids.is_empty() { Err(Error::input(file, "it has no ids", "put one on each line")) } else { Ok(ids) }
}

struct ListFile<'a> {
    file: &'a Location,
    column: Option<&'a str>,
    encoding: Option<&'a str>,
    runtime: &'a Runtime,
}

/// Is given each line that is to be one value, and has no quotes to say so.
type CheckLine<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

impl ListFile<'_> {
    fn read(&self, check_line: CheckLine) -> Result<Vec<String>> {
        let bytes = self.unpacked()?;
        let mut values = if bytes.starts_with(parquet::MAGIC) {
            self.parquet_values(&bytes)?
        } else {
            let text = text::decode_all(&bytes, self.encoding.map(text::encoding_named).transpose()?, self.file)?;
            if text.contains('\0') {
                let remedy = "unpack it if it is a tar archive; if it is UTF-16 text, give ‹encoding=utf-16le›";
                return Err(Error::input(self.file, "it is not text", remedy));
            }
            // Files that were joined have a byte order mark where each begins, and perhaps no line break.
            let text = text.replace("\n\u{feff}", "\n").replace("\r\n", "\n").replace(['\u{feff}', '\r', '\x1a'], "\n");
            self.text_values(&text, check_line)?
        };
        values.retain(|value| !value.is_empty());
        Ok(values)
    }

    fn unpacked(&self) -> Result<Vec<u8>> {
        let read = |stream| {
            let mut bytes = Vec::new();
            let read = text::decompressed(stream).and_then(|mut stream| stream.read_to_end(&mut bytes));
            read.map(|_| bytes).map_err(text::read_failed(self.file))
        };
        let bytes = read(self.file.stream(0)?)?;
        if !bytes.starts_with(ZIP_MAGIC) {
            return Ok(bytes);
        }
        let mut members = InputFile::copy_of(self.file, &bytes[..], self.runtime)?.zip_members()?;
        members.retain(|member| !is_hidden(&member.location.name()));
        let [only] = &members[..] else {
            return Err(Error::input(
                self.file,
                "it is a workbook, or an archive of several files",
                "save the list as CSV",
            ));
        };
        read(only.stream(0)?)
    }

    fn parquet_values(&self, bytes: &[u8]) -> Result<Vec<String>> {
        let copy = InputFile::copy_of(self.file, bytes, self.runtime)?;
        let input = ParquetInput::open(copy.reader()?)?;
        let place = match names(input.schema()) {
            names if names.len() == 1 => 0,
            names => require_column(&names, self.column.unwrap_or_default(), "the list", self.file)?,
        };
        let mut values = Vec::new();
        for batch in input.batches(Vec::from_iter(0..input.row_groups().len()), &[place], None, 1 << 16)? {
            let column = batch?.column(0).clone();
            let ids =
                id_texts(&column).filter(|ids| arrow_array::Array::null_count(ids) == column.logical_null_count());
            let problem = || format!("its column is {}, which cannot be an id", column.data_type());
            let ids = ids.ok_or_else(|| Error::input(self.file, problem(), "save the ids as text or integers"))?;
            values.extend(ids.iter().flatten().map(String::from));
        }
        Ok(values)
    }

    fn is_name(&self, cell: &str) -> bool {
        self.column.is_some_and(|column| cell.eq_ignore_ascii_case(column.trim()) || cell == column)
    }

    fn text_values(&self, text: &str, check_line: CheckLine) -> Result<Vec<String>> {
        let place = |names: &[String]| find_column(names, self.column?);
        let is_table =
            |names: &[String]| names.iter().filter(|name| !name.is_empty()).count() > 1 || place(names) > Some(0);
        let header = Header::of_text(text, MAX_RECORD_BYTES, &|names, _| place(names).is_some());
        let (above, below) = match header.and_then(|header| Some((place(&header.names)?, header))) {
            Some((place, header)) if is_table(&header.names) => self.table_values(text, &header, place)?,
            _ => self.line_values(text, check_line)?,
        };
        // After a `sort` the header stands among the ids, so only what is unlike them is a title.
        let keys = || above.iter().map(String::as_str).chain(self.column).chain(below.iter().map(String::as_str));
        let is_sorted = || keys().is_sorted() || keys().map(str::to_lowercase).is_sorted();
        let is_number = |value: &String| value.parse::<f64>().is_ok();
        let has_space = |value: &String| value.contains(' ');
        if above.is_empty() || below.is_empty() || is_sorted() {
            return Ok([above, below].concat());
        }
        let (are_numbers, are_words) = (below.iter().all(is_number), !below.iter().any(has_space));
        let is_title =
            |line: &String| (are_numbers && !line.contains(char::is_numeric)) || (are_words && has_space(line));
        let (titles, ids): (Vec<_>, Vec<_>) = above.into_iter().partition(is_title);
        if let Some(first) = titles.first() {
            let lines = counted(titles.len() as u64, "line");
            self.runtime.observer.note(&format!(
                "{}: passing over {lines} above the header, from {}",
                self.file,
                quoted(first)
            ));
        }
        Ok([ids, below].concat())
    }

    /// Those above a line with the column's name, if there is one, and the others.
    fn line_values(&self, text: &str, check_line: CheckLine) -> Result<(Vec<String>, Vec<String>)> {
        let lines = || text.split('\n').map(|line| line.trim().trim_end_matches(DELIMITERS).trim_end()).zip(1..);
        let header = lines().find(|(line, _)| self.is_name(line.trim_matches('"'))).map_or(0, |(_, number)| number);
        let (mut above, mut below) = (Vec::new(), Vec::new());
        for (line, number) in lines().filter(|(line, _)| !line.is_empty() && !self.is_name(line.trim_matches('"'))) {
            let value = unquoted(line);
            // A title may have commas.
            if value.is_none() && !(number < header && line.contains(' ')) {
                check_line(line).map_err(|error| error.at(Place::Line(number)))?;
            }
            if number < header { &mut above } else { &mut below }.push(value.unwrap_or_else(|| line.into()));
        }
        Ok((above, below))
    }

    /// Those above the header, and those below it.
    fn table_values(&self, text: &str, header: &Header, place: usize) -> Result<(Vec<String>, Vec<String>)> {
        super::limits::refuse_many_columns(header.names.len(), self.file)?;
        let columns = header.text_columns(text, self.file, "correct it")?;
        let cells = |place: usize| columns[place].as_string::<i32>().iter().flatten().map(str::trim);
        if (0..columns.len()).any(|other| other != place && cells(other).any(|cell| self.is_name(cell))) {
            let problem = "it has a second header, with the columns in another order";
            return Err(Error::input(self.file, problem, "give all its tables the same columns"));
        }
        let value = |line: &str| {
            let cells = header.cells_of(line);
            let is_row = cells.len() >= header.names.len();
            cells.into_iter().nth(if is_row { place } else { 0 })
        };
        let lines = text[..header.data_offset].lines().filter(|line| !line.starts_with("sep="));
        let is_value = |cell: &String| !cell.is_empty() && !self.is_name(cell);
        Ok((
            lines.filter_map(value).filter(is_value).collect(),
            cells(place).map(String::from).filter(is_value).collect(),
        ))
    }
}

/// `None` unless it is one field in double quotes.
fn unquoted(line: &str) -> Option<String> {
    let inner = line.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}
