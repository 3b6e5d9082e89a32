//! A damaged store never gives a wrong answer, and `verify` names what is damaged.

use std::fs;

use crate::support::{Sandbox, WORLD};

fn built() -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.ok("build pings.csv -o store --partition-rows 500 --block-rows 100");
    let files = sandbox.ok("info store --files").lines().into_iter().map(String::from).collect();
    (sandbox, files)
}

#[test]
fn a_missing_cut_or_swapped_partition_is_named() {
    let (sandbox, files) = built();
    let [first, second] = [0, 1].map(|file| fs::read(sandbox.path(&files[file])).unwrap());
    let mut same_size = second.clone();
    same_size.resize(first.len(), 0);
    for contents in [None, Some(&first[..first.len() - 1]), Some(&second[..]), Some(&same_size[..])] {
        match contents {
            Some(bytes) => sandbox.write(&files[0], bytes),
            None => fs::remove_file(sandbox.path(&files[0])).unwrap(),
        }
        for flags in ["--count", "-o result.parquet"] {
            sandbox.fails(&format!("query store {WORLD} {flags}"), 1, &[&files[0], "restore it"]);
        }
        assert!(!sandbox.path("result.parquet").exists());
    }
    sandbox.write(&files[2], "");
    let verdict = sandbox.run("verify store --json");
    let status = verdict.says(&[&files[0], &files[2]]).status;
    let report = verdict.report();
    assert_eq!((status, &report["ok"], &report["rows"]), (Some(1), &false.into(), &1000.into()));
    assert_eq!(
        report["damaged"].as_array().unwrap().iter().map(|damage| &damage["file"]).collect::<Vec<_>>(),
        [&files[0], &files[2]]
    );
}

#[test]
fn any_changed_bit_is_found_and_never_believed() {
    let (sandbox, _) = built();
    let query = format!("query store {WORLD}");
    let mut rng = fastrand::Rng::with_seed(1);
    let answer = sandbox.ok(&query).stdout;
    assert_eq!(sandbox.ok("verify store").stdout, "ok: 2,000 rows in 4 partitions\n");
    for file in sandbox.files("store").iter().filter(|file| !file.starts_with("_delta_log")) {
        let file = format!("store/{file}");
        let sound = fs::read(sandbox.path(&file)).unwrap();
        for _ in 0..15 {
            let mut bytes = sound.clone();
            bytes[rng.usize(..sound.len())] ^= 1 << rng.u8(..8);
            sandbox.write(&file, bytes);
            sandbox.fails("verify store", 1, &[&file]);
            let outcome = sandbox.run(&query);
            assert!(
                if outcome.status == Some(0) { outcome.stdout == answer } else { outcome.stderr.contains(&file) },
                "{}",
                outcome.stderr
            );
        }
        sandbox.write(&file, sound);
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_a_damaged_store_can_be_overwritten() {
    let (sandbox, _) = built();
    let manifest = "store/_pointsieve/manifests/0000000001.json";
    sandbox.write(manifest, r#"{"format_version": 99, "anything": "else"}"#);
    for line in [
        "info store",
        "query store --unlocated",
        "verify store",
        "vacuum store",
        "build pings.csv -o store --overwrite",
    ] {
        sandbox.fails(line, 1, &["format version 99", "newer pointsieve"]);
    }
    sandbox.write(manifest, "");
    sandbox.fails("info store", 1, &[manifest, "damaged"]);
    sandbox.ok("build pings.csv -o store --overwrite");
    sandbox.ok("vacuum store").says(&["removed 5 files"]);
    sandbox.ok("verify store");
}

#[test]
fn what_is_no_store_is_said_to_be_none() {
    let sandbox = Sandbox::new();
    for command in ["history", "verify", "compact", "vacuum"] {
        sandbox.fails(&format!("{command} nowhere"), 1, &["nowhere: no such store"]);
        sandbox.fails(&format!("{command} ."), 1, &["not a pointsieve store"]);
    }
}
