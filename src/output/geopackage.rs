//! A GeoPackage with one table, in longitude and latitude. SQLite needs a file, so it is made in a temporary one.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMillisecondType};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema, TimeUnit};
use rusqlite::types::Value;
use rusqlite::{Connection, params, params_from_iter};
use tempfile::NamedTempFile;

use super::printable::cells;
use super::{Destination, Encoder};
use crate::arrays::{self, GEO_KEY, free_name};
use crate::error::{OrEncoding, Result, refuse_any};
use crate::geometry::Bounds;
use crate::input::Shape;
use crate::runtime::Runtime;
use crate::scratch::ScratchFolder;

/// SQLite's own limit, less the key.
const MAX_COLUMNS: usize = 1999;
/// "GP", version 1, little-endian with no envelope, and EPSG:4326.
const GEOMETRY_HEADER: [u8; 8] = [b'G', b'P', 0, 1, 0xe6, 0x10, 0, 0];
/// The tables and the rows that version 1.4 of the standard requires.
const SETUP: &str = r#"
PRAGMA application_id = 0x47504B47; PRAGMA user_version = 10400; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
BEGIN;
CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
INSERT INTO gpkg_spatial_ref_sys VALUES
    ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL), ('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL),
    ('WGS 84', 4326, 'EPSG', 4326, 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]', NULL);
CREATE TABLE gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER REFERENCES gpkg_spatial_ref_sys (srs_id));
CREATE TABLE gpkg_geometry_columns (table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name), column_name TEXT NOT NULL,
    geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys (srs_id), z TINYINT NOT NULL,
    m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
"#;

pub struct GeoPackage {
    table: String,
    /// Each one's name, which differs from the others in more than case, and its type in SQL.
    columns: Vec<(String, &'static str)>,
    geometry: Option<usize>,
    scratch: Arc<ScratchFolder>,
}

pub struct OpenPackage {
    connection: Connection,
    file: NamedTempFile,
    destination: Destination,
    bounds: Bounds,
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\"").replace('\0', ""))
}

fn sql_type(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "BOOLEAN",
        DataType::Date32 => "DATE",
        DataType::Timestamp(..) => "DATETIME",
        DataType::Binary | DataType::LargeBinary => "BLOB",
        DataType::Dictionary(_, values) => sql_type(values),
        // These may have more digits than SQLite's numbers.
        DataType::UInt64 | DataType::Decimal64(16.., _) | DataType::Decimal128(16.., _) | DataType::Decimal256(..) => {
            "TEXT"
        }
        integers if integers.is_integer() => "INTEGER",
        numbers if numbers.is_numeric() => "REAL",
        _ => "TEXT",
    }
}

impl GeoPackage {
    /// The table is named for its file.
    pub fn new(schema: &Schema, stem: &str, runtime: &Runtime) -> Result<Self> {
        refuse_any(&[(
            schema.fields().len() > MAX_COLUMNS,
            "a GeoPackage has at most 1,999 columns; choose fewer with ‹columns›",
        )])?;
        let geometry = schema.fields().iter().rposition(|field| arrays::is_position(field));
        let mut columns = Vec::<(String, _)>::new();
        for (place, field) in schema.fields().iter().enumerate() {
            let is_of =
                |kind| field.metadata().get(GEO_KEY).is_some_and(|entry| entry.contains(&format!("[\"{kind}\"]")));
            let kind = match Some(place) == geometry {
                true if is_of("Point") => "POINT",
                true if is_of("LineString") => "LINESTRING",
                true => "GEOMETRY",
                false => sql_type(field.data_type()),
            };
            columns.push((free_name(field.name(), "point_", columns.iter().map(|(name, _)| name)), kind));
        }
        let is_usable = !stem.is_empty() && !["gpkg", "sqlite"].iter().any(|own| stem.to_lowercase().starts_with(own));
        Ok(Self {
            table: if is_usable { stem } else { "result" }.into(),
            columns,
            geometry,
            scratch: runtime.shared_scratch()?,
        })
    }
}

