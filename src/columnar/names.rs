//! Finds columns by the names that users give, and names new ones.

use std::fmt::Display;

use crate::error::{ErrorKind, Result};
use crate::words::{listed, quoted};

/// The index of the column that a user means: by its exact name, or else ignoring case and padding.
pub fn find_column<S: AsRef<str>>(names: &[S], wanted: &str) -> Option<usize> {
    let loosely = |name: &S| name.as_ref().trim().to_lowercase() == wanted.trim().to_lowercase();
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(loosely).filter(|&first| Some(first) == names.iter().rposition(loosely)))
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
    const MOST_NAME_LETTERS: usize = 1000;
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()).take(MOST_NAME_LETTERS) {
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
