//! Files of polygons. Attributes and shapes are read apart, so that picking ten features from a
//! national file does not decode the rest.

mod bundle;
mod dbf;
mod flatgeobuf;
mod geopackage;
mod kml;
mod shapefile;
mod table;
mod text_formats;

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;
use encoding_rs::Encoding;

use super::cells::{Evidence, parse_column};
use super::crs::Reprojection;
use super::points::numbers;
use super::shape::{Fault, Shape};
use super::text;
use crate::columnar::{self, Named};
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::geometry::{Bounds, Point, Polygon};
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::words::counted;

/// How many features one task decodes, or reprojects.
const FEATURES_PER_TASK: usize = 256;
/// No longitude or latitude is larger, however sloppy.
const PERHAPS_DEGREES: Bounds = Bounds::new(-1000.0, -1000.0, 1000.0, 1000.0);
/// Real files overshoot the edge of the world by rounding.
const ROUGHLY_THE_WORLD: Bounds = Bounds::new(-180.001, -90.001, 180.001, 90.001);
const SWAPPED_WORLD: Bounds = Bounds::new(-90.0, -180.0, 90.0, 180.0);
const EARTH_RADIUS_METRES: f64 = 6_371_000.0;

/// What each format provides.
trait Features {
    fn count(&self) -> usize;
    fn column(&self, index: usize) -> Result<ArrayRef>;
    /// The shapes of these features, whose indices rise.
    fn shapes(self: Box<Self>, indices: &[usize], threads: usize) -> Result<Vec<Shape>>;
}

pub struct PolygonFile {
    pub file: Location,
    names: Vec<String>,
    features: Box<dyn Features>,
    crs: Option<String>,
    spherical: bool,
}

/// What a format's reader is told.
struct Request<'a> {
    layer: Option<&'a str>,
    encoding: Option<&'static Encoding>,
    runtime: &'a Runtime,
}

impl PolygonFile {
    /// `encoding` is for text that does not say what it is and is not UTF-8.
    pub fn open(file: &Location, layer: Option<&str>, encoding: Option<&str>, runtime: &Runtime) -> Result<Self> {
        bundle::open(file, &Request { layer, encoding: encoding.map(text::encoding_named).transpose()?, runtime })
    }

    fn new(file: &Location, names: Vec<String>, features: impl Features + 'static, crs: Option<String>) -> Self {
        Self { file: file.clone(), names, features: Box::new(features), crs, spherical: false }
    }

    /// For formats that have to be read whole anyway.
    fn loaded(file: &Location, columns: Vec<Named>, shapes: Vec<Shape>, crs: Option<String>) -> Self {
        let (names, columns) = columns.into_iter().unzip();
        Self::new(file, names, Loaded { columns, shapes }, crs)
    }

    /// A table with no geometry, as features of one point each. A row with no usable position has an empty shape.
    fn of_places(file: &Location, columns: Vec<Named>, [longitudes, latitudes]: [&ArrayRef; 2]) -> Result<Self> {
        let shape = |(x, y): (Option<f64>, Option<f64>)| {
            let point = x.zip(y).filter(|(x, y)| (x + y).is_finite());
            Shape { points: point.into_iter().map(Into::into).collect(), ..Shape::default() }
        };
        let shapes = numbers(longitudes)?.0.iter().zip(&numbers(latitudes)?.0).map(shape).collect();
        Ok(Self::loaded(file, columns, shapes, None))
    }

