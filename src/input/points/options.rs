//! How files of points are to be read.

use std::path::PathBuf;

use encoding_rs::Encoding;
use regex::Regex;

use super::Notation;
use crate::error::{Error, Result, refuse_any};
use crate::input::cells::{ColumnType, Zone};
use crate::input::csv::Dialect;
use crate::input::{find_column, text};
use crate::words::quoted;

/// How to read files of points. The defaults suit most files; an error says which option to set.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The column of longitudes (or of eastings, with `crs`). Default: found by its name.
    pub lon: Option<String>,
    /// The column of latitudes (or of northings, with `crs`). Default: found by its name.
    pub lat: Option<String>,
    /// One column with the whole position: WKT, WKB, or text such as `40.7, -74.0`, latitude first.
    pub point: Option<String>,
    /// What the coordinates were multiplied by, such as `1e7`.
    pub scale: Option<f64>,
    /// The coordinates' reference system, such as `EPSG:2263`, over any that the files declare.
    pub crs: Option<String>,
    /// Text files have no header line, and their columns are `column1`, `column2` and so on.
    pub no_header: bool,
    /// What parts the fields of text files. Default: a comma, semicolon, tab, bar or spaces, whichever fits.
    pub delimiter: Option<u8>,
    /// The encoding of text files, such as `windows-1252`. Default: UTF-8, or as a byte order mark says.
    pub encoding: Option<String>,
    /// Columns that are to have a type, whatever they look like.
    pub types: Vec<(String, ColumnType)>,
    /// A file to set malformed lines aside in, as they were written. Default: the first one is an error.
    pub rejects: Option<PathBuf>,
    /// Text files have no header line, and these are their columns.
    pub names: Vec<String>,
    /// How many lines to pass over at the start of each text file.
    pub skip_lines: usize,
    /// Columns of text to add, each with a regular expression whose first group is sought in the file's path.
    pub path_columns: Vec<(String, String)>,
    /// The column of the rows' time, or `DATE+CLOCK` for the sum of two. Default: found by its type and name.
    pub time: Option<String>,
    /// The column that tells whose point a row is. Default: found by its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The IANA zone of the clocks that have no offset, which then become instants in UTC.
    pub input_timezone: Option<String>,
    /// What encloses a field of text. Default: `"`.
    pub quote: Option<u8>,
    /// No field is quoted, so quotes are plain text.
    pub no_quote: bool,
    /// What stands before a quote inside a quoted field, such as `\`. Default: a second quote.
    pub escape: Option<u8>,
    /// Longitudes run from 0 to 360.
    pub wrap_longitudes: bool,
    /// How the coordinates are written, where that is not as plain or scaled degrees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notation: Option<Notation>,
    /// Texts that stand for no value, in any column of text, and for no device.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
    /// The layer, sheet, array or archive members that hold the points, where a file has several. It may have wildcards.
    pub input_layer: Option<String>,
    /// The types that a store remembers. They yield to `types`, and need not fit any column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) kept_types: Vec<(String, ColumnType)>,
    /// The options are a store's, and a file that plainly does not fit them is to be refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_remembered: bool,
    /// The encoded schema of the store whose partitions are being read, since older ones may have narrower types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) partitions_of: Option<String>,
    /// How many digits a bare clock has, as all the files together show.
    pub(crate) clock_digits: usize,
    #[serde(skip)]
    pub(crate) position_need: PositionNeed,
}

/// Whether the rows must be points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PositionNeed {
    #[default]
    Required,
    /// Files that have no position are read as plain tables.
    Optional,
    /// They are plain tables, whatever columns they have.
    Ignored,
}

