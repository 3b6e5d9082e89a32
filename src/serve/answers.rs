//! What the page asks of the store. Each answer is a query, and its values go as text, so that none loses a digit.

use std::fs::File;

use arrow_schema::DataType;
use serde_json::{Value, json};

use super::command::command;
use super::http::for_page;
use super::outlines::outlines;
use super::question::{Choice, Question, column, require, test};
use super::site::Site;
use super::tile::RAMP;
use crate::areas::Areas;
use crate::arrays::owned_names;
use crate::error::{Error, OrEncoding, Result, refuse_any};
use crate::geometry::{BBox, Bounds};
use crate::output::{Format, WriteOptions, cells};
use crate::query::{QueryOptions, Tracks, USUAL_GAP};
use crate::runtime::Runtime;
use crate::scratch::ScratchFolder;
use crate::store::Store;
use crate::words::grouped;

const MAX_ROWS: u64 = 100_000;
/// A download is written whole among the temporary files.
const MAX_DOWNLOAD_ROWS: u64 = 10_000_000;
/// The page reads no more unasked, from a disk and from a bucket.
const MAX_UNASKED_ROWS: [u64; 2] = [5_000_000_000, 200_000_000];

type Answer = fn(&Site, &Question, &Runtime) -> Result<Value>;

/// With whether it is quick.
pub fn named(name: &str) -> Option<(bool, Answer)> {
    Some(match name {
        "store" => (true, store),
        "check" => (true, check),
        "outlines" => (true, areas_in_view),
        "area" => (true, area),
        "fix" => (true, fix),
        "count" => (false, count),
        "times" => (false, times),
        "choropleth" => (false, choropleth),
        "track" => (false, track),
        _ => return None,
    })
}

/// The store as it now is, and the question's options.
fn begin(site: &Site, question: &Question, runtime: &Runtime) -> Result<(Store, QueryOptions)> {
    let store = site.latest()?.store(runtime);
    question.options(site, &store).map(|options| (store, options))
}

fn table(store: &Store, areas: &Areas, options: QueryOptions) -> Result<Value> {
    let query = store.query(areas, &QueryOptions { limit: options.limit.or(Some(MAX_ROWS + 1)), ..options })?;
    let mut rows = query.batches().map(|batch| cells(&batch?)).collect::<Result<Vec<_>>>()?.concat();
    let is_cut = rows.len() as u64 > MAX_ROWS;
    rows.truncate(MAX_ROWS as usize);
    Ok(json!({"columns": owned_names(&*query.schema()?), "rows": rows, "cut": is_cut}))
}

fn store(site: &Site, _: &Question, runtime: &Runtime) -> Result<Value> {
    let version = site.latest()?;
    let store = version.store(runtime).snapshot;
    let time = store.time().and_then(|time| store.schema().field_with_name(&time).ok().cloned());
    let times = time.as_ref().map(|time| match time.data_type() {
        DataType::Timestamp(_, None) if site.options.input_timezone.is_none() => "clocks",
        DataType::Timestamp(..) => "instants",
        _ => "dates",
    });
    Ok(json!({
        "name": store.root().name(),
        "commit": store.commit(),
        "rows": store.extent().rows,
        "unasked": MAX_UNASKED_ROWS[usize::from(store.root().is_remote())],
        "downloadable": MAX_DOWNLOAD_ROWS,
        "bbox": version.bulk,
        "columns": owned_names(store.schema()),
        "position": store.columns.position_names(),
        "times": times,
        "device": store.device(),
        "aggregates": Vec::from_iter(store.device().map(|device| format!("distinct({})", column(&device)))),
        "areas": site.areas.as_ref().and_then(|areas| areas.columns().into_iter().next()),
        "zone": site.options.timezone,
        "basemap": site.options.basemap,
        "ramp": RAMP,
    }))
}

/// Fails as any query would with that condition, period, zone and shape.
fn check(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    let (runtime, warnings) = &runtime.overheard();
    let (store, options) = begin(site, question, runtime)?;
    let choice = question.choice()?;
    store.query(&choice.areas(site, runtime)?, &options)?;
    let warnings = Vec::from_iter(warnings.take().iter().map(|warning| for_page(warning)));
    Ok(json!({"command": command(site, store.snapshot.root(), &choice, &options)?, "warnings": warnings}))
}

fn count(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    let (store, options) = begin(site, question, runtime)?;
    let aggregates = Vec::from_iter(store.snapshot.device().map(|device| format!("distinct({})", column(&device))));
    table(&store, &question.choice()?.areas(site, runtime)?, QueryOptions { count: true, aggregates, ..options })
}

