//! A query at work: its polygons, the blocks that it reads, and the points that it keeps and drops.

use std::convert::identity;

use super::canvas::{Canvas, INK, PLOT_HEIGHTS, PLOT_WIDTH};
use super::marks::{Mark, Marks};
use super::patches::{Detail, Patches};
use super::{MapSummary, View};
use crate::areas::Areas;
use crate::error::Result;
use crate::geometry::Bounds;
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

pub fn sieve(store: &Snapshot, areas: &Areas, request: &ScanRequest, conditions: &str) -> Result<Canvas> {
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
    let mut canvas = Canvas::new(view, title, subtitle);
    canvas.ground = (0..view.pixels()).map(|pixel| marks.at(pixel).colour()).collect();
    let width = if polygons.len() <= MAX_BOLD_OUTLINES { 1.5 } else { 0.5 };
    polygons.iter().flat_map(|(_, polygon)| polygon.rings()).for_each(|ring| canvas.path(ring, INK.into(), width));
    for (id, parts) in ids.iter().zip(polygons.chunk_by(|a, b| a.0 == b.0)).filter(|_| ids.len() <= MAX_LABELS) {
        canvas.label(id, parts.iter().map(|(_, part)| *part), true);
    }
    let mut key = |text: String, [fill, edge]: [Mark; 2]| canvas.key(&text, fill.colour(), edge.colour());
    key(format!("{} kept", grouped(kept)), [Mark::Kept; 2]);
    key(format!("{} dropped", grouped(dropped)), [Mark::Dropped; 2]);
    if has_boxes {
        key(format!("{} inside", counted(inside, "block")), INSIDE);
        key(format!("{} crossed", counted(crossed, "block")), CROSSED);
    }
    (!skipped.is_empty()).then(|| key("block not read".into(), SKIPPED));
    canvas.summary = MapSummary { blocks_read, rows_kept: Some(kept), rows_dropped: Some(dropped), ..canvas.summary };
    Ok(canvas)
}

fn widened(bounds: Bounds) -> Bounds {
    if bounds.is_empty() {
        return bounds;
    }
    let [dx, dy] = [bounds.east - bounds.west, bounds.north - bounds.south].map(|span| span * SURROUNDINGS);
    Bounds::new(bounds.west - dx, bounds.south - dy, bounds.east + dx, bounds.north + dy)
}
