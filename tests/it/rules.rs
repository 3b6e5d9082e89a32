//! Deletions that stand, the first build's conditions, and what stops a deletion.

use crate::delete::files_with;
use crate::support::Sandbox;

/// A row for each device on that day of February.
pub fn day(day: u8, devices: &str) -> String {
    let line = |(place, device)| format!("{device},2024-02-{day:02} 10:00:00,-77.{place},38.9,{}\n", 50 * place);
    format!("device,time,lon,lat,accuracy\n{}", String::from_iter(devices.split(',').enumerate().map(line)))
}

/// With `1.csv` to `5.csv` of those devices, and a store of the first.
pub fn feed(devices: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    (1..=5).for_each(|number| sandbox.write(&format!("{number}.csv"), day(number, devices)));
    sandbox.ok(&format!("build 1.csv -o store {flags}"));
    sandbox
}

/// Each with its rows.
pub fn devices(sandbox: &Sandbox) -> String {
    sandbox.ok("query store --by device --count").sorted_rows().join(" ")
}

fn rules(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.ok("exclusions store --json").report();
    report["rules"].as_array().unwrap().iter().map(|rule| rule["rows"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_deleted_device_stays_out_of_appends_replacements_and_overwrites() {
    let sandbox = feed("anna,bertram,carl", "");
    sandbox.write("out.txt", "bertram\nnot-seen-yet\n");
    sandbox.ok("delete store --where 'device in @out.txt'").says(&["1 of 2 listed values matched", "it stands"]);
    std::fs::remove_file(sandbox.path("out.txt")).unwrap();
    sandbox.write("2.csv", day(2, "anna,bertram,not-seen-yet,"));
    sandbox.ok("build 2.csv -o store --append").says(&["2 rows left out by standing deletions"]);
    assert_eq!(devices(&sandbox), ",1 anna,2 carl,1");
    sandbox.ok("build 1.csv -o store --append --replacing 'time < 2024-02-02'");
    sandbox.run_with("", "build - -o store --append", day(9, "bertram,anna").as_bytes()).succeeded();
    sandbox.ok("compact store --full");
    assert_eq!(devices(&sandbox), ",1 anna,3 carl,1");

    sandbox.write("other.csv", day(3, "bertram,carl").replace("device", "unit"));
    sandbox.fails("build other.csv -o store --overwrite", 1, &["deleted devices", "--device"]);
    assert_eq!(sandbox.ok("build other.csv -o store --overwrite --device unit --json").summary()["excluded_rows"], 1);
    assert_eq!(sandbox.ok("query store --columns unit").sorted_rows(), ["carl"]);
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!([files_with(&sandbox, "bertram"), files_with(&sandbox, "not-seen-yet")], [[""; 0]; 2]);
    let info = sandbox.ok("info store --json").report();
    assert_eq!((info["device"].as_str(), info["format_version"].as_u64()), (Some("unit"), Some(3)));
}

#[test]
fn a_deleted_device_is_known_in_another_spelling() {
    let uuid = "38400000-8cf0-11bd-b23e-10b96e40000d";
    for (first, gone, later) in [
        ("101,102", "101", "101.0,102.0"),
        (&format!("{uuid},102")[..], uuid, &format!("{},102", uuid.to_uppercase())[..]),
    ] {
        let sandbox = feed(first, "");
        sandbox.ok(&format!("delete store --where device={gone}"));
        sandbox.write("2.csv", day(2, later));
        sandbox.ok("build 2.csv -o store --append");
        assert_eq!(devices(&sandbox), "102,2");
    }
}

#[test]
fn only_a_deletion_by_device_alone_stands_unless_it_is_told_otherwise() {
    for (flags, after) in [
        ("--where device=b --once", "a,2 b,1 c,2"),
        ("--where 'device = b and accuracy > 0'", "a,2 b,1 c,2"),
        ("--where 'device not in (a, c)'", "a,2 c,2"),
        ("--where 'accuracy = 50'", "a,2 b,1 c,2"),
        ("--where 'accuracy = 50' --standing", "a,2 c,2"),
        ("--where 'device = b and time < 2024-02-03' --timezone Asia/Tokyo --input-timezone UTC --standing", "a,2 c,2"),
        ("--bbox -77.11,38,-77.09,39 --standing", "a,2 c,2"),
        ("--bbox -77.11,38,-77.09,39 --within 1km --invert --standing", "b,2"),
    ] {
        let sandbox = feed("a,b,c", "");
        sandbox.ok(&format!("delete store {flags}"));
        sandbox.ok("build 2.csv -o store --append");
        assert_eq!(devices(&sandbox), after, "{flags}");
    }
}

#[test]
fn a_device_whose_name_does_not_tell_is_named_once() {
    let sandbox = Sandbox::new();
    (1..=2).for_each(|number| sandbox.write(&format!("{number}.csv"), day(number, "a,b,c").replace("device", "who")));
    sandbox.ok("build 1.csv -o store");
    sandbox.ok("delete store --where who=a").says(&["may bring such rows again", "--device who"]);
    sandbox.ok("delete store --where who=b --device who");
    sandbox.ok("delete store --where who=a");
    assert_eq!(sandbox.ok("build 2.csv -o store --append --json").summary()["excluded_rows"], 2);
}

#[test]
fn exclusions_lists_the_rules_and_lifts_them() {
    let sandbox = feed("a,b,c,d,e", "--where 'accuracy < 200' --bbox -78,38,-77.05,39");
    sandbox.ok("delete store --where 'device in (b, c)'");
    for _ in 0..2 {
        sandbox.ok("delete store --where 'time < 2024-01-01' --standing");
    }
    let all = rules(&sandbox);
    assert_eq!([&all[0], &all[2], &all[3]], ["accuracy < 200", "device in (2 hashed ids)", "time < 2024-01-01"]);
    assert!(all[1].starts_with("inside the box") && all.len() == 4);
    sandbox.ok("build 2.csv -o store --append");
    assert_eq!(devices(&sandbox), "d,2");

    sandbox.fails("exclusions store --lift device=a", 1, &["lifts nothing"]);
    assert!(sandbox.ok("exclusions store --lift device=b").stdout.contains("lifted 1 device"));
    sandbox.ok("exclusions store --lift Accuracy<200");
    sandbox.ok("build 3.csv -o store --append");
    assert_eq!(devices(&sandbox), "b,1 d,3 e,1");
    sandbox.ok("exclusions store --lift 1");
    assert_eq!(rules(&sandbox), ["device in (1 hashed id)", "time < 2024-01-01"]);
    sandbox.ok("exclusions store --clear");
    sandbox.ok("build 4.csv -o store --append");
    assert_eq!(devices(&sandbox), "a,1 b,2 c,1 d,4 e,2");
}

#[test]
fn a_damaged_rule_stops_appends_until_it_is_cleared() {
    let sandbox = feed("a,b", "");
    sandbox.ok("delete store --where device=b");
    let rule = sandbox.files("store").into_iter().find(|name| name.contains("rule-")).unwrap();
    sandbox.write(&format!("store/{rule}"), "spoiled");
    sandbox.fails("verify store", 1, &[&rule]);
    sandbox.fails("build 2.csv -o store --append", 1, &[&rule, "--clear"]);
    sandbox.ok("exclusions store --clear");
    sandbox.ok("build 2.csv -o store --append");
}

#[test]
fn an_appends_flags_add_to_the_remembered_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("out.txt", "b\n");
    sandbox.write("1.csv", "a;10;10;1\nb;10;10;1\n");
    sandbox.write("2.csv", "a|20|20|1\na|20|20|500\na|900|20|1\nb|20|20|1\nc|20|20|1\nd|20|20|1\n");
    sandbox.ok("build 1.csv -o store --names device,lon,lat,accuracy --scale 10 --where 'device not in @out.txt' --bbox 0,0,5,5");
    sandbox.write("out.txt", "b\nc\n");
    sandbox
        .ok("build 2.csv -o store --append --delimiter | --where 'accuracy < 100'")
        .says(&["3 dropped by --where", "1 dropped by --bbox"]);
    assert_eq!(
        sandbox.ok("query store --columns device,longitude,latitude,accuracy").sorted_rows(),
        ["a,1,1,1", "a,2,2,1", "d,2,2,1"]
    );
    assert_eq!(rules(&sandbox).len(), 2, "an append's own flags are not remembered");
}

#[test]
fn ids_in_the_first_builds_condition_leave_no_trace() {
    let sandbox = feed("anna,bertram,carl", "--where 'device in (anna, bertram)'");
    sandbox.ok("delete store --where device=bertram");
    sandbox.ok("build 2.csv -o store --append");
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!((devices(&sandbox), files_with(&sandbox, "bertram")), ("anna,2".into(), vec![]));
}

#[test]
fn the_conditions_that_release_0_2_remembered_hold_and_lose_their_ids() {
    let sandbox = crate::format::with_copy_of_version(2, "chosen");
    sandbox.write("2.csv", day(2, "anna,bertram,carl"));
    sandbox.ok("build 2.csv -o store --append --where accuracy<1000");
    assert_eq!(devices(&sandbox), "anna,2 bertram,2");
    sandbox.ok("delete store --where device=bertram");
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(files_with(&sandbox, "bertram"), [""; 0]);
    sandbox.write("3.csv", day(3, "anna,bertram,carl"));
    sandbox.ok("build 3.csv -o store --append");
    assert_eq!(devices(&sandbox), "anna,3");
}

#[test]
fn a_deletion_stops_where_a_query_would_warn_or_no_row_would_be_left() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.csv",
        "device,time,lon,lat,accuracy\na,03/04/2021,-77,38.9,9\nb,unknown,-77,38.9,n/a?\nc,01/02/2024,-77,38.9,1000\n",
    );
    sandbox.write("keep.txt", "a\n");
    sandbox.write("none.txt", "");
    sandbox.write("swapped.wkt", "POLYGON((38 -78,39 -78,39 -76,38 -78))");
    sandbox.ok("build p.csv -o store");
    let files = sandbox.files("store");
    for (flags, status, phrase) in [
        ("--where 'accuracy > 100'", 1, "number(accuracy)"),
        ("--where 'accuracy between a and 100' --force", 1, "--type accuracy=float"),
        ("--where 'time < 2024-01-01'", 1, "--type time=timestamptz"),
        ("--where 'time < 2024-01'", 1, "letter by letter"),
        ("--where 'device != (a, b)'", 2, "device not in (a, b)"),
        ("--where 'not device = [a, b]'", 2, "device not in (a, b)"),
        ("--where 'device != @keep.txt'", 2, "device not in @keep.txt"),
        ("--where 'device not in (@keep.txt)'", 2, "device not in @keep.txt"),
        ("--where 'device != a, b'", 1, "not in (A, B)"),
        ("--where 'device = a or b'", 1, "device in (a, b)"),
        ("--where 'device in @none.txt'", 1, "has no values"),
        ("--where 'lon between 5 and 1'", 1, "lesser first"),
        ("--where 'device != nobody'", 1, "every row"),
        ("--polygons swapped.wkt --invert", 1, "order of the axes"),
        ("--polygons zones.geojson --id zone --only nowhere", 1, "not found"),
        ("--bbox -76,38,-78,39", 1, "antimeridian"),
    ] {
        sandbox.fails(&format!("delete store {flags}"), status, &[phrase]);
        assert_eq!(sandbox.files("store"), files, "{flags}");
    }
    sandbox.fails("query store --where 'accuracy > 100'", 1, &["number(accuracy)", "text(accuracy)"]);
    assert_eq!(sandbox.ok("query store --where 'text(accuracy) > 5' --count").count(), 2);
    sandbox.fails("build p.csv -o store --append --replacing 'device = a or b'", 1, &["--force"]);
    sandbox.ok("delete store --where 'device != nobody' --dry-run").says(&[
        "warning",
        "--force",
        "would delete 3 rows",
    ]);
    assert_eq!(sandbox.ok("delete store --where 'number(accuracy) > 100' --json").summary()["rows_deleted"], 1);
    assert_eq!(sandbox.ok("delete store --polygons swapped.wkt --invert --force --json").summary()["rows"], 0);
}

