//! `pointsieve query --explain`

use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::output::WriteOptions;
use crate::query::Query;

pub fn run(_: &Query, _: &WriteOptions, _: &Terminal) -> Result<()> {
    Err(Error::usage("--explain is not built yet"))
}
