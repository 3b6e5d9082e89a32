//! What servers may rightly do, on a mock.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::proxy::{Action, Proxy};
use crate::points::gzip;
use crate::support::Sandbox;

fn rows(label: &str, count: usize) -> Vec<u8> {
    format!("lon,lat,v\n{}", format!("-74.05,40.7,{label}\n").repeat(count)).into()
}

fn raw(status: u16, headers: &str, body: &[u8]) -> Action {
    Action::Raw([format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n").as_bytes(), body].concat())
}

fn range_of(head: &str) -> Option<[usize; 2]> {
    let (first, last) = head.lines().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'))?;
    Some([first, last].map(|end| end.parse().unwrap()))
}

fn object(head: &str, bytes: &[u8], tag: &str) -> Action {
    let about = format!("etag: \"{tag}\"\r\nlast-modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n");
    let Some([first, last]) = range_of(head) else {
        let body = if head.starts_with("HEAD") { &[] } else { bytes };
        return raw(200, &format!("{about}content-length: {}\r\n", bytes.len()), body);
    };
    let last = last.min(bytes.len() - 1);
    let place =
        format!("content-range: bytes {first}-{last}/{}\r\ncontent-length: {}\r\n", bytes.len(), last + 1 - first);
    raw(206, &(about + &place), &bytes[first..=last])
}

fn beside(server: &Proxy) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let keys = [("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummydummy")];
    let places = ["AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST"].map(|name| (name, server.url.as_str()));
    sandbox.environment.extend([keys, places].concat().into_iter().map(|(name, value)| (name.into(), value.into())));
    sandbox
}

#[test]
fn an_object_that_is_replaced_between_two_streams_is_not_mixed() {
    for is_web in [false, true] {
        let is_new = AtomicBool::new(false);
        let has_served = AtomicBool::new(false);
        let server = Proxy::start("", move |_, head| {
            let starts_stream = head.starts_with("HEAD") || range_of(head) == Some([0, 0]);
            is_new.fetch_or(starts_stream && has_served.load(Relaxed), Relaxed);
            has_served.fetch_or(range_of(head).is_some_and(|[first, _]| first > 0), Relaxed);
            let label = if is_new.load(Relaxed) { "new" } else { "old" };
            object(head, &rows(label, 200_000), label)
        });
        let input = format!("{}/b/p.csv", if is_web { &server.url } else { "s3:/" });
        beside(&server).fails(
            &format!("query {input} --count --by v --memory 32MiB"),
            1,
            &["changed while being read"],
        );
    }
}

#[test]
fn a_key_in_a_url_may_name_the_file() {
    let server = Proxy::start("", |_, head| {
        let label = if head.contains("key=first") { "a" } else { "b" };
        object(head, &rows(label, 2), label)
    });
    let (sandbox, url) = (beside(&server), format!("{}/get?key=", server.url));
    sandbox.ok(&format!("build {url}first {url}second -o both"));
    sandbox.ok(&format!("build {url}first -o later"));
    assert!(!sandbox.ok(&format!("build {url}second -o later --append")).stderr.contains("second"));
    for store in ["both", "later"] {
        assert_eq!(sandbox.ok(&format!("query {store} --count --by v")).sorted_rows(), ["a,2", "b,2"]);
    }
}

#[test]
fn an_empty_object_does_not_hide_the_folder_of_its_name() {
    let server = Proxy::start("", |_, head| {
        let entry = "<Key>in/a.csv</Key><Size>38</Size><LastModified>2024-01-01T00:00:00Z</LastModified>";
        match head.split(' ').nth(1).unwrap() {
            "/b/in" => object(head, b"", "marker"),
            "/b/in/a.csv" => object(head, &rows("a", 2), "a"),
            list if list.contains("prefix=in%2F") && !list.contains("_pointsieve") => {
                Action::Reply(200, format!("<ListBucketResult><Contents>{entry}</Contents></ListBucketResult>"))
            }
            list if list.contains("list-type") => Action::Reply(200, "<ListBucketResult></ListBucketResult>".into()),
            _ => Action::Reply(404, String::new()),
        }
    });
    assert_eq!(beside(&server).ok("query s3://b/in --count").count(), 2);
}

#[test]
fn google_is_asked_for_an_object_as_it_is_stored() {
    let server = Proxy::start("", |_, head| match head.split(' ').nth(1).unwrap().replace("%2E", ".").as_str() {
        "/b/p.csv" if head.contains("accept-encoding: gzip") => object(head, &gzip(&rows("a", 2)), "a"),
        "/b/p.csv" => raw(200, "", &rows("a", 2)),
        list if list.contains("list-type") => Action::Reply(200, "<ListBucketResult></ListBucketResult>".into()),
        _ => Action::Reply(404, String::new()),
    });
    assert_eq!(beside(&server).ok("query gs://b/p.csv --count").count(), 2);
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let refused = Mutex::new(None::<Instant>);
    let server = Proxy::start("", move |_, head| match *refused.lock().unwrap().get_or_insert_with(Instant::now) {
        _ if head.contains("never") => raw(429, "retry-after: 3600\r\n", b""),
        first if first.elapsed() < Duration::from_millis(100) => raw(429, "retry-after: 1\r\n", b""),
        first if first.elapsed() < Duration::from_secs(1) => Action::Reply(400, String::new()),
        _ if head.contains("p.csv ") => object(head, &rows("a", 2), "a"),
        _ => Action::Reply(404, String::new()),
    });
    let sandbox = beside(&server);
    assert_eq!(sandbox.ok(&format!("query {}/p.csv --count", server.url)).count(), 2);
    sandbox.fails("query s3://b/never.csv --count", 1, &["429", "3600 s"]);
    assert!(server.count("never") <= 2);
}
