//! How the formats that a build may lack are told apart.

pub const GEOPACKAGE: &[u8] = b"SQLite format 3\0";
/// Of the old .xls, and of a workbook with a password.
pub const COMPOUND_FILE: &[u8] = &[0xd0, 0xcf, 0x11, 0xe0];

pub fn is_flatgeobuf(magic: &[u8]) -> bool {
    matches!(magic, [b'f', b'g', b'b', _, b'f', b'g', b'b', ..])
}

/// Whether a zip archive with this member is a workbook.
pub fn is_workbook_part(name: &str) -> bool {
    ["/xl/workbook.xml", "/xl/workbook.bin", "/META-INF/manifest.xml"].iter().any(|part| name.ends_with(part))
}
