//! The types that a user can give a column.

use std::fmt;
use std::str::FromStr;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, TimeUnit};

use super::times::{TimeFormat, TimeLayout, TimeReader};
use super::{ClockChanges, Zone, parse_cells, ungrouped};
use crate::error::Error;
use crate::words::listed;

/// A type that a column can be told to have. It parses from its name, such as `integer` or `timestamp:%d/%m/%Y %H:%M`.
/// Times are held in microseconds, or in nanoseconds if they need those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum ColumnType {
    /// Text, exactly as written.
    Text,
    /// A 64-bit integer.
    Integer,
    /// A double.
    Float,
    /// `true` or `false`.
    Boolean,
    /// A date.
    Date,
    /// A date and time with no offset.
    Timestamp,
    /// A date and time, in UTC unless it has an offset.
    TimestampUtc,
    /// A timestamp in UTC, written as a count of that unit since 1970.
    Epoch(TimeUnit),
    /// A date and time with no offset, written as days since 30 December 1899, as spreadsheets count them.
    SpreadsheetDays,
    /// A date in that format.
    DateAs(TimeFormat),
    /// A date and time in that format; in UTC if the format has an offset.
    TimestampAs(TimeFormat),
}

/// Each type's own name, and then what other tools call it.
const NAMES: [(ColumnType, &[&str]); 12] = [
    (ColumnType::Text, &["text", "string", "str", "varchar", "utf8"]),
    (ColumnType::Integer, &["integer", "int", "int64", "bigint"]),
    (ColumnType::Float, &["float", "double", "float64", "number"]),
    (ColumnType::Boolean, &["boolean", "bool"]),
    (ColumnType::Date, &["date"]),
    (ColumnType::Timestamp, &["timestamp", "datetime"]),
    (ColumnType::TimestampUtc, &["timestamptz"]),
    (ColumnType::Epoch(TimeUnit::Second), &["epoch-s"]),
    (ColumnType::Epoch(TimeUnit::Millisecond), &["epoch-ms"]),
    (ColumnType::Epoch(TimeUnit::Microsecond), &["epoch-us"]),
    (ColumnType::Epoch(TimeUnit::Nanosecond), &["epoch-ns"]),
    (ColumnType::SpreadsheetDays, &["excel-days"]),
];

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, format) = text.split_once(':').map_or((text, None), |(name, format)| (name, Some(format)));
        let name = name.trim().to_lowercase().replace('_', "-");
        match (NAMES.iter().find(|(_, names)| names.contains(&name.as_str())), format) {
            (Some((Self::Date, _)), Some(format)) => format.parse().map(Self::DateAs),
            (Some((Self::Timestamp, _)), Some(format)) => format.parse().map(Self::TimestampAs),
            (Some((known, _)), None) => Ok(*known),
            _ => {
                let names = listed(NAMES.map(|(_, names)| names[0]));
                Err(Error::usage(format!("the types are {names}, date:FORMAT and timestamp:FORMAT")))
            }
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DateAs(format) => write!(f, "date:{}", format.as_str()),
            Self::TimestampAs(format) => write!(f, "timestamp:{}", format.as_str()),
            _ => NAMES.iter().filter(|(known, _)| known == self).try_for_each(|(_, names)| f.write_str(names[0])),
        }
    }
}

impl From<ColumnType> for String {
    fn from(column_type: ColumnType) -> Self {
        column_type.to_string()
    }
}

impl TryFrom<String> for ColumnType {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl ColumnType {
    pub(crate) fn data_type(self, has_zone: bool) -> DataType {
        let timestamp = |unit, is_instant: bool| DataType::Timestamp(unit, is_instant.then(|| "UTC".into()));
        match self {
            Self::Text => DataType::Utf8,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Boolean => DataType::Boolean,
            Self::Date | Self::DateAs(_) => DataType::Date32,
            Self::Timestamp | Self::SpreadsheetDays => timestamp(TimeUnit::Microsecond, has_zone),
            Self::TimestampUtc => timestamp(TimeUnit::Microsecond, true),
            Self::Epoch(unit) => timestamp(unit.max(TimeUnit::Microsecond), true),
            Self::TimestampAs(format) => timestamp(TimeUnit::Microsecond, has_zone || format.has_offset()),
        }
    }

    /// Whether it only says how times are spelled, which means nothing for a column that holds times already.
    pub(crate) fn is_spelling(self) -> bool {
        matches!(self, Self::Epoch(_) | Self::SpreadsheetDays | Self::DateAs(_) | Self::TimestampAs(_))
    }

    /// The cells in this type. The rows of those that are not, or could be mistaken, are added to `misfits`.
    pub(crate) fn parse(
        self,
        cells: &StringArray,
        decimal_mark: u8,
        zone: Option<Zone>,
        misfits: &mut Vec<usize>,
    ) -> Result<(ArrayRef, ClockChanges), String> {
        if self == Self::Float {
            let other_mark = if decimal_mark == b',' { b'.' } else { b',' };
            let may_group_thousands =
                |cell: &str| matches!(cell.trim().as_bytes(), [.., mark, _, _, _] if *mark == other_mark);
            misfits.extend(
                cells.iter().enumerate().filter(|(_, cell)| cell.is_some_and(may_group_thousands)).map(|(row, _)| row),
            );
        }
        let spelling = match self {
            Self::SpreadsheetDays => TimeLayout::SpreadsheetDays,
            Self::Epoch(unit) => TimeLayout::Epoch(unit),
            Self::DateAs(format) | Self::TimestampAs(format) => TimeLayout::Format(format.items()),
            _ => TimeLayout::Any(None),
        };
        let mut times = TimeReader::new(spelling, zone);
        let mut values = parse_cells(cells, &self.data_type(zone.is_some()), &mut times, misfits)?;
        if let (DataType::Timestamp(TimeUnit::Microsecond, tag), false) = (values.data_type(), misfits.is_empty()) {
            let (coarse_changes, mut still_unfit) = (std::mem::take(&mut times.changes), Vec::new());
            let fine = parse_cells(
                cells,
                &DataType::Timestamp(TimeUnit::Nanosecond, tag.clone()),
                &mut times,
                &mut still_unfit,
            )?;
            if still_unfit.len() < misfits.len() {
                (values, *misfits) = (fine, still_unfit);
            } else {
                times.changes = coarse_changes;
            }
        }
        // Only for integers is it sure that the comma in 1,200 is no decimal mark.
        if self == Self::Integer && !misfits.is_empty() {
            let plain = |cell: &str| {
                ungrouped(cell.trim(), decimal_mark)
                    .unwrap_or_else(|| cell.trim().strip_suffix(".0").unwrap_or(cell).into())
            };
            misfits.clear();
            values = parse_cells(
                &cells.iter().map(|cell| cell.map(plain)).collect(),
                &DataType::Int64,
                &mut times,
                misfits,
            )?;
        }
        Ok((values, times.changes))
    }
}
