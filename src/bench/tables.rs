//! A report's figures as tables of text, for the terminal and the page alike.

use super::report::{BenchReport, Strategy, Timing};
use crate::curve::Sort;
use crate::words::{counted, grouped, size};

pub struct Table {
    pub title: &'static str,
    /// The headings first. Each row starts with its label.
    pub rows: Vec<Vec<String>>,
}

/// Two significant digits, or all the whole ones.
pub fn figure(value: f64) -> String {
    if value >= 10.0 || value <= 0.0 {
        return grouped(value.round() as u64);
    }
    let text = format!("{value:.*}", (1.0 - value.log10().floor()) as usize);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

pub fn duration(seconds: f64) -> String {
    let is_short = seconds > 0.0 && seconds < 0.9995;
    if is_short { format!("{} ms", figure(seconds * 1e3)) } else { format!("{} s", figure(seconds)) }
}

pub fn tables(report: &BenchReport) -> Vec<Table> {
    let baseline = report.baseline().timings();
    let by_set = |title, is_shown: fn(&Strategy) -> bool, cell: fn(&Timing, &Timing) -> String| {
        let headings = baseline.clone().map(heading);
        let rows = report.strategies.iter().filter(|strategy| is_shown(strategy)).map(|strategy| {
            labelled(&strategy.name, strategy.timings().zip(baseline.clone()).map(|(ours, theirs)| cell(ours, theirs)))
        });
        Table { title, rows: [labelled("", headings)].into_iter().chain(rows).collect() }
    };
    let all = |_: &Strategy| true;
    let sorted = |it: &Strategy| it.sort != Sort::None;
    vec![
        preprocessing(report),
        returned(report),
        by_set("Query time: the median, and half the range of the runs", all, |timing, _| {
            let spread = 50.0 * (timing.most_seconds - timing.least_seconds) / timing.seconds;
            format!("{} {:>4}", duration(timing.seconds), format!("±{spread:.0}%"))
        }),
        by_set("Times as fast as unsorted", sorted, |ours, baseline| figure(baseline.seconds / ours.seconds)),
        by_set("Queries until the build has paid for itself", sorted, |timing, _| {
            timing.payback_queries.map_or("never".into(), grouped)
        }),
        by_set("Partitions opened", all, |timing, _| grouped(timing.partitions_opened)),
        by_set("Rows scanned", all, |timing, _| grouped(timing.rows_scanned)),
    ]
}

impl BenchReport {
    /// As lines of text.
    pub fn lines(&self) -> Vec<String> {
        const LABEL_WIDTH: usize = 19;
        const CELL_WIDTH: usize = 11;
        let mut lines = vec![self.subject(), String::new()];
        for Table { title, rows } in tables(self) {
            let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            lines.push(title.into());
            for row in &rows {
                let cells =
                    (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column).max(CELL_WIDTH)));
                lines.push(format!("  {:<LABEL_WIDTH$}{}", row[0], cells.collect::<String>()));
            }
            lines.push(String::new());
        }
        lines.push(self.recommendation.clone());
        lines
    }
}

fn heading(timing: &Timing) -> String {
    match timing.condition {
        None => counted(timing.polygons as u64, "polygon"),
        Some(_) => format!("{} in a period", grouped(timing.polygons as u64)),
    }
}

fn labelled(label: &str, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    [label.to_owned()].into_iter().chain(cells).collect()
}

fn preprocessing(report: &BenchReport) -> Table {
    let headings = ["total", "keys", "read and sort", "merge and write", "store size", "partitions", "time slices"]
        .map(String::from);
    let rows = report.exact().map(|strategy| {
        let time = strategy.preprocessing;
        let times = [time.build_seconds, time.key_seconds, time.sort_seconds, time.write_seconds].map(duration);
        labelled(
            &strategy.name,
            times.into_iter().chain([
                size(strategy.bytes),
                grouped(strategy.partitions),
                strategy.time_slices.map_or("none".into(), |least| format!("{least}+")),
            ]),
        )
    });
    Table { title: "Preprocessing", rows: [labelled("", headings)].into_iter().chain(rows).collect() }
}

/// The rows do not depend on the sort, so one line stands for all that refine, and one for the others.
fn returned(report: &BenchReport) -> Table {
    let exact = report.baseline().timings();
    let mut rows = vec![
        labelled("", exact.clone().map(heading)),
        labelled("exact, every sort", exact.clone().map(|timing| grouped(timing.rows))),
    ];
    if let Some(loose) = report.strategies.iter().find(|strategy| !strategy.refine) {
        let excess = |(loose, exact): (&Timing, &Timing)| match exact.rows {
            0 => format!("+{}", counted(loose.rows, "row")),
            rows => format!("+{}%", figure(100.0 * (loose.rows - rows) as f64 / rows as f64)),
        };
        rows.push(labelled("no refine", loose.timings().map(|timing| grouped(timing.rows))));
        rows.push(labelled("excess of no refine", loose.timings().zip(exact).map(excess)));
    }
    Table { title: "Rows returned", rows }
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_have_no_false_precision() {
        let texts = [0.0, 0.000_456, 0.009_99, 0.0123, 0.999_9, 2.04, 1234.5].map(super::duration);
        assert_eq!(texts, ["0 s", "0.46 ms", "10 ms", "12 ms", "1 s", "2 s", "1,235 s"]);
    }
}
