//! Storage at a URL, against the servers on loopback that scripts/with-s3 and scripts/with_clouds.py start.

mod clouds;
mod credentials;
mod proxy;
mod s3;
mod servers;
mod web;

use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::support::Sandbox;
use proxy::{Action, Proxy};

/// "dummy-secret", in Base64.
const AZURE_KEY: &str = "ZHVtbXktc2VjcmV0";

#[derive(Clone, Copy, PartialEq)]
enum Cloud {
    Aws,
    Google,
    Azure,
}

impl Cloud {
    fn endpoint(self) -> String {
        std::env::var(format!("POINTSIEVE_{}_ENDPOINT", ["S3", "GOOGLE", "AZURE"][self as usize])).unwrap()
    }

    fn scheme(self) -> &'static str {
        ["s3", "gs", "az"][self as usize]
    }

    fn new_prefix(self) -> String {
        format!("{}://tests/{:x}", self.scheme(), fastrand::u64(..))
    }

    fn keys(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Aws => &[("AWS_ACCESS_KEY_ID", "dummy-key"), ("AWS_SECRET_ACCESS_KEY", "dummy-secret")],
            Self::Google => &[("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy-token")],
            Self::Azure => &[("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY)],
        }
    }

    fn sandbox(self, endpoint: &str) -> (Sandbox, Proxy) {
        sandbox(endpoint, self.keys())
    }

    /// Writes an object, or with `None` removes it.
    fn put(self, url: &str, contents: Option<Vec<u8>>) {
        #[allow(deprecated, reason = "as in the product")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let options = object_store::ClientOptions::new().with_allow_http(true);
        let bucket: Box<dyn ObjectStore> = match self {
            Self::Aws => {
                let builder = object_store::aws::AmazonS3Builder::new().with_bucket_name("tests");
                let builder = builder.with_access_key_id("dummy-key").with_secret_access_key("dummy-secret");
                Box::new(builder.with_endpoint(self.endpoint()).with_client_options(options).build().unwrap())
            }
            Self::Google => {
                let builder = object_store::gcp::GoogleCloudStorageBuilder::new().with_bucket_name("tests");
                let builder = builder.with_bearer_token("dummy-token").with_base_url(&self.endpoint());
                Box::new(builder.with_client_options(options).build().unwrap())
            }
            Self::Azure => {
                let builder = object_store::azure::MicrosoftAzureBuilder::new().with_container_name("tests");
                let builder = builder.with_account("dummy").with_access_key(AZURE_KEY).with_client_options(options);
                Box::new(builder.with_endpoint(format!("{}/dummy", self.endpoint())).build().unwrap())
            }
        };
        let key = Key::parse(url.split_once("://tests/").unwrap().1).unwrap();
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        match contents {
            Some(bytes) => executor.block_on(bucket.put(&key, bytes.into())).map(drop).unwrap(),
            None => executor.block_on(bucket.delete(&key)).unwrap(),
        }
    }
}

/// A sandbox in which every cloud is at `endpoint`, and a trap. That stands for each cloud's metadata service, and as
/// the proxy it gets every request that is for any other machine.
fn sandbox(endpoint: &str, variables: &[(&str, &str)]) -> (Sandbox, Proxy) {
    let trap = Proxy::start("", |_, head| {
        let keys = r#"{"AccessKeyId":"role-key","SecretAccessKey":"role-secret","Token":"role-token","Expiration":"2999-01-01T00:00:00Z"}"#;
        let text = match head.split(' ').nth(1).unwrap_or_default() {
            path if path.ends_with("/the-role") => keys,
            path if path.starts_with("/computeMetadata") => r#"{"access_token":"role-key","expires_in":3600}"#,
            path if path.starts_with("/identity") => r#"{"access_token":"role-key","expires_on":"4000000000"}"#,
            path if path.starts_with('/') => "the-role",
            _ => return Action::Reply(403, String::new()),
        };
        Action::Reply(200, text.into())
    });
    let mut sandbox = Sandbox::new();
    let trap_host = trap.url.trim_start_matches("http://");
    let own = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("GOOGLE_BASE_URL", endpoint),
        ("AZURE_STORAGE_ENDPOINT", &format!("{endpoint}/dummy")),
        ("AZURE_STORAGE_ACCOUNT_NAME", "dummy"),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &trap.url),
        ("GCE_METADATA_HOST", trap_host),
        ("GCE_METADATA_IP", trap_host),
        ("IDENTITY_ENDPOINT", &format!("{}/identity", trap.url)),
        ("ALL_PROXY", &trap.url),
        ("NO_PROXY", "127.0.0.1"),
        ("HOME", &sandbox.path("home").display().to_string()),
        ("TMPDIR", &sandbox.path("tmp").display().to_string()),
    ];
    sandbox.environment =
        own.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string())).collect();
    (sandbox, trap)
}
