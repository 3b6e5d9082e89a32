//! The flags that say how files of points are read.

use std::path::PathBuf;

use clap::Args;

use super::flags::respell;
use crate::{ColumnType, Error, Notation, ReadOptions, Result};

/// Under a name of its own, clap takes it for a value and not for a flag that may lack one.
type CliQuote = Option<u8>;

#[derive(Args)]
#[command(next_help_heading = "Reading points")]
pub struct ReadingArgs {
    /// The column of longitudes [default: found by its name]
    #[arg(long, value_name = "COLUMN")]
    lon: Option<String>,
    /// The column of latitudes [default: found by its name]
    #[arg(long, value_name = "COLUMN")]
    lat: Option<String>,
    /// One column with the position: WKT, WKB, or "lat, lon" text
    #[arg(long, value_name = "COLUMN")]
    point: Option<String>,
    /// What the coordinates were multiplied by, such as 1e7
    #[arg(long, value_name = "FACTOR")]
    scale: Option<f64>,
    /// The coordinates' reference system, such as EPSG:2263
    #[arg(long)]
    crs: Option<String>,
    /// Text has no header; its columns are column1, column2 and so on
    #[arg(long)]
    no_header: bool,
    /// Text has no header, and these are its columns
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    names: Vec<String>,
    /// Pass over each text file's first lines
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// Add a column with the pattern's first group, sought in each file's path
    #[arg(long, value_name = "NAME=REGEX", value_parser = parse_path_column)]
    path_column: Vec<(String, String)>,
    /// The column of times, or two to add up [default: found by its type and name]
    #[arg(long, value_name = "COLUMN|DATE+CLOCK")]
    time: Option<String>,
    /// The column that tells whose point a row is [default: found by its name]
    #[arg(long, value_name = "COLUMN")]
    device: Option<String>,
    /// The zone of times that have no offset, such as Asia/Shanghai
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    input_timezone: Option<String>,
    /// Text that stands for no value, and for no device, such as -999; may be repeated
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// How the coordinates are written: nmea for degrees and minutes, as in 4042.123, or uint32 for scaled ones that overflowed
    #[arg(long, value_name = "NAME")]
    notation: Option<Notation>,
    /// Longitudes run from 0 to 360
    #[arg(long)]
    wrap_longitudes: bool,
    /// The layer, sheet, JSON array or archive members with the points; may have wildcards
    #[arg(long, visible_alias = "sheet", value_name = "NAME")]
    input_layer: Option<String>,
    /// What encloses a field, or "none" [default: "]
    #[arg(long, value_name = "CHAR|none", value_parser = parse_quote)]
    quote: Option<CliQuote>,
    /// What stands before a quote inside a field, such as a backslash [default: a second quote]
    #[arg(long, value_name = "CHAR", value_parser = parse_mark)]
    escape: Option<u8>,
    /// The character between fields, "tab" or "space" [default: whichever of , ; | tab and space fits]
    #[arg(long, value_name = "C", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Give a column a type: text, integer, float, boolean, date, timestamp, timestamptz, epoch-s, epoch-ms, epoch-us,
    /// epoch-ns, excel-days, or date:FORMAT or timestamp:FORMAT, as in timestamp:%d/%m/%Y %H:%M
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = parse_type)]
    types: Vec<(String, ColumnType)>,
    /// Set malformed lines aside in this file, and go on
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
}

impl ReadingArgs {
    pub fn into_options(self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.lon = self.lon;
        options.lat = self.lat;
        options.point = self.point;
        options.scale = self.scale;
        options.crs = self.crs;
        options.no_header = self.no_header;
        options.delimiter = self.delimiter;
        options.encoding = self.encoding;
        options.types = self.types;
        options.rejects = self.rejects;
        options.names = self.names.iter().map(|name| name.trim().to_owned()).collect();
        options.skip_lines = self.skip_lines.unwrap_or(0);
        options.path_columns = self.path_column;
        options.time = self.time;
        options.device = self.device;
        options.input_timezone = self.input_timezone;
        options.wrap_longitudes = self.wrap_longitudes;
        options.nulls = self.nulls;
        options.notation = self.notation;
        options.input_layer = self.input_layer;
        options.quote = self.quote.flatten();
        options.no_quote = self.quote == Some(None);
        options.escape = self.escape;
        options
    }
}

pub fn parse_delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or \"tab\"".into()),
    }
}

fn parse_type(text: &str) -> Result<(String, ColumnType)> {
    // Both a column and a format may have an equals sign.
    let before_format =
        ["=timestamp:", "=date:"].iter().find_map(|start| text.find(start)).map(|at| (&text[..at], &text[at + 1..]));
    let (column, name) = before_format
        .or(text.rsplit_once('='))
        .ok_or_else(|| Error::Usage("write it as COLUMN=TYPE, as in zip=text".into()))?;
    let column_type = name.parse().map_err(|error: Error| Error::Usage(respell(&error.to_string(), "build")))?;
    Ok((column.to_owned(), column_type))
}

/// `None` for "none".
pub fn parse_quote(text: &str) -> Result<CliQuote, String> {
    if text == "none" { Ok(None) } else { parse_mark(text).map(Some) }
}

pub fn parse_mark(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        [byte] | [byte @ b'\\', b'\\'] => Ok(*byte),
        _ => Err("give one ASCII character".into()),
    }
}

fn parse_path_column(text: &str) -> Result<(String, String), String> {
    let (name, pattern) = text.split_once('=').ok_or(r"write it as NAME=REGEX, as in 'device=new_(\w+)\.txt'")?;
    Ok((name.into(), pattern.into()))
}
