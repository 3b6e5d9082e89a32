//! From what was named to its files of points: unpacks it, opens archives and workbooks, and tells the format.

use regex::Regex;

use super::choice::{self, NameKind};
use super::feature_points::FeatureFormat;
use super::point_file::{PointFile, TextAccess};
use super::sample::{FileSample, after_lines, is_enough, sample_binary, sample_csv, sample_features, sample_json};
use super::{PositionNeed, ReadOptions, hints};
use crate::error::{Error, ErrorKind, Result};
use crate::input::csv::MAX_RECORD_BYTES;
use crate::input::features::{declared_encoding, shapefile};
use crate::input::file::{InputFile, MAGIC_BYTES, ZIP_MAGIC, is_tar};
use crate::input::json::RowsAt;
use crate::input::magic;
use crate::input::text::{self, Stream};
use crate::input::{ipc, json, parquet, workbook};
use crate::runtime::Runtime;
use crate::storage::{Kind, Location, is_hidden};
use crate::words::{listed, quoted, size};

const HEAD_BYTES: usize = 16 << 10;
/// In KML, a whole track is one feature.
const MAX_FIRST_FEATURE_BYTES: usize = 256 << 20;
const MAX_ARCHIVE_DEPTH: usize = 3;

#[derive(Default)]
pub struct Probed {
    pub files: Vec<PointFile>,
    pub empty: Vec<Location>,
    pub passed_over: Vec<Location>,
    /// Why the first of the files that are read as plain tables has no position.
    pub no_position: Option<Error>,
}

impl Probed {
    pub fn extend(&mut self, more: Self) {
        for mut file in more.files {
            self.files.last().inspect(|last| file.share_with(last));
            self.files.push(file);
        }
        self.empty.extend(more.empty);
        self.passed_over.extend(more.passed_over);
        self.no_position = self.no_position.take().or(more.no_position);
    }

    fn of(file: Option<PointFile>, location: &Location) -> Self {
        let empty = Vec::from_iter(file.is_none().then(|| location.clone()));
        Self { files: Vec::from_iter(file), empty, ..Self::default() }
    }
}

pub struct Prober<'a> {
    options: &'a ReadOptions,
    patterns: Vec<(String, Regex)>,
    rereadable: bool,
    runtime: &'a Runtime,
}

/// What a file has been found in.
#[derive(Clone, Copy, Default)]
struct Surroundings<'a> {
    /// The members of its archive; none for a file of its own.
    siblings: &'a [InputFile],
    depth: usize,
    /// Unless it has been used to choose this file.
    layer: Option<&'a str>,
}

impl<'a> Prober<'a> {
    pub fn new(options: &'a ReadOptions, rereadable: bool, runtime: &'a Runtime) -> Result<Self> {
        Ok(Self { options, patterns: options.path_patterns()?, rereadable, runtime })
    }

    pub fn probe_all(&self, found: &[(Location, Kind)]) -> Result<Probed> {
        let mut all = Probed::default();
        let around = Surroundings { layer: self.options.input_layer.as_deref(), ..Surroundings::default() };
        for (location, kind) in found {
            let file = InputFile::new(location, *kind);
            let mut probed = if self.options.may_lack_position() {
                self.probe_either(&file, around)
            } else {
                self.probe(&file, around)
            }?;
            let is_itself = |own: &&mut PointFile| own.source.location.path() == location.path();
            probed.files.iter_mut().filter(is_itself).for_each(|own| own.stored_bytes = file.bytes);
            all.extend(probed);
        }
        Ok(all)
    }

    /// As points, or else as a plain table. Only the failure tells, since a position is also sought in other sheets and lists.
    fn probe_either(&self, file: &InputFile, around: Surroundings) -> Result<Probed> {
        let copy = file
            .bytes
            .is_none()
            .then(|| InputFile::copy_of(&file.location, file.stream(0)?, self.runtime))
            .transpose()?;
        let file = copy.as_ref().unwrap_or(file);
        match self.probe(file, around) {
            Err(error) if error.kind() == ErrorKind::NoPosition => {
                let options = &ReadOptions { position_need: PositionNeed::Ignored, ..self.options.clone() };
                match (Prober { options, patterns: self.patterns.clone(), ..*self }).probe(file, around) {
                    Ok(probed) => Ok(Probed { no_position: Some(error), ..probed }),
                    Err(_) => Err(error),
                }
            }
            outcome => outcome,
        }
    }

