//! Ids as the names of files: readable in any script, safe on every file system, and each different on all of them.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::LazyLock;

use icu_normalizer::DecomposingNormalizer;
use regex::Regex;

/// File systems allow 255 bytes, and a temporary name and a number need some of them.
const MAX_STEM_BYTES: usize = 120;

/// Controls, marks of direction, odd spaces, and code points that are private or unassigned.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{C}\p{Z}]").expect("the pattern is valid"));

pub fn file_stems(ids: &[String]) -> Vec<String> {
    let mut repeats = HashMap::new();
    let numbered = |id: &String| {
        let stem = stem(id);
        // No stem has a `~` of its own.
        match *repeats.entry(folded(&stem)).and_modify(|repeats| *repeats += 1).or_insert(1) {
            1 => stem,
            repeat => format!("{stem}~{repeat}"),
        }
    };
    ids.iter().map(numbered).collect()
}

/// The same for all names that Windows or macOS would take for one.
fn folded(name: &str) -> String {
    let decomposed = |text: &str| DecomposingNormalizer::new_nfd().normalize(text).into_owned();
    decomposed(&decomposed(name).to_lowercase().to_uppercase())
}

/// What is invisible, and all ASCII but letters, digits, `-`, `_`, `.` and inner spaces, is written as in a URL.
fn stem(id: &str) -> String {
    let first_word = id.split(['.', ' ']).next().unwrap_or_default().to_ascii_lowercase();
    let is_port = |rest: &str| rest.chars().count() == 1 && "0123456789¹²³".contains(rest);
    let is_device = ["con", "prn", "aux", "nul"].contains(&first_word.as_str())
        || ["com", "lpt"].iter().any(|kind| first_word.strip_prefix(kind).is_some_and(is_port));
    let mut stem = if id.is_empty() { "(empty)".into() } else { String::new() };
    for (place, letter) in id.char_indices() {
        let bytes = &id[place..place + letter.len_utf8()];
        let is_kept = match letter {
            _ if stem.len() >= MAX_STEM_BYTES => break,
            // At the start, a dot hides a file, an underscore makes Spark skip it and a minus makes it a flag.
            '-' | '_' => place > 0,
            '.' | ' ' => place > 0 && place + 1 < id.len(),
            _ if letter.is_ascii() => letter.is_ascii_alphanumeric() && !(is_device && place == 0),
            _ => letter.is_alphanumeric() || !INVISIBLE.is_match(bytes),
        };
        if is_kept {
            stem.push(letter);
        } else {
            bytes.bytes().for_each(|byte| _ = write!(stem, "%{byte:02X}"));
        }
    }
    stem
}

#[cfg(test)]
mod tests {
    fn stems(ids: &str) -> String {
        super::file_stems(&ids.split('|').map(String::from).collect::<Vec<_>>()).join("|")
    }

    #[test]
    fn any_id_gets_a_safe_name_of_its_own() {
        let ids = "01730|New York|new york|../x|a/b|a%2Fb||.|CON|com²|-rf|(unmatched)|new york~2|a\u{202e}b\u{a0}";
        let expected = "01730|New York|new york~2|%2E.%2Fx|a%2Fb|a%252Fb|(empty)|%2E|%43ON|%63om²|%2Drf|\
                        %28unmatched%29|new york%7E2|a%E2%80%AEb%C2%A0";
        assert_eq!(stems(ids), expected);
        let long = super::file_stems(&["x".repeat(300), "x".repeat(301)]);
        assert_eq!((long[0].len(), &long[1][120..]), (120, "~2"));
    }

    #[test]
    fn every_script_stays_readable_and_names_that_a_file_system_would_merge_are_numbered() {
        let readable = "Участок № 7|東京都・港区|दिल्ली|กรุงเทพฯ|القاهرة|Zoë";
        assert_eq!(stems(readable), readable);
        assert_eq!(
            stems("Zoë|Zoe\u{308}|ZOË|Straße|STRASSE|οδος|οδοσ"),
            "Zoë|Zoe\u{308}~2|ZOË~3|Straße|STRASSE~2|οδος|οδοσ~2"
        );
    }
}
