//! A map as a list of things to draw: its frame, with title, axes, scale bar and legend, and what lies in that.

use std::ops::RangeInclusive;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::scale::{label, round_step};
use super::{MapSummary, View};
use crate::geometry::{Bounds, Point, Polygon, Relation};
use crate::words::printable;

/// The name that browsers know, so that an SVG chart can use it too.
pub const FONT: &str = "sans-serif";
pub const INK: RGBColor = RGBColor(33, 37, 41);
pub const FAINT_INK: RGBColor = RGBColor(96, 104, 112);
pub const PLOT_WIDTH: u32 = 1280;
pub const PLOT_HEIGHTS: RangeInclusive<u32> = 480..=900;
pub const LEFT: u32 = 110;
pub const TOP: u32 = 84;
const RIGHT: u32 = 30;
const AXIS: u32 = 50;
const LEGEND: u32 = 66;
const LABEL_SIZE: f64 = 16.0;
const METRES_PER_DEGREE: f64 = 111_195.0;

/// The font is built in, so that a picture is the same on a server with none.
pub fn register_fonts() {
    let registered = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
    assert!(registered.is_ok(), "the built-in font is valid");
}

/// Places are in pixels from the picture's top left corner.
pub enum Item {
    /// Its place is half way up.
    Text {
        text: String,
        at: Point,
        size: f64,
        colour: RGBColor,
        anchor: HPos,
    },
    Box {
        corners: [Point; 2],
        colour: RGBAColor,
    },
    Line {
        points: Vec<Point>,
        colour: RGBAColor,
        width: f64,
    },
}

pub struct Canvas {
    pub view: View,
    /// A colour for each of the view's pixels, or none at all.
    pub ground: Vec<RGBColor>,
    /// Over the ground: the rings of polygons, in the view's pixels.
    pub fills: Vec<(Vec<Vec<Point>>, RGBColor)>,
    pub items: Vec<Item>,
    pub title: String,
    pub subtitle: String,
    pub summary: MapSummary,
    /// Where the legend's next entry starts.
    legend_x: f64,
    labels: Vec<Bounds>,
}

fn text_width(text: &str, size: f64) -> f64 {
    (FONT, size).into_font().box_size(text).map_or(0.0, |(width, _)| width.into())
}

impl Canvas {
    pub fn new(view: View, title: String, subtitle: String) -> Self {
        register_fonts();
        let (width, height) = (LEFT + view.width + RIGHT, TOP + view.height + AXIS + LEGEND);
        let summary = MapSummary { width, height, bbox: view.bounds.into(), ..MapSummary::default() };
        let (ground, fills, items, labels) = Default::default();
        Self { view, ground, fills, items, title, subtitle, summary, legend_x: LEFT.into(), labels }
    }

