//! Pages for columns of eight bytes a value, in whichever encoding suits the values at hand.

use std::collections::HashSet;
use std::hash::BuildHasher;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use foldhash::fast::RandomState;
use parquet::errors::Result;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;

use super::bits;
use super::chunk::{ChunkWriter, ColumnChunk};
use super::layout::{Codec, PageEncoding, PageRange};
use super::snappy::PageContent;
use crate::geometry::{Isa, Level, for_each_isa};

const _: () = assert!(cfg!(target_endian = "little"), "values64 are copied to and from Parquet pages as they are");

/// A dictionary pays if each value comes about this often.
const MIN_REPEATS: usize = 6;
const SAMPLE: usize = 1024;
const SAMPLE_PAGES: usize = 4;
/// About what zstd leaves of a dictionary's entry.
const COMPRESSED_ENTRY_BITS: usize = 36;

/// One page's values, without the nulls.
struct Page64 {
    rows: usize,
    nulls: Option<NullBuffer>,
    values64: ScalarBuffer<u64>,
}

impl Page64 {
    fn new(page: ArrayRef) -> Self {
        let data = page.to_data();
        let values64 = ScalarBuffer::<u64>::new(data.buffers()[0].clone(), data.offset(), data.len());
        let nulls = page.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let values64 =
            nulls.as_ref().map_or(values64.clone(), |nulls| nulls.valid_indices().map(|row| values64[row]).collect());
        Self { rows: page.len(), nulls, values64 }
    }

    fn range(&self, is_double: bool) -> PageRange {
        let [low, high] = if is_double {
            <[f64; 2]>::from(Isa::best().span(bytemuck::cast_slice(&self.values64))).map(f64::to_bits)
        } else {
            Isa::best().integer_span(&self.values64).map(|end| end as u64)
        };
        PageRange { has_nulls: self.nulls.is_some(), has_values: !self.values64.is_empty(), low, high }
    }
}

for_each_isa! {
    fn integer_span(values: &[u64]) -> [i64; 2] {
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for &value in values {
            (low, high) = (low.min(value as i64), high.max(value as i64));
        }
        [low, high]
    }
}

/// Bytes that must be decompressed count for this much more, as they take time to read.
const CODEC_WEIGHTS: [(Codec, f64); 2] = [(Codec::Snappy, 1.15), (Codec::Zstd, 1.4)];

/// The best form but a dictionary for some of the pages, and the bits that a value takes in it.
fn trial(pages: &[Page64], is_double: bool, is_stored: bool) -> Result<(PageEncoding, Codec, f64)> {
    if is_double && !is_stored {
        return Ok((PageEncoding::Plain, Codec::Snappy, 64.0));
    }
    let sample = || {
        pages
            .iter()
            .step_by(pages.len().div_ceil(SAMPLE_PAGES).max(1))
            .map(|page| &page.values64[..page.values64.len().min(SAMPLE)])
    };
    let count = sample().map(<[_]>::len).sum::<usize>().max(1) as f64;
    if !is_double {
        let mut bytes = Vec::new();
        sample().for_each(|values| bits::push_deltas(&mut bytes, values));
        return Ok((PageEncoding::Delta, Codec::None, 8.0 * bytes.len() as f64 / count));
    }
    let mut best = (PageEncoding::Plain, Codec::None, 64.0);
    for (codec, weight) in CODEC_WEIGHTS {
        let mut bytes = 0;
        for plain in sample().map(bytemuck::cast_slice) {
            bytes += if codec == Codec::Zstd {
                zstd::bulk::compress(plain, 0)?
            } else {
                snap::raw::Encoder::new().compress_vec(plain)?
            }
            .len();
        }
        let bits = 8.0 * weight * bytes as f64 / count;
        best = if bits < best.2 { (PageEncoding::Plain, codec, bits) } else { best };
    }
    Ok(best)
}

