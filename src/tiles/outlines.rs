//! The GeoJSON that describes a folder of tiles, and from which a later run takes them up again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cell::Cell;
use super::tiler::Tile;
use crate::error::{Error, OrEncoding, Result};
use crate::geometry::{Bounds, Point};
use crate::storage::Location;

/// All that decides what the files hold.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TileSettings {
    /// The commit that made the store's version.
    pub store: String,
    pub max_rows: Option<u64>,
    pub halo_m: f64,
    pub geometry: bool,
    /// A checksum of the cells of `--like`.
    pub like: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "FeatureCollection")]
pub struct Outlines {
    #[serde(rename = "pointsieve")]
    pub settings: TileSettings,
    features: Vec<TileFeature>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "Feature")]
struct TileFeature {
    bbox: Bounds,
    geometry: Value,
    properties: Properties,
    cell: Cell,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pile: Option<Point>,
}

#[derive(Serialize, Deserialize)]
struct Properties {
    tile: usize,
    rows: u64,
    halo_rows: u64,
    halo_m: f64,
}

impl Outlines {
    pub fn new(settings: TileSettings, tiles: &[Tile]) -> Self {
        let feature = |(tile, &Tile { cell, outline, rows, halo_rows, pile }): (usize, &Tile)| {
            let Bounds { west, south, east, north } = outline;
            let ring = [[west, south], [east, south], [east, north], [west, north], [west, south]];
            let properties = Properties { tile, rows, halo_rows, halo_m: settings.halo_m };
            let geometry = json!({"type": "Polygon", "coordinates": [ring]});
            TileFeature { bbox: outline, geometry, properties, cell, pile }
        };
        Self { features: tiles.iter().enumerate().map(feature).collect(), settings }
    }

    /// `None` if there is no such file.
    pub fn read(file: &Location) -> Result<Option<Self>> {
        let remedy = "restore it, or make the tiles anew";
        let unreadable =
            |cause| Error::input(file, format!("it is not as pointsieve tiles wrote it ({cause})"), remedy);
        file.kind()?.map(|_| serde_json::from_slice(&file.read()?).map_err(unreadable)).transpose()
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).encoding()
    }

    pub fn tiles(&self) -> Vec<Tile> {
        let tile = |&TileFeature { bbox, properties: Properties { rows, halo_rows, .. }, cell, pile, .. }| Tile {
            cell,
            outline: bbox,
            rows,
            halo_rows,
            pile,
        };
        self.features.iter().map(tile).collect()
    }
}
