//! A map's frame: title, axes and legend. All is drawn at twice the size, and halved for smooth edges.

use std::ops::RangeInclusive;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{MapSummary, Picture, View};
use crate::error::{OrEncoding, Result};
use crate::geometry::{Bounds, Point};

/// The name that browsers know, so that an SVG chart can use it too.
pub const FONT: &str = "sans-serif";
pub const INK: RGBColor = RGBColor(33, 37, 41);
pub const FAINT_INK: RGBColor = RGBColor(96, 104, 112);
pub const PLOT_WIDTH: u32 = 1280;
pub const PLOT_HEIGHTS: RangeInclusive<u32> = 480..=900;

const SCALE: u32 = 2;
const LEFT: u32 = 110;
const TOP: u32 = 84;
const RIGHT: u32 = 30;
const AXIS: u32 = 50;
const LEGEND: u32 = 66;
/// Plotters sets centred text a little too high.
const TEXT_DROP: i32 = 3;

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;

/// The font is built in, so that a picture is the same on a server with none.
pub fn register_fonts() {
    let registered = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
    assert!(registered.is_ok(), "the built-in font is valid");
}

pub struct Canvas<'a> {
    whole: Area<'a>,
    plot: Area<'a>,
    view: View,
    /// Where the legend's next entry starts.
    legend_x: i32,
}

