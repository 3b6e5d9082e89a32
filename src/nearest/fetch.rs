//! Reads the columns of the neighbours that a search has found.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, new_null_array};
use arrow_schema::DataType;

use super::origins::Neighbour;
use crate::arrays;
use crate::error::Result;
use crate::parallel;
use crate::scan::StoreScan;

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
    /// Columns for each row group. The first are one row of nulls.
    pub batches: Vec<Vec<ArrayRef>>,
}

/// A neighbour, and its place among the result's rows.
type Wanted = (Neighbour, usize);

impl Found {
    /// `neighbours` has each point's, nearest first.
    pub fn fetch(scan: &StoreScan, neighbours: Vec<Vec<Neighbour>>, columns: &[usize]) -> Result<Self> {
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
        wanted.sort_unstable_by_key(|(one, _)| (Arc::as_ptr(&one.partition), one.group, one.row));
        let same_partition = |a: &Wanted, b: &Wanted| Arc::ptr_eq(&a.0.partition, &b.0.partition);
        let by_partition: Vec<Vec<_>> =
            wanted.chunk_by(same_partition).map(|all| all.chunk_by(|a, b| a.0.group == b.0.group).collect()).collect();
        for (batch, group) in (1..).zip(by_partition.iter().flatten()) {
            for (row, same) in (0..).zip(group.chunk_by(is_same_row)) {
                for &(_, place) in same {
                    rows[place].batch = batch;
                    rows[place].row = row;
                }
            }
        }

        let field = |&column: &usize| arrays::plain_field(scan.snapshot.schema().field(column));
        let nulls = columns.iter().map(|column| new_null_array(field(column).data_type(), 1)).collect();
        let fetched = parallel::map(scan.workers, &by_partition, |groups| fetch_partition(scan, groups, columns))?;
        Ok(Self { rows, batches: [nulls].into_iter().chain(fetched.into_iter().flatten()).collect() })
    }

    /// What each result row's neighbour takes.
    pub fn byte_sizes(&self) -> impl Iterator<Item = usize> {
        let of_batch = |columns: &Vec<ArrayRef>| {
            let add =
                |sums: Vec<usize>, more: Vec<usize>| sums.iter().zip(more).map(|(sum, more)| sum + more).collect();
            columns.iter().map(|column| arrays::cell_sizes(column)).reduce(add)
        };
        let byte_sizes: Vec<_> = self.batches.iter().map(of_batch).collect();
        self.rows.iter().map(move |row| byte_sizes[row.batch as usize].as_ref().map_or(0, |own| own[row.row as usize]))
    }
}

/// Within a row group.
fn is_same_row(a: &Wanted, b: &Wanted) -> bool {
    a.0.row == b.0.row
}

/// Each once, however many points it is near.
fn distinct(wanted: &[Wanted]) -> impl Iterator<Item = &Neighbour> {
    wanted.chunk_by(is_same_row).map(|same| &same[0].0)
}

fn fetch_partition(scan: &StoreScan, groups: &[&[Wanted]], columns: &[usize]) -> Result<Vec<Vec<ArrayRef>>> {
    // Which coordinate a column is, if the search has left its values at hand.
    let axis = |column: usize| {
        let is_double = *scan.snapshot.schema().field(column).data_type() == DataType::Float64;
        scan.snapshot.columns.position.iter().position(|&axis| axis == column && is_double)
    };
    let missing: Vec<_> = columns.iter().copied().filter(|&column| axis(column).is_none()).collect();
    let mut fetched = Vec::new();
    if !missing.is_empty() {
        let numbers: Vec<_> = groups.iter().map(|wanted| wanted[0].0.group as usize).collect();
        scan.open(&groups[0][0].0.partition.entry, &numbers, |group| {
            let rows: Vec<_> = distinct(groups[fetched.len() / missing.len()]).map(|neighbour| neighbour.row).collect();
            group.decode(&group.table.blocks_with(&rows), &rows, &missing).map(|columns| fetched.extend(columns))
        })?;
    }
    let mut fetched = fetched.into_iter();
    let of_group = |wanted: &&[Wanted]| {
        let along = |axis: usize| {
            Float64Array::from(distinct(wanted).map(|neighbour| neighbour.point[axis]).collect::<Vec<_>>())
        };
        let column =
            |&column: &usize| axis(column).map(|axis| Arc::new(along(axis)) as ArrayRef).or_else(|| fetched.next());
        columns.iter().filter_map(column).collect()
    };
    Ok(groups.iter().map(of_group).collect())
}