    fn probe(&self, file: &InputFile, around: Surroundings) -> Result<Probed> {
        let location = &file.location;
        let failed = text::read_failed(location);
        let (mut magic, mut stream) = text::peek(file.stream(0)?, MAGIC_BYTES).map_err(&failed)?;
        let is_compressed = text::is_compressed(&magic);
        if is_compressed {
            (magic, stream) =
                text::decompressed(stream).and_then(|stream| text::peek(stream, MAGIC_BYTES)).map_err(&failed)?;
        }
        let is_plain = file.is_seekable() && !is_compressed;
        let seekable =
            |stream| if is_plain { Ok(file.clone()) } else { InputFile::copy_of(location, stream, self.runtime) };
        let layer = around.layer.map(String::from);
        let (source, format) = match &magic[..] {
            magic if is_tar(magic) => return self.archive(file, file.tar_members(stream, self.runtime)?, around),
            magic if magic.starts_with(magic::COMPOUND_FILE) => {
                return self.workbook(&seekable(stream)?, around.layer);
            }
            magic if magic.starts_with(ZIP_MAGIC) => {
                let file = seekable(stream)?;
                let members = file.zip_members()?;
                return match members.iter().any(|member| magic::is_workbook_part(&member.location.to_string())) {
                    true => self.workbook(&file, around.layer),
                    false => self.archive(&file, members, around),
                };
            }
            magic if magic.starts_with(parquet::MAGIC) || ipc::is_arrow(magic) => {
                let source = seekable(stream)?;
                let sampled = sample_binary(source.reader()?, magic)?;
                return Ok(Probed::of(Some(PointFile::new(source, sampled, self.options, &self.patterns)?), location));
            }
            magic if magic::is_flatgeobuf(magic) => (seekable(stream)?, FeatureFormat::FlatGeobuf),
            magic if magic.starts_with(shapefile::MAGIC) => (seekable(stream)?, self.shapefile(file, around.siblings)?),
            magic if magic.starts_with(magic::GEOPACKAGE) && location.is_remote() => {
                (InputFile::copy_of(location, stream, self.runtime)?, FeatureFormat::GeoPackage(layer))
            }
            magic if magic.starts_with(magic::GEOPACKAGE) => (seekable(stream)?, FeatureFormat::GeoPackage(layer)),
            _ if self.rereadable && file.bytes.is_none() => {
                return self.probe(&InputFile::copy_of(location, stream, self.runtime)?, around);
            }
            _ => return Ok(Probed::of(self.text(file, stream, &magic, is_plain, self.options)?, location)),
        };
        let sampled = sample_features(format, &source, None, self.options)?;
        let new = |sampled| PointFile::new(source, sampled, self.options, &self.patterns);
        Ok(Probed::of(sampled.map(new).transpose()?, location))
    }

    /// Finds the files that go with a .shp file.
    fn shapefile(&self, file: &InputFile, siblings: &[InputFile]) -> Result<FeatureFormat> {
        let mut companions = Vec::new();
        for extension in shapefile::COMPANIONS {
            for own in [extension.to_owned(), extension.to_uppercase()] {
                let location = file.location.with_path(file.location.path().with_extension(own));
                let found = match siblings.iter().find(|sibling| sibling.location.path() == location.path()) {
                    Some(member) if member.is_seekable() => Some(member.clone()),
                    Some(member) => Some(InputFile::copy_of(&location, member.stream(0)?, self.runtime)?),
                    None if siblings.is_empty() => match location.kind()? {
                        Some(Kind::Stream) => Some(InputFile::copy_of(&location, location.stream(0)?, self.runtime)?),
                        kind => kind.map(|kind| InputFile::new(&location, kind)),
                    },
                    None => None,
                };
                companions.extend(found.map(|found| (extension, found)));
            }
        }
        Ok(FeatureFormat::Shapefile(companions))
    }

