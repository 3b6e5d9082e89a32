//! Times as people write them.

use super::*;

/// The values of column `t`, from a file and from its store.
#[track_caller]
fn assert_times(cells: &str, flags: &str, expected: &str) -> Outcome {
    let table =
        |cells: &str| cells.split('|').fold("lat,lon,t\n".to_owned(), |text, cell| text + &format!("1,2,{cell}\n"));
    assert_gives(table(cells), flags, &table(expected))
}

#[test]
fn a_spelling_that_can_be_read_one_way_needs_no_flag() {
    assert_times("2021/03/31 18:30|NA", "", "2021-03-31T18:30:00|");
    assert_times("01.02.2021|31.03.2021", "", "2021-02-01|2021-03-31");
    assert_times("31-Mar-2021", "", "2021-03-31");
    assert_times("31.03.2021 18:30 UTC", "", "2021-03-31T18:30:00Z");
    assert_times("01/02/2021 12:00:00 AM|03/31/2021 06:30:00 PM", "", "2021-01-02T00:00:00|2021-03-31T18:30:00");
}

#[test]
fn dates_that_could_be_read_two_ways_stay_text_and_each_offered_flag_works() {
    let dates = "01/02/2021 06:30 PM|03/04/2021 01:00 AM";
    let flags = ["%d/%m", "%m/%d"].map(|order| format!("t=timestamp:{order}/%Y %I:%M %p"));
    assert_times(dates, "", dates).says(&["warning", &flags[0], &flags[1]]);
    assert_times(dates, &format!("--type '{}'", flags[0]), "2021-02-01T18:30:00|2021-04-03T01:00:00");
    assert_times(dates, &format!("--type '{}'", flags[1]), "2021-01-02T18:30:00|2021-03-04T01:00:00");
    assert_times("13/02/2021|02/13/2021", "", "13/02/2021|02/13/2021").says(&["some day-first and some month-first"]);
    assert_refused("lat,lon,t\n1,2,01/02/2021\n", "--time t", &["t=date:%d/%m/%Y", "t=date:%m/%d/%Y"]);
}

#[test]
fn one_file_or_the_store_settles_the_order_for_the_others() {
    let sandbox = Sandbox::new();
    for (name, date) in [("a", "01/02/2021"), ("b", "02/13/2021"), ("c", "03/04/2021"), ("iso", "2021-01-01")] {
        sandbox.write(name, format!("lat,lon,t\n1,2,{date}\n"));
    }
    assert_files_give(&sandbox, "a b", "lat,lon,t\n1,2,2021-01-02\n1,2,2021-02-13\n");
    sandbox.ok("build c -o store --append");
    assert!(sandbox.ok(&format!("query store {EVERY_ROW}")).stdout.contains("2021-03-04"));
    sandbox.write("d", "lat,lon,t\n1,2,13/04/2021\n");
    sandbox.ok("build d -o store --append").says(&["day-first here", "month-first before"]);
    sandbox.ok("build iso -o other");
    sandbox.fails("build c -o other --append", 1, &["c: ", "t=date:%d/%m/%Y"]);
}

#[test]
fn an_append_follows_the_store_s_types() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "lat,lon,t,n,stop_id\n1,2,soon,few,1\n");
    sandbox.write("b", "lat,lon,t,n,stop_id\n3,4,31.03.2021,NA,7.0\n5,6,01.04.2021,7,8.0\n");
    sandbox.ok("build a -o store");
    sandbox.ok("build b -o store --append");
    let rows = sandbox.ok(&format!("query store {EVERY_ROW}")).sorted_rows();
    assert_eq!(rows, ["1,2,soon,few,1", "3,4,31.03.2021,NA,7", "5,6,01.04.2021,7,8"]);
}