#[test]
fn an_overwrite_with_no_rows_is_refused() {
    let sandbox = feed("a,b", "");
    sandbox.fails("build 2.csv -o store --overwrite --where accuracy>500", 1, &["would be empty", "--force"]);
    assert_eq!(devices(&sandbox), "a,1 b,1");
}

#[test]
fn a_deletion_takes_every_spelling_of_an_id() {
    const UUID: &str = "6d92078a-8246-4ba4-ae5b-76104861e7dc";
    let sandbox = feed(&format!("{UUID},{},101.0,101,anna", UUID.to_uppercase()), "--type device=text");
    sandbox.write("out.txt", format!("{UUID}\n1.01e2\n"));
    sandbox.ok("delete store --where 'device in @out.txt'").says(&["2 of 2 listed values matched"]);
    sandbox.ok("build 2.csv -o store --append");
    assert_eq!(devices(&sandbox), "anna,2");
    for (list, cause) in [("a\0n\0n\0a\0\n\0".into(), "not text"), (format!("{UUID} 2024-02-01\n"), "one value")] {
        sandbox.write("out.txt", list);
        sandbox.fails("delete store --where 'device in @out.txt'", 1, &["out.txt", cause]);
    }
}

#[test]
fn deleted_ids_do_not_come_back_in_another_column() {
    let sandbox = feed("anna,bertram", "");
    sandbox.ok("delete store --where 'device = anna'");
    sandbox.fails("build 2.csv -o store --overwrite --device accuracy", 1, &["deleted devices by column \"device\""]);
    sandbox.write("moved.csv", "device,time,lon,lat,accuracy,maid\n,2024-02-09 10:00:00,-77,38.9,1,anna\n");
    sandbox.fails("build moved.csv -o store --append", 1, &["\"maid\""]);

    sandbox.write("users.csv", day(3, "carl,dora").replace("accuracy", "user_id"));
    sandbox.ok("build users.csv -o users");
    sandbox.ok("delete users --where 'user_id = 50'");
    sandbox.write("renamed.csv", day(4, "carl,dora").replace("accuracy", "account"));
    sandbox.fails("build renamed.csv -o users --append", 1, &["\"user_id\"", "--force"]);
}
