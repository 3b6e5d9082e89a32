//! `pointsieve visits` and `pointsieve flows`

use std::time::Duration;

use clap::{ArgGroup, Args};

use super::query::{GroupingArgs, SelectionArgs};
use super::{Outcome, Terminal, parse_age};
use crate::{QueryOptions, Runtime, Tracks};

/// List who stayed in each area, from when and until when
#[derive(Args)]
#[command(
    group(ArgGroup::new("region").required(true).args(["polygons", "bbox"])),
    mut_arg("columns", |columns| columns.help("The result's columns to keep [default: all]")),
    after_help = "Example:\n  pointsieve visits store --polygons sites.geojson --id name --device device --min-duration 5m"
)]
pub struct VisitsArgs {
    /// A longer time between two points in an area starts a new visit
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = parse_age, allow_hyphen_values = true)]
    gap: Duration,
    /// Only the visits that last at least this long, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = parse_age, allow_hyphen_values = true)]
    min_duration: Option<Duration>,
    #[command(flatten)]
    selection: SelectionArgs,
}

/// Count the moves from each area to each other
#[derive(Args)]
#[command(
    mut_arg("polygons", |polygons| polygons.required(true)),
    mut_arg("id", |id| id.required(true)),
    mut_arg("bbox", |bbox| bbox.hide(true).conflicts_with("polygons")),
    mut_arg("split", |split| split.hide(true)),
    mut_arg("columns", |columns| columns.help("The result's columns to keep [default: all]")),
    after_help = "Example:\n  pointsieve flows store --polygons zcta.zip --id ZCTA5CE20 --device device --min-duration 5m"
)]
pub struct FlowsArgs {
    /// Only the moves that take at most this long, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_age, allow_hyphen_values = true)]
    gap: Option<Duration>,
    /// Pass over the areas where a device stays for less than this, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = parse_age, allow_hyphen_values = true)]
    min_duration: Option<Duration>,
    #[command(flatten)]
    grouping: GroupingArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl VisitsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut tracks = Tracks::visits(self.selection.reading.device());
        tracks.gap = Some(self.gap);
        tracks.min_duration = self.min_duration.unwrap_or_default();
        let mut options = QueryOptions::default();
        options.tracks = Some(tracks);
        self.selection.run(options, "visit", runtime, terminal)
    }
}

impl FlowsArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut tracks = Tracks::flows(self.selection.reading.device());
        tracks.gap = self.gap;
        tracks.min_duration = self.min_duration.unwrap_or_default();
        let mut options = QueryOptions::default();
        options.tracks = Some(tracks);
        options.by = self.grouping.by;
        options.suppress_below = self.grouping.suppress_below;
        self.selection.run(options, "flow", runtime, terminal)
    }
}
