//! `pointsieve completions`

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::terminal::stdout_failed;
use super::{Cli, Outcome, Terminal};
use crate::Runtime;

#[derive(Args)]
#[command(after_help = "Example:\n  source <(pointsieve completions bash)")]
pub struct CompletionsArgs {
    /// The shell that is to run the script
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self, _: &Runtime, _: &Terminal) -> Outcome {
        // Through memory, since the generator panics if a pipe closes.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "pointsieve", &mut script);
        std::io::stdout().write_all(&script).map_err(stdout_failed)
    }
}
