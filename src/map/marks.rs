//! Points and blocks on a grid of pixels, which takes the same memory however many there are.

use plotters::style::{RGBColor, WHITE};

use super::View;
use crate::geometry::{Bounds, Point};

/// What a pixel shows. A later one covers an earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Nothing,
    CrossedFill,
    InsideFill,
    SkippedEdge,
    CrossedEdge,
    InsideEdge,
    Dropped,
    Kept,
}

impl Mark {
    pub fn colour(self) -> RGBColor {
        match self {
            Self::Nothing => WHITE,
            Self::CrossedFill => RGBColor(255, 244, 222),
            Self::InsideFill => RGBColor(219, 236, 250),
            Self::SkippedEdge => RGBColor(208, 213, 218),
            Self::CrossedEdge => RGBColor(222, 172, 92),
            Self::InsideEdge => RGBColor(112, 168, 218),
            Self::Dropped => RGBColor(226, 96, 16),
            Self::Kept => RGBColor(0, 98, 178),
        }
    }
}

pub struct Marks {
    view: View,
    pixels: Vec<Mark>,
}

impl Marks {
    pub fn new(view: View) -> Self {
        Self { view, pixels: vec![Mark::Nothing; view.pixels()] }
    }

    pub fn at(&self, pixel: usize) -> Mark {
        self.pixels[pixel]
    }

    pub fn add_points(&mut self, points: &[Point], mark: Mark) {
        for pixel in points.iter().filter_map(|&point| self.view.pixel(point)) {
            self.pixels[pixel] = self.pixels[pixel].max(mark);
        }
    }

    /// The fewer the points, the larger each is drawn. To be called before any box is added.
    pub fn enlarge_points(&mut self) {
        let points: Vec<_> =
            (0..).zip(self.pixels.iter().copied()).filter(|(_, mark)| *mark != Mark::Nothing).collect();
        let side: i64 = match points.len() {
            ..3_000 => 4,
            3_000..10_000 => 3,
            10_000..40_000 => 2,
            _ => return,
        };
        let width = i64::from(self.view.width);
        for (pixel, mark) in points {
            let [left, top] = [pixel % width, pixel / width].map(|place: i64| place - (side - 1) / 2);
            self.cover([left, left + side - 1], [top, top + side - 1], mark);
        }
    }

    pub fn add_box(&mut self, bounds: &Bounds, [fill, edge]: [Mark; 2]) {
        let corners = [[bounds.west, bounds.north], [bounds.east, bounds.south]];
        let [[left, top], [right, bottom]] = corners.map(|corner| self.view.place(corner).map(|at| at.floor() as i64));
        if fill != Mark::Nothing {
            self.cover([left, right], [top, bottom], fill);
        }
        for (x, y) in [(left, top), (right, bottom)] {
            self.cover([x, x], [top, bottom], edge);
            self.cover([left, right], [y, y], edge);
        }
    }

    /// The ends are included, and may lie out of view.
    fn cover(&mut self, across: [i64; 2], down: [i64; 2], mark: Mark) {
        let shown = |[first, last]: [i64; 2], size: u32| {
            first.clamp(0, size.into()) as usize..(last + 1).clamp(0, size.into()) as usize
        };
        let across = shown(across, self.view.width);
        let width = self.view.width as usize;
        for y in shown(down, self.view.height) {
            self.pixels[y * width..][across.clone()].iter_mut().for_each(|held| *held = mark.max(*held));
        }
    }
}
