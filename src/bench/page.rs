//! The report as one HTML page, with no script and nothing to fetch.

use quick_xml::escape::escape;

use super::footprint::Footprint;
use super::tables::{Table, tables};
use super::{BenchReport, charts};
use crate::error::Result;
use crate::geometry::{Bounds, Point};
use crate::map::{RowsInBox, View, bulk};
use crate::words::{counted, listed};

const PARTITION_COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5b3c99"];

pub fn page(report: &BenchReport) -> Result<String> {
    let middle = report.baseline().queries.len() / 2;
    let polygons = counted(report.baseline().queries[middle].polygons as u64, "polygon");
    let charts = [
        figure("Query time", "Lower is better. Both axes are logarithmic.", &charts::query_time(report)?),
        figure("Preprocessing time", "Paid once, before the first query.", &charts::preprocessing(report)?),
        figure("Total time", &format!("The build, then queries of {polygons}."), &charts::total_time(report, middle)?),
    ];
    let dots = report.footprints.iter().flat_map(|footprint| &footprint.drawn).flat_map(|(_, dots)| dots);
    let dots: Vec<_> = dots.map(|&dot| RowsInBox { bounds: Bounds::at(dot), rows: 1 }).collect();
    let view = View::around(bulk(&dots), 660, 300..=660);
    let footprint = |it: &Footprint| figure(&it.name, &counted(it.partitions, "partition"), &draw(it, &view));
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        subject = escape(report.subject()),
        columns = escape(listed(&report.columns)),
        recommendation = escape(&report.recommendation),
        charts = charts.concat(),
        footprints = report.footprints.iter().map(footprint).collect::<String>(),
        tables = tables(report).iter().map(table).collect::<String>(),
        seed = report.seed,
        version = env!("CARGO_PKG_VERSION"),
    ))
}

fn figure(title: &str, remark: &str, svg: &str) -> String {
    format!("<figure><figcaption><b>{}</b> {}</figcaption>\n{svg}</figure>\n", escape(title), escape(remark))
}

fn table(Table { title, rows }: &Table) -> String {
    let row = |(place, cells): (usize, &Vec<String>)| {
        let cell = |(column, text): (usize, &String)| {
            format!("<{0}>{1}</{0}>", if place == 0 || column == 0 { "th" } else { "td" }, escape(text))
        };
        format!("<tr>{}</tr>\n", cells.iter().enumerate().map(cell).collect::<String>())
    };
    let rows: String = rows.iter().enumerate().map(row).collect();
    format!("<section><h3>{title}</h3><div class=\"scroll\" tabindex=\"0\"><table>\n{rows}</table></div></section>\n")
}

/// A path for each partition's dots: an element for each dot would make the page ten times the size.
fn draw(footprint: &Footprint, view: &View) -> String {
    let mut shapes = String::new();
    for ((bounds, dots), colour) in footprint.drawn.iter().zip(PARTITION_COLOURS.iter().cycle()) {
        if dots.is_empty() {
            continue;
        }
        let dot = |&dot: &Point| view.pixel(dot).map(|_| view.place(dot)).map(|[x, y]| format!("M{x:.0} {y:.0}h0"));
        let shown = bounds.intersection(view.bounds);
        let [left, top] = view.place([shown.west, shown.north]);
        let [right, bottom] = view.place([shown.east, shown.south]);
        let outline = format!("M{left:.0} {top:.0}H{right:.0}V{bottom:.0}H{left:.0}z");
        let outline = if shown.is_empty() { "" } else { &outline };
        let dots: String = dots.iter().filter_map(dot).collect();
        shapes += &format!("<g stroke=\"{colour}\"><path class=\"dots\" d=\"{dots}\"/><path d=\"{outline}\"/></g>\n");
    }
    format!("<svg class=\"footprint\" viewBox=\"0 0 {} {}\">\n{shapes}</svg>", view.width, view.height)
}
