//! The shape of the source, which the compiler does not hold to.

use std::collections::HashMap;

/// Each file's path under `src`, and its code with no comments and no tests.
fn sources() -> Vec<(String, String)> {
    let source = |path: std::path::PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let before_tests = before_tests.replace("#[cfg(test)]\n", "//");
        let code: Vec<_> = before_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.strip_prefix("src").unwrap().to_str().unwrap().to_owned(), code.join("\n"))
    };
    let paths = glob::glob("src/**/*.rs").unwrap().map(Result::unwrap);
    paths.filter(|path| !path.ends_with("tests.rs")).map(source).collect()
}

fn first_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// The modules of lib.rs, each with the number of its paragraph.
fn layers() -> HashMap<&'static str, usize> {
    let module = |line: &'static str| Some(first_word(line.trim_start_matches("pub ").strip_prefix("mod ")?));
    let paragraphs = include_str!("../../src/lib.rs").split("\n\n").zip(0..);
    paragraphs.flat_map(|(text, layer)| text.lines().filter_map(module).map(move |name| (name, layer))).collect()
}

/// What a file takes from its own layer or a later one, or from the crate's root, which hides where that is.
fn upward_imports<'a>(path: &str, code: &'a str) -> Vec<&'a str> {
    let layers = layers();
    let own = first_word(path);
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let by_super = "super::".repeat(depth);
    let starts = code.match_indices("crate::").chain(code.match_indices(&by_super));
    let names = starts.map(|(at, prefix)| first_word(&code[at + prefix.len()..]));
    names.filter(|name| *name != own && layers.get(name).is_none_or(|layer| *layer >= layers[own])).collect()
}

#[test]
fn a_module_uses_only_the_layers_before_it() {
    let mut sources = sources();
    // These come last. The command is compiled against the public names instead, in main.rs.
    sources.retain(|(path, _)| !["lib", "main", "cli", "kernels"].contains(&first_word(path)));
    assert!(sources.len() > 100);
    let wrongs = sources.iter().map(|(path, code)| (path, upward_imports(path, code)));
    assert_eq!(wrongs.filter(|(_, names)| !names.is_empty()).collect::<Vec<_>>(), []);
}

#[test]
fn an_upward_import_is_seen_however_it_is_written() {
    for (path, code, expected) in [
        ("output/csv.rs", "use crate::query::Query; use crate::error::Error; use super::Encoder;", "query"),
        ("output/csv.rs", "use super::super::query::Query;", "query"),
        ("output/mod.rs", "fn f(_: super::query::Query) {}", "query"),
        ("output/csv.rs", "fn f(_: crate::Query) {}", "Query"),
        ("tiles/mod.rs", "use crate::nearest::Nearest;", "nearest"),
        ("words.rs", "use crate::{error, store};", ""),
    ] {
        assert_eq!(upward_imports(path, code), [expected], "{code}");
    }
}

/// The modules whose code has that text.
fn users_of(text: &str) -> Vec<String> {
    let users = sources().into_iter().filter(|(_, code)| code.contains(text));
    let mut modules: Vec<_> = users.map(|(path, _)| first_word(&path).to_owned()).collect();
    modules.sort();
    modules.dedup();
    modules
}

#[test]
fn only_the_scan_reads_partitions_and_output_knows_no_store() {
    assert_eq!(users_of("PartitionReader"), ["scan", "store"]);
    assert!(!users_of("crate::store").contains(&"output".into()));
    assert_eq!(users_of("catch_unwind"), ["columnar"]);
    assert_eq!(users_of("set_hook"), ["cli"]);
}
