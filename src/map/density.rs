//! Rows per square kilometre at each pixel, and the colours that stand for them.

use plotters::style::RGBColor;

use super::{RowsInBox, View};
use crate::geometry::earth::KM_PER_DEGREE;

/// From sparse to dense. It only darkens, so it reads in grey too.
const RAMP: [[f64; 3]; 6] =
    [[255., 247., 214.], [254., 214., 128.], [247., 148., 76.], [219., 72., 82.], [142., 32., 112.], [36., 12., 72.]];

pub struct Density {
    /// In powers of ten; negative infinity where there is no row.
    pub levels: Vec<f64>,
    /// The levels at the ends of the ramp.
    pub range: [f64; 2],
}

impl Density {
    /// Spreads each patch's rows evenly over its box, which counts as at least `dot` pixels wide and high.
    pub fn new(patches: &[RowsInBox], view: &View, dot: f64) -> Self {
        let width = view.width as usize;
        let height = view.height as usize;
        // A box adds only to its corners, and running sums then fill it in. Counting the boxes
        // over a pixel tells emptiness from rounding error.
        let mut steps = vec![(0.0, 0i32); (width + 1) * (height + 1)];
        for RowsInBox { bounds, rows } in patches {
            let low = view.place([bounds.west, bounds.north]);
            let high = view.place([bounds.east, bounds.south]);
            let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
                let start = (low[axis] - (dot - 1.0) / 2.0).floor();
                [start, (high[axis].floor() + 1.0).max(start + dot)]
            });
            let share = *rows as f64 / ((right - left) * (bottom - top));
            for (x, y, sign) in [(left, top, 1), (right, top, -1), (left, bottom, -1), (right, bottom, 1)] {
                let step = &mut steps[(y as usize).min(height) * (width + 1) + (x as usize).min(width)];
                *step = (step.0 + f64::from(sign) * share, step.1 + sign);
            }
        }

        let degrees = view.degrees_per_pixel();
        let mut levels = Vec::with_capacity(view.pixels());
        let mut columns = vec![(0.0, 0); width];
        for (y, line) in steps.chunks(width + 1).take(height).enumerate() {
            let latitude = view.bounds.north - (y as f64 + 0.5) * degrees[1];
            let area = degrees[0] * degrees[1] * KM_PER_DEGREE.powi(2) * latitude.to_radians().cos().max(0.01);
            let mut sum = (0.0, 0);
            for (column, step) in columns.iter_mut().zip(line) {
                sum = (sum.0 + step.0, sum.1 + step.1);
                *column = (column.0 + sum.0, column.1 + sum.1);
                levels.push(if column.1 > 0 { (column.0.max(1e-9) / area).log10() } else { f64::NEG_INFINITY });
            }
        }

        let mut filled: Vec<_> = levels.iter().copied().filter(|level| level.is_finite()).collect();
        let mut quantile = |share: f64| {
            let rank = (filled.len() as f64 * share) as usize;
            if filled.is_empty() { 0.0 } else { *filled.select_nth_unstable_by(rank, f64::total_cmp).1 }
        };
        // A lone dot must stand out from the paper, but the wide boxes over empty land need not.
        let is_dots = patches.iter().all(|patch| patch.bounds.west == patch.bounds.east);
        let low = if is_dots { quantile(0.0) - 0.6 } else { quantile(0.25) };
        Self { range: [low, quantile(0.9995).max(low + 1.5)], levels }
    }

    pub fn colour(&self, level: f64) -> Option<RGBColor> {
        level.is_finite().then(|| ramp((level - self.range[0]) / (self.range[1] - self.range[0])))
    }
}

pub fn ramp(fraction: f64) -> RGBColor {
    let along = fraction.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let stop = (along as usize).min(RAMP.len() - 2);
    let mix =
        |channel: usize| RAMP[stop][channel] + (along - stop as f64) * (RAMP[stop + 1][channel] - RAMP[stop][channel]);
    RGBColor(mix(0) as u8, mix(1) as u8, mix(2) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Bounds;

    #[test]
    fn density_times_area_gives_the_rows_back() {
        let view = View::around(Bounds::new(-1.0, -1.0, 1.0, 1.0), 100, 100..=100);
        let patches = [(Bounds::new(-0.9, -0.5, 0.3, 0.8), 7_000), (Bounds::at([0.1, 0.1]), 500)];
        let density = Density::new(&patches.map(|(bounds, rows)| RowsInBox { bounds, rows }), &view, 3.0);
        let pixel_area = ((view.bounds.east - view.bounds.west) / 100.0 * KM_PER_DEGREE).powi(2);
        let rows: f64 = density.levels.iter().map(|level| 10f64.powf(*level) * pixel_area).sum();
        assert!((rows - 7_500.0).abs() < 2.0, "{rows}");
        assert!(density.colour(density.levels[view.pixel([0.9, 0.9]).unwrap()]).is_none());
    }
}
