//! `delete`, `--replacing` and `history`.

use crate::format::with_copy_of;
use crate::support::Sandbox;

/// Ten days in the square from 0,0 to 10,10, with nulls, NaN and unlocated rows. One device keeps to a corner.
fn fleet(rows: std::ops::Range<u64>) -> String {
    let line = |row| {
        let mut rng = fastrand::Rng::with_seed(row);
        let [x, y] = [(); 2].map(|()| f64::from(rng.u32(..1_000_000)) / 1e5);
        let device = if x + y < 1.0 { "zz-corner".into() } else { format!("van-{}", rng.u8(..20)) };
        let position = if row % 500 == 7 { ",".into() } else { format!("{x},{y}") };
        let speed = ["", "NaN", "1.5", "30"][rng.usize(..4)];
        let time = format!("2024-03-{:02}T{:02}:00:00Z", rng.u8(1..=10), rng.u8(..24));
        format!("{row},{device},{time},{position},{speed},{},note {row}\n", rng.bool())
    };
    format!("row,device,time,lon,lat,speed,moving,note\n{}", rows.map(line).collect::<String>())
}

fn without(all: &[String], gone: &[String]) -> Vec<String> {
    let gone: std::collections::HashSet<_> = gone.iter().collect();
    all.iter().filter(|row| !gone.contains(row)).cloned().collect()
}

fn rows_in_order(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    sandbox.ok(&format!("query store {flags}")).stdout.lines().skip(1).map(String::from).collect()
}

/// The files under the store that hold a text, as it stands or once they are decoded.
pub fn files_with(sandbox: &Sandbox, text: &str) -> Vec<String> {
    let holds = |name: &String| {
        let path = format!("store/{name}");
        String::from_utf8_lossy(&std::fs::read(sandbox.path(&path)).unwrap()).contains(text)
            || (name.ends_with(".parquet") && sandbox.ok(&format!("query {path}")).stdout.contains(text))
    };
    sandbox.files("store").into_iter().filter(holds).collect()
}

#[test]
fn it_removes_exactly_what_the_query_returns_and_the_rest_keep_their_order() {
    let layouts = ["", "--decimals 5 --geometry --sort h3", "--sort none --no-time"];
    for layout in layouts {
        let sandbox = Sandbox::new();
        sandbox.write("a.csv", fleet(0..9000));
        sandbox.write("b.csv", fleet(9000..10_000));
        sandbox.write("list.txt", "van-3\nvan-4\nnobody\n");
        sandbox.write("shape.wkt", "POLYGON((2 2,6 3,4 7,2 2))\nPOLYGON((3 3,7 3,4 6,3 3))");
        sandbox.ok(&format!("build a.csv -o store --partition-rows 2500 --block-rows 1 {layout}"));
        sandbox.ok("build b.csv -o store --append --block-rows 16");
        let mut rows = rows_in_order(&sandbox, "");
        for flags in [
            "--where 'device = zz-corner'",
            "--where 'row = 77'",
            "--polygons shape.wkt --where 'speed > 2'",
            "--polygons shape.wkt --within 20km",
            "--where 'device in @list.txt or speed is null'",
            "--where 'time < 2024-03-03T00:00+09:00'",
            "--where 'speed >= 0' --bbox 8,0,10,10",
            "--bbox 0,0,10,9 --invert --where 'not moving = true'",
            "--unlocated",
            "--where 'row >= 9000'",
            "--bbox -180,-90,180,90",
        ] {
            let gone = rows_in_order(&sandbox, flags);
            let files = sandbox.files("store");
            let foretold = sandbox.ok(&format!("delete store {flags} --dry-run --json")).summary();
            assert_eq!(sandbox.files("store"), files);
            let done = sandbox.ok(&format!("delete store {flags} --force --json")).summary();
            for figure in ["rows_deleted", "partitions_rewritten", "partitions_dropped"] {
                assert_eq!(foretold[figure], done[figure], "{flags}");
            }
            assert!(!gone.is_empty() && done["rows_deleted"] == gone.len(), "{flags}");
            rows = without(&rows, &gone);
            sandbox.ok("vacuum store --older-than 0s");
            sandbox.ok("verify store");
            assert!(rows_in_order(&sandbox, "") == rows, "{layout} {flags}");
            assert_eq!(rows_in_order(&sandbox, flags).len(), 0);
        }
        assert_eq!(sandbox.ok("info store --json").report()["rows"], 0);
        sandbox.ok("compact store --full");
        sandbox.ok("build a.csv -o store --append").says(&["skipped 1 file", "--force"]);
        sandbox.ok("exclusions store --clear");
        sandbox.ok("build a.csv -o store --append --force");
        sandbox.ok("compact store --full");
        assert_eq!(sandbox.ok("query store --count").count(), 9000);
    }
}

