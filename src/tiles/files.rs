//! The tiles' Parquet files.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field, Schema};
use arrow_select::filter::filter_record_batch;

use super::tiler::{Tile, Tiler};
use crate::arrays::{self, Positions};
use crate::curve::Sort;
use crate::error::{OrEncoding, Result};
use crate::expr::{Column, Finishing, areas_of};
use crate::ops::{Mapped, Projected};
use crate::output::{Parquet, write_by_area};
use crate::runtime::Unit;
use crate::scan::{Scan, ScanRequest, Source};
use crate::storage::Location;

const FILE: &str = "points.parquet";
/// Smaller tiles than this are read several at a time, and then sorted apart.
const WAVE_ROWS: u64 = 1_000_000;

/// Returns how many were missing.
pub fn write_missing(tiler: &Tiler, tiles: &[Tile], root: &Location, geometry: bool) -> Result<u64> {
    let mut folders = Vec::new();
    let mut missing = Vec::new();
    let begun: std::collections::HashSet<_> = root.list()?.iter().map(|(entry, _)| entry.name().into_owned()).collect();
    for (number, tile) in tiles.iter().enumerate() {
        let folder = root.join(format!("tile={number:05}"));
        let entries = if begun.contains(&*folder.name()) { folder.list()? } else { Vec::new() };
        if entries.iter().any(|(entry, _)| entry.name() == FILE) {
            continue;
        }
        // What a killed run had begun.
        let mut drafts = entries.iter().filter(|(entry, _)| entry.name().starts_with(&format!(".{FILE}.")));
        drafts.try_for_each(|(draft, _)| draft.remove())?;
        folders.push(folder);
        missing.push(*tile);
    }

    let rows = missing.iter().map(|tile| tile.rows + tile.halo_rows).sum();
    tiler.runtime.observer.stage("writing", Some(rows), Unit::Rows);
    let mut first = 0;
    while first < missing.len() {
        // Any one tile of an unsorted store takes a scan of it all.
        let mut budget_left = if tiler.store.sort() == Sort::None { u64::MAX } else { WAVE_ROWS };
        let fits = |tile: &&Tile| {
            budget_left.checked_sub(tile.rows + tile.halo_rows).inspect(|&left| budget_left = left).is_some()
        };
        let wave = first..first + missing[first..].iter().take_while(fits).count().max(1);
        first = wave.end;
        write_wave(tiler, &missing[wave.clone()], &folders[wave], geometry)?;
    }
    Ok(missing.len() as u64)
}

/// Each file has the store's columns, perhaps a geometry, and then `in_tile`.
fn write_wave(tiler: &Tiler, tiles: &[Tile], folders: &[Location], geometry: bool) -> Result<()> {
    let source = &Source::Store(tiler.store.clone());
    let runtime = &tiler.runtime.silenced();
    let mut request = ScanRequest::new(tiler.areas(tiles), runtime);
    let mut binder = source.binder(None, &request.areas)?;
    let mut projection = binder.projection(&Finishing::default(), geometry)?;
    request.columns = binder.read_schema();
    let mut fields = projection.schema().fields().to_vec();
    let name = arrays::free_name("in_tile", "tile_", fields.iter().map(|field| field.name()));
    fields.push(Field::new(name, DataType::Boolean, true).into());
    let schema = Schema::new(fields);
    match tiles.len() {
        1 => projection.columns.push(Column::area()),
        _ => projection.split_by_area(),
    }

    let plain = arrays::plain_schema(&schema);
    let mark = |batch: &RecordBatch| {
        let Positions { xs, ys, .. } = Positions::of(batch, tiler.store.columns.position)?;
        let areas = areas_of(batch);
        let is_owned = |row| tiles[areas.value(row) as usize].cell.owns([xs[row], ys[row]]);
        let owned = BooleanArray::new(BooleanBuffer::collect_bool(batch.num_rows(), is_owned), None);
        let columns = [&batch.columns()[..batch.num_columns() - 1], &[Arc::new(owned.clone())]].concat();
        let marked =
            crate::sort::with_keys(&arrays::batch(plain.clone(), columns, xs.len())?, Arc::new(areas.clone()))?;
        tiler.runtime.observer.advance(xs.len() as u64);
        // A neighbour's points on a shared side are in the outline, but with no halo are not wanted.
        if tiler.has_halo() { Ok(marked) } else { filter_record_batch(&marked, &owned).encoding() }
    };
    let rows = Mapped(
        &Projected { statistics: &[], input: Scan { source, request: &request }, projection: &projection, runtime },
        mark,
    );
    let encoder = Parquet::new(schema, tiler.store.columns.position_names(), geometry, runtime)?;
    let place = |tile: usize| folders[tile].create_folder().map(|()| folders[tile].join(FILE));
    write_by_area(&encoder, &rows, &(0..tiles.len()).collect::<Vec<_>>(), place).map(drop)
}
