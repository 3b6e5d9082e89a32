//! The report's charts, each an SVG that stands by itself.

use plotters::coord::Shift;
use plotters::coord::ranged1d::ValueFormatter;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::report::{BenchReport, Preprocessing, Strategy};
use super::tables::{duration, figure};
use crate::curve::Sort;
use crate::error::{OrEncoding, Result};
use crate::map::{FONT, register_fonts};
use crate::words::grouped;

/// Small enough that the text is still legible when a phone shrinks it.
const SIZE: (u32, u32) = (440, 350);
const LEGEND_HEIGHT: u32 = 50;
const INK: RGBColor = RGBColor(60, 66, 72);
const GRID: RGBColor = RGBColor(228, 231, 234);

type ChartArea<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
fn colour(sort: Sort) -> RGBColor {
    match sort {
        Sort::None => RGBColor(70, 70, 70),
        Sort::Geohash => RGBColor(230, 159, 0),
        Sort::Hilbert => RGBColor(0, 114, 178),
        Sort::S2 => RGBColor(0, 158, 115),
        Sort::H3 => RGBColor(204, 121, 167),
    }
}

fn font() -> TextStyle<'static> {
    (FONT, 16).into_font().color(&INK)
}

/// `keys` are the legend's entries, each with the thickness of its line; with none, it is dashed.
fn chart(keys: &[(&str, RGBColor, u32)], draw: impl FnOnce(&ChartArea) -> Result<()>) -> Result<String> {
    register_fonts();
    let mut svg = String::new();
    {
        let whole = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        whole.fill(&WHITE).encoding()?;
        let (legend, plot) = whole.split_vertically(LEGEND_HEIGHT);
        for (place, &(text, colour, thickness)) in (0..).zip(keys) {
            let x = 14 + place % 3 * 142;
            let y = 12 + place / 3 * 22;
            for &(from, to) in if thickness == 0 { &[(0, 5), (9, 14), (18, 22)][..] } else { &[(0, 22)] } {
                let line = PathElement::new([(x + from, y), (x + to, y)], colour.stroke_width(thickness.max(1)));
                legend.draw(&line).encoding()?;
            }
            legend.draw_text(text, &font().pos(Pos::new(HPos::Left, VPos::Center)), (x + 28, y)).encoding()?;
        }
        draw(&plot)?;
    }
    Ok(svg)
}

fn sort_keys(report: &BenchReport) -> Vec<(&str, RGBColor, u32)> {
    report.exact().map(|strategy| (strategy.name.as_str(), colour(strategy.sort), 3)).collect()
}

fn frame<'a, 'b>(area: &'a ChartArea<'b>) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(10).margin_right(26).x_label_area_size(44).y_label_area_size(68);
    builder
}

/// Time goes up.
fn axes<X, Y>(chart: &mut ChartContext<SVGBackend, Cartesian2d<X, Y>>, across: &str) -> Result<()>
where
    X: Ranged<ValueType = f64> + ValueFormatter<f64>,
    Y: Ranged<ValueType = f64> + ValueFormatter<f64>,
{
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(6).y_labels(7).max_light_lines(0).light_line_style(TRANSPARENT).bold_line_style(GRID);
    mesh.axis_style(INK).label_style(font()).x_desc(across);
    mesh.x_label_formatter(&|x| figure(*x)).y_label_formatter(&|y| duration(*y)).draw().encoding()
}

pub fn query_time(report: &BenchReport) -> Result<String> {
    let timings = || report.strategies.iter().flat_map(|strategy| &strategy.queries);
    let (least, most) = timings().fold((f64::MAX, 0f64), |(a, b), it| (a.min(it.seconds), b.max(it.seconds)));
    let polygons = timings().map(|timing| timing.polygons).fold(10, usize::max) as f64;
    // Whole decades, or the axis could be left with no label.
    let times = 10f64.powf(least.max(1e-6).log10().floor())..10f64.powf(most.log10().ceil()) * 1.001;
    chart(&[sort_keys(report), vec![("no refine", INK, 0)]].concat(), |area| {
        let mut chart =
            frame(area).build_cartesian_2d((0.8..polygons * 1.25).log_scale(), times.log_scale()).encoding()?;
        axes(&mut chart, "polygons in the query")?;
        for strategy in drawing_order(report) {
            let points = strategy.queries.iter().map(|timing| (timing.polygons as f64, timing.seconds));
            let ink = colour(strategy.sort);
            match strategy.refine {
                true => chart.draw_series(LineSeries::new(points, ink.filled().stroke_width(2)).point_size(3)),
                false => chart.draw_series(DashedLineSeries::new(points, 5, 4, ink.stroke_width(1))),
            }
            .encoding()?;
        }
        Ok(())
    })
}

