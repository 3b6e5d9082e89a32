//! Text is most of the bytes that a build sorts and spills. Ids that repeat go as dictionary keys, and times that
//! are all spelled alike as numbers. Either gives its text back to the byte, since a column's type is not yet known.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType, UInt32Type};
use arrow_array::{Array, ArrayRef, DictionaryArray, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use chrono::{Datelike, Timelike};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::arrays::{self, NameIndex};
use crate::error::{OrEncoding, Result};
use crate::time::plain_times;

/// In a field's metadata: its values are microseconds, which were spelled as this one is.
const FORMATTED_LIKE: &str = "spelled like";
/// Longer text would make a batch far larger than it seems.
const MAX_ENTRY_BYTES: usize = 64;
/// After this many rows, a column in which hardly a value has come twice is given up.
const TELLING_ROWS: usize = 16_384;

/// Packs each batch as it comes, while it is in the cache. A column that stops fitting is unpacked again.
#[derive(Default)]
pub struct TextPacker {
    columns: Vec<ColumnForm>,
    /// Of each batch, by column.
    pieces: Vec<Vec<ArrayRef>>,
}

enum ColumnForm {
    None,
    Times(String),
    /// Its pieces are only keys until the dictionary is whole.
    Dictionary(Interner),
}

#[derive(Default)]
struct Interner {
    /// Each entry's hash and key.
    table: HashTable<(u64, u32)>,
    hasher: RandomState,
    bytes: Vec<u8>,
    ends: Vec<i32>,
    rows: usize,
}

impl TextPacker {
    /// The batches must have one schema.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.pieces.is_empty() {
            self.columns = batch.columns().iter().map(ColumnForm::suiting).collect();
            self.pieces = vec![Vec::new(); batch.num_columns()];
        }
        for ((packing, pieces), values) in self.columns.iter_mut().zip(&mut self.pieces).zip(batch.columns()) {
            let packed = match packing {
                ColumnForm::None => Some(values.clone()),
                ColumnForm::Times(like) => as_times(values.as_string(), like.as_bytes()),
                ColumnForm::Dictionary(interner) => interner.keys(values.as_string()),
            };
            if packed.is_none() {
                let (field, packed) = std::mem::replace(packing, ColumnForm::None)
                    .finish(&Field::new("", DataType::Utf8, true), std::mem::take(pieces))?;
                *pieces = packed.iter().map(|piece| unpacked(&field, piece, None)).collect::<Result<_>>()?;
            }
            pieces.push(packed.unwrap_or_else(|| values.clone()));
        }
        Ok(())
    }

    /// `schema` is that of the batches as they came.
    pub fn finish(self, schema: &Schema) -> Result<Vec<RecordBatch>> {
        let columns = self.columns.into_iter().zip(schema.fields()).zip(self.pieces);
        let columns = columns.map(|((packing, field), pieces)| packing.finish(field, pieces));
        let (fields, columns): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        let batch = |number: usize| {
            RecordBatch::try_new(schema.clone(), columns.iter().map(|pieces| pieces[number].clone()).collect())
        };
        (0..columns.first().map_or(0, Vec::len)).map(batch).collect::<Result<_, _>>().encoding()
    }
}

impl ColumnForm {
    fn suiting(values: &ArrayRef) -> Self {
        let Some(cells) = values.as_string_opt::<i32>() else { return Self::None };
        match cells.iter().flatten().next() {
            Some(first) if as_times(&StringArray::from(vec![first]), first.as_bytes()).is_some() => {
                Self::Times(first.into())
            }
            _ => Self::Dictionary(Interner { ends: vec![0], ..Interner::default() }),
        }
    }

