//! What takes the place of the clouds' backends where their cargo feature is off. No URL is then ever opened or kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Backend;
use crate::error::{Error, Result};
use crate::runtime::S3Options;

pub fn open(scheme: &str, _: &str, _: &S3Options) -> Result<(Arc<dyn Backend>, PathBuf)> {
    Err(Error::usage(format!("this build cannot open {scheme}://; build with the cargo feature \"clouds\"")))
}

pub fn join(folder: &Path, name: &Path) -> PathBuf {
    folder.join(name)
}

pub fn has_secrets(_: &str) -> bool {
    false
}

pub fn without_secrets(text: &str) -> String {
    text.into()
}
