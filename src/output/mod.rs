//! Batches in, bytes out. Pieces are encoded on the threads that made them, and only strung together on one.

mod arrow;
mod csv;
mod destination;
mod file_names;
mod geojson;
#[cfg(feature = "gis")]
mod geopackage;
mod options;
mod parquet;
mod printable;
mod sink;
mod split;
#[cfg(feature = "sheets")]
mod xlsx;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

pub use arrow::Arrow;
pub use options::{Format, WriteOptions};
pub use parquet::Parquet;
pub use printable::cells;
pub use sink::Sink;
pub use split::{Folder, write_by_area};

use crate::arrays::Producer;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::storage::Location;
use destination::Destination;

/// A format's two halves: encoding a piece on any thread, and stringing pieces into a file.
pub trait Encoder: Sync {
    type Piece: Send;
    type File;

    fn encode(&self, batches: &[RecordBatch]) -> Result<Self::Piece>;
    fn begin(&self, destination: Destination) -> Result<Self::File>;
    fn append(&self, file: &mut Self::File, piece: Self::Piece) -> Result<()>;
    fn end(&self, file: Self::File) -> Result<Destination>;
}

/// It is opened before the work, so that a place that cannot be written to is found at once.
pub enum Output {
    File(Destination),
    /// Its batches must come area by area, with the area's number as one more column.
    Folder(Folder),
}

/// What has to be known of a table before its first row.
pub struct Heading {
    pub schema: Schema,
    /// Its columns of coordinates.
    pub position: [String; 2],
    /// Whether CSV is to name the columns.
    pub is_named: bool,
}

impl Output {
    /// With no location, standard output.
    pub fn file(location: Option<&Location>) -> Result<Self> {
        Destination::open(location).map(Self::File)
    }

    fn write<I: Producer>(
        self,
        heading: Heading,
        input: &I,
        options: &WriteOptions,
        runtime: &Runtime,
    ) -> Result<I::Summary> {
        let Heading { schema, position, is_named } = heading;
        let extension = options.extension();
        let geometry = options.has_geometry()?;
        let format = options.check()?;
        let output = match (self, options.compression(), format) {
            (Self::File(file), Some(compression), Format::Csv | Format::GeoJson) => {
                Self::File(file.compressed(&compression)?)
            }
            (output, ..) => output,
        };
        match format {
            Format::Csv => {
                let delimiter = if extension.as_deref() == Some("tsv") { b'\t' } else { b',' };
                output.encode(
                    &csv::Csv::new(
                        is_named.then_some(&schema),
                        delimiter,
                        options.spreadsheet,
                        runtime.observer.clone(),
                    ),
                    input,
                )
            }
            Format::Parquet => {
                output.encode(&Parquet::new(schema, position.each_ref().map(String::as_str), geometry, runtime)?, input)
            }
            Format::Arrow => {
                let is_stream = options.file().is_none() || extension.as_deref() == Some("arrows");
                output.encode(&Arrow::new(&schema, geometry, is_stream), input)
            }
            Format::GeoJson => output.encode(&geojson::GeoJson::new(schema), input),
            #[cfg(feature = "gis")]
            Format::GeoPackage => {
                let stem = options.file().and_then(std::path::Path::file_stem).unwrap_or_default().to_string_lossy();
                output.encode(&geopackage::GeoPackage::new(&schema, &stem, runtime)?, input)
            }
            #[cfg(feature = "sheets")]
            Format::Xlsx => output.encode(&xlsx::Xlsx::new(schema, runtime)?, input),
            #[cfg(not(all(feature = "gis", feature = "sheets")))]
            _ => Err(crate::error::Error::usage(
                "a GeoPackage needs the cargo feature \"gis\", and a workbook \"sheets\"",
            )),
        }
    }

    pub fn encode<I: Producer>(self, encoder: &impl Encoder, input: &I) -> Result<I::Summary> {
        let mut file = match self {
            Self::File(destination) => encoder.begin(destination)?,
            Self::Folder(folder) => return folder.write(encoder, input),
        };
        let summary =
            input.produce(&|batches| encoder.encode(&batches), &mut |piece| encoder.append(&mut file, piece))?;
        encoder.end(file)?.finish().map(|()| summary)
    }
}
