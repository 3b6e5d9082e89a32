//! Finds the polygons in what the user named: a file, a folder or a zip archive.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::{PolygonFile, Request, shapefile, table, text_formats};
use crate::error::{Error, ErrorKind, Result};
use crate::input::features::{FeatureSink, flatgeobuf, geopackage, kml};
use crate::input::file::{InputFile, ZIP_MAGIC, damaged_zip};
use crate::input::magic;
use crate::input::{ipc, json, parquet, text};
use crate::storage::{Cursor, Kind, Location, Reader};
use crate::words::{listed, quoted, size};

/// The most that is unpacked into memory. The largest ValueStatistics Shapefile unpacks to under 1 GiB.
const MAX_UNCOMPRESSED_BYTES: u64 = 4 << 30;
/// Coordinates shrink by a factor of ten at best. Padded attribute tables shrink more, but are small.
const MAX_COMPRESSION_RATIO: u64 = 200;
const ALWAYS_ALLOWED_BYTES: u64 = 256 << 20;
const EXTENSIONS: [&str; 12] =
    ["shp", "gpkg", "fgb", "parquet", "geojson", "kml", "wkt", "json", "topojson", "csv", "tsv", "txt"];

/// Files that belong together.
pub enum Bundle {
    Folder(Vec<(Location, Kind)>),
    Zip(Location, Box<zip::ZipArchive<Cursor>>),
}

pub fn open(file: &Location, kind: Kind, request: &Request) -> Result<PolygonFile> {
    let reader = match kind {
        Kind::Folder => return Bundle::Folder(file.list()?).open_main(file, request),
        Kind::File { bytes } => file.open(bytes, &Arc::default())?,
        Kind::Stream => Reader::of_bytes(file.clone(), unpack(file.stream(0)?, u64::MAX, file)?.into()),
    };
    let magic = reader.read(0..reader.size().min(text::MAGIC_BYTES as u64))?;
    if magic.starts_with(ZIP_MAGIC) {
        let archive = zip::ZipArchive::new(reader.cursor(0, 64 << 10)).map_err(damaged_zip(file))?;
        return Bundle::Zip(file.clone(), archive.into()).open_main(file, request);
    }
    let extension = file.path().extension().map(|extension| extension.to_ascii_lowercase());
    if extension.is_some_and(|extension| ["shp", "shx", "dbf"].iter().any(|known| extension == *known)) {
        let folder = file.path().parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let folder = file.with_path(folder.into());
        let stem = folder.join(file.path().file_stem().unwrap_or_default());
        let mut bundle = Bundle::Folder(if file.is_web() { shapefile_parts(file)? } else { folder.list()? });
        return shapefile::open(&mut bundle, &stem.path().to_string_lossy(), file, request);
    }
    if text::is_compressed(&magic) {
        let stream = text::decompressed(Box::new(reader.cursor(0, 64 << 10))).map_err(text::read_failed(file))?;
        return open_single(Reader::of_bytes(file.clone(), unpack(stream, reader.size(), file)?.into()), request);
    }
    open_single(reader, request)
}

/// Where there is no listing, each has to be asked for.
fn shapefile_parts(file: &Location) -> Result<Vec<(Location, Kind)>> {
    let is_upper = file.path().extension().is_some_and(|own| own == own.to_ascii_uppercase());
    let find = |extension: &str| {
        let part = file.with_path(file.path().with_extension(if is_upper {
            extension.to_uppercase()
        } else {
            extension.into()
        }));
        Ok(part.kind()?.map(|kind| (part, kind)))
    };
    ["shp", "shx", "dbf", "prj", "cpg"].into_iter().filter_map(|extension| find(extension).transpose()).collect()
}

fn open_single(reader: Reader, request: &Request) -> Result<PolygonFile> {
    let file = reader.location().clone();
    let magic = reader.read(0..reader.size().min(16))?;
    if magic.starts_with(magic::GEOPACKAGE) {
        // In place, SQLite also sees edits that are still in the journal beside the file.
        let copy = || InputFile::copy_of(&file, reader.cursor(0, 8 << 20), request.runtime);
        let copy = (!reader.is_local_file()).then(copy).transpose()?;
        let place = copy.as_ref().map_or_else(|| file.clone(), InputFile::place);
        return PolygonFile::collected(
            &file,
            |sink| geopackage::read(place.path(), &file, request.layer, sink),
            |_| (),
        );
    }
    match &magic[..] {
        magic if magic.starts_with(parquet::MAGIC) => {
            return request.refuse_layer(&file).and_then(|()| table::open_parquet(reader, request));
        }
        magic if ipc::is_arrow(magic) => {
            return request.refuse_layer(&file).and_then(|()| table::open_arrow(reader, request));
        }
        magic if magic::is_flatgeobuf(magic) => {
            request.refuse_layer(&file)?;
            return PolygonFile::collected(&file, |sink| flatgeobuf::read(&reader, sink), |_| ());
        }
        _ => {}
    }
    refuse_past(reader.size(), MAX_UNCOMPRESSED_BYTES, &file)?;
    let text = text::decode_all(&reader.read_all()?, request.encoding, &file)?;
    if json::starts_as_json(text.as_bytes()) {
        return text_formats::open_json(text, &file, request);
    }
    request.refuse_layer(&file)?;
    let read_kml = |sink: &mut FeatureSink| kml::read(text.as_bytes(), &file, sink);
    match text.trim_start().as_bytes() {
        [] => Err(Error::input(file, "it is empty", "check how it was made")),
        [b'<', ..] => PolygonFile::collected(&file, read_kml, kml::settle_names),
        _ => text_formats::open_wkt(&text, &file, request),
    }
}

