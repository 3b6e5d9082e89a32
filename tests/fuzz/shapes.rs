//! Geometry in every encoding, and a Shapefile's attributes.

use std::path::PathBuf;

use pointsieve::{Areas, Polygons, QueryOptions, Region};

use super::Bench;

/// A letter and then a file of polygons; or after `b`, WKB; or after `s`, a Shapefile's record. A capital adds a distance.
pub fn geometry(data: &[u8]) -> bool {
    let Some((kind, bytes)) = data.split_first() else { return false };
    let bench = Bench::new();
    let file = match kind.to_ascii_lowercase() {
        b'b' => bench.write("areas", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
        b's' => write_shapes(&bench, bytes, 1),
        _ => bench.write("areas", bytes),
    };
    let within = "300m".parse().ok().filter(|_| kind.is_ascii_uppercase());
    bench.counts_agree_in(&Region::Polygons(Polygons::new(file)), within, &QueryOptions::default())
}

/// A .dbf file, which is read beside points and as their attributes.
pub fn dbf(data: &[u8]) -> bool {
    let bench = Bench::new();
    bench.write("areas.dbf", data);
    let point = [&1u32.to_le_bytes()[..], &1f64.to_le_bytes(), &2f64.to_le_bytes()].concat();
    let file = write_shapes(&bench, &point, data.get(4).map_or(0, |&rows| rows.into()));
    let Ok(table) = bench.ask(&file, &QueryOptions::default()) else { return false };
    let mut polygons = Polygons::new(file);
    let table = String::from_utf8_lossy(&table);
    polygons.columns = table.lines().take(1).flat_map(|names| names.split(',')).map(Into::into).collect();
    polygons.columns.retain(|name| !["geometry", "longitude", "latitude"].contains(&name.as_str()));
    polygons.id = polygons.columns.first().cloned();
    Areas::new(&Region::Polygons(polygons), "1m".parse().ok(), &bench.runtime)
        .and_then(|areas| areas.to_batch())
        .is_ok()
}

/// A .shp file with that many copies of the record.
fn write_shapes(bench: &Bench, record: &[u8], copies: u32) -> PathBuf {
    let words = record.len() as u32 / 2;
    let mut file = [9994, 0, 0, 0, 0, 0, 50 + copies * (4 + words)].map(u32::to_be_bytes).concat();
    file.extend(1000u32.to_le_bytes().iter().chain(record.iter().take(4)));
    file.resize(100, 0);
    for number in 1..=copies {
        file.extend([number, words].map(u32::to_be_bytes).concat().iter().chain(&record[..2 * words as usize]));
    }
    bench.write("areas.shp", file)
}
