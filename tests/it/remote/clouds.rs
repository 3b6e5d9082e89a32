//! What must hold on every cloud.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::Cloud;
use super::proxy::{Action, Proxy};
use crate::support::{WORLD, random_points};

macro_rules! on_every_cloud {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            #[cfg_attr(not(s3_server), ignore = "needs scripts/with-s3")]
            fn s3() {
                super::$test(super::Cloud::Aws);
            }

            #[test]
            #[cfg_attr(not(other_clouds), ignore = "needs scripts/with_clouds.py")]
            fn google() {
                super::$test(super::Cloud::Google);
            }

            #[test]
            #[cfg_attr(not(other_clouds), ignore = "needs scripts/with_clouds.py")]
            fn azure() {
                super::$test(super::Cloud::Azure);
            }
        }
    )*};
}

on_every_cloud!(
    inputs_polygons_spills_stores_and_results_can_all_be_there,
    refusals_resets_short_bodies_and_lost_replies_are_survived,
    another_machine_resumes_from_spills_there,
    a_small_area_takes_a_few_requests_and_the_summary_counts_them_all,
    writers_at_once_neither_lose_nor_repeat_rows
);

fn inputs_polygons_spills_stores_and_results_can_all_be_there(cloud: Cloud) {
    let (sandbox, trap) = cloud.sandbox(&cloud.endpoint());
    let at = cloud.new_prefix();
    sandbox.ok(&format!("query pings.csv {WORLD} --no-geometry -o pings.parquet"));
    for (file, name) in [
        ("pings.csv", "in/day=1/a b%20.csv"),
        ("pings.parquet", "in/day=2/b.parquet"),
        ("zones.geojson", "zones.geojson"),
    ] {
        let bytes = std::fs::read(sandbox.path(file)).unwrap();
        sandbox.write(name, &bytes);
        cloud.put(&format!("{at}/{name}"), Some(bytes));
    }
    let expected = sandbox.ok("query in --polygons zones.geojson --id zone").sorted_rows();
    sandbox.ok(&format!("build {at}/in/ -o {at}/store --temp-dir {at}/scratch --partition-rows 900"));
    for source in ["store", "in", "in/*/*.*", "in/**/[ab]*"] {
        assert_eq!(
            sandbox.ok(&format!("query {at}/{source} --polygons {at}/zones.geojson --id zone")).sorted_rows(),
            expected,
            "{source}"
        );
    }
    sandbox.ok(&format!("query {at}/store --polygons zones.geojson --id zone --no-geometry --split -o {at}/out"));
    assert_eq!(sandbox.ok(&format!("query {at}/out {WORLD}")).sorted_rows(), expected);
    sandbox.ok(&format!("build {at}/in -o {at}/store --append")).says(&["skipped 2 files"]);
    sandbox.fails(&format!("query {at}/scratch {WORLD}"), 1, &["no such file"]);
    sandbox.fails(&format!("build pings.csv -o {at}/in --overwrite"), 1, &["not a store"]);
    sandbox.fails(&format!("info {}://no-such-bucket/store", cloud.scheme()), 1, &["check the", "'s name"]);
    let piped = sandbox.run_with(
        "",
        &format!("query - --where speed>=0 --order-by time --temp-dir {at}/scratch"),
        sandbox.read("pings.csv").as_bytes(),
    );
    assert!(piped.succeeded().lines().len() > 1000 && !sandbox.path(format!("{}:", cloud.scheme())).exists());

    let files = sandbox.ok(&format!("info {at}/store --files"));
    for (file, contents) in files.lines().into_iter().rev().zip([None, Some(vec![0; 10]), Some(vec![0; 1 << 20])]) {
        cloud.put(file, contents);
        sandbox.fails(&format!("query {at}/store {WORLD} --count"), 1, &[file, "restore it"]);
    }
    assert_eq!(sandbox.run(&format!("verify {at}/store --json")).report()["damaged"].as_array().unwrap().len(), 3);
    assert_eq!(trap.count(""), 0);
}

