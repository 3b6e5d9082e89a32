//! What can be asked of traces.

use std::time::Duration;

use crate::error::{Error, Result, refuse_any};
use crate::geometry::{Distance, Speed};
use crate::input::TextParser;
use crate::traces::{StayRule, TraceKind, TraceSpec, VisitRule};

pub const USUAL_GAP: Duration = Duration::from_mins(30);
const USUAL_STAY: Duration = Duration::from_mins(5);
const USUAL_RADIUS: f64 = 100.0;
const USUAL_MARGIN: f64 = 50.0;

/// What is asked of the devices' traces.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tracks {
    /// The column that tells whose point a row is. If it is empty, the source's own.
    pub device: String,
    /// The column of times. Default: the source's own.
    pub time: Option<String>,
    /// The most time between two fixes of a step, a stay or a visit, and for flows also between two visits.
    pub gap: Option<Duration>,
    /// Shorter stays and visits are left out.
    pub min_duration: Duration,
    /// For stays and trips: how near its first fix a stay keeps. Default: 100 m.
    pub radius: Option<Distance>,
    /// For visits and flows: how far outside its area a device may be seen during a visit. Default: 50 m.
    pub margin: Option<Distance>,
    /// Drop each fix that would take more than this from the last one kept.
    pub max_speed: Option<Speed>,
    /// For trips: conditions that all a trip's fixes meet, in place of stays at its ends.
    pub while_conditions: Vec<String>,
    pub(super) table: TraceTable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TraceTable {
    Steps,
    Stays,
    Trips,
    Visits,
    Flows,
}

impl Tracks {
    fn new(table: TraceTable, device: String, min_duration: Duration) -> Self {
        let gap = (table != TraceTable::Flows).then_some(USUAL_GAP);
        Self {
            device,
            time: None,
            gap,
            min_duration,
            radius: None,
            margin: None,
            max_speed: None,
            while_conditions: Vec::new(),
            table,
        }
    }

    /// Each fix, with the seconds, the metres and the speed since the one before.
    pub fn steps(device: impl Into<String>) -> Self {
        Self::new(TraceTable::Steps, device.into(), Duration::ZERO)
    }

    /// A row for each time that a device keeps within 100 m for 5 minutes, with no gap of over 30.
    pub fn stays(device: impl Into<String>) -> Self {
        Self::new(TraceTable::Stays, device.into(), USUAL_STAY)
    }

    /// A row for each way from one stay to the next.
    pub fn trips(device: impl Into<String>) -> Self {
        Self::new(TraceTable::Trips, device.into(), USUAL_STAY)
    }

    /// A row for each run of one device's fixes in one area, with no gap of over 30 minutes and no fix elsewhere.
    pub fn visits(device: impl Into<String>) -> Self {
        Self::new(TraceTable::Visits, device.into(), Duration::ZERO)
    }

    /// The count of moves between the visits to each two areas, however long they take.
    pub fn flows(device: impl Into<String>) -> Self {
        Self::new(TraceTable::Flows, device.into(), Duration::ZERO)
    }

    pub(super) fn check(&self) -> Result<()> {
        use TraceTable::*;
        let has_while = !self.while_conditions.is_empty();
        refuse_any(&[
            (self.radius.is_some() && !matches!(self.table, Stays | Trips), "‹radius› is for stays and trips"),
            (self.radius.is_some_and(|radius| radius.metres() == 0.0), "‹radius› must be more than zero"),
            (self.margin.is_some() && !matches!(self.table, Visits | Flows), "‹margin› is for visits and flows"),
            (self.table == Steps && !self.min_duration.is_zero(), "steps take no ‹min_duration›"),
            (has_while && self.table != Trips, "‹while› is for trips"),
            (
                has_while && (self.radius.is_some() || self.min_duration != USUAL_STAY),
                "with ‹while› there are no stays, and so no ‹radius› or ‹min_duration›; for long trips, give ‹having=seconds >= 300›",
            ),
        ])
    }

    /// `device` and `time` are what the query and its source say.
    pub(super) fn parse(&self, device: Option<String>, time: Option<String>, parser: &TextParser) -> Result<TraceSpec> {
        let device =
            device.ok_or_else(|| Error::usage("no one column is plainly the device; name it with ‹device›"))?;
        let stay =
            StayRule { radius: self.radius.map_or(USUAL_RADIUS, Distance::metres), min_duration: self.min_duration };
        let visit =
            VisitRule { margin: self.margin.map_or(USUAL_MARGIN, Distance::metres), min_duration: self.min_duration };
        let gap = self.gap.unwrap_or(Duration::MAX);
        let (kind, gap) = match self.table {
            TraceTable::Steps => (TraceKind::Steps, gap),
            TraceTable::Stays => (TraceKind::Stays(stay), gap),
            TraceTable::Trips if self.while_conditions.is_empty() => (TraceKind::Trips(stay), gap),
            TraceTable::Trips => (TraceKind::TripsWhile(parser.condition(&self.while_conditions)?), gap),
            TraceTable::Visits => (TraceKind::Visits(visit), gap),
            TraceTable::Flows => (TraceKind::Moves(visit, gap), self.gap.unwrap_or(USUAL_GAP)),
        };
        Ok(TraceSpec {
            device,
            time: self.time.clone().or(time),
            gap,
            max_speed: self.max_speed.map(Speed::metres_per_second),
            kind,
        })
    }
}
