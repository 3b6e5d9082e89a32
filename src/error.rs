//! What can go wrong, told so that the user can put it right.

use std::fmt::{self, Display};
use std::io;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the file, the place in it and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other or make no sense, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// A user's file cannot be read as asked.
    #[error("{file}{}: {problem}; {remedy}", place.map(|place| format!(", {place}")).unwrap_or_default())]
    #[non_exhaustive]
    Input {
        /// The file, as the user named it.
        file: String,
        /// Where in the file, if the fault has one place.
        place: Option<Place>,
        /// What is wrong.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
    /// A store is missing, damaged, too new, or in the way.
    #[error("{location}: {problem}; {remedy}")]
    #[non_exhaustive]
    Store {
        /// The store, or the file in it.
        location: String,
        /// What is wrong.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
    /// The disk or object store refused.
    #[error("cannot {action} {location}: {source}{}", io_remedy(source))]
    #[non_exhaustive]
    Io {
        /// What was being done, as a verb.
        action: &'static str,
        /// The file or folder.
        location: String,
        /// The system's own error.
        source: io::Error,
    },
    /// Rows that were read could not be converted or encoded.
    #[error("cannot process the rows: {0}")]
    Encoding(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A task that was sent to another machine failed there.
    #[error("{0}")]
    Cluster(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// Whoever was taking the results has stopped, as `head` does on a pipe.
    #[error("the reader of the results has stopped")]
    Closed,
    /// The job's [`Interrupt`](crate::Interrupt) was raised, as it is by Ctrl-C.
    #[error("interrupted")]
    Interrupted,
}

/// A place in a user's file. All are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Place {
    /// A line of a text file.
    Line(u64),
    /// A feature of a polygon file.
    Feature(u64),
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Feature(number) => write!(f, "feature {number}"),
        }
    }
}

impl Error {
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub(crate) fn input(file: impl Display, problem: impl Display, remedy: impl Display) -> Self {
        Self::Input { file: file.to_string(), place: None, problem: problem.to_string(), remedy: remedy.to_string() }
    }

    pub(crate) fn store(location: impl Display, problem: impl Display, remedy: impl Display) -> Self {
        Self::Store { location: location.to_string(), problem: problem.to_string(), remedy: remedy.to_string() }
    }

    /// Keeps an `Error` that had to travel through `Read` or `Write` as it was.
    pub(crate) fn io(action: &'static str, location: impl Display, source: io::Error) -> Self {
        match source.downcast::<Self>() {
            Ok(error) => error,
            Err(source) => Self::Io { action, location: location.to_string(), source },
        }
    }

    /// Whether the same job might succeed if it were run again.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Io { .. } | Self::Interrupted | Self::Cluster(_))
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }

    pub(crate) fn at(mut self, here: Place) -> Self {
        if let Self::Input { place, .. } = &mut self {
            *place = Some(here);
        }
        self
    }

    /// Finds one of our own errors inside a library's, where a reader or writer of ours put it.
    pub(crate) fn unwrap_or(error: BoxedError, other: impl FnOnce(BoxedError) -> Self) -> Self {
        use arrow_schema::ArrowError;
        use parquet::errors::ParquetError;
        let error = match error.downcast::<Self>() {
            Ok(ours) => return *ours,
            Err(error) => error,
        };
        let error = match error.downcast::<ParquetError>().map(|error| *error) {
            Ok(ParquetError::External(inner)) => return Self::unwrap_or(inner, other),
            Ok(error) => error.into(),
            Err(error) => error,
        };
        let error = match error.downcast::<ArrowError>().map(|error| *error) {
            Ok(ArrowError::IoError(_, inner)) => return Self::unwrap_or(inner.into(), other),
            Ok(error) => error.into(),
            Err(error) => error,
        };
        match error.downcast::<io::Error>() {
            Ok(error) => error.downcast::<Self>().unwrap_or_else(|error| other(error.into())),
            Err(error) => other(error),
        }
    }
}

pub(crate) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Turns a library's error into ours without making that library's types part of our interface.
pub(crate) trait OrEncoding<T> {
    fn encoding(self) -> Result<T>;
}

impl<T, E: Into<BoxedError>> OrEncoding<T> for Result<T, E> {
    fn encoding(self) -> Result<T> {
        self.map_err(|error| Error::unwrap_or(error.into(), Error::Encoding))
    }
}

fn io_remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::NotFound => "; check the path",
        // An object store's error brings its own.
        _ if error.get_ref().is_some() => "",
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => "; check its permissions",
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "; free some space, or point --temp-dir or -o at a larger disk"
        }
        _ => "",
    }
}
