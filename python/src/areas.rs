//! The native side of `Areas`.

use pointsieve::Region;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::answer::Stream;
use crate::job::Job;
use crate::keywords::Keywords;
use crate::options;
use crate::source::Source;

#[pyclass(frozen)]
pub struct Areas(pub pointsieve::Areas);

#[pymethods]
impl Areas {
    #[new]
    fn new(polygons: &Bound<PyAny>, options: &Bound<PyDict>) -> PyResult<Self> {
        let keywords = Keywords::new(options)?;
        let mut job = Job::new(&keywords)?;
        let region = Region::Polygons(options::polygons(Source::polygons(polygons, &mut job)?, &keywords)?);
        let within = keywords.parsed("within")?;
        keywords.finish()?;
        job.run(options.py(), || pointsieve::Areas::new(&region, within, &job.runtime)).map(Self)
    }

    fn names(&self) -> Vec<String> {
        self.0.columns()
    }

    fn ids(&self) -> Vec<String> {
        self.0.ids()
    }

    fn only(&self, options: &Bound<PyDict>) -> PyResult<Self> {
        let keywords = Keywords::new(options)?;
        let job = Job::new(&keywords)?;
        let ids = keywords.texts("only")?.unwrap_or_default();
        job.run_briefly(options.py(), || self.0.only(&ids, &job.runtime)).map(Self)
    }

    fn table(&self, py: Python) -> PyResult<Stream> {
        let batch = py.detach(|| self.0.to_batch()).map_err(|error| {
            let message = error.to_string();
            crate::errors::exception(error, message)
        })?;
        Ok(Stream::of([Ok(batch.clone())].into_iter(), batch.schema()))
    }
}
