//! Progress, warnings and summaries on standard error; reports on standard output.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use serde::Serialize;

use super::Outcome;
use crate::words::{grouped, printable};
use crate::{Error, Observer, Unit};

pub struct Terminal {
    /// Its name.
    command: String,
    quiet: bool,
    pub json: bool,
    progress: Mutex<Progress>,
}

struct Progress {
    is_shown: bool,
    bar: Option<ProgressBar>,
}

impl Terminal {
    pub fn new(command: &str, quiet: bool, json: bool) -> Self {
        let progress = Progress { is_shown: !quiet && io::stderr().is_terminal(), bar: None };
        Self { command: command.into(), quiet, json, progress: progress.into() }
    }

    fn progress(&self) -> std::sync::MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Removes the bar for good: before the last words, or where it would be drawn among the results.
    pub fn end_progress(&self) {
        let mut progress = self.progress();
        progress.is_shown = false;
        progress.bar.take().inspect(|bar| bar.finish_and_clear());
    }

    fn line(&self, text: &str) {
        // If nobody reads this, the job goes on.
        let print = || drop(writeln!(io::stderr(), "{}", printable(text)));
        self.progress().bar.as_ref().map_or_else(print, |bar| bar.suspend(print));
    }

    pub fn error(&self, error: &dyn std::error::Error) {
        self.end_progress();
        self.line(&format!("error: {}", self.with_flags(&error.to_string())));
    }

    pub fn with_flags(&self, message: &str) -> String {
        super::flags::respell(message, &self.command)
    }

    /// Whether it prints no summary.
    pub fn is_silent(&self) -> bool {
        self.quiet && !self.json
    }

    /// The last line on standard error.
    pub fn summary(&self, summary: &impl Serialize, sentence: &str) -> Outcome {
        self.end_progress();
        if self.json {
            self.line(&serde_json::to_string(summary)?);
        } else if !self.quiet {
            self.line(sentence);
        }
        Ok(())
    }

    /// What a command that describes something prints on standard output.
    pub fn report(&self, report: &impl Serialize, lines: &[String]) -> Outcome {
        self.end_progress();
        let json = self.json.then(|| serde_json::to_string(report)).transpose()?;
        let lines = json.map_or_else(|| lines.iter().map(|line| printable(line)).collect(), |json| vec![json]);
        lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}")).map_err(stdout_failed)
    }
}

pub fn stdout_failed(error: io::Error) -> Box<dyn std::error::Error> {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::Closed.into(),
        _ => format!("cannot write standard output: {error}").into(),
    }
}

impl Observer for Terminal {
    fn stage(&self, name: &str, total: Option<u64>, unit: Unit) {
        let mut progress = self.progress();
        progress.bar.take().inspect(|bar| bar.finish_and_clear());
        if !progress.is_shown {
            return;
        }
        let (done, rate) = match unit {
            Unit::Bytes => ("{bytes}", "{bytes_per_sec}"),
            Unit::Queries => ("{pos} queries", "{elapsed}"),
            _ => ("{human_pos} rows", "{rate} rows/s"),
        };
        let template = match total {
            Some(_) => format!("{{prefix}} [{{wide_bar}}] {{percent}}%, {rate}, {{eta}} left"),
            None => format!("{{prefix}} {{spinner}} {done}, {rate}"),
        };
        let style = ProgressStyle::with_template(&template).expect("the template is valid").progress_chars("=> ");
        let rate = |state: &ProgressState, text: &mut dyn std::fmt::Write| {
            text.write_str(&grouped(state.per_sec() as u64)).unwrap_or_default()
        };
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_prefix(name.to_owned());
        bar.set_style(style.with_key("rate", rate));
        bar.enable_steady_tick(Duration::from_millis(200));
        progress.bar = Some(bar);
    }

    fn advance(&self, units: u64) {
        self.progress().bar.iter().for_each(|bar| bar.inc(units));
    }

    fn note(&self, message: &str) {
        if !self.quiet {
            self.line(&self.with_flags(message));
        }
    }

    fn warn(&self, message: &str) {
        self.line(&format!("warning: {}", self.with_flags(message)));
    }
}
