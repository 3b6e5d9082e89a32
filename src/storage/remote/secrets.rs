//! Keeps the keys that are in URLs out of messages and stores.

use reqwest::Url;

/// A parameter whose name has one of these is, or belongs to, a key.
const SECRET_WORDS: [&str; 11] =
    ["sig", "token", "key", "secret", "auth", "passw", "credential", "expires", "policy", "x-amz-", "x-goog-"];
/// What goes with the signature of Azure's, and changes with it.
const SIGNED_FIELDS: [&str; 17] = [
    "sv", "ss", "srt", "sp", "se", "st", "spr", "sr", "sip", "si", "sdd", "skoid", "sktid", "skt", "ske", "sks", "skv",
];

/// With no user, password or key. The other parameters stay, as they may be what names the file.
pub fn without_secrets(url: &str) -> String {
    let Some(url) = Url::parse(url).ok().filter(|url| url.scheme().starts_with("http")) else {
        return url.into();
    };
    let is_signed = url.query_pairs().any(|(name, _)| name == "sig");
    let is_public = |parameter: &&str| {
        let name = parameter.split('=').next().unwrap_or_default().to_lowercase();
        !(SECRET_WORDS.iter().any(|word| name.contains(word)) || (is_signed && SIGNED_FIELDS.contains(&&*name)))
    };
    let query: Vec<_> = url.query().into_iter().flat_map(|query| query.split('&')).filter(is_public).collect();
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{}{}{mark}{}", url.origin().ascii_serialization(), url.path(), query.join("&"))
}

/// As [`without_secrets`]. What is withheld may name the file, as `?key=a.csv` does, so a hash stands for all of it that is
/// not plainly a credential.
pub fn identity(url: &Url) -> String {
    const CREDENTIALS: [&str; 8] =
        ["sig", "signature", "expires", "policy", "key-pair-id", "auth", "password", "secret"];
    const CREDENTIAL_WORDS: [&str; 7] = ["x-amz-", "x-goog-", "api", "access", "session", "auth_", "_secret"];
    let may_name_file = |parameter: &&str| {
        let name = parameter.split('=').next().unwrap_or_default().to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        has(&SECRET_WORDS) && !has(&CREDENTIAL_WORDS) && !CREDENTIALS.contains(&&*name)
    };
    let withheld = Vec::from_iter(url.query().unwrap_or_default().split('&').filter(may_name_file)).join("&");
    let hash =
        (!withheld.is_empty()).then(|| format!("#{:012x}", twox_hash::XxHash3_64::oneshot(withheld.as_bytes()) >> 16));
    without_secrets(url.as_str()) + &hash.unwrap_or_default()
}

/// Whether some URL in a text has a key in it.
pub fn has_secrets(text: &str) -> bool {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'()".contains(letter));
    let mut urls = words.filter_map(|word| Url::parse(&word[word.find("http")?..]).ok()).filter(|url| url.has_host());
    urls.any(|url| without_secrets(url.as_str()) != url.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_names_the_file_stays() {
        for (url, shown) in [
            ("https://me:word@host/a.csv", "https://host/a.csv"),
            ("https://host/get?f=a.csv&api_key=1&Token=2", "https://host/get?f=a.csv"),
            ("https://host/a.csv?sv=1&se=2&sig=3", "https://host/a.csv"),
            ("https://host/a.csv?X-Amz-Date=1&X-Amz-Signature=2", "https://host/a.csv"),
            ("https://host/get?st=NY", "https://host/get?st=NY"),
        ] {
            assert_eq!(without_secrets(url), shown);
            assert_eq!(has_secrets(&format!("id in @{url} and a = 1")), url != shown);
        }
    }
}
