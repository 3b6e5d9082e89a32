//! One id is one device, and a time is never guessed.

use super::*;

const UUID: &str = "6d92078a-8246-4ba4-ae5b-76104861e7dc";

/// The answer's rows, which must be the same for the file and for its store.
#[track_caller]
fn ask(text: &str, reading: &str, question: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("in", text);
    sandbox.ok(&format!("build in -o store {reading}"));
    let [raw, stored] = [format!("in {reading}"), "store".into()]
        .map(|source| sandbox.ok(&format!("query {source} {question}")).stdout);
    assert_eq!(raw, stored);
    Vec::from_iter(raw.lines().skip(1)).join("|")
}

fn column(name: &str, cells: &str) -> String {
    cells.split('|').fold(format!("lat,lon,{name}\n"), |text, cell| text + &format!("1,2,{cell}\n"))
}

#[test]
fn every_spelling_of_an_id_is_one_device_and_a_null_word_is_none() {
    let upper = UUID.to_uppercase();
    let ids = format!("101|101.0| 101 |x |x|NA|\\N|NaN|00000000-0000-0000-0000-000000000000|{UUID}|{upper}|0101");
    for (name, flags) in [("device", ""), ("who", "--device who")] {
        let ask = |question: &str| ask(&column(name, &ids), flags, &question.replace("ID", name)).to_lowercase();
        assert_eq!(ask("--count --by ID"), format!("0101,1|101,3|{UUID},2|x,2|,4"));
        assert_eq!(ask("--agg distinct(ID),count(ID)"), "12,4,8");
        assert_eq!(ask("--where 'ID is null' --count --by lat"), "1,4");
        assert_eq!(ask(&format!("--where 'ID in (101, x, {UUID})' --count --by lat")), "1,7");
        assert_eq!(ask("--top 1 --per ID --order-by lat --columns lat"), "1|1|1|1|1");
    }
    assert_eq!(ask(&column("name", "101|101.0|x"), "", "--agg distinct(name)"), "3,3");
}

#[test]
fn a_word_for_null_may_be_given_to_the_build_or_to_the_query() {
    let text = column("device", "1|-1|2|-1");
    assert_eq!(ask(&text, "--null -1", "--agg distinct(device)"), "4,2");
    assert_eq!(ask(&text, "", "--null -1 --agg distinct(device)"), "4,2");
    assert_eq!(ask(&column("speed", "1|unknown|2"), "--null unknown", "--agg sum(speed)"), "3,3");
}

#[test]
fn padding_does_not_hide_a_text() {
    let text = column("flight", "AB1  |AB1  |  AB1|AB12");
    assert_eq!(ask(&text, "", "--where flight=AB1 --count --by lat"), "1,3");
    assert_eq!(ask(&column("flight", "AB1  "), "", "--where flight=AB1 --count --by lat"), "1,1");
}

#[test]
fn clocks_need_their_zone_and_instants_are_given_in_the_one_that_is_asked_for() {
    let clocks = column("time", "2024-03-10 01:30|2024-03-10 23:30");
    let zones = "--input-timezone America/New_York --timezone Asia/Tokyo";
    assert_eq!(
        ask(&clocks, "", &format!("{zones} --columns time")),
        "2024-03-10T15:30:00+09:00|2024-03-11T12:30:00+09:00"
    );
    assert_eq!(
        ask(&clocks, "", &format!("{zones} --where time>2024-03-11T12:00 --agg min(time)")),
        "1,2024-03-11T12:30:00+09:00"
    );
    assert_eq!(ask(&clocks, "", "--timezone UTC --count --by day(time)"), "2024-03-10,2");
    let instants = column("time", "2026-12-15T07:30Z");
    assert_eq!(ask(&instants, "", "--timezone America/Vancouver --columns time"), "2026-12-15T00:30:00-07:00");

    let sandbox = Sandbox::new();
    sandbox.write("in", clocks);
    sandbox.ok("build in -o store");
    for line in ["query store", "query in --where time=2024-03-10", "delete store --where time>2024-03-10T12:00"] {
        sandbox.fails(&format!("{line} --timezone Asia/Tokyo"), 1, &["--input-timezone UTC"]);
        sandbox.ok(&format!("{line} --timezone Asia/Tokyo --input-timezone UTC"));
    }
    assert_eq!(sandbox.ok("query store --count").count(), 1);
}

