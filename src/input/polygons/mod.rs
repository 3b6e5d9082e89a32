//! Files of polygons. Attributes and shapes are read apart, so that picking ten features from a
//! national file does not decode the rest.

mod bundle;
mod range;
mod shapefile;
mod table;
mod text_formats;
mod topojson;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use encoding_rs::Encoding;

use super::cells::parse_column;
use super::crs::Reprojection;
use super::features::{FeatureSink, MEND_FEATURE, TextColumns, bad_feature};
use super::points::numbers;
use super::shape::{Fault, Shape};
use super::text;
use crate::columnar::{self, Named};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::geometry::Point;
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::Location;

pub use range::check_loose_vertices;

/// How many features one task decodes, or reprojects.
const FEATURES_PER_TASK: usize = 256;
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

impl Request<'_> {
    /// For a format that has no layers.
    fn refuse_layer(&self, file: &Location) -> Result<()> {
        let problem = |layer| format!("it has no layers, so none named {}", crate::words::quoted(layer));
        self.layer.map_or(Ok(()), |layer| Err(ErrorKind::NotFound.in_file(file, problem(layer), "leave out ‹layer›")))
    }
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

    /// For formats that are read a feature at a time.
    fn collected(
        file: &Location,
        read: impl FnOnce(&mut FeatureSink) -> Result<()>,
        rename: fn(&mut TextColumns),
    ) -> Result<Self> {
        let mut sink = FeatureSink::default();
        read(&mut sink)?;
        let mut columns = sink.table.cells.drain();
        rename(&mut columns);
        Ok(Self::loaded(file, typed_columns(columns)?, sink.table.shapes, sink.table.crs))
    }

    /// A table with no geometry, as features of one point each. A row with no usable position has an empty shape.
    fn of_places(file: &Location, columns: Vec<Named>, [longitudes, latitudes]: [&ArrayRef; 2]) -> Result<Self> {
        let shape = |(x, y): (Option<f64>, Option<f64>)| {
            let point = x.zip(y).filter(|(x, y)| (x + y).is_finite());
            Shape { points: point.into_iter().map(Into::into).collect(), ..Shape::default() }
        };
        let shapes = numbers(longitudes, 0)?.0.iter().zip(&numbers(latitudes, 1)?.0).map(shape).collect();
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
        range::wrap_past_180(&mut shapes, &file, runtime);
        range::check_range(&shapes, &file, runtime)?;
        if spherical {
            let edges = shapes.iter().flat_map(Shape::chains).flat_map(<[_]>::array_windows);
            let metres = edges.map(bulge_metres).fold(0.0, f64::max);
            let problem = "its edges are spherical, but are taken as straight in longitude and latitude";
            runtime.observer.warn(&format!("{file}: {problem}, which moves them by up to {metres:.0} m"));
        }
        Ok(shapes)
    }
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
fn typed_columns(columns: TextColumns) -> Result<Vec<Named>> {
    let mut typed = Vec::new();
    for (name, cells, evidence) in columns {
        typed.push((name, parse_column(&cells, &evidence.strictly().data_type()).encoding()?));
    }
    Ok(typed)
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
