//! Joins the file's rows with those of their neighbours, a chunk at a time.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::fetch::{Found, Row};
use super::search::Search;
use super::{Nearest, NearestSummary};
use crate::arrays::{self, Encode, POSITION_KEY, Positions, Producer};
use crate::error::{OrEncoding, Result};
use crate::expr::{Binder, Finishing, OrderBy, Projection};
use crate::input::{self, TextParser};
use crate::parallel::{self, Emit};
use crate::runtime::Runtime;
use crate::scan::{ScanRequest, Source, StoreScan};
use crate::words::counted;

/// What a point of the file, and each of its neighbours, takes during a search, beside its columns.
const ORIGIN_BYTES: usize = 256;
pub const NEIGHBOUR_BYTES: usize = 160;
const PIECE_ROWS: usize = 65_536;
const PREFIX: &str = "nearest_";

#[derive(Clone, Copy)]
enum Side {
    File(usize),
    /// Its place in the store, and then among the columns that are fetched.
    Store(usize),
    Rank,
    Distance,
}

pub struct Join<'a> {
    nearest: &'a Nearest,
    /// For the store's rows that meet the conditions.
    request: ScanRequest,
    /// The file's plain schema.
    file: SchemaRef,
    /// The store's columns that have to be fetched.
    stored: Vec<usize>,
    schema: SchemaRef,
    sides: Vec<Side>,
}

/// The file's columns, the store's, and then the rank and the distance.
fn all_columns(file: &Schema, store: &Schema) -> Vec<(Field, Side)> {
    let mut all: Vec<_> =
        (0..).zip(file.fields()).map(|(place, field)| (Field::clone(field), Side::File(place))).collect();
    // Named before the store's columns, so that only the file's can take their names.
    let added = [("rank", DataType::Int64, Side::Rank), ("distance_m", DataType::Float64, Side::Distance)];
    for (name, data_type, side) in added {
        let name = arrays::free_name(name, PREFIX, all.iter().map(|(field, _)| field.name()));
        all.push((Field::new(name, data_type, true), side));
    }
    let ours: Vec<_> = all.iter().map(|(field, _)| field.name().clone()).collect();
    let mut taken = [ours.clone(), store.fields().iter().map(|field| field.name().clone()).collect()].concat();
    for (place, field) in store.fields().iter().enumerate() {
        let mut field = Field::clone(field).with_nullable(true);
        if ours.iter().any(|name| name.eq_ignore_ascii_case(field.name())) {
            field.set_name(arrays::free_name(field.name(), PREFIX, taken.iter()));
            taken.push(field.name().clone());
        }
        // A row's position is that of the file's point.
        field.metadata_mut().remove(POSITION_KEY);
        all.insert(all.len() - 2, (field, Side::Store(place)));
    }
    all
}

impl<'a> Join<'a> {
    /// With the projection that makes the result from its batches.
    pub fn new(nearest: &'a Nearest, geometry: bool, runtime: &Runtime) -> Result<(Self, Projection)> {
        let Nearest { store, files, options, .. } = nearest;
        let file = files.schema(None)?;
        let (fields, sides): (Vec<_>, Vec<_>) = all_columns(&file, store.snapshot.schema()).into_iter().unzip();
        let names: Vec<_> = fields.iter().map(|field| field.name().clone()).collect();
        let mut binder = Binder::new("the result".into(), Schema::new(fields).into(), names.clone(), &[]);
        binder.position = Some(files.position_names().clone());
        let parser = TextParser { columns: names.clone(), encoding: None, runtime };
        let order = parser.parse(|context| OrderBy::parse(&options.order_by, context))?;
        let finishing = Finishing { order, columns: options.columns.clone(), ..Finishing::default() };
        let mut projection = binder.projection(&finishing, geometry)?;
        if let Some(added) = projection.columns.last_mut().filter(|last| last.is_geometry()) {
            added.field = arrays::geometry_field(names.iter());
            options.columns.is_none().then(|| projection.columns[names.len() - 2..].rotate_right(1));
        }
        let schema = binder.read_schema();
        let sides: HashMap<_, _> = names.iter().zip(sides).collect();
        let mut stored = Vec::new();
        let side = |field: &Arc<Field>| match sides[field.name()] {
            Side::Store(column) => {
                stored.push(column);
                Side::Store(stored.len() - 1)
            }
            other => other,
        };
        let sides = schema.fields().iter().map(side).collect();

        let mut request = ScanRequest::everything(runtime);
        let source = Source::Store(store.snapshot.clone());
        let mut binder = source.binder(None, &request.areas)?;
        request.filter = binder.filter(
            &TextParser { columns: source.names(), ..parser }.condition(&options.conditions)?,
            "‹conditions›",
        )?;
        request.columns = binder.read_schema();
        request.filter.warnings().iter().for_each(|warning| runtime.observer.warn(warning));
        Ok((Self { nearest, request, file: arrays::plain_schema(&file), stored, schema, sides }, projection))
    }

