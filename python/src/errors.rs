//! The engine's errors as the package's exceptions.

use pointsieve::Error;
use pyo3::PyErr;
use pyo3::exceptions::PyKeyboardInterrupt;

pyo3::import_exception!(pointsieve._errors, InputError);
pyo3::import_exception!(pointsieve._errors, PointsieveError);
pyo3::import_exception!(pointsieve._errors, StorageError);
pyo3::import_exception!(pointsieve._errors, StoreError);
pyo3::import_exception!(pointsieve._errors, UsageError);

pub fn exception(error: Error, message: String) -> PyErr {
    match error {
        Error::Usage(_) => UsageError::new_err(message),
        Error::Input { .. } => InputError::new_err(message),
        Error::Store { .. } => StoreError::new_err(message),
        Error::Io { .. } => StorageError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Cluster(cause) => cause.downcast().map_or_else(|_| PointsieveError::new_err(message), |raised| *raised),
        _ => PointsieveError::new_err(message),
    }
}
