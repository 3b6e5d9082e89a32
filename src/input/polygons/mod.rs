//! Files of polygons. Attributes and shapes are read apart, so that picking ten features from a
//! national file does not decode the rest.

mod budget;
mod bundle;
mod range;
mod shapefile;
mod table;
mod text_formats;
mod topojson;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;
use encoding_rs::Encoding;

use super::cells::{Evidence, parse_column};
use super::crs::Reprojection;
use super::features::{FeatureSink, MEND_FEATURE, TextColumns, bad_feature};
use super::json::SparseColumn;
use super::points::numbers;
use super::shape::{Fault, Shape};
use super::text;
use crate::arrays::{self, Named};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::geometry::Point;
use crate::parallel;
use crate::runtime::Runtime;
use crate::storage::Location;

use budget::Budget;
pub use range::check_loose_vertices;

/// How many features one task decodes, or reprojects.
const FEATURES_PER_TASK: usize = 256;
const EARTH_RADIUS_METRES: f64 = 6_371_000.0;

/// What each format provides.
trait Features {
    fn count(&self) -> usize;
    fn column(&self, index: usize, budget: &Budget) -> Result<ArrayRef>;
    /// The shapes of these features, whose indices rise.
    fn shapes(self: Box<Self>, indices: &[usize], budget: &Budget, threads: usize) -> Result<Vec<Shape>>;
}

pub struct PolygonFile {
    pub file: Location,
    names: Vec<String>,
    features: Box<dyn Features>,
    crs: Option<String>,
    spherical: bool,
    budget: Budget,
}

