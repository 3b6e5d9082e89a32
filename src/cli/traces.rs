//! `pointsieve steps`, `stays`, `trips`, `visits` and `flows`

use std::time::Duration;

use clap::{ArgGroup, Args};

use super::query::{MatchingArgs, SelectionArgs};
use super::{Outcome, Terminal, parse_age};
use crate::{Distance, QueryOptions, Runtime, Speed, Tracks};

#[derive(Args)]
#[command(mut_arg("columns", |columns| columns.help("The result's columns to keep [default: all]")))]
struct TraceArgs {
    /// A longer time between two fixes breaks a trace [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_age, allow_hyphen_values = true)]
    gap: Option<Duration>,
    /// Drop each fix that would take more than this from the last one kept, such as 200km/h
    #[arg(long, value_name = "SPEED", allow_hyphen_values = true)]
    max_speed: Option<Speed>,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Args)]
struct StayArgs {
    /// A stay keeps within this distance of its first fix [default: 100m]
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    radius: Option<Distance>,
    /// A stay lasts at least this long [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_age, allow_hyphen_values = true)]
    min_duration: Option<Duration>,
}

#[derive(Args)]
struct VisitArgs {
    /// A visit ends where its device is seen farther than this outside the area [default: 50m]
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    margin: Option<Distance>,
    /// Only the visits that last at least this long, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = parse_age, allow_hyphen_values = true)]
    min_duration: Option<Duration>,
}

#[derive(Args)]
#[command(
    group(ArgGroup::new("region").args(["polygons", "bbox"])),
    after_help = "Example:\n  pointsieve steps store --polygons zcta.zip --id ZCTA5CE20 --max-speed 200km/h --agg 'sum(meters)'"
)]
pub struct StepsArgs {
    #[command(flatten)]
    matching: MatchingArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Args)]
#[command(
    group(ArgGroup::new("region").args(["polygons", "bbox"])),
    after_help = "Example:\n  pointsieve stays store --radius 200m --min-duration 20m -o stays.parquet"
)]
pub struct StaysArgs {
    #[command(flatten)]
    stay: StayArgs,
    #[command(flatten)]
    matching: MatchingArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Args)]
#[command(
    group(ArgGroup::new("region").args(["polygons", "bbox"])),
    mut_arg("split", |split| split.hide(true)),
    mut_arg("first", |first| first.hide(true)),
    after_help = "Examples:\n  pointsieve trips store -o trips.geojson\n  pointsieve trips store --while 'busy = 1' --polygons zcta.parquet --id zip --count --by from_zip,to_zip"
)]
pub struct TripsArgs {
    /// A trip is a run of fixes that meet this condition, such as "busy = 1"; may be repeated
    #[arg(long = "while", value_name = "CONDITION", conflicts_with_all = ["radius", "min_duration"])]
    while_conditions: Vec<String>,
    #[command(flatten)]
    stay: StayArgs,
    #[command(flatten)]
    matching: MatchingArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Args)]
#[command(
    group(ArgGroup::new("region").required(true).args(["polygons", "bbox"])),
    after_help = "Example:\n  pointsieve visits store --polygons sites.geojson --id name --min-duration 5m"
)]
pub struct VisitsArgs {
    #[command(flatten)]
    visit: VisitArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Args)]
#[command(
    mut_arg("polygons", |polygons| polygons.required(true)),
    mut_arg("id", |id| id.required(true)),
    mut_arg("bbox", |bbox| bbox.hide(true).conflicts_with("polygons")),
    mut_arg("split", |split| split.hide(true)),
    mut_arg("polygon_geometry", |outlines| outlines.hide(true)),
    mut_arg("gap", |gap| gap.help("The most time within a visit, and between two [default: 30m within, and any between]")),
    after_help = "Example:\n  pointsieve flows store --polygons zcta.zip --id ZCTA5CE20 --min-duration 5m"
)]
pub struct FlowsArgs {
    #[command(flatten)]
    visit: VisitArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

impl TraceArgs {
    /// `noun` is what the summary counts.
    fn run(
        self,
        mut tracks: Tracks,
        mut options: QueryOptions,
        noun: &str,
        runtime: &Runtime,
        terminal: &Terminal,
    ) -> Outcome {
        tracks.gap = self.gap.or(tracks.gap);
        tracks.max_speed = self.max_speed;
        options.tracks = Some(tracks);
        self.selection.run(options, noun, runtime, terminal)
    }
}

impl StayArgs {
    fn apply(self, mut tracks: Tracks) -> Tracks {
        tracks.radius = self.radius;
        tracks.min_duration = self.min_duration.unwrap_or(tracks.min_duration);
        tracks
    }
}

impl VisitArgs {
    fn apply(self, mut tracks: Tracks) -> Tracks {
        tracks.margin = self.margin;
        tracks.min_duration = self.min_duration.unwrap_or(tracks.min_duration);
        tracks
    }
}

impl StepsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        self.trace.run(Tracks::steps(""), self.matching.into_options(), "step", runtime, terminal)
    }
}

impl StaysArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        self.trace.run(self.stay.apply(Tracks::stays("")), self.matching.into_options(), "stay", runtime, terminal)
    }
}

impl TripsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut tracks = self.stay.apply(Tracks::trips(""));
        tracks.while_conditions = self.while_conditions;
        self.trace.run(tracks, self.matching.into_options(), "trip", runtime, terminal)
    }
}

impl VisitsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        self.trace.run(self.visit.apply(Tracks::visits("")), QueryOptions::default(), "visit", runtime, terminal)
    }
}

impl FlowsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        self.trace.run(self.visit.apply(Tracks::flows("")), QueryOptions::default(), "flow", runtime, terminal)
    }
}