    fn archive(&self, archive: &InputFile, mut all: Vec<InputFile>, around: Surroundings) -> Result<Probed> {
        let location = &archive.location;
        if around.depth >= MAX_ARCHIVE_DEPTH {
            let problem = format!("archives are nested past the limit of {MAX_ARCHIVE_DEPTH}");
            return Err(Error::input(location, problem, "unpack the outer ones"));
        }
        let name = |member: &InputFile| {
            member
                .location
                .path()
                .strip_prefix(location.path())
                .unwrap_or(member.location.path())
                .to_string_lossy()
                .into_owned()
        };
        all.retain(|member| !name(member).split('/').any(is_hidden));
        all.sort_by(|a, b| a.location.path().cmp(b.location.path()));
        let mut members: Vec<_> = all.iter().collect();
        choice::drop_companions(&mut members, |member| member.location.path());

        let is_named = |member: &InputFile| around.layer.is_some_and(|layer| choice::is_named(layer, &name(member)));
        let is_shapefile = |member: &InputFile| name(member).to_lowercase().ends_with(".shp");
        let is_table = |member: &InputFile| choice::kind_of(&member.location.name()) == NameKind::Table;
        let is_other = |member: &InputFile| choice::kind_of(&member.location.name()) == NameKind::Other;
        let is_alone = |_: &InputFile| members.len() == 1;
        let tests: [&dyn Fn(&InputFile) -> bool; 5] = [&is_named, &is_shapefile, &is_table, &is_other, &is_alone];
        let is_wanted = tests.into_iter().find(|test| members.iter().any(|member| test(member)));
        let (wanted, others): (Vec<&InputFile>, _) =
            members.iter().partition(|member| is_wanted.is_some_and(|test| test(member)));
        let layer = around.layer.filter(|_| !wanted.iter().any(|member| is_named(member)));
        if wanted.is_empty() || (layer.is_some() && wanted.len() > 1) {
            let problem = layer
                .map_or("it holds no file of points".into(), |layer| format!("it has no member {}", quoted(layer)));
            let remedy =
                format!("choose with ‹input_layer› from {}", listed(members.iter().map(|member| name(member))));
            return Err(ErrorKind::NotFound.in_file(location, problem, remedy));
        }
        let mut probed = Probed::default();
        if around.layer == layer {
            probed.passed_over.extend(others.iter().map(|member| member.location.clone()));
        }
        let with_choice = |mut error: Error| {
            if let (Error::Input { remedy, .. }, 2..) = (&mut error, wanted.len()) {
                *remedy += "; or choose among the archive's members with ‹input_layer›";
            }
            error
        };
        let inside = Surroundings { siblings: &all, depth: around.depth + 1, layer };
        for member in &wanted {
            probed.extend(self.probe(member, inside).map_err(with_choice)?);
        }
        // A KMZ's doc.kml may only link to the others.
        if probed.empty.iter().any(|member| member.name() == "doc.kml") && !probed.files.is_empty() {
            probed.empty.clear();
        }
        Ok(probed)
    }

    /// The sheets that `layer` names, or else the one that has a position.
    fn workbook(&self, file: &InputFile, layer: Option<&str>) -> Result<Probed> {
        let names = std::cell::RefCell::new(Vec::new());
        let is_wanted = |name: &str, is_visible: bool| {
            names.borrow_mut().push(quoted(name));
            layer.map_or(is_visible, |layer| choice::is_named(layer, name))
        };
        let sheets = workbook::sheets(file, is_wanted, self.runtime)?;
        let as_saved = ReadOptions {
            delimiter: Some(b','),
            quote: Some(b'"'),
            no_quote: false,
            escape: None,
            encoding: None,
            ..self.options.clone()
        };
        let mut files = Vec::new();
        let mut failures = Vec::new();
        let mut with_points = Vec::new();
        // A sheet that does not fit the options may have points all the same.
        let unaided = &ReadOptions { delimiter: Some(b','), quote: Some(b'"'), ..ReadOptions::default() };
        let shows_no_points = |sheet: &InputFile| {
            Ok::<_, Error>(
                self.text(sheet, sheet.stream(0)?, &[], true, unaided)
                    .is_err_and(|error| hints::shows_no_points(&error)),
            )
        };
        for sheet in &sheets {
            match self.text(sheet, sheet.stream(0)?, &[], true, &as_saved) {
                Ok(None) => continue,
                Ok(Some(probed)) => files.push(probed),
                Err(error) if layer.is_some() || error.may_pass() => return Err(error),
                Err(error) if shows_no_points(sheet)? => {
                    failures.push(error);
                    continue;
                }
                Err(error) => failures.insert(0, error),
            }
            with_points.push(quoted(&sheet.location.name()));
        }
        let problem = match (layer, with_points.len(), files.first_mut()) {
            (Some(layer), ..) if sheets.is_empty() => format!("it has no sheet {}", quoted(layer)),
            (None, 2.., _) => format!("several of its sheets have points: {}", listed(with_points)),
            (.., None) => return failures.into_iter().next().map_or(Ok(Probed::of(None, &file.location)), Err),
            (.., Some(first)) => {
                let is_one_of_several = layer.is_none() && names.borrow().len() > 1;
                first.notes.extend(is_one_of_several.then(|| format!("reading only the sheet {}", with_points[0])));
                return Ok(Probed { files, ..Probed::default() });
            }
        };
        let remedy =
            format!("choose with ‹input_layer› from {}, or take all with ‹input_layer=*›", listed(names.take()));
        Err(ErrorKind::NotFound.in_file(&file.location, problem, remedy))
    }