/// What a format's reader is told.
struct Request<'a> {
    layer: Option<&'a str>,
    /// The column of a table that has the shapes.
    geometry: Option<&'a str>,
    encoding: Option<&'static Encoding>,
    budget: &'a Budget,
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
    pub fn open(
        file: &Location,
        layer: Option<&str>,
        geometry: Option<&str>,
        encoding: Option<&str>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let encoding = encoding.map(text::encoding_named).transpose()?;
        let kind = file.existing_kind()?;
        let budget = Budget::of(file, kind, runtime)?;
        let opened = bundle::open(file, kind, &Request { layer, geometry, encoding, budget: &budget, runtime })?;
        budget.expect(opened.count(), 0, file)?;
        Ok(Self { budget, ..opened })
    }

    fn new(file: &Location, names: Vec<String>, features: impl Features + 'static, crs: Option<String>) -> Self {
        Self {
            file: file.clone(),
            names,
            features: Box::new(features),
            crs,
            spherical: false,
            budget: Budget::default(),
        }
    }

    /// For formats that have to be read whole anyway.
    fn loaded(file: &Location, columns: Vec<Named>, shapes: Vec<Shape>, crs: Option<String>) -> Self {
        let (names, columns): (_, Vec<_>) = columns.into_iter().unzip();
        Self::new(file, names, Loaded { column: Box::new(move |index| Ok(columns[index].clone())), shapes }, crs)
    }

    /// As [`PolygonFile::loaded`], where each feature may have attributes of its own.
    fn sparse(file: &Location, columns: Vec<SparseColumn>, shapes: Vec<Shape>, crs: Option<String>) -> Self {
        let names = columns.iter().map(|column| column.name.clone()).collect();
        let rows = shapes.len();
        let column = move |index: usize| typed(&columns[index].dense(rows), columns[index].evidence);
        Self::new(file, names, Loaded { column: Box::new(column), shapes }, crs)
    }

    /// For formats that are read a feature at a time.
    fn collected(
        file: &Location,
        read: impl FnOnce(&mut FeatureSink) -> Result<()>,
        rename: fn(Vec<&mut String>),
    ) -> Result<Self> {
        let mut sink = FeatureSink::default();
        read(&mut sink)?;
        let mut columns = sink.table.cells.into_columns();
        rename(columns.iter_mut().map(|column| &mut column.name).collect());
        Ok(Self::sparse(file, columns, sink.table.shapes, sink.table.crs))
    }

    /// A table with no geometry, as features of one point each. A row with no usable position has an empty shape.
    fn of_places(
        file: &Location,
        columns: Vec<Named>,
        [longitudes, latitudes]: [&ArrayRef; 2],
        budget: &Budget,
    ) -> Result<Self> {
        budget.expect(longitudes.len(), longitudes.len(), file)?;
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
        let column = self.features.column(index, &self.budget)?;
        if column.data_type().is_string() { arrays::convert(&column, &DataType::Utf8).encoding() } else { Ok(column) }
    }

    /// The shapes of the features at `indices`, which rise, in longitude and latitude. `crs` overrides the file's.
    pub fn shapes(self, indices: &[usize], crs: Option<&str>, runtime: &Runtime) -> Result<Vec<Shape>> {
        let Self { file, features, crs: declared, spherical, budget, .. } = self;
        budget.expect(features.count(), indices.len(), &file)?;
        let mut shapes = features.shapes(indices, &budget, runtime.workers())?;
        let check_finite = |shapes: &[Shape], problem: &str, remedy: &str| {
            let is_finite = |shape: &Shape| {
                shape.chains().all(|chain| chain.as_flattened().iter().fold(true, |all, value| all & value.is_finite()))
            };
            let check = |(shapes, indices): (&[Shape], &[usize])| match shapes
                .iter()
                .position(|shape| !is_finite(shape))
            {
                Some(place) => Err(ErrorKind::Coordinates.in_file(&file, problem, remedy).at_feature(indices[place])),
                None => Ok(()),
            };
            let tasks = shapes.chunks(8 * FEATURES_PER_TASK).zip(indices.chunks(8 * FEATURES_PER_TASK));
            parallel::map(runtime.workers(), tasks, check).map(drop)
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
        for (shape, &index) in shapes.iter_mut().zip(indices) {
            range::keep_computable(shape, &file).map_err(|error| error.at_feature(index))?;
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
    budget: &Budget,
    threads: usize,
    decode: impl Fn(usize) -> Result<Shape, Fault> + Sync,
) -> Result<Vec<Shape>> {
    let tasks = parallel::equal_ranges(indices.len() as u64, indices.len().div_ceil(FEATURES_PER_TASK) as u64);
    let decode = |place: u64| {
        let shape = decode(place as usize).map_err(bad_feature(file, indices[place as usize]))?;
        budget.take(&shape, file).map(|()| shape)
    };
    budget.expect(indices.len(), indices.len(), file)?;
    parallel::map(threads, tasks, |places| places.map(decode).collect()).map(joined)
}

/// With no room to spare, as they may be millions.
fn joined(pieces: Vec<Vec<Shape>>) -> Vec<Shape> {
    let mut rest = pieces.into_iter();
    let mut shapes = rest.next().unwrap_or_default();
    shapes.reserve_exact(rest.as_slice().iter().map(Vec::len).sum());
    rest.for_each(|piece| shapes.extend(piece));
    shapes
}

/// Gives text the type that its evidence allows.
fn typed(cells: &StringArray, evidence: Evidence) -> Result<ArrayRef> {
    parse_column(cells, &evidence.strictly().data_type()).encoding()
}

fn typed_columns(columns: TextColumns) -> Result<Vec<Named>> {
    columns.into_iter().map(|(name, cells, evidence)| Ok((name, typed(&cells, evidence)?))).collect()
}

struct Loaded {
    column: Box<dyn Fn(usize) -> Result<ArrayRef>>,
    shapes: Vec<Shape>,
}

impl Features for Loaded {
    fn count(&self) -> usize {
        self.shapes.len()
    }

    fn column(&self, index: usize, _: &Budget) -> Result<ArrayRef> {
        (self.column)(index)
    }

    fn shapes(mut self: Box<Self>, indices: &[usize], _: &Budget, _: usize) -> Result<Vec<Shape>> {
        indices.iter().enumerate().for_each(|(place, &index)| self.shapes.swap(place, index));
        self.shapes.truncate(indices.len());
        Ok(self.shapes)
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
