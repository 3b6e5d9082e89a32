//! A store's density, and on request its partitions.

use plotters::style::{Color, RGBColor, WHITE};

use super::canvas::{Canvas, PLOT_HEIGHTS, PLOT_WIDTH};
use super::density::{Density, ramp};
use super::patches::{Detail, Patches};
use super::scale::{label, powers_of_ten};
use super::{MapOptions, View, bulk};
use crate::error::Result;
use crate::geometry::Bounds;
use crate::scan::ScanRequest;
use crate::store::Snapshot;
use crate::words::counted;

/// So many points take about a second to read from a disk, or from a bucket.
const MAX_QUICK_ROWS: [u64; 2] = [250_000_000, 10_000_000];
const PARTITION: RGBColor = RGBColor(13, 110, 170);
/// More outlines than this would hide what lies under them.
const MAX_OUTLINES: usize = 4_000;

/// Shows `window`, or else the bulk of the rows, of those that the request's condition leaves.
pub fn overview(
    store: &Snapshot,
    window: Option<Bounds>,
    request: ScanRequest,
    options: &MapOptions,
) -> Result<Canvas> {
    let runtime = &request.runtime.clone();
    let asked = window.map(|window| View::around(window, PLOT_WIDTH, PLOT_HEIGHTS));
    let searched = asked.map_or(Bounds::WORLD, |view| view.bounds);
    let detail = Detail::suiting(store, &searched)?;
    let Patches { mut patches, mut partitions, mut blocks_read } = Patches::read(store, &searched, detail, runtime)?;
    if patches.is_empty() {
        let span = store.extent().bounds;
        runtime.observer.warn(&format!("the map is empty: the store's points span {span}"));
    }
    let mut view = asked.unwrap_or_else(|| View::around(bulk(&patches), PLOT_WIDTH, PLOT_HEIGHTS));
    let is_quick =
        patches.iter().map(|patch| patch.rows).sum::<u64>() <= MAX_QUICK_ROWS[usize::from(store.root().is_remote())];
    let is_counted = options.count || !options.conditions.is_empty() || (is_quick && !patches.is_empty());
    if is_counted {
        Patches { patches, blocks_read, .. } = Patches::of_pixels(store, &view, request.clone())?;
        // What a condition leaves may lie in one corner, or among the strays.
        if asked.is_none() && !options.conditions.is_empty() {
            let all = View::around(store.extent().bounds, PLOT_WIDTH, PLOT_HEIGHTS);
            let found =
                if patches.is_empty() { Patches::of_pixels(store, &all, request.clone())?.patches } else { patches };
            let ([dx, dy], most) = (view.degrees_per_pixel(), bulk(&found));
            let fitting = Bounds::new(most.west - dx, most.south - dy, most.east + dx, most.north + dy);
            view = if found.is_empty() { view } else { View::around(fitting, PLOT_WIDTH, PLOT_HEIGHTS) };
            patches = Patches::of_pixels(store, &view, request)?.patches;
        }
        patches.is_empty().then(|| runtime.observer.warn("the map is empty: no point in view meets the conditions"));
    }
    let dot = match patches.len() {
        ..20_000 if is_counted || detail == Detail::Points => 4.0,
        ..100_000 if is_counted || detail == Detail::Points => 2.0,
        _ => 1.0,
    };
    let density = Density::new(&patches, &view, dot);
    partitions.retain(|bounds| bounds.intersects(&view.bounds));

    let info = store.info();
    let shown: u64 = patches.iter().filter(|patch| patch.bounds.intersects(&view.bounds)).map(|patch| patch.rows).sum();
    let points = counted(if is_counted { shown } else { info.rows }, "point");
    let title =
        format!("{}: {points}{}", store.root().name(), if is_counted && shown < info.rows { " in view" } else { "" });
    let subtitle = match options.conditions.is_empty() {
        true => {
            let detail = if is_counted { Detail::Points } else { detail };
            subtitle(detail, patches.len() as u64, info.rows - info.unlocated_rows - shown, info.unlocated_rows)
        }
        false => format!("Drawn from the points in view.{}", options.remark()),
    };
    let mut canvas = Canvas::new(view, title, subtitle);
    canvas.ground = density.levels.iter().map(|&level| density.colour(level).unwrap_or(WHITE)).collect();
    canvas.bar("points per km²", ramp, &ticks(density.range));
    if options.partitions && partitions.len() > MAX_OUTLINES {
        runtime.observer.warn("the partitions are too many to outline; zoom in with ‹bbox›");
    } else if options.partitions {
        let outline = PARTITION.mix(if partitions.len() > 30 { 0.45 } else { 0.8 });
        partitions.iter().for_each(|bounds| canvas.rectangle(bounds, outline));
        canvas.key(&format!("a partition's box, by sort {}", info.sort), WHITE, PARTITION);
    }
    canvas.summary.blocks_read = blocks_read;
    Ok(canvas)
}

fn subtitle(detail: Detail, patches: u64, hidden_rows: u64, unlocated_rows: u64) -> String {
    let boxes =
        |noun| format!("Drawn from the index: the boxes of {}, which also cover empty places.", counted(patches, noun));
    let mut text = match detail {
        Detail::Points => "Drawn from the points.".into(),
        Detail::Blocks => boxes("block"),
        Detail::RowGroups => boxes("row group"),
        Detail::Partitions => boxes("partition"),
    };
    if hidden_rows > 0 {
        text += &format!(" Out of view: at least {}; a bbox shows any part.", counted(hidden_rows, "row"));
    }
    if unlocated_rows > 0 {
        text += &format!(" With no position: {}.", counted(unlocated_rows, "row"));
    }
    text
}

fn ticks([low, high]: [f64; 2]) -> Vec<(f64, String)> {
    powers_of_ten([low, high])
        .map(|power| ((f64::from(power) - low) / (high - low), label(10f64.powi(power))))
        .collect()
}
