//! Gives each row its longitude and latitude: the file's own columns, or two that are derived.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, StringArray, new_null_array};
use arrow_schema::DataType;

use super::hemisphere::{self, Signs};
use super::nested::NestedPair;
use super::raw::{RawBatch, RawColumn};
use super::{Notation, ReadOptions};
use crate::arrays;
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::geometry::Point;
use crate::input::cells::{CoordinateColumn, HEMISPHERES, is_missing, parse_coordinate, parse_sexagesimal};
use crate::input::crs::Reprojection;
use crate::input::shape::{ONE_SRID, Shape, srid_of_cell, stray_srid};
use crate::storage::Location;
use crate::words::quoted;

#[derive(Clone, PartialEq)]
pub enum PositionSource {
    /// Longitude, then latitude.
    Pair([String; 2]),
    Geometry {
        name: String,
        encoding: String,
    },
    Nested(NestedPair),
    /// The file is a plain table.
    Absent,
}

impl PositionSource {
    pub fn columns(&self) -> &[String] {
        match self {
            Self::Pair(names) => names,
            Self::Geometry { name, .. } => std::slice::from_ref(name),
            Self::Nested(nested) => std::slice::from_ref(&nested.column),
            Self::Absent => &[],
        }
    }

    pub fn settings(&self) -> String {
        match self {
            Self::Pair([lon, lat]) => format!("‹lon={lon}› ‹lat={lat}›"),
            Self::Geometry { name, .. } => format!("‹point={name}›"),
            Self::Nested(nested) => Self::Pair(nested.names()).settings(),
            Self::Absent => String::new(),
        }
    }
}

pub struct Position {
    pub source: PositionSource,
    /// The columns that hold the position in the end.
    pub names: [String; 2],
    /// Whether those are added, and the source is carried along as it is.
    pub is_derived: bool,
    pub signs: [Option<Signs>; 2],
    pub scale: Option<f64>,
    pub notation: Option<Notation>,
    wraps: bool,
    /// Unless something else names the CRS: the first geometry's SRID, which all must share, and the file.
    shared_srid: Option<(Option<u32>, String)>,
    pub reprojection: Option<Box<Reprojection>>,
}

/// For longitude and latitude, the text that was no number, in its rows.
pub type OddCells = [Option<StringArray>; 2];

/// Cells that were neither a position nor empty.
#[derive(Default)]
pub struct Unreadable {
    pub rows: u64,
    pub example: Option<String>,
}

impl Unreadable {
    pub fn of_pair(texts: &OddCells) -> Self {
        let mut present = texts.iter().flatten();
        let rows = present.clone().next().map_or(0, Array::len);
        let rows = (0..rows).filter(|&row| present.clone().any(|text| text.is_valid(row))).count() as u64;
        Self { rows, example: present.next().and_then(|text| text.iter().flatten().next()).map(quoted) }
    }
}

impl Position {
    /// `declared_crs` is what the file says of the source's coordinates. `units` has one for each column.
    pub fn new(
        source: PositionSource,
        sample: &RawBatch,
        units: Option<&[String]>,
        declared_crs: Option<&str>,
        options: &ReadOptions,
        file: &Location,
    ) -> Result<Self> {
        if source == PositionSource::Absent {
            let names = Default::default();
            return Ok(Self {
                source,
                names,
                is_derived: false,
                signs: [None, None],
                scale: None,
                notation: None,
                wraps: false,
                shared_srid: None,
                reprojection: None,
            });
        }
        let sources: Vec<_> =
            source.columns().iter().filter_map(|name| Some(&sample.columns[sample.index_of(name)?])).collect();
        let is_plain_number = |column: &&RawColumn| {
            let data_type = column.values.data_type();
            column.evidence.is_some() || data_type.is_numeric() || data_type.is_null()
        };
        let odd = sources.iter().find(|column| !is_plain_number(column) && !column.values.data_type().is_string());
        if let (PositionSource::Pair(_), Some(odd)) = (&source, odd) {
            let problem = format!("column {} is {}, not a number", quoted(odd.field.name()), odd.values.data_type());
            return Err(ErrorKind::NoPosition.in_file(file, problem, "name the coordinates with ‹lon› and ‹lat›"));
        }
        let first_cell = (0..sample.rows).find(|&row| sources[0].values.is_valid(row));
        let srid = first_cell.filter(|_| sources.len() == 1).and_then(|row| srid_of_cell(&sources[0].values, row));
        let needs_srid =
            matches!(source, PositionSource::Geometry { .. }) && options.crs.as_deref().or(declared_crs).is_none();
        let shared_srid = needs_srid.then(|| (srid, file.to_string()));
        let places: Vec<_> = source.columns().iter().filter_map(|name| sample.index_of(name)).collect();
        let signs = places.try_into().map_or([None, None], |places| hemisphere::find(sample, places, units, options));
        let srid = srid.map(|srid| format!("EPSG:{srid}"));

        let is_free = |prefix: &String| {
            ["longitude", "latitude"].iter().all(|name| sample.find(&format!("{prefix}{name}")).is_none())
        };
        let prefix = (0..).map(|repeats| "point_".repeat(repeats)).find(is_free).unwrap_or_default();
        let names = ["longitude", "latitude"].map(|name| format!("{prefix}{name}"));
        // Google's Takeout names them so, and has written negative ones as unsigned.
        let is_e7 = |name: &String| name.to_lowercase().ends_with("itudee7");
        let notation = options.notation.or(source
            .columns()
            .iter()
            .all(is_e7)
            .then_some(Notation::Uint32)
            .filter(|_| options.scale.is_some()));
        let mut position = Self {
            notation,
            source,
            names,
            is_derived: true,
            signs,
            scale: options.scale,
            wraps: options.wrap_longitudes,
            shared_srid,
            reprojection: None,
        };
        if let Some(definition) = options.crs.as_deref().or(declared_crs).or(srid.as_deref()) {
            let ([xs, ys], _) = position.derive(sample)?;
            let points = xs.iter().zip(&ys).filter_map(|(x, y)| Some([x?, y?]));
            let remedy = "name it with ‹crs›, as an EPSG code such as EPSG:2263, WKT or a PROJ string";
            let unusable = |problem| ErrorKind::Coordinates.in_file(file, problem, remedy);
            position.reprojection = Some(Reprojection::new(definition, points).map_err(unusable)?.into());
        }
        if let PositionSource::Pair(own) = &position.source
            && position.is_as_written()
            && sources.iter().all(is_plain_number)
        {
            position.names = own.clone();
            position.is_derived = false;
        }
        Ok(position)
    }

