//! One device's fixes, as a line that darkens with time.

use plotters::style::Color;

use super::canvas::{Canvas, INK, PLOT_HEIGHTS, PLOT_WIDTH};
use super::density::ramp;
use super::{MapOptions, View};
use crate::areas::Areas;
use crate::arrays::{Positions, Values};
use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::output::cells;
use crate::query::{QueryOptions, USUAL_GAP};
use crate::store::Store;
use crate::words::counted;

/// More would show no line, but a blot.
const MAX_FIXES: usize = 1_000_000;
const MAX_DOTS: usize = 2_000;
const SHADES: usize = 64;

/// `None` unless the conditions leave the fixes of just one device.
pub fn track(
    store: &Store,
    everywhere: &Areas,
    window: Option<Bounds>,
    options: &MapOptions,
) -> Result<Option<Canvas>> {
    let (Some(device), Some(time)) = (store.snapshot.device(), store.snapshot.time()) else { return Ok(None) };
    let [lon, lat] = store.snapshot.columns.position_names().map(String::from);
    let mut asked =
        QueryOptions { columns: Some(vec![device.clone()]), limit: Some(MAX_FIXES as u64 + 1), ..options.selection() };
    let (mut first, mut rows) = (None, 0);
    for batch in store.query(everywhere, &asked)?.batches() {
        for row in cells(&batch?)? {
            rows += 1;
            if row[0].is_none() || *first.get_or_insert(row.clone()) != row || rows > MAX_FIXES {
                return Ok(None);
            }
        }
    }
    let Some(id) = first.and_then(|mut row| row.pop()?) else { return Ok(None) };
    asked.order_by = [&time, &lon, &lat].map(|name| crate::expr::Expr::Column(name.clone()).print()).into();
    asked.conditions.push(format!("{} is not null", asked.order_by[0]));
    asked.columns = Some(vec![lon, lat, time]);
    let (mut fixes, mut nanos, mut times) = (Vec::<Point>::new(), Vec::new(), Vec::new());
    let mut batches = store.query(everywhere, &asked)?.batches();
    for batch in &mut batches {
        let batch = batch?;
        let Positions { xs, ys, .. } = Positions::of(&batch, [0, 1])?;
        let Some(Values::Ints(ticks, factor)) = Values::of(batch.column(2)) else { return Ok(None) };
        for row in (0..batch.num_rows()).filter(|&row| !xs[row].is_nan()) {
            fixes.push([xs[row], ys[row]]);
            nanos.push(i128::from(ticks.value(row)) * factor);
        }
        for row in [0, batch.num_rows().saturating_sub(1)].into_iter().filter(|row| *row < batch.num_rows()) {
            times.extend(cells(&batch.slice(row, 1))?.concat().pop().flatten());
        }
    }
    let (Some(start), Some(end)) = (times.first(), times.last()) else { return Ok(None) };
    let view = View::around(window.unwrap_or(Bounds::around(fixes.iter().copied())), PLOT_WIDTH, PLOT_HEIGHTS);
    let title = format!("{}: the track of {device} {id}", store.snapshot.root().name());
    let mut canvas =
        Canvas::new(view, title, format!("{} from {start} to {end}.", counted(fixes.len() as u64, "point")));
    let shade = |fraction: f64| ramp(0.3 + 0.7 * fraction);
    let step = fixes.len().div_ceil(SHADES).max(1);
    for first in (0..fixes.len()).step_by(step) {
        let stretch = &fixes[first..fixes.len().min(first + step + 1)];
        let colour = shade(first as f64 / fixes.len() as f64);
        // A step across the antimeridian would be drawn round the world.
        for (ends, at) in stretch.windows(2).zip(first..).filter(|(ends, _)| (ends[0][0] - ends[1][0]).abs() <= 180.0) {
            let is_gap = nanos[at + 1] - nanos[at] > USUAL_GAP.as_nanos() as i128;
            canvas.path(ends, colour.mix(if is_gap { 0.15 } else { 1.0 }), 1.5);
        }
        stretch.iter().filter(|_| fixes.len() <= MAX_DOTS).for_each(|&fix| canvas.dot(fix, colour, 2.0));
    }
    [fixes.first(), fixes.last()].into_iter().flatten().for_each(|&end| canvas.dot(end, INK, 4.0));
    canvas.bar("fixes", shade, &[(0.0, "first".into()), (1.0, "last".into())]);
    canvas.summary.blocks_read = batches.summary().map_or(0, |summary| summary.blocks_read);
    Ok(Some(canvas))
}