    /// `None` if it has no record. `stream` is its unpacked bytes, which start with `magic`.
    fn text(
        &self,
        file: &InputFile,
        stream: Stream,
        magic: &[u8],
        is_plain: bool,
        options: &ReadOptions,
    ) -> Result<Option<PointFile>> {
        let location = &file.location;
        let encoding =
            options.text_encoding()?.or(declared_encoding(magic)).filter(|&encoding| encoding != encoding_rs::UTF_8);
        let mark = encoding_rs::Encoding::for_bom(magic);
        let is_utf8 = mark.map_or(encoding.is_none(), |(marked, _)| marked == encoding_rs::UTF_8);
        let start = (is_plain && is_utf8).then_some(mark.map_or(0, |(_, length)| length as u64));
        let new = |sampled: Option<FileSample>| {
            sampled.map(|sampled| PointFile::new(file.clone(), sampled, options, &self.patterns)).transpose()
        };
        let mut stream = text::decoded(stream, encoding);
        let mut wanted = HEAD_BYTES;
        loop {
            let head;
            (head, stream) = text::peek(stream, wanted).map_err(text::read_failed(location))?;
            let is_all = head.len() < wanted;
            let xml = FeatureFormat::of_xml(&head);
            let most = if xml.is_some() { MAX_FIRST_FEATURE_BYTES } else { MAX_RECORD_BYTES };
            let is_last = is_all || wanted > most;
            wanted = (4 * wanted).min(most + HEAD_BYTES);
            let lines = if xml.is_some() { 0 } else { options.skip_lines };
            let body = after_lines(&head, lines);
            let is_json = json::starts_as_json(body);
            let probed = match xml {
                Some(format) => sample_features(format, file, Some(body), options).and_then(new),
                None if !is_last && !is_enough(body) => continue,
                None if is_json => self.json(body, is_last, location, &new),
                None => sample_csv(body, is_all, options, location).and_then(new),
            };
            // Only a line of text is known to be whole once the next has begun.
            let may_be_cut_off = is_json || FeatureFormat::of_xml(&head).is_some();
            if is_last || !may_be_cut_off || matches!(probed, Ok(Some(_))) {
                let with_limit = |mut error: Error| {
                    if let Error::Input { kind: ErrorKind::Malformed, remedy, .. } = &mut error
                        && may_be_cut_off
                        && !is_all
                    {
                        *remedy += &format!("; or else its first record is past the limit of {}", size(most as u64));
                    }
                    error
                };
                let skipped_bytes = head.len() - body.len();
                let pipe = file.bytes.is_none().then(|| Some(stream).into());
                let text = TextAccess { encoding, start, skipped_bytes, skipped_lines: lines as u64, pipe };
                return probed
                    .map(|file| file.map(|file| PointFile { text, ..file }))
                    .map_err(|error| with_limit(error.lines_later(lines as u64)));
            }
        }
    }

    /// Where the values themselves have no position, looks for the rows inside them.
    fn json(
        &self,
        head: &[u8],
        is_last: bool,
        location: &Location,
        new: &dyn Fn(Option<FileSample>) -> Result<Option<PointFile>>,
    ) -> Result<Option<PointFile>> {
        let sampled = sample_json(head, RowsAt::Top, self.options, location);
        let rows = sampled.as_ref().map_or(0, |sampled| sampled.as_ref().map_or(0, |sampled| sampled.sample.rows));
        match sampled.and_then(new) {
            Err(error) if (rows > 0 || is_last) && head.trim_ascii_start().starts_with(b"{") => {
                match sample_json(head, RowsAt::Within(self.options.input_layer.as_deref()), self.options, location) {
                    Ok(Some(within)) => new(Some(within)).map_err(|inner| if rows > 1 { error } else { inner }),
                    Err(inner) if rows <= 1 && inner.kind() == ErrorKind::Conflict => Err(inner),
                    _ => Err(error),
                }
            }
            outcome => outcome,
        }
    }
}
