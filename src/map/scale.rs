//! Where an aggregate lies on the colour bar.

use crate::words::grouped;

/// Aggregates that differ by more than this factor are shown by their logarithms.
const MAX_LINEAR_RATIO: f64 = 50.0;
/// The palest colour would hardly show on the paper.
const PALEST: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct ColourScale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
}

impl ColourScale {
    /// `None` if there are no aggregates.
    pub fn of(aggregates: impl Iterator<Item = f64>) -> Option<Self> {
        let (low, high) =
            aggregates.map(|aggregate| (aggregate, aggregate)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(Self { low, high, is_logarithmic: low > 0.0 && high > low * MAX_LINEAR_RATIO })
    }

    pub fn fraction(self, aggregate: f64) -> f64 {
        let [low, high, at] =
            [self.low, self.high, aggregate].map(|value| if self.is_logarithmic { value.log10() } else { value / 2.0 });
        if high > low { PALEST + (1.0 - PALEST) * (at - low) / (high - low) } else { 0.5 }
    }

    pub fn ticks(self) -> Vec<(f64, String)> {
        let Self { low, high, .. } = self;
        let values: Vec<_> = if self.is_logarithmic {
            powers_of_ten([low.log10(), high.log10()]).map(|power| 10f64.powi(power)).collect()
        } else if high > low {
            let step = round_step(high / 5.0 - low / 5.0);
            (0..6).map(|count| ((low / step).ceil() + f64::from(count)) * step).filter(|&value| value <= high).collect()
        } else {
            vec![low]
        };
        values.into_iter().map(|value| (self.fraction(value), label(value))).collect()
    }
}

/// The least that is no less, of 1, 2 or 5 times a power of ten.
pub fn round_step(least: f64) -> f64 {
    let unit = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|times| times * unit).into_iter().find(|&step| step >= least).unwrap_or(10.0 * unit)
}

/// Those between two logarithms, and few enough for their labels to fit.
pub fn powers_of_ten([low, high]: [f64; 2]) -> impl Iterator<Item = i32> {
    (low.ceil() as i32..=high.floor() as i32).step_by(((high - low) / 6.0).ceil().max(1.0) as usize)
}

/// With no digits that only rounding has left.
pub fn label(value: f64) -> String {
    let short: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    let size = match short.abs() {
        size @ 0.0..1e7 if size.fract() == 0.0 => grouped(size as u64),
        size @ 1e-4..1e7 => size.to_string(),
        size => format!("{size:e}"),
    };
    if short < 0.0 { format!("−{size}") } else { size }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_are_round_numbers_within_the_values() {
        let ticks = |aggregates: [f64; 2]| {
            let ticks = super::ColourScale::of(aggregates.into_iter()).unwrap().ticks();
            ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
        };
        let spelled = [[3.0, 4_200.0], [-0.25, 0.31], [7.0, 7.0], [0.0, 9e9]].map(ticks);
        assert_eq!(spelled, ["10 100 1,000", "−0.2 0 0.2", "7", "0 2e9 4e9 6e9 8e9"]);
    }
}
