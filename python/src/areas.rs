//! The native side of `Areas`.

use pointsieve::Region;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::job::Job;
use crate::keywords::Keywords;
use crate::options::{self, bbox, usage};
use crate::source::Source;
use crate::stream::Stream;

#[pyclass(frozen)]
pub struct Areas(pub pointsieve::Areas);

#[pymethods]
impl Areas {
    #[new]
    fn new(polygons: &Bound<PyAny>, options: &Bound<PyDict>) -> PyResult<Self> {
        let keywords = Keywords::new(options)?;
        let mut job = Job::new(&keywords)?;
        let region = Region::Polygons(options::polygons(
            Source::one_file(polygons, "the table of polygons", &mut job)?,
            &keywords,
        )?);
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

impl Areas {
    /// Those that a query was given, or else those that its keywords name.
    pub fn of_query(given: Option<&Self>, keywords: &Keywords, job: &Job, py: Python) -> PyResult<pointsieve::Areas> {
        for name in ["id", "only", "polygons_where", "polygon_columns", "layer", "polygons_crs", "polygons_geometry"] {
            if keywords.object(name)?.is_some() {
                return Err(usage(format!("{name} needs polygons")));
            }
        }
        let within = keywords.parsed("within")?;
        let region = match (given, bbox(keywords)?, keywords.take("unlocated")? == Some(true)) {
            (Some(areas), None, false) => return Ok(areas.0.clone()),
            (None, Some(bbox), false) => Region::BBox(bbox),
            (None, None, true) => Region::Unlocated,
            (None, None, false) => Region::Everywhere,
            _ => return Err(usage("give only one of polygons, bbox and unlocated=True")),
        };
        job.run_briefly(py, || pointsieve::Areas::new(&region, within, &job.runtime))
    }
}
