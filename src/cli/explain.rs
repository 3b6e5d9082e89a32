//! `pointsieve query --explain`

use super::terminal::Terminal;
use crate::error::Result;
use crate::output::{Format, WriteOptions};
use crate::query::Query;
use crate::query::explain::{Classes, Explanation};
use crate::words::{counted, grouped, size};

pub fn run(query: &Query, writing: &WriteOptions, terminal: &Terminal) -> Result<()> {
    let geometry = writing.check(&query.options)? != Format::Csv && !writing.no_geometry;
    let (explanation, summary) = query.explain(geometry)?;
    terminal.report(&explanation, &describe(&explanation))?;
    let sentence =
        format!("planned in {:.3} s from {} of index; read no points", summary.seconds, size(summary.bytes_read));
    terminal.summary(&summary, &sentence)
}

fn describe(explanation: &Explanation) -> Vec<String> {
    let Explanation { partitions, blocks, source_rows, predicted, least_rows, most_rows } = explanation;
    let Some(most_rows) = most_rows else {
        return vec![
            format!("will scan {} whole ({})", counted(partitions.total, "file"), size(predicted.bytes_read)),
            "raw files have no index to skip by or to count from; pointsieve build makes one".into(),
        ];
    };
    let width = grouped(source_rows.total).len().max("crossed".len()) + 3;
    let line = |label: &str, cells: [String; 4]| {
        format!("{label:<11}{}", cells.map(|cell| format!("{cell:>width$}")).concat())
    };
    let classes = |label, of: &Classes| line(label, [of.total, of.skipped, of.inside, of.crossed].map(grouped));
    let returned = match least_rows == most_rows {
        true => format!("exactly {}", counted(*most_rows, "row")),
        false => format!("{} to {}", grouped(*least_rows), counted(*most_rows, "row")),
    };
    vec![
        line("", ["total", "skipped", "inside", "crossed"].map(String::from)),
        classes("partitions", partitions),
        classes("blocks", blocks),
        classes("rows", source_rows),
        String::new(),
        format!(
            "will read    {} ({}): {}{} in {}",
            counted(predicted.blocks_read, "block"),
            counted(predicted.rows_scanned, "row"),
            if predicted.approximate { "about " } else { "" },
            size(predicted.bytes_read),
            counted(predicted.requests, "request"),
        ),
        format!("will match   {returned}"),
    ]
}
