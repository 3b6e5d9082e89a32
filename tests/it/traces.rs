//! Steps, stays, trips, visits and flows. scripts/interop holds random ones against brute force.

use pointsieve::{Areas, Polygons, Query, QueryOptions, Runtime, Store, Tracks};

use crate::support::Sandbox;

const AREAS: &str = "--polygons areas.csv --id name --device car";

/// Car 1 goes west, through the middle, east, and after an hour west again. Car 2 is on the border at first.
fn cars() -> Sandbox {
    let sandbox = Sandbox::new();
    let square = |(name, x): (&str, u8)| format!("{name};POLYGON (({x} 0, {0} 0, {0} 1, {x} 1))\n", x + 1);
    sandbox.write("areas.csv", format!("name;wkt\n{}", [("west", 0), ("middle", 1), ("east", 2)].map(square).concat()));
    let rows = "1,0.5,08:00 1,0.5,08:30 1,9,08:31 1,1.5,08:32 1,2.5,08:40 1,2.5,08:50 1,0.5,09:50 1,0.5,09:55 \
                2,1,08:00 2,2.5,08:10 ,0.5,08:00";
    let line =
        |row: &str| format!("0.5,{}:00\n", row.replace(",08:", ",2024-03-01 08:").replace(",09:", ",2024-03-01 09:"));
    sandbox.write(
        "cars.csv",
        format!("lat,car,lon,at\n{}0.5,2,0.5,\n", rows.split(' ').rev().map(line).collect::<String>()),
    );
    sandbox.ok("build cars.csv -o store");
    sandbox
}

#[track_caller]
fn assert_gives(sandbox: &Sandbox, command: &str, flags: &str, expected: &str) {
    for source in ["cars.csv", "store"] {
        let outcome = sandbox.ok(&format!("{command} {source} {flags}"));
        assert_eq!(outcome.lines().join(" ").replace("2024-03-01T", "").replace(":00,", ","), expected, "{flags}");
        outcome.says(&["left out 2 rows"]);
        assert!(!outcome.stderr.contains("no effect"));
    }
}

#[test]
fn a_visit_ends_at_a_gap_and_where_its_device_is_seen_elsewhere() {
    let sandbox = cars();
    let visits = |flags: &str, expected: &str| assert_gives(&sandbox, "visits", &format!("{AREAS} {flags}"), expected);
    let long = "name,car,arrived,departed,pings,seconds east,1,08:40,08:50,2,600 west,1,08:00,08:30,2,1800 west,1,09:50,09:55,2,300";
    visits("--min-duration 5m", long);
    let longest = "--time at --gap 80m --min-duration 601s --columns pings";
    visits(longest, "pings,name 2,west");
    visits(&format!("{longest} --margin 120km"), "pings,name 4,west");
    visits("--columns car,pings --gap 0 --order-by 'car desc' --limit 2", "car,pings,name 2,1,east 2,1,middle");
    visits("--agg max(seconds)", "name,count,max_seconds west,3,1800 middle,2,0 east,2,600");
    // The fix at 08:31 is too far away to be true.
    assert_gives(&sandbox, "visits", "--bbox 0,0,3,1 --device car --columns pings", "pings 5 2 2");
    sandbox.ok(&format!("visits store {AREAS} --split --format csv -o by_area"));
    assert_eq!(sandbox.read("by_area/middle.csv").lines().count(), 3);
}

#[test]
fn flows_pass_over_short_runs_and_long_gaps() {
    let sandbox = cars();
    let flows = |flags: &str, expected: &str| assert_gives(&sandbox, "flows", &format!("{AREAS} {flags}"), expected);
    flows("", "from_name,to_name,count,distinct_car east,west,1,1 middle,east,1,1 west,east,1,1 west,middle,1,1");
    flows("--min-duration 5m --gap 59m", "from_name,to_name,count,distinct_car west,east,1,1");
    let by_hour = "from_name,to_name,hour_of_day(at),count,distinct_car east,west,9,1,1 west,east,9,1,1";
    flows("--min-duration 5m --by hour_of_day(at) --input-timezone UTC --timezone Europe/Paris", by_hour);
    flows(
        "--min-duration 5m --agg max(seconds) --having from_name=east",
        "from_name,to_name,count,distinct_car,max_seconds east,west,1,1,3600",
    );
    flows("--suppress-below 2", "from_name,to_name,count,distinct_car");
}

