//! Which columns of a file hold the position.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::nested::NestedPair;
use super::position::{PositionSource, numbers};
use super::raw::RawBatch;
use super::{PositionNeed, ReadOptions, hemisphere, hints};
use crate::arrays::position_columns::{AXES, DEGREES, pairs};
use crate::error::{ErrorKind, Result};
use crate::geometry::Point;
use crate::input::cells::Evidence;
use crate::input::geo_column::GeoColumn;
use crate::input::shape::Shape;
use crate::input::{find_column, require_column};
use crate::storage::Location;

/// Columns this close to a WKT point are that point, printed to fewer places.
const SAME_PLACE_DEGREES: f64 = 1e-4;
/// Longer text is no point, and need not be parsed to know that.
const MAX_POINT_BYTES: usize = 1024;

/// Whether a line of a text file could be its header.
pub fn is_header(names: &[String], rows: &[&[String]], options: &ReadOptions) -> bool {
    if let Some(wanted) = options.lon.as_ref().or(options.point.as_ref()) {
        return [wanted, wanted.split('.').next().unwrap_or(wanted)]
            .iter()
            .any(|name| find_column(names, name).is_some());
    }
    let is_point = |cell: &String| {
        cell.len() <= MAX_POINT_BYTES && matches!(Shape::from_text(cell).and_then(|it| it.only_point()), Ok(Some(_)))
    };
    let heads_points = |column: usize| {
        let first = rows.iter().map(|row| &row[column]).find(|cell| !cell.is_empty());
        first.is_some_and(is_point) && !is_point(&names[column])
    };
    !pairs(names, DEGREES).is_empty() || !pairs(names, AXES).is_empty() || (0..names.len()).any(heads_points)
}

/// Whether a row gives the columns' units, as ERDDAP's second line does. The position is at those places.
pub fn is_units(row: &[String], places: &[usize]) -> bool {
    let is_unit = |cell: &String| {
        let unit = cell.trim_matches(['(', ')', '[', ']']).to_lowercase();
        let is_angle = ["deg", "°", "#geo"].iter().any(|start| unit.starts_with(start)) || unit.contains(" deg");
        is_angle || ["dd", "m", "meters", "metres", "ft", "feet"].contains(&unit.as_str())
    };
    // A count's unit is 1.
    let is_word =
        |cell: &String| cell == "1" || cell == "1e-3" || Evidence::of(cell.as_bytes(), b'.').data_type().is_string();
    // A dash also marks a missing position, but then the row has more to say.
    let is_bare = |cell: &String| cell.is_empty() || cell == "-" || is_unit(cell) || cell.starts_with(['(', '[']);
    let has_dashes = places.iter().all(|&place| row[place] == "-") && row.iter().all(is_bare);
    has_dashes || (places.iter().all(|&place| is_unit(&row[place])) && row.iter().all(is_word))
}

/// `written` has the names before repeated ones were made unique. `declared` is the file's own geometry.
pub fn find(
    sample: &RawBatch,
    written: &[String],
    declared: Option<&GeoColumn>,
    options: &ReadOptions,
    file: &Location,
) -> Result<Option<PositionSource>> {
    if options.position_need == PositionNeed::Ignored {
        return Ok((!hints::lacks_header(sample, options)).then_some(PositionSource::Absent));
    }
    let names = sample.names();
    let geometry = |column: &GeoColumn| PositionSource::Geometry {
        name: names[column.index].into(),
        encoding: column.encoding.clone(),
    };
    let pair = |pair: [usize; 2]| PositionSource::Pair(pair.map(|index| names[index].to_owned()));
    let require = |wanted: &str, flag| {
        let by_number =
            wanted.parse::<usize>().ok().filter(|number| !options.has_header() && (1..=names.len()).contains(number));
        by_number.map_or_else(|| require_column(&names, wanted, flag, file), |number| Ok(number - 1))
    };
    if let (Some(lon), Some(lat)) = (&options.lon, &options.lat) {
        if let Some(nested) = NestedPair::named(sample, [lon, lat]).filter(|_| sample.find(lon).is_none()) {
            return Ok(Some(PositionSource::Nested(nested)));
        }
        return Ok(Some(pair([require(lon, "‹lon›")?, require(lat, "‹lat›")?])));
    }
    if let Some(point) = &options.point {
        let index = require(point, "‹point›")?;
        let is_declared = declared.is_some_and(|column| column.index == index);
        let nested = [DEGREES, AXES].map(|words| NestedPair::find(&sample.columns[index], words)).concat();
        if !is_declared && !nested.is_empty() && !holds_points(sample, &GeoColumn::plain(index)) {
            return only(nested.into_iter().map(PositionSource::Nested).collect(), file);
        }
        return Ok(Some(geometry(declared.filter(|column| column.index == index).unwrap_or(&GeoColumn::plain(index)))));
    }

    let mut pairs = pairs(written, DEGREES);
    let is_alone = pairs.len() == 1;
    pairs.retain(|pair| is_alone || !pair.iter().any(|&place| hemisphere::is_letters(sample, place)));
    let mut geometries: Vec<_> = match declared {
        Some(column) if points(sample, column).is_some() || (pairs.is_empty() && !options.may_lack_position()) => {
            vec![column.clone()]
        }
        _ => (0..names.len()).map(GeoColumn::plain).filter(|column| holds_points(sample, column)).collect(),
    };
    match (&geometries[..], declared) {
        ([], _) if pairs.is_empty() => pairs = self::pairs(written, AXES),
        // Columns that repeat the geometry serve better than it does: no copy of them is added.
        ([only], Some(declared)) if only.index == declared.index => {
            let is_lon_lat = declared.crs.as_deref().is_none_or(crate::input::crs::is_plainly_lon_lat);
            pairs.retain(|&pair| is_lon_lat && options.crs.is_none() && agree(sample, pair, only, 0.0));
            pairs.truncate(1);
            geometries.truncate(1 - pairs.len());
        }
        _ => geometries.retain(|column| !pairs.iter().any(|&pair| agree(sample, pair, column, SAME_PLACE_DEGREES))),
    }
    let mut candidates: Vec<_> = pairs.into_iter().map(pair).chain(geometries.iter().map(geometry)).collect();
    if candidates.is_empty() {
        candidates.extend(
            sample.columns.iter().flat_map(|column| NestedPair::find(column, DEGREES)).map(PositionSource::Nested),
        );
    }
    only(candidates, file)
}

