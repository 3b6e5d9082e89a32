//! Pictures of a store, and of a query on it.

mod aggregates;
mod canvas;
mod density;
mod marks;
mod overview;
mod patches;
mod raster;
mod scale;
mod sieve;
mod svg;
mod track;
mod view;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use canvas::{FONT, register_fonts};
pub use patches::{Detail, Patches, RowsInBox};
pub use raster::encode_png;
pub use view::{View, bulk};

use crate::areas::{Areas, Polygons, Region};
use crate::error::{Error, Result, refuse_any};
use crate::geometry::{BBox, Bounds};
use crate::query::QueryOptions;
use crate::runtime::Runtime;
use crate::scan::ScanRequest;
use crate::storage::{Location, Writer};
use crate::store::Store;
use canvas::{PLOT_HEIGHTS, PLOT_WIDTH};

/// What to draw. Default: the density of the rows, where nearly all of them are.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MapOptions {
    /// The part of the world to show.
    pub bbox: Option<BBox>,
    /// Show what a query of these polygons reads and keeps.
    pub polygons: Option<Polygons>,
    /// Show only the points that meet all these conditions. Those of just one device are drawn as its track.
    pub conditions: Vec<String>,
    /// The zone of times that are typed with no offset.
    pub timezone: Option<String>,
    /// The IANA zone of the store's clocks that have none.
    pub input_timezone: Option<String>,
    /// Colour the areas or cells by their rows. With neither, draw the density from the points, however long that takes.
    pub count: bool,
    /// Colour them by this aggregate, such as `distinct(device)`. There may be one, unless they are for `add`.
    pub aggregates: Vec<String>,
    /// Colour the cells of this grid, such as `h3(8)`. There may be one.
    pub by: Vec<String>,
    /// Leave out the areas or cells whose `distinct`, or else devices, or else count, is under this.
    pub suppress_below: Option<u64>,
    /// Colour them by the last of these expressions, such as `count / population as rate`.
    pub add: Vec<String>,
    /// A table whose columns the points or the areas get, by the column `on`.
    pub join: Option<PathBuf>,
    /// The column that they share with it.
    pub on: Option<String>,
    /// Default: the store's name, and what is shown.
    pub title: Option<String>,
    /// Do not write the areas' ids in them.
    pub no_labels: bool,
    /// Outline the partitions on a map of the density.
    pub partitions: bool,
}

impl MapOptions {
    fn has_aggregates(&self) -> bool {
        let is_grouped =
            !self.aggregates.is_empty() || !self.add.is_empty() || !self.by.is_empty() || self.suppress_below.is_some();
        is_grouped || (self.count && self.polygons.is_some())
    }

    /// For the subtitle.
    fn remark(&self) -> String {
        let conditions: String = self.conditions.join("; ").chars().take(60).collect();
        if conditions.is_empty() { conditions } else { format!(" Where {conditions}.") }
    }

    /// The question for the points that it shows.
    fn selection(&self) -> QueryOptions {
        let mut options =
            QueryOptions { conditions: self.conditions.clone(), timezone: self.timezone.clone(), ..Default::default() };
        options.read.input_timezone = self.input_timezone.clone();
        (options.join, options.on) = (self.join.clone(), self.on.clone());
        options
    }

    /// The scan for the points to draw, with no columns but those of the conditions.
    fn request(&self, store: &Store, areas: &Areas) -> Result<ScanRequest> {
        store.query(areas, &self.selection())?.bare_request()
    }
}

/// What a picture shows. It serialises as the JSON of `pointsieve map`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct MapSummary {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// West, south, east and north of what is drawn.
    pub bbox: Option<[f64; 4]>,
    /// The blocks whose points were read.
    pub blocks_read: u64,
    /// The bytes read from the store, its index included.
    pub bytes_read: u64,
    /// With polygons: the points of those blocks that they hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_kept: Option<u64>,
    /// With polygons: the other points of those blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_dropped: Option<u64>,
}

/// Draws a store into a PNG or SVG file.
pub fn map(
    store: impl AsRef<Path>,
    picture: impl AsRef<Path>,
    options: &MapOptions,
    runtime: &Runtime,
) -> Result<MapSummary> {
    let window = match options.bbox.map(BBox::parts).as_deref() {
        None => None,
        Some(_) if options.polygons.is_some() && !options.has_aggregates() => {
            return Err(Error::usage("give either ‹bbox› or ‹polygons›"));
        }
        Some(&[window]) => Some(window),
        Some(_) => return Err(Error::usage("a map cannot cross the antimeridian; give ‹bbox› a west below its east")),
    };
    runtime.check()?;
    let mut file = create(picture.as_ref(), &["png", "svg"], "‹output›", runtime)?;
    let store = Store::open(store, runtime)?;
    let region = options.polygons.clone().map(Region::Polygons);
    // The frame is a little wider than was asked for, and what is counted must fill it.
    let frame = window.filter(|_| options.has_aggregates()).map(|window| {
        let Bounds { west, south, east, north } =
            View::around(window, PLOT_WIDTH, PLOT_HEIGHTS).bounds.intersection(Bounds::WORLD);
        BBox::new(west, south, east, north).map(Region::BBox)
    });
    let region = region.or(frame.transpose()?).unwrap_or_default();
    let areas = Areas::new(&region, None, runtime)?;
    let may_be_track = !options.conditions.is_empty() && !options.count && !options.partitions;
    let mut canvas = match &options.polygons {
        _ if options.has_aggregates() => aggregates::aggregates(&store, &areas, window, options)?,
        None if may_be_track && let Some(track) = track::track(&store, &areas, window, options)? => track,
        None => overview::overview(&store.snapshot, window, options.request(&store, &areas)?, options)?,
        Some(_) => sieve::sieve(&store.snapshot, &areas, &options.request(&store, &areas)?, &options.remark())?,
    };
    canvas.summary.bytes_read += store.snapshot.traffic.bytes();
    canvas.title = options.title.clone().unwrap_or(canvas.title);
    canvas.frame();
    let is_svg = picture.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    file.put(&if is_svg { svg::svg(&canvas) } else { raster::png(&canvas) }?)?;
    file.publish().map(|()| canvas.summary)
}

/// Begins a picture or page before the work, so that a bad path fails at once. Insisting on
/// the extension keeps a slip of the shell from replacing an input.
pub fn create(path: &Path, extensions: &[&str], option: &str, runtime: &Runtime) -> Result<Writer> {
    let fits = path.extension().is_some_and(|given| extensions.iter().any(|known| given.eq_ignore_ascii_case(known)));
    refuse_any(&[(
        !fits,
        &format!("{option} must end in .{}, which {} does not", extensions.join(" or ."), path.display()),
    )])?;
    Location::new(path, runtime)?.create()
}