impl Canvas<'_> {
    /// `ground` colours the view's pixels, and `draw` adds what lies over them.
    pub fn paint(
        view: View,
        ground: impl Fn(usize) -> Option<RGBColor>,
        draw: impl FnOnce(&mut Canvas) -> Result<()>,
    ) -> Result<Picture> {
        register_fonts();
        let width = LEFT + view.width + RIGHT;
        let height = TOP + view.height + AXIS + LEGEND;
        let scale = SCALE as usize;
        let stride = (width * SCALE) as usize;
        let mut pixels = vec![[255u8; 3]; stride * (height * SCALE) as usize];
        for (y, lines) in pixels.chunks_mut(stride * scale).skip(TOP as usize).take(view.height as usize).enumerate() {
            for (x, dots) in lines.chunks_mut(scale).skip(LEFT as usize).take(view.width as usize).enumerate() {
                dots.fill(ground(y * view.width as usize + x).unwrap_or(WHITE).rgb().into());
            }
            lines.copy_within(..stride, stride);
        }
        {
            let backend = BitMapBackend::with_buffer(pixels.as_flattened_mut(), (width * SCALE, height * SCALE));
            let whole = backend.into_drawing_area();
            let plot = whole.clone().shrink((LEFT * SCALE, TOP * SCALE), (view.width * SCALE, view.height * SCALE));
            let mut canvas = Canvas { whole, plot, view, legend_x: LEFT as i32 };
            draw(&mut canvas)?;
            canvas.axes()?;
        }
        let summary = MapSummary { width, height, bbox: view.bounds.into(), ..MapSummary::default() };
        Ok(Picture { png: encode_halved(&pixels, width, height).encoding()?, summary })
    }

    fn axes(&self) -> Result<()> {
        let Bounds { west, south, east, north } = self.view.bounds;
        let mut builder = ChartBuilder::on(&self.whole);
        builder.margin_top(TOP * SCALE).margin_right(RIGHT * SCALE).margin_bottom(LEGEND * SCALE);
        builder.margin_left(14 * SCALE).x_label_area_size(AXIS * SCALE).y_label_area_size((LEFT - 14) * SCALE);
        let mut chart = builder.build_cartesian_2d(west..east, south..north).encoding()?;
        let degrees = |value: f64, limit: f64| match value.abs() <= limit {
            true => format!("{}°", (value * 1e6).round() / 1e6 + 0.0).replace('-', "−"),
            false => String::new(),
        };
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().axis_style(FAINT_INK).set_all_tick_mark_size(5 * SCALE);
        mesh.label_style(font(17, FAINT_INK)).x_desc("longitude").y_desc("latitude");
        mesh.x_label_formatter(&|x| degrees(*x, 180.0)).y_label_formatter(&|y| degrees(*y, 90.0)).draw().encoding()?;
        self.rectangle(&self.view.bounds, FAINT_INK.stroke_width(SCALE))
    }

    pub fn titles(&self, title: &str, subtitle: &str) -> Result<()> {
        self.text(title, [LEFT as i32, 30], font(28, INK))?;
        self.text(subtitle, [LEFT as i32, 62], font(19, FAINT_INK)).map(drop)
    }

    /// Writes from a place in the picture, and returns the width.
    fn text(&self, text: &str, [x, y]: [i32; 2], style: TextStyle) -> Result<i32> {
        let style = style.pos(Pos::new(HPos::Left, VPos::Center));
        self.whole.draw_text(text, &style, scaled([x, y + TEXT_DROP])).encoding()?;
        Ok((self.whole.estimate_text_size(text, &style).encoding()?.0 / SCALE) as i32)
    }

    fn place(&self, point: Point) -> (i32, i32) {
        // Far enough outside to be clipped, and not so far as to overflow.
        self.view.place(point).map(|pixels| (pixels * f64::from(SCALE)).clamp(-1e6, 1e6) as i32).into()
    }

    pub fn rectangle(&self, bounds: &Bounds, style: ShapeStyle) -> Result<()> {
        let corners = [self.place([bounds.west, bounds.north]), self.place([bounds.east, bounds.south])];
        self.plot.draw(&Rectangle::new(corners, style)).encoding()
    }

    pub fn ring(&self, ring: &[Point], is_bold: bool) -> Result<()> {
        if ring.iter().all(|&vertex| self.view.bounds.contains(vertex)) {
            return self.line(ring, is_bold);
        }
        ring.array_windows().filter_map(|&edge| self.view.clip(edge)).try_for_each(|edge| self.line(&edge, is_bold))
    }

    /// It must lie in the view.
    fn line(&self, line: &[Point], is_bold: bool) -> Result<()> {
        let mut places: Vec<_> = line.iter().map(|&point| self.place(point)).collect();
        places.dedup();
        // Wide strokes grow spikes at sharp corners, so a bold line is several thin ones.
        for (dx, dy) in [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)].into_iter().take(if is_bold { 5 } else { 1 }) {
            let shifted: Vec<_> = places.iter().map(|(x, y)| (x + dx, y + dy)).collect();
            self.plot.draw(&PathElement::new(shifted, INK)).encoding()?;
        }
        Ok(())
    }

    pub fn label(&self, text: &str, at: Point) -> Result<()> {
        let style = font(18, INK).pos(Pos::new(HPos::Center, VPos::Center));
        let (x, y) = self.place(at);
        let (reach, rise) = scaled([self.plot.estimate_text_size(text, &style).encoding()?.0 as i32 / 4 + 5, 11]);
        let corners = [(x - reach, y - rise), (x + reach, y + rise)];
        self.plot.draw(&Rectangle::new(corners, WHITE.mix(0.85).filled())).encoding()?;
        self.plot.draw_text(text, &style, (x, y + TEXT_DROP * SCALE as i32)).encoding()
    }

    fn legend_y(&self) -> i32 {
        (TOP + self.view.height + AXIS + 26) as i32
    }

    /// Adds to the legend a swatch that is drawn in each of the styles.
    pub fn key(&mut self, text: &str, styles: &[ShapeStyle]) -> Result<()> {
        let x = self.legend_x;
        let y = self.legend_y();
        for style in styles {
            self.whole.draw(&Rectangle::new([scaled([x, y - 7]), scaled([x + 16, y + 7])], *style)).encoding()?;
        }
        self.legend_x += 23 + self.text(text, [x + 23, y], font(18, INK))? + 24;
        Ok(())
    }

    /// Adds a colour bar to the legend. Its colours and ticks are by fractions of its length.
    pub fn bar(&mut self, text: &str, colour: impl Fn(f64) -> RGBColor, ticks: &[(f64, String)]) -> Result<()> {
        const LENGTH: i32 = 420;
        let y = self.legend_y();
        let x = self.legend_x + self.text(text, [self.legend_x, y], font(18, INK))? + 14;
        for step in 0..LENGTH {
            let corners = [scaled([x + step, y - 7]), scaled([x + step + 1, y + 7])];
            let style = colour(f64::from(step) / f64::from(LENGTH)).filled();
            self.whole.draw(&Rectangle::new(corners, style)).encoding()?;
        }
        let style = font(16, FAINT_INK).pos(Pos::new(HPos::Center, VPos::Center));
        for (fraction, label) in ticks {
            let x = x + (fraction * f64::from(LENGTH)) as i32;
            self.whole.draw(&PathElement::new([scaled([x, y + 7]), scaled([x, y + 12])], INK)).encoding()?;
            self.whole.draw_text(label, &style, scaled([x, y + 25])).encoding()?;
        }
        self.legend_x = x + LENGTH + 48;
        Ok(())
    }
}

fn scaled(at: [i32; 2]) -> (i32, i32) {
    at.map(|pixels| pixels * SCALE as i32).into()
}

fn font(size: u32, colour: RGBColor) -> TextStyle<'static> {
    (FONT, size * SCALE).into_font().color(&colour)
}

fn encode_halved(pixels: &[[u8; 3]], width: u32, height: u32) -> Result<Vec<u8>, png::EncodingError> {
    let stride = 2 * width as usize;
    let mut halved = Vec::with_capacity(pixels.len() / 4 * 3);
    for lines in pixels.chunks(2 * stride) {
        for x in (0..stride).step_by(2) {
            let [a, b, c, d] = [lines[x], lines[x + 1], lines[stride + x], lines[stride + x + 1]];
            let mean = |at: usize| (u16::from(a[at]) + u16::from(b[at]) + u16::from(c[at]) + u16::from(d[at])) / 4;
            halved.extend_from_slice(&[mean(0) as u8, mean(1) as u8, mean(2) as u8]);
        }
    }
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&halved)?;
    writer.finish()?;
    Ok(png)
}
