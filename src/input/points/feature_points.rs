//! The features of GIS formats as rows of points.

use std::io::Read;
use std::sync::Arc;

use arrow_array::BinaryArray;

use super::ReadOptions;
use super::raw::{RawBatch, RawColumn};
use crate::arrays::free_name;
use crate::error::Result;
use crate::input::features::shapefile::Shapefile;
use crate::input::features::{FeatureSink, FeatureTable, flatgeobuf, geopackage, gpx, kml};
use crate::input::file::InputFile;
use crate::input::shape::Shape;

pub enum FeatureFormat {
    Gpx,
    Kml,
    FlatGeobuf,
    /// With the layer, if the user has named it.
    GeoPackage(Option<String>),
    /// With the files that go with it, by their extensions.
    Shapefile(Vec<(&'static str, InputFile)>),
}

impl FeatureFormat {
    pub fn of_xml(head: &[u8]) -> Option<Self> {
        let has = |tag: &str| memchr::memmem::find(head, tag.as_bytes()).is_some();
        match head.trim_ascii_start() {
            [b'<', ..] if has("<gpx") => Some(Self::Gpx),
            [b'<', ..] if has("<kml") || has(":kml") || has("<Placemark") => Some(Self::Kml),
            _ => None,
        }
    }

    /// Hands on batches of that many rows, each with the CRS of its last column, if that is a geometry.
    /// `text` is asked for only if the format is text.
    pub fn read<R: Read>(
        &self,
        file: &InputFile,
        text: impl FnOnce() -> Result<R>,
        options: &ReadOptions,
        rows: usize,
        mut each: impl FnMut(RawBatch, &Option<String>) -> Result<()>,
    ) -> Result<()> {
        let location = &file.location;
        let mut drain = |table: &mut FeatureTable| each(self.batch(table)?, &table.crs);
        let mut sink = FeatureSink::of_points(rows, &mut drain);
        match self {
            Self::Gpx => gpx::read(text()?, location, &mut sink),
            Self::Kml => kml::read(text()?, location, &mut sink),
            Self::FlatGeobuf => flatgeobuf::read(&file.reader()?, &mut sink),
            Self::GeoPackage(layer) => geopackage::read(file.place().path(), location, layer.as_deref(), &mut sink),
            Self::Shapefile(companions) => {
                let member = |extension: &str| {
                    let companion = companions.iter().find(|(own, _)| *own == extension).map(|(_, file)| file);
                    companion.or((extension == "shp").then_some(file)).map(InputFile::reader).transpose()
                };
                Shapefile::open(member, location, options.text_encoding()?)?.read(&mut sink)
            }
        }?;
        let mut rest = sink.table;
        drain(&mut rest)
    }

    pub fn has_geometry(&self) -> bool {
        !matches!(self, Self::Gpx)
    }

    fn batch(&self, table: &mut FeatureTable) -> Result<RawBatch> {
        let rows = table.cells.rows();
        let mut cells = table.cells.drain();
        if let Self::Kml = self {
            kml::settle_names(cells.iter_mut().map(|(name, ..)| name).collect());
        }
        let mut columns: Vec<_> =
            cells.into_iter().map(|(name, cells, evidence)| RawColumn::text(&name, cells, evidence)).collect();
        if self.has_geometry() {
            let name = free_name("geometry", "point_", columns.iter().map(|column| column.field.name()));
            let points =
                std::mem::take(&mut table.shapes).iter().map(Shape::to_point_wkb).collect::<Result<BinaryArray>>()?;
            columns.push(RawColumn::typed(&name, Arc::new(points)));
        }
        Ok(RawBatch { columns, rows })
    }
}
