//! The native side of a `Store`.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pointsieve::{Result, Runtime, Store};
use pyo3::prelude::*;

/// The version that was last seen, with what has been read of its index.
#[pyclass(frozen)]
pub struct OpenStore {
    path: PathBuf,
    last: Mutex<Option<Store>>,
}

#[pymethods]
impl OpenStore {
    #[new]
    fn new(path: PathBuf) -> Self {
        Self { path, last: Mutex::default() }
    }
}

impl OpenStore {
    pub fn latest(&self, runtime: &Runtime) -> Result<Store> {
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let known = last().clone();
        let store = known.map_or_else(|| Store::open(&self.path, runtime), |known| known.reopen(runtime))?;
        Ok(last().insert(store).clone())
    }
}
