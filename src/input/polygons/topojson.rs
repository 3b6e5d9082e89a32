//! TopoJSON: geometries made of arcs that they share.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{PolygonFile, Request, bad_feature};
use crate::error::{Error, ErrorKind, Result};
use crate::geometry::{Point, Polygon};
use crate::input::find_column;
use crate::input::json::{self, Object, Record, TextTable};
use crate::input::shape::{Fault, JsonPosition, Shape, check_vertices};
use crate::storage::Location;
use crate::words::{grouped, listed, quoted};

/// Each arc borders two areas, but nothing stops a small file from using a long one millions of times.
const MAX_VERTICES_PER_BYTE: usize = 8;

#[derive(Deserialize)]
struct Topology {
    objects: Object<TopoGeometry>,
    #[serde(default)]
    arcs: Vec<Vec<JsonPosition>>,
    /// With it, coordinates are steps on a grid, and each vertex of an arc counts from the one before.
    transform: Option<Quantization>,
}

#[derive(Clone, Copy, Deserialize)]
struct Quantization {
    scale: Point,
    translate: Point,
}

#[derive(Deserialize)]
struct TopoGeometry {
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<Box<RawValue>>,
    properties: Option<Record>,
    #[serde(alias = "coordinates")]
    arcs: Option<Box<RawValue>>,
    #[serde(default)]
    geometries: Vec<TopoGeometry>,
}

struct Arcs {
    lines: Vec<Vec<Point>>,
    grid: Option<Quantization>,
    vertices_left: usize,
    feature_vertices: usize,
}

pub fn open(text: &str, file: &Location, crs: Option<String>, request: &Request) -> Result<PolygonFile> {
    let damaged =
        |cause: String| Error::input(file, format!("it cannot be read as TopoJSON ({cause})"), "export it again");
    let Topology { objects: Object(mut objects), arcs, transform } =
        serde_json::from_str(text).map_err(|error| damaged(error.to_string()))?;
    let names: Vec<_> = objects.iter().map(|(name, _)| name.clone()).collect();
    if names.is_empty() {
        return Err(damaged("it has no objects".into()));
    }
    let chosen = request.layer.map_or((names.len() == 1).then_some(0), |layer| find_column(&names, layer));
    let (_, object) = objects.swap_remove(chosen.ok_or_else(|| {
        let problem = request
            .layer
            .map_or("it does not have just one layer".into(), |layer| format!("it has no layer {}", quoted(layer)));
        ErrorKind::NotFound.in_file(file, problem, format!("choose with ‹layer› from {}", listed(&names)))
    })?);

    let mut decoder = Arcs {
        lines: Vec::new(),
        grid: transform,
        vertices_left: MAX_VERTICES_PER_BYTE * text.len(),
        feature_vertices: 0,
    };
    decoder.lines = arcs.into_iter().map(|arc| decoder.positions(arc, true)).collect();
    let is_collection = object.kind.as_deref() == Some("GeometryCollection");
    let mut table = TextTable::default();
    let mut shapes = Vec::new();
    for feature in if is_collection { object.geometries } else { vec![object] } {
        let mut shape = Shape::default();
        decoder.feature_vertices = 0;
        decoder.push(&feature, &mut shape).map_err(bad_feature(file, shapes.len()))?;
        shape.lines.retain(|line| !line.is_empty());
        request.budget.take(&shape, file)?;
        shapes.push(shape);
        let mut properties = feature.properties.unwrap_or(Object(Vec::new()));
        if let Some(id) = feature.id.filter(|_| properties.get("id").is_none()) {
            properties.0.insert(0, ("id".into(), id));
        }
        table.push(&properties);
    }
    Ok(PolygonFile::sparse(file, table.into_columns(), shapes, crs))
}

impl Arcs {
    fn positions(&self, positions: Vec<JsonPosition>, are_steps: bool) -> Vec<Point> {
        let mut last = [0.0; 2];
        let point = |JsonPosition(own): JsonPosition| {
            let Some(Quantization { scale, translate }) = self.grid else { return own };
            last = if are_steps { [last[0] + own[0], last[1] + own[1]] } else { own };
            [0, 1].map(|axis| last[axis] * scale[axis] + translate[axis])
        };
        positions.into_iter().map(point).collect()
    }

    /// A negative number stands for its complement's arc, backwards. Each arc starts where the last ended.
    fn chain(&mut self, numbers: &[i64]) -> Result<Vec<Point>, Fault> {
        let mut chain = Vec::new();
        for &number in numbers {
            let arc = self.lines.get(number.max(!number) as usize).ok_or_else(|| format!("it has no arc {number}"))?;
            let limit = || {
                format!(
                    "its arcs repeat past the limit of {} vertices for each byte of the file",
                    grouped(MAX_VERTICES_PER_BYTE as u64)
                )
            };
            self.vertices_left = self.vertices_left.checked_sub(arc.len()).ok_or_else(limit)?;
            self.feature_vertices += arc.len();
            check_vertices(self.feature_vertices)?;
            chain.pop();
            if number < 0 { chain.extend(arc.iter().rev()) } else { chain.extend(arc) }
        }
        Ok(chain)
    }

    fn push(&mut self, geometry: &TopoGeometry, shape: &mut Shape) -> Result<(), Fault> {
        fn parse<T: serde::de::DeserializeOwned>(geometry: &TopoGeometry) -> Result<T, Fault> {
            let json = geometry.arcs.as_deref().map_or("[]", RawValue::get);
            serde_json::from_str(json)
                .map_err(|error| format!("it is not a TopoJSON geometry ({})", json::cause_of(&error)))
        }
        let mut chains =
            |all: Vec<Vec<i64>>| all.iter().map(|numbers| self.chain(numbers)).collect::<Result<Vec<_>, _>>();
        match geometry.kind.as_deref() {
            None => {}
            Some("Polygon") => shape.push_polygon(Polygon::from_rings(chains(parse(geometry)?)?)),
            Some("MultiPolygon") => {
                for rings in parse::<Vec<_>>(geometry)? {
                    shape.push_polygon(Polygon::from_rings(chains(rings)?));
                }
            }
            Some("LineString") => shape.lines.extend(chains(vec![parse(geometry)?])?),
            Some("MultiLineString") => shape.lines.extend(chains(parse(geometry)?)?),
            Some("Point") => shape.points.extend(self.positions(vec![parse(geometry)?], false)),
            Some("MultiPoint") => shape.points.extend(self.positions(parse(geometry)?, false)),
            Some("GeometryCollection") => geometry.geometries.iter().try_for_each(|member| self.push(member, shape))?,
            Some(other) => return Err(format!("{} is not a TopoJSON geometry type", quoted(other))),
        }
        Ok(())
    }
}
