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
    assert!(summary["rows"] == 2000 && proxy.count("if-none-match") == 3);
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
    assert_eq!(sandbox.ok(&format!("query {at} --count")).says(&["passed over 4 names"]).count(), 3);
    assert_eq!(sandbox.ok(&format!("query {at}/**/*.csv --count")).count(), 3);
    put("a//b.csv");
    sandbox.fails(&format!("query {at} --count"), 1, &["/a//b.csv", "rename"]);
}