    fn batch(&self, chunk: &RecordBatch, found: &Found, rows: &[Row]) -> Result<RecordBatch> {
        let matched = || rows.iter().map(|row| (row.rank > 0).then_some(row));
        let points = UInt32Array::from_iter_values(rows.iter().map(|row| row.point));
        let places: Vec<_> = rows.iter().map(|row| (row.batch as usize, row.row as usize)).collect();
        let column = |side: &Side| match *side {
            Side::File(place) => arrow_select::take::take(chunk.column(place), &points, None),
            Side::Store(place) => {
                let sources: Vec<&dyn Array> = found.batches.iter().map(|columns| &*columns[place]).collect();
                arrow_select::interleave::interleave(&sources, &places)
            }
            Side::Rank => Ok(Arc::new(Int64Array::from_iter(matched().map(|row| Some(row?.rank as i64)))) as ArrayRef),
            Side::Distance => Ok(Arc::new(Float64Array::from_iter(matched().map(|row| Some(row?.metres)))) as ArrayRef),
        };
        arrays::try_batch(&self.schema, self.sides.iter().map(|side| column(side).encoding()), rows.len())
    }

    /// Reads the file in chunks that fit the memory, and returns how many of its lines were rejected.
    fn in_chunks(&self, mut answer: impl FnMut(RecordBatch) -> Result<()>) -> Result<u64> {
        let mut hand_over = |batches: Vec<RecordBatch>| {
            let rows = arrow_select::concat::concat_batches(&self.file, &batches).encoding()?;
            drop(batches);
            answer(rows)
        };
        // Compressed columns unpack to several times their size.
        let store = self.nearest.store.info();
        let point_bytes =
            ORIGIN_BYTES + self.nearest.wanted() * (NEIGHBOUR_BYTES + 4 * (store.bytes / store.rows.max(1)) as usize);
        // Arrow's offsets end at 2 GiB of text in a column.
        let budget = (self.request.runtime.memory / 2).min(2 << 30) as usize;
        let mut held = Vec::new();
        let mut budget_left = budget;
        let conform = |batch: input::PointBatch| input::conform(&batch.rows, &self.file);
        let scanned = self.nearest.files.read_through("searching", conform, |batch| {
            let row_bytes = point_bytes + 2 * arrays::byte_size(&batch) / batch.num_rows().max(1);
            let mut start = 0;
            while start < batch.num_rows() {
                let taken = (budget_left / row_bytes).clamp(1, batch.num_rows() - start);
                held.push(batch.slice(start, taken));
                start += taken;
                budget_left = budget_left.saturating_sub(taken * row_bytes);
                if budget_left < row_bytes {
                    budget_left = budget;
                    hand_over(std::mem::take(&mut held))?;
                }
            }
            Ok(())
        })?;
        hand_over(held).map(|()| scanned.rejected_lines)
    }
}

impl Producer for Join<'_> {
    type Summary = NearestSummary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<NearestSummary> {
        let runtime = &self.request.runtime;
        let snapshot = self.nearest.store.snapshot.metered();
        let scan = StoreScan::new(&snapshot, &self.request)?;
        let search = Search::new(&scan, self.nearest.wanted(), self.nearest.options.max_distance);
        let [x, y] = self.nearest.files.position_names().each_ref().map(|name| self.file.index_of(name).encoding());
        let position = [x?, y?];
        let mut summary = NearestSummary::default();
        let rejected_lines = self.in_chunks(|chunk| {
            let Positions { xs, ys, .. } = Positions::of(&chunk, position)?;
            let found = Found::fetch(&scan, search.run(&xs, &ys)?, &self.stored)?;
            summary.points += xs.len() as u64;
            summary.points_unmatched += found.rows.iter().filter(|row| row.rank == 0).count() as u64;
            summary.rows += found.rows.len() as u64;
            let own = arrays::row_sizes(&chunk);
            let most_bytes = arrays::piece_bytes(runtime.memory_per_worker(), self.sides.len());
            let byte_sizes =
                found.rows.iter().zip(found.byte_sizes()).map(|(row, theirs)| own[row.point as usize] + theirs);
            let cuts = arrays::cut_by_size(byte_sizes, most_bytes);
            let pieces: Vec<_> = cuts.into_iter().flat_map(|cut| found.rows[cut].chunks(PIECE_ROWS)).collect();
            let work = |rows| encode(vec![self.batch(&chunk, &found, rows)?]);
            parallel::map_in_order(runtime.workers(), pieces.into_iter(), work, &mut *consume)
        })?;
        if summary.points > 0 && summary.points_unmatched == summary.points {
            runtime.observer.warn(&format!("no neighbour was found for any of {}", counted(summary.points, "point")));
        }
        let crate::scan::QuerySummary { rows_scanned, blocks_read, bytes_read, requests, .. } = scan.summary();
        summary.partitions_opened = search.partitions_opened();
        Ok(NearestSummary { rows_scanned, blocks_read, bytes_read, requests, rejected_lines, ..summary })
    }
}
