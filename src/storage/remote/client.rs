//! One bucket's client: made once for the process, with retries, and errors fit to be shown.

use std::io;
use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use tokio::runtime::Runtime;

use super::aws_profile::ProfileCredentials;
use super::network::{THROTTLED, Transport};
use super::settings::{Cloud, Settings};
use crate::storage::backend::changed;

/// The client retries refusals and failed connections this often, for about ten seconds in all.
const RETRIES: usize = 10;
/// It gives up on a reply that breaks off, so whole calls are tried again here.
pub const ATTEMPTS: u32 = 8;

pub trait Service: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Service for T {}

pub struct Client {
    pub store: Box<dyn Service>,
    pub settings: Settings,
    transport: Transport,
    profile: Option<Arc<ProfileCredentials>>,
}

/// With jitter, so that the requests that failed together do not come back together.
pub async fn back_off(attempt: u32) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(5 << attempt..15 << attempt))).await;
}

impl Client {
    pub fn shared(settings: Settings) -> io::Result<Arc<Self>> {
        static CLIENTS: Mutex<Vec<Arc<Client>>> = Mutex::new(Vec::new());
        let mut clients = crate::parallel::lock(&CLIENTS);
        if let Some(client) =
            clients.iter().find(|client| client.transport.is_of_this_process() && client.settings == settings)
        {
            return Ok(client.clone());
        }
        let mut transport = Transport::new(settings.stall)?;
        transport.accepts_gzip = settings.cloud == Cloud::Google;
        let profile = settings.profile.clone().map(|profile| Arc::new(ProfileCredentials::new(profile, transport)));
        let store = connect(&settings, transport, profile.clone()).map_err(|error| {
            let problem = format!("{error}; check the credentials and the settings");
            io::Error::other(masked(problem, settings.secrets()))
        })?;
        clients.push(Arc::new(Self { store, settings, transport, profile }));
        Ok(clients[clients.len() - 1].clone())
    }

    pub fn executor(&self) -> &'static Runtime {
        self.transport.executor()
    }

    /// Makes a call that is safe to repeat.
    pub async fn call<T, F: Future<Output = object_store::Result<T>>>(&self, call: impl Fn() -> F) -> io::Result<T> {
        let mut attempt = 1;
        loop {
            match call().await {
                Err(error) if attempt < self.attempts_for(&error) => {
                    back_off(attempt).await;
                    attempt += 1;
                }
                outcome => return outcome.map_err(|error| self.explain(&error)),
            }
        }
    }

    pub fn wait<T, F: Future<Output = object_store::Result<T>>>(&self, call: impl Fn() -> F) -> io::Result<T> {
        self.executor().block_on(self.call(call))
    }

    fn attempts_for(&self, error: &object_store::Error) -> u32 {
        match (transport_error(error), &self.profile) {
            (Some(kind), _) => attempts_after(kind),
            (None, Some(profile)) if error.to_string().contains("<Code>ExpiredToken<") => {
                profile.renew_now();
                3
            }
            (None, _) => 1,
        }
    }

    /// Only the code and the message of a server's reply are kept: the rest can hold a session token.
    fn explain(&self, error: &object_store::Error) -> io::Error {
        use io::ErrorKind::*;
        use object_store::Error as Failure;
        let whole = error.to_string();
        let tag = |name: &str| whole.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next();
        let cause = match (tag("Code"), tag("Message")) {
            (Some(code), Some(message)) => {
                let message = quick_xml::escape::unescape(message).unwrap_or(message.into());
                format!("{code}: {}", message.trim_end_matches('.'))
            }
            _ => root_cause(error).trim_end_matches([':', ' ']).into(),
        };
        let credentials = "; check the credentials";
        let cloud = self.settings.cloud;
        let (kind, remedy) = match (error, tag("Code")) {
            (_, Some("NoSuchBucket")) => (Other, "; check the bucket's name"),
            (_, Some("ContainerNotFound")) => (Other, "; check the container's name"),
            (_, Some("InvalidRange")) => return io::Error::new(InvalidData, "it is cut short"),
            (_, Some("ExpiredToken" | "TokenRefreshRequired")) => {
                (Other, "; the credentials have expired, so renew them")
            }
            (_, Some("NoSuchUpload" | "InvalidBlockList")) => (NotFound, ""),
            (Failure::NotFound { .. }, _) => return io::Error::new(NotFound, "no such object"),
            (Failure::AlreadyExists { .. }, _) => (AlreadyExists, ""),
            (Failure::Precondition { .. }, _) => return changed(),
            (Failure::PermissionDenied { .. } | Failure::Unauthenticated { .. }, _) => (PermissionDenied, credentials),
            (_, Some("AccessDenied" | "AuthorizationFailure" | "AuthorizationPermissionMismatch")) => {
                (PermissionDenied, credentials)
            }
            (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken")) => (Other, credentials),
            (_, Some(code)) if code.starts_with("Authentication") => (Other, credentials),
            // The client does not tell the kinds of a listing's failures apart.
            _ if whole.contains("403 Forbidden") || whole.contains("401 Unauthorized") => {
                (PermissionDenied, credentials)
            }
            _ if transport_error(error) == Some(THROTTLED) => (Other, ""),
            _ if transport_error(error).is_some() => match cloud {
                Cloud::Aws => (Other, "; check the network and AWS_ENDPOINT_URL"),
                _ => (Other, "; check the network and the endpoint"),
            },
            _ if cloud == Cloud::Aws && whole.contains("region") => (Other, "; set AWS_REGION to the bucket's region"),
            (_, None) if whole.contains("400 Bad Request") => (InvalidInput, ""),
            _ => (Other, ""),
        };
        let secrets = self.settings.secrets().chain(self.profile.iter().flat_map(|profile| profile.secrets()));
        io::Error::new(kind, masked(format!("{cause}{remedy}"), secrets))
    }
}

