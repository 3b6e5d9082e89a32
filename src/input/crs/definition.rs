//! The many ways to spell a reference system.

use proj_core::{AxisOrder, CrsDef};
use serde_json::Value;

use super::authority_code;
use crate::words::quoted;

/// Codes in common use that the EPSG registry does not have.
const OTHER_CODES: [(&str, &str); 7] = [
    ("900913", WEB_MERCATOR),
    ("3785", WEB_MERCATOR),
    ("102100", WEB_MERCATOR),
    ("102113", WEB_MERCATOR),
    ("102718", "EPSG:2263"),
    ("102039", "EPSG:5070"),
    ("102003", "+proj=aea +lat_0=37.5 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=NAD83"),
];
const WEB_MERCATOR: &str = "EPSG:3857";

/// From ESRI's, GDAL's and EPSG's names to those that the parser knows. It refuses a method that it
/// does not know, but takes such a parameter as zero.
const RESPELLINGS: [(&str, &str); 9] = [
    ("Albers", "Albers Equal Area"),
    ("Albers_Conic_Equal_Area", "Albers Equal Area"),
    ("Gauss_Kruger", "Transverse Mercator"),
    ("Lambert Conic Conformal (1SP)", "Lambert_Conformal_Conic_1SP"),
    ("Lambert Conic Conformal (2SP)", "Lambert_Conformal_Conic_2SP"),
    ("Hotine_Oblique_Mercator_Azimuth_Natural_Origin", "Hotine Oblique Mercator (variant A)"),
    ("Hotine_Oblique_Mercator_Azimuth_Center", "Hotine Oblique Mercator (variant B)"),
    ("Easting at false origin", "False easting"),
    ("Northing at false origin", "False northing"),
];

pub fn parse(definition: &str) -> Result<CrsDef, proj_wkt::ParseError> {
    let definition = definition.trim();
    let code = authority_code(definition);
    let number = code.as_deref().unwrap_or(definition).rsplit(':').next();
    let known = OTHER_CODES.iter().find(|(other, _)| Some(*other) == number).map(|(_, known)| *known);
    // Older tools spell Web Mercator as a plain Mercator, which is 20 km off; only its name tells.
    let name = name_of(definition).to_lowercase().replace(['_', '-'], " ");
    let is_web = ["pseudo mercator", "web mercator"].iter().any(|words| name.contains(words));
    // The registry knows a code better than the parser knows every way to spell a definition out.
    let registered = known.or(code.as_deref()).or(is_web.then_some(WEB_MERCATOR)).map(proj_wkt::parse_crs);
    registered.and_then(Result::ok).map_or_else(|| proj_wkt::parse_crs(&respelled(definition, &RESPELLINGS)), Ok)
}

fn respelled(definition: &str, names: &[(&str, &str)]) -> String {
    let respell = |text: String, (from, to): &(&str, &str)| text.replace(&format!("\"{from}\""), &format!("\"{to}\""));
    names.iter().fold(definition.to_owned(), respell)
}

/// The writer's names are not EPSG's, and PROJ misreads some in silence; so only methods that have
/// been checked against it are passed on.
pub fn converted(definition: &str) -> Option<Value> {
    const CONIC_NAMES: [(&str, &str); 7] = [
        ("Lambert_Conformal_Conic_2SP", "Lambert Conic Conformal (2SP)"),
        ("latitude_of_origin", "Latitude of false origin"),
        ("central_meridian", "Longitude of false origin"),
        ("standard_parallel_1", "Latitude of 1st standard parallel"),
        ("standard_parallel_2", "Latitude of 2nd standard parallel"),
        ("false_easting", "Easting at false origin"),
        ("false_northing", "Northing at false origin"),
    ];
    let text = proj_wkt::to_projjson(&parse(definition).ok()?.with_axis_order(AxisOrder::EastNorth)).ok()?;
    let mut json: Value = serde_json::from_str(&text).ok()?;
    // Its code stands for latitude first and its axes for longitude first, and with both PROJ swaps them.
    json.get_mut("base_crs").and_then(Value::as_object_mut).and_then(|base| base.shift_remove("id"));
    match json["conversion"]["method"]["name"].as_str().or(json["type"].as_str())? {
        "GeographicCRS" | "Transverse_Mercator" | "Popular_Visualisation_Pseudo_Mercator" => Some(json),
        "Lambert_Conformal_Conic_2SP" | "Albers_Equal_Area" if !text.contains("scale_factor") => {
            serde_json::from_str(&respelled(&json.to_string(), &CONIC_NAMES)).ok()
        }
        _ => None,
    }
}

pub fn name_of(definition: &str) -> String {
    let json: Value = serde_json::from_str(definition).unwrap_or_default();
    quoted(json["name"].as_str().or_else(|| definition.split('"').nth(1)).unwrap_or(definition))
}
