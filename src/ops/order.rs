//! The keys of an order. Where value statistics allow, text is sorted and spilled as numbers, and a key is one word.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, DictionaryArray, RecordBatch, UInt64Array};

use crate::arrays::{self, Values};
use crate::error::{OrEncoding, Result};
use crate::expr::{SortKey, row_converter};
use crate::scan::ColumnValues;
use crate::sort::with_keys;

pub struct Ordering<'a> {
    pub keys: &'a [SortKey],
    pub statistics: &'a [ColumnValues],
    pub limit: Option<u64>,
}

impl Ordering<'_> {
    /// The rows as they are sorted, with their keys.
    pub fn keyed(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let rows =
            self.changed(rows, |values, possible| match (possible, values.as_dictionary_opt::<UInt32Type>()) {
                (Some(ColumnValues::Dictionary(all, _)), Some(own)) => {
                    let rank =
                        |entry: Option<&str>| entry.and_then(|entry| all.get_index_of(entry)).unwrap_or(0) as u32;
                    let ranks: Vec<_> = own.values().as_string::<i32>().iter().map(rank).collect();
                    Ok(Arc::new(own.keys().unary::<_, UInt32Type>(|key| ranks.get(key as usize).copied().unwrap_or(0))))
                }
                _ => arrays::plain_column(values),
            })?;
        let columns = self.keys.iter().map(|key| key.column.comparable(&rows)).collect::<Result<Vec<_>>>()?;
        let keys = self.packed(&columns).map_or_else(|| self.in_row_format(&columns), Ok)?;
        let keyed = with_keys(&rows, keys.clone())?;
        let Some(count) = self.limit.filter(|&limit| limit < rows.num_rows() as u64 / 2) else { return Ok(keyed) };
        // A top ten then needs no spill.
        let kept = match keys.as_binary_opt::<i32>() {
            Some(keys) => leading(|row| keys.value(row), rows.num_rows(), count as usize),
            None => leading(
                |row| keys.as_primitive::<arrow_array::types::UInt64Type>().value(row),
                rows.num_rows(),
                count as usize,
            ),
        };
        arrow_select::filter::filter_record_batch(&keyed, &kept).encoding()
    }

    /// Sorted rows, with their text again.
    pub fn restored(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        self.changed(rows, |values, possible| match possible {
            Some(ColumnValues::Dictionary(_, dictionary)) => Ok(Arc::new(
                DictionaryArray::<UInt32Type>::try_new(values.as_primitive().clone(), dictionary.clone()).encoding()?,
            )),
            _ => Ok(values.clone()),
        })
    }

    fn changed(
        &self,
        rows: &RecordBatch,
        change: impl Fn(&ArrayRef, Option<&ColumnValues>) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let columns =
            rows.columns().iter().enumerate().map(|(place, values)| change(values, self.statistics.get(place)));
        let names = rows.schema_ref().fields().iter().map(|field| field.name());
        arrays::named_batch(names.zip(columns.collect::<Result<Vec<_>>>()?))
    }

    /// `None` unless the ranges of all the keys, each with a place for null, fit 64 bits together.
    fn packed(&self, columns: &[ArrayRef]) -> Option<ArrayRef> {
        let mut words = vec![0u64; columns[0].len()];
        let mut bits_left = u64::BITS;
        for (key, column) in self.keys.iter().zip(columns) {
            let range = match key.column.place().and_then(|place| self.statistics.get(place)) {
                Some(ColumnValues::Between(range)) => *range,
                Some(ColumnValues::Dictionary(dictionary, _)) => [0, dictionary.len() as i128],
                _ if key.column.is_area() => [0, (u32::MAX - 1).into()],
                _ => return None,
            };
            let Values::Ints(values, factor) = Values::of(column)? else { return None };
            let [low, high] = range.map(|end| end.div_euclid(factor) as i64);
            let null = high.abs_diff(low).checked_add(1)?;
            let bits = null.ilog2() + 1;
            bits_left = bits_left.checked_sub(bits)?;
            let origin = if key.descending { high } else { low };
            for (row, (word, value)) in words.iter_mut().zip(values.values()).enumerate() {
                *word = word.unbounded_shl(bits) | if values.is_null(row) { null } else { value.abs_diff(origin) };
            }
        }
        Some(Arc::new(UInt64Array::from(words)))
    }

    fn in_row_format(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        let converter = row_converter(columns.iter().zip(self.keys.iter().map(|key| key.descending)))?;
        Ok(Arc::new(converter.convert_columns(columns).and_then(|rows| rows.try_into_binary()).encoding()?))
    }
}

/// The rows that have the `count` least keys.
fn leading<K: Ord + Copy>(key: impl Fn(usize) -> K, rows: usize, count: usize) -> BooleanArray {
    let mut order: Vec<_> = (0..rows).map(|row| (key(row), row)).collect();
    let (_, &mut first_beyond, _) = order.select_nth_unstable(count);
    (0..rows).map(|row| Some((key(row), row) < first_beyond)).collect()
}
