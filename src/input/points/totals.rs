//! Adds up the pieces of a scan in order, which is what gives a line its number.

use super::columns::UnitedColumns;
use super::plausibility::Tally;
use super::probe::PointFile;
use super::tasks::Message;
use super::{PointFiles, Survey};
use crate::error::{Error, Result};
use crate::input::csv::Malformed;
use crate::parallel::Emit;
use crate::storage::{Location, Writer};
use crate::words::counted;

#[derive(Default)]
pub struct RunningTotals {
    reports: bool,
    file: Option<usize>,
    /// Where the next record of the file starts.
    pub next_offset: u64,
    lines_before: u64,
    file_tally: Tally,
    tally: Tally,
    columns: UnitedColumns,
    warnings: Vec<String>,
    pieces: u64,
    repeated_headers: u64,
    rejects: Option<Writer>,
    rejected: u64,
    first_rejected: Option<Error>,
}

impl RunningTotals {
    pub fn new(inputs: &PointFiles, reports: bool) -> Result<Self> {
        let create = |path| Location::new(path, &inputs.runtime)?.create();
        let rejects = inputs.options.rejects.as_ref().filter(|_| reports).map(create).transpose()?;
        Ok(Self { reports, rejects, ..Self::default() })
    }

    fn judge_file(&self, inputs: &PointFiles) -> Result<Option<String>> {
        let file = &inputs.files[self.file.unwrap_or(0)];
        self.file_tally.judge(&file.location, &file.position, &inputs.options)
    }

    fn leave_file(&mut self, inputs: &PointFiles) -> Result<()> {
        // One file's warning stands for all: a folder of them would fill the screen.
        let warning = self.judge_file(inputs)?.filter(|_| self.warnings.is_empty());
        self.warnings.extend(warning);
        self.tally.add(&std::mem::take(&mut self.file_tally));
        Ok(())
    }

    pub fn enter(&mut self, inputs: &PointFiles, file: usize) -> Result<()> {
        if self.file != Some(file) {
            self.leave_file(inputs)?;
            self.file = Some(file);
            let lines = inputs.files[file].format.lines();
            (self.next_offset, self.lines_before) =
                lines.map_or((0, 0), |(_, start, lines)| (start.unwrap_or(0), lines));
        }
        Ok(())
    }

    pub fn take<T>(&mut self, inputs: &PointFiles, message: Message<T>, consume: Emit<T>) -> Result<()> {
        match message {
            Message::Begin(_) => Ok(()),
            Message::Fault { kind, file, place, problem, remedy } => {
                Err(Error::Input { kind, file, place, problem, remedy })
            }
            Message::Output(output) => consume(output),
            Message::Malformed(lines) => lines.iter().try_for_each(|line| self.reject(inputs, line)),
            Message::End(summary) => {
                self.pieces += 1;
                self.next_offset = summary.end;
                self.lines_before += summary.lines;
                self.repeated_headers += summary.repeated_headers;
                self.file_tally.add(&summary.tally);
                if self.file_tally.is_telling() {
                    self.judge_file(inputs)?;
                }
                self.columns.unite(summary.columns)
            }
        }
    }

    fn reject(&mut self, inputs: &PointFiles, line: &Malformed) -> Result<()> {
        let file = &inputs.files[self.file.unwrap_or(0)].location;
        let text = line.text.as_ref().filter(|_| inputs.options.rejects.is_some());
        let text = text.ok_or_else(|| line.error(file, self.lines_before))?;
        if let Some(rejects) = &mut self.rejects {
            rejects.put(&[&text[..], if text.ends_with(b"\n") { &b""[..] } else { b"\n" }].concat())?;
        }
        self.rejected += 1;
        self.first_rejected.get_or_insert_with(|| line.error(file, self.lines_before));
        Ok(())
    }

    pub fn close(mut self, inputs: &PointFiles) -> Result<Survey> {
        self.leave_file(inputs)?;
        self.warnings.extend(self.tally.warnings());
        if self.repeated_headers > 0 {
            let repeats = counted(self.repeated_headers, "repeat");
            self.warnings.push(format!("passed over {repeats} of the header among the rows"));
        }
        if let (Some(Error::Input { file, place: Some(place), problem, .. }), Some(path)) =
            (&self.first_rejected, &inputs.options.rejects)
        {
            let lines = format!("{} aside in {}", counted(self.rejected, "malformed line"), path.display());
            self.warnings.push(format!("set {lines}; the first is {file}, {place}: {problem}"));
        }
        self.rejects.map(Writer::publish).transpose()?;
        self.warnings.iter().filter(|_| self.reports).for_each(|warning| inputs.runtime.observer.warn(warning));
        let bytes = inputs.files.iter().map(PointFile::readable_bytes).sum();
        let schema = self.columns.schema()?;
        Ok(Survey { schema, rows: self.tally.rows, rejected_lines: self.rejected, bytes, pieces: self.pieces })
    }
}
