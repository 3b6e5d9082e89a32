//! Reads the columns that a block table describes, which takes no footer.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use bytes::Bytes;

use super::blocks::StoredColumn;
use super::span::{Span, read_spans};
use super::{BlockTable, damaged};
use crate::columnar::{PageDecoder, PagePick};
use crate::error::{Error, Result};
use crate::storage::Reader;

/// Checked pages of one partition.
pub struct PageSource {
    pub reader: Reader,
    /// Those that will be wanted again, by their offsets.
    kept: HashMap<u64, Bytes, foldhash::fast::RandomState>,
}

impl PageSource {
    pub fn new(reader: Reader) -> Self {
        Self { reader, kept: HashMap::default() }
    }

    pub fn missing(&self, spans: &[Span]) -> Vec<Span> {
        spans.iter().copied().filter(|span| !self.kept.contains_key(&span.0)).collect()
    }

    pub fn read(&self, spans: &[Span]) -> Result<Vec<Bytes>> {
        let missing = self.missing(spans);
        let mut read = if missing.is_empty() { Vec::new() } else { read_spans(&missing, &self.reader)? }.into_iter();
        Ok(spans.iter().filter_map(|span| self.kept.get(&span.0).cloned().or_else(|| read.next())).collect())
    }

    pub fn keep(&mut self, spans: &[Span]) -> Result<()> {
        let pages = self.read(spans)?;
        self.kept.extend(spans.iter().map(|span| span.0).zip(pages));
        Ok(())
    }

    pub fn forget(&mut self, table: &BlockTable) {
        let end = table.pages.last().map_or(0, |page| page.0);
        self.kept.retain(|offset, _| *offset > end);
    }

    fn undecodable(&self) -> Error {
        damaged(self.reader.location(), "a page is not as its table describes it")
    }

    /// Takes any dictionary off the front of the pages that [`BlockTable::pages_of`] named.
    fn decoder(&self, column: &StoredColumn, pages: &mut &[Bytes], is_text: bool) -> Result<PageDecoder> {
        let dictionary = column.has_dictionary().then(|| pages.split_off_first()).flatten();
        PageDecoder::new(column.layout, dictionary.map(|page| &page[..]), is_text).ok_or_else(|| self.undecodable())
    }

    /// The distinct values of a column of text.
    pub fn dictionary(&mut self, table: &BlockTable, column: &StoredColumn) -> Result<Option<ArrayRef>> {
        let spans = table.pages_of(&[column], &[]);
        self.keep(&spans)?;
        Ok(self.decoder(column, &mut &self.read(&spans)?[..], true)?.dictionary)
    }

    /// Rising rows of those blocks. Text comes as a dictionary.
    pub fn columns(
        &self,
        table: &BlockTable,
        blocks: &[usize],
        rows: &[u32],
        columns: &[(&StoredColumn, DataType)],
    ) -> Result<Vec<ArrayRef>> {
        let stored: Vec<_> = columns.iter().map(|(column, _)| *column).collect();
        let pages = self.read(&table.pages_of(&stored, blocks))?;
        let mut pages = &pages[..];
        let decode = |(column, data_type): &(&StoredColumn, DataType)| {
            let mut decoder = self.decoder(column, &mut pages, data_type.is_string())?;
            let mut rest = rows;
            let pick = |(&block, bytes): (&usize, &'_ Bytes)| {
                let own = &table.blocks[block].rows;
                let wanted =
                    rest.split_off(..rest.partition_point(|&row| (row as usize) < own.end)).unwrap_or_default();
                (bytes.clone(), own.clone(), wanted)
            };
            let picks: Vec<_> =
                blocks.iter().zip(pages.split_off(..blocks.len()).unwrap_or_default()).map(pick).collect();
            let picks = picks.iter().map(|(bytes, own, wanted)| PagePick {
                bytes,
                first_row: own.start,
                rows: own.len(),
                wanted,
            });
            decoder.column(&picks.collect::<Vec<_>>(), data_type).ok_or_else(|| self.undecodable())
        };
        columns.iter().map(decode).collect()
    }

    /// Fills in the blocks' rows of two columns of doubles with no nulls there.
    pub fn doubles(
        &self,
        table: &BlockTable,
        blocks: &[usize],
        columns: [&StoredColumn; 2],
        into: [&mut [f64]; 2],
    ) -> Result<()> {
        let pages = self.read(&table.pages_of(&columns, blocks))?;
        let mut pages = &pages[..];
        for (column, into) in columns.into_iter().zip(into) {
            let mut decoder = self.decoder(column, &mut pages, false)?;
            for (&block, page) in blocks.iter().zip(pages.split_off(..blocks.len()).unwrap_or_default()) {
                let into = bytemuck::cast_slice_mut(&mut into[table.blocks[block].rows.clone()]);
                decoder.page(page, into).ok_or_else(|| self.undecodable())?;
            }
        }
        Ok(())
    }
}
