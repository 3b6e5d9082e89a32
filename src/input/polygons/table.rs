//! Polygons in a column of a Parquet or Arrow table.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::arrow_reader::RowSelection;

use super::{Budget, Features, PolygonFile, Request, decode_each, joined};
use crate::arrays;
use crate::arrays::only_pair;
use crate::error::{Error, OrEncoding, Result};
use crate::input::geo_column::GeoColumn;
use crate::input::ipc::IpcInput;
use crate::input::parquet::ParquetInput;
use crate::input::shape::Shape;
use crate::input::{find_column, names, require_column};
use crate::parallel;
use crate::storage::{Location, Reader};
use crate::words::{listed, quoted};

const BATCH_FEATURES: usize = 4096;
/// With a dictionary, each may be as large as the whole file.
const ATTRIBUTES_PER_BATCH: usize = 512;
/// Few enough to be decoded while they are in the cache.
const SHAPES_PER_TASK: usize = 128;

struct ParquetFeatures {
    input: ParquetInput,
    file: Location,
    geometry: GeoColumn,
    attributes: Vec<usize>,
}

pub fn open_parquet(reader: Reader, &Request { geometry, budget, .. }: &Request) -> Result<PolygonFile> {
    let file = reader.location().clone();
    let input = ParquetInput::open(reader)?;
    let Some((geometry, attributes)) = choose(input.schema(), input.geo_columns(), geometry, &file)? else {
        return open_places(input.schema(), input.all_batches(BATCH_FEATURES)?, &file, budget);
    };
    let names = attributes.iter().map(|&index| input.schema().field(index).name().clone()).collect();
    let GeoColumn { crs, spherical, .. } = geometry.clone();
    let features = ParquetFeatures { input, file: file.clone(), geometry, attributes };
    Ok(PolygonFile { spherical, ..PolygonFile::new(&file, names, features, crs) })
}

pub fn open_arrow(reader: Reader, &Request { geometry, budget, .. }: &Request) -> Result<PolygonFile> {
    let file = reader.location().clone();
    let input = IpcInput::open(reader)?;
    let schema = input.schema();
    let Some((geometry, attributes)) =
        choose(&schema, GeoColumn::declared(&schema, schema.metadata()), geometry, &file)?
    else {
        return open_places(&schema, input, &file, budget);
    };
    let table = arrow_select::concat::concat_batches(&schema, &input.collect::<Result<Vec<_>>>()?).encoding()?;
    let cells = plain(table.column(geometry.index))?;
    let shapes = decode_each(&file, &Vec::from_iter(0..cells.len()), budget, 1, |row| {
        Shape::from_cell(&cells, row, &geometry.encoding)
    })?;
    let column = |&index: &usize| Ok((schema.field(index).name().clone(), plain(table.column(index))?));
    let columns = attributes.iter().map(column).collect::<Result<_>>()?;
    Ok(PolygonFile { spherical: geometry.spherical, ..PolygonFile::loaded(&file, columns, shapes, geometry.crs) })
}

fn open_places(
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    file: &Location,
    budget: &Budget,
) -> Result<PolygonFile> {
    let names = arrays::owned_names(schema);
    let pair = only_pair(&names).ok_or_else(|| {
        let problem = format!("none of its columns is geometry: {}", listed(names.iter().map(|name| quoted(name))));
        Error::input(file, problem, "give GeoParquet, or name the column of WKB or WKT with ‹polygons.geometry›")
    })?;
    let table = arrow_select::concat::concat_batches(schema, &batches.collect::<Result<Vec<_>>>()?).encoding()?;
    let columns = table.columns().iter().map(plain).collect::<Result<Vec<_>>>()?;
    PolygonFile::of_places(
        file,
        names.into_iter().zip(columns.clone()).collect(),
        pair.map(|index| &columns[index]),
        budget,
    )
}