#[test]
fn counts_since_1970_get_a_note_and_a_type() {
    let instant = "2021-03-31T18:30:00.250Z";
    for (unit, count) in
        [("s", "1617215400.25"), ("ms", "1617215400250"), ("us", "1617215400250000"), ("ns", "1617215400250000000")]
    {
        assert_times(count, "", count).says(&[&format!("--type t=epoch-{unit}")]);
        assert_times(count, &format!("--type t=epoch-{unit}"), instant);
    }
    assert_times("44286.7708333333", "", "44286.7708333333").says(&["--type t=excel-days"]);
    assert_times("44286.7708333333", "--type t=excel-days", "2021-03-31T18:30:00");
    assert_times("-0.5", "--type t=epoch-s", "1969-12-31T23:59:59.500Z");
    assert!(!assert_times("12", "", "12").stderr.contains("epoch"));
    assert_refused("lat,lon,t\n1,2,1617215400250\n", "--type t=epoch-s", &["line 2", "t=epoch-ms"]);
    assert_refused("lat,lon,n\n1,2,1617215400\n", "--time n", &["n=epoch-s"]);
}

#[test]
fn a_format_is_strftime_s() {
    assert_times("20210331", "--type t=date:%Y%m%d", "2021-03-31");
    assert_refused(
        "lat,lon,t\n1,2,31/03/21 10:00\n",
        "--type 't=timestamp:%d/%m/%Y %H:%M'",
        &["line 2", "t=timestamp:%d/%m/%y %H:%M"],
    );
    assert_times("3/31/21 18", "--type 't=timestamp:%m/%d/%y %H'", "2021-03-31T18:00:00");
    assert_times("2021-090T183000.5+0200", "--type t=timestamp:%Y-%jT%H%M%S.%f%z", "2021-03-31T16:30:00.500Z");
}

#[test]
fn clocks_of_a_zone_become_instants_and_those_at_a_change_are_counted() {
    let zone = "--input-timezone America/New_York";
    let clocks = "2021-11-07 01:30|2021-03-14 02:30|2021-07-01 12:00|2021-07-01T12:00+02:00";
    let instants = "2021-11-07T05:30:00Z|2021-03-14T07:30:00Z|2021-07-01T16:00:00Z|2021-07-01T10:00:00Z";
    for flags in [zone.to_owned(), format!("{zone} --type t=timestamptz")] {
        assert_times(clocks, &flags, instants).says(&["1 time that occurred twice", "1 time that never"]);
    }
    assert_times("07/11/2021 01:30|13/07/2021 12:00", zone, "2021-11-07T05:30:00Z|2021-07-13T16:00:00Z")
        .says(&["1 time that occurred twice"]);
    assert_times("2021-07-01", zone, "2021-07-01");

    let sandbox = Sandbox::new();
    sandbox.write("in", "lat,lon,t\n1,2,2021-11-07 01:30\n");
    sandbox.ok(&format!("query in {EVERY_ROW} --no-geometry -o typed.parquet"));
    assert_files_give(&sandbox, &format!("typed.parquet {zone}"), "lat,lon,t\n1,2,2021-11-07T05:30:00Z\n")
        .says(&["1 time that occurred twice"]);
}

#[test]
fn a_date_and_a_clock_add_up() {
    let text = "lat,lon,date,time\n1,2,31/03/2021,6:30 PM\n1,2,01/04/2021 12:00:00 AM,0305\n1,2,01/04/2021,\n";
    let times = read(text, "--time date+time --columns point_time").stdout;
    assert_eq!(times, "point_time\n2021-03-31T18:30:00\n2021-04-01T03:05:00\n\"\"\n");
}

#[test]
fn the_time_is_the_named_one_or_the_only_one_or_the_plainly_named_one() {
    let sandbox = Sandbox::new();
    for (names, flags, expected) in [
        ("seen,n", "", Some("seen")),
        ("seen,Timestamp", "", Some("Timestamp")),
        ("start,end", "", None),
        ("start,end", "--time END", Some("end")),
    ] {
        let second = if names.ends_with(",n") { "7" } else { "2021-03-31 11:00" };
        sandbox.write("in", format!("lat,lon,{names}\n1,2,2021-03-31 10:00,{second}\n"));
        sandbox.ok(&format!("build in -o store --overwrite {flags}"));
        assert_eq!(sandbox.ok("info store --json").report()["time"].as_str(), expected, "{names}");
    }
    assert_refused("lat,lon,t\n1,2,2021-03-31\n1,2,soon\n", "--time t", &["line 3", "\"soon\""]);
}