    /// The attributes' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn count(&self) -> usize {
        self.features.count()
    }

    /// Text is always `Utf8`, which results can carry as a dictionary.
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        let column = self.features.column(index)?;
        if column.data_type().is_string() { columnar::convert(&column, &DataType::Utf8).encoding() } else { Ok(column) }
    }

    /// The shapes of the features at `indices`, which rise, in longitude and latitude. `crs` overrides the file's.
    pub fn shapes(self, indices: &[usize], crs: Option<&str>, runtime: &Runtime) -> Result<Vec<Shape>> {
        let Self { file, features, crs: declared, spherical, .. } = self;
        let mut shapes = features.shapes(indices, runtime.workers())?;
        let check_finite = |shapes: &[Shape], problem: &str, remedy: &str| {
            let is_finite = |shape: &Shape| {
                shape.chains().all(|chain| chain.as_flattened().iter().fold(true, |all, value| all & value.is_finite()))
            };
            let first = shapes.iter().position(|shape| !is_finite(shape));
            let fault =
                |place: usize| ErrorKind::Coordinates.in_file(&file, problem, remedy).at_feature(indices[place]);
            first.map(fault).map_or(Ok(()), Err)
        };
        check_finite(&shapes, "a coordinate is not a finite number", MEND_FEATURE)?;

        if let Some(definition) = crs.or(declared.as_deref()) {
            let sample = shapes.iter().filter_map(|shape| shape.chains().flatten().next().copied());
            let remedy = "name it with ‹polygons.crs›, as an EPSG code such as EPSG:2263, WKT or a PROJ string";
            let reprojection = Reprojection::new(definition, sample)
                .map_err(|problem| ErrorKind::Coordinates.in_file(&file, problem, remedy))?;
            reprojection.warning.iter().for_each(|warning| runtime.observer.warn(&format!("{file}: {warning}")));
            if !reprojection.changes_nothing() {
                parallel::map(runtime.workers(), shapes.chunks_mut(FEATURES_PER_TASK), |shapes| {
                    shapes.iter_mut().for_each(|shape| shape.transform(|point| reprojection.apply(point)));
                    Ok(())
                })?;
                let remedy = "check the CRS, or give the right one with ‹polygons.crs›";
                check_finite(&shapes, "a vertex lies outside the area that its CRS covers", remedy)?;
            }
        }
        check_range(&shapes, &file, runtime)?;
        if spherical {
            let edges = shapes.iter().flat_map(Shape::chains).flat_map(<[_]>::array_windows);
            let metres = edges.map(bulge_metres).fold(0.0, f64::max);
            let problem = "its edges are spherical, but are taken as straight in longitude and latitude";
            runtime.observer.warn(&format!("{file}: {problem}, which moves them by up to {metres:.0} m"));
        }
        Ok(shapes)
    }
}

const MEND_FEATURE: &str = "correct or remove that feature";

fn bad_feature(file: &Location, index: usize) -> impl Fn(Fault) -> Error {
    move |fault| Error::input(file, fault, MEND_FEATURE).at_feature(index)
}

/// Decodes features on many threads. `decode` gets a place in `indices`.
fn decode_each(
    file: &Location,
    indices: &[usize],
    threads: usize,
    decode: impl Fn(usize) -> Result<Shape, Fault> + Sync,
) -> Result<Vec<Shape>> {
    let tasks = parallel::equal_ranges(indices.len() as u64, indices.len().div_ceil(FEATURES_PER_TASK) as u64);
    let decode = |place: u64| decode(place as usize).map_err(bad_feature(file, indices[place as usize]));
    let shapes = parallel::map(threads, tasks, |places| places.map(decode).collect::<Result<Vec<_>>>())?;
    Ok(shapes.into_iter().flatten().collect())
}

/// Gives each column of text the type that its evidence allows.
fn typed_columns(columns: Vec<(String, StringArray, Evidence)>) -> Result<Vec<Named>> {
    let typed = |(name, cells, evidence): (String, StringArray, Evidence)| match evidence {
        Evidence::TEXT => Ok((name, Arc::new(cells) as ArrayRef)),
        _ => Ok((name, parse_column(&cells, &evidence.data_type()).encoding()?)),
    };
    columns.into_iter().map(typed).collect()
}

struct Loaded {
    columns: Vec<ArrayRef>,
    shapes: Vec<Shape>,
}

impl Features for Loaded {
    fn count(&self) -> usize {
        self.shapes.len()
    }

