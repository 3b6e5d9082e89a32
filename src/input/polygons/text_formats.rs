//! Polygons as JSON, as bare WKT, or as CSV with a column of WKT.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};

use super::{PolygonFile, Request, TextColumns, decode_each, topojson, typed_columns};
use crate::arrays::only_pair;
use crate::error::{Error, ErrorKind, Result};
use crate::input::cells::{Evidence, is_missing};
use crate::input::csv::{Header, unique_names};
use crate::input::json::{self, Document, RECORD_SEPARATOR, RowsAt, TextTable};
use crate::input::limits::refuse_many_columns;
use crate::input::require_column;
use crate::input::shape::{ONE_SRID, Shape, srid_of_cell, stray_srid};
use crate::storage::Location;
use crate::words::{listed, quoted};

/// One record holds a whole polygon, and a coastline has millions of vertices.
const MAX_RECORD_BYTES: usize = 1 << 30;

pub fn open_json(mut text: String, file: &Location, request: &Request) -> Result<PolygonFile> {
    if text.contains(char::from(RECORD_SEPARATOR)) {
        text = text.replace(char::from(RECORD_SEPARATOR), " ");
    }
    let mut table = TextTable::default();
    let mut geometries = Vec::new();
    let mut document = Document::default();
    let mut is_topology = false;
    document.read(serde_json::Deserializer::from_str(&text), RowsAt::Top, file, &mut |record| {
        if record.get("type") == Some("\"Topology\"") {
            is_topology = true;
            return Ok(());
        }
        let bad_feature = super::bad_feature(file, geometries.len());
        let feature = record.into_feature().map_err(|error| bad_feature(json::describe(&error)))?;
        let not_geojson =
            || Error::input(file, "it is JSON, but not GeoJSON, TopoJSON or Esri JSON", "export it as one of those");
        geometries.push(feature.geometry.ok_or_else(not_geojson)?);
        table.push(&feature.properties);
        request.budget.expect(geometries.len(), geometries.len(), file)
    })?;
    if is_topology {
        return topojson::open(&text, file, document.crs, request);
    }
    request.refuse_layer(file)?;
    document.warning(file).inspect(|warning| request.runtime.observer.warn(warning));
    drop(text);
    let decode = |index: usize| Shape::from_geojson(geometries[index].get());
    let shapes =
        decode_each(file, &Vec::from_iter(0..geometries.len()), request.budget, request.runtime.workers(), decode)?;
    Ok(PolygonFile::sparse(file, table.into_columns(), shapes, document.crs))
}

pub fn open_wkt(text: &str, file: &Location, request: &Request) -> Result<PolygonFile> {
    json::below_other_lines(text.as_bytes(), file, |_| "remove it".into()).map_or(Ok(()), Err)?;
    match bare_geometries(text) {
        Some(geometries) => {
            request.budget.expect(geometries.len(), geometries.len(), file)?;
            with_geometry(Vec::new(), Arc::new(StringArray::from(geometries)), file, request)
        }
        None => open_csv(text, file, request),
    }
}

fn with_geometry(columns: TextColumns, cells: ArrayRef, file: &Location, request: &Request) -> Result<PolygonFile> {
    let shapes =
        decode_each(file, &Vec::from_iter(0..cells.len()), request.budget, request.runtime.workers(), |row| {
            Shape::from_cell(&cells, row, "wkt")
        })?;
    let srid = (0..cells.len()).find(|&row| cells.is_valid(row)).and_then(|row| srid_of_cell(&cells, row));
    if let Some((row, fault)) = stray_srid(&cells, srid) {
        return Err(ErrorKind::Coordinates.in_file(file, fault, ONE_SRID).at_feature(row));
    }
    Ok(PolygonFile::loaded(file, typed_columns(columns)?, shapes, srid.map(|srid| format!("EPSG:{srid}"))))
}

/// Whether text begins as a geometry does. A damaged one must be reported, not taken for a name.
fn starts_as_geometry(text: &str) -> bool {
    const KINDS: [&str; 3] = ["POLYGON", "POINT", "LINESTRING"];
    const OTHER_KINDS: [&str; 3] = ["GEOMETRYCOLLECTION", "CURVEPOLYGON", "MULTISURFACE"];
    let start: String =
        text.trim_start().chars().take(48).filter(|letter| !letter.is_whitespace()).collect::<String>().to_uppercase();
    let is_body = |rest: &str| rest.starts_with('(') || rest.starts_with("EMPTY");
    let has_body = |rest: &str| ["", "Z", "M", "ZM"].iter().any(|tag| rest.strip_prefix(tag).is_some_and(is_body));
    let is_hex = start.len() >= 42 && start.starts_with('0') && start.bytes().all(|byte| byte.is_ascii_hexdigit());
    start.starts_with("SRID=")
        || (is_hex && Shape::from_text(text).is_ok())
        || (start.starts_with("{\"") && !text.contains("\"FeatureCollection\"") && text.contains("\"coordinates\""))
        || KINDS.iter().any(|kind| start.trim_start_matches("MULTI").strip_prefix(kind).is_some_and(has_body))
        || OTHER_KINDS.iter().any(|kind| start.strip_prefix(kind).is_some_and(has_body))
}