/// A result's pages are made for speed, and a store's, which `is_stored`, for size too.
pub fn values64(pages: impl Iterator<Item = ArrayRef>, column: &ColumnDescPtr, is_stored: bool) -> Result<ColumnChunk> {
    let is_double = column.physical_type() == parquet::basic::Type::DOUBLE;
    let pages: Vec<_> = pages.map(Page64::new).collect();
    let ranges: Vec<_> = pages.iter().map(|page| page.range(is_double)).collect();
    let count: usize = pages.iter().map(|page| page.values64.len()).sum();
    let (encoding, codec, other_bits) = trial(&pages, is_double, is_stored)?;
    let entry_bits = if is_stored { COMPRESSED_ENTRY_BITS } else { 64 };
    let pays = |entries: usize| {
        ((bits::width_of(entries as u64) * count + entry_bits * entries) as f64) < other_bits * count as f64
    };
    let dictionary =
        estimate_entries(&pages, count).filter(|&entries| pays(entries / 2)).and_then(|_| dictionary(&pages, count));
    let dictionary = dictionary.filter(|(values, _)| pays(values.len()));
    let (encoding, codec) = match &dictionary {
        Some((values, _)) if is_stored && 8 * values.len() > count / 2 + 1024 => {
            (PageEncoding::Dictionary, Codec::Zstd)
        }
        Some(_) => (PageEncoding::Dictionary, Codec::None),
        None => (encoding, codec),
    };
    let capacity = (count as f64 * other_bits / 7.0) as usize + pages.len() * 64;
    let mut writer = ChunkWriter::new(column, encoding, codec, capacity);
    let mut keys = &[][..];
    if let Some((values, all_keys)) = &dictionary {
        writer.dictionary_page(values.len(), bytemuck::cast_slice(values))?;
        keys = all_keys;
    }
    let mut bytes = Vec::new();
    for Page64 { rows, nulls, values64 } in &pages {
        bytes.clear();
        match encoding {
            PageEncoding::Plain => {
                writer.data_page(
                    *rows,
                    nulls.as_ref(),
                    bytemuck::cast_slice(values64),
                    if is_stored { PageContent::Anything } else { PageContent::Doubles },
                )?;
                continue;
            }
            PageEncoding::Split => unreachable!("it is only read"),
            PageEncoding::Delta => bits::push_deltas(&mut bytes, values64),
            PageEncoding::Dictionary => {
                bits::push_keys(&mut bytes, keys.split_off(..values64.len()).unwrap_or_default())
            }
        }
        writer.data_page(*rows, nulls.as_ref(), &bytes, PageContent::Anything)?;
    }
    let statistics = statistics(&ranges, is_double, writer.nulls());
    Ok(ColumnChunk { ranges, ..writer.finish(Some(statistics))? })
}

fn statistics(ranges: &[PageRange], is_double: bool, nulls: u64) -> Statistics {
    let ranges = || ranges.iter().filter(|range| range.has_values);
    if !is_double {
        let low = ranges().map(|range| range.low as i64).min();
        let statistics =
            ValueStatistics::new(low, ranges().map(|range| range.high as i64).max(), None, Some(nulls), false);
        return statistics.with_backwards_compatible_min_max(true).into();
    }
    let low = ranges().map(|range| f64::from_bits(range.low)).fold(f64::INFINITY, f64::min);
    let high = ranges().map(|range| f64::from_bits(range.high)).fold(f64::NEG_INFINITY, f64::max);
    // Parquet asks for the zero that errs on the wide side.
    let widened = |value: f64, zero: f64| (low <= high).then_some(if value == 0.0 { zero } else { value });
    let statistics = ValueStatistics::new(widened(low, -0.0), widened(high, 0.0), None, Some(nulls), false);
    statistics.with_backwards_compatible_min_max(true).into()
}

/// About how many different values there are, if those that lie far apart are equal half as often as a dictionary needs.
fn estimate_entries(pages: &[Page64], count: usize) -> Option<usize> {
    let step = (count / SAMPLE).max(16);
    let mut seen = HashSet::with_capacity_and_hasher(count / step + pages.len(), RandomState::default());
    let repeats = pages
        .iter()
        .flat_map(|page| page.values64.iter().step_by(step))
        .filter(|value64| !seen.insert(**value64))
        .count();
    let pairs = (repeats + seen.len()).pow(2).min(count * seen.len());
    (repeats > 0 && repeats * 4 * count >= pairs * MIN_REPEATS)
        .then(|| seen.len().max(seen.len().pow(2) / (2 * repeats)))
}

/// The distinct values, and the key of each.
fn dictionary(pages: &[Page64], count: usize) -> Option<(Vec<u64>, Vec<u32>)> {
    // Each slot has a key plus one. A sparse table of fixed size takes half the time of a general one.
    let most = count / MIN_REPEATS;
    let mut table = vec![0u32; (3 * most + 4).next_power_of_two()];
    let (factor, shift, mask) =
        (RandomState::default().hash_one(0) | 1, u64::BITS - table.len().ilog2(), table.len() - 1);
    let (mut values, mut keys) = (Vec::new(), vec![0; count]);
    let mut rest = &mut keys[..];
    for page in pages {
        for (key, &value) in rest.split_off_mut(..page.values64.len())?.iter_mut().zip(&page.values64[..]) {
            let mixed = value.wrapping_mul(factor);
            let mut slot = ((mixed ^ mixed >> 32).wrapping_mul(factor) >> shift) as usize;
            while table[slot] != 0 && values[table[slot] as usize - 1] != value {
                slot = (slot + 1) & mask;
            }
            if table[slot] == 0 {
                (values.len() < most).then_some(())?;
                values.push(value);
                table[slot] = values.len() as u32;
            }
            *key = table[slot] - 1;
        }
    }
    Some((values, keys))
}
