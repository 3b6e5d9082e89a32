//! Appending, compacting and vacuuming, also while others write.

use crate::support::{Sandbox, WORLD, random_points};

fn rows(sandbox: &Sandbox, source: &str) -> Vec<String> {
    sandbox.ok(&format!("query {source} {WORLD}")).sorted_rows()
}

fn sets(sandbox: &Sandbox) -> usize {
    let files = sandbox.ok("info store --files").stdout;
    files.matches("-00000000.parquet").count()
}

#[test]
fn an_append_rewrites_nothing_and_adds_nothing_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("in/1.csv", random_points(0..3000));
    sandbox.ok("build in -o store --append --sort geohash --decimals 7");
    let before = sandbox.files("store");
    sandbox.write("in/2.csv", random_points(3000..3100));
    let appended = sandbox.ok("build in -o store --append --json");
    let summary = appended.says(&["warning: skipped 1 file", "1.csv"]).summary();
    assert_eq!([&summary["rows"], &summary["added_rows"], &summary["skipped_files"]], [3100, 100, 1]);
    assert!(before.iter().all(|file| sandbox.files("store").contains(file)));

    let piped = |id: &str| {
        sandbox
            .run_with("", &format!("build - -o store --append --batch-id {id} --json"), b"row,lon,lat\n-1,1,1\n")
            .succeeded()
    };
    assert_eq!(piped("monday").summary()["rows"], 3101);
    sandbox.ok("compact store --full");
    sandbox.ok("vacuum store --older-than 0s");
    assert_eq!(piped("monday").says(&["already holds batch \"monday\""]).summary()["rows"], 3101);
    // Saved again, it is still the same file.
    sandbox.write("in/2.csv", random_points(3000..3100));
    sandbox.ok("build ./in/../in/2.csv -o store --append").says(&["already holds", "appended 0 rows"]);
    sandbox.write("in/2.csv", random_points(3000..3100).replace("\n3050,", "\n9050,"));
    sandbox.fails("build in -o store --append", 1, &["2.csv", "has changed"]);
    sandbox.fails("build pings.csv -o store --append --decimals 5", 1, &["--decimals 7"]);
    sandbox.write("in/2.csv", random_points(3000..3100) + "-1,1,1\n");
    assert_eq!(rows(&sandbox, "store"), rows(&sandbox, "in"));
    sandbox.ok("verify store");
}

#[test]
fn appended_columns_are_cast_without_loss_or_added() {
    let sandbox = Sandbox::new();
    sandbox.write("1.csv", "zip,count,speed,lon,lat\n01730,1,1.5,1,1\n");
    sandbox.write("2.csv", "Latitude,Longitude,ZIP,speed,note,count\n2,2,90210,3,new,\n");
    sandbox.write("3.csv", "lon,lat,count\n3,3,4.0\n");
    for file in 1..=3 {
        sandbox.ok(&format!("build {file}.csv -o store --append --sort none --geometry"));
    }
    for (column, value) in
        [("count", "1.5"), ("count", "007"), ("speed", "fast"), ("speed", "9007199254740993"), ("count", "2021-03-31")]
    {
        sandbox.write("bad.csv", format!("lon,lat,{column}\n4,4,{value}\n"));
        sandbox.fails(
            "build bad.csv -o store --append",
            1,
            &["bad.csv", &format!("column \"{column}\""), "cannot hold"],
        );
    }
    let expected = "zip,count,speed,lon,lat,note\n01730,1,1.5,1,1,\n90210,,3,2,2,new\n,4,,3,3,\n";
    for _ in 0..2 {
        assert_eq!(sandbox.ok(&format!("query store {WORLD}")).stdout, expected);
        assert_eq!(sandbox.ok(&format!("query store {WORLD} --where 'note is null' --count")).count(), 2);
        sandbox.ok("verify store");
        sandbox.ok("compact store --full");
    }
}