/// Geometries one after another, each on as many lines as it likes.
fn bare_geometries(text: &str) -> Option<Vec<&str>> {
    let mut starts = Vec::new();
    let mut depth = 0;
    let mut offset = 0;
    let opening: String = text.trim_start().split_inclusive('(').next()?.lines().take(3).collect();
    if !starts_as_geometry(&opening) && !starts_as_geometry(text.lines().next()?) {
        return None;
    }
    for line in text.split_inclusive(['\n', '\r']) {
        if depth <= 0 && line.trim_start().starts_with(char::is_alphanumeric) {
            starts.push(offset);
        }
        depth += line.matches('(').count() as isize - line.matches(')').count() as isize;
        offset += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    Some(starts.iter().zip(ends).map(|(&start, end)| &text[start..end]).collect())
}

fn open_csv(text: &str, file: &Location, request: &Request) -> Result<PolygonFile> {
    // A cell that has been split at its commas still starts well, but does not end well.
    let is_whole = |cell: &String| starts_as_geometry(cell) && cell.matches('(').count() == cell.matches(')').count();
    let geometry_columns = |names: &[String], rows: &[&[String]]| -> Vec<usize> {
        // Under a title line, the first cell would be the header's.
        let first = |column: usize| rows.iter().map(|row| &row[column]).find(|cell| !is_missing(cell.as_bytes()));
        let holds_geometry =
            |&column: &usize| !starts_as_geometry(&names[column]) && first(column).is_some_and(is_whole);
        (0..names.len()).filter(holds_geometry).collect()
    };
    let recognise =
        |names: &[String], rows: &[&[String]]| !geometry_columns(names, rows).is_empty() || only_pair(names).is_some();
    let formats = "GeoJSON, TopoJSON, a Shapefile, GeoParquet, GeoPackage, FlatGeobuf, KML, WKT, or CSV with a quoted column of WKT";
    let unknown = |problem: &str| Error::input(file, problem, format!("give {formats}"));
    let header = Header::of_text(text, MAX_RECORD_BYTES, &recognise).ok_or_else(|| unknown("it is empty"))?;
    refuse_many_columns(header.names.len(), file)?;
    let names = unique_names(&header.names);

    let mut candidates = geometry_columns(&header.names, &header.sample.iter().map(Vec::as_slice).collect::<Vec<_>>());
    if candidates.len() > 1 {
        let is_area = |cell: &String| Shape::from_text(cell).is_ok_and(|shape| !shape.polygons.is_empty());
        candidates.retain(|&column| header.sample.iter().any(|row| is_area(&row[column])));
    }
    let by_name = |column: &&usize| names[**column].eq_ignore_ascii_case("geometry");
    let named = request.geometry.map(|name| require_column(&names, name, "‹polygons.geometry›", file)).transpose()?;
    let geometry = match (&candidates[..], candidates.iter().find(by_name)) {
        _ if named.is_some() => named,
        ([only], _) | (_, Some(only)) => Some(*only),
        ([], _) if only_pair(&header.names).is_some() => None,
        ([], _) => {
            let columns = listed(names.iter().map(|name| quoted(name)));
            return Err(unknown(&format!("no polygons found in it; read as CSV, its columns are {columns}")));
        }
        _ => {
            let columns = listed(candidates.iter().map(|&column| quoted(&names[column])));
            let problem = format!("several columns hold polygons: {columns}");
            return Err(Error::input(file, problem, "choose one with ‹polygons.geometry›"));
        }
    };

    let cells = header.text_columns(text, file, "correct it, and put WKT in quotes")?;
    let attributes = names.into_iter().zip(&cells).enumerate().filter(|(index, _)| Some(*index) != geometry);
    let column = |(_, (name, cells)): (_, (String, &ArrayRef))| {
        let evidence = Evidence::of_column(cells.as_string(), b'.');
        let is_text = evidence.data_type_of(&name).is_string();
        (name, cells.as_string().clone(), if is_text { Evidence::TEXT } else { evidence })
    };
    let is_padding = |index: usize| header.names[index].is_empty() && cells[index].null_count() == cells[index].len();
    let columns = attributes.filter(|(index, _)| !is_padding(*index)).map(column).collect();
    if let (None, Some(pair)) = (geometry, only_pair(&header.names)) {
        return PolygonFile::of_places(file, typed_columns(columns)?, pair.map(|index| &cells[index]), request.budget);
    }
    with_geometry(columns, cells[geometry.unwrap_or_default()].clone(), file, request)
}
