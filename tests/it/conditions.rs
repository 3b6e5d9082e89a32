//! Conditions, tags and groups, each on a raw file and on its store.

use crate::points::EVERY_ROW;
use crate::support::{Outcome, Sandbox, real_data};

/// Row 3 is on the border of both areas, 5 is in neither, and 6 has no position.
const EVENTS: &str = "row,lon,lat,mag,kind,zip,ok,time,day
1,0.5,0.5,3,eq,01730,true,2021-02-28T23:59:59Z,2021-02-28
2,0.5,0.5,3.5,quarry blast,90210,false,2021-03-01T00:00:00Z,2021-03-01
3,1,0.5,10,eq,90210,true,2021-03-31T23:30:00Z,2021-03-31
4,1.5,0.5,NaN,O'Brien,01730,,2021-03-31T23:30:00-05:00,2021-04-01
5,5,5,,,,false,,
6,,,-1,eq,10001,true,1969-12-31T12:00:00Z,1969-12-31
";
const AREAS: &str = "name;state;people;wkt
west;MA;100;POLYGON ((0 0, 1 0, 1 1, 0 1))
east;NY;20;POLYGON ((1 0, 2 0, 2 1, 1 1))
bare;MA;;POLYGON ((3 0, 4 0, 4 1, 3 1))
";
pub const BY_NAME: &str = "--polygons areas.csv --id name";

pub struct Events(pub Sandbox);

impl Events {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("events.csv", EVENTS);
        sandbox.write("areas.csv", AREAS);
        sandbox.ok("build events.csv -o store");
        Self(sandbox)
    }

    /// The lines of the answer, parted by spaces.
    #[track_caller]
    pub fn assert_gives(&self, flags: &str, expected: &str) -> Outcome {
        let [raw, stored] = ["events.csv", "store"].map(|source| self.0.ok(&format!("query {source} {flags}")));
        assert_eq!([raw.lines().join(" "), stored.lines().join(" ")], [expected; 2], "{flags}");
        stored
    }

    #[track_caller]
    fn assert_rows(&self, flags: &str, expected: &str) -> Outcome {
        self.assert_gives(&format!("{flags} --columns row --order-by row"), expected.trim_end())
    }
}

#[test]
fn each_operator_reads_its_value_as_the_column_s_type() {
    let events = Events::new();
    for (condition, rows) in [
        ("mag = 3", "1"),
        ("mag != 3", "2 3 6"),
        ("mag<3.5", "1 6"),
        ("mag <= \"3.5\"", "1 2 6"),
        ("mag > 3", "2 3"),
        ("MAG >= -1", "1 2 3 6"),
        ("mag is null", "5"),
        ("mag is not null", "1 2 3 4 6"),
        ("row in (5, 2, 2, 9)", "2 5"),
        ("kind != quarry blast", "1 3 4 6"),
        ("kind not in (eq, \"quarry blast\")", "4"),
        ("kind = EQ", ""),
        ("zip = 01730", "1 4"),
        ("ok = false", "2 5"),
        ("lon > 1", "4 5"),
        ("time <= 2021-03-31", "1 2 3 6"),
        ("time > 2021-03-31", "4"),
        ("time = 2021-03-31", "3"),
        ("time not in (2021-02-28, 2021-03-01)", "3 4 6"),
        ("time < 2021-03-01", "1 6"),
        ("time = 1969-12-31", "6"),
        ("time >= 2021-03-31 23:30", "3 4"),
        ("time = 2021-04-01T01:30:00+02:00", "3"),
        ("day >= 2021-03-31", "3 4"),
        ("kind = quarry blast or kind = a or mag > 5", "2 3"),
        ("not (mag > 3)", "1 6"),
        ("not (mag > 3 and ok = true)", "1 2 5 6"),
        ("mag is nan or (row between 5 and 9 and not lon is null)", "4 5"),
        ("time between 2021-03-01 and 2021-03-31", "2 3"),
        ("number(zip) < 20000 or number(kind) is not null", "1 4 6"),
    ] {
        events.assert_rows(&format!("{EVERY_ROW} --where '{condition}'"), &format!("row {rows}"));
    }
    events.assert_rows(&format!("{EVERY_ROW} --where mag>0 --where kind=eq"), "row 1 3");
}

#[test]
fn a_condition_that_cannot_be_meant_is_an_error() {
    let Events(sandbox) = Events::new();
    for (condition, status, phrase) in [
        ("mag > big", 1, "\"big\" does not fit column \"mag\""),
        ("row = 1.5", 1, "integers"),
        ("time > 03/01/2021", 1, "2021-03-01"),
        ("time > soon", 1, "2021-03-31"),
        ("depth > 3", 1, "\"mag\""),
        ("mag", 2, "no operator"),
        ("kind = a or knd = b", 1, "'a or knd = b'"),
        ("kind = a or b or kind = c", 2, "kind in (a, b)"),
        ("number(time) > 3", 1, "needs text"),
        ("row in @events.csv.missing", 1, "events.csv.missing"),
        ("kind = null", 2, "is null"),
    ] {
        for source in ["events.csv", "store"] {
            sandbox.fails(&format!("query {source} {EVERY_ROW} --where '{condition}'"), status, &[phrase]);
        }
    }
}

