//! GeoPackage: an SQLite database with a table for each layer.

use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::{FeatureSink, bad_feature};
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::Evidence;
use crate::input::find_column;
use crate::input::shape::{Fault, Shape};
use crate::storage::Location;
use crate::words::{listed, quoted};

struct Layer {
    table: String,
    geometry_column: String,
    kind: String,
    srs: i64,
}

/// `path` is where `file` is on this machine.
pub fn read(path: &Path, file: &Location, layer: Option<&str>, sink: &mut FeatureSink) -> Result<()> {
    let failed = |error: rusqlite::Error| Error::undecodable(file, "a GeoPackage", error);
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let layer = choose(layers(&database).map_err(failed)?, layer, sink.wants_points(), file)?;
    sink.table.crs = crs(&database, layer.srs).map_err(failed)?;
    let mut statement =
        database.prepare(&format!("SELECT * FROM \"{}\"", layer.table.replace('"', "\"\""))).map_err(failed)?;
    let declared =
        |column: rusqlite::Column| (column.name().to_owned(), column.decl_type().unwrap_or_default().to_uppercase());
    let columns: Vec<_> = statement.columns().map(declared).collect();
    let geometry = statement.column_index(&layer.geometry_column).map_err(failed)?;
    let mut rows = statement.query([]).map_err(failed)?;
    while let Some(row) = rows.next().map_err(failed)? {
        for (index, (name, declared)) in columns.iter().enumerate().filter(|(index, _)| *index != geometry) {
            set_cell(name, declared, row.get_ref(index).map_err(failed)?, sink);
        }
        let blob = row.get::<_, Option<Vec<u8>>>(geometry).map_err(failed)?.unwrap_or_default();
        let shape = decode(&blob).map_err(bad_feature(file, sink.count))?;
        sink.end_feature(Some(shape))?;
    }
    Ok(())
}

fn layers(database: &Connection) -> rusqlite::Result<Vec<Layer>> {
    let mut statement =
        database.prepare("SELECT table_name, column_name, geometry_type_name, srs_id FROM gpkg_geometry_columns")?;
    let layer = |row: &rusqlite::Row| {
        Ok(Layer { table: row.get(0)?, geometry_column: row.get(1)?, kind: row.get(2)?, srs: row.get(3)? })
    };
    statement.query_map([], layer)?.collect()
}

fn choose(mut layers: Vec<Layer>, wanted: Option<&str>, wants_points: bool, file: &Location) -> Result<Layer> {
    let names: Vec<_> = layers.iter().map(|layer| layer.table.clone()).collect();
    let (what, option, other_kinds) = match wants_points {
        true => ("points", "‹input_layer›", ["POLYGON", "LINESTRING"]),
        false => ("polygons", "‹layer›", ["POINT", "LINESTRING"]),
    };
    let may_do = |index: &usize| !other_kinds.iter().any(|kind| layers[*index].kind.to_uppercase().ends_with(kind));
    let candidates: Vec<_> = match wanted {
        Some(wanted) => find_column(&names, wanted).into_iter().collect(),
        None if names.len() == 1 => vec![0],
        None => (0..names.len()).filter(may_do).collect(),
    };
    if let [only] = candidates[..] {
        return Ok(layers.swap_remove(only));
    }
    let problem = match wanted {
        Some(wanted) => format!("it has no layer {}", quoted(wanted)),
        None => format!("it does not have just one layer of {what}"),
    };
    Err(ErrorKind::NotFound.in_file(file, problem, format!("choose with {option} from {}", listed(names))))
}

fn set_cell(name: &str, declared: &str, value: ValueRef, sink: &mut FeatureSink) {
    match value {
        ValueRef::Integer(value) if declared == "BOOLEAN" => sink.set_literal(name, &(value != 0).to_string()),
        ValueRef::Integer(value) => sink.set_literal(name, &value.to_string()),
        ValueRef::Real(value) => sink.set_literal(name, &format!("{value:?}")),
        ValueRef::Text(text) if declared.starts_with("DATE") => {
            sink.table.cells.set(name, Some((&String::from_utf8_lossy(text), Evidence::of_time(text))))
        }
        ValueRef::Text(text) => sink.set_string(name, &String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => {
            let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            sink.table.cells.set(name, Some((&hex, Evidence::TEXT)))
        }
        ValueRef::Null => sink.table.cells.set(name, None),
    }
}

fn crs(database: &Connection, srs: i64) -> rusqlite::Result<Option<String>> {
    let read = |row: &rusqlite::Row| {
        // A system that WKT 1 cannot hold is only in this column, which an extension adds.
        let newer =
            row.get::<_, String>("definition_12_063").ok().filter(|text| !["", "undefined"].contains(&text.as_str()));
        let older: String = row.get("definition")?;
        let definition = newer.filter(|_| ["", "undefined"].contains(&older.as_str())).unwrap_or(older);
        Ok((row.get::<_, String>("organization")?, row.get::<_, i64>("organization_coordsys_id")?, definition))
    };
    let found = database.query_row("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [srs], read);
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
