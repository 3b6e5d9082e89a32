//! A canvas as SVG. Areas, lines and text are shapes, and a ground of points is a picture within it.

use base64::prelude::{BASE64_STANDARD, Engine};
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBAColor};

use super::canvas::{Canvas, Item, LEFT, TOP};
use super::raster::encode_png;
use crate::error::Result;
use crate::geometry::Point;

/// Plotters' sizes are of a whole line, and SVG's of the letter m.
const EM_PER_LINE: f64 = 0.86;

fn paint(property: &str, RGBAColor(red, green, blue, opacity): RGBAColor) -> String {
    let opacity = if opacity < 1.0 { format!(r#" {property}-opacity="{opacity}""#) } else { String::new() };
    format!(r##"{property}="#{red:02x}{green:02x}{blue:02x}"{opacity}"##)
}

fn path(points: &[Point]) -> String {
    let mut places = Vec::from_iter(points.iter().map(|[x, y]| format!("{x:.1},{y:.1}")));
    places.dedup();
    format!("M{}", places.join(" "))
}

pub fn svg(canvas: &Canvas) -> Result<Vec<u8>> {
    let (width, height) = (canvas.summary.width, canvas.summary.height);
    let size = format!(r#"width="{}" height="{}""#, canvas.view.width, canvas.view.height);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="DejaVu Sans, Verdana, sans-serif" stroke-linejoin="round">"#
        ),
        format!(r#"<rect width="{width}" height="{height}" fill="white"/>"#),
        format!(r#"<svg x="{LEFT}" y="{TOP}" {size} fill-rule="evenodd">"#),
    ];
    if !canvas.ground.is_empty() {
        let channels = Vec::from_iter(canvas.ground.iter().flat_map(|colour| <[u8; 3]>::from(colour.rgb())));
        let png = BASE64_STANDARD.encode(encode_png(
            &channels,
            [canvas.view.width, canvas.view.height],
            png::ColorType::Rgb,
        )?);
        lines.push(format!(r#"<image {size} xlink:href="data:image/png;base64,{png}"/>"#));
    }
    for (rings, colour) in &canvas.fills {
        let rings = String::from_iter(rings.iter().map(|ring| path(ring) + "Z"));
        lines.push(format!(r#"<path d="{rings}" {}/>"#, paint("fill", colour.to_rgba())));
    }
    lines.push("</svg>".into());
    lines.extend(canvas.items.iter().map(|item| match item {
        Item::Text { text, at: [x, y], size, colour, anchor } => {
            let anchor = match anchor {
                HPos::Left => "start",
                HPos::Center => "middle",
                HPos::Right => "end",
            };
            let (size, fill, text) =
                (size * EM_PER_LINE, paint("fill", colour.to_rgba()), quick_xml::escape::escape(text));
            format!(
                r#"<text x="{x:.1}" y="{:.1}" font-size="{size:.1}" text-anchor="{anchor}" {fill}>{text}</text>"#,
                y + 0.35 * size
            )
        }
        Item::Box { corners: [[left, top], [right, bottom]], colour } => {
            format!(r#"<path d="M{left:.1},{top:.1}H{right:.1}V{bottom:.1}H{left:.1}Z" {}/>"#, paint("fill", *colour))
        }
        Item::Line { points, colour, width } => {
            format!(r#"<path d="{}" fill="none" stroke-width="{width}" {}/>"#, path(points), paint("stroke", *colour))
        }
    }));
    Ok((lines.join("\n") + "\n</svg>\n").into())
}
