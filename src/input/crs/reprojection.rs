//! From a file's coordinate reference system to longitude and latitude.

use proj_core::{
    AreaOfInterest, AxisOrder, Coord, CoordinateOperationMetadata, CrsDef, Datum, DatumToWgs84, GeographicCrsDef,
    ProjectedCrsDef, ProjectionMethod, SelectionOptions, SelectionPolicy, Transform,
};
use proj_wkt::transform_from_crs_strings;

use super::definition::{name_of, parse};
use super::{is_plainly_lon_lat, meridian};
use crate::geometry::Point;

/// NAD83 and WGS 84 differ by this much, and count as one.
const TOLERATED_METRES: f64 = 2.0;

/// Takes x (east) and y (north), whatever axis order the definition declares: that is how every
/// format read here stores them.
pub struct Reprojection {
    transform: Option<Transform>,
    /// The meridian that the transform's longitudes count from, and the way on from there, if it is not Greenwich.
    meridian: Option<(f64, Box<Self>)>,
    /// What the user should know about the accuracy.
    pub warning: Option<String>,
}

impl Reprojection {
    /// `definition` is an authority code, WKT, PROJJSON or a PROJ string. `sample` has points of the
    /// data, by which a regional datum shift is chosen. The error says why it cannot be used.
    pub fn new(definition: &str, sample: impl Iterator<Item = Point>) -> Result<Self, String> {
        if is_plainly_lon_lat(definition) {
            return Ok(Self { transform: None, meridian: None, warning: None });
        }
        let unusable =
            |error: &dyn std::fmt::Display| format!("the CRS {} cannot be used ({error})", name_of(definition));
        let parsed = parse(definition).map_err(|error| unusable(&error))?;
        let source = parsed.horizontal_crs().filter(|crs| crs.is_geographic() || crs.is_projected());
        let source = source.ok_or_else(|| unusable(&"it is no map"))?.with_axis_order(AxisOrder::EastNorth);
        let wgs84 = proj_core::lookup_epsg(4326).ok_or_else(|| unusable(&"WGS 84 is unknown"))?;
        let unshifted = || unprojection(&source).map_err(|error| unusable(&error));
        if source
            .as_projected()
            .is_some_and(|map| matches!(map.method(), ProjectionMethod::EquidistantCylindrical { .. }))
            && source.datum().ellipsoid().flattening() != 0.0
        {
            return Err(unusable(&"tools disagree on it by up to 20 km, so have the one that made the file undo it"));
        }
        let base = source.base_geographic_crs_epsg().unwrap_or(source.epsg());
        if let Some((meridian, counterpart)) =
            meridian::of(base, source.is_geographic()).map_err(|cause| unusable(&cause))?
        {
            let local = Self { transform: unshifted()?, meridian: None, warning: None };
            let moved = Vec::from_iter(sample.map(|point| local.apply(point)).map(|[x, y]| [x + meridian, y]));
            let mut onward = Self::new(&format!("EPSG:{counterpart}"), moved.into_iter())?;
            return Ok(Self { warning: onward.warning.take(), meridian: Some((meridian, onward.into())), ..local });
        }
        if source.datum().is_wgs84_compatible() {
            return Ok(Self { transform: unshifted()?, meridian: None, warning: None });
        }

        let mut is_regional = false;
        let shifted = match source.datum().declares_shift() {
            true => proj_wkt::to_wkt(&source).ok().and_then(|wkt| transform_from_crs_strings(&wkt, "EPSG:4326").ok()),
            false => {
                let [bulk, middle] = places(sample);
                registered_shift(&source, &wgs84, bulk).or_else(|| {
                    is_regional = true;
                    registered_shift(&source, &wgs84, middle)
                })
            }
        };
        let inexact = |error: String| {
            let name = name_of(definition);
            Some(format!("the datum of {name} cannot be shifted exactly to WGS 84, so positions may be off by {error}"))
        };
        Ok(match shifted {
            // Its accuracy holds only in its own region.
            Some(transform) if is_regional => {
                Self { transform: Some(transform), meridian: None, warning: inexact("10 m or more".into()) }
            }
            Some(transform) => {
                let metres = transform.selected_operation().accuracy.map_or(0.0, |accuracy| accuracy.meters);
                let warning = if metres > TOLERATED_METRES { inexact(format!("about {metres:.0} m")) } else { None };
                Self { transform: Some(transform), meridian: None, warning }
            }
            None => Self { transform: unshifted()?, meridian: None, warning: inexact("100 m or more".into()) },
        })
    }

    pub fn changes_nothing(&self) -> bool {
        self.transform.is_none() && self.meridian.is_none()
    }

    /// NaN for a point that the projection does not reach.
    #[inline]
    pub fn apply(&self, [x, y]: Point) -> Point {
        let convert = |transform: &Transform| transform.convert((x, y)).map_or([f64::NAN; 2], Point::from);
        let [x, y] = self.transform.as_ref().map_or([x, y], convert);
        self.meridian.as_ref().map_or([x, y], |(meridian, onward)| onward.apply([x + meridian, y]))
    }
}

/// The registry's best shift for a place. Left to itself, the crate also takes withdrawn shifts, one of which moves
/// Switzerland by 18 km, and a coarse grid of Canada for much of the United States.
fn registered_shift(source: &CrsDef, wgs84: &CrsDef, place: Option<AreaOfInterest>) -> Option<Transform> {
    let mut options = SelectionOptions::new();
    // Outside its own region, a shift can do more harm than none.
    options.policy = SelectionPolicy::RequireExactAreaMatch;
    options.area_of_interest = place;
    let is_sound = |shift: &CoordinateOperationMetadata| !shift.deprecated && !shift.uses_grids;
    let by = |options| Transform::from_crs_defs_with_selection_options(source, wgs84, options).ok();
    by(options.clone()).filter(|usual| is_sound(usual.selected_operation())).or_else(|| {
        let candidates =
            proj_core::operation_candidates_between_with_selection_options(source, wgs84, &options).ok()?;
        candidates.into_iter().filter(is_sound).find_map(|shift| by(options.clone().with_operation(shift.id?)))
    })
}

/// Undoes any projection on its own ellipsoid, and shifts nothing.
fn unprojection(source: &CrsDef) -> proj_core::Result<Option<Transform>> {
    let Some(projected) = source.as_projected() else { return Ok(None) };
    let datum = Datum::new(source.datum().ellipsoid(), DatumToWgs84::Identity)?;
    let method = projected.method();
    let unit = projected.linear_unit();
    let map = ProjectedCrsDef::new_with_base_geographic_crs(0, 0, datum.clone(), method, unit, "");
    Transform::from_crs_defs(&CrsDef::Projected(map), &CrsDef::Geographic(GeographicCrsDef::new(0, datum, "")))
        .map(Some)
}

/// The box around nearly all the points, and their middle. A few wild ones move neither.
fn places(points: impl Iterator<Item = Point>) -> [Option<AreaOfInterest>; 2] {
    let mut points: Vec<_> = points.filter(|[x, y]| (x + y).is_finite()).collect();
    let Some(last) = points.len().checked_sub(1) else { return [None, None] };
    let [[west, x, east], [south, y, north]] = [0, 1].map(|axis| {
        points.sort_by(|a, b| a[axis].total_cmp(&b[axis]));
        [last / 20, points.len() / 2, last - last / 20].map(|place| points[place][axis])
    });
    let bulk = AreaOfInterest::source_crs_bounds(proj_core::Bounds::new(west, south, east, north));
    [bulk, AreaOfInterest::source_crs_point(Coord::new(x, y))].map(Some)
}