/// The geometry column, and the columns that are no geometry.
fn choose(
    schema: &Schema,
    declared: Vec<GeoColumn>,
    named: Option<&str>,
    file: &Location,
) -> Result<Option<(GeoColumn, Vec<usize>)>> {
    let names = names(schema);
    let named = named.map(|name| require_column(&names, name, "‹polygons.geometry›", file)).transpose()?;
    let usual = ["geometry", "geom", "wkb_geometry", "the_geom", "wkb", "wkt", "shape"];
    let place = named.or(declared.first().map(|first| first.index));
    let Some(place) = place.or_else(|| usual.iter().find_map(|name| find_column(&names, name))) else {
        return Ok(None);
    };
    let is_attribute = |&index: &usize| index != place && declared.iter().all(|column| column.index != index);
    let attributes = (0..names.len()).filter(is_attribute).collect();
    Ok(Some((declared.into_iter().find(|column| column.index == place).unwrap_or(GeoColumn::plain(place)), attributes)))
}

fn plain(column: &ArrayRef) -> Result<ArrayRef> {
    let field = arrays::parquet_field(&arrow_schema::Field::new("", column.data_type().clone(), true));
    arrays::convert(column, arrays::plain_field(&field).data_type()).encoding()
}

impl ParquetFeatures {
    /// One thread at a time unpacks a batch, while the others decode theirs. `rows` are all the group's.
    fn group_shapes(
        &self,
        group: usize,
        rows: Range<usize>,
        indices: &[usize],
        budget: &Budget,
        threads: usize,
    ) -> Result<Vec<Shape>> {
        let chosen = indices.iter().map(|index| index - rows.start..index - rows.start + 1);
        let chosen = (indices.len() < rows.len()).then(|| RowSelection::from_consecutive_ranges(chosen, rows.len()));
        let mut rest = indices;
        let batches = self.input.batches(vec![group], &[self.geometry.index], chosen, SHAPES_PER_TASK)?.map(|batch| {
            let cells = plain(batch?.column(0))?;
            Ok((rest.split_off(..cells.len()).ok_or_else(|| miscounted(&self.file))?, cells))
        });
        let decode = |batch: Result<(&[usize], ArrayRef)>| {
            let (indices, cells) = batch?;
            decode_each(&self.file, indices, budget, 1, |row| Shape::from_cell(&cells, row, &self.geometry.encoding))
        };
        let threads = threads.min(indices.len().div_ceil(SHAPES_PER_TASK));
        let shapes = joined(parallel::map(threads, batches, decode)?);
        if shapes.len() == indices.len() { Ok(shapes) } else { Err(miscounted(&self.file)) }
    }
}

impl Features for ParquetFeatures {
    fn count(&self) -> usize {
        self.input.row_groups().iter().map(|group| group.num_rows().max(0) as usize).sum()
    }

    fn column(&self, index: usize, budget: &Budget) -> Result<ArrayRef> {
        let groups = (0..self.input.row_groups().len()).collect();
        let batches = self.input.batches(groups, &[self.attributes[index]], None, ATTRIBUTES_PER_BATCH)?;
        let piece = |batch: Result<RecordBatch>| {
            let batch = batch?;
            // It is held twice while it is joined, and once more for the areas.
            budget.take_bytes(3 * arrays::byte_size(&batch) as u64, "attributes", &self.file)?;
            plain(batch.column(0))
        };
        let mut pieces = batches.map(piece).collect::<Result<Vec<_>>>()?;
        pieces.push(plain(&new_empty_array(self.input.schema().field(self.attributes[index]).data_type()))?);
        let column = arrow_select::concat::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>()).encoding()?;
        if column.len() == self.count() { Ok(column) } else { Err(miscounted(&self.file)) }
    }

    fn shapes(self: Box<Self>, indices: &[usize], budget: &Budget, threads: usize) -> Result<Vec<Shape>> {
        let mut groups = Vec::new();
        let mut rest = indices;
        let mut end = 0;
        for (number, group) in self.input.row_groups().iter().enumerate() {
            let rows = end..end + group.num_rows().max(0) as usize;
            let (own, later) = rest.split_at(rest.partition_point(|&index| index < rows.end));
            end = rows.end;
            rest = later;
            groups.extend((!own.is_empty()).then_some((number, rows, own)));
        }
        let threads_each = threads / groups.len().clamp(1, threads);
        parallel::map(threads, groups, |(group, rows, own)| self.group_shapes(group, rows, own, budget, threads_each))
            .map(joined)
    }
}

fn miscounted(file: &Location) -> Error {
    Error::input(file, "it does not hold as many rows as its footer says", "it is damaged, so get a whole copy")
}
