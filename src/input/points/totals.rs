//! Adds up the pieces of a scan in order, which is what gives a line its number.

use super::columns::{SettledColumns, UnitedColumns};
use super::piece::PieceSummary;
use super::plausibility::Tally;
use super::tasks::Message;
use super::{PointFiles, ScanSummary};
use crate::arrays::is_time;
use crate::error::{Error, ErrorKind, Result};
use crate::input::csv::Malformed;
use crate::parallel::Emit;
use crate::storage::{Location, Writer};
use crate::words::{counted, grouped, quoted};

const MAX_FILE_WARNINGS: usize = 5;

/// Ordinary messy files stay under one of the first two, and the last is for files of a few lines.
const USUAL_REJECTED_SHARE: f64 = 0.1;
const FEW_REJECTED_LINES: u64 = 20;
const MOSTLY: f64 = 0.75;

/// What stops a build, where a query would only warn.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// The greatest share of lines that may be set aside; within, `None` for the usual one.
    pub rejects: Option<Option<f64>>,
    /// Whether a file's coordinates may not look misread.
    pub refuses_misread: bool,
}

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
    empty_rows: u64,
    skipped_rows: u64,
    skipped_bytes: u64,
    rejects: Option<Writer>,
    rejected: u64,
    file_rejected: u64,
    /// The first file of which far too much was set aside.
    spoiled: Option<Error>,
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
        self.file_tally.judge(&file.source.location, &file.position, &inputs.options)
    }

    fn leave_file(&mut self, inputs: &PointFiles) -> Result<()> {
        // One file's warning stands for all: a folder of them would fill the screen.
        let warning = self.judge_file(inputs)?;
        let file = &inputs.files[self.file.unwrap_or(0)].source.location;
        if let Some(warning) = warning.as_ref().filter(|_| self.reports && inputs.limits.refuses_misread) {
            return Error::if_warned(file, &[warning.trim_start_matches(&format!("{file}: ")).to_owned()]);
        }
        self.warnings.extend(warning.filter(|_| self.warnings.is_empty()));
        let rejected = std::mem::take(&mut self.file_rejected);
        let share = share(rejected, self.file_tally.rows);
        if inputs
            .limits
            .rejects
            .is_some_and(|most| rejected > FEW_REJECTED_LINES && share > most.unwrap_or(0.0).max(MOSTLY))
        {
            self.spoiled =
                self.spoiled.take().or(Some(self.too_many_rejects(file, rejected, self.file_tally.rows, inputs)));
        }
        self.tally.add(&std::mem::take(&mut self.file_tally));
        Ok(())
    }

    fn too_many_rejects(&self, file: &Location, rejected: u64, rows: u64, inputs: &PointFiles) -> Error {
        let first = match &self.first_rejected {
            Some(Error::Input { file, place: Some(place), problem, .. }) => {
                format!("; the first is {file}, {place}: {problem}")
            }
            _ => String::new(),
        };
        let problem = format!(
            "{} of {} are malformed, too many to set aside{first}",
            grouped(rejected),
            counted(rejected + rows, "line")
        );
        let percent = (100.0 * share(rejected, rows)).ceil();
        let rejects = inputs.options.rejects.clone().unwrap_or_default();
        let remedy = format!(
            "nothing has changed: see {}, and correct them or allow them with ‹max_rejects={percent}%›",
            rejects.display()
        );
        ErrorKind::Malformed.in_file(file, problem, remedy)
    }

    pub fn enter(&mut self, inputs: &PointFiles, file: usize) -> Result<()> {
        if self.file != Some(file) {
            self.leave_file(inputs)?;
            self.file = Some(file);
            let lines = inputs.files[file].lines();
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
            Message::Files(ends) => ends.into_iter().try_for_each(|summary| {
                self.add(inputs, summary)?;
                self.enter(inputs, self.file.unwrap_or(0) + 1)
            }),
            Message::End(summary) => self.add(inputs, *summary),
        }
    }

    fn add(&mut self, inputs: &PointFiles, summary: PieceSummary) -> Result<()> {
        self.pieces += 1;
        self.next_offset = summary.end;
        self.lines_before += summary.lines;
        self.repeated_headers += summary.repeated_headers;
        self.empty_rows += summary.empty_rows;
        self.skipped_rows += summary.skipped_rows;
        self.skipped_bytes += summary.skipped_bytes;
        self.warnings.extend(summary.warning.filter(|_| self.warnings.len() < MAX_FILE_WARNINGS));
        self.file_tally.add(&summary.tally);
        if self.file_tally.is_telling() {
            self.judge_file(inputs)?;
        }
        self.columns.unite(summary.columns)
    }

    fn reject(&mut self, inputs: &PointFiles, line: &Malformed) -> Result<()> {
        let file = &inputs.files[self.file.unwrap_or(0)].source.location;
        let text = line.text.as_ref().filter(|_| inputs.options.rejects.is_some());
        let text = text.ok_or_else(|| line.error(file, self.lines_before))?;
        if let Some(rejects) = &mut self.rejects {
            rejects.put(&[&text[..], if text.ends_with(b"\n") { &b""[..] } else { b"\n" }].concat())?;
        }
        self.rejected += 1;
        self.file_rejected += 1;
        self.first_rejected.get_or_insert_with(|| line.error(file, self.lines_before));
        Ok(())
    }

    pub fn close(mut self, inputs: &PointFiles) -> Result<ScanSummary> {
        self.leave_file(inputs)?;
        let share = share(self.rejected, self.tally.rows);
        let is_unusual = share > MOSTLY || (share > USUAL_REJECTED_SHARE && self.rejected > FEW_REJECTED_LINES);
        if inputs.limits.rejects.is_some_and(|most| most.map_or(is_unusual, |most| share > most)) {
            self.spoiled = Some(self.too_many_rejects(inputs.first(), self.rejected, self.tally.rows, inputs));
        }
        if let Some(error) = self.spoiled.filter(|_| self.reports) {
            self.rejects.map(Writer::publish).transpose()?;
            return Err(error);
        }
        self.warnings.extend(self.tally.warnings(&inputs.files[0].position));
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
        let SettledColumns { schema, empty: empty_columns, fine_times, undated, warnings } =
            self.columns.settle(inputs)?;
        let named = inputs.named_time();
        for [name, problem, remedy] in undated {
            if named == Some(&name) {
                return Err(ErrorKind::TypeMismatch.in_file(inputs.first(), problem, remedy));
            }
            self.warnings.push(format!("{problem}, so it stays text; {remedy}"));
        }
        let is_usable = |name: &&str| {
            let field = schema.field_with_name(name).ok().filter(|_| inputs.store_columns.is_none());
            field.is_none_or(|field| is_time(field.data_type()) || empty_columns.contains(field.name()))
        };
        if let Some(name) = named.filter(|name| !is_usable(name)) {
            let problem =
                format!("column {} has no one type of time, as when only some values have an offset", quoted(name));
            let remedy = format!("give ‹input_timezone›, or its type, as in ‹types={name}=timestamptz›");
            return Err(ErrorKind::TypeMismatch.in_file(inputs.first(), problem, remedy));
        }
        self.rejects.map(Writer::publish).transpose()?;
        let observer = &inputs.runtime.observer;
        self.warnings.iter().chain(&warnings).filter(|_| self.reports).for_each(|warning| observer.warn(warning));
        if self.reports && self.empty_rows > 0 {
            observer.note(&format!("passed over {} of nothing but delimiters", counted(self.empty_rows, "row")));
        }
        let bytes = inputs.readable_bytes().saturating_sub(self.skipped_bytes);
        let time = inputs.time_in(&schema);
        Ok(ScanSummary {
            schema,
            empty_columns,
            fine_times,
            time,
            rows: self.tally.rows,
            skipped_rows: self.skipped_rows,
            rejected_lines: self.rejected,
            bytes,
            pieces: self.pieces,
        })
    }
}

fn share(rejected: u64, rows: u64) -> f64 {
    rejected as f64 / (rejected + rows).max(1) as f64
}