fn only(mut candidates: Vec<PositionSource>, file: &Location) -> Result<Option<PositionSource>> {
    match candidates.len() {
        0 | 1 => Ok(candidates.pop()),
        _ => {
            let settings: Vec<_> = candidates.iter().map(PositionSource::settings).collect();
            let problem = "more than one set of columns could be the position";
            Err(ErrorKind::NoPosition.in_file(file, problem, format!("choose with {}", settings.join(", or "))))
        }
    }
}

/// Whether `column` is the same position as `pair`, as far as the sample shows.
pub fn agree(sample: &RawBatch, pair: [usize; 2], column: &GeoColumn, tolerance: f64) -> bool {
    let [Ok((xs, _)), Ok((ys, _))] = [0, 1].map(|axis| numbers(&sample.columns[pair[axis]].values, axis)) else {
        return false;
    };
    let same = |(point, pair): (&Option<Point>, (Option<f64>, Option<f64>))| match (point, pair) {
        (Some([px, py]), (Some(x), Some(y))) => (px - x).abs() <= tolerance && (py - y).abs() <= tolerance,
        (point, (x, y)) => point.is_none() && x.zip(y).is_none_or(|(x, y)| (x + y).is_nan()),
    };
    points(sample, column).is_some_and(|points| points.iter().zip(xs.iter().zip(&ys)).all(same))
}

/// The sample's points, unless most of what the column holds is something else.
fn points(sample: &RawBatch, column: &GeoColumn) -> Option<Vec<Option<[f64; 2]>>> {
    let values = &sample.columns[column.index].values;
    let point = |row| match values.as_string_opt::<i32>() {
        Some(cells) if cells.value(row).len() > MAX_POINT_BYTES => Err(String::new()),
        _ => Shape::point_from_cell(values, row, &column.encoding),
    };
    let cells: Vec<_> = (0..sample.rows).map(point).collect();
    let found = cells.iter().flatten().flatten().count();
    let faults = cells.iter().filter(|cell| cell.is_err()).count();
    (faults <= found).then(|| cells.into_iter().map(|cell| cell.ok().flatten()).collect())
}

fn holds_points(sample: &RawBatch, column: &GeoColumn) -> bool {
    let raw = &sample.columns[column.index];
    let is_named = ["geometry", "geom", "the_geom", "wkt", "wkb"].contains(&raw.field.name().to_lowercase().as_str());
    // Every spelling of a point has a bracket or a brace, or is long.
    let may_be_point = |cell: &str| cell.len() >= 42 || cell.contains(['(', '{']);
    if !is_named && raw.values.as_string_opt::<i32>().is_some_and(|cells| !cells.iter().flatten().any(may_be_point)) {
        return false;
    }
    (raw.values.data_type().is_string() || matches!(raw.values.data_type(), DataType::Binary | DataType::LargeBinary))
        && points(sample, column).is_some_and(|points| is_named || points.iter().any(Option::is_some))
}