fn connect(
    settings: &Settings,
    transport: Transport,
    profile: Option<Arc<ProfileCredentials>>,
) -> object_store::Result<Box<dyn Service>> {
    fn configured<B, K: FromStr<Err = object_store::Error>>(
        builder: B,
        with: fn(B, K, String) -> B,
        settings: &Settings,
    ) -> object_store::Result<B> {
        settings
            .entries
            .iter()
            .try_fold(builder, |builder, (name, value)| Ok(with(builder, name.parse()?, value.clone())))
    }
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_secs(3), base: 3.0 };
    let retry = RetryConfig { backoff, max_retries: RETRIES, ..RetryConfig::default() };
    Ok(match settings.cloud {
        Cloud::Aws => {
            let builder = AmazonS3Builder::new().with_bucket_name(&settings.bucket).with_http_connector(transport);
            let builder = profile.into_iter().fold(builder, |builder, profile| builder.with_credentials(profile));
            // Several servers that speak S3 lack the bulk call, and files are removed one by one anyway.
            let builder = builder.with_retry(retry).with_disable_bulk_delete(true);
            Box::new(configured(builder, AmazonS3Builder::with_config, settings)?.build()?)
        }
        Cloud::Google => {
            let builder =
                GoogleCloudStorageBuilder::new().with_bucket_name(&settings.bucket).with_http_connector(transport);
            Box::new(configured(builder.with_retry(retry), GoogleCloudStorageBuilder::with_config, settings)?.build()?)
        }
        Cloud::Azure => {
            let builder = MicrosoftAzureBuilder::new().with_http_connector(transport).with_retry(retry);
            Box::new(configured(builder, MicrosoftAzureBuilder::with_config, settings)?.build()?)
        }
    })
}

/// Servers echo parts of a request in their errors.
fn masked(message: String, secrets: impl Iterator<Item = String>) -> String {
    secrets.filter(|secret| secret.len() > 3).fold(message, |message, secret| message.replace(&secret, "***"))
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default().chars().take(300).collect()
}

fn transport_error(error: &object_store::Error) -> Option<HttpErrorKind> {
    causes(error).find_map(|cause| cause.downcast_ref().map(HttpError::kind))
}

pub fn attempts_after(kind: HttpErrorKind) -> u32 {
    match kind {
        HttpErrorKind::Connect | THROTTLED => 1,
        HttpErrorKind::Timeout => 2,
        _ => ATTEMPTS,
    }
}