#[test]
fn ordering_text_by_a_number_or_a_date_is_an_error() {
    let events = Events::new();
    events.assert_rows(&format!("{EVERY_ROW} --where text(zip)>5"), "row 2 3");
    for source in ["events.csv", "store"] {
        events.0.fails(&format!("query {source} --where zip>5"), 1, &["\"zip\" is text", "number(zip)", "--type"]);
        events.0.fails(&format!("query {source} --where kind<2021-03-31"), 1, &["\"kind\" is text"]);
    }
    assert_eq!(events.assert_rows(&format!("{EVERY_ROW} --where zip=90210 --quiet"), "row 2 3").stderr, "");
}

#[test]
fn statistics_skip_partitions_and_pages_but_never_a_row() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let value = |row: usize| (row % 9000 > 2500).then_some(row / 100);
    let line = |row: usize| {
        let (number, text) =
            value(row).map_or_else(Default::default, |value| (value.to_string(), format!("k{value:03}")));
        format!("{},1,2021-{:02}-15T12:00:00Z,{number},{text}\n", rng.f64(), row / 5000 + 1)
    };
    sandbox.write("in", format!("lon,lat,time,n,t\n{}", (0..60_000).map(line).collect::<String>()));
    sandbox.ok("build in -o store --sort none --partition-rows 20000 --block-rows 500");
    let march = "--where time>=2021-03-01 --where time<=2021-03-31";
    let summary = sandbox.ok(&format!("query store --bbox 0,0,2,2 {march} --json")).summary();
    assert_eq!((&summary["rows"], &summary["partitions_opened"]), (&5000.into(), &1.into()));
    assert!(summary["rows_scanned"].as_u64().unwrap() < 10_000, "{summary}");

    // Raw Parquet is skipped by its row groups.
    sandbox.ok("query store --no-geometry -o all.parquet");
    sandbox.write("months", "time\n2021-01-15\n2021-12-15\n");
    for source in ["store", "all.parquet"] {
        for condition in ["time in @months", "not time between 2021-02-01 and 2021-11-30 or t = none"] {
            let summary = sandbox.ok(&format!("query {source} --where '{condition}' --count --json")).summary();
            assert_eq!([&summary["rows"], &summary["source_rows"]], [10_000, 60_000]);
            assert!(summary["rows_scanned"].as_u64().unwrap() <= 40_000, "{summary}");
        }
    }

    type Test = fn(&Option<usize>, usize) -> bool;
    let tests: [(&str, Test); 6] = [
        ("not (n < # and t != k100) or n is null", |value, limit| {
            value.is_none_or(|value| value >= limit || value == 100)
        }),
        ("n = #", |value, limit| *value == Some(limit)),
        ("n != #", |value, limit| value.is_some_and(|value| value != limit)),
        ("t < k#", |value, limit| value.is_some_and(|value| value < limit)),
        ("n >= #", |value, limit| value.is_some_and(|value| value >= limit)),
        ("t is null", |value, _| value.is_none()),
    ];
    for (condition, test) in tests {
        for limit in [199, 200] {
            let condition = condition.replace('#', &format!("{limit:03}"));
            let found = sandbox.ok(&format!("query store --bbox 0,0,2,2 --count --where '{condition}'")).count();
            assert_eq!(
                found as usize,
                (0..60_000).map(value).filter(|value| test(value, limit)).count(),
                "{condition}"
            );
        }
    }
}

#[test]
fn polygons_are_picked_by_conditions_and_lists_and_bring_their_columns() {
    let events = Events::new();
    events.assert_gives(&format!("{BY_NAME} --polygons-where state=MA --count"), "name,count west,3 bare,0");
    events.assert_rows("--polygons areas.csv --polygons-where people<100", "row 3 4");
    let tags = format!("{BY_NAME} --polygon-columns state,people --only east");
    events.assert_rows(&tags, "row,name,state,people 3,east,NY,20 4,east,NY,20");
    events.assert_gives(&format!("{tags} --count"), "name,state,people,count east,NY,20,2");
    for list in ["east\nnorth", "\u{feff}Name\r\n\"east\"\r\n\r\n north \r\n", "name;note\neast;x\nnorth;y\n"] {
        events.0.write("ids", list);
        events
            .assert_gives(&format!("{BY_NAME} --only @ids --count"), "name,count east,2")
            .says(&["1 id", "\"north\""]);
    }
}

