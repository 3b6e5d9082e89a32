//! Counts rows by the values of some keys.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch};

use crate::columnar::Producer;
use crate::error::{OrEncoding, Result};
use crate::expr::{GroupKey, row_converter};
use crate::scan::{QuerySummary, Scan};

/// Sorted by their keys.
pub struct Groups {
    /// A column for each key.
    pub keys: Vec<ArrayRef>,
    pub counts: Vec<u64>,
}

/// `like` has the input's columns. If it `is_counted`, its first column says how many rows each stands for.
pub fn count<I: Producer>(
    input: &I,
    like: &RecordBatch,
    keys: &[GroupKey],
    is_counted: bool,
) -> Result<(Groups, I::Summary)> {
    let key_columns = |batch: &RecordBatch| keys.iter().map(|key| key.evaluate(batch)).collect::<Result<Vec<_>>>();
    let converter = row_converter(key_columns(like)?.iter().map(|column| (column, false)))?;
    let tally = |batches: Vec<RecordBatch>| {
        let encoded = batches.iter().map(|batch| converter.convert_columns(&key_columns(batch)?).encoding());
        let encoded = encoded.collect::<Result<Vec<_>>>()?;
        let mut counts = HashMap::new();
        for (batch, rows) in batches.iter().zip(&encoded) {
            let weights = is_counted.then(|| batch.column(0).as_primitive::<UInt64Type>().values());
            let rows: Vec<_> = rows.iter().map(|row| row.data()).collect();
            let mut start = 0;
            for run in rows.chunk_by(|a, b| a == b) {
                let weigh = |weights: &arrow_buffer::ScalarBuffer<u64>| weights[start..][..run.len()].iter().sum();
                *counts.entry(run[0]).or_insert(0) += weights.map_or(run.len() as u64, weigh);
                start += run.len();
            }
        }
        Ok(counts.into_iter().map(|(key, count)| (Box::<[u8]>::from(key), count)).collect::<Vec<_>>())
    };
    let mut counts = HashMap::new();
    let summary = input.produce(&tally, &mut |more| {
        more.into_iter().for_each(|(key, count)| *counts.entry(key).or_insert(0) += count);
        Ok(())
    })?;
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable();
    let parser = converter.parser();
    let columns = converter.convert_rows(counts.iter().map(|(key, _)| parser.parse(key))).encoding()?;
    let keys = keys.iter().zip(columns).map(|(key, values)| key.labels(values)).collect();
    Ok((Groups { keys, counts: counts.into_iter().map(|(_, count)| count).collect() }, summary))
}

/// For a scan that only counts: the rows in each area, and last those in none.
pub fn count_by_area(scan: &Scan) -> Result<(Vec<u64>, QuerySummary)> {
    let (groups, summary) = count(scan, &scan.request.empty_batch()?, &[GroupKey::area()], true)?;
    let mut counts = vec![0; scan.request.areas.count as usize + 1];
    for (&area, rows) in groups.keys[0].as_primitive::<UInt32Type>().values().iter().zip(groups.counts) {
        counts[area as usize] = rows;
    }
    Ok((counts, summary))
}