#[test]
fn partitions_that_match_whole_or_cannot_match_are_not_read_and_other_row_groups_are_copied() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", fleet(0..9000));
    sandbox.write("b.csv", fleet(9000..9500));
    sandbox.ok("build a.csv -o store --partition-rows 3000 --block-rows 1");
    sandbox.ok("build b.csv -o store --append");
    let files: Vec<_> = sandbox.ok("info store --files").stdout.lines().map(String::from).collect();
    let old = files.iter().map(|file| std::fs::read(sandbox.path(file)).unwrap()).collect::<Vec<_>>();
    files.iter().for_each(|file| sandbox.write(file, "unreadable"));
    let summary = sandbox.ok("delete store --where 'row >= 9000' --json").summary();
    assert_eq!(["rows_deleted", "partitions_rewritten", "partitions_dropped"].map(|name| &summary[name]), [500, 0, 1]);

    files.iter().zip(&old).for_each(|(file, bytes)| sandbox.write(file, bytes));
    assert_eq!(sandbox.ok("delete store --where 'device = zz-corner' --json").summary()["partitions_rewritten"], 1);
    let now: Vec<_> = sandbox.ok("info store --files").stdout.lines().map(String::from).collect();
    let changed: Vec<_> = (0..3).filter(|&place| now[place] != files[place]).collect();
    assert_eq!(changed.len(), 1);
    let [before, after] = [&files, &now].map(|files| {
        let bytes = bytes::Bytes::from(std::fs::read(sandbox.path(&files[changed[0]])).unwrap());
        let footer = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap();
        let chunks = footer.row_groups().iter().map(|group| group.column(7).byte_range());
        chunks.map(|(start, length)| bytes.slice(start as usize..(start + length) as usize)).collect::<Vec<_>>()
    });
    assert_eq!((before.len(), before.iter().filter(|chunk| after.contains(chunk)).count()), (3, 2));
}

#[test]
fn after_a_vacuum_no_file_holds_a_deleted_device_also_in_a_store_of_format_1() {
    for sandbox in ["plain", "decimal"].map(with_copy_of) {
        let device = "van-1";
        sandbox.write("van-1.csv", "time,lon,lat\n2024-02-02T00:00:00Z,1,1\n");
        sandbox.ok("build van-1.csv -o store --append --batch-id van-1 --path-column device=(.*).csv");
        sandbox.ok("build later.csv -o store --append");
        let rest = rows_in_order(&sandbox, "--where 'device != van-1'");
        sandbox.ok("delete store --where 'device = van-1'").says(&["a vacuum is still due"]);
        sandbox.ok("vacuum store").says(&["deleted rows are still there"]);
        assert!(sandbox.ok("info store").stdout.contains("a vacuum is still due"));
        assert!(files_with(&sandbox, device).len() > 5);

        assert_eq!(sandbox.ok("vacuum store --older-than 0s --json").summary()["vacuum_due"], false);
        assert_eq!(files_with(&sandbox, device), [""; 0]);
        assert!(!sandbox.ok("info store").stdout.contains("vacuum"));
        sandbox.ok("verify store");
        assert!(rows_in_order(&sandbox, "") == rest);
        sandbox.ok("compact store --full");
        for again in ["van-1.csv", "van-1.csv --batch-id van-1", "later.csv --batch-id later"] {
            sandbox.ok(&format!("build {again} -o store --append")).says(&["already holds", "--force"]);
        }

        let history = sandbox.ok("history store --json").report();
        let commits = history["commits"].as_array().unwrap();
        let kinds: Vec<_> = commits.iter().map(|commit| commit["kind"].as_str().unwrap()).collect();
        assert_eq!(kinds, ["build", "append", "append", "append", "delete", "vacuum", "compact"]);
        assert_eq!([&commits[1]["rows_added"], &commits[4]["rows_removed"]], [301, 2603 - rest.len()]);
    }
}

