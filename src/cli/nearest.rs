//! `pointsieve nearest`

use clap::Args;

use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

#[derive(Args)]
pub struct NearestArgs {}

impl NearestArgs {
    pub fn run(self, _: &Runtime, _: &Terminal) -> Result<()> {
        Err(Error::usage("nearest is not built yet"))
    }
}
