//! Tiles of equal row count, each with a halo, for users who run neighbourhood rules of their own.

mod cell;
mod cuts;
mod points;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema};

pub use cell::Cell;
pub use cuts::{FAIR_IMBALANCE, imbalance};

use super::areas::{Areas, Part};
use super::{Query, QueryOptions, Region};
use crate::columnar::{self, Positions};
use crate::curve::Sort;
use crate::error::{OrEncoding, Result};
use crate::geometry::{BBox, Bounds, BoxTree, Distance, Point, Polygon};
use crate::input::Shape;
use crate::runtime::{Observer, Runtime, Silence, Unit};
use crate::storage::Location;
use crate::store::Store;
use points::Scanner;

/// Smaller tiles than this are read several at a time, and then sorted apart.
const WAVE_ROWS: u64 = 1_000_000;
/// The column of a query's rows that says which tile they go to.
const TILE_COLUMN: &str = "tile";

#[derive(Clone, Copy)]
pub struct Tile {
    pub cell: Cell,
    pub outline: Bounds,
    /// Its own points, and the others in its file.
    pub rows: u64,
    pub halo_rows: u64,
    /// Where its points are, if they are too many for a tile and all in one place.
    pub pile: Option<Point>,
}

/// One version of a store, to be cut into tiles.
pub struct Tiler<'a> {
    pub store: &'a Store,
    pub halo: Option<Distance>,
    pub runtime: &'a Runtime,
}

