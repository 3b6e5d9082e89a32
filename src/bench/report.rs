//! What a benchmark found, and what follows from it.

use serde::Serialize;

use super::footprint::Footprint;
use super::tables::{duration, figure};
use crate::curve::Sort;
use crate::words::{counted, grouped, listed};

/// Timings of the same work differ by about this much, so a smaller lead decides nothing.
const CLEAR_LEAD: f64 = 1.15;

/// What a benchmark found. It serialises as the JSON of `pointsieve bench`.
#[derive(Default, Serialize)]
pub struct BenchReport {
    /// Empty for generated data.
    pub(super) inputs: Vec<String>,
    pub(super) polygons_file: Option<String>,
    pub(super) columns: Vec<String>,
    pub(super) sample: Option<f64>,
    /// Those that were timed: of a sample, only its own.
    pub(super) rows: u64,
    pub(super) polygons: usize,
    /// Those that the sets were drawn from.
    pub(super) polygons_with_points: usize,
    pub(super) seed: u64,
    pub(super) threads: usize,
    /// The estimate that was given beforehand.
    pub(super) disk_bytes: u64,
    /// The baseline first.
    pub(super) strategies: Vec<Strategy>,
    /// The sort to use on such data.
    pub recommended_sort: Sort,
    pub(super) recommendation: String,
    #[serde(skip)]
    pub(super) footprints: Vec<Footprint>,
}

#[derive(Serialize)]
pub struct Strategy {
    pub name: String,
    pub sort: Sort,
    pub refine: bool,
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
    pub bytes: u64,
    pub partitions: u64,
    /// The least number of blocks that a place is sliced into by time, if it is.
    pub time_slices: Option<u64>,
    pub queries: Vec<Timing>,
    /// One of those within a period, if the points have a time.
    pub period_query: Option<Timing>,
}

