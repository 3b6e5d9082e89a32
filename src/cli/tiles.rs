//! `pointsieve tiles`

use clap::Args;

use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

#[derive(Args)]
pub struct TilesArgs {}

impl TilesArgs {
    pub fn run(self, _: &Runtime, _: &Terminal) -> Result<()> {
        Err(Error::usage("tiles is not built yet"))
    }
}
