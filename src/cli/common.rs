//! The flags that several commands share.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use crate::{Error, Observer, Polygons, Result, Runtime};

#[derive(Args)]
#[command(next_help_heading = "For any command", next_display_order = 900)]
pub struct CommonArgs {
    /// Threads to work on [default: one per core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// Memory to keep to, such as 512MiB or 4GiB [default: 1GiB, more with many cores]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Where sorts spill, on a disk or in a bucket [default: the system's, or a local store's own folder while it is written]
    #[arg(long, global = true, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Read a public bucket, with no credentials
    #[arg(long, global = true, conflicts_with = "instance_role")]
    no_sign_request: bool,
    /// Take the credentials from this cloud machine's role
    #[arg(long, global = true)]
    instance_role: bool,
    /// Print only results, warnings and errors
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Print the report or summary as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl CommonArgs {
    pub fn runtime(&self, observer: Arc<dyn Observer>) -> Result<Runtime> {
        let mut runtime = Runtime::default();
        runtime.threads = self.threads.unwrap_or(runtime.threads);
        runtime.memory = self.memory.unwrap_or(runtime.memory);
        runtime.temp_dir = self.temp_dir.clone();
        runtime.observer = observer;
        runtime.s3.no_sign_request = self.no_sign_request;
        runtime.s3.instance_role = self.instance_role;
        runtime.check().map(|()| runtime)
    }
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let power = |prefix: &str| Some(["k", "m", "g", "t"].iter().position(|known| *known == prefix)? as i32 + 1);
    let factor = match unit.split_at_checked(1) {
        _ if ["", "b"].contains(&unit) => Some(1.0),
        Some((prefix, "" | "i" | "ib")) => power(prefix).map(|power| 1024f64.powi(power)),
        Some((prefix, "b")) => power(prefix).map(|power| 1000f64.powi(power)),
        _ => None,
    };
    let bytes = number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| (number * factor) as u64);
    bytes.ok_or_else(|| "give a number and a unit, as in 512MiB or 4GiB".into())
}

pub fn parse_share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share =
        number.trim().parse().ok().map(|number: f64| number / whole).filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a fraction up to 1, as in 0.01 or 1%")
}

#[derive(Args)]
#[command(next_help_heading = "Areas")]
pub struct AreaArgs {
    /// GeoJSON, TopoJSON, Esri JSON, Shapefile, GeoParquet, GeoPackage, FlatGeobuf, KML, WKT or CSV, zipped or not
    #[arg(long, value_name = "FILE")]
    polygons: Option<PathBuf>,
    /// The polygons' column that names them; each row then gets the id of the polygon that holds it
    #[arg(long, value_name = "COLUMN", requires = "polygons")]
    id: Option<String>,
    /// Only these ids, or those in a file with one on each line
    #[arg(long, value_name = "ID,...|@FILE", requires = "id", allow_hyphen_values = true)]
    only: Vec<String>,
    /// Only the polygons that meet a condition, such as "state = CA"; may be repeated
    #[arg(long, value_name = "CONDITION", requires = "polygons")]
    polygons_where: Vec<String>,
    /// More of the polygons' columns to carry along
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "id")]
    polygon_columns: Vec<String>,
    /// The polygons' layer, in a GeoPackage, TopoJSON or an archive with several
    #[arg(long, value_name = "NAME", requires = "polygons")]
    layer: Option<String>,
    /// The polygons' column of WKB or WKT, in a table where its name does not tell
    #[arg(long, value_name = "COLUMN", requires = "polygons")]
    polygons_geometry: Option<String>,
    /// The polygons' reference system, over any that their file declares
    #[arg(long, value_name = "CRS", requires = "polygons")]
    polygons_crs: Option<String>,
}

impl AreaArgs {
    pub fn into_polygons(self, encoding: Option<String>, runtime: &Runtime) -> Result<Option<Polygons>> {
        let Some(mut polygons) = self.polygons.map(Polygons::new) else { return Ok(None) };
        polygons.id = self.id;
        polygons.conditions = self.polygons_where;
        polygons.columns = self.polygon_columns;
        polygons.layer = self.layer;
        polygons.geometry = self.polygons_geometry;
        polygons.crs = self.polygons_crs;
        polygons.encoding = encoding;
        for list in &self.only {
            let ids = match list.strip_prefix('@') {
                Some(path) => polygons.ids_in(path, runtime)?,
                None => list.split(',').map(str::trim).filter(|id| !id.is_empty()).map(String::from).collect(),
            };
            polygons.only.get_or_insert_default().extend(ids);
        }
        match polygons.only.as_ref().is_some_and(Vec::is_empty) {
            true => Err(Error::Usage("--only has no ids".into())),
            false => Ok(Some(polygons)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_take_binary_and_decimal_units() {
        let sizes = ["1GiB", "1.5 g", "64MB", "4096"].map(|text| super::parse_size(text).unwrap());
        assert_eq!(sizes, [1 << 30, 3 << 29, 64_000_000, 4096]);
        assert!(["", "GiB", "1 litre", "1é"].iter().all(|text| super::parse_size(text).is_err()));
    }
}
