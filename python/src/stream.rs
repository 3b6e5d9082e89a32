//! Arrow streams, as they cross to and from Python.

use std::sync::{Mutex, PoisonError};

use arrow_array::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::InputError;

const STREAM: &std::ffi::CStr = c"arrow_array_stream";

/// Batches that can be taken once.
#[pyclass(frozen)]
pub struct Stream(Mutex<Option<FFI_ArrowArrayStream>>);

impl Stream {
    pub fn of(
        batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
        schema: SchemaRef,
    ) -> Self {
        // Buffers cross over with no types of their own, and a file that is read again may have changed.
        let promised = schema.clone();
        let batches = batches.map(move |batch| match batch? {
            batch if batch.schema_ref().fields() == promised.fields() => Ok(batch),
            _ => Err(ArrowError::SchemaError("an input has changed since this result was made; ask again".into())),
        });
        Self(Mutex::new(Some(FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema))))))
    }
}

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own schema.
        let _ = requested_schema;
        let stream = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        PyCapsule::new_with_value(py, stream.unwrap_or_else(FFI_ArrowArrayStream::empty), STREAM)
    }
}

pub fn arrow_stream(given: &Bound<PyAny>, name: &str) -> PyResult<ArrowArrayStreamReader> {
    let capsule = given.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?.cast().as_ptr();
    // SAFETY: by the Arrow PyCapsule interface, a capsule of that name holds a stream, which may be moved out.
    let reader = unsafe { ArrowArrayStreamReader::from_raw(stream) };
    reader.map_err(|error| InputError::new_err(format!("{name} cannot be read: {error}")))
}
