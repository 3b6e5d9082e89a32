//! What devices do over time. Each kind of table is one pass over each device's fixes in order, with a small state.

mod fixes;
mod moves;
mod presence;
mod rows;
mod stays;
mod steps;
mod trips;
mod visits;

use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::arrays::{self, free_name};
use crate::error::Result;
use crate::expr::{Binder, Column, Condition};
use crate::ops::{Operator, Payload, RecordSorter, Tally};
use crate::parallel::Emit;
use crate::scan::{QuerySummary, Scan, ScanRequest, Source, Unmatched};
use fixes::{Fixes, Tag};
use presence::Presence;

/// In metres a second. A fix that is farther than this covers in a gap cannot have been reached and come back from.
const REACH_SPEED: f64 = 100_000.0 / 3600.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TraceSpec {
    pub device: String,
    /// With none, the source's own.
    pub time: Option<String>,
    /// The most time between two fixes of a step, a stay or a visit.
    pub gap: Duration,
    /// In metres a second.
    pub max_speed: Option<f64>,
    pub kind: TraceKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TraceKind {
    Steps,
    Stays(StayRule),
    /// From stay to stay.
    Trips(StayRule),
    TripsWhile(Condition),
    Visits(VisitRule),
    /// From visit to visit, in no more than that time.
    Moves(VisitRule, Duration),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StayRule {
    /// In metres.
    pub radius: f64,
    pub min_duration: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct VisitRule {
    /// In metres.
    pub margin: f64,
    pub min_duration: Duration,
}

impl TraceSpec {
    /// Whether its table has the source's columns, of a fix.
    pub fn carries_columns(&self) -> bool {
        matches!(self.kind, TraceKind::Steps | TraceKind::Moves(..))
    }

    /// Whether a row has two ends, whose areas are among its columns. Otherwise it is in one area.
    pub fn has_ends(&self) -> bool {
        matches!(self.kind, TraceKind::Trips(_) | TraceKind::TripsWhile(_) | TraceKind::Moves(..))
    }

    /// In metres.
    fn reach(&self) -> f64 {
        REACH_SPEED * self.gap.as_secs_f64()
    }

    /// What follows the device, or the source's columns, and comes before the areas of any ends.
    fn own_names(&self) -> &'static [&'static str] {
        match self.kind {
            TraceKind::Steps => &["seconds", "meters", "kmh"],
            TraceKind::Stays(_) => &["arrived", "departed", "pings", "seconds", "longitude", "latitude"],
            TraceKind::Trips(_) | TraceKind::TripsWhile(_) => &[
                "started",
                "ended",
                "pings",
                "seconds",
                "meters",
                "from_longitude",
                "from_latitude",
                "to_longitude",
                "to_latitude",
            ],
            TraceKind::Visits(_) => &["arrived", "departed", "pings", "seconds"],
            TraceKind::Moves(..) => &["seconds"],
        }
    }

    /// Of its table, given the source's and the areas'. A column of the points gives way to one of the table's own.
    pub fn column_names(&self, source: &[String], attributes: &[String]) -> Vec<String> {
        let mut own = Vec::from_iter(self.own_names().iter().map(|name| name.to_string()));
        for end in ["from_", "to_"].into_iter().filter(|_| self.has_ends()) {
            for name in attributes {
                own.push(free_name(&format!("{end}{name}"), "polygon_", own.iter()));
            }
        }
        let first = if self.carries_columns() { source } else { std::slice::from_ref(&self.device) };
        let name = |name: &String| match own.iter().any(|own| own.eq_ignore_ascii_case(name)) {
            true => free_name(name, "point_", own.iter().chain(first)),
            false => name.clone(),
        };
        first.iter().map(name).chain(own.clone()).collect()
    }
}

/// A [`TraceSpec`] that is bound.
pub struct Traces {
    spec: TraceSpec,
    fixes: Fixes,
    /// Which rows of the table are wanted, by their areas.
    places: ScanRequest,
    schema: SchemaRef,
    has_paths: bool,
    /// The columns of the table that are its rows' position.
    pub position: Option<[String; 2]>,
}

impl Traces {
    /// `places` has the query's areas. Of the source's columns, the table has only those that are `named`, if any are.
    pub fn bind(
        spec: &TraceSpec,
        binder: &mut Binder,
        places: ScanRequest,
        named: Option<&[String]>,
        geometry: bool,
    ) -> Result<Self> {
        let tag = match &spec.kind {
            TraceKind::TripsWhile(condition) => Tag::Holds(binder.filter(condition, "‹while›")?.into()),
            TraceKind::Visits(_) | TraceKind::Moves(..) => Tag::Area,
            _ => Tag::None,
        };
        let mut fixes = Fixes::bind(spec, binder, tag)?;
        let source = binder.source_names();
        let attributes = Vec::from_iter(places.areas.attributes.iter().map(|(name, _)| name.clone()));
        let spec = TraceSpec { device: fixes.device.field.name().clone(), ..spec.clone() };
        let mut names = spec.column_names(&source, &attributes).into_iter();

        let field = |column: &Column, name| {
            Field::clone(&column.field).with_name(name).with_data_type(column.plain_type()).with_nullable(true)
        };
        let mut fields = Vec::new();
        if spec.carries_columns() {
            let is_needed = |own: &String, name: &String| {
                let is_role = *own == spec.device || binder.position.iter().flatten().any(|axis| axis == own);
                is_role
                    || named.is_none_or(|named| named.iter().any(|named| arrays::find_column(&[name], named).is_some()))
            };
            for (own, name) in
                Vec::from_iter(source.iter().zip(names.by_ref()).filter(|(own, name)| is_needed(own, name)))
            {
                fields.push(field(&fixes.carry(binder.column(own, "‹columns›")?)?, name));
            }
        } else {
            fields.extend(names.next().map(|name| field(&fixes.device, name)));
        }
        let type_of = |name: &&str| match *name {
            "arrived" | "departed" | "started" | "ended" => fixes.time.plain_type(),
            "pings" => DataType::Int64,
            _ => DataType::Float64,
        };
        let ends = places
            .areas
            .attributes
            .iter()
            .chain(&places.areas.attributes)
            .map(|(_, values)| values.data_type().clone());
        fields.extend(
            names.zip(spec.own_names().iter().map(type_of).chain(ends)).map(|(name, of)| Field::new(name, of, true)),
        );

        let has_paths = geometry && matches!(spec.kind, TraceKind::Trips(_) | TraceKind::TripsWhile(_));
        fields.extend(has_paths.then(|| arrays::path_field(fields.iter().map(Field::name))));
        let position = match spec.kind {
            TraceKind::Stays(_) => Some(["longitude", "latitude"].map(String::from)),
            _ => binder.position.clone().filter(|_| spec.carries_columns()),
        };
        Ok(Self { spec, fixes, places, schema: Schema::new(fields).into(), has_paths, position })
    }

    /// The scan for its fixes, from the one for the query's points.
    pub fn scanning(&self, points: ScanRequest) -> ScanRequest {
        let points = ScanRequest { added_row_bytes: self.fixes.row_bytes(), ..points };
        let (TraceKind::Visits(_) | TraceKind::Moves(..)) = self.spec.kind else {
            return ScanRequest { areas: ScanRequest::everything(&points.runtime).areas, ..points };
        };
        // Whether a fix is a jump depends on all those before it.
        let is_local = self.spec.max_speed.is_none() && !points.wants(points.areas.count);
        let surroundings = is_local.then(|| Arc::new(points.areas.surroundings(self.spec.reach())));
        ScanRequest { surroundings, first: points.first || self.spec.has_ends(), unmatched: Unmatched::Keep, ..points }
    }
}

impl Operator for Traces {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partial(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        self.fixes.records(rows, |area| self.places.wants(area))
    }

    fn owner<'a>(&self, key: &'a [u8], mut payload: Payload, _: &[u8]) -> Result<&'a [u8]> {
        fixes::device_of(key, &mut payload)
    }

    fn scan_whole(&self, scan: &Scan, emit: Emit<RecordBatch>) -> Result<QuerySummary> {
        let Scan { source, request } = *scan;
        let are_stored = self.fixes.device.is_read() && self.fixes.time.is_read();
        if request.surroundings.is_none() || !are_stored || !matches!(source, Source::Store(_)) {
            return self.scan(scan, emit);
        }
        let hits = &ScanRequest { surroundings: None, unmatched: Unmatched::Drop, first: true, ..request.clone() };
        let (presence, first) =
            Presence::find(&self.fixes, self.fixes.ticks_within(self.spec.gap), &Scan { source, request: hits })?;
        let request = &ScanRequest { filter: presence.narrow(request.filter.clone()), ..request.clone() };
        let summary = self.scan(&Scan { source, request }, emit)?;
        Ok(QuerySummary {
            bytes_read: summary.bytes_read + first.bytes_read,
            requests: summary.requests + first.requests,
            ..summary
        })
    }

    fn finish(&self, fixes: RecordSorter, emit: Emit<RecordBatch>) -> Result<Tally> {
        match self.spec.kind {
            TraceKind::Steps => self.steps(fixes, emit),
            TraceKind::Stays(rule) => self.stays(rule, fixes, emit),
            TraceKind::Trips(rule) => self.trips_between_stays(rule, fixes, emit),
            TraceKind::TripsWhile(_) => self.trips_while(fixes, emit),
            TraceKind::Visits(rule) => self.visits(rule, fixes, emit),
            TraceKind::Moves(rule, longest) => self.moves(rule, longest, fixes, emit),
        }
    }
}