#[test]
fn a_deletion_in_a_store_of_format_1_rewrites_only_what_it_must() {
    let sandbox = with_copy_of("plain");
    let all = rows_in_order(&sandbox, "");
    let position: Vec<_> = all[0].split(',').skip(2).take(2).collect();
    let flags = format!("--bbox {0},{1},{0},{1} --where 'trip is null'", position[1], position[0]);
    let gone = rows_in_order(&sandbox, &flags);
    let outcome = sandbox.ok(&format!("delete store {flags} --json"));
    assert_eq!(outcome.says(&["from format 1 to 3"]).summary()["partitions_rewritten"], 1);
    sandbox.ok("vacuum store --older-than 0s");
    sandbox.ok("verify store");
    assert!(rows_in_order(&sandbox, "") == without(&all, &gone));
}

#[test]
fn a_vacuum_spares_only_what_a_recent_version_lists() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", fleet(0..3000));
    sandbox.ok("build a.csv -o store --partition-rows 1000");
    sandbox.ok("delete store --where 'device = zz-corner'");
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_hours(2);
    for name in sandbox.files("store") {
        std::fs::File::open(sandbox.path("store").join(name)).unwrap().set_modified(long_ago).unwrap();
    }
    let reading = pointsieve::Store::open(sandbox.path("store"), &Default::default()).unwrap();
    sandbox.ok("delete store --where 'moving = true'");
    assert_eq!(sandbox.ok("vacuum store --json").summary()["vacuum_due"], true);
    assert_eq!(files_with(&sandbox, "zz-corner"), [""; 0]);

    let everywhere = pointsieve::Areas::new(&Default::default(), None, &Default::default()).unwrap();
    let query = reading.query(&everywhere, &Default::default()).unwrap();
    let rows = || query.batches().map(|batch| Ok(batch?.num_rows() as u64)).sum::<pointsieve::Result<u64>>();
    assert_eq!(rows().unwrap(), reading.info().rows);
    sandbox.ok("vacuum store --older-than 0s");
    assert!(rows().unwrap_err().to_string().contains("just vacuumed"));
}

#[test]
fn a_replacement_is_one_commit_and_changes_nothing_when_it_is_repeated() {
    let sandbox = Sandbox::new();
    let deliver = |rows: &str| sandbox.write("day.csv", format!("device,day,lon,lat\n{rows}"));
    let rows = || sandbox.ok("query store --columns device,day").sorted_rows().join(" ");
    let replace = "build day.csv -o store --append --batch-id second --replacing 'day = 2'";
    sandbox.write("first.csv", "device,day,lon,lat\na,1,1,1\nb,1,2,2\n");
    sandbox.ok("build first.csv -o store");
    deliver("a,2,1,1\nwrong,2,2,2\n");
    sandbox.ok("build day.csv -o store --append --batch-id second");
    sandbox.ok("compact store --full");

    deliver("a,2,1,1\nb,3,2,2\n");
    sandbox.fails(replace, 1, &["day.csv", "fails for 1 of 2 new rows", "--where"]);
    deliver("");
    assert_eq!(sandbox.run(replace).status, Some(1));
    deliver("a,2,1,1\nb,2,2,2\nc,2,3,3\n");
    sandbox.fails("build day.csv -o store --append", 1, &["has changed", "--replacing"]);
    assert_eq!(rows(), "a,1 a,2 b,1 wrong,2");
    sandbox.ok(replace).says(&["2 old rows replaced", "vacuum is still due"]);
    assert_eq!(rows(), "a,1 a,2 b,1 b,2 c,2");
    let history = sandbox.ok("history store").stdout;
    assert_eq!(
        history.lines().last().unwrap().split_whitespace().skip(2).collect::<Vec<_>>(),
        ["replace", "3", "2", "5"]
    );

    sandbox.ok("delete store --where 'device = c'");
    let files = sandbox.files("store");
    sandbox.ok(replace).says(&["has replaced rows before", "--force"]);
    sandbox.ok("build day.csv -o store --append").says(&["skipped 1 file", "--force"]);
    sandbox.ok("delete store --where 'device = c'").says(&["no row matches"]);
    assert_eq!(sandbox.files("store"), files);
    sandbox.ok(&format!("{replace} --force")).says(&["2 old rows replaced", "1 row left out"]);
    assert_eq!(rows(), "a,1 a,2 b,1 b,2");

    let piped = |row: &str| {
        let text = format!("device,day,lon,lat\n{row}\n");
        sandbox.run_with("", "build - -o store --append --batch-id first --replacing day=1", text.as_bytes())
    };
    piped("d,1,1,1").succeeded();
    piped("d,1,1,1").succeeded().says(&["has replaced rows before"]);
    assert_eq!(piped("e,1,1,1").says(&["other contents", "--force"]).status, Some(1));
    assert_eq!(rows(), "a,2 b,2 d,1");
}