impl Tiler<'_> {
    fn scanner(&self) -> Scanner<'_> {
        Scanner { store: self.store, runtime: self.runtime }
    }

    /// None if the store has no located point.
    pub fn cut(&self, most_rows: u64) -> Result<Vec<Tile>> {
        let extent = self.store.manifest.extent();
        if extent.bounds.is_empty() {
            return Ok(Vec::new());
        }
        let leaves = cuts::leaves(self.scanner(), extent.rows - extent.unlocated, most_rows)?;
        let tile = |cuts::Leaf { cell, rows, pile }| Tile {
            cell,
            outline: cell.outline(extent.bounds),
            rows,
            halo_rows: 0,
            pile,
        };
        self.with_halos(leaves.into_iter().map(tile).collect())
    }

    /// Earlier cells, with their open sides at `extent`. `None` if they do not give each point one tile.
    pub fn reuse(&self, cells: &[Cell], extent: Bounds) -> Result<Option<Vec<Tile>>> {
        let outlines: Vec<_> = cells.iter().map(|cell| cell.outline(extent)).collect();
        if outlines.iter().any(|outline| outline.is_empty() || !Bounds::WORLD.covers(outline)) {
            return Ok(None);
        }
        let all = self.store.manifest.extent();
        self.runtime.observer.stage("counting", Some(all.rows - all.unlocated), Unit::Rows);
        let tree = BoxTree::new(outlines.iter().copied());
        let mut counts = vec![0; cells.len()];
        let count = |points: &[Point]| {
            let mut runs = Vec::<(usize, u64)>::new();
            let mut stack = Vec::new();
            for &point in points {
                match runs.last_mut().filter(|run| cells[run.0].owns(point)) {
                    Some(run) => run.1 += 1,
                    None => drop(tree.all(&Bounds::at(point), &mut stack, |tile| {
                        runs.extend(cells[tile].owns(point).then_some((tile, 1)));
                        true
                    })),
                }
            }
            self.runtime.observer.advance(points.len() as u64);
            runs
        };
        self.scanner().scan(&Cell::default(), Bounds::WORLD, count, |runs| {
            runs.into_iter().for_each(|(tile, rows)| counts[tile] += rows)
        })?;
        if counts.iter().sum::<u64>() != all.rows - all.unlocated {
            return Ok(None);
        }
        let tile = |((&cell, outline), rows)| Tile { cell, outline, rows, halo_rows: 0, pile: None };
        self.with_halos(cells.iter().zip(outlines).zip(counts).map(tile).collect()).map(Some)
    }

    fn has_halo(&self) -> bool {
        self.halo.is_some_and(|halo| halo.metres() > 0.0)
    }

    fn with_halos(&self, mut tiles: Vec<Tile>) -> Result<Vec<Tile>> {
        if self.has_halo() {
            let counts = self.query(&tiles, self.runtime.observer.clone())?.count()?.by_id;
            tiles.iter_mut().zip(counts).for_each(|(tile, (_, rows))| tile.halo_rows = rows.saturating_sub(tile.rows));
        }
        Ok(tiles)
    }

    /// A join of the store with the tiles' outlines and halos, whose id is a tile's place.
    fn query(&self, tiles: &[Tile], observer: Arc<dyn Observer>) -> Result<Query> {
        let parts = |(tile, area): (&Tile, u32)| {
            let shape = Shape { polygons: vec![Polygon::rectangle(tile.outline)], ..Shape::default() };
            Part::all_of(shape, self.halo, area, area as usize)
        };
        let mut areas = Areas::new(tiles.iter().zip(0..).flat_map(parts).collect(), tiles.len() as u32);
        let places: UInt32Array = (0..areas.count).map(Some).chain([None]).collect();
        areas.attributes.push((TILE_COLUMN.into(), Arc::new(places)));
        let world = Region::BBox(BBox::new(-180.0, -90.0, 180.0, 90.0)?);
        let options = QueryOptions { within: self.halo, ..QueryOptions::new(world) };
        let store = self.store.afresh();
        Ok(Query::on_store(store, areas, options, &Runtime { observer, ..self.runtime.clone() }))
    }

    /// Fails if the tiles would pass for a part of the store.
    pub fn refuse_to_write_in(&self, folder: &Location) -> Result<()> {
        let query = self.query(&[], Arc::new(Silence))?;
        query.refuse_to_replace(folder).and_then(|()| query.refuse_to_replace(&folder.join("tile=00000")))
    }

    /// The store's columns, perhaps a geometry, and then `in_tile`.
    pub fn schema(&self, geometry: bool) -> Result<Schema> {
        let query = self.query(&[], Arc::new(Silence))?;
        let mut fields: Vec<_> =
            query.rows(geometry)?.schema.fields().iter().map(|field| Field::clone(field)).collect();
        fields.pop();
        let name = columnar::free_name("in_tile", "tile_", fields.iter().map(Field::name));
        fields.push(Field::new(name, DataType::Boolean, true));
        Ok(Schema::new(fields))
    }

    /// How many of these tiles, from the first on, are best read together.
    pub fn wave(&self, tiles: &[Tile]) -> usize {
        // Any one tile of an unsorted store takes a scan of it all.
        let mut room = if self.store.manifest.sort == Sort::None { u64::MAX } else { WAVE_ROWS };
        let fits = |tile: &&Tile| room.checked_sub(tile.rows + tile.halo_rows).inspect(|&left| room = left).is_some();
        tiles.iter().take_while(fits).count().max(1)
    }

    /// `encode` makes a piece of one tile on any thread; `write` gets the pieces tile by tile, with
    /// the tile's place. An empty tile may have none.
    pub fn read<P: Send>(
        &self,
        tiles: &[Tile],
        geometry: bool,
        encode: impl Fn(&[RecordBatch]) -> Result<P> + Sync,
        mut write: impl FnMut(usize, P) -> Result<()>,
    ) -> Result<()> {
        let query = self.query(tiles, Arc::new(Silence))?;
        let schema = columnar::plain_schema(&self.schema(geometry)?);
        let marked = |batch: &RecordBatch| {
            let [x, y] = self.store.columns.position;
            let mut columns = batch.columns().to_vec();
            let positions = Positions::new(&columns[x], &columns[y])?;
            let last = columns.len() - 1;
            let cell = tiles[columns[last].as_primitive::<UInt32Type>().value(0) as usize].cell;
            let owned = arrow_buffer::BooleanBuffer::collect_bool(batch.num_rows(), |row| {
                cell.owns([positions.xs[row], positions.ys[row]])
            });
            let owned = BooleanArray::new(owned, None);
            columns[last] = Arc::new(owned.clone()) as ArrayRef;
            let batch = columnar::batch(schema.clone(), columns, batch.num_rows())?;
            self.runtime.observer.advance(batch.num_rows() as u64);
            // A neighbour's points on a shared side are in the outline, but with no halo are not wanted.
            if self.has_halo() {
                Ok(batch)
            } else {
                arrow_select::filter::filter_record_batch(&batch, &owned).encoding()
            }
        };
        let encode = |batches: &[RecordBatch]| {
            let mut batches =
                batches.iter().filter(|batch| batch.num_rows() > 0).map(marked).collect::<Result<Vec<_>>>()?;
            batches.retain(|batch| batch.num_rows() > 0);
            (!batches.is_empty()).then(|| encode(&batches)).transpose()
        };
        let write = |tile: u32, piece: Option<P>| piece.map_or(Ok(()), |piece| write(tile as usize, piece));
        query.rows(geometry)?.run(tiles.len() > 1, encode, write).map(drop)
    }
}
