//! Stores, inputs and results on a real S3 server on loopback, which scripts/with-s3 starts.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use object_store::ObjectStoreExt;

use crate::proxy::{Action, Proxy};
use crate::support::{Sandbox, WORLD, random_points};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "dummy-key"), ("AWS_SECRET_ACCESS_KEY", "dummy-secret")];

/// A sandbox whose commands can reach only `endpoint`, and a mock of the instance metadata service.
fn sandbox(endpoint: &str, variables: &[(&str, &str)]) -> (Sandbox, Proxy) {
    let metadata = Proxy::start("", |_, head| {
        let keys = r#"{"AccessKeyId":"role-key","SecretAccessKey":"role-secret","Token":"role-token","Expiration":"2999-01-01T00:00:00Z"}"#;
        Action::Reply(200, if head.contains("/the-role") { keys } else { "the-role" }.into())
    });
    let mut sandbox = Sandbox::new();
    let temp_dir = sandbox.path("tmp").display().to_string();
    let own =
        [("AWS_ENDPOINT_URL", endpoint), ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.url), ("TMPDIR", &temp_dir)];
    sandbox.environment =
        own.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string())).collect();
    (sandbox, metadata)
}

fn endpoint() -> String {
    std::env::var("POINTSIEVE_S3_ENDPOINT").unwrap()
}

fn new_prefix() -> String {
    format!("s3://tests/{:x}", fastrand::u64(..))
}

/// Writes an object, or with `None` removes it.
fn put(url: &str, contents: Option<Vec<u8>>) {
    #[allow(deprecated, reason = "as in the product")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = object_store::aws::AmazonS3Builder::new()
        .with_bucket_name("tests")
        .with_endpoint(endpoint())
        .with_allow_http(true);
    let bucket = builder.with_access_key_id(KEYS[0].1).with_secret_access_key(KEYS[1].1).build().unwrap();
    let key = object_store::path::Path::parse(url.trim_start_matches("s3://tests/")).unwrap();
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    match contents {
        Some(bytes) => executor.block_on(bucket.put(&key, bytes.into())).map(drop).unwrap(),
        None => executor.block_on(bucket.delete(&key)).unwrap(),
    }
}

