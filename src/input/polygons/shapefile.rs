//! A Shapefile of polygons. Only the columns and the shapes that are asked for are decoded.

use std::ops::Range;

use arrow_array::ArrayRef;
use bytes::Bytes;

use super::bundle::Bundle;
use super::{Budget, Features, PolygonFile, Request, decode_each};
use crate::error::Result;
use crate::input::features::dbf::{Dbf, is_deleted};
use crate::input::features::shapefile::{Shapefile, decode};
use crate::input::shape::Shape;
use crate::storage::{Location, Reader};

struct ShapefileFeatures {
    shapes: Reader,
    records: Vec<Range<u64>>,
    table: Option<(Dbf, Bytes)>,
}

pub fn open(bundle: &mut Bundle, stem: &str, named: &Location, request: &Request) -> Result<PolygonFile> {
    let file = Shapefile::open(|extension| bundle.member(&format!("{stem}.{extension}")), named, request.encoding)?;
    let mut records = file.records(0..file.count)?;
    let table = file.table.map(|table| table.records(0..table.rows).map(|rows| (table, rows))).transpose()?;
    if let Some((table, rows)) = &table {
        let mut rows = rows.chunks_exact(table.record_bytes);
        records.retain(|_| rows.next().is_some_and(|row| !is_deleted(row)));
    }
    let names = table.as_ref().map_or(Vec::new(), |(table, _)| table.names.clone());
    Ok(PolygonFile::new(named, names, ShapefileFeatures { shapes: file.shapes, records, table }, file.crs))
}

impl Features for ShapefileFeatures {
    fn count(&self) -> usize {
        self.records.len()
    }

    fn column(&self, index: usize, _: &Budget) -> Result<ArrayRef> {
        let (table, rows) = self.table.as_ref().expect("only a table gives names to ask by");
        table.column(rows, index)
    }

    fn shapes(self: Box<Self>, indices: &[usize], budget: &Budget, threads: usize) -> Result<Vec<Shape>> {
        let mut shapes = Vec::with_capacity(indices.len());
        // In slices, so that the file and its vertices are not both in memory whole.
        for indices in indices.chunks(4096) {
            let ranges: Vec<_> = indices.iter().map(|&index| self.records[index].clone()).collect();
            let records = self.shapes.read_ranges(&ranges)?;
            shapes.extend(decode_each(self.shapes.location(), indices, budget, threads, |place| {
                decode(&records[place])
            })?);
        }
        Ok(shapes)
    }
}
