//! What rows take in memory, so that steps are bounded by bytes however uneven the rows are.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait, RecordBatch, UInt32Array};
use arrow_schema::DataType::*;
use arrow_select::dictionary::garbage_collect_any_dictionary;

use crate::error::{OrEncoding, Result};

/// With less than this in each column, a batch's time and memory go to bookkeeping. So wide tables get larger ones.
pub const MIN_COLUMN_BYTES: usize = 512;

/// Copies of a cell that takes no more than this need not be counted.
pub const LIGHT_CELL_BYTES: usize = 256;
const PIECE_BYTES: usize = 8 << 20;

/// What a piece of a result may take. Many wait for their turn, and each becomes a row group with its own footer entries.
pub fn piece_bytes(memory_per_worker: usize, columns: usize) -> usize {
    PIECE_BYTES.min(memory_per_worker / 32).max(2 * columns * MIN_COLUMN_BYTES)
}

/// The bytes that a batch's rows take, not counting the rest of any buffer that it is a slice of.
pub fn byte_size(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| column_size(column)).sum()
}

/// For a dictionary, about what it would take as plain values, as any step may make it.
pub fn column_size(column: &dyn Array) -> usize {
    if let Some(dictionary) = column.as_any_dictionary_opt() {
        return column_size(dictionary.values()).div_ceil(dictionary.values().len().max(1)) * column.len();
    }
    column.to_data().get_slice_memory_size().unwrap_or(column.get_array_memory_size())
}

/// What each row would take as plain values.
pub fn row_sizes(batch: &RecordBatch) -> Vec<usize> {
    let mut byte_sizes = vec![0; batch.num_rows()];
    batch.columns().iter().for_each(|column| add_sizes(column, &mut byte_sizes));
    byte_sizes
}

pub fn cell_sizes(column: &dyn Array) -> Vec<usize> {
    let mut byte_sizes = vec![0; column.len()];
    add_sizes(column, &mut byte_sizes);
    byte_sizes
}

fn add_sizes(column: &dyn Array, byte_sizes: &mut [usize]) {
    match column.data_type() {
        Utf8 => add_spans(column.as_string::<i32>().offsets(), None, byte_sizes),
        LargeUtf8 => add_spans(column.as_string::<i64>().offsets(), None, byte_sizes),
        Binary => add_spans(column.as_binary::<i32>().offsets(), None, byte_sizes),
        LargeBinary => add_spans(column.as_binary::<i64>().offsets(), None, byte_sizes),
        List(_) => add_spans(column.as_list::<i32>().offsets(), Some(column.as_list::<i32>().values()), byte_sizes),
        LargeList(_) => {
            add_spans(column.as_list::<i64>().offsets(), Some(column.as_list::<i64>().values()), byte_sizes)
        }
        Map(..) => add_spans(column.as_map().offsets(), Some(column.as_map().entries()), byte_sizes),
        Struct(_) => column.as_struct().columns().iter().for_each(|field| add_sizes(field, byte_sizes)),
        Dictionary(..) if !column.as_any_dictionary().values().is_empty() => {
            let dictionary = cell_sizes(column.as_any_dictionary().values());
            let keys = column.as_any_dictionary().normalized_keys();
            byte_sizes.iter_mut().zip(keys).for_each(|(byte_size, key)| *byte_size += dictionary[key]);
        }
        _ => {
            let each = column_size(column).div_ceil(column.len().max(1));
            byte_sizes.iter_mut().for_each(|byte_size| *byte_size += each);
        }
    }
}

/// The offsets count `items`, or else bytes.
fn add_spans<O: OffsetSizeTrait>(offsets: &[O], items: Option<&dyn Array>, byte_sizes: &mut [usize]) {
    let items = items.map(cell_sizes);
    for (byte_size, [start, end]) in byte_sizes.iter_mut().zip(offsets.array_windows()) {
        let span = start.as_usize()..end.as_usize();
        *byte_size += size_of::<O>() + items.as_ref().map_or(span.len(), |items| items[span].iter().sum());
    }
}

/// Consecutive ranges of rows, each of which takes at most `most_bytes` or is one row.
pub fn cut_by_size(byte_sizes: impl Iterator<Item = usize>, most_bytes: usize) -> Vec<Range<usize>> {
    let mut cuts = Vec::<Range<usize>>::new();
    let mut bytes = 0;
    for (row, byte_size) in byte_sizes.enumerate() {
        bytes += byte_size;
        match cuts.last_mut().filter(|_| bytes <= most_bytes) {
            Some(last) => last.end += 1,
            None => {
                cuts.push(row..row + 1);
                bytes = byte_size;
            }
        }
    }
    cuts
}

/// Some rows, with nothing of the others. A slice would keep whole lists and dictionaries.
pub fn own_copy(batch: &RecordBatch, rows: Range<usize>) -> Result<RecordBatch> {
    let own = |column: ArrayRef| match column.as_any_dictionary_opt() {
        Some(dictionary) => garbage_collect_any_dictionary(dictionary).encoding(),
        None => Ok(column),
    };
    let taken = super::take(batch.columns(), &UInt32Array::from_iter_values(rows.start as u32..rows.end as u32))?;
    super::try_batch(batch.schema_ref(), taken.into_iter().map(own), rows.len())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::builder::{ListBuilder, StringBuilder};
    use arrow_array::types::UInt32Type;
    use arrow_array::{DictionaryArray, Int64Array};

    use super::*;

    #[test]
    fn a_large_cell_is_cut_apart_from_its_neighbours_in_any_type() {
        let large = "x".repeat(1000);
        let cells = ["skipped", "a", "b", &large, "c", "d"];
        let mut lists = ListBuilder::new(StringBuilder::new());
        cells.iter().for_each(|cell| lists.append_value([Some(cell), None]));
        let dictionary = DictionaryArray::<UInt32Type>::from_iter(cells);
        for text in [
            super::super::plain_column(&(Arc::new(dictionary.clone()) as _)).unwrap(),
            Arc::new(dictionary),
            Arc::new(lists.finish()),
        ] {
            let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..6));
            let batch = RecordBatch::try_from_iter([("n", numbers), ("text", text)]).unwrap().slice(1, 5);
            assert_eq!(cut_by_size(row_sizes(&batch).into_iter(), 100), [0..2, 2..3, 3..5]);
            let copy = own_copy(&batch, 3..5).unwrap();
            assert!(copy == batch.slice(3, 2) && byte_size(&copy) < 100);
        }
    }
}