#[test]
fn credentials_come_only_from_where_they_were_asked_for_and_are_never_shown() {
    let echo = "<Error><Code>SignatureDoesNotMatch</Code><Message>No, dummy-secret</Message><Request>dummy-token</Request></Error>";
    let server = Proxy::start("", |_, _| Action::Reply(403, echo.into()));
    let (bare, metadata) = sandbox(&server.url, &[]);
    bare.fails(
        "info s3://bucket/store",
        1,
        &["no AWS credentials", "AWS_ACCESS_KEY_ID", "--profile", "--instance-role", "--no-sign-request"],
    );
    assert_eq!(server.count(""), 0);
    bare.fails("info s3://bucket/store --no-sign-request", 1, &["s3://bucket/store"]);
    assert_eq!((server.count("") > 0, server.count("authorization"), metadata.count("")), (true, 0, 0));
    bare.fails("info s3://bucket/store --instance-role", 1, &["s3://bucket/store"]);
    assert!(server.count("Credential=role-key") > 0);

    let (keyed, metadata) = sandbox(&server.url, &[KEYS[0], KEYS[1], ("AWS_SESSION_TOKEN", "dummy-token")]);
    for line in [
        "info s3://bucket/store",
        "build pings.csv -o s3://bucket/store",
        "info s3://dummy-key:dummy-secret@bucket/store",
    ] {
        let outcome = keyed.run(line);
        assert!(outcome.status != Some(0) && !outcome.stderr.contains("dummy"), "{}", outcome.stderr);
    }
    keyed.fails("info s3://bucket/store", 1, &["SignatureDoesNotMatch", "check the credentials"]);
    assert_eq!(metadata.count(""), 0);

    let address = format!("{}/the-role", metadata.url);
    let container =
        [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &address[..]), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token")];
    let (contained, unused) = sandbox(&server.url, &container);
    let signed = server.count("Credential=role-key");
    contained.write("token", "let-me-in");
    contained.fails("info s3://bucket/store", 1, &["s3://bucket/store"]);
    assert!(metadata.count("let-me-in") > 0 && server.count("Credential=role-key") > signed && unused.count("") == 0);
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs POINTSIEVE_S3_ENDPOINT")]
fn inputs_polygons_spills_stores_and_results_can_all_be_on_s3() {
    let (sandbox, metadata) = sandbox(&endpoint(), &KEYS);
    let at = new_prefix();
    sandbox.ok(&format!("query pings.csv {WORLD} --no-geometry -o pings.parquet"));
    for (file, name) in [
        ("pings.csv", "in/day=1/a b%20.csv"),
        ("pings.parquet", "in/day=2/b.parquet"),
        ("zones.geojson", "zones.geojson"),
    ] {
        let bytes = std::fs::read(sandbox.path(file)).unwrap();
        sandbox.write(name, &bytes);
        put(&format!("{at}/{name}"), Some(bytes));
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
    sandbox.fails("info s3://no-such-bucket/store", 1, &["NoSuchBucket", "bucket's name"]);

    let files = sandbox.ok(&format!("info {at}/store --files"));
    for (file, contents) in files.lines().into_iter().rev().zip([None, Some(vec![0; 10]), Some(vec![0; 1 << 20])]) {
        put(file, contents);
        sandbox.fails(&format!("query {at}/store {WORLD} --count"), 1, &[file, "restore it"]);
    }
    assert_eq!(sandbox.run(&format!("verify {at}/store --json")).report()["damaged"].as_array().unwrap().len(), 3);
    assert_eq!(metadata.count(""), 0);
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs POINTSIEVE_S3_ENDPOINT")]
fn refusals_resets_short_bodies_and_lost_replies_are_survived() {
    let commit_lost = AtomicBool::new(false);
    let upload_lost = AtomicBool::new(false);
    let proxy = Proxy::start(&endpoint(), move |number, head| match number % 17 {
        _ if head.starts_with("PUT") && head.contains("/manifests/") && !commit_lost.fetch_xor(true, SeqCst) => {
            Action::LoseReply
        }
        _ if head.starts_with("POST") && head.contains("uploadId") && !upload_lost.swap(true, SeqCst) => {
            Action::LoseReply
        }
        2 => Action::Reply(503, "<Error><Code>SlowDown</Code><Message>Later</Message></Error>".into()),
        6 => Action::Reset,
        10 => Action::CutReply,
        14 => Action::LoseReply,
        _ => Action::Pass,
    });
    let (sandbox, _) = sandbox(&proxy.url, &KEYS);
    let at = new_prefix();
    for day in 0..2 {
        sandbox.write(&format!("in/{day}.csv"), random_points(day * 20_000..(day + 1) * 20_000));
        put(&format!("{at}/{day}.csv"), Some(sandbox.read(&format!("in/{day}.csv")).into()));
        sandbox
            .ok(&format!("build {at}/{day}.csv -o {at}/store --append --temp-dir {at}/scratch --partition-rows 5000"));
    }
    for line in ["compact STORE", "vacuum STORE --older-than 0s", "verify STORE"] {
        sandbox.ok(&line.replace("STORE", &format!("{at}/store")));
    }
    assert_eq!(
        sandbox.ok(&format!("query {at}/store {WORLD}")).sorted_rows(),
        sandbox.ok(&format!("query in {WORLD}")).sorted_rows()
    );

    // Large enough to go up in parts.
    sandbox.write("wide.csv", format!("lon,lat,text\n{}", format!("1,2,{}\n", "x".repeat(100_000)).repeat(180)));
    sandbox.ok(&format!("query wide.csv {WORLD} -o {at}/wide.csv"));
    assert!(
        proxy.count("partNumber=2") > 0
            && sandbox.ok(&format!("query {at}/wide.csv {WORLD}")).stdout == sandbox.read("wide.csv")
    );
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs POINTSIEVE_S3_ENDPOINT")]
fn another_machine_resumes_from_spills_on_s3() {
    let refuse = |_, head: &str| {
        if head.contains("00000003.parquet") { Action::Reply(403, String::new()) } else { Action::Pass }
    };
    let proxy = Proxy::start(&endpoint(), refuse);
    let at = new_prefix();
    put(&format!("{at}/p.csv"), Some(random_points(0..40_000).into()));
    let line =
        format!("build {at}/p.csv -o {at}/store --temp-dir {at}/scratch --partition-rows 10000 --memory 2MiB --json");
    sandbox(&proxy.url, &KEYS).0.fails(&line, 1, &["00000003.parquet", "run the same command"]);
    let summary = sandbox(&endpoint(), &KEYS).0.ok(&line).summary();
    assert!(summary["rows"] == 40_000 && summary["resumed_tasks"].as_u64() >= Some(4), "{summary}");
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs POINTSIEVE_S3_ENDPOINT")]
fn a_small_area_takes_a_few_requests_and_the_summary_counts_them_all() {
    let proxy = Proxy::start(&endpoint(), |_, _| Action::Pass);
    let (sandbox, _) = sandbox(&proxy.url, &KEYS);
    let at = new_prefix();
    sandbox.write("p.csv", random_points(0..200_000));
    sandbox.ok(&format!("build p.csv -o {at} --partition-rows 50000"));
    let before = proxy.count("");
    let summary = sandbox.ok(&format!("query {at} --bbox 1,1,1.2,1.2 --columns lon,lat --json")).summary();
    assert!(summary["requests"] == proxy.count("") - before && summary["requests"].as_u64() <= Some(6), "{summary}");
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs POINTSIEVE_S3_ENDPOINT")]
fn writers_at_once_neither_lose_nor_repeat_rows() {
    crate::append::race(&sandbox(&endpoint(), &KEYS).0, &new_prefix());
}
