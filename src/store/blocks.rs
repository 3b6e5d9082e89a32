//! A row group's table: the box of each block, and the place and checksum of each page.

use std::ops::Range;

use bytes::{Buf, BufMut, TryGetError};
use parquet::arrow::arrow_reader::RowSelection;

use super::Extent;
use super::span::Span;
use crate::geometry::Bounds;

const NOT_PLAIN: u32 = u32::MAX;

#[derive(Default)]
pub struct BlockTable {
    /// The place of its row group in the partition, once it has been read from there.
    pub group: usize,
    pub blocks: Vec<Block>,
    /// Every page of every column, in file order, with no gaps between them.
    pub pages: Vec<Span>,
    /// If the coordinates are plain doubles with a page for each block, where those start in `pages`.
    pub coordinate_pages: Option<[usize; 2]>,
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

    /// The plain pages of longitudes and then of latitudes for some blocks, and those blocks that need decoding.
    pub fn position_pages(&self, blocks: &[usize]) -> (Vec<Span>, Vec<usize>) {
        let (plain, others): (Vec<_>, Vec<_>) = blocks.iter().partition(|&&block| self.has_plain_positions(block));
        let firsts = self.coordinate_pages.iter().flatten();
        (firsts.flat_map(|first| plain.iter().map(move |block: &usize| self.pages[first + block])).collect(), others)
    }

    pub fn has_plain_positions(&self, block: usize) -> bool {
        self.coordinate_pages.is_some() && self.blocks[block].extent.unlocated == 0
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

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let [x_page, y_page] = self.coordinate_pages.map_or([NOT_PLAIN; 2], |pages| pages.map(|page| page as u32));
        for number in [self.blocks.len() as u32, self.pages.len() as u32, x_page, y_page] {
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
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self, TryGetError> {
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
        Ok(table)
    }

    /// The pages that make up a range of the file.
    pub fn pages_in(&self, range: &Range<u64>) -> &[Span] {
        let [first, end] = [range.start, range.end].map(|offset| self.pages.partition_point(|page| page.0 < offset));
        &self.pages[first..end]
    }
}