fn values(column: &ArrayRef, kind: &str) -> Result<Vec<Value>> {
    let column = &arrays::plain_column(column)?;
    let cast = |to| arrow_cast::cast(column, &to).encoding();
    Ok(match (kind, column.data_type()) {
        ("BOOLEAN" | "INTEGER", _) => {
            cast(DataType::Int64)?.as_primitive::<Int64Type>().iter().map(Value::from).collect()
        }
        ("REAL", _) => cast(DataType::Float64)?.as_primitive::<Float64Type>().iter().map(Value::from).collect(),
        ("BLOB", _) => {
            cast(DataType::Binary)?.as_binary::<i32>().iter().map(|bytes| bytes.map(Vec::from).into()).collect()
        }
        ("DATETIME", DataType::Timestamp(_, zone)) => {
            let format = if zone.is_some() { "%FT%T%.3fZ" } else { "%FT%T%.3f" };
            let text = |millis: Option<i64>| {
                Some(chrono::DateTime::from_timestamp_millis(millis?)?.format(format).to_string())
            };
            let millis = cast(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))?;
            millis.as_primitive::<TimestampMillisecondType>().iter().map(|millis| text(millis).into()).collect()
        }
        _ => cells(&arrays::named_batch([(&String::new(), column.clone())])?)?
            .concat()
            .into_iter()
            .map(Value::from)
            .collect(),
    })
}

impl Encoder for GeoPackage {
    /// Its columns, and the box around its geometries.
    type Piece = Vec<(Vec<Vec<Value>>, Bounds)>;
    type File = OpenPackage;

    fn encode(&self, batches: &[RecordBatch]) -> Result<Self::Piece> {
        let encode = |batch: &RecordBatch| {
            let (mut columns, mut bounds) = (Vec::new(), Bounds::EMPTY);
            for (place, (column, (_, kind))) in batch.columns().iter().zip(&self.columns).enumerate() {
                let mut own = values(column, if Some(place) == self.geometry { "BLOB" } else { kind })?;
                for value in own.iter_mut().filter(|_| Some(place) == self.geometry) {
                    let Value::Blob(wkb) = value else { continue };
                    let shape = Shape::from_wkb(wkb).unwrap_or_default();
                    bounds = bounds.union(shape.bounds());
                    *value = match shape.only_point() {
                        Ok(None) => Value::Null,
                        // A user's own column may have a height, or PostGIS's extensions.
                        Ok(Some([x, y])) => {
                            [&GEOMETRY_HEADER[..], &[1, 1, 0, 0, 0], &x.to_le_bytes(), &y.to_le_bytes()].concat().into()
                        }
                        Err(_) => [&GEOMETRY_HEADER, &wkb[..]].concat().into(),
                    };
                }
                columns.push(own);
            }
            Ok((columns, bounds))
        };
        batches.iter().map(encode).collect()
    }

    fn begin(&self, destination: Destination) -> Result<OpenPackage> {
        let file = NamedTempFile::new_in(self.scratch.path()).encoding()?;
        let connection = Connection::open(file.path()).encoding()?;
        let key = identifier(&free_name("fid", "row_", self.columns.iter().map(|(name, _)| name)));
        let columns =
            String::from_iter(self.columns.iter().map(|(name, kind)| format!(", {} {kind}", identifier(name))));
        let table = format!(
            "CREATE TABLE {} ({key} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL{columns});",
            identifier(&self.table)
        );
        connection.execute_batch(&[SETUP, &table].concat()).encoding()?;
        Ok(OpenPackage { connection, file, destination, bounds: Bounds::EMPTY })
    }

    fn append(&self, open: &mut OpenPackage, batches: Self::Piece) -> Result<()> {
        let insert =
            format!("INSERT INTO {} VALUES (NULL{})", identifier(&self.table), ", ?".repeat(self.columns.len()));
        let mut insert = open.connection.prepare(&insert).encoding()?;
        for (columns, bounds) in batches {
            open.bounds = open.bounds.union(bounds);
            for row in 0..columns.first().map_or(0, Vec::len) {
                insert.execute(params_from_iter(columns.iter().map(|values| &values[row]))).encoding()?;
            }
        }
        Ok(())
    }

    fn end(&self, OpenPackage { connection, file, mut destination, bounds }: OpenPackage) -> Result<Destination> {
        let [west, south, east, north] = Option::<[f64; 4]>::from(bounds).map_or([None; 4], |sides| sides.map(Some));
        let (kind, system) = self.geometry.map_or(("attributes", 0), |_| ("features", 4326));
        let contents = "INSERT INTO gpkg_contents (table_name, identifier, data_type, min_x, min_y, max_x, max_y, srs_id) \
            VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7)";
        connection.execute(contents, params![self.table, kind, west, south, east, north, system]).encoding()?;
        if let Some((name, kind)) = self.geometry.map(|place| &self.columns[place]) {
            connection
                .execute(
                    "INSERT INTO gpkg_geometry_columns VALUES (?, ?, ?, 4326, 0, 0)",
                    params![self.table, name, kind],
                )
                .encoding()?;
        }
        connection.execute_batch("COMMIT").encoding()?;
        std::io::copy(&mut std::io::BufReader::with_capacity(1 << 20, file.reopen().encoding()?), &mut destination)
            .encoding()?;
        Ok(destination)
    }
}
