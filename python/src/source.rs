//! What a caller gives as points or polygons: paths, or anything with an Arrow stream.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::ArrowArrayStreamReader;
use pointsieve::TempTable;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::answer::STREAM;
use crate::errors::InputError;
use crate::job::Job;

pub struct Source {
    pub files: Vec<PathBuf>,
    pub is_copy: bool,
}

impl Source {
    pub fn points(given: &Bound<PyAny>, job: &mut Job) -> PyResult<Self> {
        Self::new(given, true, "the table of points", job)
    }

    pub fn polygons(given: &Bound<PyAny>, job: &mut Job) -> PyResult<PathBuf> {
        Ok(Self::new(given, false, "the table of polygons", job)?.files.remove(0))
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

pub fn arrow_stream(given: &Bound<PyAny>, name: &str) -> PyResult<ArrowArrayStreamReader> {
    let capsule = given.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
    // SAFETY: by the Arrow PyCapsule interface, a capsule of that name holds a stream, which may be moved out.
    let reader = unsafe { ArrowArrayStreamReader::from_raw(stream) };
    reader.map_err(|error| InputError::new_err(format!("{name} cannot be read: {error}")))
}