    /// Whether it could stand for another file's, under the same options. What is bound to one file cannot.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_unbound = |own: &Self| own.reprojection.is_none() && own.shared_srid.is_none();
        is_unbound(self)
            && is_unbound(other)
            && (&self.source, &self.names, self.is_derived, &self.signs)
                == (&other.source, &other.names, other.is_derived, &other.signs)
    }

    /// Whether the source's numbers are degrees already.
    pub fn is_as_written(&self) -> bool {
        let is_projected = self.reprojection.as_ref().is_some_and(|reprojection| !reprojection.changes_nothing());
        self.scale.is_none() && self.notation.is_none() && !self.wraps && !is_projected
    }

    /// Makes the batch have the position's columns, and returns their places.
    ///
    /// Where they are the file's own but still text, they become doubles. What is no number is then
    /// put in `unreadable_text`, for the caller to keep.
    pub fn apply(&self, batch: &mut RawBatch, unreadable_text: &mut OddCells) -> Result<([usize; 2], Unreadable)> {
        let (PositionSource::Pair(own), false) = (&self.source, self.is_derived) else {
            return self.append_derived(batch);
        };
        let mut places = [0; 2];
        for (axis, name) in own.iter().enumerate() {
            places[axis] = batch.index_of(name).unwrap_or_else(|| {
                batch.columns.push(RawColumn::typed(name, new_null_array(&DataType::Float64, batch.rows)));
                batch.columns.len() - 1
            });
            let column = &mut batch.columns[places[axis]];
            if column.evidence.is_some() || column.values.data_type().is_null() {
                let (values, text) = numbers(&column.values, axis)?;
                *column = RawColumn::typed(name, Arc::new(values));
                unreadable_text[axis] = text;
            }
            if let Some(signs) = &self.signs[axis] {
                let values = arrays::doubles(&batch.columns[places[axis]].values)?;
                let signed = signs.apply(&values, batch, axis, &mut unreadable_text[axis])?;
                batch.columns[places[axis]] = RawColumn::typed(name, Arc::new(signed));
            }
        }
        Ok((places, Unreadable::of_pair(unreadable_text)))
    }

    fn append_derived(&self, batch: &mut RawBatch) -> Result<([usize; 2], Unreadable)> {
        let (axes, unreadable) = self.derive(batch)?;
        let columns = self.names.iter().zip(axes).map(|(name, values)| RawColumn::typed(name, Arc::new(values)));
        batch.columns.extend(columns);
        Ok(([batch.columns.len() - 2, batch.columns.len() - 1], unreadable))
    }

    fn of_pair(
        &self,
        columns: [ArrayRef; 2],
        batch: &RawBatch,
        unreadable: &mut Unreadable,
    ) -> Result<Vec<Option<Point>>> {
        let signed = |axis: usize| -> Result<_> {
            let (values, mut text) = numbers(&columns[axis], axis)?;
            let Some(signs) = &self.signs[axis] else { return Ok((values, text)) };
            Ok((signs.apply(&values, batch, axis, &mut text)?, text))
        };
        let ((xs, x_text), (ys, y_text)) = (signed(0)?, signed(1)?);
        *unreadable = Unreadable::of_pair(&[x_text, y_text]);
        Ok(xs.iter().zip(&ys).map(|(x, y)| Some([x?, y?])).collect())
    }

    fn derive(&self, batch: &RawBatch) -> Result<([Float64Array; 2], Unreadable)> {
        let column = |name: &String| match batch.index_of(name) {
            Some(index) => batch.columns[index].values.clone(),
            None => new_null_array(&DataType::Null, batch.rows),
        };
        let mut unreadable = Unreadable::default();
        let points: Vec<Option<Point>> = match &self.source {
            PositionSource::Absent => vec![None; batch.rows],
            PositionSource::Pair(names) => self.of_pair(names.each_ref().map(column), batch, &mut unreadable)?,
            PositionSource::Nested(nested) => {
                self.of_pair(nested.values(&column(&nested.column))?, batch, &mut unreadable)?
            }
            PositionSource::Geometry { name, encoding } => {
                let cells = column(name);
                if let Some((srid, file)) = &self.shared_srid
                    && let Some((_, fault)) = stray_srid(&cells, *srid)
                {
                    return Err(ErrorKind::Coordinates.in_file(file, fault, ONE_SRID));
                }
                let point = |row| {
                    point_in_cell(&cells, row, encoding).unwrap_or_else(|what| {
                        unreadable.rows += 1;
                        unreadable.example.get_or_insert(what);
                        None
                    })
                };
                (0..batch.rows).map(point).collect()
            }
        };
        let in_degrees = |point: Point| {
            let point = self.notation.map_or(point, |notation| point.map(|value| notation.read(value)));
            let point = self.scale.map_or(point, |scale| point.map(|value| value / scale));
            let mut moved = self.reprojection.as_ref().map_or(point, |reprojection| reprojection.apply(point));
            if self.wraps && moved[0] > 180.0 && moved[0] <= 360.0 {
                moved[0] -= 360.0;
            }
            // Infinity counts as out of range, so a wrong --crs is noticed; NaN would pass for empty.
            if moved[0].is_nan() && !(point[0] + point[1]).is_nan() { [f64::INFINITY; 2] } else { moved }
        };
        let points: Vec<_> = points.into_iter().map(|point| point.map(in_degrees)).collect();
        Ok(([0, 1].map(|axis| points.iter().map(|point| point.map(|point| point[axis])).collect()), unreadable))
    }
}

