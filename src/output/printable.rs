//! The columns that Arrow would print wrongly, as text: instants by older rules of their zones, and UUIDs as bare digits.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;

use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::time::Zone;

/// Times are in a `strftime` format, or else by RFC 3339.
pub fn printable(batch: &RecordBatch, time_format: Option<&str>) -> Result<RecordBatch> {
    let print = |values: &ArrayRef| match values.data_type() {
        DataType::Timestamp(unit, Some(zone))
            if let Some(zone) = zone.parse::<Zone>().ok().filter(|zone| !zone.is_utc()) =>
        {
            zone.format(values, *unit, time_format).map(|texts| Arc::new(texts) as ArrayRef)
        }
        DataType::FixedSizeBinary(16) => arrays::convert(values, &DataType::Utf8),
        _ => Ok(values.clone()),
    };
    let columns = batch.columns().iter().map(print).collect::<Result<Vec<_>, _>>().encoding()?;
    arrays::named_batch(batch.schema_ref().fields().iter().map(|field| field.name()).zip(columns))
}

/// Each row's values as text, for people to read.
pub fn cells(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in printable(batch, None)?.columns() {
        let (formatter, nulls) =
            (ArrayFormatter::try_new(column, &FormatOptions::new()).encoding()?, column.logical_nulls());
        for (row, cells) in rows.iter_mut().enumerate() {
            cells
                .push(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| formatter.value(row).to_string()));
        }
    }
    Ok(rows)
}
