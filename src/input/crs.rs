//! From a file's coordinate reference system to longitude and latitude.

use proj_core::{AreaOfInterest, AxisOrder, Coord, CrsDef, SelectionOptions, Transform};
use serde_json::Value;

use crate::geometry::Point;
use crate::words::quoted;

/// NAD83 and WGS 84 differ by this much, and count as one.
const TOLERATED_METRES: f64 = 2.0;

/// Takes x (east) and y (north), whatever axis order the definition declares: that is how every
/// format read here stores them.
pub struct Reprojection {
    transform: Option<Transform>,
    /// What the user should know about the accuracy.
    pub warning: Option<String>,
}

impl Reprojection {
    /// `definition` is an authority code, WKT, PROJJSON or a PROJ string. `near` is a point of the
    /// data, by which a regional datum shift is chosen. The error says why it cannot be used.
    pub fn new(definition: &str, near: Option<Point>) -> Result<Self, String> {
        if is_plainly_lon_lat(definition) {
            return Ok(Self { transform: None, warning: None });
        }
        let unusable =
            |error: &dyn std::fmt::Display| format!("the CRS {} cannot be used ({error})", name_of(definition));
        let parsed = parse(definition).map_err(|error| unusable(&error))?;
        let source = parsed.horizontal_crs().filter(|crs| crs.is_geographic() || crs.is_projected());
        let source = source.ok_or_else(|| unusable(&"it is no map"))?.with_axis_order(AxisOrder::EastNorth);
        let wgs84 = proj_core::lookup_epsg(4326).ok_or_else(|| unusable(&"WGS 84 is unknown"))?;
        let unshifted = || match source.is_geographic() {
            true => Ok(None),
            false => Transform::from_crs_defs(&without_code(&source, &wgs84), &wgs84)
                .map(Some)
                .map_err(|error| unusable(&error)),
        };
        if source.datum().is_wgs84_compatible() {
            return Ok(Self { transform: unshifted()?, warning: None });
        }

        let mut options = SelectionOptions::new();
        if let Some([x, y]) = near {
            options = options.with_area_of_interest(AreaOfInterest::source_crs_point(Coord::new(x, y)));
        }
        let shifted = match source.datum().declares_shift() {
            true => proj_wkt::to_wkt(&source)
                .ok()
                .and_then(|wkt| proj_wkt::transform_from_crs_strings(&wkt, "EPSG:4326").ok()),
            false => Transform::from_crs_defs_with_selection_options(&source, &wgs84, options).ok(),
        };
        let inexact = |error: String| {
            let name = name_of(definition);
            Some(format!("the datum of {name} cannot be shifted exactly to WGS 84, so positions may be off by {error}"))
        };
        Ok(match shifted {
            Some(transform) => {
                let metres = transform.selected_operation().accuracy.map_or(0.0, |accuracy| accuracy.meters);
                let warning = if metres > TOLERATED_METRES { inexact(format!("about {metres:.0} m")) } else { None };
                Self { transform: Some(transform), warning }
            }
            None => Self { transform: unshifted()?, warning: inexact("100 m or more".into()) },
        })
    }

    pub fn changes_nothing(&self) -> bool {
        self.transform.is_none()
    }

    /// NaN for a point that the projection does not reach.
    #[inline]
    pub fn apply(&self, [x, y]: Point) -> Point {
        let Some(transform) = &self.transform else { return [x, y] };
        transform.convert((x, y)).map_or([f64::NAN; 2], |(x, y)| [x, y])
    }
}

/// The same projection on the same ellipsoid, but declared to sit on WGS 84, so that nothing is shifted.
fn without_code(source: &CrsDef, wgs84: &CrsDef) -> CrsDef {
    let Some(projected) = source.as_projected() else { return source.clone() };
    let same_figure =
        (source.datum().ellipsoid().semi_major_axis() - wgs84.datum().ellipsoid().semi_major_axis()).abs() < 1.0;
    let datum = if same_figure { wgs84.datum() } else { source.datum() };
    CrsDef::Projected(proj_core::ProjectedCrsDef::new_with_base_geographic_crs(
        0,
        4326,
        datum.clone(),
        projected.method(),
        projected.linear_unit(),
        "",
    ))
}

fn parse(definition: &str) -> Result<CrsDef, proj_wkt::ParseError> {
    let definition = definition.trim().replace("PROJECTION[\"Albers\"]", "PROJECTION[\"Albers_Conic_Equal_Area\"]");
    let code =
        definition.strip_prefix("srid:").map(|code| format!("EPSG:{code}")).or_else(|| authority_code(&definition));
    // The registry knows a code better than the parser knows every way to spell a definition out.
    match code.map(|code| proj_wkt::parse_crs(&code)) {
        Some(Ok(crs)) => Ok(crs),
        _ => proj_wkt::parse_crs(&definition),
    }
}

/// `EPSG:4326` from PROJJSON or from an OGC URN.
fn authority_code(definition: &str) -> Option<String> {
    if let Some(urn) = definition.strip_prefix("urn:ogc:def:crs:") {
        return Some(format!("{}:{}", urn.split(':').next()?, urn.rsplit(':').next()?));
    }
    let json: Value = serde_json::from_str(definition).ok()?;
    let code = &json["id"]["code"];
    Some(format!("{}:{}", json["id"]["authority"].as_str()?, code.as_str().map_or(code.to_string(), str::to_owned)))
}

/// Nearly all files say one of these, and knowing so saves unpacking the registry.
pub fn is_plainly_lon_lat(definition: &str) -> bool {
    const CODES: [&str; 8] =
        ["OGC:CRS84", "OGC:CRS83", "CRS84", "EPSG:4326", "EPSG:4269", "EPSG:4979", "4326", "srid:4326"];
    const ESRI: [&str; 2] = ["GEOGCS[\"GCS_WGS_1984\"", "GEOGCS[\"GCS_North_American_1983\""];
    let definition = definition.trim();
    let code = authority_code(definition);
    CODES.iter().any(|known| known.eq_ignore_ascii_case(code.as_deref().unwrap_or(definition)))
        || ESRI.iter().any(|start| definition.starts_with(start))
}

/// The definition as GeoParquet wants it; null, for "unknown", if it cannot be put that way.
pub fn to_projjson(definition: &str) -> Value {
    let as_written = serde_json::from_str(definition).ok().filter(Value::is_object);
    let converted = || serde_json::from_str(&proj_wkt::to_projjson(&parse(definition).ok()?).ok()?).ok();
    as_written.or_else(converted).unwrap_or_default()
}

fn name_of(definition: &str) -> String {
    let json: Value = serde_json::from_str(definition).unwrap_or_default();
    quoted(json["name"].as_str().or_else(|| definition.split('"').nth(1)).unwrap_or(definition))
}
