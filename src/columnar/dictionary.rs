//! Pages for text that repeats, such as ids: a dictionary, and a key for each row.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::NullBuffer;
use foldhash::fast::RandomState;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::bits;
use super::chunk::{ChunkWriter, ColumnChunk};
use super::layout::{Codec, PageEncoding};
use super::snappy::PageContent;

/// A query reads a column's whole dictionary to get at any page of it.
const MAX_DICTIONARY_BYTES: usize = 1 << 20;
/// Statistics are copied into the footer and the index.
const MAX_STATISTIC_BYTES: usize = 64;

/// The start of a page tells whether it is in long runs, as the ids of areas are.
const SAMPLE_KEYS: usize = 512;
const LONG_RUN: usize = 12;

#[derive(Default)]
struct Dictionary<'a> {
    keys: HashMap<&'a str, u32, RandomState>,
    /// As a dictionary page has them.
    plain: Vec<u8>,
    /// The dictionary of the last page, and our key for each of its own, plus one.
    theirs: Option<&'a ArrayRef>,
    ours: Vec<u32>,
}

impl<'a> Dictionary<'a> {
    fn key(&mut self, entry: &'a str) -> u32 {
        let next = self.keys.len() as u32;
        *self.keys.entry(entry).or_insert_with(|| {
            self.plain.extend((entry.len() as u32).to_le_bytes());
            self.plain.extend_from_slice(entry.as_bytes());
            next
        })
    }

    #[inline]
    fn translate(&mut self, key: u32, texts: &'a StringArray) -> u32 {
        if self.ours[key as usize] == 0 {
            self.ours[key as usize] = self.key(texts.value(key as usize)) + 1;
        }
        self.ours[key as usize] - 1
    }

    /// Writes a page's keys, and returns its nulls.
    fn page(&mut self, page: &'a ArrayRef, bytes: &mut Vec<u8>) -> Option<NullBuffer> {
        let Some(page) = page.as_dictionary_opt::<UInt32Type>() else {
            let mut last = (None, 0);
            let key = |entry| {
                if last.0 != Some(entry) {
                    last = (Some(entry), self.key(entry));
                }
                last.1
            };
            bits::push_keys(bytes, &Vec::from_iter(page.as_string::<i32>().iter().flatten().map(key)));
            return page.nulls().cloned();
        };
        if self.theirs.replace(page.values()).is_none_or(|last| !Arc::ptr_eq(last, page.values())) {
            self.ours = vec![0; page.values().len()];
            self.keys.reserve(page.values().len().min(page.len()).saturating_sub(self.keys.len()));
        }
        let texts = page.values().as_string::<i32>();
        let keys = page.keys().values();
        let sample = &keys[..keys.len().min(SAMPLE_KEYS)];
        if page.null_count() == 0 && sample.chunk_by(u32::eq).count() * LONG_RUN <= sample.len() {
            let mut runs: Vec<_> = keys.chunk_by(u32::eq).map(|run| (run[0], run.len())).collect();
            if runs.iter().all(|(key, _)| texts.is_valid(*key as usize)) {
                runs.iter_mut().for_each(|(key, _)| *key = self.translate(*key, texts));
                bits::push_runs(bytes, &runs);
                return None;
            }
        }
        let nulls = page.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let keys: Vec<_> = match &nulls {
            Some(nulls) => nulls.valid_indices().map(|row| self.translate(keys[row], texts)).collect(),
            None => keys.iter().map(|&key| self.translate(key, texts)).collect(),
        };
        bits::push_keys(bytes, &keys);
        nulls
    }
}

/// Each page is `Utf8`, or a `UInt32` dictionary of that. `None` if the text repeats too little, or is long.
/// A large dictionary is compressed with `codec`, and its keys with it.
pub fn dictionary(pages: &[ArrayRef], column: &ColumnDescPtr, codec: Codec) -> Result<Option<ColumnChunk>> {
    let rows: usize = pages.iter().map(|page| page.len()).sum();
    let mut dictionary = Dictionary::default();
    let mut encoded = Vec::new();
    for page in pages {
        let mut keys = Vec::new();
        encoded.push((page.len(), dictionary.page(page, &mut keys), keys));
        let is_long =
            dictionary.plain.len() > MAX_DICTIONARY_BYTES.min(dictionary.keys.len() * (MAX_STATISTIC_BYTES + 4));
        if is_long || dictionary.keys.len() > (rows / 2).max(256) {
            return Ok(None);
        }
    }

    let codec = if dictionary.plain.len() > rows / 2 + 1024 { codec } else { Codec::None };
    let capacity = dictionary.plain.len() + encoded.iter().map(|(.., keys)| keys.len() + 64).sum::<usize>();
    let mut writer = ChunkWriter::new(column, PageEncoding::Dictionary, codec, capacity);
    writer.dictionary_page(dictionary.keys.len(), &dictionary.plain)?;
    for (rows, nulls, keys) in encoded {
        writer.data_page(rows, nulls.as_ref(), &keys, PageContent::Anything)?;
    }
    let ends = [dictionary.keys.keys().min(), dictionary.keys.keys().max()];
    let are_short = ends.iter().flatten().all(|end| end.len() <= MAX_STATISTIC_BYTES);
    let [low, high] = ends.map(|end| end.filter(|_| are_short).map(|&entry| ByteArray::from(entry)));
    let statistics = Statistics::byte_array(low, high, None, Some(writer.nulls()), false);
    writer.finish(Some(statistics)).map(Some)
}