impl Strategy {
    pub fn timings(&self) -> impl Iterator<Item = &Timing> + Clone {
        self.queries.iter().chain(&self.period_query)
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Preprocessing {
    /// The sum of the other three.
    pub build_seconds: f64,
    pub key_seconds: f64,
    /// Reading the input, and spilling it as sorted runs.
    pub sort_seconds: f64,
    /// Merging the runs into the store.
    pub write_seconds: f64,
}

#[derive(Default, Serialize)]
pub struct Timing {
    pub polygons: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    pub runs: usize,
    /// The median, from opening the store to closing a Parquet result.
    pub seconds: f64,
    pub least_seconds: f64,
    pub most_seconds: f64,
    pub rows: u64,
    pub rows_scanned: u64,
    pub partitions_opened: u64,
    /// Without refine: the rows beyond the exact answer.
    pub excess_rows: Option<u64>,
    /// How many of these queries save as much time as the build took. `None` if they save none.
    pub payback_queries: Option<u64>,
    #[serde(skip)]
    pub digest: Option<u128>,
}

impl Timing {
    /// The whole build counts against sorting, as if the input were Parquet already.
    pub(super) fn compare(&mut self, baseline: &Self, refine: bool, build_seconds: f64) {
        let saved = baseline.seconds - self.seconds;
        self.payback_queries = (saved > 0.0).then(|| (build_seconds / saved).ceil() as u64);
        self.excess_rows = (!refine).then(|| self.rows - baseline.rows);
    }
}

impl BenchReport {
    pub(super) fn baseline(&self) -> &Strategy {
        &self.strategies[0]
    }

    /// One for each store that was built.
    pub(super) fn exact(&self) -> impl Iterator<Item = &Strategy> {
        self.strategies.iter().filter(|strategy| strategy.refine)
    }

    /// What was timed, in a line.
    pub(super) fn subject(&self) -> String {
        let sample =
            self.sample.map_or(String::new(), |fraction| format!("a {}% sample of ", figure(100.0 * fraction)));
        let (points, polygons) = match &self.polygons_file {
            Some(polygons) => (listed(&self.inputs), polygons.as_str()),
            None => ("generated traces".into(), "generated zones"),
        };
        let points = format!("{} from {sample}{points}", counted(self.rows, "point"));
        let busy = grouped(self.polygons_with_points as u64);
        let polygons = format!("{} from {polygons}, {busy} with points", counted(self.polygons as u64, "polygon"));
        format!("{points}; {polygons}; {}", counted(self.threads as u64, "thread"))
    }

    fn speed_ups<'a>(&'a self, strategy: &'a Strategy) -> impl Iterator<Item = f64> + Clone {
        strategy.queries.iter().zip(&self.baseline().queries).map(|(ours, baseline)| baseline.seconds / ours.seconds)
    }

    fn typical_speed_up(&self, strategy: &Strategy) -> f64 {
        geometric_mean(self.speed_ups(strategy))
    }

    /// Picks the exact sort with the fastest queries. The default wins unless another is clearly ahead.
    pub(super) fn recommend(&mut self) {
        let merit = |it: &Strategy| {
            // The default is judged by its fastest runs, so that noise does not unseat it.
            let noise = geometric_mean(it.queries.iter().map(|timing| timing.seconds / timing.least_seconds));
            self.typical_speed_up(it) * if it.sort == Sort::default() { CLEAR_LEAD * noise } else { 1.0 }
        };
        let worthwhile = self.exact().filter(|it| self.typical_speed_up(it) >= CLEAR_LEAD);
        let best = worthwhile.max_by(|a, b| merit(a).total_cmp(&merit(b)));
        let no_sort = "Do not sort yet: at this size, no sort is clearly faster than scanning it all.";
        (self.recommended_sort, self.recommendation) =
            best.map_or((Sort::None, no_sort.into()), |best| (best.sort, self.praise(best)));
    }

    fn praise(&self, best: &Strategy) -> String {
        let span = |low: String, high: String| if low == high { low } else { format!("{low} to {high}") };
        let speed_ups = self.speed_ups(best);
        let slowest = speed_ups.clone().fold(f64::INFINITY, f64::min);
        let fastest = speed_ups.fold(0.0, f64::max);
        let paybacks = || best.queries.iter().filter_map(|timing| timing.payback_queries);
        let soonest = paybacks().min().unwrap_or(0);
        let latest = paybacks().max().unwrap_or(0);
        let speed = format!("queries run {} times as fast as unsorted", span(figure(slowest), figure(fastest)));
        let build = format!("the build of {}", duration(best.preprocessing.build_seconds));
        let queries = span(grouped(soonest), grouped(latest)) + if latest == 1 { " query" } else { " queries" };
        let sizes = if paybacks().count() < best.queries.len() { " of the sizes that it speeds up" } else { "" };
        format!("Use --sort {}: {speed}, and {build} pays for itself after {queries}{sizes}.", best.sort)
    }
}

fn geometric_mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().product::<f64>().powf(1.0 / values.count() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recommendation(times: &[(Sort, [f64; 2])]) -> String {
        let timing = |seconds| Timing { seconds, least_seconds: seconds, ..Timing::default() };
        let strategy = |&(sort, seconds): &(Sort, [f64; 2])| {
            let mut queries = seconds.map(timing);
            queries.iter_mut().zip(times[0].1).for_each(|(ours, baseline)| ours.compare(&timing(baseline), true, 10.0));
            let preprocessing = Preprocessing { build_seconds: 10.0, ..Preprocessing::default() };
            let name = String::new();
            let queries = queries.into();
            Strategy {
                name,
                sort,
                refine: true,
                preprocessing,
                bytes: 0,
                partitions: 0,
                time_slices: None,
                queries,
                period_query: None,
            }
        };
        let mut report = BenchReport { strategies: times.iter().map(strategy).collect(), ..BenchReport::default() };
        report.recommend();
        report.recommendation
    }

    #[test]
    fn only_a_clear_lead_changes_the_advice() {
        let baseline = (Sort::None, [2.0, 6.0]);
        let hilbert = (Sort::Hilbert, [0.5, 3.0]);
        assert_eq!(
            recommendation(&[baseline, hilbert, (Sort::S2, [0.48, 2.9])]),
            "Use --sort hilbert: queries run 2 to 4 times as fast as unsorted, \
             and the build of 10 s pays for itself after 4 to 7 queries."
        );
        assert!(recommendation(&[baseline, hilbert, (Sort::S2, [0.3, 2.0])]).starts_with("Use --sort s2"));
        assert!(recommendation(&[baseline, (Sort::Hilbert, [1.9, 6.1])]).starts_with("Do not sort"));
        let mixed = recommendation(&[baseline, (Sort::Hilbert, [0.1, 7.0])]);
        assert!(mixed.ends_with("6 queries of the sizes that it speeds up."));
    }
}
