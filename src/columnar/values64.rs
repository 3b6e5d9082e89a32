//! Pages for columns of eight bytes a value, in whichever encoding suits the values at hand.

use std::collections::{HashMap, HashSet};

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
use crate::geometry::Isa;

const _: () = assert!(cfg!(target_endian = "little"), "values64 are copied to and from Parquet pages as they are");

/// A dictionary pays if each value comes about this often.
const MIN_REPEATS: usize = 6;
const SAMPLE: usize = 1024;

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
            let span = |[low, high]: [i64; 2], &value64: &u64| [low.min(value64 as i64), high.max(value64 as i64)];
            self.values64.iter().fold([i64::MAX, i64::MIN], span).map(|end| end as u64)
        };
        PageRange { has_nulls: self.nulls.is_some(), has_values: !self.values64.is_empty(), low, high }
    }
}

/// `otherwise` is for values that repeat too little for a dictionary.
pub fn values64(
    pages: impl Iterator<Item = ArrayRef>,
    column: &ColumnDescPtr,
    otherwise: (PageEncoding, Codec),
) -> Result<ColumnChunk> {
    let is_double = otherwise.0 != PageEncoding::Delta;
    let pages: Vec<_> = pages.map(Page64::new).collect();
    let ranges: Vec<_> = pages.iter().map(|page| page.range(is_double)).collect();
    let count: usize = pages.iter().map(|page| page.values64.len()).sum();
    let span = |range: &PageRange| range.high.wrapping_sub(range.low).saturating_mul(2);
    let other_bits = if is_double { 64 } else { bits::width_of(ranges.iter().map(span).max().unwrap_or(0)) };
    let pays = |(values, _): &(Vec<u64>, _)| {
        bits::width_of(values.len() as u64) * count + 64 * values.len() < other_bits * count
    };
    let dictionary = repeats_in_sample(&pages, count).then(|| dictionary(&pages, count)).flatten().filter(pays);

    let (encoding, codec) = if dictionary.is_some() { (PageEncoding::Dictionary, Codec::None) } else { otherwise };
    let mut writer = ChunkWriter::new(column, encoding, codec, count * 8 + pages.len() * 64);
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
                writer.data_page(*rows, nulls.as_ref(), bytemuck::cast_slice(values64), PageContent::Doubles)?;
                continue;
            }
            PageEncoding::Split => bits::push_split(&mut bytes, values64),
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

/// Whether values that lie far apart are equal about half as often as they would be if a dictionary paid.
fn repeats_in_sample(pages: &[Page64], count: usize) -> bool {
    let step = (count / SAMPLE).max(16);
    let mut seen = HashSet::with_capacity_and_hasher(count / step + pages.len(), RandomState::default());
    let repeats = pages
        .iter()
        .flat_map(|page| page.values64.iter().step_by(step))
        .filter(|value64| !seen.insert(**value64))
        .count();
    repeats > 0 && repeats * 4 * count >= (repeats + seen.len()).pow(2).min(count * seen.len()) * MIN_REPEATS
}

/// The distinct values, and the key of each.
fn dictionary(pages: &[Page64], count: usize) -> Option<(Vec<u64>, Vec<u32>)> {
    let mut known = HashMap::with_capacity_and_hasher(count.min(4 * SAMPLE), RandomState::default());
    let mut values = Vec::new();
    let mut keys = Vec::with_capacity(count);
    for page in pages {
        keys.extend(page.values64.iter().map(|&value64| {
            *known.entry(value64).or_insert_with(|| {
                values.push(value64);
                values.len() as u32 - 1
            })
        }));
        (values.len() <= count / MIN_REPEATS).then_some(())?;
    }
    Some((values, keys))
}