    fn column(&self, index: usize) -> Result<ArrayRef> {
        Ok(self.columns[index].clone())
    }

    fn shapes(mut self: Box<Self>, indices: &[usize], _: usize) -> Result<Vec<Shape>> {
        Ok(indices.iter().map(|&index| std::mem::take(&mut self.shapes[index])).collect())
    }
}

fn out_of_range(file: &Location, problem: String, extent: Bounds) -> Error {
    let remedy = if SWAPPED_WORLD.covers(&extent) {
        "longitude must come first in each vertex, and these look swapped"
    } else if Bounds::new(0.0, -90.0, 360.0, 90.0).covers(&extent) {
        "longitudes must run from -180 to 180, not from 0 to 360"
    } else {
        "they look projected, so name their system, as in ‹polygons.crs=EPSG:2263›"
    };
    ErrorKind::Coordinates.in_file(file, problem, remedy)
}

/// Polygons are checked as they are read; lines and points only matter with a distance.
pub fn check_loose_vertices(shape: &Shape, file: &Location) -> Result<()> {
    let Some([x, y]) = shape.loose_vertices().find(|&vertex| !ROUGHLY_THE_WORLD.contains(vertex)) else {
        return Ok(());
    };
    Err(out_of_range(file, format!("its vertex at {x}, {y} is out of range"), Bounds::at([x, y])))
}

fn check_range(shapes: &[Shape], file: &Location, runtime: &Runtime) -> Result<()> {
    let polygons = shapes.iter().flat_map(|shape| &shape.polygons);
    // A polygon may overshoot on purpose, to be sure of covering everything.
    let extent: Bounds =
        polygons.clone().map(Polygon::bounds).filter(|bounds| !bounds.covers(&Bounds::WORLD)).collect();
    let problem = format!("its polygons span {extent}, which is out of range");
    let is_far_out = !PERHAPS_DEGREES.covers(&extent) || !extent.intersects(&Bounds::WORLD);
    if !extent.is_empty() && is_far_out {
        return Err(out_of_range(file, problem, extent));
    }
    if !ROUGHLY_THE_WORLD.covers(&extent) {
        let hint = if SWAPPED_WORLD.covers(&extent) { ", and they may be swapped" } else { "" };
        runtime.observer.warn(&format!("{file}: {problem}; nothing matches beyond 180 and 90 degrees{hint}"));
    }
    let leaps = |polygon: &&Polygon| {
        let Bounds { west, south, east, north } = polygon.bounds();
        let is_leap =
            |&[a, b]: &[Point; 2]| a[0] * b[0] < 0.0 && [a[0], b[0]].iter().all(|x| (150.0..180.0).contains(&x.abs()));
        east - west > 300.0 && north - south < 60.0 && polygon.rings().flat_map(<[_]>::array_windows).any(is_leap)
    };
    if let count @ 1.. = polygons.filter(leaps).count() {
        let problem = format!("in {}, an edge runs the long way round the world", counted(count as u64, "polygon"));
        runtime.observer.warn(&format!("{file}: {problem}; if it should cross the antimeridian, split it there"));
    }
    Ok(())
}

/// How far the middle of the great circle from `a` to `b` is from the middle of the straight edge.
fn bulge_metres(&[a, b]: &[Point; 2]) -> f64 {
    let [from, to, straight] = [a, b, [0, 1].map(|axis| a[axis].midpoint(b[axis]))].map(|point| {
        let [(sin_x, cos_x), (sin_y, cos_y)] = point.map(|degrees| degrees.to_radians().sin_cos());
        [cos_y * cos_x, cos_y * sin_x, sin_y]
    });
    let sum = [0, 1, 2].map(|axis| from[axis] + to[axis]);
    let length = |vector: [f64; 3]| vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    length([0, 1, 2].map(|axis| sum[axis] / length(sum) - straight[axis])) * EARTH_RADIUS_METRES
}
