//! The result's columns: the file's, the store's, and then the rank and the distance.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::NearestOptions;
use super::chunks::Chunk;
use super::fetch::{Found, Row};
use crate::columnar::{self, POSITION_KEY, Positions};
use crate::error::{OrEncoding, Result};
use crate::input::{PointFiles, require_column};
use crate::query::ordering::split_direction;
use crate::store::Store;

const PREFIX: &str = "nearest_";

#[derive(Clone, Copy)]
enum ColumnOrigin {
    File(usize),
    Store(usize),
    Geometry,
    Rank,
    Distance,
}

pub struct Columns {
    /// All that can be asked for.
    all: Vec<(Field, ColumnOrigin)>,
    /// Places in `all`: of the result's columns, and of those to sort by, with whether they descend.
    pub(super) kept: Vec<usize>,
    pub(super) order: Vec<(usize, bool)>,
    /// The file's plain schema.
    pub(super) file: SchemaRef,
    /// The store's columns that have to be read, rising.
    pub(super) stored: Vec<usize>,
}

impl Columns {
    pub(super) fn new(files: &PointFiles, store: &Store, options: &NearestOptions, geometry: bool) -> Result<Self> {
        let file = files.schema(None)?;
        let stored = store.columns.schema.fields();
        let mut all: Vec<_> =
            (0..).zip(file.fields()).map(|(place, field)| (Field::clone(field), ColumnOrigin::File(place))).collect();
        let free = |name: &str, all: &[(Field, ColumnOrigin)]| {
            columnar::free_name(name, PREFIX, all.iter().map(|(field, _)| field.name()))
        };
        // Named before the store's columns, so that only the file's can take their names.
        all.push((Field::new(free("rank", &all), DataType::Int64, true), ColumnOrigin::Rank));
        all.push((Field::new(free("distance_m", &all), DataType::Float64, true), ColumnOrigin::Distance));
        let ours: Vec<_> = all.iter().map(|(field, _)| field.name().clone()).collect();
        let mut taken = [ours.clone(), stored.iter().map(|field| field.name().clone()).collect()].concat();
        for (place, field) in stored.iter().enumerate() {
            let mut field = Field::clone(field).with_nullable(true);
            if ours.iter().any(|name| name.eq_ignore_ascii_case(field.name())) {
                field.set_name(columnar::free_name(field.name(), PREFIX, taken.iter()));
                taken.push(field.name().clone());
            }
            // A row's position is that of the file's point.
            field.metadata_mut().remove(POSITION_KEY);
            all.insert(all.len() - 2, (field, ColumnOrigin::Store(place)));
        }

        let names: Vec<_> = all.iter().map(|(field, _)| field.name().clone()).collect();
        let find = |name: &str, flag: &str| require_column(&names, name, flag, &"the result");
        let mut kept = Vec::new();
        for name in options.columns.as_ref().unwrap_or(&names) {
            let place = find(name, "--columns")?;
            kept.extend((!kept.contains(&place)).then_some(place));
        }
        if geometry && !kept.iter().any(|&place| columnar::is_position(&all[place].0)) {
            kept.insert(kept.len() - if options.columns.is_none() { 2 } else { 0 }, all.len());
            all.push((columnar::geometry_field(names.iter()), ColumnOrigin::Geometry));
        }
        let key = |text: &String| {
            let (name, descends) = if names.contains(text) { (text.as_str(), false) } else { split_direction(text) };
            Ok((find(name, "--order-by")?, descends))
        };
        let order = options.order_by.iter().map(key).collect::<Result<Vec<_>>>()?;
        let is_used = |place: &usize| kept.contains(place) || order.iter().any(|key| key.0 == *place);
        let in_store = |place: usize| if let ColumnOrigin::Store(column) = all[place].1 { Some(column) } else { None };
        let stored = (0..all.len()).filter(is_used).filter_map(in_store).collect();
        Ok(Self { all, kept, order, file: columnar::plain_schema(&file), stored })
    }

    /// As the result declares it. Batches have its plain types.
    pub fn schema(&self) -> Schema {
        self.schema_of(&self.kept)
    }

    fn schema_of(&self, places: &[usize]) -> Schema {
        Schema::new(places.iter().map(|&place| self.all[place].0.clone()).collect::<Vec<_>>())
    }
}

/// Some rows of the result.
pub struct Piece<'a> {
    pub columns: &'a Columns,
    pub chunk: &'a Chunk,
    pub found: &'a Found,
    pub rows: &'a [Row],
}

impl Piece<'_> {
    pub fn batch(&self, places: &[usize]) -> Result<RecordBatch> {
        let columns = places.iter().map(|&place| self.column(self.columns.all[place].1)).collect::<Result<_>>()?;
        columnar::batch(columnar::plain_schema(&self.columns.schema_of(places)), columns, self.rows.len())
    }

    fn column(&self, origin: ColumnOrigin) -> Result<ArrayRef> {
        let matched = self.rows.iter().map(|row| (row.rank > 0).then_some(row));
        match origin {
            ColumnOrigin::File(place) => {
                let points = UInt32Array::from_iter_values(self.rows.iter().map(|row| row.point));
                arrow_select::take::take(self.chunk.rows.column(place), &points, None).encoding()
            }
            ColumnOrigin::Store(column) => {
                let place = self.columns.stored.partition_point(|&earlier| earlier < column);
                let sources: Vec<&dyn Array> = self.found.batches.iter().map(|batch| &**batch.column(place)).collect();
                let places: Vec<_> = self.rows.iter().map(|row| (row.batch as usize, row.row as usize)).collect();
                arrow_select::interleave::interleave(&sources, &places).encoding()
            }
            ColumnOrigin::Geometry => {
                let axis = |values: &[f64]| {
                    Float64Array::from_iter_values(self.rows.iter().map(|row| values[row.point as usize]))
                };
                Ok(columnar::wkb_points(&Positions::new(&axis(&self.chunk.xs), &axis(&self.chunk.ys))?))
            }
            ColumnOrigin::Rank => Ok(Arc::new(Int64Array::from_iter(matched.map(|row| Some(i64::from(row?.rank)))))),
            ColumnOrigin::Distance => Ok(Arc::new(Float64Array::from_iter(matched.map(|row| Some(row?.metres))))),
        }
    }
}
