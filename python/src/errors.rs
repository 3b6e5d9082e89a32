//! The engine's errors as the package's exceptions.

use pointsieve::{Error, Setting};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

pyo3::import_exception!(pointsieve._errors, InputError);
pyo3::import_exception!(pointsieve._errors, PointsieveError);
pyo3::import_exception!(pointsieve._errors, StorageError);
pyo3::import_exception!(pointsieve._errors, StoreError);
pyo3::import_exception!(pointsieve._errors, UsageError);

pub fn exception(error: Error, message: String) -> PyErr {
    let kind = serde_json::to_value(error.kind()).ok().and_then(|kind| Some(kind.as_str()?.to_owned()));
    let keywords: Vec<_> = error.settings().into_iter().map(keyword).collect();
    let exception = match error {
        Error::Usage(_) => UsageError::new_err(message),
        Error::Input { .. } => InputError::new_err(message),
        Error::Store { .. } => StoreError::new_err(message),
        Error::Io { .. } => StorageError::new_err(message),
        Error::Interrupted => return PyKeyboardInterrupt::new_err(()),
        Error::Cluster(cause) if cause.is::<PyErr>() => return *cause.downcast().expect("it is one"),
        _ => PointsieveError::new_err(message),
    };
    let described = Python::attach(|py| {
        exception.value(py).setattr("kind", kind)?;
        exception.value(py).setattr("settings", keywords)
    });
    described.err().unwrap_or(exception)
}

/// A message of the library's, with its settings spelled as keyword arguments.
pub fn with_keywords(message: &str) -> String {
    Setting::respell(&message.replace("› ‹", "›, ‹"), keyword)
}

fn keyword(Setting { option, value, .. }: Setting) -> String {
    const SWITCHES: [&str; 17] = [
        "doubles",
        "once",
        "standing",
        "clear",
        "no_time",
        "polygon_geometry",
        "wrap_longitudes",
        "drop_duplicates",
        "append",
        "force",
        "overwrite",
        "first",
        "geometry",
        "split",
        "spreadsheet",
        "repair",
        "full",
    ];
    let name = match (option.as_str(), value.as_deref()) {
        ("no_header", _) => return "header=False".into(),
        ("refine", Some("false")) => return "refine=False".into(),
        ("unmatched", Some("Only")) => return "invert=True".into(),
        ("unmatched", Some("Keep")) => return "keep_unmatched=True".into(),
        ("region", Some("Unlocated")) => return "unlocated=True".into(),
        ("no_sign_request", _) => return r#"storage_options={"anon": True}"#.into(),
        ("instance_role", _) => return r#"storage_options={"instance_role": True}"#.into(),
        ("types" | "path_columns", Some(value)) if let Some((column, name)) = value.rsplit_once('=') => {
            return format!("{option}={{{column:?}: {name:?}}}");
        }
        (switch, None) if SWITCHES.contains(&switch) => return format!("{switch}=True"),
        // These are given by position.
        ("output", _) => return "the path".into(),
        ("from", _) => return "points".into(),
        ("count", _) => return "count() or count=True".into(),
        ("aggregates", _) => "agg".into(),
        ("nulls", _) => "null".into(),
        ("while", _) => "while_".into(),
        ("conditions", _) => "where".into(),
        ("polygons.conditions", _) => "polygons_where".into(),
        ("polygons.columns", _) => "polygon_columns".into(),
        _ => option.replace('.', "_"),
    };
    match value {
        Some(number) if number.parse::<f64>().is_ok_and(f64::is_finite) => format!("{name}={number}"),
        Some(text) => format!("{name}={text:?}"),
        None => format!("{name}="),
    }
}
