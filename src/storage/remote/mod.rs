//! Storage at a URL. One backend serves the three clouds, whose settings alone differ; a web server is only read.

mod aws;
mod aws_profile;
mod azure;
mod bucket;
mod client;
mod download;
mod google;
mod listing;
mod network;
mod secrets;
mod settings;
mod upload;
mod web;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use secrets::{has_secrets, without_secrets};

use super::Backend;
use crate::error::{Error, Result};
use crate::runtime::S3Options;
use settings::{Cloud, Variables};

/// A request mostly waits, so each thread keeps this many going.
const IN_FLIGHT: usize = 16;

/// The backend for `SCHEME://REST`, and the path that it knows that by.
pub fn open(scheme: &str, rest: &str, options: &S3Options) -> Result<(Arc<dyn Backend>, PathBuf)> {
    let scheme = &*scheme.to_lowercase();
    let url = format!("{scheme}://{rest}");
    let variables = Variables { options, environment: &|name| std::env::var(name).ok(), shadowed: &[] };
    let cloud = match scheme {
        "s3" | "s3a" => Cloud::Aws,
        "gs" | "gcs" => Cloud::Google,
        "az" | "abfs" | "abfss" => Cloud::Azure,
        "http" | "https" => return web::Site::of(&url, variables).map(|(site, path)| (Arc::new(site) as _, path)),
        _ => {
            let known = "give a local path, or a URL that starts with s3://, gs://, az://, abfss:// or https://";
            return Err(Error::usage(format!("{scheme}:// is not supported; {known}")));
        }
    };
    if cloud == Cloud::Azure && rest.contains('?') && rest.contains("sig=") {
        return Err(Error::usage("put the signature in AZURE_STORAGE_SAS_TOKEN, and not in the URL"));
    }
    Ok((Arc::new(bucket::Bucket::of(cloud, &url, variables)?), url.into()))
}

/// With slashes, whatever this system puts between the parts of a path.
pub fn join(folder: &Path, name: &Path) -> PathBuf {
    let mut joined = folder.to_string_lossy().into_owned();
    for part in name.components().filter(|part| !matches!(part, Component::RootDir)) {
        joined.extend((!joined.ends_with('/')).then_some('/'));
        joined.push_str(&part.as_os_str().to_string_lossy());
    }
    joined.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_not_joined_by_the_rules_of_this_system_s_paths() {
        let native: PathBuf = [std::path::MAIN_SEPARATOR_STR, "a", "b.csv"].iter().collect();
        for folder in ["gs://bucket/in", "gs://bucket/in/"] {
            assert_eq!(join(Path::new(folder), &native).as_os_str(), "gs://bucket/in/a/b.csv");
        }
    }
}
