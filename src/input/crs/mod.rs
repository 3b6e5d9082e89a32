//! Coordinate reference systems. Only longitude and latitude are known without the cargo feature `gis`.

#[cfg(feature = "gis")]
mod definition;
#[cfg(feature = "gis")]
mod meridian;
#[cfg_attr(not(feature = "gis"), path = "no_reprojection.rs")]
mod reprojection;

use serde_json::Value;

pub use reprojection::Reprojection;

/// `EPSG:4326` from PROJJSON, WKT, an OGC URN or Parquet's `srid:`.
fn authority_code(definition: &str) -> Option<String> {
    if let Some(code) = definition.strip_prefix("srid:") {
        return Some(format!("EPSG:{code}"));
    }
    if let Some(urn) = definition.strip_prefix("urn:ogc:def:crs:") {
        return Some(format!("{}:{}", urn.split(':').next()?, urn.rsplit(':').next()?));
    }
    // The whole system's code comes last; that of a part would be followed by more brackets.
    if let Some((_, code)) = definition.strip_suffix("]]").and_then(|wkt| wkt.rsplit_once("[\"EPSG\",")) {
        return Some(format!("EPSG:{}", code.trim_matches(['"', ' ']).parse::<u32>().ok()?));
    }
    let json: Value = serde_json::from_str(definition).ok()?;
    let code = &json["id"]["code"];
    Some(format!("{}:{}", json["id"]["authority"].as_str()?, code.as_str().map_or(code.to_string(), str::to_owned)))
}

/// Nearly all files say one of these, and knowing so saves unpacking the registry.
pub fn is_plainly_lon_lat(definition: &str) -> bool {
    const CODES: [&str; 7] = ["OGC:CRS84", "OGC:CRS83", "CRS84", "EPSG:4326", "EPSG:4269", "EPSG:4979", "4326"];
    const ESRI: [&str; 3] =
        ["GEOGCS[\"GCS_WGS_1984\"", "GEOGCS[\"GCS_WGS_84_CRS84\"", "GEOGCS[\"GCS_North_American_1983\""];
    let definition = definition.trim();
    let code = authority_code(definition);
    CODES.iter().any(|known| known.eq_ignore_ascii_case(code.as_deref().unwrap_or(definition)))
        || ESRI.iter().any(|start| definition.starts_with(start))
}

/// The definition as GeoParquet wants it; null, for "unknown", if it cannot be put that way.
pub fn to_projjson(definition: &str) -> Value {
    let json = serde_json::from_str(definition).ok().filter(Value::is_object);
    #[cfg(feature = "gis")]
    let json = json.or_else(|| definition::converted(definition));
    json.unwrap_or_default()
}