    fn finish(self, field: &Field, pieces: Vec<ArrayRef>) -> Result<(Field, Vec<ArrayRef>)> {
        let mut field = field.clone();
        match self {
            Self::None => Ok((field, pieces)),
            Self::Times(like) => {
                field.metadata_mut().insert(FORMATTED_LIKE.into(), like);
                Ok((field.with_data_type(DataType::Int64), pieces))
            }
            Self::Dictionary(Interner { bytes, ends, .. }) => {
                let dictionary: ArrayRef =
                    Arc::new(StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None).encoding()?);
                let piece = |keys: ArrayRef| {
                    Ok(Arc::new(
                        DictionaryArray::<UInt32Type>::try_new(keys.as_primitive().clone(), dictionary.clone())
                            .encoding()?,
                    ) as ArrayRef)
                };
                Ok((field.with_data_type(dictionary_type()), pieces.into_iter().map(piece).collect::<Result<_>>()?))
            }
        }
    }
}

impl Interner {
    fn keys(&mut self, cells: &StringArray) -> Option<ArrayRef> {
        let Self { table, hasher, bytes, ends, rows } = self;
        // Each step has a loop of its own, so that its misses of the cache overlap.
        let cell = |row: usize| cells.value(row).as_bytes();
        // In a device's own file, or a dump in order of device, nearly every cell is the one before.
        let is_new = |&row: &usize| row == 0 || cells.is_null(row - 1) || !are_equal(cell(row - 1), cell(row));
        let firsts = Vec::from_iter((0..cells.len()).filter(|&row| cells.is_valid(row)).filter(is_new));
        let hashes = Vec::from_iter(firsts.iter().map(|&row| hasher.hash_one(cell(row))));
        let mut keys = vec![0; cells.len()];
        for (&row, hash) in firsts.iter().zip(hashes) {
            keys[row] = match table.find(hash, |known| known.0 == hash) {
                Some(known) => known.1,
                None if cell(row).len() > MAX_ENTRY_BYTES => return None,
                None => {
                    bytes.extend_from_slice(cell(row));
                    ends.push(bytes.len().try_into().ok()?);
                    table.insert_unique(hash, (hash, ends.len() as u32 - 2), |known| known.0).get().1
                }
            };
        }
        // Two texts with one hash are too rare to be provided for: the column then stays as it is.
        let entry = |key: u32| &bytes[ends[key as usize] as usize..ends[key as usize + 1] as usize];
        firsts.iter().fold(true, |all, &row| all & are_equal(entry(keys[row]), cell(row))).then_some(())?;
        let ends = firsts.iter().skip(1).copied().chain([cells.len()]);
        for (first, end) in firsts.iter().copied().zip(ends).filter(|(first, end)| end - first > 1) {
            let key = keys[first];
            keys[first..end].fill(key);
        }
        *rows += cells.len();
        let is_unique = *rows > TELLING_ROWS && table.len() > *rows - *rows / 16;
        (!is_unique).then(|| Arc::new(UInt32Array::new(keys.into(), cells.nulls().cloned())) as ArrayRef)
    }
}

/// With no call, and for an id no branch that waits for its bytes.
#[inline]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    let last_word = |bytes: &[u8]| bytes.last_chunk().map(|word| u64::from_ne_bytes(*word));
    let differing = match last_word(b).zip(last_word(a)) {
        Some((x, y)) => {
            let words = a.as_chunks().0.iter().zip(b.as_chunks().0);
            words.fold(x ^ y, |all, (x, y)| all | (u64::from_ne_bytes(*x) ^ u64::from_ne_bytes(*y)))
        }
        None => a.iter().zip(b).take(7).fold(0, |all, (x, y)| all | u64::from(x ^ y)),
    };
    (a.len() == b.len()) & (differing == 0)
}

pub fn dictionary_type() -> DataType {
    DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8.into())
}

fn as_times(cells: &StringArray, like: &[u8]) -> Option<ArrayRef> {
    Some(Arc::new(Int64Array::new(plain_times(cells, like)?.into(), cells.nulls().cloned())))
}

/// The rows with their times as `typed` has them, if their text would be read just so, and else as text again.
/// With no such schema, all text is plain again.
pub fn unpack(rows: &RecordBatch, typed: Option<&Schema>) -> Result<RecordBatch> {
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    let places = typed.map(|typed| (typed, NameIndex::of(typed)));
    for (field, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        let wanted = places.as_ref().and_then(|(typed, places)| Some(typed.field(places.exactly(field.name())?)));
        let values = unpacked(field, values, wanted.map(Field::data_type))?;
        let mut field = Field::clone(field).with_data_type(values.data_type().clone());
        field.metadata_mut().remove(FORMATTED_LIKE);
        fields.push(field);
        columns.push(values);
    }
    arrays::batch(Schema::new(fields).into(), columns, rows.num_rows())
}

