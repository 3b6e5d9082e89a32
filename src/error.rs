//! What can go wrong, told so that the user can put it right.

use std::fmt::{self, Display};
use std::io;

use crate::setting::Setting;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the file, the place in it and the remedy; [`Error::kind`] and
/// [`Error::settings`] give the cause and the remedy to a program.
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
        /// The cause.
        kind: ErrorKind,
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
        /// The cause.
        kind: ErrorKind,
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
    /// A sum or a product does not fit its integers.
    #[error("{0}")]
    Overflow(String),
    /// A thread has panicked, which is a fault of this crate's.
    #[error("the query crashed")]
    Crashed,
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

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options contradict each other or make no sense.
    InvalidOptions,
    /// There is no such file, folder, layer or store.
    NotFound,
    /// Something is in the way of what is to be written.
    AlreadyExists,
    /// A user's file is not in the format that it should have.
    Malformed,
    /// A text is in another encoding than it was read in.
    TextEncoding,
    /// There is no column of that name.
    UnknownColumn,
    /// No columns were found for the position, or several.
    NoPosition,
    /// Coordinates are out of range or swapped, or their reference system is unknown.
    Coordinates,
    /// A value or a column does not fit a type.
    TypeMismatch,
    /// A change to a store looks like a mistake, and nothing has changed. `force` goes on.
    Doubtful,
    /// A sum or a product does not fit its integers.
    Overflow,
    /// Credentials are missing or refused, or permission is denied.
    Access,
    /// The store's first build has not ended.
    Unfinished,
    /// A file of the store is missing, or is not what its index records.
    Damaged,
    /// A finished segment is in no manifest. A [`verify`](crate::verify) can adopt it.
    LostManifest,
    /// The store is in a format that only a later release reads.
    NewerFormat,
    /// Another writer got in between, or the store does not go with this input or these options.
    Conflict,
    /// The disk or object store failed in another way.
    Storage,
    /// The job was stopped, by its interrupt or by the reader of its results.
    Stopped,
    /// None of these.
    Other,
}

impl ErrorKind {
    pub(crate) fn in_file(self, file: impl Display, problem: impl Display, remedy: impl Display) -> Error {
        let file = file.to_string();
        Error::Input { kind: self, file, place: None, problem: problem.to_string(), remedy: remedy.to_string() }
    }

    pub(crate) fn in_store(self, at: impl Display, problem: impl Display, remedy: impl Display) -> Error {
        Error::Store { kind: self, location: at.to_string(), problem: problem.to_string(), remedy: remedy.to_string() }
    }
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
    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Usage(_) => ErrorKind::InvalidOptions,
            Self::Input { kind, .. } | Self::Store { kind, .. } => *kind,
            Self::Io { source, .. } => match source.kind() {
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                io::ErrorKind::PermissionDenied => ErrorKind::Access,
                _ => ErrorKind::Storage,
            },
            Self::Closed | Self::Interrupted => ErrorKind::Stopped,
            Self::Overflow(_) => ErrorKind::Overflow,
            Self::Encoding(_) | Self::Cluster(_) | Self::Crashed => ErrorKind::Other,
        }
    }

    /// The options that the remedy names.
    pub fn settings(&self) -> Vec<Setting> {
        let remedy = match self {
            Self::Usage(remedy) | Self::Input { remedy, .. } | Self::Store { remedy, .. } => remedy,
            Self::Io { source, .. } => io_remedy(source),
            _ => "",
        };
        let mut settings = Vec::new();
        Setting::respell(remedy, |setting| {
            settings.push(setting);
            String::new()
        });
        settings
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub(crate) fn input(file: impl Display, problem: impl Display, remedy: impl Display) -> Self {
        ErrorKind::Malformed.in_file(file, problem, remedy)
    }

    /// A decoder has given up on a user's file.
    pub(crate) fn undecodable(file: impl Display, format: &str, cause: impl Display) -> Self {
        let remedy = "if it is cut short or damaged, get a whole copy";
        Self::input(file, format!("it cannot be read as {format} ({cause})"), remedy)
    }

    pub(crate) fn cut_short(file: impl Display, problem: impl Display) -> Self {
        Self::input(file, problem, "it is cut short or damaged, so get a whole copy")
    }

    /// What a query would only warn of stops a change to a store.
    pub(crate) fn doubtful(at: impl Display, problem: impl Display, remedy: impl Display) -> Self {
        ErrorKind::Doubtful.in_file(
            at,
            problem,
            format!("nothing has changed: {remedy}, or give ‹force› if it is meant"),
        )
    }

    /// For a change to a store that has met warnings, each with its remedy.
    pub(crate) fn if_warned(at: impl Display, warnings: &[String]) -> Result<()> {
        if warnings.is_empty() { Ok(()) } else { Err(Self::doubtful(at, warnings.join("; "), "correct that")) }
    }

    /// Another writer got in between.
    pub(crate) fn overtaken(store: impl Display, problem: impl Display) -> Self {
        ErrorKind::Conflict.in_store(store, problem, "run the command again")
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

    /// For a place that was counted after that many lines.
    pub(crate) fn lines_later(mut self, lines: u64) -> Self {
        if let Self::Input { place: Some(Place::Line(line)), .. } = &mut self {
            *line += lines;
        }
        self
    }

    /// `index` counts from 0.
    pub(crate) fn at_feature(self, index: usize) -> Self {
        self.at(Place::Feature(index as u64 + 1))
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

/// Fails with the first message whose condition holds.
pub(crate) fn refuse_any(wrongs: &[(bool, &str)]) -> Result<()> {
    wrongs.iter().find(|(is_wrong, _)| *is_wrong).map_or(Ok(()), |(_, message)| Err(Error::usage(message)))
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
            "; free some space, or point ‹temp_dir› or ‹output› at a larger disk"
        }
        _ => "",
    }
}
