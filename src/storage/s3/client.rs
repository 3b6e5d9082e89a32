//! One bucket's connection: made once for the process, with retries, and errors fit to be shown.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use tokio::runtime::Runtime;

use super::settings::Settings;

/// The client retries refusals and failed connections this often, for about ten seconds in all.
const RETRIES: usize = 10;
/// It gives up on a reply that breaks off, so whole calls are tried again here.
const ATTEMPTS: u32 = 8;
const MOST_NETWORK_THREADS: usize = 8;

pub struct Client {
    pub store: AmazonS3,
    pub executor: &'static Runtime,
    bucket: String,
    settings: Settings,
    /// A forked child has none of its parent's threads, so it needs its own.
    process: u32,
}

impl Client {
    pub fn shared(bucket: &str, settings: Settings) -> io::Result<Arc<Self>> {
        static CLIENTS: Mutex<Vec<Arc<Client>>> = Mutex::new(Vec::new());
        let mut clients = crate::parallel::lock(&CLIENTS);
        let process = std::process::id();
        let mut own = clients.iter().filter(|client| client.process == process);
        if let Some(client) = own.clone().find(|client| client.bucket == bucket && client.settings == settings) {
            return Ok(client.clone());
        }
        let executor = match own.next() {
            Some(client) => client.executor,
            None => {
                let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_NETWORK_THREADS);
                let executor =
                    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
                Box::leak(Box::new(executor))
            }
        };
        let store = connect(bucket, &settings)
            .map_err(|error| io::Error::other(settings.without_secrets(error.to_string())))?;
        clients.push(Arc::new(Self { store, executor, bucket: bucket.into(), settings, process }));
        Ok(clients[clients.len() - 1].clone())
    }

    /// Makes a call that is safe to repeat.
    pub async fn call<T, F: Future<Output = object_store::Result<T>>>(&self, call: impl Fn() -> F) -> io::Result<T> {
        let mut attempt = 1;
        loop {
            match call().await {
                Err(error) if attempt < ATTEMPTS && broke_off(&error) => {
                    tokio::time::sleep(Duration::from_millis(10 << attempt)).await;
                    attempt += 1;
                }
                outcome => return outcome.map_err(|error| self.explain(&error)),
            }
        }
    }

    pub fn wait<T, F: Future<Output = object_store::Result<T>>>(&self, call: impl Fn() -> F) -> io::Result<T> {
        self.executor.block_on(self.call(call))
    }

    /// Only the code and the message of a server's reply are kept: the rest can hold a session token.
    fn explain(&self, error: &object_store::Error) -> io::Error {
        use io::ErrorKind::*;
        use object_store::Error as Failure;
        let whole = error.to_string();
        let tag = |name: &str| Some(whole.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let cause = match (tag("Code"), tag("Message")) {
            (Some(code), Some(message)) => format!("{code}: {}", message.trim_end_matches('.')),
            _ => causes(error).last().map(ToString::to_string).unwrap_or_default().chars().take(300).collect(),
        };
        let is_unreachable = transport_error(error).is_some();
        let credentials = "; check the credentials";
        let (kind, remedy) = match (error, tag("Code")) {
            (_, Some("NoSuchBucket")) => (Other, "; check the bucket's name"),
            (_, Some("InvalidRange")) => return io::Error::new(InvalidData, "it is cut short"),
            (Failure::NotFound { .. }, _) => return io::Error::new(NotFound, "no such object"),
            (Failure::AlreadyExists { .. }, _) => (AlreadyExists, ""),
            (Failure::Precondition { .. }, _) => return io::Error::other("it changed while being read; try again"),
            (Failure::PermissionDenied { .. } | Failure::Unauthenticated { .. }, _) => (PermissionDenied, credentials),
            (_, Some("AccessDenied")) => (PermissionDenied, credentials),
            (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken")) => (Other, credentials),
            _ if whole.contains("region") => (Other, "; set AWS_REGION to the bucket's region"),
            _ if is_unreachable => (Other, "; check the network and AWS_ENDPOINT_URL"),
            _ => (Other, ""),
        };
        io::Error::new(kind, self.settings.without_secrets(format!("{cause}{remedy}")))
    }
}

fn connect(bucket: &str, settings: &Settings) -> object_store::Result<AmazonS3> {
    // It fails only if the program has chosen a provider already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which S3 does not require")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let is_plain_http = settings.endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http://"));
    let options = ClientOptions::new()
        .with_allow_http(is_plain_http)
        .with_no_system_certificates(is_plain_http && settings.source != super::settings::CredentialSource::WebIdentity)
        // A large part may take any time on a slow line, as long as it moves.
        .with_timeout_disabled()
        .with_read_timeout(Duration::from_secs(120));
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_secs(3), base: 3.0 };
    let retry = RetryConfig { backoff, max_retries: RETRIES, ..RetryConfig::default() };
    let builder = AmazonS3Builder::new().with_bucket_name(bucket).with_client_options(options).with_retry(retry);
    let builder = settings.entries.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
    // Several servers that speak S3 lack the bulk call, and files are removed one by one anyway.
    settings.endpoint.iter().fold(builder, AmazonS3Builder::with_endpoint).with_disable_bulk_delete(true).build()
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
}

fn transport_error(error: &object_store::Error) -> Option<HttpErrorKind> {
    causes(error).find_map(|cause| cause.downcast_ref().map(HttpError::kind))
}

fn broke_off(error: &object_store::Error) -> bool {
    transport_error(error).is_some_and(|kind| kind != HttpErrorKind::Connect)
}
