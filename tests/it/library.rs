//! The Rust interface.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use pointsieve::{Areas, BuildOptions, ErrorKind, Observer, Polygons, Query, QueryOptions, Region, Runtime, Store};

use crate::support::{Sandbox, random_points};

const ROWS: u64 = 40_000;

/// A store of random points, and `cells`: the hundred unit squares that cover them, each with its corner as its id.
fn store_and_cells(runtime: &Runtime) -> (Sandbox, Store, Areas) {
    let sandbox = Sandbox::new();
    sandbox.write("points.csv", random_points(0..ROWS));
    let cell = |id| {
        let [x, y, east, north] = [id / 10, id % 10, id / 10 + 1, id % 10 + 1];
        format!("{x}-{y};POLYGON (({x} {y}, {east} {y}, {east} {north}, {x} {north}, {x} {y}))\n")
    };
    sandbox.write("cells", format!("cell;wkt\n{}", (0..100).map(cell).collect::<String>()));
    sandbox.ok("build points.csv -o store --partition-rows 400");
    let mut cells = Polygons::new(sandbox.path("cells"));
    cells.id = Some("cell".into());
    let store = Store::open(sandbox.path("store"), runtime).unwrap();
    (sandbox, store, Areas::read(&cells, runtime).unwrap())
}

fn row_numbers(query: &Query) -> Vec<i64> {
    let batches = query.batches().map(Result::unwrap);
    let batches = batches.inspect(|batch| assert_eq!(batch.schema(), query.schema().unwrap()));
    batches.flat_map(|batch| batch["row"].as_primitive::<Int64Type>().values().to_vec()).collect()
}

#[test]
fn threads_share_a_store_and_areas_and_get_what_brute_force_gets() {
    let runtime = Runtime::default();
    let (sandbox, store, cells) = store_and_cells(&runtime);
    let text = sandbox.read("points.csv");
    let numbers = |line: &str| line.split(',').map(|number| number.parse().unwrap()).collect::<Vec<f64>>();
    let points: Vec<_> = text.lines().skip(1).map(numbers).collect();
    let mut options = QueryOptions::default();
    options.conditions = vec!["row >= 1000".into()];
    options.order_by = vec!["row desc".into()];
    let check = |id: &String| {
        let corner = numbers(&id.replace('-', ","));
        let is_inside = |point: &&Vec<f64>| (0..2).all(|axis| (0.0..=1.0).contains(&(point[axis + 1] - corner[axis])));
        let expected: Vec<_> = points[1000..].iter().rev().filter(is_inside).map(|point| point[0] as i64).collect();
        let query = store.query(&cells.only(&[id], &runtime).unwrap(), &options).unwrap();
        assert_eq!(row_numbers(&query), expected, "{id}");
        assert_eq!(query.count().unwrap().by_id, [(id.clone(), expected.len() as u64)]);
    };
    let ids = cells.ids();
    assert_eq!(ids.len(), 100);
    std::thread::scope(|scope| ids.chunks(25).for_each(|ids| drop(scope.spawn(|| ids.iter().for_each(check)))));
}

#[derive(Default)]
struct Progress(AtomicU64);

impl Observer for Progress {
    fn advance(&self, units: u64) {
        self.0.fetch_add(units, SeqCst);
    }
}

#[test]
fn a_reader_that_stops_early_stops_the_scan_and_nothing_else() {
    let progress = Arc::new(Progress::default());
    let mut runtime = Runtime::default();
    runtime.threads = 2;
    runtime.observer = progress.clone();
    let (_sandbox, store, cells) = store_and_cells(&runtime);
    let query = store.query(&cells, &QueryOptions::default()).unwrap();
    progress.0.store(0, SeqCst);
    assert!(query.batches().next().unwrap().unwrap().num_rows() > 0);
    let early = progress.0.swap(0, SeqCst);

    let mut batches = query.batches();
    assert_eq!(batches.by_ref().map(|batch| batch.unwrap().num_rows() as u64).sum::<u64>(), ROWS);
    assert_eq!(batches.summary().unwrap().rows, ROWS);
    assert!(early * 2 < progress.0.load(SeqCst), "{early} of {:?}", progress.0);
}

#[test]
fn an_open_store_keeps_its_version_and_its_index() {
    let runtime = Runtime::default();
    let (sandbox, store, cells) = store_and_cells(&runtime);
    let count = |store: &Store| store.query(&cells, &QueryOptions::default())?.count().map(|all| all.summary.rows);
    assert_eq!(count(&store).unwrap(), ROWS);

    let index = sandbox.files("store").into_iter().find(|name| name.contains("index")).unwrap();
    let index = sandbox.path("store").join(index);
    std::fs::rename(&index, sandbox.path("aside")).unwrap();
    assert_eq!(count(&store.reopen(&runtime).unwrap()).unwrap(), ROWS);
    assert_eq!(count(&Store::open(sandbox.path("store"), &runtime).unwrap()).unwrap_err().kind(), ErrorKind::Damaged);
    std::fs::rename(sandbox.path("aside"), &index).unwrap();

    sandbox.write("more.csv", random_points(ROWS..ROWS + 5));
    sandbox.ok("build more.csv -o store --append");
    assert_eq!([&store, &store.reopen(&runtime).unwrap()].map(|store| count(store).unwrap()), [ROWS, ROWS + 5]);
}

#[test]
fn an_error_gives_its_cause_and_its_remedy_as_data() {
    let sandbox = Sandbox::new();
    let runtime = Runtime::default();
    for (text, kind, option) in [
        (&b"1.5,2.5\n3.5,4.5\n"[..], ErrorKind::NoPosition, "no_header"),
        (b"lon,lat,name\n1,2,caf\xe9\n", ErrorKind::TextEncoding, "encoding"),
        (b"lon,lat\n1,2\n3\n", ErrorKind::Malformed, "rejects"),
        (b"lon,lat\n500000,4000000\n", ErrorKind::Coordinates, "crs"),
    ] {
        sandbox.write("in.csv", text);
        let built = pointsieve::build(&[sandbox.path("in.csv")], sandbox.path("s"), &BuildOptions::default(), &runtime);
        let error = built.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.settings().iter().any(|setting| setting.option == option), "{error}");
        assert!(!error.to_string().contains("--"), "{error}");
        sandbox.fails("build in.csv -o s", 1, &[&format!(" --{}", option.replace('_', "-"))]);
    }

    sandbox.ok("build pings.csv -o store");
    let store = Store::open(sandbox.path("store"), &runtime).unwrap();
    let everywhere = Areas::new(&Region::Everywhere, None, &runtime).unwrap();
    let kind_of = |change: fn(&mut QueryOptions)| {
        let mut options = QueryOptions::default();
        change(&mut options);
        store.query(&everywhere, &options).err().map(|error| error.kind())
    };
    assert_eq!(kind_of(|options| options.order_by.push("nope".into())), Some(ErrorKind::UnknownColumn));
    assert_eq!(kind_of(|options| options.conditions.push("speed > fast".into())), Some(ErrorKind::TypeMismatch));
    assert_eq!(kind_of(|options| options.first = true), Some(ErrorKind::InvalidOptions));
    assert_eq!(kind_of(|options| options.top = Some(1)), Some(ErrorKind::InvalidOptions));
    assert_eq!(Store::open(sandbox.path("none"), &runtime).err().unwrap().kind(), ErrorKind::NotFound);
}
