//! S3 as its documents say that it behaves.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::proxy::{Action, Proxy};
use super::{Cloud, sandbox};

fn with_keys(more: (&'static str, &'static str)) -> Vec<(&'static str, &'static str)> {
    [Cloud::Aws.keys(), &[more]].concat()
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs scripts/with-s3")]
fn an_upload_may_take_any_time_while_it_moves_and_is_tried_again_if_it_stalls() {
    let uploads = AtomicUsize::new(0);
    let proxy = Proxy::start(&Cloud::Aws.endpoint(), move |_, head| {
        match head.starts_with("PUT").then(|| uploads.fetch_add(1, SeqCst)) {
            Some(0) => Action::Stall(Duration::from_hours(1)),
            Some(1) => Action::Trickle(Duration::from_secs(4)),
            _ => Action::Pass,
        }
    });
    let (sandbox, _) = sandbox(&proxy.url, &with_keys(("POINTSIEVE_STALL_SECONDS", "3")));
    sandbox.write("wide.csv", format!("lon,lat,text\n{}", format!("1,2,{}\n", "x".repeat(100_000)).repeat(160)));
    sandbox.ok(&format!("query wide.csv -o {}/wide.csv", Cloud::Aws.new_prefix()));
    assert_eq!(proxy.count("PUT "), 2);
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs scripts/with-s3")]
fn a_commit_is_tried_again_after_a_conflict_and_a_timeout() {
    let commits = AtomicUsize::new(0);
    let refusal =
        |status, code| Action::Reply(status, format!("<Error><Code>{code}</Code><Message>Again</Message></Error>"));
    let proxy = Proxy::start(&Cloud::Aws.endpoint(), move |_, head| {
        match (head.starts_with("PUT") && head.contains("/manifests/")).then(|| commits.fetch_add(1, SeqCst)) {
            Some(0) => refusal(409, "ConditionalRequestConflict"),
            Some(1) => refusal(400, "RequestTimeout"),
            _ => Action::Pass,
        }
    });
    let (sandbox, _) = Cloud::Aws.sandbox(&proxy.url);
    let summary = sandbox.ok(&format!("build pings.csv -o {} --json", Cloud::Aws.new_prefix())).summary();
    // Three tries of the manifest, and the Delta log.
    assert_eq!((summary["rows"].as_u64(), proxy.count("if-none-match")), (Some(2000), 3 + 1));
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs scripts/with-s3")]
fn with_its_newest_manifest_lost_a_bucket_gives_that_version_or_fails() {
    for (lost, count) in [(&["manifests/0000000002"][..], Some(2001)), (&["manifests/0000000002", "latest.json"], None)]
    {
        // The proxy says that it has stored these, and has not.
        let proxy = Proxy::start(&Cloud::Aws.endpoint(), move |_, head| {
            match head.starts_with("PUT") && lost.iter().any(|name| head.contains(name)) {
                true => Action::Raw(
                    b"HTTP/1.1 200 OK\r\netag: \"1\"\r\ncontent-length: 0\r\nconnection: close\r\n\r\n".into(),
                ),
                false => Action::Pass,
            }
        });
        let store = Cloud::Aws.new_prefix();
        let [(sound, _), (losing, _)] = [Cloud::Aws.endpoint(), proxy.url.clone()].map(|url| Cloud::Aws.sandbox(&url));
        sound.ok(&format!("build pings.csv -o {store}"));
        let append = losing.run_with("", &format!("build - -o {store} --append"), b"lon,lat\n1,1\n");
        // The writer reads the version back for the Delta log, and so sees the loss as a reader does.
        assert_eq!(append.status == Some(0), count.is_some(), "{}", append.stderr);
        let outcome = sound.run(&format!("query {store} --count"));
        assert_eq!(outcome.stdout.trim().parse().ok(), count, "{}", outcome.stderr);
        sound.fails(&format!("vacuum {store} --older-than 0s"), 1, &["its version 2", "--repair"]);
        sound.ok(&format!("verify {store} --repair"));
        assert_eq!(sound.ok(&format!("query {store} --count")).count(), 2001);
    }
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs scripts/with-s3")]
fn a_vacuum_on_another_machine_spares_a_live_writer_and_one_on_the_same_knows_a_dead_one() {
    let (sandbox, _) = Cloud::Aws.sandbox(&Cloud::Aws.endpoint());
    let store = Cloud::Aws.new_prefix();
    sandbox.ok(&format!("build pings.csv -o {store}"));
    let vacuum = |setup: &str| {
        sandbox.run_with(setup, &format!("vacuum {store} --older-than 0s --json"), &[]).succeeded().summary()
    };
    for is_killed in [false, true] {
        let mut child = sandbox.command("", &format!("build - -o {store} --append")).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(crate::support::random_points(0..5000).as_bytes()).unwrap();
        while vacuum("export TMPDIR=$PWD")["kept_files"] == 0 {
            assert!(child.try_wait().unwrap().is_none());
        }
        is_killed.then(|| child.kill().unwrap());
        assert_eq!(child.wait_with_output().unwrap().status.success(), !is_killed);
        assert_eq!(vacuum("")["kept_files"], 0);
    }
    assert_eq!(sandbox.ok(&format!("verify {store} --json")).report()["rows"], 7000);
}

#[test]
fn a_virtual_host_has_the_bucket_once_also_on_an_endpoint_of_one_s_own() {
    for endpoint in ["http://s3.example.test:9000", "http://bucket.s3.example.test:9000/"] {
        let (sandbox, trap) = sandbox(endpoint, &with_keys(("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true")));
        sandbox.fails("info s3://bucket/store", 1, &[]);
        assert!(trap.count("GET http://bucket.s3.example.test:9000/store/_pointsieve/latest.json") > 0);
    }
}

/// MinIO refuses such keys. Google's listing is S3's.
#[test]
#[cfg_attr(not(other_clouds), ignore = "needs scripts/with_clouds.py")]
fn odd_keys_matter_only_if_they_are_files_of_points() {
    let endpoint = Cloud::Google.endpoint();
    let (sandbox, _) = Cloud::Google.sandbox(&endpoint);
    let at = Cloud::Google.new_prefix();
    let put = |name: &str| {
        let mut server = std::net::TcpStream::connect(endpoint.trim_start_matches("http://")).unwrap();
        let rest = "authorization: Bearer dummy-token\r\nconnection: close\r\ncontent-length: 12\r\n\r\nlon,lat\n1,2\n";
        write!(server, "PUT /{}/{name} HTTP/1.1\r\n{rest}", at.trim_start_matches("gs://")).unwrap();
        server.read_to_end(&mut Vec::new()).unwrap();
    };
    [
        "a.csv",
        "a/b.csv",
        "a%26%3C.csv",
        "a//b.png",
        "/c.pdf",
        "Icon%0D",
        "odd%0D/Icon%0D",
        "./_SUCCESS",
        "_hidden//d.csv",
    ]
    .into_iter()
    .for_each(put);
    assert_eq!(sandbox.ok(&format!("query {at} --count")).says(&["passed over 5 names"]).count(), 3);
    assert_eq!(sandbox.ok(&format!("query {at}/**/*.csv --count")).count(), 3);
    put("a//b.csv");
    sandbox.fails(&format!("query {at} --count"), 1, &["/a//b.csv", "rename"]);
}
