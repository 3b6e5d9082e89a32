//! Where each cloud's credentials come from, and where no request goes.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::proxy::{Action, Proxy};
use super::{AZURE_KEY, Cloud, sandbox};

const EXPIRED: &str = "<Error><Code>ExpiredToken</Code><Message>The provided token has expired.</Message></Error>";

fn refusing() -> Proxy {
    Proxy::start("", |_, _| Action::Reply(403, String::new()))
}

#[test]
fn aws_credentials_come_only_from_where_they_were_asked_for_and_are_never_shown() {
    let echo = "<Error><Code>SignatureDoesNotMatch</Code><Message>No, dummy-secret</Message><Request>dummy-token</Request></Error>";
    let server = Proxy::start("", |_, _| Action::Reply(403, echo.into()));
    let (bare, trap) = sandbox(&server.url, &[]);
    bare.fails(
        "info s3://bucket/store",
        1,
        &["no AWS credentials", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "--instance-role", "--no-sign-request"],
    );
    assert_eq!(server.count(""), 0);
    bare.fails("info s3://bucket/store --no-sign-request", 1, &["s3://bucket/store"]);
    assert_eq!((server.count("") > 0, server.count("authorization"), trap.count("")), (true, 0, 0));
    bare.fails("info s3://bucket/store --instance-role", 1, &["s3://bucket/store"]);
    assert!(server.count("Credential=role-key") > 0);

    let (keyed, trap) =
        sandbox(&server.url, &[Cloud::Aws.keys()[0], Cloud::Aws.keys()[1], ("AWS_SESSION_TOKEN", "dummy-token")]);
    for line in [
        "info s3://bucket/store",
        "build pings.csv -o s3://bucket/store",
        "info s3://dummy-key:dummy-secret@bucket/store",
    ] {
        let outcome = keyed.run(line);
        assert!(outcome.status != Some(0) && !outcome.stderr.contains("dummy"), "{}", outcome.stderr);
    }
    keyed.fails("info s3://bucket/store", 1, &["SignatureDoesNotMatch", "check the credentials"]);
    assert_eq!(trap.count(""), 0);

    let address = format!("{}/the-role", trap.url);
    let container =
        [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &address[..]), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token")];
    let (contained, unused) = sandbox(&server.url, &container);
    let signed = server.count("Credential=role-key");
    contained.write("token", "let-me-in");
    contained.fails("info s3://bucket/store", 1, &["s3://bucket/store"]);
    assert!(trap.count("let-me-in") > 0 && server.count("Credential=role-key") > signed && unused.count("") == 0);
}

#[test]
fn no_cloud_asks_its_metadata_service_unless_it_is_told_to() {
    for (url, remedy) in [
        ("gs://bucket/store", "GOOGLE_APPLICATION_CREDENTIALS"),
        ("az://bucket/store", "AZURE_STORAGE_CONNECTION_STRING"),
        ("abfss://bucket@dummy.dfs.core.windows.net/store", "az login"),
    ] {
        let server = refusing();
        let (bare, trap) = sandbox(&server.url, &[]);
        bare.fails(&format!("info {url}"), 1, &[url, remedy, "--instance-role", "--no-sign-request"]);
        assert_eq!(server.count(""), 0);
        bare.fails(&format!("info {url} --no-sign-request"), 1, &[url]);
        assert_eq!((server.count("/bucket") > 0, server.count("authorization"), trap.count("")), (true, 0, 0));
        bare.fails(&format!("info {url} --instance-role"), 1, &[url]);
        assert!(server.count("Bearer role-key") > 0 && trap.count("") > 0, "{url}");
    }
    let (keyed, trap) = Cloud::Azure.sandbox(&refusing().url);
    keyed.fails("info abfss://bucket@other.dfs.core.windows.net/store", 1, &["of another account"]);
    keyed.fails("info abfss://bucket@dummy.dfs.elsewhere.test/store", 1, &["no host of Azure's"]);
    assert_eq!(trap.count(""), 0);
}

#[test]
fn azure_takes_a_connection_string_or_a_signature_and_google_the_file_of_a_login() {
    let server = refusing();
    let endpoint = format!("AccountName=own;BlobEndpoint={}/own/", server.url);
    for (variable, value, sign) in [
        ("AZURE_STORAGE_CONNECTION_STRING", format!("{endpoint};AccountKey={AZURE_KEY};"), "SharedKey own:"),
        (
            "AZURE_STORAGE_CONNECTION_STRING",
            format!("{endpoint};SharedAccessSignature=sv=1&sig=dummy-1"),
            "sig=dummy-1",
        ),
        ("AZURE_STORAGE_SAS_TOKEN", "?sv=1&sig=dummy-2".into(), "sig=dummy-2"),
    ] {
        let (mut sandbox, trap) = sandbox(&server.url, &[(variable, &value)]);
        sandbox.environment.retain(|(name, _)| name != "AZURE_STORAGE_ENDPOINT" || !value.contains("BlobEndpoint"));
        let outcome = sandbox.run("info az://bucket/store");
        assert!(
            server.count(sign) > 0 && trap.count("") == 0 && !outcome.stderr.contains("dummy"),
            "{}",
            outcome.stderr
        );
    }

    let (sandbox, trap) = sandbox(&server.url, &[]);
    let login = r#"{"type":"service_account","private_key":"","private_key_id":"","client_email":""}"#;
    sandbox.write("home/.config/gcloud/application_default_credentials.json", login);
    sandbox.fails("info gs://bucket/store", 1, &["gs://bucket/store", "check the credentials and the settings"]);
    assert_eq!(trap.count(""), 0);
}

