//! The inner loops, for benches/. They are no part of the library's interface.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt64Array};

use crate::geometry::{Isa, Lanes, PointRun, Polygon, RUN, Scratch};
use crate::input::{PointFiles, ReadOptions};
use crate::scan::{ScanRequest, StoreScan};
use crate::sort::Sorted;
use crate::storage::Location;
use crate::{Areas, Region, Result, Runtime, Sort, Store};

/// The sort keys of some points.
pub fn keys(sort: Sort, xs: &[f64], ys: &[f64]) -> Vec<u64> {
    sort.keys(xs, ys)
}

/// Finds the stable order of the keys, as a run does, and returns its length.
pub fn order(keys: &UInt64Array) -> usize {
    let batch =
        |start| RecordBatch::try_from_iter([("", Arc::new(keys.slice(start, 16_384.min(keys.len() - start))) as _)]);
    Sorted::new((0..keys.len()).step_by(16_384).flat_map(batch).collect()).len()
}

/// Parses every column of a file, and returns how many there are.
pub fn parse(file: &Path, runtime: &Runtime) -> Result<usize> {
    let files = PointFiles::open(&[Location::local(file)], &ReadOptions::default(), false, runtime)?;
    Ok(files.schema(None)?.fields().len())
}

/// Prepares a ring, and counts the points that it holds.
pub fn refine(ring: &[[f64; 2]], xs: &[f64], ys: &[f64]) -> u32 {
    let polygon = Polygon::from_rings([ring.iter().copied()]);
    let isa = Isa::best();
    let mut scratch = Scratch::default();
    let held = |(xs, ys): (&[f64], &[f64])| {
        polygon.select(&PointRun::new(isa, xs, ys), Lanes::MAX >> (RUN - xs.len()), &mut scratch).count_ones()
    };
    xs.chunks(RUN).zip(ys.chunks(RUN)).map(held).sum()
}

/// Writes the index of a store of `side` by `side` partitions.
pub fn write_synthetic_index(store: &Path, side: u32) -> Result<()> {
    crate::store::synthetic::write(&Location::local(store), side)
}

/// Opens a store and finds the row groups of a query. Returns the bytes that this read.
pub fn plan(store: &Path, region: &Region, runtime: &Runtime) -> Result<u64> {
    let store = Store::open(store, runtime)?.snapshot;
    let request = ScanRequest::new(Areas::new(region, None, runtime)?.0, runtime);
    StoreScan::new(&store, &request)?.shards().map(|_| store.traffic.bytes())
}
