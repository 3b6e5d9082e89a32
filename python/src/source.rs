//! What a caller gives as points or polygons: paths, or anything with an Arrow stream.

use std::path::PathBuf;
use std::sync::Arc;

use pointsieve::TempTable;
use pyo3::prelude::*;

use crate::job::Job;
use crate::stream::arrow_stream;

pub struct Source {
    pub files: Vec<PathBuf>,
    pub is_copy: bool,
}

impl Source {
    pub fn points(given: &Bound<PyAny>, job: &mut Job) -> PyResult<Self> {
        Self::new(given, true, "the table of points", job)
    }

    /// `name` is what messages call it if it is a table.
    pub fn one_file(given: &Bound<PyAny>, name: &'static str, job: &mut Job) -> PyResult<PathBuf> {
        Ok(Self::new(given, false, name, job)?.files.remove(0))
    }

    fn new(given: &Bound<PyAny>, may_split: bool, name: &'static str, job: &mut Job) -> PyResult<Self> {
        if !given.hasattr("__arrow_c_stream__")? {
            return Ok(Self {
                files: if may_split { given.extract()? } else { vec![given.extract()?] },
                is_copy: false,
            });
        }
        let reader = arrow_stream(given, name)?;
        let copy = Arc::new(job.run(given.py(), || TempTable::new(reader, may_split, &job.runtime))?);
        job.copies.push((copy.clone(), name));
        Ok(Self { files: copy.files().to_vec(), is_copy: true })
    }
}
