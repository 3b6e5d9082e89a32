//! KML: every placemark, in whatever folder, with its name, description and extended data.

use std::collections::HashSet;
use std::io::Read;

use super::xml::{self, Element};
use super::{FeatureSink, bad_feature};
use crate::error::Result;
use crate::geometry::{Point, Polygon};
use crate::input::cells::Evidence;
use crate::input::shape::{Fault, Shape, check_vertices};
use crate::storage::Location;
use crate::words::quoted;

/// Stands before the names of a placemark's own elements, which the extended data may use too.
const OWN: char = '<';

/// The one that is being read.
#[derive(Default)]
struct Placemark {
    cells: Vec<(String, String)>,
    shape: Shape,
    polygon: Polygon,
    /// Of a `gx:Track`: the fixes, and for each name a value for each fix.
    fixes: Vec<Shape>,
    series: Vec<(String, Vec<String>)>,
    /// How many of the fixes belong to earlier tracks of a `gx:MultiTrack`.
    closed_fixes: usize,
}

pub fn read(source: impl Read, file: &Location, sink: &mut FeatureSink) -> Result<()> {
    let mut placemark = Placemark::default();
    let mut numeric = HashSet::new();
    xml::walk(source, file, "KML", |path, element, text| match element.tag.as_str() {
        "SimpleField"
            if ["int", "short", "float", "double"].iter().any(|kind| element.attribute("type").ends_with(kind)) =>
        {
            numeric.insert(element.attribute("name").to_owned());
            Ok(())
        }
        "Placemark" => std::mem::take(&mut placemark).hand_on(&numeric, sink),
        _ if path.iter().any(|outer| outer.tag == "Placemark") => {
            placemark.take(path, element, text.trim(), sink.wants_points()).map_err(bad_feature(file, sink.count))
        }
        _ => Ok(()),
    })
}

/// The extended data's own `name` matters more than a label's, so the label's makes way.
pub fn settle_names(names: Vec<&mut String>) {
    let (own, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.starts_with(OWN));
    for name in own {
        let bare = &name[1..];
        *name = if others.iter().any(|other| *other == bare) { format!("kml_{bare}") } else { bare.to_owned() };
    }
}

impl Placemark {
    fn take(&mut self, path: &[Element], element: &Element, text: &str, wants_points: bool) -> Result<(), Fault> {
        let Some(parent) = path.last() else { return Ok(()) };
        // These are about the viewer, and have times of their own.
        if path.iter().any(|outer| ["LookAt", "Camera"].contains(&outer.tag.as_str())) {
            return Ok(());
        }
        let in_polygon = path.iter().any(|outer| outer.tag == "Polygon");
        let mut set = |name: &str| self.cells.push((name.into(), text.into()));
        match (parent.tag.as_str(), element.tag.as_str()) {
            ("Placemark", tag @ ("name" | "description")) => set(&format!("{OWN}{tag}")),
            ("TimeStamp", "when") if wants_points => set(&format!("{OWN}time")),
            ("TimeSpan", tag) if wants_points => set(&format!("{OWN}{tag}")),
            ("Data", "value") => set(parent.attribute("name")),
            (_, "SimpleData") => set(element.attribute("name")),
            ("Track", "when") if wants_points => self.extend_series(&format!("{OWN}time"), text),
            ("SimpleArrayData", "value") if wants_points => self.extend_series(parent.attribute("name"), text),
            ("Track", "coord") if wants_points => {
                self.fixes.push(points(&text.split_whitespace().collect::<Vec<_>>().join(","))?)
            }
            ("LinearRing", "coordinates") if in_polygon => self.polygon.push_ring(coordinates(text)?),
            ("LinearRing" | "LineString", "coordinates") => {
                self.shape.lines.extend(Some(coordinates(text)?).filter(|line| !line.is_empty()))
            }
            ("Point", "coordinates") => {
                let Shape { points, height, .. } = points(text)?;
                self.shape.points.extend(points);
                self.shape.height = height;
            }
            (_, "Track") => {
                self.closed_fixes = self.fixes.len();
                self.series.iter_mut().for_each(|(_, values)| values.resize(self.closed_fixes, String::new()));
            }
            (_, "Polygon") => self.shape.push_polygon(std::mem::take(&mut self.polygon)),
            _ => {}
        }
        Ok(())
    }

    fn extend_series(&mut self, name: &str, value: &str) {
        match self.series.iter_mut().find(|(own, _)| own == name) {
            Some((_, values)) => values.push(value.into()),
            None => {
                self.series.push((name.into(), [vec![String::new(); self.closed_fixes], vec![value.into()]].concat()))
            }
        }
    }

    /// A track gives a feature for each of its fixes. `numeric` has the fields that a schema declares as numbers.
    fn hand_on(self, numeric: &HashSet<String>, sink: &mut FeatureSink) -> Result<()> {
        let shapes = if self.fixes.is_empty() { vec![self.shape] } else { self.fixes };
        for (fix, shape) in shapes.into_iter().enumerate() {
            let own = self.series.iter().filter_map(|(name, values)| Some((name, values.get(fix)?)));
            for (name, text) in own.chain(self.cells.iter().map(|(name, text)| (name, text))) {
                let is_label = matches!(name.strip_prefix(OWN), Some("name" | "description"));
                match text.is_empty() || numeric.contains(name) || (sink.wants_points() && !is_label) {
                    true => sink.set_literal(name, text),
                    false => sink.table.cells.set(name, Some((text, Evidence::TEXT))),
                }
            }
            sink.end_feature(Some(shape))?;
        }
        Ok(())
    }
}

fn points(text: &str) -> Result<Shape, Fault> {
    let height = text.split(',').nth(2).and_then(|height| height.trim().parse().ok());
    Ok(Shape { points: coordinates(text)?.into(), height, ..Shape::default() })
}

/// Tuples of `longitude,latitude[,height]`, parted by white space. Some writers pad the commas too.
fn coordinates(text: &str) -> Result<Vec<Point>, Fault> {
    // Each has at most two.
    check_vertices(memchr::memchr_iter(b',', text.as_bytes()).count() / 2)?;
    let mut tight: String = text.split(',').flat_map(|value| [value.trim(), ","]).collect();
    tight.pop();
    check_vertices(tight.split_whitespace().count())?;
    let point = |tuple: &str| {
        let values: Option<Vec<f64>> = tuple.split(',').map(|value| value.parse().ok()).collect();
        match values.as_deref() {
            Some(&[x, y] | &[x, y, _]) => Ok([x, y]),
            _ => Err(format!("{} is not a longitude,latitude pair", quoted(tuple))),
        }
    };
    tight.split_whitespace().map(point).collect()
}
