//! Lists keys, whatever is in them.
//!
//! The client fails a whole listing for one key that it could not open, such as `a//b`. So the names in a reply are
//! escaped on their way to it, and restored afterwards.

use std::io;
use std::sync::LazyLock;

use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use regex::bytes::{Captures, Regex};

use super::client::Client;
use crate::storage::Kind;

/// Marks a request whose reply is to be escaped.
#[derive(Clone)]
pub struct Escaped;

pub fn escape_names(reply: &[u8]) -> Vec<u8> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?-u)<(Key|Prefix|Name)>([^<]+)<").expect("the pattern is valid"));
    let escape = |found: &Captures| {
        format!("<{}>{}<", String::from_utf8_lossy(&found[1]), percent_encode(&found[2], NON_ALPHANUMERIC))
    };
    NAME.replace_all(reply, escape).into_owned()
}

fn restore(name: &Key) -> String {
    let text = percent_decode_str(name.as_ref()).decode_utf8_lossy();
    quick_xml::escape::unescape(&text).map_or_else(|_| text.to_string(), String::from)
}

impl Client {
    /// The keys with a prefix; those of folders end in a slash. With `most`, it stops once it has that many.
    pub fn list(&self, prefix: &str, by_folder: bool, most: Option<usize>) -> io::Result<Vec<(String, Kind)>> {
        let mut options =
            PaginatedListOptions { delimiter: by_folder.then(|| "/".into()), max_keys: most, ..Default::default() };
        options.extensions.insert(Escaped);
        let mut entries = Vec::new();
        loop {
            let page = self.wait(|| {
                self.store.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options.clone())
            })?;
            entries.extend(
                page.result.objects.iter().map(|file| (restore(&file.location), Kind::File { bytes: file.size })),
            );
            entries.extend(page.result.common_prefixes.iter().map(|folder| (restore(folder), Kind::Folder)));
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() || most.is_some_and(|most| entries.len() >= most) {
                return Ok(entries);
            }
        }
    }
}
