//! ESRI Shapefiles. Records are fetched by their offsets, so unwanted ones are never read.

use std::ops::Range;

use encoding_rs::Encoding;

use super::dbf::{Dbf, is_deleted};
use super::{FeatureSink, bad_feature};
use crate::error::{Error, Result};
use crate::geometry::{Point, nest_rings};
use crate::input::shape::{Fault, Shape};
use crate::storage::{Location, Reader};

pub const MAGIC: &[u8] = &[0, 0, 0x27, 0x0a];
/// The extensions of the files that are read beside the .shp file.
pub const COMPANIONS: [&str; 4] = ["shx", "dbf", "prj", "cpg"];
const HEADER_BYTES: u64 = 100;
const ENTRY_BYTES: u64 = 8;
const RECORDS_PER_READ: usize = 1024;

pub struct Shapefile {
    pub shapes: Reader,
    pub table: Option<Dbf>,
    pub crs: Option<String>,
    pub count: usize,
    index: RecordIndex,
}

enum RecordIndex {
    File(Reader),
    /// Where there is no such file.
    Walked(Vec<Range<u64>>),
}

/// Offsets and lengths count big-endian 16-bit words.
fn bytes_at(bytes: &[u8], at: usize) -> u64 {
    2 * u64::from(u32::from_be_bytes(bytes[at..].as_chunks().0[0]))
}

fn checked_length(reader: &Reader) -> Result<u64> {
    let header = reader.read(0..reader.size().min(HEADER_BYTES))?;
    let has_header = header.len() == HEADER_BYTES as usize && header.starts_with(MAGIC);
    if !has_header || bytes_at(&header, 24) > reader.size() {
        return Err(Error::cut_short(reader.location(), "it is no whole Shapefile"));
    }
    Ok(bytes_at(&header, 24).max(HEADER_BYTES))
}

impl Shapefile {
    /// `member` gives the file with an extension, if there is one.
    pub fn open(
        mut member: impl FnMut(&str) -> Result<Option<Reader>>,
        named: &Location,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let shapes = member("shp")?
            .ok_or_else(|| Error::input(named, "its .shp file is missing", "keep a Shapefile's files together"))?;
        let mut text_of = |extension| -> Result<_> {
            let bytes = member(extension)?.map(|reader| reader.read_all()).transpose()?;
            let text =
                bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned());
            Ok(text.filter(|text| !text.is_empty()))
        };
        let crs = text_of("prj")?;
        let code_page = text_of("cpg")?;
        let length = checked_length(&shapes)?;
        let (count, index) = match member("shx")? {
            Some(index) => {
                (((checked_length(&index)? - HEADER_BYTES) / ENTRY_BYTES) as usize, RecordIndex::File(index))
            }
            None => walk(&shapes, length).map(|records| (records.len(), RecordIndex::Walked(records)))?,
        };
        let table = member("dbf")?.map(|reader| Dbf::open(reader, code_page.as_deref(), encoding)).transpose()?;
        if let Some(table) = table.as_ref().filter(|table| table.rows != count) {
            let problem = format!("it has {count} shapes, but its .dbf has {} rows", table.rows);
            let remedy = "the files do not belong together, so get a whole copy";
            return Err(Error::input(shapes.location(), problem, remedy));
        }
        Ok(Self { shapes, table, crs, count, index })
    }

    /// Where the contents of those records are.
    pub fn records(&self, rows: Range<usize>) -> Result<Vec<Range<u64>>> {
        let records: Vec<_> = match &self.index {
            RecordIndex::Walked(records) => records[rows.clone()].into(),
            RecordIndex::File(index) => {
                let [start, end] = [rows.start, rows.end].map(|row| HEADER_BYTES + row as u64 * ENTRY_BYTES);
                let content = |entry| bytes_at(entry, 0) + 8..bytes_at(entry, 0) + 8 + bytes_at(entry, 4);
                index.read(start..end)?.chunks_exact(ENTRY_BYTES as usize).map(content).collect()
            }
        };
        let cut_short =
            |place| Error::cut_short(self.shapes.location(), "the file ends inside it").at_feature(rows.start + place);
        records.iter().position(|record| record.end > self.shapes.size()).map(cut_short).map_or(Ok(records), Err)
    }

    pub fn read(&self, sink: &mut FeatureSink) -> Result<()> {
        sink.table.crs = self.crs.clone();
        for start in (0..self.count).step_by(RECORDS_PER_READ) {
            let rows = start..self.count.min(start + RECORDS_PER_READ);
            let attributes = self.table.as_ref().map(|table| table.records(rows.clone())).transpose()?;
            for (place, shape) in self.shapes.read_ranges(&self.records(rows)?)?.iter().enumerate() {
                if let Some((table, attributes)) = self.table.as_ref().zip(attributes.as_ref()) {
                    let record = &attributes[place * table.record_bytes..];
                    if is_deleted(record) {
                        continue;
                    }
                    table.set_cells(record, sink)?;
                }
                let shape = decode(shape).map_err(bad_feature(self.shapes.location(), start + place))?;
                sink.end_feature(Some(shape))?;
            }
        }
        Ok(())
    }
}

fn walk(shapes: &Reader, length: u64) -> Result<Vec<Range<u64>>> {
    let mut records = Vec::new();
    let mut start = HEADER_BYTES + 8;
    while start <= length {
        let end = start + bytes_at(&shapes.read(start - 4..start)?, 0);
        records.push(start..end);
        start = end + 8;
    }
    Ok(records)
}

pub fn decode(record: &[u8]) -> Result<Shape, Fault> {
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
        kind @ (1 | 11 | 21) => {
            shape.points = points(4, 1).ok_or_else(cut_short)?.into();
            let height = record[20..].first_chunk().filter(|_| kind == 11);
            shape.height = height.copied().map(f64::from_le_bytes);
        }
        8 | 18 | 28 => shape.points = number(36).and_then(|count| points(40, count)).ok_or_else(cut_short)?.into(),
        3 | 13 | 23 => shape.lines = chains().ok_or_else(cut_short)?.into(),
        5 | 15 | 25 => shape.polygons = nest_rings(chains().ok_or_else(cut_short)?),
        kind => return Err(format!("its shape type {kind} is not a point, line or polygon")),
    }
    shape.lines.retain(|line| !line.is_empty());
    Ok(shape)
}
