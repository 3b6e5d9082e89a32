//! Where any result goes: to a file or a folder, or to the caller as batches.

use arrow_array::RecordBatch;

use super::{Arrow, Encoder, Folder, Heading, Output, WriteOptions};
use crate::areas::Areas;
use crate::arrays::Producer;
use crate::error::Result;
use crate::parallel::Emit;
use crate::runtime::Runtime;
use crate::storage::Location;

pub enum Sink<'a> {
    Written(Box<Output>, &'a WriteOptions),
    Batches { emit: Emit<'a, RecordBatch>, geometry: bool },
}

impl<'a> Sink<'a> {
    /// `check` refuses a place where writing would destroy what is being read. A split is by the `areas`.
    pub fn open(
        options: &'a WriteOptions,
        check: impl Fn(&Location) -> Result<()>,
        areas: Option<&Areas>,
        runtime: &Runtime,
    ) -> Result<Self> {
        let format = options.check()?;
        let location = options.file().map(|path| Location::new(path, runtime)).transpose()?;
        location.iter().try_for_each(check)?;
        let output = match location.as_ref().zip(areas).filter(|_| options.split) {
            Some((folder, areas)) => Output::Folder(Folder::claim(folder, format, areas)?),
            None => Output::file(location.as_ref())?,
        };
        Ok(Self::Written(output.into(), options))
    }

    pub fn has_geometry(&self) -> Result<bool> {
        match self {
            Self::Written(_, options) => options.has_geometry(),
            Self::Batches { geometry, .. } => Ok(*geometry),
        }
    }

    /// Whether any outlines are to be WKT.
    pub fn has_only_text(&self) -> bool {
        matches!(self, Self::Written(_, options) if options.check().is_ok_and(|format| !format.has_geometry()))
    }

    pub fn is_split(&self) -> bool {
        matches!(self, Self::Written(_, options) if options.split)
    }

    pub fn take<I: Producer>(self, heading: Heading, rows: &I, runtime: &Runtime) -> Result<I::Summary> {
        match self {
            Self::Written(output, options) => output.write(heading, rows, options, runtime),
            Self::Batches { emit, geometry } => {
                let encoder = Arrow::new(&heading.schema, geometry, true);
                rows.produce(&|batches: Vec<RecordBatch>| encoder.encode(&batches), emit)
            }
        }
    }
}
