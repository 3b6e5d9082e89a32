//! One aggregate of a count, as the colour of each area or cell.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use plotters::style::{RGBColor, WHITE};

use super::canvas::{Canvas, FAINT_INK, PLOT_HEIGHTS, PLOT_WIDTH};
use super::density::ramp;
use super::scale::ColourScale;
use super::{MapOptions, RowsInBox, View, bulk};
use crate::areas::Areas;
use crate::arrays;
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::geometry::{Bounds, Polygon};
use crate::input::Shape;
use crate::output::cells;
use crate::query::QueryOptions;
use crate::scan::QuerySummary;
use crate::store::Store;
use crate::words::{counted, grouped};

/// A picture has no more pixels.
const MAX_SHAPES: usize = 1_000_000;
/// More outlines than this would hide the colours.
const MAX_OUTLINES: usize = 600;
/// Each of so few gets its label, even if that does not fit in it.
const FEW_AREAS: usize = 30;
const NO_VALUE: RGBColor = RGBColor(222, 226, 230);

struct Painted {
    /// Of an area.
    id: Option<String>,
    shape: Shape,
    rows: u64,
    /// `None` if it has no rows, or none with a value.
    aggregate: Option<f64>,
}

pub fn aggregates(store: &Store, areas: &Areas, window: Option<Bounds>, options: &MapOptions) -> Result<Canvas> {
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

    let noun = if has_cells { "cell" } else { "area" };
    let unit = options.by.first().or(areas.0.attributes.first().map(|(id, _)| id));
    let title = format!("{}: {name} by {}", store.snapshot.root().name(), unit.map_or(noun, String::as_str));
    let mut subtitle = format!(
        "{} in {}.",
        counted(busy.iter().map(|patch| patch.rows).sum(), "row"),
        counted(busy.len() as u64, noun)
    );
    let hidden = busy.iter().filter(|patch| !patch.bounds.intersects(&view.bounds)).count() as u64;
    subtitle.extend((hidden > 0).then(|| format!(" Out of view: {}.", counted(hidden, noun))));
    subtitle.extend(summary.groups_suppressed.map(|groups| format!(" Suppressed: {}.", grouped(groups))));
    subtitle += &options.remark();
    let mut canvas = Canvas::new(view, title, subtitle);
    let (blank, coloured): (Vec<&Painted>, Vec<_>) = shown.iter().partition(|one| one.aggregate.is_none());
    for one in blank.iter().chain(&coloured) {
        let fraction = one.aggregate.zip(scale).map(|(aggregate, scale)| scale.fraction(aggregate));
        one.shape.polygons.iter().for_each(|polygon| canvas.fill(polygon, fraction.map_or(NO_VALUE, ramp)));
    }
    // A dark line on a light one shows on any colour.
    for (colour, width) in [(WHITE, 1.5), (FAINT_INK, 0.5)].into_iter().filter(|_| shown.len() <= MAX_OUTLINES) {
        let rings = shown.iter().flat_map(|one| &one.shape.polygons).flat_map(Polygon::rings);
        rings.for_each(|ring| canvas.path(ring, colour.into(), width));
    }
    for one in coloured.iter().chain(&blank).filter(|_| !options.no_labels && shown.len() <= MAX_OUTLINES) {
        one.id.iter().for_each(|id| canvas.label(id, one.shape.polygons.iter(), shown.len() <= FEW_AREAS));
    }
    scale.inspect(|scale| canvas.bar(&name, ramp, &scale.ticks()));
    let none = if options.suppress_below.is_some() { "none, or suppressed" } else { "none" };
    (!blank.is_empty()).then(|| canvas.key(none, NO_VALUE, NO_VALUE));
    (canvas.summary.blocks_read, canvas.summary.bytes_read) = (summary.blocks_read, summary.bytes_read);
    Ok(canvas)
}

/// The aggregate's name, and what has it.
fn ask(store: &Store, areas: &Areas, options: &MapOptions) -> Result<(String, Vec<Painted>, QuerySummary)> {
    let is_cell = |key: &String| ["h3(", "geohash("].iter().any(|grid| key.trim().to_lowercase().starts_with(grid));
    refuse_any(&[
        (
            options.aggregates.len() > 1 && options.add.is_empty(),
            "a map shows one value, so it takes one of ‹aggregates›, or ‹add› to make one of several",
        ),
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
        add: options.add.clone(),
        ..options.selection()
    };
    let query = store.query(areas, &asked)?;
    let schema = query.schema()?;
    let outline = schema.fields().len() - 1;
    let aggregate = schema.field(outline - 1);
    refuse_any(&[(
        !aggregate.data_type().is_numeric(),
        &format!("a map needs numbers, and {} is not a number", aggregate.name()),
    )])?;
    // An area that is suppressed looks like one with no rows.
    let suppressed = areas.0.shapes.iter().filter(|_| options.by.is_empty() && options.suppress_below.is_some());
    let blank = |polygon: &Polygon| Shape {
        polygons: vec![Polygon::from_rings(polygon.rings().map(<[_]>::to_vec))],
        ..Shape::default()
    };
    let blanks = suppressed.flat_map(|(_, of)| &of.shape.polygons).map(blank);
    let mut painted: Vec<_> = blanks.map(|shape| Painted { id: None, shape, rows: 0, aggregate: None }).collect();
    let mut batches = query.batches();
    for batch in &mut batches {
        let batch = batch?;
        let aggregates = arrays::doubles(batch.column(outline - 1))?;
        let counts = batch["count"].as_primitive::<Int64Type>();
        let ids = cells(&batch.project(&[0]).encoding()?)?;
        for row in (0..batch.num_rows()).filter(|&row| batch.column(outline).is_valid(row)) {
            let shape = Shape::from_cell(batch.column(outline), row, "wkb").unwrap_or_default();
            let rows = counts.value(row) as u64;
            let aggregate = Some(aggregates.value(row))
                .filter(|aggregate| rows > 0 && aggregates.is_valid(row) && aggregate.is_finite());
            painted.push(Painted { id: ids[row][0].clone().filter(|_| options.by.is_empty()), shape, rows, aggregate });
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