impl Bundle {
    fn names(&self) -> Vec<String> {
        let names: Vec<_> = match self {
            Self::Folder(entries) => entries.iter().map(|(entry, _)| entry.path().to_string_lossy().into()).collect(),
            Self::Zip(_, archive) => archive.file_names().flatten().map(String::from).collect(),
        };
        let is_clutter = |name: &String| {
            name.contains("__MACOSX") || name.rsplit(['/', '\\']).next().is_some_and(|last| last.starts_with('.'))
        };
        names.into_iter().filter(|name| !is_clutter(name)).collect()
    }

    /// The member with that name in any case, if there is one.
    pub fn member(&mut self, wanted: &str) -> Result<Option<Reader>> {
        let names = self.names();
        let Some(name) = crate::input::find_column(&names, wanted).map(|index| &names[index]) else { return Ok(None) };
        match self {
            Self::Folder(entries) => {
                let entry = entries.iter().find(|(entry, _)| entry.path() == Path::new(name));
                let open = |(entry, kind): &(Location, Kind)| match kind {
                    Kind::File { bytes } => entry.open(*bytes, &Arc::default()),
                    _ => Ok(Reader::of_bytes(entry.clone(), entry.read()?.into())),
                };
                entry.map(open).transpose()
            }
            Self::Zip(file, archive) => {
                let location = file.join(name.trim_start_matches('/'));
                let member = archive.by_name(name).map_err(damaged_zip(file))?;
                let compressed = member.compressed_size();
                refuse_past(member.size(), unpacked_limit(compressed), &location)?;
                Ok(Some(Reader::of_bytes(location.clone(), unpack(member, compressed, &location)?.into())))
            }
        }
    }

    fn open_main(mut self, file: &Location, request: &Request) -> Result<PolygonFile> {
        let names = self.names();
        let split = names.iter().filter_map(|name| name.rsplit_once('.'));
        let ending_in = |extension: &str| -> Vec<_> {
            split.clone().filter(|(_, own)| own.eq_ignore_ascii_case(extension)).collect()
        };
        let missing = |problem: &str, remedy: String| Err(ErrorKind::NotFound.in_file(file, problem, remedy));
        // Portals often ship the same layer in several formats; the first kind in the list is taken.
        let mut layers =
            EXTENSIONS.iter().map(|extension| ending_in(extension)).find(|found| !found.is_empty()).unwrap_or_default();
        let is_notice = |stem: &str| ["readme", "license"].iter().any(|word| stem.to_lowercase().contains(word));
        layers.retain(|(stem, kind)| !kind.eq_ignore_ascii_case("txt") || !is_notice(stem));
        // GDAL's KMZ has a doc.kml that only links to the layers.
        if layers.len() > 1 && layers.contains(&("doc", "kml")) {
            let root = self.member("doc.kml")?.map(|reader| reader.read_all()).transpose()?.unwrap_or_default();
            layers.retain(|layer| *layer != ("doc", "kml") || memchr::memmem::find(&root, b"Placemark").is_some());
        }
        let layer_name = |stem: &str| stem.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
        let choices = listed(layers.iter().map(|(stem, _)| layer_name(stem)));
        let is_database =
            matches!(layers[..], [(_, extension)] if ["gpkg", "topojson"].contains(&&*extension.to_lowercase()));
        if let Some(wanted) = request.layer.filter(|_| !is_database && !layers.is_empty()) {
            layers.retain(|(stem, _)| *stem == wanted || layer_name(stem).eq_ignore_ascii_case(wanted));
            if layers.is_empty() {
                return missing(&format!("it has no layer {}", quoted(wanted)), format!("its layers are {choices}"));
            }
        }
        match layers[..] {
            [] => missing("it holds no file of polygons", format!("one must end in {}", listed(EXTENSIONS))),
            [(stem, kind)] if kind.eq_ignore_ascii_case("shp") => shapefile::open(&mut self, stem, file, request),
            [(stem, extension)] => {
                let reader = self.member(&format!("{stem}.{extension}"))?;
                let reader = reader.ok_or_else(|| damaged_zip(file)(zip::result::ZipError::FileNotFound))?;
                open_single(reader, &Request { layer: request.layer.filter(|_| is_database), ..*request })
            }
            _ => Err(Error::input(file, "it holds several layers", format!("choose with ‹layer› from {choices}"))),
        }
    }
}

fn unpacked_limit(compressed_bytes: u64) -> u64 {
    compressed_bytes.saturating_mul(MAX_COMPRESSION_RATIO).clamp(ALWAYS_ALLOWED_BYTES, MAX_UNCOMPRESSED_BYTES)
}

fn refuse_past(bytes: u64, limit: u64, file: &Location) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    let problem = format!("unpacked, it is past the limit of {}", size(limit));
    Err(Error::input(file, problem, "unpack it yourself or, if it is that large, convert it to GeoParquet"))
}

fn unpack(source: impl Read, compressed_bytes: u64, file: &Location) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let limit = unpacked_limit(compressed_bytes);
    source.take(limit + 1).read_to_end(&mut bytes).map_err(text::read_failed(file))?;
    refuse_past(bytes.len() as u64, limit, file).map(|()| bytes)
}
