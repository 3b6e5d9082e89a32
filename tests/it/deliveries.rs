//! Deliveries that must not get into a store.

use crate::rules::{day, devices, feed};
use crate::support::{Sandbox, random_points};

#[test]
fn a_copy_under_another_name_is_not_appended_twice() {
    let sandbox = feed("a", "");
    for name in ["retry.csv", "day=9/1.csv"] {
        sandbox.write(name, sandbox.read("1.csv"));
    }
    sandbox.write("2 (1).csv", sandbox.read("2.csv"));
    sandbox.ok("build retry.csv -o store --append").says(&["retry.csv", "a copy", "--force"]);
    sandbox.ok("build 2.csv '2 (1).csv' -o store --append").says(&["a copy"]);
    assert_eq!(devices(&sandbox), "a,2");
    // Its path makes its rows differ.
    sandbox.ok("build day=9 -o store --append");
    sandbox.ok("build retry.csv -o store --append --force");
    assert_eq!(devices(&sandbox), "a,4");

    let large = format!("lon,lat\n1,1\n{}", format!("{}\n", " ".repeat(1 << 16)).repeat(260));
    sandbox.write("large.csv", &large);
    sandbox.ok("build large.csv -o other");
    sandbox.write("large-again.csv", &large);
    sandbox.fails("build large-again.csv -o other --append", 1, &["seems to be a copy", "--force"]);
}

#[test]
fn a_known_batch_with_other_contents_is_refused() {
    let sandbox = feed("a", "");
    let piped = |text: &str| sandbox.run_with("", "build - -o store --append --batch-id two", text.as_bytes());
    piped(&day(2, "a")).succeeded();
    piped(&day(2, "a")).succeeded().says(&["already holds batch"]);
    assert_eq!(piped(&day(2, "b")).says(&["other contents", "--replacing"]).status, Some(1));
    sandbox.ok("build 2.csv -o store --append --batch-id two").says(&["already holds batch"]);
    sandbox.fails("build 3.csv -o store --append --batch-id two", 1, &["other contents"]);
    sandbox.fails("build 2.csv 3.csv -o store --append --batch-id two", 1, &["other contents"]);
    assert_eq!(devices(&sandbox), "a,2");
}

#[test]
fn too_many_rejects_stop_a_build() {
    let sandbox = Sandbox::new();
    let messy = |good: u64, bad: usize| random_points(0..good) + &"broken\n".repeat(bad);
    for (good, bad, is_taken) in [(1000, 90, true), (10, 8, true), (1000, 200, false), (1, 9, false)] {
        sandbox.write("p.csv", messy(good, bad));
        let line = format!("build p.csv -o store-{good}-{bad} --rejects bad.txt");
        if !is_taken {
            sandbox.fails(&line, 1, &["too many to set aside", "p.csv, line", "--max-rejects"]);
            assert!(!sandbox.path(format!("store-{good}-{bad}")).exists());
        }
        sandbox.ok(&format!("{line}{}", if is_taken { "" } else { " --max-rejects 95%" }));
        assert_eq!(sandbox.read("bad.txt").lines().count(), bad);
    }
    sandbox.write("p.csv", messy(1000, 1));
    sandbox.fails("build p.csv -o none --rejects bad.txt --max-rejects 0", 1, &["1 of 1,001 lines"]);
    sandbox.write("spoiled.csv", messy(2, 50));
    sandbox.fails("build p.csv spoiled.csv -o none --rejects bad.txt", 1, &["spoiled.csv: 50 of 52 lines"]);
}

#[test]
fn a_device_or_a_time_under_another_name_is_refused_until_it_is_named() {
    let sandbox = feed("a,b", "");
    sandbox.ok("delete store --where device=b");
    for (number, old, new, flag) in
        [(2, "device", "maid", "--device"), (3, "device", "Who", "--device"), (4, "time", "Start Time", "--time")]
    {
        sandbox.write("new.csv", day(number, "a,b").replace(old, new));
        std::fs::rename(sandbox.path("new.csv"), sandbox.path(format!("{number}.csv"))).unwrap();
        sandbox.fails(&format!("build {number}.csv -o store --append"), 1, &[new, old, flag]);
        sandbox.ok(&format!("build {number}.csv -o store --append {flag} '{new}'"));
    }
    assert_eq!(sandbox.ok("query store --where 'time > 2024-01-01' --by device --count").sorted_rows(), ["a,4"]);
    assert_eq!(sandbox.ok("query store --limit 0").stdout, "device,time,lon,lat,accuracy\n");

    sandbox.fails("build 1.csv 2.csv -o both", 1, &["2.csv", "maid", "--device device"]);
    sandbox.ok("build 1.csv 2.csv -o both --device device");
    assert_eq!(sandbox.ok("query both --by device --count").sorted_rows(), ["a,2", "b,2"]);
}