#[test]
fn a_profile_gives_keys_a_region_an_endpoint_or_a_role() {
    let role = "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIAASSUMEDDUMMYKEY0</AccessKeyId>\
                <SecretAccessKey>dummy</SecretAccessKey><SessionToken>dummy</SessionToken>\
                <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>";
    let server = Proxy::start("", |_, head| match head.contains("/sts/aws4_request") {
        true => Action::Reply(200, role.into()),
        false => Action::Reply(403, String::new()),
    });
    let keys = |name| format!("[{name}]\naws_access_key_id = {name}-key\naws_secret_access_key = dummy-secret\n");
    let config = format!(
        "[profile \"work\"] # the office\nRegion = eu-west-3\nendpoint_url = {}/own\n\
         [profile admin]\nrole_arn = arn:aws:iam::123456789012:role/admin\nsource_profile = work\n\
         [profile machine]\nrole_arn = arn:aws:iam::123456789012:role/admin\ncredential_source = Ec2InstanceMetadata\n\
         [profile broken]\ncredential_process = /bin/sh -c \"echo session over >&2; exit 1\"\n",
        server.url
    );
    let run = |profile: &str, phrases: &[&str]| {
        let (mut sandbox, trap) = sandbox(&server.url, &[("AWS_PROFILE", profile)]);
        sandbox.environment.retain(|(name, _)| name != "AWS_ENDPOINT_URL" || profile != "work");
        sandbox.write("home/.aws/credentials", keys("default") + &keys("work"));
        sandbox.write("home/.aws/config", &config);
        sandbox.fails("info s3://bucket/store", 1, phrases);
        assert_eq!(trap.count(""), 0, "{profile}");
    };
    run("nobody", &["\"nobody\" is missing"]);
    run("broken", &["\"broken\"", "session over"]);
    run("machine", &["credential_source"]);
    assert_eq!(server.count(""), 0);
    for (profile, signs) in [
        ("", ["Credential=default-key"; 2]),
        ("work", ["/eu-west-3/s3/", "/own/bucket"]),
        ("admin", ["Credential=ASIAASSUMEDDUMMYKEY0"; 2]),
    ] {
        run(profile, &["check the credentials"]);
        assert!(signs.iter().all(|sign| server.count(sign) > 0), "{profile}");
    }
}

#[test]
#[cfg_attr(not(s3_server), ignore = "needs scripts/with-s3")]
fn a_process_is_run_again_when_its_credentials_run_out_or_are_called_expired() {
    let calls = |expiration: &str, expires_early: bool| {
        let is_due = AtomicBool::new(expires_early);
        let proxy = Proxy::start(&Cloud::Aws.endpoint(), move |_, head| {
            match head.contains(".parquet") && is_due.swap(false, SeqCst) {
                true => Action::Reply(400, EXPIRED.into()),
                false => Action::Pass,
            }
        });
        let (sandbox, _) = sandbox(&proxy.url, &[]);
        let keys = r#""Version":1,"AccessKeyId":"dummy-key","SecretAccessKey":"dummy-secret""#;
        sandbox.write("keys.sh", format!("echo >> calls; echo '{{{keys},\"Expiration\":\"{expiration}\"}}'"));
        sandbox.write("home/.aws/config", "[default]\ncredential_process = /bin/sh keys.sh\n");
        sandbox.ok(&format!("build pings.csv -o {}", Cloud::Aws.new_prefix()));
        sandbox.read("calls").len()
    };
    assert_eq!([false, true].map(|expires_early| calls("2999-01-01T00:00:00Z", expires_early)), [1, 2]);
    assert!(calls("2001-01-01T00:00:00Z", false) > 10);
}

#[test]
fn an_expired_token_is_named_whatever_the_request() {
    let server = Proxy::start("", |_, _| Action::Reply(400, EXPIRED.into()));
    let (sandbox, _) = Cloud::Aws.sandbox(&server.url);
    for line in
        ["info s3://bucket/store", "build s3://bucket/a.csv -o store", "query pings.csv --polygons s3://bucket/a.wkt"]
    {
        sandbox.fails(line, 1, &["ExpiredToken", "renew them"]);
    }
}