fn unpacked(field: &Field, values: &ArrayRef, wanted: Option<&DataType>) -> Result<ArrayRef> {
    Ok(match (field.metadata().get(FORMATTED_LIKE), wanted) {
        (Some(like), Some(DataType::Timestamp(TimeUnit::Microsecond, zone)))
            if zone.is_some() == like.ends_with('Z') =>
        {
            let micros = values.as_primitive::<Int64Type>().reinterpret_cast::<TimestampMicrosecondType>();
            Arc::new(micros.with_timezone_opt(zone.clone()))
        }
        (Some(like), _) => Arc::new(
            values.as_primitive::<Int64Type>().iter().map(|micros| spelled(micros?, like)).collect::<StringArray>(),
        ),
        (None, None) => arrays::plain_column(values)?,
        (None, Some(_)) => values.clone(),
    })
}

fn spelled(micros: i64, like: &str) -> Option<String> {
    let time = chrono::DateTime::from_timestamp_micros(micros)?;
    let places = like.trim_end_matches('Z').len().saturating_sub(20);
    let fraction = time.timestamp_subsec_micros() / 10u32.pow(6 - places as u32);
    let mut numbers =
        [time.year() as u32, time.month(), time.day(), time.hour(), time.minute(), time.second(), fraction].into_iter();
    let mut text = like.as_bytes().to_vec();
    for digits in text.split_mut(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        digits.iter_mut().rev().fold(numbers.next()?, |number, digit| {
            *digit = b'0' + (number % 10) as u8;
            number / 10
        });
    }
    String::from_utf8(text).ok()
}

/// Plain text as a dictionary with a key for each row, so that it can be sorted among text that was packed.
pub fn as_dictionary(values: &ArrayRef) -> Result<ArrayRef> {
    let keys = UInt32Array::new((0..values.len() as u32).collect(), values.nulls().cloned());
    Ok(Arc::new(DictionaryArray::<UInt32Type>::try_new(keys, values.clone()).encoding()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_text_comes_back_to_the_byte() {
        let mut rng = fastrand::Rng::with_seed(1);
        let spellings =
            ["1701-01-01 00:00:00", "2021-03-31T18:30:59Z", "1969-12-31T23:59:59.990", "2250-12-31 01:02:03.000001Z"];
        let odd = [
            "0001-01-01 00:00:00",
            "2021-03-31T18:30:59z",
            "2021-03-31T18:30+01",
            "2021-03-31 18:30:59,5",
            "1969-12-31T23:59:59 UTC",
            "",
            "é",
        ];
        let long = "x".repeat(100);
        let others = [&spellings[..], &odd, &[&long]].concat();
        for (like, other) in
            spellings.into_iter().chain(["id"]).flat_map(|like| others.iter().map(move |&other| (like, other)))
        {
            let cells =
                (0..500).map(|row| if row == 300 { Some(other) } else { (row == 0 || rng.bool()).then_some(like) });
            let batch =
                arrays::named_batch([(&"t".into(), Arc::new(cells.collect::<StringArray>()) as ArrayRef)]).unwrap();
            let mut packer = TextPacker::default();
            arrays::slices(&batch, 100).for_each(|slice| packer.push(&slice).unwrap());
            let packed = packer.finish(&batch.schema()).unwrap();
            assert_eq!(
                packed[0].column(0).data_type().is_integer(),
                like == other && like.len() > 18,
                "{like}, {other}"
            );
            let unpacked: Vec<_> = packed.iter().map(|packed| unpack(packed, None).unwrap()).collect();
            assert_eq!(arrow_select::concat::concat_batches(&batch.schema(), &unpacked).unwrap(), batch);
        }
    }
}
