//! Gives each row of a count the outline of its cell or its area.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use crate::areas::AreaIndex;
use crate::arrays::{self, Encode, Producer};
use crate::curve::CellGrid;
use crate::error::{OrEncoding, Result};
use crate::expr::areas_of;
use crate::geometry::Polygon;
use crate::input::Shape;
use crate::parallel::Emit;

/// An area may have a million vertices, and a row for each day.
const BATCH_BYTES: usize = 4 << 20;

pub struct Outliner {
    areas: Arc<AreaIndex>,
    /// The column of the cells' names, and their grid.
    cells: Option<(usize, CellGrid)>,
    /// With the outline last: WKB, or WKT if it is text.
    pub schema: SchemaRef,
}

impl Outliner {
    pub fn new(table: &Schema, areas: Arc<AreaIndex>, cells: Option<(usize, CellGrid)>, is_text: bool) -> Self {
        let field = arrays::outline_field(table.fields().iter().map(|field| field.name()));
        let field = if is_text { Field::new(field.name(), DataType::Utf8, true) } else { field };
        Self { areas, cells, schema: Schema::new([&table.fields()[..], &[field.into()]].concat()).into() }
    }

    fn outline(&self, table: &RecordBatch, row: usize) -> Result<Option<Vec<u8>>> {
        let is_text = self.schema.field(table.num_columns() - 1).data_type().is_string();
        let spell = |shapes: &[&Shape]| if is_text { Shape::outline_wkt(shapes) } else { Shape::outline_wkb(shapes) };
        let Some((column, grid)) = self.cells else {
            let shapes: Vec<_> =
                self.areas.shapes_of(areas_of(table).value(row)).iter().map(|(_, of)| &of.shape).collect();
            return (!shapes.is_empty()).then(|| spell(&shapes)).transpose();
        };
        let names = table.column(column).as_string::<i32>();
        let ring = names.is_valid(row).then(|| grid.outline(names.value(row))).flatten();
        ring.map(|ring| spell(&[&Shape { polygons: vec![Polygon::from_rings([ring])], ..Shape::default() }]))
            .transpose()
    }

    /// Puts the outlines in the place of the areas, which are the last column.
    fn add(&self, table: &RecordBatch, emit: Emit<RecordBatch>) -> Result<()> {
        let mut outlines = Vec::new();
        let mut bytes = 0;
        for row in 0..table.num_rows() {
            outlines.push(self.outline(table, row)?.inspect(|outline| bytes += outline.len()));
            if bytes >= BATCH_BYTES || row + 1 == table.num_rows() {
                let mut columns = table.slice(row + 1 - outlines.len(), outlines.len()).columns().to_vec();
                let outlines: ArrayRef = Arc::new(BinaryArray::from_iter(outlines.drain(..)));
                columns.pop();
                columns.push(arrow_cast::cast(&outlines, self.schema.field(columns.len()).data_type()).encoding()?);
                emit(arrays::named_batch(self.schema.fields().iter().map(|field| field.name()).zip(columns))?)?;
                bytes = 0;
            }
        }
        Ok(())
    }
}

/// With no outliner, the input as it is.
pub struct Outlined<'a, I>(pub I, pub Option<&'a Outliner>);

impl<I: Producer> Producer for Outlined<'_, I> {
    type Summary = I::Summary;

    fn produce<P: Send>(&self, encode: Encode<P>, consume: Emit<P>) -> Result<I::Summary> {
        let Some(outliner) = self.1 else { return self.0.produce(encode, consume) };
        self.0.for_each(|table| outliner.add(&table, &mut |outlined| consume(encode(vec![outlined])?)))
    }
}
