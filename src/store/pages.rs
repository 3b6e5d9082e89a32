//! Reads the columns that a block table describes, which takes no footer.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use bytes::Bytes;

use super::blocks::StoredColumn;
use super::span::{Span, read_spans};
use super::{BlockTable, damaged};
use crate::columnar::{PageDecoder, PagePick, Reading};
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

    /// Takes a column's pages off the front of those that [`BlockTable::pages_of`] named. No row is wanted of them yet.
    fn take<'a>(
        &self,
        table: &BlockTable,
        blocks: &[usize],
        (column, data_type): (&StoredColumn, &DataType),
        pages: &mut &'a [Bytes],
    ) -> Result<(PageDecoder, Vec<PagePick<'a>>)> {
        let dictionary = column.has_dictionary().then(|| pages.split_off_first()).flatten();
        let decoder = Reading::of(column.type_code, data_type)
            .and_then(|reading| PageDecoder::new(column.layout, dictionary.map(|page| &page[..]), reading));
        let mut decoder = decoder.ok_or_else(|| self.undecodable())?;
        let pick = |(&block, bytes): (&usize, &'a Bytes)| {
            let rows = &table.blocks[block].rows;
            PagePick { bytes, exact: None, first_row: rows.start, rows: rows.len(), wanted: &[] }
        };
        let mut picks: Vec<_> =
            blocks.iter().zip(pages.split_off(..blocks.len()).unwrap_or_default()).map(pick).collect();
        if let Some((exact, blocks)) = column.exact_in(blocks) {
            let (exact, own) = self.take(table, &blocks, (exact, data_type), pages)?;
            decoder.exact = Some((exact, Vec::new()).into());
            let mut own = own.into_iter().peekable();
            picks
                .iter_mut()
                .for_each(|pick| pick.exact = own.next_if(|own| own.first_row == pick.first_row).map(|own| own.bytes));
        }
        Ok((decoder, picks))
    }

    /// The distinct values of a column of text.
    pub fn dictionary(&mut self, table: &BlockTable, column: &StoredColumn) -> Result<Option<ArrayRef>> {
        let spans = table.pages_of(&[column], &[]);
        self.keep(&spans)?;
        Ok(self.take(table, &[], (column, &DataType::Utf8), &mut &self.read(&spans)?[..])?.0.dictionary)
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
            let (mut decoder, mut picks) = self.take(table, blocks, (column, data_type), &mut pages)?;
            let mut rest = rows;
            for pick in &mut picks {
                let wanted = rest.partition_point(|&row| (row as usize) < pick.first_row + pick.rows);
                pick.wanted = rest.split_off(..wanted).unwrap_or_default();
            }
            decoder.column(&picks, data_type).ok_or_else(|| self.undecodable())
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
            let (mut decoder, picks) = self.take(table, blocks, (column, &DataType::Float64), &mut pages)?;
            for PagePick { bytes, exact, first_row, rows, .. } in picks {
                decoder
                    .page(bytes, exact, bytemuck::cast_slice_mut(&mut into[first_row..][..rows]))
                    .ok_or_else(|| self.undecodable())?;
            }
        }
        Ok(())
    }
}
