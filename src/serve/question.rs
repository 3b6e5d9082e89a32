//! What a request's URL asks, as the options and the areas of a query.

use std::str::FromStr;

use serde::Deserialize;

use super::site::Site;
use crate::areas::{Areas, Polygons, Region};
use crate::error::{Error, OrEncoding, Result};
use crate::expr::Expr;
use crate::geometry::Distance;
use crate::query::QueryOptions;
use crate::runtime::Runtime;
use crate::store::Store;
use crate::words::quoted;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    #[serde(rename = "where")]
    condition: Option<String>,
    /// The times from one, and before the other.
    from: Option<String>,
    before: Option<String>,
    zone: Option<String>,
    /// A [`Choice`].
    pub shape: Option<String>,
    /// For a tile: any value.
    pub exact: Option<String>,
    pub agg: Option<String>,
    /// For a histogram: by the hour, and not by the day.
    pub hourly: Option<String>,
    pub device: Option<String>,
    /// What is in view, or near a click.
    pub bbox: Option<String>,
    /// A pixel's height in degrees.
    pub pixel: Option<f64>,
    /// An area's id.
    pub id: Option<String>,
}

/// What has been drawn or clicked. In a URL it is `box:W,S,E,N`, `circle:LON,LAT,METRES`, `polygon:LON,LAT,...` or `area:ID`.
pub enum Choice {
    Everywhere,
    Box(String),
    /// Its WKT, and a distance around that.
    Shape(String, Option<f64>),
    Area(String),
}

impl FromStr for Choice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let numbers =
            rest.split(',').map(|number| number.parse::<f64>().ok()).collect::<Option<Vec<_>>>().unwrap_or_default();
        Ok(match (kind, &numbers[..]) {
            ("", _) => Self::Everywhere,
            ("area", _) => Self::Area(rest.into()),
            ("box", [west, south, east, north]) => Self::Box(format!("{west},{south},{east},{north}")),
            ("circle", [lon, lat, metres]) => Self::Shape(format!("POINT ({lon} {lat})"), Some(*metres)),
            ("polygon", _) if let (corners @ [first, _, _, ..], []) = numbers.as_chunks() => {
                let ring = Vec::from_iter(corners.iter().chain([first]).map(|[lon, lat]| format!("{lon} {lat}")));
                Self::Shape(format!("POLYGON (({}))", ring.join(", ")), None)
            }
            _ => return Err(Error::usage(format!("{} is no box, circle, polygon or area", quoted(text)))),
        })
    }
}

pub fn column(name: &str) -> String {
    Expr::Column(name.into()).print()
}

pub fn test(name: &str, operator: &str, value: &str) -> String {
    format!("{} {operator} {}", column(name), Expr::Text(value.into()).print())
}

pub fn require(role: Option<String>, name: &str) -> Result<String> {
    role.ok_or_else(|| Error::usage(format!("the store has no {name}")))
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.trim().is_empty())
}

impl Question {
    /// With its condition, its period and its zone.
    pub fn options(&self, site: &Site, store: &Store) -> Result<QueryOptions> {
        let mut options =
            QueryOptions { conditions: Vec::from_iter(given(&self.condition)), ..QueryOptions::default() };
        for (operator, bound) in [(">=", &self.from), ("<", &self.before)] {
            if let Some(bound) = given(bound) {
                options.conditions.push(test(&require(store.snapshot.time(), "time")?, operator, bound.trim()));
            }
        }
        options.timezone = given(&self.zone).or(site.options.timezone.clone());
        options.read.input_timezone = site.options.input_timezone.clone();
        Ok(options)
    }

    pub fn choice(&self) -> Result<Choice> {
        self.shape.as_deref().unwrap_or_default().parse()
    }
}

impl Choice {
    pub fn areas(&self, site: &Site, runtime: &Runtime) -> Result<Areas> {
        match self {
            Self::Everywhere => Areas::new(&Region::Everywhere, None, runtime),
            Self::Box(sides) => Areas::new(&Region::BBox(sides.parse()?), None, runtime),
            // By the reader that the command will use, so that the two agree on any shape.
            Self::Shape(wkt, metres) => {
                let folder = runtime.shared_scratch()?;
                let file = tempfile::Builder::new().suffix(".wkt").tempfile_in(folder.path()).encoding()?;
                std::fs::write(&file, wkt).encoding()?;
                let within = metres.map(Distance::from_metres).transpose()?;
                Areas::new(&Region::Polygons(Polygons::new(file.path())), within, runtime)
            }
            Self::Area(id) => {
                let one = site.areas.as_ref().map(|areas| areas.only(&[id], runtime)).transpose()?;
                one.filter(|one| !one.ids().is_empty())
                    .ok_or_else(|| Error::usage(format!("no area has the id {}", quoted(id))))
            }
        }
    }
}