/// Lines often coincide, so the recommended one goes on top.
fn drawing_order(report: &BenchReport) -> Vec<&Strategy> {
    let mut strategies: Vec<_> = report.strategies.iter().collect();
    strategies.sort_by_key(|strategy| (strategy.refine, strategy.sort == report.recommended_sort));
    strategies
}

pub fn preprocessing(report: &BenchReport) -> Result<String> {
    let parts = [
        ("keys", RGBColor(213, 94, 0), 12),
        ("read, sort", RGBColor(74, 96, 122), 12),
        ("merge, write", RGBColor(168, 184, 202), 12),
    ];
    let longest = report.exact().map(|strategy| strategy.preprocessing.build_seconds).fold(0.0, f64::max);
    chart(&parts, |area| {
        let bars = report.exact().count() as f64;
        let mut chart =
            frame(area).y_label_area_size(78).build_cartesian_2d(0.0..longest * 1.2, bars..0.0).encoding()?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().y_labels(0).x_labels(5).max_light_lines(0).bold_line_style(GRID).axis_style(INK);
        mesh.label_style(font()).x_desc("time to build the store");
        mesh.x_label_formatter(&|x| duration(*x)).draw().encoding()?;
        for (row, strategy) in report.exact().enumerate() {
            let y = row as f64 + 0.5;
            let Preprocessing { key_seconds, sort_seconds, write_seconds, .. } = strategy.preprocessing;
            let mut x = 0.0;
            for (length, (_, ink, _)) in [key_seconds, sort_seconds, write_seconds].into_iter().zip(parts) {
                let bar = Rectangle::new([(x, y - 0.28), (x + length, y + 0.28)], ink.filled());
                chart.draw_series([bar]).encoding()?;
                x += length;
            }
            let labels = [(strategy.name.clone(), 0.0, HPos::Right, -8), (duration(x), x, HPos::Left, 6)];
            for (text, x, side, shift) in labels {
                let label = Text::new(text, (shift, 0), font().pos(Pos::new(side, VPos::Center)));
                chart.draw_series([EmptyElement::at((x, y)) + label]).encoding()?;
            }
        }
        Ok(())
    })
}

/// The build and then so many queries of one set. Where a line falls below the baseline's, sorting has paid.
pub fn total_time(report: &BenchReport, set: usize) -> Result<String> {
    let total = |strategy: &Strategy, queries: f64| {
        let build = if strategy.sort == Sort::None { 0.0 } else { strategy.preprocessing.build_seconds };
        build + queries * strategy.queries[set].seconds
    };
    let paybacks = || report.exact().filter_map(|strategy| strategy.queries[set].payback_queries);
    let soonest = paybacks().min().unwrap_or(50);
    let latest = paybacks().max().unwrap_or(50);
    let queries = (3 * latest / 2).min(10 * soonest).max(10) as f64;
    let longest = report.exact().map(|strategy| total(strategy, queries)).fold(0.0, f64::max);
    chart(&sort_keys(report), |area| {
        let mut chart = frame(area).build_cartesian_2d(0.0..queries, 0.0..longest * 1.05).encoding()?;
        axes(&mut chart, "number of queries")?;
        for strategy in drawing_order(report).into_iter().filter(|strategy| strategy.refine) {
            let ends = [0.0, queries].map(|queries| (queries, total(strategy, queries)));
            chart.draw_series(LineSeries::new(ends, colour(strategy.sort).stroke_width(2))).encoding()?;
            let payback = strategy.queries[set].payback_queries.filter(|&after| after as f64 <= queries);
            if let Some(after) = payback.filter(|_| strategy.sort == report.recommended_sort) {
                let ink = colour(strategy.sort);
                let mark = EmptyElement::at((after as f64, total(strategy, after as f64)))
                    + Circle::new((0, 0), 5, ink.filled())
                    + Text::new(format!("paid after {}", grouped(after)), (8, 12), font().color(&ink));
                chart.draw_series([mark]).encoding()?;
            }
        }
        Ok(())
    })
}
