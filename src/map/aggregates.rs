//! One aggregate of a count, as the colour of each area or cell.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use plotters::style::{Color, RGBColor};

use super::canvas::{Canvas, PLOT_HEIGHTS, PLOT_WIDTH};
use super::density::ramp;
use super::scale::ColourScale;
use super::{MapOptions, MapSummary, Picture, RowsInBox, View, bulk};
use crate::areas::Areas;
use crate::arrays;
use crate::error::{Error, Result, refuse_any};
use crate::geometry::{Bounds, Point, Polygon};
use crate::input::Shape;
use crate::query::QueryOptions;
use crate::scan::QuerySummary;
use crate::store::Store;
use crate::words::{counted, grouped};

/// A picture has no more pixels.
const MAX_SHAPES: usize = 1_000_000;
/// More outlines than this would hide the colours.
const MAX_OUTLINES: usize = 600;
const NO_VALUE: RGBColor = RGBColor(222, 226, 230);

struct Painted {
    shape: Shape,
    rows: u64,
    /// `None` if it has no rows, or none with a value.
    aggregate: Option<f64>,
}

pub fn aggregates(store: &Store, areas: &Areas, window: Option<Bounds>, options: &MapOptions) -> Result<Picture> {
    let (name, painted, summary) = ask(store, areas, options)?;
    let has_cells = !options.by.is_empty();
    let patches: Vec<_> = painted.iter().map(|one| RowsInBox { bounds: one.shape.bounds(), rows: one.rows }).collect();
    // A file of polygons often covers far more than the points do.
    let busy: Vec<_> = patches.iter().copied().filter(|patch| patch.rows > 0).collect();
    let view =
        View::around(window.unwrap_or(bulk(if busy.is_empty() { &patches } else { &busy })), PLOT_WIDTH, PLOT_HEIGHTS);
    let shown: Vec<_> = painted.iter().filter(|one| one.shape.bounds().intersects(&view.bounds)).collect();
    let scale = ColourScale::of(shown.iter().filter_map(|one| one.aggregate));
    if scale.is_none() {
        store.runtime.observer.warn("the map is empty: nothing in view has a value");
    }

    let mut pixels = vec![None; view.pixels()];
    let (blank, coloured): (Vec<&Painted>, Vec<_>) = shown.iter().partition(|one| one.aggregate.is_none());
    for one in blank.iter().chain(&coloured) {
        let colour = one.aggregate.zip(scale).map_or(NO_VALUE, |(aggregate, scale)| ramp(scale.fraction(aggregate)));
        one.shape.polygons.iter().for_each(|polygon| fill(polygon, &view, |pixel| pixels[pixel] = Some(colour)));
    }

    let noun = if has_cells { "cell" } else { "area" };
    let unit = options.by.first().or(areas.0.attributes.first().map(|(id, _)| id));
    let title = format!("{}: {name} by {}", store.snapshot.root().name(), unit.map_or(noun, String::as_str));
    let mut subtitle = format!(
        "{} in {}.",
        counted(busy.iter().map(|patch| patch.rows).sum(), "row"),
        counted(busy.len() as u64, noun)
    );
    let hidden = busy.iter().filter(|patch| !patch.bounds.intersects(&view.bounds)).count() as u64;
    subtitle.extend((hidden > 0).then(|| format!(" Out of view: {}.", grouped(hidden))));
    subtitle.extend(summary.groups_suppressed.map(|groups| format!(" Suppressed: {}.", grouped(groups))));
    subtitle += &options.remark();
    let Picture { png, summary: drawn } = Canvas::paint(
        view,
        |pixel| pixels[pixel],
        |canvas| {
            canvas.titles(title.trim_start_matches(": "), &subtitle)?;
            let outlined = shown.iter().filter(|_| shown.len() <= MAX_OUTLINES).flat_map(|one| &one.shape.polygons);
            outlined.flat_map(Polygon::rings).try_for_each(|ring| canvas.ring(ring, false))?;
            scale.iter().try_for_each(|scale| canvas.bar(&name, ramp, &scale.ticks()))?;
            if blank.is_empty() {
                Ok(())
            } else {
                canvas.key(
                    if options.suppress_below.is_some() { "none, or suppressed" } else { "none" },
                    &[NO_VALUE.filled()],
                )
            }
        },
    )?;
    let QuerySummary { blocks_read, bytes_read, .. } = summary;
    Ok(Picture { png, summary: MapSummary { blocks_read, bytes_read, ..drawn } })
}