#[test]
fn files_that_the_store_holds_are_taken_the_first_time_that_they_come_as_a_replacement() {
    let sandbox = Sandbox::new();
    for part in ["a", "b"] {
        sandbox.write(&format!("day/{part}.csv"), format!("part,day,lon,lat\n{part},1,1,1\n"));
    }
    sandbox.ok("build day -o store --append");
    std::fs::remove_file(sandbox.path("day/b.csv")).unwrap();
    for skipped in [0, 1] {
        let summary = sandbox.ok("build day -o store --append --replacing day=1 --json").summary();
        assert_eq!([&summary["skipped_files"], &summary["rows"]], [skipped, 1]);
    }
}

#[test]
fn it_refuses_to_run_with_nothing_that_selects() {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store");
    let files = sandbox.files("store");
    sandbox.fails("delete store", 2, &["say which rows", "--where"]);
    sandbox.fails("delete store --invert --where speed>1", 2, &["--invert needs"]);
    sandbox.fails("delete store --where ''", 2, &[]);
    sandbox.fails("delete store --where 'sped > 1'", 1, &["sped", "speed"]);
    sandbox.write("none.txt", "");
    sandbox.fails("delete store --where 'device not in @none.txt'", 2, &["every row"]);
    sandbox.fails("delete store --polygons zones.geojson --polygons-where zone=none --invert", 2, &["every row"]);
    assert_eq!(sandbox.ok("delete store --bbox -180,-90,180,90 --dry-run -q").count(), 2000);
    sandbox.fails("delete nowhere --where speed>1", 1, &["no such store"]);
    assert_eq!(sandbox.files("store"), files);
}

#[test]
fn a_repair_repeats_a_deletion_whose_manifest_is_lost() {
    for (flags, loses_all) in [("row<1000", false), ("device=zz-corner", false), ("device=zz-corner", true)] {
        let sandbox = Sandbox::new();
        sandbox.write("a.csv", fleet(0..1000));
        sandbox.write("b.csv", fleet(1000..3000));
        sandbox.ok("build a.csv -o store --partition-rows 500");
        sandbox.ok("build b.csv -o store --append");
        sandbox.ok(&format!("delete store --where {flags}"));
        let rows = rows_in_order(&sandbox, "");
        if loses_all {
            sandbox.ok("vacuum store --older-than 0s");
            std::fs::remove_dir_all(sandbox.path("store/_pointsieve/manifests")).unwrap();
        } else {
            std::fs::remove_file(sandbox.path("store/_pointsieve/manifests/0000000003.json")).unwrap();
        }
        sandbox.fails("vacuum store --older-than 0s", 1, &["no manifest accounts for", "--repair"]);
        sandbox.ok("verify store --repair");
        sandbox.ok("vacuum store --older-than 0s");
        sandbox.ok("verify store");
        assert!(rows_in_order(&sandbox, "") == rows, "{flags}");
    }
}
