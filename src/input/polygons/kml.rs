//! KML: every placemark, in whatever folder, with its name, description and extended data.

use std::collections::HashSet;

use quick_xml::events::{BytesStart, Event};

use super::{PolygonFile, bad_feature, typed_columns};
use crate::error::{Error, Place, Result};
use crate::geometry::{Point, Polygon};
use crate::input::cells::Evidence;
use crate::input::json::TextTable;
use crate::input::shape::{Fault, Shape};
use crate::storage::Location;
use crate::words::quoted;

const MOST_NESTING: usize = 256;

#[derive(Default)]
struct Placemarks {
    table: TextTable,
    shapes: Vec<Shape>,
    shape: Shape,
    polygon: Polygon,
    /// The open elements: each one's tag and `name` attribute.
    path: Vec<(String, String)>,
    text: String,
    /// Fields that a schema declares as numbers.
    numeric: HashSet<String>,
}

pub fn open(text: &str, file: &Location) -> Result<PolygonFile> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut placemarks = Placemarks::default();
    reader.config_mut().expand_empty_elements = true;
    loop {
        let offset = reader.buffer_position() as usize;
        let not_kml = |cause: &dyn std::fmt::Display| {
            let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count() as u64 + 1;
            Error::input(file, format!("it cannot be read as KML ({cause})"), "correct the file, or export it again")
                .at(Place::Line(line))
        };
        match reader.read_event().map_err(|error| not_kml(&error))? {
            Event::Start(_) if placemarks.path.len() >= MOST_NESTING => {
                return Err(not_kml(&format!("it is nested past the limit of {MOST_NESTING}")));
            }
            Event::Start(element) => placemarks.open(&element),
            Event::End(_) => placemarks.close().map_err(bad_feature(file, placemarks.shapes.len()))?,
            Event::Text(text) => placemarks.text.push_str(&String::from_utf8_lossy(text.as_ref().as_ref())),
            Event::CData(text) => placemarks.text.push_str(&String::from_utf8_lossy(text.as_ref().as_ref())),
            Event::GeneralRef(name) => {
                placemarks.text.push_str(&unescaped(&format!("&{};", String::from_utf8_lossy(name.as_ref().as_ref()))))
            }
            Event::Eof if placemarks.path.is_empty() => break,
            Event::Eof => return Err(not_kml(&"it is cut short")),
            _ => {}
        }
    }
    let mut columns = typed_columns(placemarks.table.drain())?;
    // The extended data's own NAME matters more than a label's, so the label's makes way.
    let names: Vec<_> = columns.iter().map(|(name, _)| name.clone()).collect();
    for (name, _) in columns.iter_mut().filter(|(name, _)| name.starts_with('<')) {
        let bare = &name[1..];
        *name = if names.iter().any(|other| other == bare) { format!("kml_{bare}") } else { bare.to_owned() };
    }
    Ok(PolygonFile::loaded(file, columns, placemarks.shapes, None))
}

fn unescaped(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.to_owned(), String::from)
}

impl Placemarks {
    fn open(&mut self, element: &BytesStart) {
        let attribute = |key: &str| {
            let value = element.try_get_attribute(key).ok().flatten().map(|found| found.value);
            value.map_or(String::new(), |value| unescaped(&String::from_utf8_lossy(value.as_ref().as_ref())))
        };
        let tag = String::from_utf8_lossy(element.local_name().as_ref().as_ref()).into_owned();
        let is_number = || ["int", "short", "float", "double"].iter().any(|kind| attribute("type").ends_with(kind));
        if tag == "SimpleField" && is_number() {
            self.numeric.insert(attribute("name"));
        }
        self.path.push((tag, attribute("name")));
        self.text.clear();
    }

    fn close(&mut self) -> Result<(), Fault> {
        let Some((tag, name)) = self.path.pop() else { return Ok(()) };
        let text = std::mem::take(&mut self.text);
        if tag == "Placemark" {
            self.shapes.push(std::mem::take(&mut self.shape));
            self.table.end_row();
        }
        if !self.path.iter().any(|(tag, _)| tag == "Placemark") {
            return Ok(());
        }
        let (parent, parent_name) = self.path.last().cloned().unwrap_or_default();
        let in_polygon = self.path.iter().any(|(tag, _)| tag == "Polygon");
        match (parent.as_str(), tag.as_str()) {
            ("Placemark", "name" | "description") => self.set(&format!("<{tag}"), &text),
            ("Data", "value") => self.set(&parent_name, &text),
            (_, "SimpleData") => self.set(&name, &text),
            ("LinearRing", "coordinates") if in_polygon => self.polygon.push_ring(coordinates(&text)?),
            ("LinearRing" | "LineString", "coordinates") => {
                self.shape.lines.extend(Some(coordinates(&text)?).filter(|line| !line.is_empty()))
            }
            ("Point", "coordinates") => self.shape.points.extend(coordinates(&text)?),
            (_, "Polygon") => self.shape.push_polygon(std::mem::take(&mut self.polygon)),
            _ => {}
        }
        Ok(())
    }

    fn set(&mut self, name: &str, text: &str) {
        let text = text.trim();
        let evidence = if self.numeric.contains(name) { Evidence::of_literal(text.as_bytes()) } else { Evidence::TEXT };
        self.table.set(name, (!text.is_empty()).then_some((text, evidence)));
    }
}

/// Tuples of `longitude,latitude[,height]`, parted by white space. Some writers pad the commas too.
fn coordinates(text: &str) -> Result<Vec<Point>, Fault> {
    let tight = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let point = |tuple: &str| {
        let values: Option<Vec<f64>> = tuple.split(',').map(|value| value.parse().ok()).collect();
        match values.as_deref() {
            Some(&[x, y] | &[x, y, _]) => Ok([x, y]),
            _ => Err(format!("{} is not a longitude,latitude pair", quoted(tuple))),
        }
    };
    tight.split_whitespace().map(point).collect()
}
