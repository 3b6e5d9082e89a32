//! A canvas as a PNG. It is drawn at twice the size, and halved for smooth edges.

use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};

use super::View;
use super::canvas::{Canvas, FONT, Item, LEFT, TOP};
use crate::error::{OrEncoding, Result};
use crate::geometry::Point;

const SCALE: usize = 2;
/// Plotters sets centred text a little too high.
const TEXT_DROP: f64 = 1.5;

fn scaled(at: Point) -> (i32, i32) {
    at.map(|pixels| (pixels * SCALE as f64) as i32).into()
}

pub fn png(canvas: &Canvas) -> Result<Vec<u8>> {
    let (view, width, height) = (&canvas.view, canvas.summary.width, canvas.summary.height);
    let mut ground = canvas.ground.clone();
    ground.resize(view.pixels(), WHITE);
    canvas.fills.iter().for_each(|(rings, colour)| fill(rings, view, |pixel| ground[pixel] = *colour));
    let stride = width as usize * SCALE;
    let mut pixels = vec![[255u8; 3]; stride * height as usize * SCALE];
    for (lines, colours) in pixels.chunks_mut(stride * SCALE).skip(TOP as usize).zip(ground.chunks(view.width as usize))
    {
        lines
            .chunks_mut(SCALE)
            .skip(LEFT as usize)
            .zip(colours)
            .for_each(|(dots, colour)| dots.fill(colour.rgb().into()));
        lines.copy_within(..stride, stride);
    }
    let size = scaled([width.into(), height.into()]);
    let area =
        BitMapBackend::with_buffer(pixels.as_flattened_mut(), (size.0 as u32, size.1 as u32)).into_drawing_area();
    for item in &canvas.items {
        match item {
            Item::Text { text, at: [x, y], size, colour, anchor } => {
                let style = (FONT, size * SCALE as f64).into_font().color(colour).pos(Pos::new(*anchor, VPos::Center));
                area.draw_text(text, &style, scaled([*x, y + TEXT_DROP]))
            }
            Item::Box { corners, colour } => area.draw(&Rectangle::new(corners.map(scaled), colour.filled())),
            // Wide strokes grow spikes at sharp corners, so a bold line is several thin ones.
            Item::Line { points, colour, width } => {
                let strokes = match *width {
                    ..0.75 => 1,
                    ..1.25 => 3,
                    _ => 5,
                };
                [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)].into_iter().take(strokes).try_for_each(|(dx, dy)| {
                    let shifted = Vec::from_iter(points.iter().map(|&at| scaled(at)).map(|(x, y)| (x + dx, y + dy)));
                    area.draw(&PathElement::new(shifted, colour))
                })
            }
        }
        .encoding()?;
    }
    drop(area);
    let mut halved = Vec::with_capacity(pixels.len() / 4 * 3);
    for lines in pixels.chunks(2 * stride) {
        for x in (0..stride).step_by(2) {
            let [a, b, c, d] = [lines[x], lines[x + 1], lines[stride + x], lines[stride + x + 1]];
            let mean = |at: usize| (u16::from(a[at]) + u16::from(b[at]) + u16::from(c[at]) + u16::from(d[at])) / 4;
            halved.extend_from_slice(&[mean(0) as u8, mean(1) as u8, mean(2) as u8]);
        }
    }
    encode_png(&halved, [width, height], png::ColorType::Rgb)
}

pub fn encode_png(channels: &[u8], [width, height]: [u32; 2], colours: png::ColorType) -> Result<Vec<u8>> {
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(colours);
    encoder.set_deflate_compression(png::DeflateCompression::Level(2));
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header().encoding()?;
    writer.write_image_data(channels).and_then(|()| writer.finish()).encoding()?;
    Ok(png)
}

/// Gives the pixels whose middles lie in a polygon, or else the one that it starts in.
fn fill(rings: &[Vec<Point>], view: &View, mut paint: impl FnMut(usize)) {
    let first_from = |place: f64, pixels: u32| (place - 0.5).ceil().clamp(0.0, pixels.into()) as u16;
    let mut crossings = Vec::new();
    for &[[x0, y0], [x1, y1]] in rings.iter().flat_map(|ring| ring.array_windows()) {
        let lines = first_from(y0.min(y1), view.height)..first_from(y0.max(y1), view.height);
        crossings.extend(
            lines.map(|line| (line, first_from(x0 + (f64::from(line) + 0.5 - y0) / (y1 - y0) * (x1 - x0), view.width))),
        );
    }
    crossings.sort_unstable();
    let spans = crossings.as_chunks().0.iter().filter(|[(_, left), (_, right)]| left < right);
    let mut pixels = spans
        .flat_map(|&[(line, left), (_, right)]| {
            (left..right).map(move |x| usize::from(line) * view.width as usize + usize::from(x))
        })
        .peekable();
    match pixels.peek() {
        Some(_) => pixels.for_each(paint),
        None => rings.iter().flatten().next().and_then(|&start| view.pixel_at(start)).into_iter().for_each(&mut paint),
    }
}
