//! The areas in a view, with only the vertices that show there.

use serde_json::{Value, json};

use crate::areas::Areas;
use crate::geometry::{Bounds, Point};

/// More would take the page too long to draw.
const MAX_SHAPES: usize = 50_000;

/// For each feature, its id and its rings as longitudes and latitudes in turn. Null if they are too many.
pub fn outlines(areas: &Areas, view: &Bounds, pixel: f64) -> Value {
    let shown = Vec::from_iter(areas.0.shapes.iter().filter(|(_, of)| of.shape.bounds().intersects(view)));
    let Some(ids) = areas.0.ids.as_ref().filter(|_| shown.len() <= MAX_SHAPES) else { return Value::Null };
    let outlines = shown.into_iter().map(|(area, of)| {
        let parts = of.shape.polygons.iter().filter(|part| part.bounds().intersects(view));
        let rings = Vec::from_iter(parts.flat_map(|part| part.rings()).map(|ring| thinned(ring, view, pixel)));
        // As text, since a tree of so many numbers would take ten times the memory.
        json!([ids.value(*area as usize), rings.join(";")])
    });
    outlines.collect()
}

/// Leaves out each vertex within a pixel of the last, and those between two that lie beyond the same side of the view.
fn thinned(ring: &[Point], view: &Bounds, pixel: f64) -> String {
    let sides = |[x, y]: Point| [x < view.west, x > view.east, y < view.south, y > view.north];
    let mut kept = Vec::from_iter(ring.first().copied());
    for &[vertex, next] in ring.array_windows().skip(1) {
        let last = kept[kept.len() - 1];
        let is_hidden = (0..4).any(|side| [last, vertex, next].iter().all(|&point| sides(point)[side]));
        let is_near = (vertex[0] - last[0]).abs().max((vertex[1] - last[1]).abs()) < pixel;
        kept.extend((!is_hidden && !is_near).then_some(vertex));
    }
    let scale = 10f64.powf((0.7 - pixel.log10()).ceil().clamp(0.0, 9.0));
    Vec::from_iter(kept.as_flattened().iter().map(|degrees| ((degrees * scale).round() / scale).to_string())).join(",")
}
