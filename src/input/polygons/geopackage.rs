//! GeoPackage: an SQLite database with a table for each layer.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::{PolygonFile, Request, decode_each, typed_columns};
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::Evidence;
use crate::input::find_column;
use crate::input::json::TextTable;
use crate::input::shape::{Fault, Shape};
use crate::storage::{Location, Reader};
use crate::words::{listed, quoted};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

struct Layer {
    table: String,
    geometry_column: String,
    kind: String,
    srs: i64,
}

pub fn open(reader: &Reader, request: &Request) -> Result<PolygonFile> {
    let file = reader.location();
    // In place, SQLite also sees edits that are still in the journal beside the file.
    let copy = (!reader.is_local_file()).then(|| temporary_copy(reader, request)).transpose()?;
    let path = copy.as_deref().unwrap_or(file.path());
    let failed = |error: rusqlite::Error| Error::undecodable(file, "a GeoPackage", error);
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let layer = choose(layers(&database).map_err(failed)?, request.layer, file)?;
    let (mut table, blobs) = rows(&database, &layer).map_err(failed)?;
    let shapes =
        decode_each(file, &Vec::from_iter(0..blobs.len()), request.runtime.workers(), |index| decode(&blobs[index]))?;
    Ok(PolygonFile::loaded(file, typed_columns(table.drain())?, shapes, crs(&database, layer.srs).map_err(failed)?))
}

fn temporary_copy(reader: &Reader, request: &Request) -> Result<tempfile::TempPath> {
    let failed = |error| Error::io("make a temporary copy of", reader.location(), error);
    let mut copy = request.runtime.scratch_file()?;
    std::io::copy(&mut reader.cursor(0, 8 << 20), &mut copy).map_err(failed)?;
    Ok(copy.into_temp_path())
}

fn layers(database: &Connection) -> rusqlite::Result<Vec<Layer>> {
    let mut statement =
        database.prepare("SELECT table_name, column_name, geometry_type_name, srs_id FROM gpkg_geometry_columns")?;
    let layer = |row: &rusqlite::Row| {
        Ok(Layer { table: row.get(0)?, geometry_column: row.get(1)?, kind: row.get(2)?, srs: row.get(3)? })
    };
    statement.query_map([], layer)?.collect()
}

fn choose(mut layers: Vec<Layer>, wanted: Option<&str>, file: &Location) -> Result<Layer> {
    let names: Vec<_> = layers.iter().map(|layer| layer.table.clone()).collect();
    let may_be_areas =
        |index: &usize| !["POINT", "LINESTRING"].iter().any(|kind| layers[*index].kind.to_uppercase().ends_with(kind));
    let candidates: Vec<_> = match wanted {
        Some(wanted) => find_column(&names, wanted).into_iter().collect(),
        None if names.len() == 1 => vec![0],
        None => (0..names.len()).filter(may_be_areas).collect(),
    };
    if let [only] = candidates[..] {
        return Ok(layers.swap_remove(only));
    }
    let problem = match wanted {
        Some(wanted) => format!("it has no layer {}", quoted(wanted)),
        None => "it does not have just one layer of polygons".into(),
    };
    Err(ErrorKind::NotFound.in_file(file, problem, format!("choose with ‹layer› from {}", listed(names))))
}

fn rows(database: &Connection, layer: &Layer) -> rusqlite::Result<(TextTable, Vec<Vec<u8>>)> {
    let mut statement = database.prepare(&format!("SELECT * FROM \"{}\"", layer.table.replace('"', "\"\"")))?;
    let declared =
        |column: rusqlite::Column| (column.name().to_owned(), column.decl_type().unwrap_or_default().to_uppercase());
    let columns: Vec<_> = statement.columns().map(declared).collect();
    let geometry = statement.column_index(&layer.geometry_column)?;
    let mut table = TextTable::default();
    let mut blobs = Vec::new();
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        blobs.push(row.get::<_, Option<Vec<u8>>>(geometry)?.unwrap_or_default());
        for (index, (name, declared)) in columns.iter().enumerate().filter(|(index, _)| *index != geometry) {
            let literal = |text: String| (Evidence::of_literal(text.as_bytes()), text);
            let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            let of_text = |text| if declared.starts_with("DATE") { Evidence::of_time(text) } else { Evidence::TEXT };
            let cell = match row.get_ref(index)? {
                ValueRef::Integer(value) if declared == "BOOLEAN" => Some(literal((value != 0).to_string())),
                ValueRef::Integer(value) => Some(literal(value.to_string())),
                ValueRef::Real(value) => Some(literal(format!("{value:?}"))),
                ValueRef::Text(text) => Some((of_text(text), String::from_utf8_lossy(text).into())),
                ValueRef::Blob(bytes) => Some((Evidence::TEXT, hex(bytes))),
                ValueRef::Null => None,
            };
            table.set(name, cell.as_ref().map(|(evidence, text)| (text.as_str(), *evidence)));
        }
        table.end_row();
    }
    Ok((table, blobs))
}

fn crs(database: &Connection, srs: i64) -> rusqlite::Result<Option<String>> {
    let query = "SELECT organization, organization_coordsys_id, definition FROM gpkg_spatial_ref_sys WHERE srs_id = ?";
    let found = database
        .query_row(query, [srs], |row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?, row.get::<_, String>(2)?)));
    Ok(found.optional()?.and_then(|(organization, code, definition)| match organization.to_uppercase().as_str() {
        "EPSG" => Some(format!("EPSG:{code}")),
        _ if srs <= 0 || definition == "undefined" || definition.contains("Undefined") => None,
        _ => Some(definition),
    }))
}

/// WKB after a header, whose flags say how large an envelope it has.
fn decode(blob: &[u8]) -> Result<Shape, Fault> {
    let wkb = match blob {
        [] => Some(blob),
        [b'G', b'P', _, flags, ..] => {
            [0, 32, 48, 48, 64].get(usize::from(flags >> 1 & 7)).and_then(|envelope| blob.get(8 + envelope..))
        }
        _ => None,
    };
    Shape::from_wkb(wkb.ok_or("its geometry is damaged")?)
}
