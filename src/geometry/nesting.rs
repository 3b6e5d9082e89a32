//! Sorts a flat list of rings, as a Shapefile has it, into polygons.

use super::polygon::PointLocation;
use super::{BoxTree, Point, Polygon};

/// Groups each outermost ring with all the rings inside it.
///
/// The format says that holes wind the other way, but files break that rule, so nesting decides.
/// Winding only speaks for a ring that pokes out of its shell, as a sloppy hole does.
pub fn nest_rings(rings: Vec<Vec<Point>>) -> Vec<Polygon> {
    let rings = rings.into_iter().map(|ring| Polygon::from_rings([ring])).filter(|ring| !ring.is_empty());
    let mut rings: Vec<_> = rings.map(|ring| (signed_area(ring.vertices()), ring)).collect();
    // Those that are not finite are for the caller to report.
    if rings.len() <= 1 || rings.iter().any(|(area, _)| !area.is_finite()) {
        return rings.into_iter().map(|(_, ring)| ring).collect();
    }
    rings.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let tree = BoxTree::new(rings.iter().map(|(_, ring)| ring.bounds()));
    let mut polygons: Vec<Option<Polygon>> = Vec::new();
    let mut last_shell = None;
    for (area, ring) in &rings {
        let is_its_shell = |&larger: &usize| {
            polygons.get(larger).is_some_and(Option::is_some)
                && holds(&rings[larger].1, ring, rings[larger].0 * area < 0.0)
        };
        // Among thousands of rings within each other, the tree would give all the others first.
        let mut shell =
            last_shell.filter(|&last: &usize| rings[last].1.bounds().covers(&ring.bounds())).filter(is_its_shell);
        if shell.is_none() {
            tree.all(&ring.bounds(), &mut Vec::new(), |larger| {
                shell = Some(larger).filter(is_its_shell);
                shell.is_none()
            });
        }
        last_shell = shell;
        let vertices = ring.vertices().iter().copied();
        match shell.and_then(|shell| polygons[shell].as_mut()) {
            Some(polygon) => {
                polygon.push_ring(vertices);
                polygons.push(None);
            }
            None => polygons.push(Some(Polygon::from_rings([vertices]))),
        }
    }
    polygons.into_iter().flatten().collect()
}

fn holds(shell: &Polygon, ring: &Polygon, winds_as_hole: bool) -> bool {
    let places = || ring.vertices().iter().map(|&vertex| shell.locate(vertex));
    let pokes_out = || !shell.bounds().covers(&ring.bounds()) || places().any(|place| place == PointLocation::Outside);
    if !winds_as_hole && pokes_out() {
        return false;
    }
    places().any(|place| place == PointLocation::Inside)
        || (winds_as_hole && places().all(|place| place == PointLocation::Boundary))
}

fn signed_area(ring: &[Point]) -> f64 {
    ring.array_windows().map(|&[a, b]| (a[0] - b[0]) * (a[1] + b[1])).sum::<f64>() / 2.0
}
