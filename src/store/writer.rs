//! Writes one partition: row groups, then their block tables, then Parquet's footer.

use std::hash::Hasher;
use std::ops::Range;

use arrow_array::RecordBatch;
use parquet::file::metadata::RowGroupMetaData;
use twox_hash::XxHash3_64;

use super::blocks::StoredColumn;
use super::span::Span;
use super::{BlockTable, Extent, Group, Partition, StoreColumns, Summary};
use crate::arrays::{self, Positions};
use crate::columnar::{self, EncodedGroup, GroupEncoder, ParquetFile, Purpose, ranges, stored_form};
use crate::error::Result;
use crate::geometry::Isa;
use crate::storage::{Location, Writer};

pub struct PartitionWriter<'a> {
    columns: &'a StoreColumns,
    block_rows: usize,
    encoder: GroupEncoder,
    parquet: ParquetFile,
    name: String,
    file: Writer,
    hasher: XxHash3_64,
    tables: Vec<BlockTable>,
    groups: Vec<RowGroupMetaData>,
}

impl<'a> PartitionWriter<'a> {
    pub fn new(location: &Location, columns: &'a StoreColumns, block_rows: usize) -> Result<Self> {
        Ok(Self {
            columns,
            block_rows,
            encoder: GroupEncoder::new(&columns.stored, columns.position_names(), Purpose::Store { block_rows })?,
            parquet: ParquetFile::new(&columns.stored, true)?,
            name: location.name().into(),
            file: location.create()?,
            hasher: XxHash3_64::new(),
            tables: Vec::new(),
            groups: Vec::new(),
        })
    }

    /// Adds a row group. The batch starts with the store's columns, in their plain types or with text as dictionaries.
    pub fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        self.push_stretches(rows, std::slice::from_ref(&(0..rows.num_rows())))
    }

    /// As [`PartitionWriter::push`], with a new block at the start of each of these consecutive stretches.
    pub fn push_stretches(&mut self, rows: &RecordBatch, stretches: &[Range<usize>]) -> Result<()> {
        let positions = Positions::of(rows, self.columns.position)?;
        let mut table = BlockTable::default();
        let isa = Isa::best();
        for stretch in stretches {
            let [xs, ys] = [&positions.xs, &positions.ys].map(|axis| axis[stretch.clone()].chunks(self.block_rows));
            for (xs, ys) in xs.zip(ys) {
                let unlocated = if positions.unlocated == 0 { 0 } else { xs.iter().filter(|x| x.is_nan()).count() };
                table.push_block(Extent {
                    bounds: isa.bounds(xs, ys),
                    rows: xs.len() as u64,
                    unlocated: unlocated as u64,
                });
            }
        }

        let stored = self.columns.to_stored(rows, &positions)?;
        let pieces: Vec<_> = stretches.iter().map(|stretch| stored.slice(stretch.start, stretch.len())).collect();
        let mut encoded = self.encoder.encode(&pieces)?;
        let page_sizes = encoded.page_sizes();
        let layouts = encoded.layouts();
        let offset = self.parquet.position();
        let group = self.parquet.append(encoded)?;
        let mut first_page = 0;
        for (leaf, layout) in layouts.into_iter().enumerate() {
            let place = group.schema_descr().get_column_root_idx(leaf);
            let field = arrays::plain_field(self.columns.stored.field(place));
            if let (Some((layout, mut ranges)), Some(type_code)) = (layout, columnar::type_code(field.data_type())) {
                // The blocks' boxes say as much.
                ranges.retain(|_| !self.columns.position.contains(&place));
                let column = StoredColumn { type_code, layout, first_page, ranges, exact: None };
                let is_own = |axis: &&usize| stored_form::exact_column(&self.columns.stored, **axis) == Some(place);
                match self.columns.position.iter().find(is_own) {
                    Some(&axis) => {
                        let exact = column.ranges.iter().any(|range| range.has_values).then(|| column.into());
                        table
                            .columns
                            .entry(self.columns.stored.field(axis).name().clone())
                            .and_modify(|decimals| decimals.exact = exact);
                    }
                    None => drop(table.columns.insert(field.name().clone(), column)),
                }
            }
            first_page += page_sizes[leaf].len();
        }
        self.write_pages(offset, page_sizes.into_iter().flatten(), table, &group)
    }

    /// Adds a row group of a partition with the same columns, byte for byte.
    pub fn copy(&mut self, group: EncodedGroup, mut table: BlockTable) -> Result<()> {
        let offset = self.parquet.position();
        let group = self.parquet.append(group)?;
        let pages = std::mem::take(&mut table.pages);
        self.write_pages(offset, pages.iter().map(|page| page.1 as u32), table, &group)
    }

    fn write_pages(
        &mut self,
        mut offset: u64,
        mut sizes: impl Iterator<Item = u32>,
        mut table: BlockTable,
        group: &RowGroupMetaData,
    ) -> Result<()> {
        for bytes in self.parquet.drain()? {
            let mut pages = &bytes[((offset - self.file.position()) as usize).min(bytes.len())..];
            while !pages.is_empty()
                && let Some(size) = sizes.next()
            {
                let page;
                (page, pages) = pages.split_at(size as usize);
                table.pages.push(Span::of(offset, page));
                offset += u64::from(size);
            }
            self.hasher.write(&bytes);
            self.file.put(&bytes)?;
        }
        self.tables.push(table);
        self.groups.push(group.clone());
        Ok(())
    }

    /// `keys` are the first and the last along the curve.
    pub fn finish(mut self, keys: [u64; 2], is_sliced: bool) -> Result<Partition> {
        let mut groups = Vec::new();
        for table in &self.tables {
            let bytes = table.encode();
            let extent = table.blocks.iter().map(|block| block.extent).sum();
            groups.push(Group { extent, table: Span::of(self.parquet.position(), &bytes), blocks: None });
            self.parquet.append_aside(&bytes)?;
        }
        let footer_offset = self.parquet.position();
        let rest = self.parquet.finish()?;
        let footer = Span::of(footer_offset, &rest[(footer_offset - self.file.position()) as usize..]);
        self.hasher.write(&rest);
        self.file.put(&rest)?;

        let columns =
            ranges::of_groups(&arrays::plain_schema(&self.columns.stored), self.columns.position, &self.groups);
        let summary = Summary { extent: groups.iter().map(|group| group.extent).sum(), columns };
        let bytes = self.file.position();
        let hex = |number: u64| format!("{number:016x}");
        let checksum = hex(self.hasher.finish());
        self.file.publish()?;
        Ok(Partition { file: self.name, bytes, checksum, keys: keys.map(hex), is_sliced, summary, footer, groups })
    }
}
