//! A program that was written against release 0.1.1, and uses all of its Rust interface. It must never need a change.

use std::error::Error as _;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pointsieve::{
    BBox, BuildOptions, BuildSummary, ColumnType, CompactOptions, CompactSummary, Counts, Damage, Distance, Error,
    Format, Interrupt, NearestOptions, NearestSummary, Observer, Place, Polygons, Query, QueryOptions, QuerySummary,
    ReadOptions, Region, Result, Runtime, S3Options, Sort, Store, StoreInfo, TilesOptions, TilesSummary, Unit,
    Unmatched, VacuumOptions, VacuumSummary, Verdict, WriteOptions, build, compact, nearest, tiles, vacuum,
};

#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Observer for Log {
    fn stage(&self, name: &str, _total: Option<u64>, unit: Unit) {
        if matches!(unit, Unit::Bytes | Unit::Rows | Unit::Queries) {
            self.0.lock().unwrap().push(name.into());
        }
    }

    fn advance(&self, _units: u64) {}

    fn note(&self, _message: &str) {}

    fn warn(&self, message: &str) {
        self.0.lock().unwrap().push(message.into());
    }
}

fn json_has(summary: &impl serde::Serialize, fields: &str) {
    let json = serde_json::to_value(summary).unwrap();
    fields.split(' ').for_each(|field| assert!(json.get(field).is_some(), "{field} is not in {json}"));
}

fn shareable<T: Send + Sync>(value: T) -> T {
    value
}

#[test]
fn the_whole_life_of_a_store() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let log = Arc::new(Log::default());
    let mut s3 = S3Options::default();
    s3.no_sign_request = true;
    s3.instance_role = false;
    s3.variables.insert("AWS_ENDPOINT_URL".into(), "http://127.0.0.1:9".into());
    let mut runtime = Runtime::default();
    runtime.threads = 2;
    runtime.memory = 64 << 20;
    runtime.temp_dir = Some(folder.path().into());
    runtime.observer = log.clone();
    runtime.s3 = s3;

    let mut read = ReadOptions::default();
    read.lon = Some("longitude".into());
    read.lat = Some("latitude".into());
    read.delimiter = Some(b',');
    read.encoding = Some("utf-8".into());
    read.types = vec![("device".into(), ColumnType::Text), ("speed".into(), ColumnType::Float)];
    read.rejects = Some(path("rejects.csv"));
    assert!(read.point.is_none() && read.scale.is_none() && read.crs.is_none() && !read.no_header);
    let mut options = BuildOptions::default();
    options.sort = Sort::S2;
    options.bbox = Some("-180,-90,180,90".parse()?);
    options.partition_rows = Some(500);
    options.block_rows = Some(100);
    options.geometry = true;
    options.read = read;
    assert!(!options.overwrite && options.decimals.is_none());
    let built: BuildSummary = build(&["data/pings.csv"], path("store"), &options, &runtime)?;
    assert_eq!([built.input_files, built.added_rows, built.store.rows, built.store.partitions], [1, 2000, 2000, 4]);
    assert_eq!(built.skipped_files + built.cropped_rows + built.rounded_rows + built.rejected_lines, 0);
    json_has(&built, "rows runs resumed_tasks seconds format_version unlocated_rows bytes sort bbox");

    std::fs::write(path("more.csv"), "device,longitude,latitude,speed\nx,,,1\n").unwrap();
    options.append = true;
    options.bbox = None;
    options.batch_id = Some("monday".into());
    build(&[path("more.csv")], path("store"), &options, &runtime)?;
    let mut fully = CompactOptions::default();
    fully.full = true;
    let compacted: CompactSummary = compact(path("store"), &fully, &runtime)?;
    assert_eq!([compacted.merged_sets, compacted.merged_rows, compacted.store.sets], [2, 2001, 1]);
    let mut at_once = VacuumOptions::default();
    at_once.older_than = Duration::ZERO;
    let vacuumed: VacuumSummary = vacuum(path("store"), &at_once, &runtime)?;
    assert!(vacuumed.removed_files >= 5 && vacuumed.removed_bytes > 0 && vacuumed.kept_files == 0);

    let store = shareable(Store::open(path("store"), &runtime)?);
    let info: StoreInfo = store.info();
    assert_eq!((info.format_version >= 1, info.unlocated_rows, info.sort, info.geometry), (true, 1, Sort::S2, true));
    assert_eq!([info.longitude, info.latitude], ["longitude", "latitude"]);
    assert!(info.bbox.is_some() && info.decimals.is_none() && info.appended_rows + info.appended_bytes == 0);
    assert_eq!(store.files()?.len() as u64, info.partitions);

    let mut zones = Polygons::new("data/zones.geojson");
    zones.id = Some("zone".into());
    zones.only = Some(vec!["01730".into(), "02421".into(), "none".into()]);
    zones.conditions = vec!["zone != 02420".into()];
    assert!(zones.file.exists() && zones.columns.is_empty() && zones.layer.is_none() && zones.crs.is_none());
    let mut asked = QueryOptions::new(Region::Polygons(zones));
    asked.within = Some(Distance::from_metres(100.0)?);
    asked.first = true;
    asked.conditions = vec!["speed > 10".into()];
    asked.columns = Some(vec!["device".into(), "speed".into()]);
    asked.order_by = vec!["speed desc".into()];
    assert!(asked.refine && !asked.count && asked.by.is_empty() && asked.unmatched == Unmatched::Drop);
    let mut output = WriteOptions::default();
    output.path = Some(path("rows.txt"));
    output.format = Some(Format::Csv);
    output.spreadsheet = false;
    assert!(!output.no_geometry && !output.split);
    for source in [path("store"), PathBuf::from("data/pings.csv")] {
        let query = shareable(Query::new(&[source], &asked, &runtime)?);
        let Counts { by_id, summary, .. } = query.count()?;
        assert_eq!(by_id, [("01730".to_owned(), 37), ("02421".to_owned(), 84)]);
        let written: QuerySummary = query.write(&output)?;
        assert_eq!(written.rows, summary.rows);
        assert!(std::fs::read_to_string(path("rows.txt")).unwrap().starts_with("device,speed,zone\nvan-7,14,02421\n"));
        json_has(&written, "rows_scanned source_rows partitions_opened source_partitions blocks_read bytes_read");
        json_has(&written, "requests features features_sharing_ids features_skipped rejected_lines seconds");
    }
    assert!(log.0.lock().unwrap().iter().any(|warning| warning.contains("\"none\"")));
    for region in [Region::Unlocated, Region::BBox(BBox::new(0.0, 0.0, 1.0, 1.0)?)] {
        let expected = u64::from(matches!(region, Region::Unlocated));
        let query = Query::new(&[path("store")], &QueryOptions::new(region), &runtime)?;
        assert_eq!(query.count()?.summary.rows, expected);
    }

    let mut near = NearestOptions::default();
    near.k = 2;
    near.max_distance = Some("50km".parse()?);
    near.columns = Some(vec!["device".into()]);
    assert!(near.conditions.is_empty() && near.order_by.is_empty() && near.read == ReadOptions::default());
    let found: NearestSummary = nearest(path("store"), &["data/pings.csv"], &near, &output, &runtime)?;
    assert_eq!([found.rows, found.points, found.points_unmatched], [4000, 2000, 0]);
    json_has(&found, "rows_scanned partitions_opened blocks_read bytes_read requests rejected_lines seconds");

    let mut tiling = TilesOptions::default();
    tiling.max_rows = Some(500);
    tiling.halo = near.max_distance.map(|far| Distance::from_metres(far.metres() / 1000.0)).transpose()?;
    assert!(tiling.like.is_none() && !tiling.no_geometry);
    let tiled: TilesSummary = tiles(path("store"), path("tiles"), &tiling, &runtime)?;
    assert_eq!([tiled.rows, tiled.unlocated_rows, tiled.oversized_tiles], [2000, 1, 0]);
    assert!(tiled.tiles == tiled.tiles_written && tiled.largest_rows <= 500 && tiled.imbalance >= 1.0);

    let spoiled = store.files()?.remove(0);
    std::fs::write(&spoiled, "spoiled").unwrap();
    let Verdict { ok, partitions, damaged, .. } = store.verify(&runtime)?;
    let [Damage { file, problem, .. }] = &damaged[..] else { panic!("{damaged:?}") };
    assert!(!ok && partitions == info.partitions - 1 && *file == spoiled && problem.contains("damaged"));
    Ok(())
}