#[test]
fn compaction_merges_small_sets_and_only_a_vacuum_removes_files() {
    let sandbox = Sandbox::new();
    for (day, rows) in [0..20_000, 20_000..20_500, 20_500..20_600, 20_600..20_610].into_iter().enumerate() {
        sandbox.write(&format!("in/{day}.csv"), random_points(rows));
        sandbox.ok("build in -o store --append --partition-rows 5000");
    }
    let before = sandbox.files("store");
    assert_eq!(sandbox.ok("compact store --json --memory 1MiB").summary()["merged_rows"], 20_610);
    sandbox.ok("compact store").says(&["nothing to merge"]);
    sandbox.ok("vacuum store").says(&["removed 0 files", "kept 11 files"]);
    assert!(before.iter().all(|file| sandbox.files("store").contains(file)));

    sandbox.ok("vacuum store --older-than 0s");
    sandbox.ok("build in -o fresh");
    assert_eq!((sets(&sandbox), rows(&sandbox, "store/*.parquet")), (1, rows(&sandbox, "in")));
    assert!(sandbox.ok(&format!("query store {WORLD}")).stdout == sandbox.ok(&format!("query fresh {WORLD}")).stdout);
}

#[test]
fn a_store_appended_month_by_month_reads_only_the_months_asked_for() {
    let sandbox = Sandbox::new();
    for month in 1..=4 {
        sandbox.write(
            &format!("{month}.csv"),
            format!("time,lon,lat\n2021-0{month}-01T00:00:00Z,1,1\n2021-0{month}-28T23:00:00Z,2,2\n"),
        );
        sandbox.ok(&format!("build {month}.csv -o store --append"));
    }
    let summary = sandbox
        .ok(&format!("query store {WORLD} --where 'time >= 2021-03-01' --where 'time <= 2021-03-31' --json"))
        .summary();
    assert_eq!([&summary["rows"], &summary["partitions_opened"]], [2, 1]);
}

/// Appends, some of them twice at once, race a compaction, a vacuum and queries.
pub fn race(sandbox: &Sandbox, store: &str) {
    for file in 0..7 {
        sandbox.write(&format!("in/{file}.csv"), random_points(file * 1000..(file + 1) * 1000));
    }
    sandbox.ok(&format!("build in/0.csv -o {store}"));
    std::thread::scope(|scope| {
        for file in [1, 2, 3, 4, 5, 6, 1, 2] {
            scope.spawn(move || {
                let append = format!("build in/{file}.csv -o {store} --append");
                let first = sandbox.run(&append);
                if first.status != Some(0) {
                    first.says(&["run the"]);
                    sandbox.ok(&append);
                }
            });
        }
        scope.spawn(|| {
            (0..4).for_each(|_| {
                drop([sandbox.ok(&format!("compact {store} --full")), sandbox.ok(&format!("vacuum {store}"))])
            })
        });
        scope.spawn(|| (0..8).for_each(|_| assert_eq!(rows(sandbox, store).len() % 1000, 0)));
    });
    assert_eq!(rows(sandbox, store), rows(sandbox, "in"));
    sandbox.ok(&format!("vacuum {store} --older-than 0s"));
    sandbox.ok(&format!("verify {store}"));
}

#[test]
fn writers_at_once_neither_lose_nor_repeat_rows() {
    race(&Sandbox::new(), "store");
}

#[test]
fn info_asks_for_a_compaction_only_if_one_would_merge() {
    let sandbox = Sandbox::new();
    sandbox.write("more.csv", sandbox.read("pings.csv").lines().take(11).collect::<Vec<_>>().join("\n"));
    let is_due = || sandbox.ok("info store --json").report()["compaction_due"] == true;
    sandbox.ok("build pings.csv -o store");
    assert!(!is_due());
    sandbox.ok("build more.csv -o store --append");
    assert!(is_due() && sandbox.ok("info store").stdout.contains("awaiting pointsieve compact"));
    assert_eq!(sandbox.ok("compact store --json").summary()["merged_sets"], 2);
    assert!(!is_due());
}
