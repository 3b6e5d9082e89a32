//! A row group's table: the box of each block, the place and checksum of each page, and how to read those.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::{Buf, BufMut};
use parquet::arrow::arrow_reader::RowSelection;

use super::Extent;
use super::span::Span;
use crate::columnar::{ChunkLayout, PageEncoding, PageRange};
use crate::error::BoxedError;
use crate::geometry::Bounds;

const NOT_PLAIN: u32 = u32::MAX;
/// Before a column's name, it names the exact values of that.
const EXACT_MARK: char = '\0';
const HAS_NULLS: u8 = 1;
const HAS_VALUES: u8 = 2;

#[derive(Default)]
pub struct BlockTable {
    /// The place of its row group in the partition, once it has been read from there.
    pub group: usize,
    pub blocks: Vec<Block>,
    /// Every page of every column, in file order, with no gaps between them.
    pub pages: Vec<Span>,
    /// The columns that have a page for each block, and can be read with no footer.
    pub columns: BTreeMap<String, StoredColumn>,
    /// All that format 1 tells of those: where the pages of longitudes and latitudes start, if they are plain doubles.
    pub coordinate_pages: Option<[usize; 2]>,
}

pub struct StoredColumn {
    pub type_code: u8,
    pub layout: ChunkLayout,
    /// The place among the pages of its dictionary, or else of its first block.
    pub first_page: usize,
    /// For each block, or none.
    pub ranges: Vec<PageRange>,
    /// For decimals: the values that they do not give back, if this row group has any.
    pub exact: Option<Box<Self>>,
}

impl StoredColumn {
    pub fn has_dictionary(&self) -> bool {
        self.layout.encoding == PageEncoding::Dictionary
    }

    /// Its exact values, and those of the blocks that have any, unless none does.
    pub fn exact_in(&self, blocks: &[usize]) -> Option<(&Self, Vec<usize>)> {
        let exact = self.exact.as_deref()?;
        let blocks = Vec::from_iter(
            blocks.iter().copied().filter(|&block| exact.ranges.get(block).is_some_and(|range| range.has_values)),
        );
        (!blocks.is_empty()).then_some((exact, blocks))
    }
}

pub struct Block {
    pub extent: Extent,
    /// Within the row group.
    pub rows: Range<usize>,
}

impl BlockTable {
    pub fn push_block(&mut self, extent: Extent) {
        let start = self.rows();
        self.blocks.push(Block { extent, rows: start..start + extent.rows as usize });
    }