impl ReadOptions {
    pub(crate) fn check(&self) -> Result<()> {
        let Self { lon, lat, point, scale, delimiter, quote, no_quote, escape, .. } = self;
        let is_unfit = |byte: u8| !byte.is_ascii() || b"\r\n".contains(&byte);
        let is_unfit_mark = |byte: u8| is_unfit(byte) || byte.is_ascii_alphanumeric() || b" \t,;".contains(&byte);
        let delimiter_clashes = delimiter.is_some() && [self.dialect().quote, *escape].contains(delimiter);
        refuse_any(&[
            (lon.is_some() != lat.is_some(), "give ‹lon› and ‹lat› together"),
            (point.is_some() && lon.is_some(), "give either ‹point›, or ‹lon› and ‹lat›"),
            (lon.is_some() && lon == lat, "‹lon› and ‹lat› name the same column; for one with both, use ‹point›"),
            (scale.is_some_and(|by| !(by.is_finite() && by > 0.0)), "‹scale› must be a positive number, such as 1e7"),
            (
                delimiter.is_some_and(is_unfit) || delimiter_clashes,
                "‹delimiter› must be one ASCII character, and no quote or line break",
            ),
            (
                self.notation.is_some() && (self.crs.is_some() || self.wrap_longitudes),
                "‹notation› is for degrees from -180 to 180, and takes no ‹crs› or ‹wrap_longitudes›",
            ),
            (self.notation == Some(Notation::Nmea) && scale.is_some(), "‹notation=nmea› takes no ‹scale›"),
            (quote.is_some_and(is_unfit_mark), "‹quote› must be one ASCII sign that is no delimiter, or none"),
            (
                escape.is_some_and(is_unfit_mark),
                "‹escape› must be one ASCII sign that is no delimiter, such as a backslash",
            ),
            (*no_quote && quote.or(*escape).is_some(), "with ‹quote=none› there is no quote, and none to escape"),
            (self.names.iter().any(|name| name.trim().is_empty()), "‹names› must have a name for every column"),
            (self.input_layer.as_ref().is_some_and(String::is_empty), "‹input_layer› must not be empty"),
        ])?;
        self.zone()?;
        self.path_patterns()?;
        self.text_encoding().map(drop)
    }

    /// Whoever says anything of the position means to have one.
    pub(super) fn may_lack_position(&self) -> bool {
        let Self { lon, point, scale, crs, wrap_longitudes, .. } = self;
        let is_described = lon.is_some()
            || point.is_some()
            || scale.is_some()
            || crs.is_some()
            || *wrap_longitudes
            || self.notation.is_some();
        self.position_need == PositionNeed::Optional && !is_described
    }

    pub(super) fn has_header(&self) -> bool {
        !self.no_header && self.names.is_empty()
    }

    /// All but the delimiter and the line break.
    pub(super) fn dialect(&self) -> Dialect {
        let quote = self.quote.or(Dialect::COMMAS.quote).filter(|_| !self.no_quote);
        let is_quoting_known = self.no_quote || self.quote.or(self.escape).is_some();
        Dialect {
            quote,
            escape: self.escape.filter(|&escape| Some(escape) != quote),
            is_quoting_known,
            ..Dialect::COMMAS
        }
    }

    pub(crate) fn type_of(&self, column: &str) -> Option<ColumnType> {
        let mut types = self.kept_types.iter().chain(&self.types);
        types.rfind(|(name, _)| find_column(&[column], name).is_some()).map(|&(_, column_type)| column_type)
    }

    pub(super) fn zone(&self) -> Result<Option<Zone>> {
        self.input_timezone.as_deref().map(str::parse).transpose()
    }

    pub(super) fn path_patterns(&self) -> Result<Vec<(String, Regex)>> {
        let compile = |(name, pattern): &(String, String)| {
            let wrong = |problem: &str| {
                let example = r"‹path_columns=device=new_(\w+)\.txt›";
                Error::usage(format!("the pattern {} {problem}; write it as in {example}", quoted(pattern)))
            };
            let cause = |error: regex::Error| error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned();
            match Regex::new(pattern).map_err(|error| wrong(&format!("is no regular expression ({})", cause(error))))? {
                _ if name.trim().is_empty() => Err(wrong("has no column name")),
                regex if regex.captures_len() < 2 => Err(wrong("has no group in round brackets")),
                regex => Ok((name.trim().to_owned(), regex)),
            }
        };
        self.path_columns.iter().map(compile).collect()
    }

    pub(super) fn text_encoding(&self) -> Result<Option<&'static Encoding>> {
        self.encoding.as_deref().map(text::encoding_named).transpose()
    }
}
