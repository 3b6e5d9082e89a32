//! Polygons that lie beyond the edge of the world: wrapped if they were drawn across 180, and else reported.

use crate::error::{Error, ErrorKind, Result};
use crate::geometry::{Bounds, Point, Polygon};
use crate::input::features::MEND_FEATURE;
use crate::input::shape::Shape;
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::words::counted;

/// No longitude or latitude is larger, however sloppy.
const PERHAPS_DEGREES: Bounds = Bounds::new(-1000.0, -1000.0, 1000.0, 1000.0);
/// Real files overshoot the edge of the world by rounding.
const ROUGHLY_THE_WORLD: Bounds = Bounds::new(-180.001, -90.001, 180.001, 90.001);
const SWAPPED_WORLD: Bounds = Bounds::new(-90.0, -180.0, 90.0, 180.0);
/// Where a web map puts what is drawn on the copy of the world to either side.
const THREE_WORLDS: Bounds = Bounds::new(-540.0, -90.001, 540.0, 90.001);
/// Products of larger numbers overflow.
const LARGEST_COORDINATE: f64 = 1e150;

/// Pulls in the sides of a box that is as large as numbers go, which changes no answer. A slanted edge would turn.
pub(super) fn keep_computable(shape: &mut Shape, file: &Location) -> Result<()> {
    let most = LARGEST_COORDINATE;
    let computable = Bounds::new(-most, -most, most, most);
    for polygon in shape.polygons.iter_mut().filter(|polygon| !computable.covers(&polygon.bounds())) {
        let turns = |&[a, b]: &[Point; 2]| a[0] != b[0] && a[1] != b[1] && !computable.covers(&Bounds::around([a, b]));
        if polygon.rings().flat_map(<[_]>::array_windows).any(turns) {
            let problem = format!("a coordinate is past the limit of {most:e}");
            return Err(ErrorKind::Coordinates.in_file(file, problem, MEND_FEATURE));
        }
        let pulled_in = |vertex: &Point| vertex.map(|value| value.clamp(-most, most));
        *polygon = Polygon::from_rings(polygon.rings().map(|ring| ring.iter().map(pulled_in)));
    }
    Ok(())
}

/// A polygon that reaches past 180 degrees east or west also holds what lies a whole turn back.
pub(super) fn wrap_past_180(shapes: &mut [Shape], file: &Location, runtime: &Runtime) {
    let mut wrapped = 0;
    for shape in shapes {
        let mut copies = Vec::new();
        for polygon in &shape.polygons {
            let bounds = polygon.bounds();
            let turns = [(bounds.east > ROUGHLY_THE_WORLD.east, -360.0), (bounds.west < ROUGHLY_THE_WORLD.west, 360.0)];
            // One that goes all the way round overshoots on purpose.
            let may_wrap = THREE_WORLDS.covers(&bounds) && (bounds.west > -180.0 || bounds.east < 180.0);
            for (_, turn) in turns.into_iter().filter(|(is_past, _)| *is_past && may_wrap) {
                copies.push(Polygon::from_rings(polygon.rings().map(|ring| ring.iter().map(|&[x, y]| [x + turn, y]))));
            }
        }
        if !copies.is_empty() {
            wrapped += copies.len() as u64;
            shape.polygons.extend(copies);
            shape.polygons.retain(|polygon| {
                !THREE_WORLDS.covers(&polygon.bounds()) || polygon.bounds().intersects(&Bounds::WORLD)
            });
        }
    }
    if wrapped > 0 {
        let polygons = counted(wrapped, "polygon");
        runtime.observer.note(&format!("{file}: wrapping {polygons} drawn past 180 degrees round to the other side"));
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

pub(super) fn check_range(shapes: &[Shape], file: &Location, runtime: &Runtime) -> Result<()> {
    let polygons = shapes.iter().flat_map(|shape| &shape.polygons);
    // A polygon may overshoot on purpose, to be sure of covering everything.
    let extent: Bounds =
        polygons.clone().map(Polygon::bounds).filter(|bounds| !bounds.covers(&Bounds::WORLD)).collect();
    let problem = format!("its polygons span {extent}, which is out of range");
    let is_far_out = !PERHAPS_DEGREES.covers(&extent) || !extent.intersects(&Bounds::WORLD);
    if !extent.is_empty() && is_far_out {
        return Err(out_of_range(file, problem, extent));
    }
    if !THREE_WORLDS.covers(&extent) {
        let hint = if SWAPPED_WORLD.covers(&extent) { ", and they may be swapped" } else { "" };
        runtime.observer.warn(&format!(
            "{file}: {problem}; nothing matches beyond the poles, or more than a turn past 180 degrees{hint}"
        ));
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
