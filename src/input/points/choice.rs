//! Which names in a folder or an archive are taken for files of points.

use std::collections::HashSet;

pub const TABLES: [&[&str]; 4] = [
    &["csv", "tsv", "psv", "tab", "txt", "dat", "plt"],
    &["parquet", "parq", "pq", "geoparquet"],
    &["arrow", "arrows", "feather", "ipc"],
    &["json", "jsonl", "ndjson", "geojson", "geojsonl"],
];
pub const OTHERS: [&[&str]; 3] = [
    &["shp", "gpkg", "fgb", "gpx", "kml", "kmz"],
    &["xlsx", "xlsm", "xlsb", "xls", "ods"],
    &["zip", "tar", "tgz", "txz", "tbz2"],
];

#[derive(Clone, Copy, PartialEq)]
pub enum NameKind {
    /// Also a file with no extension, as Hive and Athena write them.
    Table,
    /// Beside tables, such a file is mostly their download, their documentation or some polygons.
    Other,
    Foreign,
}

/// The name without the extension of a compressor.
pub fn unpacked(name: &str) -> &str {
    [".gz", ".zst", ".zstd", ".xz", ".bz2"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

pub fn kind_of(name: &str) -> NameKind {
    let name = name.to_lowercase();
    let is_in = |lists: &[&[&str]], own| lists.iter().any(|list| list.contains(&own));
    match unpacked(&name).rsplit_once('.') {
        _ if name.starts_with("readme") || name.starts_with("license") || name.starts_with("~$") => NameKind::Foreign,
        // macOS keeps a folder's icon under this name.
        None if name == "icon\r" => NameKind::Foreign,
        None => NameKind::Table,
        Some((_, own)) if is_in(&TABLES, own) => NameKind::Table,
        Some((_, own)) if is_in(&OTHERS, own) => NameKind::Other,
        _ => NameKind::Foreign,
    }
}

/// Removes the files that belong to a Shapefile among them.
pub fn drop_companions<T>(files: &mut Vec<T>, path: impl Fn(&T) -> &std::path::Path) {
    let lower = |file: &T| path(file).to_string_lossy().to_lowercase();
    let stems: HashSet<_> =
        files.iter().filter_map(|file| Some(lower(file).strip_suffix(".shp")?.to_owned())).collect();
    let endings = [".shx", ".dbf", ".prj", ".cpg", ".qix", ".qmd", ".sbn", ".sbx", ".shp.xml"];
    let is_companion =
        |name: String| endings.iter().filter_map(|ending| name.strip_suffix(ending)).any(|stem| stems.contains(stem));
    files.retain(|file| stems.is_empty() || !is_companion(lower(file)));
}

/// Whether `pattern` is that name, with or without its folders and its extension, or matches it as a glob.
pub fn is_named(pattern: &str, name: &str) -> bool {
    let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
    let glob = glob::Pattern::new(pattern).ok();
    let last = name.rsplit('/').next().unwrap_or(name);
    let fits = |own: &str| own == pattern || glob.as_ref().is_some_and(|glob| glob.matches_with(own, options));
    [name, last, last.split('.').next().unwrap_or(last)].into_iter().any(fits)
}