    pub fn rows(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.rows.end)
    }

    /// For each column, any dictionary and then its pages of those blocks; and then the same for its exact values.
    pub fn pages_of(&self, columns: &[&StoredColumn], blocks: &[usize]) -> Vec<Span> {
        let mut spans = Vec::with_capacity(columns.len() * (blocks.len() + 1));
        for column in columns {
            let (dictionary, pages) = self.pages[column.first_page..].split_at(column.has_dictionary().into());
            spans.extend(dictionary.iter().chain(blocks.iter().map(|&block| &pages[block])));
            column
                .exact_in(blocks)
                .into_iter()
                .for_each(|(exact, blocks)| spans.extend(self.pages_of(&[exact], &blocks)));
        }
        spans
    }

    /// The rows of some blocks, for Parquet's decoder.
    pub fn selection(&self, blocks: &[usize]) -> RowSelection {
        RowSelection::from_consecutive_ranges(blocks.iter().map(|&block| self.blocks[block].rows.clone()), self.rows())
    }

    /// The blocks that hold some rising rows.
    pub fn blocks_with(&self, mut rows: &[u32]) -> Vec<usize> {
        let has_any = |block: &usize| {
            let own = rows.partition_point(|&row| (row as usize) < self.blocks[*block].rows.end);
            rows = &rows[own..];
            own > 0
        };
        (0..self.blocks.len()).filter(has_any).collect()
    }

    /// Where some rising rows are among all those of the blocks that hold them.
    pub fn places_in(&self, blocks: &[usize], rows: &[u32]) -> Vec<u32> {
        let mut places = Vec::with_capacity(rows.len());
        let mut start = 0;
        for block in blocks.iter().map(|&block| &self.blocks[block].rows) {
            let rest = &rows[places.len()..];
            let own = &rest[..rest.partition_point(|&row| (row as usize) < block.end)];
            places.extend(own.iter().map(|row| row - block.start as u32 + start));
            start += block.len() as u32;
        }
        places
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let [xs, ys] = self.coordinate_pages.map_or([NOT_PLAIN; 2], |firsts| firsts.map(|first| first as u32));
        for number in [self.blocks.len() as u32, self.pages.len() as u32, xs, ys] {
            bytes.put_u32_le(number);
        }
        bytes.put_u64_le(self.pages.first().map_or(0, |page| page.0));
        for Block { extent: Extent { bounds, rows, unlocated }, .. } in &self.blocks {
            [bounds.west, bounds.south, bounds.east, bounds.north].into_iter().for_each(|side| bytes.put_f64_le(side));
            bytes.put_u32_le(*rows as u32);
            bytes.put_u32_le(*unlocated as u32);
        }
        for Span(_, length, checksum) in &self.pages {
            bytes.put_u32_le(*length as u32);
            bytes.put_u32_le(*checksum);
        }
        let exact = self
            .columns
            .iter()
            .filter_map(|(name, column)| Some((format!("{EXACT_MARK}{name}"), column.exact.as_deref()?)));
        let all = self.columns.iter().map(|(name, column)| (name.clone(), column)).chain(exact);
        for (name, StoredColumn { type_code, layout, first_page, ranges, .. }) in all {
            [name.len(), *first_page, ranges.len()].into_iter().for_each(|number| bytes.put_u32_le(number as u32));
            bytes.extend(name.bytes().chain([*type_code]).chain(layout.to_bytes()));
            for PageRange { has_nulls, has_values, low, high } in ranges {
                bytes.put_u8((u8::from(*has_nulls) * HAS_NULLS) | (u8::from(*has_values) * HAS_VALUES));
                bytes.put_u64_le(*low);
                bytes.put_u64_le(*high);
            }
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self, BoxedError> {
        let blocks = bytes.try_get_u32_le()?;
        let pages = bytes.try_get_u32_le()?;
        let firsts = [bytes.try_get_u32_le()?, bytes.try_get_u32_le()?];
        let is_plain = firsts.iter().all(|first| first.checked_add(blocks).is_some_and(|end| end <= pages));
        let mut table =
            Self { coordinate_pages: is_plain.then(|| firsts.map(|page| page as usize)), ..Self::default() };
        let mut offset = bytes.try_get_u64_le()?;
        for _ in 0..blocks {
            let mut side = || bytes.try_get_f64_le();
            let bounds = Bounds::new(side()?, side()?, side()?, side()?);
            let rows = bytes.try_get_u32_le()?.into();
            table.push_block(Extent { bounds, rows, unlocated: bytes.try_get_u32_le()?.into() });
        }
        for _ in 0..pages {
            let page = Span(offset, bytes.try_get_u32_le()?.into(), bytes.try_get_u32_le()?);
            offset = page.range().end;
            table.pages.push(page);
        }
        while bytes.has_remaining() {
            let (name, column) = table.decode_column(&mut bytes).ok_or("it describes a column wrongly")?;
            match name.strip_prefix(EXACT_MARK).and_then(|name| table.columns.get_mut(name)) {
                Some(decimals) => decimals.exact = Some(column.into()),
                None => drop(table.columns.insert(name, column)),
            }
        }
        Ok(table)
    }

    fn decode_column(&self, bytes: &mut &[u8]) -> Option<(String, StoredColumn)> {
        let mut number = || bytes.try_get_u32_le().ok().map(|number| number as usize);
        let [name_bytes, first_page, ranges] = [number()?, number()?, number()?];
        let name = str::from_utf8(bytes.split_off(..name_bytes)?).ok()?.to_owned();
        let [type_code, layout @ ..] = <[u8; 4]>::try_from(bytes.split_off(..4)?).ok()?;
        let range = |mut bytes: &[u8]| {
            let flags = bytes.get_u8();
            let low = bytes.get_u64_le();
            PageRange {
                has_nulls: flags & HAS_NULLS != 0,
                has_values: flags & HAS_VALUES != 0,
                low,
                high: bytes.get_u64_le(),
            }
        };
        let ranges = bytes.split_off(..17 * ranges)?.chunks(17).map(range).collect();
        let column =
            StoredColumn { type_code, layout: ChunkLayout::from_bytes(layout)?, first_page, ranges, exact: None };
        (first_page + usize::from(column.has_dictionary()) + self.blocks.len() <= self.pages.len())
            .then_some((name, column))
    }

    /// The pages that make up a range of the file.
    pub fn pages_in(&self, range: &Range<u64>) -> &[Span] {
        let [first, end] = [range.start, range.end].map(|offset| self.pages.partition_point(|page| page.0 < offset));
        &self.pages[first..end]
    }
}