    /// The last thing to draw.
    pub fn frame(&mut self) {
        for (text, y, size, colour) in
            [(self.title.clone(), 30.0, 28.0, INK), (self.subtitle.clone(), 62.0, 19.0, FAINT_INK)]
        {
            let fitting = size * (f64::from(self.view.width) / text_width(&text, size)).min(1.0);
            self.text(text.trim_start_matches(": "), [LEFT.into(), y], fitting.max(8.0), colour, HPos::Left);
        }
        let bounds @ Bounds { west, south, east, north } = self.view.bounds;
        for (axis, low, high, limit) in [(0, west, east, 180.0), (1, south, north, 90.0)] {
            let step = round_step((high - low) / 9.0);
            for degrees in ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|count| count as f64 * step)
            {
                let text = format!("{}°", (degrees * 1e6).round() / 1e6 + 0.0).replace('-', "−");
                let [x, y] = self.place(if axis == 0 { [degrees, south] } else { [west, degrees] });
                let (end, at, anchor) = match axis {
                    _ if degrees.abs() > limit => continue,
                    0 => ([x, y + 5.0], [x, y + 18.0], HPos::Center),
                    _ => ([x - 5.0, y], [x - 10.0, y], HPos::Right),
                };
                self.line(vec![[x, y], end], FAINT_INK.into(), 1.0);
                self.text(&text, at, 17.0, FAINT_INK, anchor);
            }
        }
        self.rectangle(&bounds, FAINT_INK.into());
        self.scale_bar();
    }

    /// It is true at the middle latitude, as the view's shapes are.
    fn scale_bar(&mut self) {
        let per_pixel = self.view.degrees_per_pixel()[1] * METRES_PER_DEGREE;
        let metres = round_step(per_pixel * 70.0);
        let (right, y) = (f64::from(LEFT + self.view.width), f64::from(TOP + self.view.height + AXIS) - 2.0);
        let left = right - metres / per_pixel;
        self.line(vec![[left, y - 6.0], [left, y], [right, y], [right, y - 6.0]], INK.into(), 1.5);
        let text =
            if metres < 1000.0 { format!("{} m", label(metres)) } else { format!("{} km", label(metres / 1000.0)) };
        self.text(&text, [left - 8.0, y - 3.0], 17.0, INK, HPos::Right);
    }

    fn text(&mut self, text: &str, at: Point, size: f64, colour: RGBColor, anchor: HPos) {
        self.items.push(Item::Text { text: printable(text), at, size, colour, anchor });
    }

    fn line(&mut self, points: Vec<Point>, colour: RGBAColor, width: f64) {
        self.items.push(Item::Line { points, colour, width });
    }

    fn place(&self, point: Point) -> Point {
        let [x, y] = self.view.place(point);
        [x + f64::from(LEFT), y + f64::from(TOP)]
    }

    pub fn rectangle(&mut self, &Bounds { west, south, east, north }: &Bounds, colour: RGBAColor) {
        self.path(&[[west, south], [east, south], [east, north], [west, north], [west, south]], colour, 1.0);
    }

    /// The parts of a line on the ground that are in view.
    pub fn path(&mut self, path: &[Point], colour: RGBAColor, width: f64) {
        let mut parts = Vec::<Vec<Point>>::new();
        for ends in path.array_windows().filter_map(|&edge| self.view.clip(edge)) {
            let [from, to] = ends.map(|end| self.place(end).map(|pixels| (pixels * 2.0).round() / 2.0));
            match parts.last_mut().filter(|part| part.last() == Some(&from)) {
                Some(part) => part.extend((from != to).then_some(to)),
                None => parts.push(vec![from, to]),
            }
        }
        parts.into_iter().for_each(|points| self.line(points, colour, width));
    }

    pub fn dot(&mut self, at: Point, colour: RGBColor, reach: f64) {
        let [x, y] = self.place(at);
        let corners = [[x - reach, y - reach], [x + reach, y + reach]];
        self.items.extend(self.view.bounds.contains(at).then_some(Item::Box { corners, colour: colour.into() }));
    }

    pub fn fill(&mut self, polygon: &Polygon, colour: RGBColor) {
        let ring = |ring: &[Point]| ring.iter().map(|&vertex| self.view.place(vertex)).collect();
        self.fills.push((polygon.rings().map(ring).collect(), colour));
    }

    /// Names an area near the middle of its largest part, where there is room. With none, the name stands above the area
    /// if it `is_needed`. It never covers another.
    pub fn label<'a>(&mut self, name: &str, parts: impl Iterator<Item = &'a Polygon>, is_needed: bool) {
        let shown = parts
            .map(|part| (part, part.bounds().intersection(self.view.bounds)))
            .filter(|(_, shown)| !shown.is_empty());
        let Some((part, Bounds { west, south, east, north })) = shown.max_by(|a, b| a.1.area().total_cmp(&b.1.area()))
        else {
            return;
        };
        let text: String = name.chars().take(24).collect();
        let [dx, dy] = self.view.degrees_per_pixel();
        let [reach, rise] = [(text_width(&text, LABEL_SIZE) / 2.0 + 4.0) * dx, 9.0 * dy];
        let around = |[x, y]: Point| Bounds::new(x - reach, y - rise, x + reach, y + rise);
        let place = |(i, j): (i32, i32)| {
            [west + (0.5 + f64::from(i) / 16.0) * (east - west), south + (0.5 + f64::from(j) / 16.0) * (north - south)]
        };
        let is_free = |at: Point| {
            self.view.bounds.covers(&around(at)) && !self.labels.iter().any(|other| other.intersects(&around(at)))
        };
        let steps = (-7..=7).flat_map(|i| (-7..=7).map(move |j| (i, j)));
        let inside =
            steps.filter(|&step| is_free(place(step)) && part.relate(&around(place(step))) == Relation::Inside);
        let otherwise =
            if north - south < 4.0 * rise { [west.midpoint(east), north + 1.5 * rise] } else { place((0, 0)) };
        let at = inside.min_by_key(|(i, j)| i * i + j * j).map(place);
        let Some(at) = at.or(Some(otherwise).filter(|at| is_needed && is_free(*at))) else { return };
        self.labels.push(around(at));
        let corners = [[at[0] - reach, at[1] + rise], [at[0] + reach, at[1] - rise]].map(|corner| self.place(corner));
        self.items.push(Item::Box { corners, colour: WHITE.mix(0.85) });
        self.text(&text, self.place(at), LABEL_SIZE, INK, HPos::Center);
    }

    fn legend_y(&self) -> f64 {
        (TOP + self.view.height + AXIS + 26).into()
    }

    /// Adds a swatch to the legend.
    pub fn key(&mut self, text: &str, fill: RGBColor, edge: RGBColor) {
        let (x, y) = (self.legend_x, self.legend_y());
        for (inset, colour) in [(0.0, edge), (1.5, fill)] {
            let corners = [[x + inset, y - 7.0 + inset], [x + 16.0 - inset, y + 7.0 - inset]];
            self.items.push(Item::Box { corners, colour: colour.into() });
        }
        self.text(text, [x + 23.0, y], 18.0, INK, HPos::Left);
        self.legend_x += 23.0 + text_width(text, 18.0) + 24.0;
    }

    /// Adds a colour bar to the legend. Its colours and ticks are by fractions of its length.
    pub fn bar(&mut self, text: &str, colour: impl Fn(f64) -> RGBColor, ticks: &[(f64, String)]) {
        const LENGTH: f64 = 420.0;
        let (text, y) = (String::from_iter(text.chars().take(50)), self.legend_y());
        self.text(&text, [self.legend_x, y], 18.0, INK, HPos::Left);
        let x = self.legend_x + text_width(&text, 18.0) + 14.0;
        // Each overlaps the next, or a browser would show seams.
        for along in (0..LENGTH as u32).step_by(4).map(f64::from) {
            let corners = [[x + along, y - 7.0], [x + (along + 5.0).min(LENGTH), y + 7.0]];
            self.items.push(Item::Box { corners, colour: colour((along + 2.0) / LENGTH).into() });
        }
        for (fraction, label) in ticks {
            let x = x + fraction * LENGTH;
            self.line(vec![[x, y + 7.0], [x, y + 12.0]], INK.into(), 1.0);
            self.text(label, [x, y + 23.0], 16.0, FAINT_INK, HPos::Center);
        }
        self.legend_x = x + LENGTH + 48.0;
    }
}
