//! Reads the columns of the neighbours that a search has found.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::origins::Neighbour;
use super::search::Search;
use crate::columnar;
use crate::error::Result;
use crate::parallel;
use crate::query::selection::take;
use crate::store::{BlockTable, PartitionReader, Store};

/// A row of the result.
#[derive(Clone, Copy, Default)]
pub struct Row {
    /// Its place in the chunk.
    pub point: u32,
    /// Zero if nothing was found.
    pub rank: u32,
    pub metres: f64,
    /// Where the neighbour's columns are.
    pub batch: u32,
    pub row: u32,
}

pub struct Found {
    pub rows: Vec<Row>,
    /// The first is one row of nulls.
    pub batches: Vec<RecordBatch>,
}

/// A neighbour, and its place among the result's rows.
type Wanted = (Neighbour, usize);

impl Found {
    /// `neighbours` has each point's, nearest first.
    pub fn fetch(search: &Search, neighbours: Vec<Vec<Neighbour>>, columns: &[usize]) -> Result<Self> {
        let count = neighbours.iter().map(|own| own.len().max(1)).sum();
        let mut rows = Vec::with_capacity(count);
        let mut wanted = Vec::<Wanted>::with_capacity(count);
        for (point, own) in (0..).zip(neighbours) {
            rows.extend(own.is_empty().then_some(Row { point, ..Row::default() }));
            for (rank, neighbour) in (1..).zip(own) {
                rows.push(Row { point, rank, metres: neighbour.metres, ..Row::default() });
                wanted.push((neighbour, rows.len() - 1));
            }
        }
        wanted
            .sort_unstable_by_key(|(neighbour, _)| (Arc::as_ptr(&neighbour.partition), neighbour.group, neighbour.row));
        let same_partition = |a: &Wanted, b: &Wanted| Arc::ptr_eq(&a.0.partition, &b.0.partition);
        let by_partition: Vec<Vec<_>> =
            wanted.chunk_by(same_partition).map(|all| all.chunk_by(|a, b| a.0.group == b.0.group).collect()).collect();
        for (batch, group) in (1..).zip(by_partition.iter().flatten()) {
            for (row, &(_, place)) in (0..).zip(*group) {
                rows[place].batch = batch;
                rows[place].row = row;
            }
        }

        let field =
            |&column: &usize| columnar::plain_field(search.store.columns.schema.field(column)).with_nullable(true);
        let fields: Vec<Field> = columns.iter().map(field).collect();
        let nulls = fields.iter().map(|field| new_null_array(field.data_type(), 1)).collect();
        let fetcher = Fetcher { store: search.store, columns, schema: Arc::new(Schema::new(fields)) };
        let fetched = parallel::map(search.threads, &by_partition, |groups| fetcher.partition(groups))?;
        let nulls = columnar::batch(fetcher.schema, nulls, 1)?;
        Ok(Self { rows, batches: [nulls].into_iter().chain(fetched.into_iter().flatten()).collect() })
    }

    pub fn row_bytes(&self) -> usize {
        self.batches.iter().map(columnar::weight).sum::<usize>() / self.rows.len().max(1)
    }
}

struct Fetcher<'a> {
    store: &'a Store,
    columns: &'a [usize],
    schema: SchemaRef,
}

impl Fetcher<'_> {
    /// Which coordinate a column is, if the search has left its values at hand.
    fn axis(&self, column: usize) -> Option<usize> {
        let is_double = *self.store.columns.schema.field(column).data_type() == DataType::Float64;
        self.store.columns.position.iter().position(|&axis| axis == column && is_double)
    }

    /// A batch for each row group.
    fn partition(&self, groups: &[&[Wanted]]) -> Result<Vec<RecordBatch>> {
        let missing: Vec<_> = self.columns.iter().copied().filter(|&column| self.axis(column).is_none()).collect();
        let mut fetched = Vec::new();
        if !missing.is_empty() {
            let mut reader = PartitionReader::open(self.store, &groups[0][0].0.partition.entry, false)?;
            let tables = reader.tables(&groups.iter().map(|wanted| wanted[0].0.group as usize).collect::<Vec<_>>())?;
            for (wanted, table) in groups.iter().zip(&tables) {
                let (blocks, places) = blocks_of(wanted, table);
                fetched.extend(take(&reader.columns(wanted[0].0.group as usize, table, &blocks, &missing)?, &places)?);
            }
        }
        let mut fetched = fetched.into_iter();
        let batch = |wanted: &&[Wanted]| {
            let along =
                |axis: usize| Float64Array::from_iter_values(wanted.iter().map(|(neighbour, _)| neighbour.point[axis]));
            let column = |&column: &usize| {
                self.axis(column).map(|axis| Arc::new(along(axis)) as ArrayRef).or_else(|| fetched.next())
            };
            columnar::batch(self.schema.clone(), self.columns.iter().filter_map(column).collect(), wanted.len())
        };
        groups.iter().map(batch).collect()
    }
}

/// The blocks that hold these rising rows, and the rows' places when only those blocks are read.
fn blocks_of(wanted: &[Wanted], table: &BlockTable) -> (Vec<usize>, UInt32Array) {
    let mut blocks = Vec::new();
    let mut end = 0;
    let place = |(neighbour, _): &Wanted| {
        let row = neighbour.row as usize;
        let block = table.blocks.partition_point(|block| block.rows.end <= row);
        if blocks.last() != Some(&block) {
            blocks.push(block);
            end += table.blocks[block].rows.len();
        }
        (end - (table.blocks[block].rows.end - row)) as u32
    };
    let places = UInt32Array::from_iter_values(wanted.iter().map(place));
    (blocks, places)
}