fn times(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    let (store, options) = begin(site, question, runtime)?;
    let part = if question.hourly.is_some() { "hour" } else { "day" };
    let by = vec![format!("{part}({})", column(&require(store.snapshot.time(), "time")?))];
    table(&store, &question.choice()?.areas(site, runtime)?, QueryOptions { count: true, by, ..options })
}

fn own_areas(site: &Site) -> Result<&Areas> {
    site.areas.as_ref().ok_or_else(|| Error::usage("there are no areas; serve the store with ‹polygons› and ‹id›"))
}

fn choropleth(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    let (store, options) = begin(site, question, runtime)?;
    let aggregates = Vec::from_iter(question.agg.clone().filter(|aggregate| aggregate.trim() != "count"));
    let options = QueryOptions { count: true, aggregates, having: vec!["count > 0".into()], ..options };
    let schema = store.query(own_areas(site)?, &options)?.schema()?;
    match schema.fields().last().filter(|shown| !shown.data_type().is_numeric()) {
        Some(shown) => Err(Error::usage(format!("colours need numbers, and {} is not a number", shown.name()))),
        None => table(&store, own_areas(site)?, options),
    }
}

fn view(question: &Question) -> Result<Bounds> {
    Ok(question.bbox.as_deref().unwrap_or_default().parse::<BBox>()?.parts().into_iter().collect())
}

fn areas_in_view(site: &Site, question: &Question, _: &Runtime) -> Result<Value> {
    let view = view(question)?;
    // No screen has more pixels.
    let pixel = question.pixel.unwrap_or(0.0).max((view.east - view.west) / 20_000.0);
    Ok(outlines(own_areas(site)?, &view, pixel))
}

/// The box around one.
fn area(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    Ok(json!(Choice::Area(question.id.clone().unwrap_or_default()).areas(site, runtime)?.0.bounds))
}

/// The row that is nearest to the middle of a small box.
fn fix(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    let (store, options) = begin(site, question, runtime)?;
    let (Bounds { west, south, east, north }, [lon, lat]) =
        (view(question)?, store.snapshot.columns.position_names().map(column));
    let offset = |axis, low: f64, high: f64| format!("abs({axis} - ({:?})) / {:?}", low.midpoint(high), high - low);
    let order_by = vec![format!("{} + {}", offset(lon, west, east), offset(lat, south, north))];
    let near = Choice::Box(question.bbox.clone().unwrap_or_default()).areas(site, runtime)?;
    table(&store, &near, QueryOptions { order_by, limit: Some(1), ..options })
}

fn track(site: &Site, question: &Question, runtime: &Runtime) -> Result<Value> {
    let (store, mut options) = begin(site, question, runtime)?;
    let (device, time) = (require(store.snapshot.device(), "device")?, require(store.snapshot.time(), "time")?);
    options.conditions.extend([
        test(&device, "=", question.device.as_deref().unwrap_or_default()),
        format!("{} is not null", column(&time)),
    ]);
    let position = store.snapshot.columns.position_names();
    let order_by = [&time, position[0], position[1]].map(column).into();
    let located = Choice::Box("-180,-90,180,90".into()).areas(site, runtime)?;
    let fixes = table(
        &store,
        &located,
        QueryOptions {
            columns: Some([position[0], position[1], &time].map(String::from).into()),
            order_by,
            ..options.clone()
        },
    )?;
    let stays = table(&store, &located, QueryOptions { tracks: Some(Tracks::stays(device)), ..options })?;
    Ok(json!({"fixes": fixes, "stays": stays, "gap": USUAL_GAP.as_secs()}))
}

/// Its name, and the file with the folder that holds it. It is written whole first, so that a failure gives no part.
pub fn download(
    site: &Site,
    question: &Question,
    format: &str,
    runtime: &Runtime,
) -> Result<(String, File, ScratchFolder)> {
    let (store, options) = begin(site, question, runtime)?;
    let (name, folder) = (format!("points.{}", format.parse::<Format>()?.extension()), runtime.scratch_folder()?);
    let path = folder.path().join(&name);
    let query = store.query(&question.choice()?.areas(site, runtime)?, &options)?;
    let refusal = format!("a download has at most {} rows; copy the command for more", grouped(MAX_DOWNLOAD_ROWS));
    refuse_any(&[(query.count()?.summary.rows > MAX_DOWNLOAD_ROWS, &refusal)])?;
    query.write(&WriteOptions { path: Some(path.clone()), ..WriteOptions::default() })?;
    Ok((name, File::open(path).encoding()?, folder))
}
