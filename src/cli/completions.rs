//! `pointsieve completions`

use clap::Args;

use super::terminal::Terminal;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

#[derive(Args)]
pub struct CompletionsArgs {}

impl CompletionsArgs {
    pub fn run(self, _: &Runtime, _: &Terminal) -> Result<()> {
        Err(Error::usage("completions is not built yet"))
    }
}