/// The aggregate's name, and what has it.
fn ask(store: &Store, areas: &Areas, options: &MapOptions) -> Result<(String, Vec<Painted>, QuerySummary)> {
    let is_cell = |key: &String| ["h3(", "geohash("].iter().any(|grid| key.trim().to_lowercase().starts_with(grid));
    refuse_any(&[
        (options.aggregates.len() > 1, "a map shows one aggregate, so it takes one of ‹aggregates›"),
        (options.by.len() > 1 || !options.by.iter().all(is_cell), "a map takes one key, ‹by=h3(N)› or ‹by=geohash(N)›"),
        (
            !options.by.is_empty() && areas.0.ids.is_some(),
            "a map is by ‹id› or ‹by›; leave ‹id› out for the cells within the polygons",
        ),
        (
            options.by.is_empty() && areas.0.ids.is_none(),
            "that map needs ‹polygons› with an ‹id›, or cells, as with ‹by=h3(8)›",
        ),
    ])?;
    let asked = QueryOptions {
        count: true,
        polygon_geometry: true,
        by: options.by.clone(),
        aggregates: options.aggregates.clone(),
        suppress_below: options.suppress_below,
        ..options.selection()
    };
    let query = store.query(areas, &asked)?;
    let schema = query.schema()?;
    let outline = schema.fields().len() - 1;
    let aggregate = schema.field(outline - 1);
    refuse_any(&[(
        !aggregate.data_type().is_numeric(),
        &format!("a map needs numbers, and {} is none", aggregate.name()),
    )])?;
    // An area that is suppressed looks like one with no rows.
    let suppressed = areas.0.shapes.iter().filter(|_| options.by.is_empty() && options.suppress_below.is_some());
    let blank = |polygon: &Polygon| Shape {
        polygons: vec![Polygon::from_rings(polygon.rings().map(<[_]>::to_vec))],
        ..Shape::default()
    };
    let blanks = suppressed.flat_map(|(_, of)| &of.shape.polygons).map(blank);
    let mut painted: Vec<_> = blanks.map(|shape| Painted { shape, rows: 0, aggregate: None }).collect();
    let mut batches = query.batches();
    for batch in &mut batches {
        let batch = batch?;
        let aggregates = arrays::doubles(batch.column(outline - 1))?;
        let counts = batch.column(outline - 1 - options.aggregates.len()).as_primitive::<Int64Type>();
        for row in (0..batch.num_rows()).filter(|&row| batch.column(outline).is_valid(row)) {
            let shape = Shape::from_cell(batch.column(outline), row, "wkb").unwrap_or_default();
            let rows = counts.value(row) as u64;
            let aggregate = Some(aggregates.value(row))
                .filter(|aggregate| rows > 0 && aggregates.is_valid(row) && aggregate.is_finite());
            painted.push(Painted { shape, rows, aggregate });
        }
        if painted.len() > MAX_SHAPES {
            let most = grouped(MAX_SHAPES as u64);
            return Err(Error::usage(format!(
                "a map has at most {most} cells or areas; choose larger cells, or a ‹bbox›"
            )));
        }
    }
    Ok((aggregate.name().clone(), painted, batches.summary().cloned().unwrap_or_default()))
}

/// Gives the pixels whose middles lie in a polygon, or else the one that it lies in.
fn fill(polygon: &Polygon, view: &View, mut paint: impl FnMut(usize)) {
    let first_from = |place: f64, pixels: u32| (place - 0.5).ceil().clamp(0.0, pixels.into()) as u16;
    let mut crossings = Vec::new();
    for edge in polygon.rings().flat_map(|ring| ring.windows(2)) {
        let [[x0, y0], [x1, y1]]: [Point; 2] = [view.place(edge[0]), view.place(edge[1])];
        let lines = first_from(y0.min(y1), view.height)..first_from(y0.max(y1), view.height);
        crossings.extend(
            lines.map(|line| (line, first_from(x0 + (f64::from(line) + 0.5 - y0) / (y1 - y0) * (x1 - x0), view.width))),
        );
    }
    crossings.sort_unstable();
    let spans = crossings.as_chunks().0.iter().filter(|[(_, left), (_, right)]| left < right);
    let mut pixels = spans
        .flat_map(|&[(line, left), (_, right)]| {
            (left..right).map(move |x| usize::from(line) * view.width as usize + usize::from(x))
        })
        .peekable();
    let Bounds { west, south, east, north } = polygon.bounds();
    match pixels.peek() {
        Some(_) => pixels.for_each(paint),
        None => view.pixel([west.midpoint(east), south.midpoint(north)]).into_iter().for_each(&mut paint),
    }
}
