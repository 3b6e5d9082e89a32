//! GPX: every point of a track, of a route, or on its own, with the values inside it and its extensions.

use std::io::Read;

use super::{FeatureSink, xml};
use crate::error::Result;
use crate::input::cells::Evidence;
use crate::storage::Location;

const POINTS: [(&str, &str); 3] = [("trkpt", "track"), ("rtept", "route"), ("wpt", "waypoint")];
const LABELS: [&str; 6] = ["name", "cmt", "desc", "src", "sym", "type"];

pub fn read(source: impl Read, file: &Location, sink: &mut FeatureSink) -> Result<()> {
    let kind_of = |tag: &str| POINTS.iter().find(|(own, _)| *own == tag).map(|(_, kind)| *kind);
    let mut track = String::new();
    let mut segment = 1u64;
    for name in ["kind", "track", "segment", "latitude", "longitude"] {
        sink.table.cells.add_column(name);
    }
    xml::walk(source, file, "GPX", |path, element, text| {
        let text = text.trim();
        let cells = &mut sink.table.cells;
        match (path.last().map_or("", |parent| &parent.tag), element.tag.as_str()) {
            (_, tag) if let Some(kind) = kind_of(tag) => {
                cells.set("kind", Some((kind, Evidence::TEXT)));
                cells.set("track", Some((&track[..], Evidence::TEXT)).filter(|_| !track.is_empty()));
                sink.set_literal("segment", &if tag == "trkpt" { segment.to_string() } else { String::new() });
                sink.set_literal("latitude", element.attribute("lat"));
                sink.set_literal("longitude", element.attribute("lon"));
                sink.end_feature(None)?;
            }
            (_, tag) if !text.is_empty() && path.iter().any(|outer| kind_of(&outer.tag).is_some()) => match tag {
                _ if path.last().is_some_and(|parent| parent.tag == "link") => {
                    cells.set(&format!("link_{tag}"), Some((text, Evidence::TEXT)))
                }
                _ if LABELS.contains(&tag) => cells.set(tag, Some((text, Evidence::TEXT))),
                "kind" | "track" | "segment" | "latitude" | "longitude" => {
                    sink.set_literal(&format!("gpx_{tag}"), text)
                }
                _ => sink.set_literal(tag, text),
            },
            ("trk" | "rte", "name") => track = text.into(),
            (_, "trk" | "rte") => track.clear(),
            (_, "trkseg") => segment += 1,
            _ => {}
        }
        Ok(())
    })
}