#[test]
fn a_time_that_stayed_text_is_not_quietly_unequal_to_a_day() {
    let sandbox = Sandbox::new();
    sandbox.write("in", column("seen", "2021-03-02 10:00:00|soon"));
    sandbox.ok("build in -o store");
    for source in ["in", "store"] {
        sandbox.fails(&format!("query {source} --where seen=2021-03-02"), 1, &["--type seen=", "text(seen)"]);
        assert_eq!(sandbox.ok(&format!("query {source} --where text(seen)=2021-03-02 --count")).count(), 0);
    }
    assert_eq!(ask(&column("seen", "2021-03-02|soon"), "", "--where seen=2021-03-02 --columns seen"), "2021-03-02");
    assert_eq!(
        ask(&column("time", "2021-03-02 10:00:00|0000-00-00 00:00:00"), "", "--where time=2021-03-02 --columns lat"),
        "1"
    );
}

#[test]
fn a_later_delivery_does_not_settle_a_time_that_was_in_doubt() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "lat,lon,device,timestamp,eta\n1,2,7,1617215400,2021-04-01 10:00\n");
    sandbox.write("b", "lat,lon,device,eta\n1,2,7,2021-04-02 10:00\n");
    sandbox.ok("build a -o store").says(&["warning", "no time", "--type timestamp=epoch-s", "--time eta"]);
    sandbox.ok("build b -o store --append");
    sandbox.fails("visits store --bbox 0,0,3,3", 1, &["no time", "--type timestamp=epoch-s"]);
    assert_eq!(sandbox.ok("visits store --bbox 0,0,3,3 --time eta").lines().len(), 3);
}

#[test]
fn a_device_or_a_time_may_be_a_member_of_an_object() {
    let line = |speed: u32| {
        format!(
            r#"{{"lat":1,"lon":2,"vehicle":{{"id":7,"speed":{speed}}},"fix":{{"time":"2024-03-01T10:0{speed}:00Z"}},"loaded":"2024-03-02T00:00:00Z"}}"#
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write("in", [1, 2].map(line).join("\n"));
    sandbox.ok("build in -o store").says(&["no time", "--time fix.time"]);
    sandbox.fails("build in -o other --device vehicel", 1, &["vehicel"]);
    sandbox.ok("build in -o store --overwrite --time fix.time");
    for source in ["store", "in --time fix.time"] {
        let visits = sandbox.ok(&format!("visits {source} --bbox 0,0,3,3 --columns pings,seconds"));
        assert_eq!(visits.lines()[1..], ["2,60"]);
    }
}

#[test]
fn ids_that_are_equal_only_as_numbers_are_two_devices() {
    assert_eq!(ask(&column("device", "1.1|1.10"), "", "--agg distinct(device)"), "2,2");
}

#[test]
fn a_date_has_a_rival_in_any_clock_or_epoch_beside_it() {
    for (name, cell, hint) in [
        ("hour", "13", "--time date+hour"),
        ("time", "1899-12-30 13:00:00", "--time date+time"),
        ("tst", "1709298000", "--time tst --type tst=epoch-s"),
        ("utc", "1709298000000", "--time utc --type utc=epoch-ms"),
        ("ts", "2024030113", "--time ts --type ts=timestamp:%Y%m%d%H"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in", format!("lat,lon,date,{name}\n1,2,2024-03-01,{cell}\n"));
        let said = sandbox.ok("build in -o store").stderr.replace(['\'', '"'], "");
        assert!(said.contains("no time") && said.contains(hint), "{said}");
        sandbox.ok(&format!("build in -o store --overwrite {hint}"));
        let time = sandbox.ok("info store --json").report()["time"].as_str().unwrap().to_owned();
        assert!(sandbox.ok(&format!("query store --columns {time}")).stdout.contains("2024-03-01T13:00:00"), "{name}");
    }
}

#[test]
fn a_store_has_only_its_own_position() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "lat,lon,to_lat,to_lon\n1,2,3,4\n");
    sandbox.ok("build in -o store --lon lon --lat lat");
    sandbox.fails("query store --lon to_lon --lat to_lat --bbox 3,2,5,4", 2, &["sorted by \"lon\" and \"lat\""]);
}

#[test]
fn longitudes_that_overflowed_get_a_flag_that_puts_them_right() {
    let text = "latitudeE7,longitudeE7\n407000000,3554967296\n";
    assert_refused(text, "", &["--scale 1e7 --notation uint32"]);
    assert_eq!(ask(text, "--scale 1e7 --notation uint32", "--columns longitude,latitude"), "-74,40.7");
}
