//! A query at work: its polygons, the blocks that it reads, and the points that it keeps and drops.

use std::convert::identity;

use plotters::style::Color;

use super::canvas::{Canvas, INK, PLOT_HEIGHTS, PLOT_WIDTH};
use super::marks::{Mark, Marks};
use super::patches::{Detail, Patches};
use super::{MapSummary, Picture, View};
use crate::areas::Areas;
use crate::error::Result;
use crate::geometry::{Bounds, Point, Polygon, Relation};
use crate::scan::{ScanRequest, StoreScan};
use crate::store::Snapshot;
use crate::words::{counted, grouped};

/// The fill and the edge of each kind of block.
const INSIDE: [Mark; 2] = [Mark::InsideFill, Mark::InsideEdge];
const CROSSED: [Mark; 2] = [Mark::CrossedFill, Mark::CrossedEdge];
const SKIPPED: [Mark; 2] = [Mark::Nothing, Mark::SkippedEdge];
/// Around the polygons, as a share of their size, to show the blocks that stick out.
const SURROUNDINGS: f64 = 0.15;
const MAX_LABELS: usize = 30;
/// More outlines than this would hide the points.
const MAX_BOXES: usize = 5_000;
const MAX_BOLD_OUTLINES: usize = 200;

pub fn sieve(store: &Snapshot, areas: &Areas, request: &ScanRequest, conditions: &str) -> Result<Picture> {
    let runtime = &request.runtime;
    let polygons: Vec<_> =
        areas.0.shapes.iter().flat_map(|(area, of)| of.shape.polygons.iter().map(|one| (*area, one))).collect();
    let view = View::around(widened(polygons.iter().map(|(_, one)| one.bounds()).collect()), PLOT_WIDTH, PLOT_HEIGHTS);

    let mut marks = Marks::new(view);
    let mut boxes = Vec::new();
    let mut kept = 0;
    let mut dropped = 0;
    let mut inside = 0;
    let mut crossed = 0;
    StoreScan::new(store, request)?.trace(Some("querying"), identity, |trace| {
        marks.add_points(&trace.dropped, Mark::Dropped);
        marks.add_points(&trace.kept, Mark::Kept);
        kept += trace.kept.len() as u64;
        dropped += trace.dropped.len() as u64;
        trace.blocks.iter().for_each(|(_, is_inside)| *(if *is_inside { &mut inside } else { &mut crossed }) += 1);
        boxes.extend(trace.blocks.into_iter().take((MAX_BOXES + 1).saturating_sub(boxes.len())));
    })?;
    marks.enlarge_points();

    let has_boxes = boxes.len() <= MAX_BOXES;
    let mut skipped = Vec::new();
    if has_boxes && matches!(Detail::suiting(store, &view.bounds)?, Detail::Points | Detail::Blocks) {
        skipped = Patches::read(store, &view.bounds, Detail::Blocks, runtime)?.patches;
        skipped.truncate(if skipped.len() <= MAX_BOXES { MAX_BOXES } else { 0 });
        skipped.retain(|patch| boxes.iter().all(|(read, _)| *read != patch.bounds));
    }
    skipped.iter().for_each(|patch| marks.add_box(&patch.bounds, SKIPPED));
    for (bounds, is_inside) in boxes.iter().filter(|_| has_boxes) {
        // A block that spans a leap of the curve would tint the whole picture.
        if !bounds.covers(&view.bounds) {
            marks.add_box(bounds, if *is_inside { INSIDE } else { CROSSED });
        }
    }

    let ids = areas.ids();
    let blocks_read = inside + crossed;
    let areas =
        if ids.is_empty() { counted(polygons.len() as u64, "polygon") } else { counted(ids.len() as u64, "area") };
    let title = format!("{}: {} in {areas}", store.root().name(), counted(kept, "point"));
    let read = format!("{} of the store's {}", grouped(kept + dropped), counted(store.extent().rows, "row"));
    let remark = if has_boxes { "" } else { " The blocks are too many to outline." };
    let subtitle = format!("The query reads {} with {read}.{remark}{conditions}", counted(blocks_read, "block"));
    let ground = |pixel| Some(marks.at(pixel).colour());
    let Picture { png, summary } = Canvas::paint(view, ground, |canvas| {
        canvas.titles(title.trim_start_matches(": "), &subtitle)?;
        for ring in polygons.iter().flat_map(|(_, polygon)| polygon.rings()) {
            canvas.ring(ring, polygons.len() <= MAX_BOLD_OUTLINES)?;
        }
        for (id, parts) in ids.iter().zip(polygons.chunk_by(|a, b| a.0 == b.0)).filter(|_| ids.len() <= MAX_LABELS) {
            canvas.label(&id.chars().take(24).collect::<String>(), label_place(parts, &view))?;
        }
        canvas.key(&format!("{} kept", grouped(kept)), &[Mark::Kept.colour().filled()])?;
        canvas.key(&format!("{} dropped", grouped(dropped)), &[Mark::Dropped.colour().filled()])?;
        canvas.key("polygon", &[INK.stroke_width(3)])?;
        let swatch = |[fill, edge]: [Mark; 2]| [fill.colour().filled(), edge.colour().stroke_width(2)];
        if has_boxes {
            canvas.key(&format!("{} inside", counted(inside, "block")), &swatch(INSIDE))?;
            canvas.key(&format!("{} crossed", counted(crossed, "block")), &swatch(CROSSED))?;
        }
        if skipped.is_empty() { Ok(()) } else { canvas.key("block not read", &swatch(SKIPPED)) }
    })?;
    Ok(Picture {
        png,
        summary: MapSummary { blocks_read, rows_kept: Some(kept), rows_dropped: Some(dropped), ..summary },
    })
}

fn widened(bounds: Bounds) -> Bounds {
    if bounds.is_empty() {
        return bounds;
    }
    let [dx, dy] = [bounds.east - bounds.west, bounds.north - bounds.south].map(|span| span * SURROUNDINGS);
    Bounds::new(bounds.west - dx, bounds.south - dy, bounds.east + dx, bounds.north + dy)
}

/// Near the middle of an area's largest part, where there is room; or above it, if the label would hide it.
fn label_place(parts: &[(u32, &Polygon)], view: &View) -> Point {
    let size = |part: &Polygon| part.bounds().area();
    let Some(part) = parts.iter().map(|(_, part)| part).max_by(|a, b| size(a).total_cmp(&size(b))) else {
        return [view.bounds.west, view.bounds.north];
    };
    let Bounds { west, south, east, north } = part.bounds().intersection(view.bounds);
    let [dx, dy] = view.degrees_per_pixel();
    let place = |(i, j): (i32, i32)| {
        [west + (0.5 + f64::from(i) / 16.0) * (east - west), south + (0.5 + f64::from(j) / 16.0) * (north - south)]
    };
    let has_room = |[x, y]: Point| {
        part.relate(&Bounds::new(x - 32.0 * dx, y - 12.0 * dy, x + 32.0 * dx, y + 12.0 * dy)) == Relation::Inside
    };
    let steps = (-7..=7).flat_map(|i| (-7..=7).map(move |j| (i, j)));
    match steps.filter(|&step| has_room(place(step))).min_by_key(|(i, j)| i * i + j * j) {
        Some(step) => place(step),
        None if north - south < 40.0 * dy => [west.midpoint(east), north + 16.0 * dy],
        None => place((0, 0)),
    }
}