/// A column of numbers or text as doubles, with any text that is no number. Longitude is axis 0.
pub fn numbers(column: &ArrayRef, axis: usize) -> Result<(Float64Array, Option<StringArray>)> {
    if !column.data_type().is_string() {
        return Ok((arrays::doubles(column)?, None));
    }
    Ok(CoordinateColumn::of(arrays::convert(column, &DataType::Utf8).encoding()?.as_string(), axis).finish())
}

/// The error says what the cell holds instead.
fn point_in_cell(cells: &ArrayRef, row: usize, encoding: &str) -> Result<Option<Point>, String> {
    let text = match cells.data_type() {
        DataType::Utf8 if cells.is_valid(row) => cells.as_string::<i32>().value(row),
        DataType::LargeUtf8 if cells.is_valid(row) => cells.as_string::<i64>().value(row),
        _ => return Shape::point_from_cell(cells, row, encoding),
    };
    match lat_lon_text(text) {
        None if !is_missing(text.as_bytes()) => Shape::point_from_cell(cells, row, encoding).map_err(|_| quoted(text)),
        point => Ok(point),
    }
}

/// `40.7, -74.0`, perhaps in round brackets. Square ones are left alone: in JSON, longitude comes first.
pub fn lat_lon_text(text: &str) -> Option<Point> {
    let text = text.trim().trim_start_matches('(').trim_end_matches(')').trim();
    if text.starts_with(char::is_alphabetic) || text.ends_with(char::is_alphabetic) {
        return lettered_pair(text);
    }
    [";", ", ", " ", ","].iter().find_map(|separator| {
        let (lat, lon) = text.split_once(separator).filter(|(_, lon)| *separator != "," || !lon.contains(','))?;
        Some([parse_coordinate(lon.as_bytes())?, parse_coordinate(lat.as_bytes())?])
    })
}

/// `40°42'N 74°0'W` or `N 40.7, W 74.0`, in either order.
fn lettered_pair(text: &str) -> Option<Point> {
    let letters = HEMISPHERES.as_flattened();
    let cut = if text.starts_with(letters) { text.rfind(letters)? } else { text.find(letters)? + 1 };
    let halves = [&text[..cut], &text[cut..]].map(|half| half.trim_matches([' ', ',', ';']));
    match halves.map(parse_sexagesimal) {
        [Some((x, Some(0))), Some((y, Some(1)))] | [Some((y, Some(1))), Some((x, Some(0)))] => Some([x, y]),
        _ => None,
    }
}
