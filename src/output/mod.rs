//! Writes a query's rows or counts. Pieces are encoded on the threads that found them, and only
//! strung together on one.

mod arrow;
mod batches;
mod csv;
mod geojson;
pub mod map;
mod nearest;
mod parquet;
mod split;
mod target;
mod tiles;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use crate::error::{Error, Result};
use crate::query::{Query, QuerySummary, Rows};
use crate::storage::Location;
pub use batches::Sink;
pub use nearest::{nearest, write as write_nearest};
use target::Target;
pub use target::stdout_failed;
pub use tiles::{TilesOptions, TilesSummary, tiles};

/// A format for results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// With a header line.
    Csv,
    /// GeoParquet, unless the geometry is left out.
    Parquet,
    /// Arrow IPC: a file, or a stream on standard output or for a name that ends in `.arrows`.
    Arrow,
    /// A feature collection.
    GeoJson,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "csv" | "tsv" | "txt" => Ok(Self::Csv),
            "parquet" | "geoparquet" | "pq" | "parq" => Ok(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Ok(Self::Arrow),
            "geojson" | "json" => Ok(Self::GeoJson),
            _ => Err(Error::usage("the formats are csv, parquet, arrow and geojson")),
        }
    }
}

/// Where a result goes, and in what form.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The file, which appears only when it is whole. Default: standard output.
    pub path: Option<PathBuf>,
    /// Default: by the file's extension; CSV on standard output; Parquet when splitting.
    pub format: Option<Format>,
    /// Add no geometry column to Parquet or Arrow.
    pub no_geometry: bool,
    /// Make `path` a folder, with a file for each id.
    pub split: bool,
    /// Write CSV for Excel: with a byte order mark, and no text that it would run as a formula.
    pub spreadsheet: bool,
}

impl WriteOptions {
    pub(crate) fn file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn extension(&self) -> Option<String> {
        self.file().filter(|_| !self.split)?.extension().map(|extension| extension.to_string_lossy().to_lowercase())
    }

    /// The format, if the other options suit it.
    fn check_format(&self) -> Result<Format> {
        let format = match (self.format, self.extension()) {
            (Some(format), _) => format,
            (None, None) if self.split && !self.spreadsheet => Format::Parquet,
            (None, None) => Format::Csv,
            (None, Some(extension)) => extension.parse().map_err(|_| {
                Error::usage(format!("cannot tell a format from .{extension}; end -o in .csv, .parquet, .arrow or .geojson, or give --format"))
            })?,
        };
        refuse(&[
            (self.spreadsheet && format != Format::Csv, "--spreadsheet is for CSV results"),
            (format == Format::GeoJson && self.no_geometry, "GeoJSON cannot do without its geometry"),
        ])?;
        Ok(format)
    }

    /// The format, if the options make sense for that query.
    pub(crate) fn check(&self, query: &crate::query::QueryOptions) -> Result<Format> {
        let format = self.check_format()?;
        refuse(&[
            (format == Format::GeoJson && query.count, "counts have no geometry, so they cannot be GeoJSON"),
            (self.split && self.file().is_none(), "--split needs a folder, given with -o"),
            (self.split && !query.has_id(), "--split writes a file for each id, so it needs --id"),
            (self.split && query.count, "--split is for rows, and cannot be combined with --count"),
        ])?;
        Ok(format)
    }

    fn has_geometry(&self, format: Format) -> bool {
        format != Format::Csv && !self.no_geometry
    }

    /// Has the content written with the format's encoder. `position` names its columns of coordinates.
    fn encode<C: Content>(
        &self,
        format: Format,
        schema: Schema,
        position: [&str; 2],
        has_header: bool,
        content: C,
    ) -> Result<C::Summary> {
        let extension = self.extension();
        let geometry = self.has_geometry(format);
        match format {
            Format::Csv => {
                let delimiter = if extension.as_deref() == Some("tsv") { b'\t' } else { b',' };
                content.write(&csv::Csv::new(has_header.then_some(&schema), delimiter, self.spreadsheet))
            }
            Format::Parquet => content.write(&parquet::Parquet::new(schema, position, geometry)?),
            Format::Arrow => {
                let is_stream = self.file().is_none() || extension.as_deref() == Some("arrows");
                content.write(&arrow::Arrow::new(&schema, geometry, is_stream))
            }
            Format::GeoJson => content.write(&geojson::GeoJson::new(schema)),
        }
    }
}

fn refuse(wrongs: &[(bool, &str)]) -> Result<()> {
    wrongs.iter().find(|(is_wrong, _)| *is_wrong).map_or(Ok(()), |(_, message)| Err(Error::usage(message)))
}

/// A format's two halves: encoding a piece on any thread, and stringing pieces into a file.
trait Encoder: Sync {
    type Piece: Send;
    type File;

    fn encode(&self, batches: &[RecordBatch]) -> Result<Self::Piece>;
    fn begin(&self, target: Target) -> Result<Self::File>;
    fn append(&self, file: &mut Self::File, piece: Self::Piece) -> Result<()>;
    fn end(&self, file: Self::File) -> Result<Target>;
}

/// What is to be written, and where.
trait Content {
    type Summary;

    fn write<E: Encoder>(self, encoder: &E) -> Result<Self::Summary>;
}

enum Answer<'a> {
    Rows(&'a Query, Rows<'a>),
    Counts(RecordBatch, QuerySummary),
}

impl Query {
    /// Runs the query, and writes its rows or counts.
    pub fn write(&self, options: &WriteOptions) -> Result<QuerySummary> {
        let format = options.check(&self.options)?;
        let location = options.file().map(|path| Location::new(path, &self.runtime)).transpose()?;
        location.iter().try_for_each(|location| self.refuse_to_replace(location))?;
        // Opened first, so that a place that cannot be written to is found before the work is done.
        let destination = match &location {
            Some(folder) if options.split => Destination::Folder(split::Folder::claim(folder, format)?),
            _ => Destination::File(Target::open(location.as_ref())?),
        };

        let answer = match self.options.count {
            true => self.count_table().map(|(table, summary)| Answer::Counts(table, summary))?,
            false => Answer::Rows(self, self.rows(options.has_geometry(format))?),
        };
        let (schema, position) = match &answer {
            Answer::Rows(_, rows) => (Schema::clone(&rows.schema), rows.position_names()),
            Answer::Counts(table, _) => (Schema::clone(table.schema_ref()), [""; 2]),
        };
        let is_one_number = self.options.count && schema.fields().len() == 1;
        options.encode(format, schema, position, !is_one_number, (&answer, destination))
    }
}

enum Destination {
    File(Target),
    Folder(split::Folder),
}

impl Content for (&Answer<'_>, Destination) {
    type Summary = QuerySummary;

    fn write<E: Encoder>(self, encoder: &E) -> Result<QuerySummary> {
        let (answer, destination) = self;
        let mut file = match (destination, answer) {
            (Destination::File(target), _) => encoder.begin(target)?,
            (Destination::Folder(folder), Answer::Rows(query, rows)) => return folder.write(query, rows, encoder),
            (Destination::Folder(_), Answer::Counts(..)) => unreachable!("--split with --count has been refused"),
        };
        let summary = match answer {
            Answer::Rows(_, rows) => {
                rows.run(false, |batches| encoder.encode(batches), |_, piece| encoder.append(&mut file, piece))?
            }
            Answer::Counts(table, summary) => {
                if table.num_rows() > 0 {
                    encoder.append(&mut file, encoder.encode(std::slice::from_ref(table))?)?;
                }
                summary.clone()
            }
        };
        encoder.end(file)?.finish()?;
        Ok(summary)
    }
}
