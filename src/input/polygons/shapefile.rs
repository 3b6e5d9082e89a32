//! ESRI Shapefiles. Records are fetched by their offsets, so unwanted ones are never read.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::bundle::Bundle;
use super::dbf::Dbf;
use super::{Features, PolygonFile, Request, decode_each};
use crate::error::{Error, Result};
use crate::geometry::{Point, nest_rings};
use crate::input::shape::{Fault, Shape};
use crate::storage::{Location, Reader};

const MAGIC: [u8; 4] = [0, 0, 0x27, 0x0a];
const HEADER_BYTES: u64 = 100;

struct Shapefile {
    shapes: Reader,
    records: Vec<Range<u64>>,
    table: Option<Dbf>,
}

pub fn open(bundle: &mut Bundle, stem: &str, named: &Location, request: &Request) -> Result<PolygonFile> {
    let mut member = |extension: &str| bundle.member(&format!("{stem}.{extension}"));
    let shapes = member("shp")?
        .ok_or_else(|| Error::input(named, "its .shp file is missing", "keep a Shapefile's files together"))?;
    let mut text_of = |extension| -> Result<_> {
        let bytes = member(extension)?.map(|reader| reader.read_all()).transpose()?;
        let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned());
        Ok(text.filter(|text| !text.is_empty()))
    };
    let crs = text_of("prj")?;
    let code_page = text_of("cpg")?;
    let mut records = record_ranges(&shapes, member("shx")?)?;
    let table = member("dbf")?.map(|reader| Dbf::open(&reader, code_page.as_deref(), request.encoding)).transpose()?;
    if let Some(table) = &table {
        if table.deleted().len() != records.len() {
            let problem = format!("it has {} shapes, but its .dbf has {} rows", records.len(), table.deleted().len());
            let remedy = "the files do not belong together, so get a whole copy";
            return Err(Error::input(shapes.location(), problem, remedy));
        }
        let mut deleted = table.deleted();
        records.retain(|_| deleted.next() == Some(false));
    }
    let names = table.as_ref().map_or(Vec::new(), Dbf::names);
    Ok(PolygonFile::new(named, names, Shapefile { shapes, records, table }, crs))
}

/// Where each record's content is, by the index if there is one, or else by walking the file.
fn record_ranges(shapes: &Reader, index: Option<Reader>) -> Result<Vec<Range<u64>>> {
    // Offsets and lengths count big-endian 16-bit words.
    let bytes_at = |bytes: &[u8], at: usize| 2 * u64::from(u32::from_be_bytes(bytes[at..].as_chunks().0[0]));
    let checked_length = |reader: &Reader| {
        let header = reader.read(0..reader.size().min(HEADER_BYTES))?;
        let has_header = header.len() == HEADER_BYTES as usize && header.starts_with(&MAGIC);
        if !has_header || bytes_at(&header, 24) > reader.size() {
            return Err(Error::cut_short(reader.location(), "it is no whole Shapefile"));
        }
        Ok(bytes_at(&header, 24).max(HEADER_BYTES))
    };
    let length = checked_length(shapes)?;
    let mut records = Vec::new();
    if let Some(index) = index {
        let entries = index.read(HEADER_BYTES..checked_length(&index)?)?;
        let content = |entry| bytes_at(entry, 0) + 8..bytes_at(entry, 0) + 8 + bytes_at(entry, 4);
        records.extend(entries.chunks_exact(8).map(content));
    } else {
        let mut start = HEADER_BYTES + 8;
        while start <= length {
            let end = start + bytes_at(&shapes.read(start - 4..start)?, 0);
            records.push(start..end);
            start = end + 8;
        }
    }
    match records.iter().position(|record| record.end > shapes.size()) {
        Some(index) => Err(Error::cut_short(shapes.location(), "the file ends inside it").at_feature(index)),
        None => Ok(records),
    }
}

impl Features for Shapefile {
    fn count(&self) -> usize {
        self.records.len()
    }

    fn column(&self, index: usize) -> Result<ArrayRef> {
        self.table.as_ref().expect("only a table gives names to ask by").column(index)
    }

    fn shapes(self: Box<Self>, indices: &[usize], threads: usize) -> Result<Vec<Shape>> {
        let mut shapes = Vec::with_capacity(indices.len());
        // In slices, so that the file and its vertices are not both in memory whole.
        for indices in indices.chunks(4096) {
            let ranges: Vec<_> = indices.iter().map(|&index| self.records[index].clone()).collect();
            let records = self.shapes.read_ranges(&ranges)?;
            shapes.extend(decode_each(self.shapes.location(), indices, threads, |place| decode(&records[place]))?);
        }
        Ok(shapes)
    }
}

fn decode(record: &[u8]) -> Result<Shape, Fault> {
    let cut_short = || Fault::from("its record is damaged");
    let number = |at: usize| Some(u32::from_le_bytes(*record.get(at..)?.first_chunk()?) as usize);
    let points = |at: usize, count: usize| -> Option<Vec<Point>> {
        let values = record.get(at..)?.get(..count.checked_mul(16)?)?.as_chunks().0;
        Some(values.as_chunks::<2>().0.iter().map(|pair| pair.map(f64::from_le_bytes)).collect())
    };
    // After the type and a box: the counts of parts and of points, each part's first point, the points.
    let chains = || -> Option<Vec<Vec<Point>>> {
        let parts = number(36)?;
        let total = number(40)?;
        let first_point = parts.checked_mul(4)?.checked_add(44).filter(|&at| at <= record.len())?;
        let start = |part: usize| if part == parts { Some(total) } else { number(44 + 4 * part) };
        let chain = |part| points(first_point + 16 * start(part)?, start(part + 1)?.checked_sub(start(part)?)?);
        (0..parts).map(chain).collect()
    };
    let mut shape = Shape::default();
    // Types with Z or M are ten or twenty higher, and keep those values after the others.
    match number(0).ok_or_else(cut_short)? {
        0 => {}
        1 | 11 | 21 => shape.points = points(4, 1).ok_or_else(cut_short)?,
        8 | 18 | 28 => shape.points = number(36).and_then(|count| points(40, count)).ok_or_else(cut_short)?,
        3 | 13 | 23 => shape.lines = chains().ok_or_else(cut_short)?,
        5 | 15 | 25 => shape.polygons = nest_rings(chains().ok_or_else(cut_short)?),
        kind => return Err(format!("its shape type {kind} is not a point, line or polygon")),
    }
    shape.lines.retain(|line| !line.is_empty());
    Ok(shape)
}