fn refusals_resets_short_bodies_and_lost_replies_are_survived(cloud: Cloud) {
    let commit_lost = AtomicBool::new(false);
    let upload_lost = AtomicBool::new(false);
    let proxy = Proxy::start(&cloud.endpoint(), move |number, head| match number % 17 {
        _ if head.starts_with("PUT") && head.contains("manifests") && !commit_lost.fetch_xor(true, SeqCst) => {
            Action::LoseReply
        }
        _ if ((head.starts_with("POST") && head.contains("uploadId")) || head.contains("comp=blocklist"))
            && !upload_lost.swap(true, SeqCst) =>
        {
            Action::LoseReply
        }
        2 => Action::Reply(503, "<Error><Code>SlowDown</Code><Message>Later</Message></Error>".into()),
        6 => Action::Reset,
        10 => Action::CutReply,
        14 => Action::LoseReply,
        _ => Action::Pass,
    });
    let (sandbox, trap) = cloud.sandbox(&proxy.url);
    let at = cloud.new_prefix();
    for day in 0..2 {
        sandbox.write(&format!("in/{day}.csv"), random_points(day * 20_000..(day + 1) * 20_000));
        cloud.put(&format!("{at}/{day}.csv"), Some(sandbox.read(&format!("in/{day}.csv")).into()));
        sandbox
            .ok(&format!("build {at}/{day}.csv -o {at}/store --append --temp-dir {at}/scratch --partition-rows 5000"));
    }
    for line in ["delete STORE --where row<100", "compact STORE --full", "vacuum STORE --older-than 0s", "verify STORE"]
    {
        sandbox.ok(&line.replace("STORE", &format!("{at}/store")));
    }
    assert_eq!(
        sandbox.ok(&format!("query {at}/store {WORLD}")).sorted_rows(),
        sandbox.ok(&format!("query in {WORLD} --where row>=100")).sorted_rows()
    );

    // Large enough to go up in parts.
    sandbox.write("wide.csv", format!("lon,lat,text\n{}", format!("1,2,{}\n", "x".repeat(100_000)).repeat(180)));
    sandbox.ok(&format!("query wide.csv {WORLD} -o {at}/wide.csv"));
    assert!(
        proxy.count("partNumber=") + proxy.count("blockid=") >= 2
            && sandbox.ok(&format!("query {at}/wide.csv {WORLD}")).stdout == sandbox.read("wide.csv")
    );
    assert_eq!(trap.count(""), 0);
}

fn another_machine_resumes_from_spills_there(cloud: Cloud) {
    let refuse = |_, head: &str| {
        if head.replace("%2E", ".").contains("00000003.parquet") {
            Action::Reply(403, String::new())
        } else {
            Action::Pass
        }
    };
    let proxy = Proxy::start(&cloud.endpoint(), refuse);
    let at = cloud.new_prefix();
    cloud.put(&format!("{at}/p.csv"), Some(random_points(0..40_000).into()));
    let line =
        format!("build {at}/p.csv -o {at}/store --temp-dir {at}/scratch --partition-rows 10000 --memory 2MiB --json");
    cloud.sandbox(&proxy.url).0.fails(&line, 1, &["00000003.parquet", "run the same command"]);
    let summary = cloud.sandbox(&cloud.endpoint()).0.ok(&line).summary();
    assert!(summary["rows"] == 40_000 && summary["resumed_tasks"].as_u64() >= Some(4), "{summary}");
}

fn a_small_area_takes_a_few_requests_and_the_summary_counts_them_all(cloud: Cloud) {
    let proxy = Proxy::start(&cloud.endpoint(), |_, _| Action::Pass);
    let (sandbox, _) = cloud.sandbox(&proxy.url);
    let at = cloud.new_prefix();
    sandbox.write("p.csv", random_points(0..200_000));
    sandbox.ok(&format!("build p.csv -o {at} --partition-rows 50000"));
    let before = proxy.count("");
    let summary = sandbox.ok(&format!("query {at} --bbox 1,1,1.2,1.2 --columns lon,lat --json")).summary();
    assert!(summary["requests"] == proxy.count("") - before && summary["requests"].as_u64() <= Some(6), "{summary}");
}

fn writers_at_once_neither_lose_nor_repeat_rows(cloud: Cloud) {
    crate::append::race(&cloud.sandbox(&cloud.endpoint()).0, &cloud.new_prefix());
}
