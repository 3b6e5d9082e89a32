//! `pointsieve map`

use clap::Args;

use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

#[derive(Args)]
pub struct MapArgs {}

impl MapArgs {
    pub fn run(self, _: &Runtime, _: &Terminal) -> Result<()> {
        Err(Error::usage("map is not built yet"))
    }
}
