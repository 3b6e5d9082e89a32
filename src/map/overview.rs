//! A store's density, with its partitions.

use plotters::style::{Color, RGBColor};

use super::canvas::{Canvas, PLOT_HEIGHTS, PLOT_WIDTH};
use super::density::{Density, ramp};
use super::patches::{Detail, Patches};
use super::scale::{label, powers_of_ten};
use super::{MapOptions, Picture, View, bulk};
use crate::error::Result;
use crate::geometry::Bounds;
use crate::scan::ScanRequest;
use crate::store::Snapshot;
use crate::words::counted;

const PARTITION: RGBColor = RGBColor(13, 110, 170);
/// More outlines than this would hide what lies under them.
const MAX_OUTLINES: usize = 4_000;

/// Shows `window`, or else the bulk of the rows, of those that the request's condition leaves.
pub fn overview(
    store: &Snapshot,
    window: Option<Bounds>,
    request: ScanRequest,
    options: &MapOptions,
) -> Result<Picture> {
    let runtime = &request.runtime.clone();
    let asked = window.map(|window| View::around(window, PLOT_WIDTH, PLOT_HEIGHTS));
    let searched = asked.map_or(Bounds::WORLD, |view| view.bounds);
    let detail = Detail::suiting(store, &searched)?;
    let Patches { mut patches, mut partitions, mut blocks_read } = Patches::read(store, &searched, detail, runtime)?;
    if patches.is_empty() {
        let span = store.extent().bounds;
        runtime.observer.warn(&format!("the map is empty: the store's points span {span}"));
    }
    let view = asked.unwrap_or_else(|| View::around(bulk(&patches), PLOT_WIDTH, PLOT_HEIGHTS));
    let is_counted = options.count || !options.conditions.is_empty();
    if is_counted {
        Patches { patches, blocks_read, .. } = Patches::of_pixels(store, &view, request)?;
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
    let contents = format!("{} in {}", counted(info.rows, "row"), counted(info.partitions, "partition"));
    let shown: u64 = patches.iter().filter(|patch| patch.bounds.intersects(&view.bounds)).map(|patch| patch.rows).sum();
    let contents = if is_counted { counted(shown, "point") } else { format!("{contents}, sort {}", info.sort) };
    let title = format!("{}: {contents}", store.root().name());
    let subtitle = match is_counted {
        true => {
            format!("Drawn from the points in view; each colour is the density within its own dot.{}", options.remark())
        }
        false => subtitle(detail, patches.len() as u64, info.rows - info.unlocated_rows - shown, info.unlocated_rows),
    };
    let ground = |pixel: usize| density.colour(density.levels[pixel]);
    let mut picture = Canvas::paint(view, ground, |canvas| {
        canvas.titles(title.trim_start_matches(": "), &subtitle)?;
        canvas.bar("rows per km²", ramp, &ticks(density.range))?;
        if partitions.len() > MAX_OUTLINES {
            return canvas.key("too many partitions to outline; zoom in with a bbox", &[]);
        }
        let outline = PARTITION.mix(if partitions.len() > 30 { 0.45 } else { 0.8 }).stroke_width(2);
        partitions.iter().try_for_each(|bounds| canvas.rectangle(bounds, outline))?;
        canvas.key("a partition's box", &[outline])
    })?;
    picture.summary.blocks_read = blocks_read;
    Ok(picture)
}

fn subtitle(detail: Detail, patches: u64, hidden_rows: u64, unlocated_rows: u64) -> String {
    let boxes =
        |noun| format!("Drawn from the index: the boxes of {}, which also cover empty places.", counted(patches, noun));
    let mut text = match detail {
        Detail::Points => "Drawn from the points, as they are few.".into(),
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
