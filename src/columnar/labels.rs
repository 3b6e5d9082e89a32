//! Pages for text that repeats, such as ids: a dictionary, and a key for each row.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef};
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
const MOST_DICTIONARY_BYTES: usize = 1 << 20;
/// Statistics are copied into the footer and the index.
const MOST_STATISTIC_BYTES: usize = 64;

#[derive(Default)]
struct Labels<'a> {
    keys: HashMap<&'a str, u32, RandomState>,
    /// As a dictionary page has them.
    plain: Vec<u8>,
}

impl<'a> Labels<'a> {
    fn key(&mut self, label: &'a str) -> u32 {
        let next = self.keys.len() as u32;
        *self.keys.entry(label).or_insert_with(|| {
            self.plain.extend((label.len() as u32).to_le_bytes().into_iter().chain(label.bytes()));
            next
        })
    }
}

/// Each page is `Utf8`, or a `UInt32` dictionary of that. `None` if the text repeats too little, or is long.
/// A large dictionary is compressed with `codec`, and its keys with it.
pub fn labels(pages: &[ArrayRef], column: &ColumnDescPtr, codec: Codec) -> Result<Option<ColumnChunk>> {
    let rows: usize = pages.iter().map(|page| page.len()).sum();
    let mut labels = Labels::default();
    let mut keys = Vec::with_capacity(rows);
    let mut nulls = Vec::new();
    // From the keys of the last dictionary to ours, plus one.
    let mut ours: (Option<&ArrayRef>, Vec<u32>) = (None, Vec::new());
    for page in pages {
        let own_nulls = page.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(page) = page.as_dictionary_opt::<UInt32Type>() {
            if ours.0.is_none_or(|last| !std::sync::Arc::ptr_eq(last, page.values())) {
                ours = (Some(page.values()), vec![0; page.values().len()]);
            }
            let texts = page.values().as_string::<i32>();
            let mut translate = |theirs: u32| {
                let key = &mut ours.1[theirs as usize];
                if *key == 0 {
                    *key = labels.key(texts.value(theirs as usize)) + 1;
                }
                *key - 1
            };
            let theirs = page.keys().values();
            match &own_nulls {
                Some(nulls) => keys.extend(nulls.valid_indices().map(|row| translate(theirs[row]))),
                None => keys.extend(theirs.iter().map(|&key| translate(key))),
            }
        } else {
            let mut last = (None, 0);
            keys.extend(page.as_string::<i32>().iter().flatten().map(|label| {
                if last.0 != Some(label) {
                    last = (Some(label), labels.key(label));
                }
                last.1
            }));
        }
        nulls.push(own_nulls);
        let is_long = labels.plain.len() > MOST_DICTIONARY_BYTES.min(labels.keys.len() * (MOST_STATISTIC_BYTES + 4));
        if is_long || labels.keys.len() > (rows / 2).max(256) {
            return Ok(None);
        }
    }

    let codec = if labels.plain.len() > rows / 2 + 1024 { codec } else { Codec::None };
    let mut writer = ChunkWriter::new(column, PageEncoding::Dictionary, codec, labels.plain.len() + rows);
    writer.dictionary_page(labels.keys.len(), &labels.plain)?;
    let mut keys = &keys[..];
    let mut bytes = Vec::new();
    for (page, nulls) in pages.iter().zip(&nulls) {
        bytes.clear();
        let present = page.len() - nulls.as_ref().map_or(0, |nulls| nulls.null_count());
        bits::push_keys(&mut bytes, keys.split_off(..present).unwrap_or_default());
        writer.data_page(page.len(), nulls.as_ref(), &bytes, PageContent::Anything)?;
    }
    let ends = [labels.keys.keys().min(), labels.keys.keys().max()];
    let are_short = ends.iter().flatten().all(|end| end.len() <= MOST_STATISTIC_BYTES);
    let [low, high] = ends.map(|end| end.filter(|_| are_short).map(|&label| ByteArray::from(label)));
    let statistics = Statistics::byte_array(low, high, None, Some(writer.nulls()), false);
    writer.finish(Some(statistics)).map(Some)
}
