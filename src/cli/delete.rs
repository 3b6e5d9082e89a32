//! `pointsieve delete`

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::common::AreaArgs;
use super::{Outcome, Terminal};
use crate::words::{counted, grouped};
use crate::{Areas, BBox, DeleteOptions, DeleteSummary, Distance, Region, Runtime, delete};

#[derive(Args)]
#[command(
    group(ArgGroup::new("region").args(["polygons", "bbox", "unlocated"])),
    mut_arg("polygons", |polygons| polygons.visible_alias("features")),
    mut_arg("id", |id| id.help("The polygons' column that names them, for --only")),
    mut_arg("polygon_columns", |columns| columns.hide(true)),
    after_help = "Examples:\n  pointsieve delete store --where 'device in @opted-out.txt' && pointsieve vacuum store --older-than 0s\n  pointsieve delete store --features clinics.geojson --within 200m --dry-run"
)]
pub struct DeleteArgs {
    /// The store's folder
    store: PathBuf,
    /// The points in a box, in place of --polygons
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true)]
    bbox: Option<BBox>,
    /// The rows with no usable position, in place of --polygons
    #[arg(long)]
    unlocated: bool,
    /// Also the points within a distance, such as 500m or 1mi, of the features, which may then be points or lines
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    within: Option<Distance>,
    /// The points that nothing holds, in place of those that something does
    #[arg(long)]
    invert: bool,
    /// Only the rows that meet a condition, such as "time < 2024-01-01"; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// The zone of times that are typed with no offset, such as America/New_York [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// The zone of the store's clocks that have none
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    input_timezone: Option<String>,
    /// The encoding of polygons and lists that are not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Remove only what is there [default: a deletion by device alone also keeps those out of later deliveries]
    #[arg(long, conflicts_with = "standing")]
    once: bool,
    /// Keep all that this selects out of later deliveries too
    #[arg(long)]
    standing: bool,
    /// The store's device column, where its name does not tell
    #[arg(long, value_name = "COLUMN")]
    device: Option<String>,
    /// Go on past what a query would warn of, and even if no row would be left
    #[arg(long)]
    force: bool,
    /// Count the rows, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    areas: AreaArgs,
}

impl DeleteArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let polygons = self.areas.into_polygons(self.encoding.clone(), runtime)?.map(Region::Polygons);
        let region = polygons.or(self.bbox.map(Region::BBox)).or(self.unlocated.then_some(Region::Unlocated));
        let mut options = DeleteOptions::default();
        options.areas = Some(Areas::new(&region.unwrap_or_default(), self.within, runtime)?);
        options.invert = self.invert;
        options.conditions = self.conditions;
        options.timezone = self.timezone;
        options.input_timezone = self.input_timezone;
        options.encoding = self.encoding;
        options.once = self.once;
        options.standing = self.standing;
        options.device = self.device;
        options.force = self.force;
        options.dry_run = self.dry_run;
        let summary = delete(&self.store, &options, runtime)?;
        if self.dry_run && terminal.is_silent() {
            terminal.report(&summary, &[summary.rows_deleted.to_string()])?;
        }
        terminal.summary(&summary, &describe(&summary))
    }
}

fn describe(summary: &DeleteSummary) -> String {
    let rows = counted(summary.rows_deleted, "row");
    let rewritten = counted(summary.partitions_rewritten, "partition");
    let dropped = grouped(summary.partitions_dropped);
    let held = grouped(summary.store.rows);
    let due = if summary.store.vacuum_due { VACUUM_DUE } else { "" };
    let matched = summary.matched_values.zip(summary.listed_values).map_or(String::new(), |(matched, listed)| {
        format!("; {} of {} matched", grouped(matched), counted(listed, "listed value"))
    });
    let stands = if summary.standing { "; it stands, so later deliveries leave such rows out" } else { "" };
    match summary.rows_deleted {
        _ if summary.dry_run => {
            format!(
                "would delete {rows} of {held}, rewrite {rewritten} and drop {dropped}{matched}; nothing has changed"
            )
        }
        0 if summary.standing => format!("no row matches{matched}{stands}{due}"),
        0 => format!("no row matches, so nothing has changed{due}"),
        _ => format!(
            "deleted {rows} in {:.2} s, which leaves {held}; rewrote {rewritten} and dropped {dropped}{matched}{stands}{due}",
            summary.seconds
        ),
    }
}

pub const VACUUM_DUE: &str = "; a vacuum is still due, as old files hold the deleted rows until pointsieve vacuum";
