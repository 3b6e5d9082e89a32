//! Takes values out of a call's keyword arguments. `None` stands for the default.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDelta, PyDict, PyString};

use crate::errors::UsageError;

pub struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    pub fn new(given: &Bound<'py, PyDict>) -> PyResult<Self> {
        given.copy().map(Self)
    }

    pub fn object(&self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(Some(self.0.call_method1("pop", (name, self.0.py().None()))?).filter(|value| !value.is_none()))
    }

    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let extract = |value: Bound<'py, PyAny>| {
            value.extract::<T>().map_err(|error| PyTypeError::new_err(format!("{name}: {}", error.into())))
        };
        self.object(name)?.map(extract).transpose()
    }

    pub fn set<T: FromPyObjectOwned<'py>>(&self, name: &str, field: &mut T) -> PyResult<()> {
        self.take(name).map(|value| value.into_iter().for_each(|value| *field = value))
    }

    /// One value or several, each as its text.
    pub fn texts(&self, name: &str) -> PyResult<Option<Vec<String>>> {
        let texts = |value: Bound<'py, PyAny>| match value.try_iter() {
            Ok(items) if !value.is_instance_of::<PyString>() => items.map(|item| item?.str()?.extract()).collect(),
            _ => Ok(vec![value.str()?.extract()?]),
        };
        self.object(name)?.map(texts).transpose()
    }

    /// A value that is written as on the command line.
    pub fn parsed_by<T, E: Display>(&self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> PyResult<Option<T>> {
        let parsed = |value: Bound<'py, PyAny>| {
            parse(&value.str()?.to_cow()?).map_err(|error| UsageError::new_err(format!("{name}={value:?}: {error}")))
        };
        self.object(name)?.map(parsed).transpose()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> PyResult<Option<T>> {
        self.parsed_by(name, str::parse)
    }

    /// A `timedelta`, or a text such as `30m`.
    pub fn duration(&self, name: &str) -> PyResult<Option<Duration>> {
        match self.0.get_item(name)?.is_some_and(|value| value.is_instance_of::<PyDelta>()) {
            true => self.take(name),
            false => self.parsed_by(name, pointsieve::cli::parse_age),
        }
    }

    pub fn finish(self) -> PyResult<()> {
        let unknown = |name| Err(PyTypeError::new_err(format!("unexpected keyword argument {name:?}")));
        self.0.keys().iter().next().map_or(Ok(()), unknown)
    }
}