#[test]
fn values_come_from_a_list_or_a_table_for_points_polygons_and_builds() {
    let events = Events::new();
    events.0.write("kinds.csv", "note,Kind\r\nx,quarry blast\r\ny,O'Brien\r\n");
    events.0.write("rows", (3..50_000).map(|row| format!("{row}\n")).collect::<String>());
    events.assert_rows("--where 'kind in @kinds.csv or row not in @rows'", "row 1 2 4");
    events.assert_gives(
        &format!("{BY_NAME} --polygons-where 'people not in @rows or name = east' --count"),
        "name,count east,2",
    );
    events.0.ok("build events.csv -o some --where 'kind in @kinds.csv or row = 6'");
    assert_eq!(events.0.ok("query some --columns row").sorted_rows(), ["2", "4", "6"]);
    for (list, rows) in [("", "1 2 3 4 5 6"), ("1.0\n2.0\n", "3 4 5 6")] {
        events.0.write("list", list);
        events.assert_rows("--where 'row not in @list'", &format!("row {rows}"));
    }
    for list in ["id,day\n1,2021-03-01\n", ",0\n0,1\n", "1,2", "[\"1\"]", "'1',\n'2'"] {
        events.0.write("list", list);
        events.0.fails("query store --where 'kind not in @list'", 1, &["list", "no column \"kind\""]);
    }
    events.0.write("list", "id\n1\n");
    events.0.fails("query store --where 'row in @list'", 1, &["list", "does not fit column \"row\"", "header"]);
    events.assert_rows("--where 'number(row) between 5.5 and 2'", "row").says(&["lesser first"]);
}

#[test]
fn typed_times_are_in_the_zone_and_must_occur_once() {
    let events = Events::new();
    let local = "--timezone America/Chicago --where";
    events.assert_rows(&format!("{local} 'time = 2021-03-31'"), "row 3 4");
    events.assert_rows(&format!("{local} 'time = 2021-03-31 18:30 or time = 2021-03-01T00:00Z'"), "row 2 3");
    events.assert_rows(&format!("{local} 'day = 2021-03-01'"), "row 2");
    events.0.fails(
        &format!("query store {local} 'time > 2021-03-14 02:30'"),
        1,
        &["does not exist", "-06:00", "-05:00"],
    );
    events.0.fails(&format!("query store {local} 'time > 2021-11-07 01:30'"), 1, &["occurs twice", "-05:00", "-06:00"]);
    events.0.fails("query store --timezone 'new york'", 2, &["America/New_York"]);
    // There, that day began at one o'clock.
    events.0.write("in.csv", "lon,lat,time\n0,0,2018-11-04T02:59:59Z\n0,0,2018-11-04T03:00:00Z\n");
    let day = "--timezone America/Sao_Paulo --where 'time = 2018-11-04' --count --by day(time)";
    assert_eq!(events.0.ok(&format!("query in.csv {day}")).lines(), ["day(time),count", "2018-11-04,1"]);
}

#[test]
fn unmatched_rows_can_be_kept_or_asked_for() {
    let events = Events::new();
    events.assert_rows(&format!("{BY_NAME} --keep-unmatched"), "row,name 1,west 2,west 3,west 3,east 4,east 5, 6,");
    events.assert_rows(&format!("{BY_NAME} --keep-unmatched --first --where mag!=3"), "row,name 2,west 3,west 6,");
    events.assert_rows("--polygons areas.csv --invert", "row 5 6");
    events.assert_rows("--unlocated", "row 6");
    events.assert_gives(&format!("{BY_NAME} --keep-unmatched --count"), "name,count west,3 east,2 bare,0 ,2");
    events.assert_gives("--polygons areas.csv --invert --count", "2");
}

#[test]
fn groups_come_sorted_and_empty_ones_are_left_out() {
    let events = Events::new();
    for (by, expected) in [
        ("--by mag", "mag,count -1,1 3,1 3.5,1 10,1 NaN,1 ,1"),
        ("--by year(time)", "year(time),count 1969,1 2021,4 ,1"),
        ("--by month(time)", "month(time),count 1969-12,1 2021-02,1 2021-03,2 2021-04,1 ,1"),
        ("--by day(time) --where mag>3", "day(time),count 2021-03-01,1 2021-03-31,1"),
        ("--by ok --by year(day)", "ok,year(day),count false,2021,1 false,,1 true,1969,1 true,2021,2 ,2021,1"),
        ("--by zip --where mag>99", "zip,count"),
    ] {
        events.assert_gives(&format!("{EVERY_ROW} --count {by}"), expected);
    }
    let expected = "name,zip,count east,01730,1 east,90210,1 west,01730,1 west,90210,2";
    events.assert_gives(&format!("{BY_NAME} --count --by zip"), expected);
    events.0.fails(&format!("query store {EVERY_ROW} --count --by year(mag)"), 1, &["dates or times"]);
    events.0.fails(&format!("query store {EVERY_ROW} --by zip"), 2, &["--count"]);
}

#[test]
#[cfg_attr(not(real_data), ignore = "needs POINTSIEVE_DATA")]
fn namesakes_that_lie_far_apart_get_a_warning() {
    let query =
        format!("query pings.csv --count -q --polygons {}", real_data("formats/census/cb_2018_us_county_20m.zip"));
    Sandbox::new().ok(&format!("{query} --id NAME")).says(&["31", "Washington"]);
    assert_eq!(Sandbox::new().ok(&format!("{query} --id GEOID")).stderr, "");
}
