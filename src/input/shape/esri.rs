//! Geometries in Esri JSON, as ArcGIS servers give them.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::geojson::{JsonPosition, parse};
use super::{Fault, Shape};
use crate::geometry::nest_rings;

type Chains = Vec<Vec<JsonPosition>>;

#[derive(Deserialize)]
struct EsriGeometry {
    rings: Option<Chains>,
    paths: Option<Chains>,
    points: Option<Vec<JsonPosition>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Shape {
    pub(super) fn push_esri(&mut self, json: &str) -> Result<(), Fault> {
        let EsriGeometry { rings, paths, points, others } = parse(json)?;
        let chain = |positions: Vec<JsonPosition>| positions.into_iter().map(|position| position.0).collect::<Vec<_>>();
        let number = |name| others.get(name).and_then(Value::as_f64);
        match (rings, paths, points) {
            (Some(rings), ..) => self.polygons.extend(nest_rings(rings.into_iter().map(chain).collect())),
            (_, Some(paths), _) => self.lines.extend(paths.into_iter().map(chain).filter(|line| !line.is_empty())),
            (.., Some(points)) => self.points.extend(chain(points)),
            _ if others.contains_key("x") => {
                self.points.extend(number("x").zip(number("y")).map(<[f64; 2]>::from));
                self.height = number("z");
            }
            _ if others.keys().any(|key| key.starts_with("curve")) => {
                return Err("it has curves; ask the server for it with returnTrueCurves=false".into());
            }
            _ => return Err("it is not a GeoJSON geometry (it has no type)".into()),
        }
        Ok(())
    }
}
