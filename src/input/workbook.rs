//! The sheets of an Excel or OpenDocument workbook, as the CSV that they would be saved as with nothing rounded.

use std::io::{Cursor, Write};

use bytes::Bytes;
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};

use super::file::InputFile;
use crate::columnar;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

/// The worksheets whose name and visibility `is_wanted` takes.
pub fn sheets(file: &InputFile, is_wanted: impl Fn(&str, bool) -> bool, runtime: &Runtime) -> Result<Vec<InputFile>> {
    let damaged = |cause: String| {
        let remedy = "if it has a password, save it without; if it is cut short or damaged, get a whole copy";
        Error::input(&file.location, format!("it cannot be read as a workbook ({cause})"), remedy)
    };
    let bytes = Cursor::new(file.reader()?.read_all()?);
    let mut book = columnar::decoding(|| calamine::open_workbook_auto_from_rs(bytes), damaged)?;
    let mut sheets = book.sheets_metadata().to_vec();
    sheets.retain(|sheet| {
        sheet.typ == SheetType::WorkSheet && is_wanted(&sheet.name, sheet.visible == SheetVisible::Visible)
    });
    let convert = |sheet: calamine::Sheet| {
        let location = file.location.join(sheet.name.replace('/', "_"));
        let mut left = usize::MAX;
        let mut right = 0;
        let measure = |[_, column]: [usize; 2], _| {
            left = left.min(column);
            right = right.max(column + 1);
        };
        columnar::decoding(|| each_cell(&mut book, &sheet.name, measure), damaged)?;
        let width = right.saturating_sub(left);
        InputFile::temporary(location.clone(), runtime, |out| {
            let mut lines = SheetLines { out, width, at: [0, 0], written: Ok(()) };
            columnar::decoding(
                || each_cell(&mut book, &sheet.name, |[row, column], value| lines.put([row, column - left], &value)),
                damaged,
            )?;
            lines.move_to([lines.at[0] + 1, 0]);
            lines.written.map_err(location.failed("make a temporary copy of"))
        })
    };
    sheets.into_iter().map(convert).collect()
}

/// Gives the row and the column of each cell that is not empty, in order.
fn each_cell(
    book: &mut Sheets<Cursor<Bytes>>,
    sheet: &str,
    mut each: impl FnMut([usize; 2], Data),
) -> Result<(), calamine::Error> {
    // A whole range would take memory for every cell up to the farthest.
    if let Sheets::Xlsx(book) = book {
        let mut cells = book.worksheet_cells_reader(sheet)?;
        while let Some(cell) = cells.next_cell()? {
            let (row, column) = cell.get_position();
            let value = Some(Data::from(cell.get_value().clone())).filter(|value| *value != Data::Empty);
            value.into_iter().for_each(|value| each([row as usize, column as usize], value));
        }
        return Ok(());
    }
    let range = book.worksheet_range(sheet)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        let text = if let (Sheets::Ods(_), Data::String(text)) = (&book, value) { unindented(text) } else { None };
        each([top as usize + row, left as usize + column], text.map_or_else(|| value.clone(), Data::from));
    }
    Ok(())
}

/// Where a file's XML has an element on each line, as GDAL's has, calamine takes those breaks for part of a cell.
fn unindented(text: &str) -> Option<&str> {
    Some(text.strip_prefix('\n')?.trim_end_matches([' ', '\t']).strip_suffix('\n')?.trim_start_matches([' ', '\t']))
}

/// Writes each row on the line of its number, so that messages can be followed in the sheet.
struct SheetLines<'a> {
    out: &'a mut dyn Write,
    width: usize,
    at: [usize; 2],
    written: std::io::Result<()>,
}

impl SheetLines<'_> {
    fn write(&mut self, text: &str) {
        if self.written.is_ok() {
            self.written = self.out.write_all(text.as_bytes());
        }
    }

    fn move_to(&mut self, [row, column]: [usize; 2]) {
        if row > self.at[0] {
            self.write(&(",".repeat(self.width.saturating_sub(self.at[1] + 1)) + &"\n".repeat(row - self.at[0])));
            self.at = [row, 0];
        }
        self.write(&",".repeat(column.saturating_sub(self.at[1])));
        self.at[1] = column;
    }

    fn put(&mut self, place: [usize; 2], value: &Data) {
        self.move_to(place);
        self.write(&match value {
            Data::String(text) => format!("\"{}\"", text.replace('"', "\"\"")),
            Data::DateTime(time) if time.is_duration() => clock((time.as_f64() * 86_400_000.0).round() as i64),
            Data::DateTime(time) => {
                let (year, month, day, hour, minute, second, millis) = time.to_ymd_hms_milli();
                let millis =
                    ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1000 + i64::from(millis);
                match millis {
                    _ if time.as_f64() < 1.0 => clock(millis),
                    0 => format!("{year:04}-{month:02}-{day:02}"),
                    _ => format!("{year:04}-{month:02}-{day:02} {}", clock(millis)),
                }
            }
            other => other.to_string(),
        });
    }
}

fn clock(millis: i64) -> String {
    let sign = if millis < 0 { "-" } else { "" };
    let seconds = millis.abs() / 1000;
    let fraction = if millis % 1000 == 0 { String::new() } else { format!(".{:03}", millis.abs() % 1000) };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
