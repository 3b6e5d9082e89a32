//! Writes the nearest neighbours of a file's points.

use std::path::Path;

use super::{Content, Encoder, Format, Target, WriteOptions};
use crate::error::{Error, Result};
use crate::query::nearest::{Columns, Nearest, NearestOptions, NearestSummary};
use crate::runtime::Runtime;
use crate::storage::Location;
use crate::store::Store;

/// For each point of the files in `from`, finds the nearest points of a store, and writes a row for each:
/// the file's columns, the store's (with `nearest_` before a name that is taken), `rank` and `distance_m`.
///
/// Rows come in the files' order. A point that finds nothing keeps its row, with nulls.
pub fn nearest(
    store: impl AsRef<Path>,
    from: &[impl AsRef<Path>],
    options: &NearestOptions,
    output: &WriteOptions,
    runtime: &Runtime,
) -> Result<NearestSummary> {
    output.check_for_nearest()?;
    write(&Nearest::new(Store::open(store, runtime)?, from, options, runtime)?, output, runtime)
}

pub fn write(search: &Nearest, output: &WriteOptions, runtime: &Runtime) -> Result<NearestSummary> {
    let format = output.check_for_nearest()?;
    let location = output.file().map(|path| Location::new(path, runtime)).transpose()?;
    location.iter().try_for_each(|location| search.refuse_to_replace(location))?;
    let target = Target::open(location.as_ref())?;
    let columns = search.columns(output.has_geometry(format))?;
    output.encode(format, columns.schema(), search.position_names(), true, Neighbours { search, columns, target })
}

impl WriteOptions {
    pub(crate) fn check_for_nearest(&self) -> Result<Format> {
        match self.split {
            true => Err(Error::usage("--split writes a file for each id, and nearest has no ids")),
            false => self.check_format(),
        }
    }
}

struct Neighbours<'a> {
    search: &'a Nearest<'a>,
    columns: Columns,
    target: Target,
}

impl Content for Neighbours<'_> {
    type Summary = NearestSummary;

    fn write<E: Encoder>(self, encoder: &E) -> Result<NearestSummary> {
        let mut file = encoder.begin(self.target)?;
        let summary = self.search.run(
            &self.columns,
            |batches| encoder.encode(batches),
            |piece| encoder.append(&mut file, piece),
        )?;
        encoder.end(file)?.finish()?;
        Ok(summary)
    }
}