#[test]
fn swapped_coordinates_are_refused_on_an_append() {
    // Beijing's are out of range when they are swapped, Washington's in Antarctica, and Berlin's merely elsewhere.
    for [x, y] in [[116.4, 39.9], [-77.0, 38.9], [13.4, 52.5]] {
        let sandbox = Sandbox::new();
        let rows =
            |x: f64, y: f64| String::from_iter((0..50).map(|step| format!("{},{y}\n", x + f64::from(step) / 1e3)));
        for (name, rows) in [("1", rows(x, y)), ("swapped", rows(y, x)), ("far", rows(2.3, 48.8))] {
            sandbox.write(&format!("{name}.csv"), format!("lon,lat\n{rows}"));
        }
        sandbox.ok("build 1.csv -o store --lon lon --lat lat");
        sandbox.fails("build swapped.csv -o store --append", 1, &["swapped", "--lon lat --lat lon"]);
        sandbox.fails("build far.csv swapped.csv -o store --append", 1, &["swapped"]);
        sandbox.ok("build swapped.csv -o store --append --lon lat --lat lon");
        sandbox.ok("build far.csv -o store --append");
        assert_eq!(
            sandbox.ok(&format!("query store --bbox {},{},{},{} --count", x - 1.0, y - 1.0, x + 1.0, y + 1.0)).count(),
            100
        );
    }
}

#[test]
fn epochs_of_another_unit_are_refused() {
    let sandbox = Sandbox::new();
    for (name, ts) in
        [("s", "1614765600"), ("ms", "1614679200000"), ("us", "1614679300000000"), ("later", "1714679200000")]
    {
        sandbox.write(&format!("{name}.csv"), format!("ts,lon,lat\n{ts},1,1\n"));
    }
    sandbox.ok("build ms.csv -o store --type ts=epoch-ms");
    sandbox.fails("build s.csv -o store --append", 1, &["another unit", "--type ts=epoch-s"]);
    sandbox.fails("build s.csv later.csv -o store --append", 1, &["another unit"]);
    sandbox.fails("build us.csv -o store --append", 1, &["epoch-us"]);
    sandbox.ok("build s.csv -o store --append --type ts=epoch-s");
    sandbox.ok("build later.csv -o store --append");
    assert_eq!(sandbox.ok("query store --where 'ts > 2021-01-01' --count").count(), 3);

    sandbox.ok("build ms.csv -o integers");
    sandbox.fails("build s.csv -o integers --append", 1, &["a thousand times smaller"]);
    sandbox.ok("build later.csv -o integers --append");
}

#[test]
fn an_append_that_finds_no_store_says_that_it_has_made_one() {
    let outcome = feed("a", "").ok("build 2.csv -o stroe --append -q --json");
    assert_eq!(outcome.says(&["warning: there was no store to append to"]).summary()["is_new_store"], true);
    assert!(!feed("a", "").ok("build 2.csv -o stroe --append").says(&["built stroe"]).stderr.contains("appended"));
}

#[test]
fn a_glob_over_a_store_never_gives_deleted_rows() {
    let sandbox = feed("a,b", "");
    assert_eq!(sandbox.ok("query store/*.parquet --count").count(), 2);
    sandbox.ok("delete store --where device=b");
    for line in ["query store/*.parquet", "build store/*.parquet -o copy", "nearest store --from store/*.parquet"] {
        sandbox.fails(line, 1, &["no part of its store's present version", "name the store itself"]);
    }
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(sandbox.ok("query store/*.parquet --count").count(), 1);
}

#[test]
fn a_time_that_has_moved_to_a_column_of_counts_is_refused() {
    let sandbox = feed("a,b", "--input-timezone UTC");
    sandbox.write("moved.csv", "device,event_ms,lon,lat,accuracy\na,1707000000000,-77,38.9,1\n");
    sandbox.fails("build moved.csv -o store --append", 1, &["--time event_ms"]);
    sandbox.ok("build moved.csv -o store --append --time event_ms --type event_ms=epoch-ms");
    assert_eq!(sandbox.ok("query store --where 'time = 2024-02-03' --count").count(), 1);
}