#[test]
fn errors_are_matched_by_their_variants() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let mut runtime = Runtime::default();
    let attempt = |input: PathBuf, runtime: &Runtime| build(&[input], path("store"), &Default::default(), runtime);
    std::fs::write(path("bad.csv"), "lon,lat\n1,2\n3\n").unwrap();
    match attempt(path("bad.csv"), &runtime).unwrap_err() {
        Error::Input { file, place, problem, remedy, .. } => {
            assert!(file.ends_with("bad.csv") && place == Some(Place::Line(3)));
            assert!(problem.contains("field") && remedy.starts_with("correct it"));
        }
        other => panic!("{other}"),
    }
    match Store::open(path("none"), &runtime).err().unwrap() {
        Error::Store { location, problem, remedy, .. } => {
            assert!(location.ends_with("none") && problem.contains("no such store") && !remedy.is_empty());
        }
        other => panic!("{other}"),
    }
    assert!(matches!("5".parse::<Distance>(), Err(Error::Usage(message)) if message.contains("unit")));
    let query = Query::new(&["data/pings.csv"], &QueryOptions::new(Region::Unlocated), &runtime).unwrap();
    let mut output = WriteOptions::default();
    output.path = Some(path("no/rows.csv"));
    let refused = shareable(query.write(&output).unwrap_err());
    assert!(refused.source().is_some());
    assert!(matches!(refused, Error::Io { action: "create", source, .. } if source.raw_os_error().is_some()));

    let interrupt = Interrupt::default();
    runtime.interrupt = interrupt.clone();
    interrupt.raise();
    assert!(matches!(attempt("data/pings.csv".into(), &runtime), Err(Error::Interrupted)));
}