#[test]
fn stays_and_trips_have_a_geometry_and_go_on_to_the_later_stages() {
    let sandbox = cars();
    let stays = "car,arrived,departed,pings,seconds,longitude,latitude,name 1,08:00,08:30,2,1800,0.5,0.5,west";
    assert_gives(&sandbox, "stays", &format!("{AREAS} --limit 1"), stays);
    assert_gives(&sandbox, "stays", "--device car --count", "3");
    assert_gives(
        &sandbox,
        "trips",
        &format!("{AREAS} --count --by from_name,to_name"),
        "from_name,to_name,count east,west,1 west,east,1",
    );
    assert_gives(
        &sandbox,
        "steps",
        "--device car --having kmh>1000 --columns lon,seconds",
        "lon,seconds 9,60 1.5,60 2.5,600",
    );
    sandbox.write("owners.csv", "car,owner\n1,Ann\n");
    assert_gives(&sandbox, "stays", "--device car --join owners.csv --on car --count --by owner", "owner,count Ann,3");

    let geometry = |line: &str| {
        sandbox.ok(&format!("{line} store --device car --format geojson")).report()["features"][0]["geometry"]
            .to_string()
    };
    assert_eq!(geometry("stays"), r#"{"type":"Point","coordinates":[0.5,0.5]}"#);
    let path = r#"{"type":"LineString","coordinates":[[0.5,0.5],[9.0,0.5],[1.5,0.5],[2.5,0.5]]}"#;
    assert_eq!(geometry("trips --columns meters"), path);
    assert_eq!(geometry("trips --while lon=9"), r#"{"type":"LineString","coordinates":[[9.0,0.5],[9.0,0.5]]}"#);
    assert_eq!(sandbox.ok("steps store --device car --max-speed 4000km/h --json").summary()["jumps_dropped"], 1);
}

#[test]
fn suppression_counts_devices_and_not_their_pings() {
    let sandbox = cars();
    for source in ["cars.csv", "store"] {
        let question = format!("query {source} --count --by lon --suppress-below 2");
        assert_eq!(sandbox.ok(&format!("{question} --device car")).lines(), ["lon,count", "0.5,6", "2.5,3"]);
        assert_eq!(sandbox.ok(&format!("{question} --device car --where 'car = 1'")).lines(), ["lon,count"]);
        assert_eq!(sandbox.ok(&format!("{question} --where 'car = 1'")).lines().len(), 3);
    }
}

#[test]
fn a_visit_reads_only_its_surroundings() {
    let sandbox = Sandbox::new();
    let line = |row: u32| format!("{},{},{},2024-03-01 08:{:02}\n", row % 7, row % 40, row / 40 % 40, row % 60);
    sandbox.write("in.csv", format!("device,lon,lat,time\n{}", (0..16_000).map(line).collect::<String>()));
    sandbox.ok("build in.csv -o store --block-rows 16");
    let [stored, raw] =
        ["store", "in.csv"].map(|source| sandbox.ok(&format!("visits {source} --bbox 3.9,3.9,4.1,4.1 --json")));
    assert!(stored.stdout == raw.stdout && raw.lines().len() > 5);
    assert!(stored.summary()["rows_scanned"].as_u64() < Some(800));
}

#[test]
fn mistakes_are_told_what_would_do() {
    let sandbox = cars();
    sandbox.write("timeless.csv", "lon,lat,car\n0,0,1\n");
    sandbox.fails(&format!("visits timeless.csv {AREAS}"), 1, &["--time", "\"car\""]);
    sandbox.fails(&format!("visits store {AREAS} --time car"), 1, &["choose one of \"at\""]);
    sandbox.fails(&format!("visits store {AREAS} --gap 30"), 2, &["30m", "s, m, h and d"]);
    sandbox.fails("visits store --bbox 0,0,1,1 --device bus", 1, &["--device", "\"car\""]);
    sandbox.fails("flows store --polygons areas.csv --device car", 2, &["--id"]);
    sandbox.fails("stays store --device car --max-speed 200", 2, &["200km/h"]);
    sandbox.fails("trips store --device car --while lon=1 --radius 1km", 2, &["--radius"]);
    sandbox.fails("stays store --device car --agg max(lon)", 1, &["\"lon\"", "\"longitude\""]);
    sandbox.fails("stays store", 2, &["--device"]);
}

#[test]
fn the_partials_of_shards_merge_into_the_whole_table() {
    let sandbox = cars();
    let runtime = Runtime::default();
    let mut polygons = Polygons::new(sandbox.path("areas.csv"));
    polygons.id = Some("name".into());
    let areas = Areas::read(&polygons, &runtime).unwrap();
    let store = Store::open(sandbox.path("store"), &runtime).unwrap();
    for tracks in [None, Some(Tracks::visits("car")), Some(Tracks::flows("car")), Some(Tracks::stays("car"))] {
        let mut options = QueryOptions::default();
        options.aggregates.extend(tracks.is_none().then(|| "distinct(car)".into()));
        options.tracks = tracks;
        let whole = store.query(&areas, &options).unwrap();
        let mut partials = Vec::new();
        for condition in ["at < 2024-03-01 08:35", "at >= 2024-03-01 08:35 or at is null"] {
            options.conditions = vec![condition.into()];
            let query = store.query(&areas, &options).unwrap();
            for shard in query.shards().unwrap() {
                let spec = serde_json::from_str(&serde_json::to_string(query.spec()).unwrap()).unwrap();
                let part = Query::of_shard(&shard, &areas, spec, &runtime).unwrap();
                partials.extend(part.partials(partials.is_empty()).1.map(Result::unwrap));
            }
        }
        let table = |query: &Query| query.batches().map(Result::unwrap).collect::<Vec<_>>();
        assert_eq!(table(&whole.merging(0, &partials).unwrap()), table(&whole));
        assert!(table(&whole)[0].num_rows() >= 3);
    }
}
