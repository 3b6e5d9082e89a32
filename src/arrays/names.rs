//! Finds columns by the names that users give, and names new ones.

use std::borrow::Borrow;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::error::{ErrorKind, Result};
use crate::words::{listed, quoted};

/// The index of the column that a user means: by its exact name, or else ignoring case and padding.
pub fn find_column<S: AsRef<str>>(names: &[S], wanted: &str) -> Option<usize> {
    let loosely = |name: &S| folded(name.as_ref()) == folded(wanted);
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(loosely).filter(|&first| Some(first) == names.iter().rposition(loosely)))
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// For looking up many names, which one at a time would take square time in a wide table.
pub struct NameIndex<S> {
    /// Each name's first place.
    exact: IndexMap<S, usize, RandomState>,
    /// By the folded name: its place, if it has only one.
    loose: OnceLock<IndexMap<String, Option<usize>, RandomState>>,
}

impl<S: Borrow<str> + Hash + Eq> FromIterator<S> for NameIndex<S> {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut exact = IndexMap::default();
        for (place, name) in names.into_iter().enumerate() {
            exact.entry(name).or_insert(place);
        }
        Self { exact, loose: OnceLock::new() }
    }
}

impl<'a> NameIndex<&'a str> {
    pub fn of(schema: &'a arrow_schema::Schema) -> Self {
        names(schema).into_iter().collect()
    }
}

impl<S: Borrow<str> + Hash + Eq> NameIndex<S> {
    pub fn exactly(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied()
    }

    /// As [`find_column`].
    pub fn find(&self, name: &str) -> Option<usize> {
        self.exactly(name).or_else(|| *self.loose().get(&folded(name))?)
    }

    /// Whether any differs from that name in no more than case and padding.
    pub fn has_loosely(&self, name: &str) -> bool {
        self.exact.contains_key(name) || self.loose().contains_key(&folded(name))
    }

    fn loose(&self) -> &IndexMap<String, Option<usize>, RandomState> {
        self.loose.get_or_init(|| {
            let mut loose = IndexMap::default();
            for (name, &place) in &self.exact {
                loose.entry(folded(name.borrow())).and_modify(|only| *only = None).or_insert(Some(place));
            }
            loose
        })
    }
}

/// As [`find_column`], with an error that names the option and lists the columns of `file`.
pub fn require_column(names: &[impl AsRef<str>], wanted: &str, option: &str, file: &dyn Display) -> Result<usize> {
    find_column(names, wanted).ok_or_else(|| {
        let remedy = format!("its columns are {}", listed(names.iter().map(|name| quoted(name.as_ref()))));
        ErrorKind::UnknownColumn.in_file(file, format!("there is no column {} for {option}", quoted(wanted)), remedy)
    })
}

/// The names of a schema's columns.
pub fn names(schema: &arrow_schema::Schema) -> Vec<&str> {
    schema.fields().iter().map(|field| field.name().as_str()).collect()
}

pub fn owned_names(schema: &arrow_schema::Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// `wanted`, with `prefix` put before it until no name in `taken` equals it. Case is ignored, as SQL does.
pub fn free_name<'a>(wanted: &str, prefix: &str, taken: impl Iterator<Item = &'a String> + Clone) -> String {
    let mut name = wanted.to_owned();
    while taken.clone().any(|other| other.eq_ignore_ascii_case(&name)) {
        name.insert_str(0, prefix);
    }
    name
}

/// The words of a name, in lower case.
pub fn name_words(name: &str) -> Vec<String> {
    // While the header is being sought, any line may pass for a name.
    const MAX_NAME_LETTERS: usize = 1000;
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()).take(MAX_NAME_LETTERS) {
        if before.is_lowercase() && (letter.is_uppercase() || letter.is_numeric()) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    let spaced = spaced.replace("longitude", " longitude ").replace("latitude", " latitude ");
    // A unit in brackets is often the axis's own: `Latitude (N)`, `Longitude (E)`.
    let bare = spaced.split_once(['(', '[']).map_or(&spaced[..], |(before, _)| before);
    bare.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}
