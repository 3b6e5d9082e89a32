//! The process's connections, and requests that may take any time as long as they move.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::runtime::Runtime;
use tokio::time::{Instant, timeout, timeout_at};

use super::listing;
use crate::parallel::lock;

const MAX_NETWORK_THREADS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// An upload makes progress each time that the connection takes this much.
const UPLOAD_STEP: usize = 64 << 10;
/// S3 says to try these again, though their statuses do not.
const PASSING_CODES: [&str; 3] = ["ConditionalRequestConflict", "OperationAborted", "RequestTimeout"];

/// The most that one request waits because its server says so.
const MAX_WAIT: Duration = Duration::from_secs(60);
/// Of the error once that is over. Nothing tries this kind again.
pub const THROTTLED: HttpErrorKind = HttpErrorKind::Unknown;

#[derive(Debug)]
struct Network {
    executor: Runtime,
    /// It is spared the time to load the system's certificates.
    plain: OnceLock<reqwest::Client>,
    secure: OnceLock<reqwest::Client>,
    /// A forked child has none of its parent's threads, so it needs its own.
    process: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Transport {
    network: &'static Network,
    stall: Duration,
    /// Whether a plain request may be sent on to a secure address.
    pub is_redirected: bool,
    /// Otherwise Google unpacks an object that is stored so, and gives neither its size nor its ranges.
    pub accepts_gzip: bool,
}

impl Transport {
    pub fn new(stall: Duration) -> io::Result<Self> {
        static NETWORK: Mutex<Option<&'static Network>> = Mutex::new(None);
        let mut shared = lock(&NETWORK);
        let process = std::process::id();
        let network = match shared.filter(|network| network.process == process) {
            Some(network) => network,
            None => {
                // It fails only if the program has chosen a provider already.
                #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which no cloud requires")]
                let _ = rustls::crypto::ring::default_provider().install_default();
                let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_NETWORK_THREADS);
                let executor =
                    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
                *shared.insert(Box::leak(Box::new(Network {
                    executor,
                    plain: OnceLock::new(),
                    secure: OnceLock::new(),
                    process,
                })))
            }
        };
        Ok(Self { network, stall, is_redirected: false, accepts_gzip: false })
    }

    pub fn executor(&self) -> &'static Runtime {
        &self.network.executor
    }

    pub fn stall(&self) -> Duration {
        self.stall
    }

    pub fn is_of_this_process(&self) -> bool {
        self.network.process == std::process::id()
    }

    fn client(&self, is_secure: bool) -> reqwest::Result<&'static reqwest::Client> {
        let made = if is_secure { &self.network.secure } else { &self.network.plain };
        if let Some(client) = made.get() {
            return Ok(client);
        }
        let builder = reqwest::Client::builder()
            .user_agent(concat!("pointsieve/", env!("CARGO_PKG_VERSION")))
            // Many connections carry more than one that is shared.
            .http1_only()
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .dns_resolver(Arc::new(ShuffledAddresses));
        let client = if is_secure { builder } else { builder.tls_certs_only([]) }.build()?;
        Ok(made.get_or_init(|| client))
    }

    async fn send_patiently(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut waited = Duration::ZERO;
        loop {
            let reply = self.send(request.clone()).await?;
            let Some(wait) = retry_after(&reply) else { return Ok(reply) };
            waited = waited.saturating_add(wait);
            if waited > MAX_WAIT {
                let problem = format!(
                    "the server answers {}, and asks to wait {} s; try again later",
                    reply.status(),
                    wait.as_secs()
                );
                return Err(HttpError::new_boxed(THROTTLED, problem.into()));
            }
            drop(reply);
            tokio::time::sleep(wait.mul_f64(1.0 + fastrand::f64() / 10.0)).await;
        }
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let client = match head.uri.scheme_str() {
            Some("https") => self.client(true),
            _ if self.is_redirected => self.client(true).or_else(|_| self.client(false)),
            _ => self.client(false),
        };
        let mut request = client.map_err(failed)?.request(head.method, head.uri.to_string()).headers(head.headers);
        let body = body.collect().await?.to_bytes();
        let moved = Arc::new(Mutex::new(Instant::now()));
        if body.len() <= UPLOAD_STEP {
            request = request.body(body);
        } else {
            let length = [(http::header::CONTENT_LENGTH, body.len().into())];
            let moved = moved.clone();
            let steps = (0..body.len()).step_by(UPLOAD_STEP).map(move |start| {
                *lock(&moved) = Instant::now();
                io::Result::Ok(body.slice(start..body.len().min(start + UPLOAD_STEP)))
            });
            request =
                request.headers(length.into_iter().collect()).body(reqwest::Body::wrap_stream(stream::iter(steps)));
        }
        let stall = self.stall;
        let deadline = || *lock(&moved) + stall;
        let mut sending = std::pin::pin!(request.send());
        let reply = loop {
            match timeout_at(deadline(), &mut sending).await {
                Ok(reply) => break reply.map_err(failed)?,
                Err(_) if deadline() <= Instant::now() => return Err(stalled(stall)),
                Err(_) => {}
            }
        };
        let watched = |body: reqwest::Body| {
            let frames = stream::try_unfold(body, move |mut body| async move {
                let frame = timeout(stall, body.frame()).await.map_err(|_| stalled(stall))?;
                Ok(frame.transpose().map_err(failed)?.map(|frame| (frame, body)))
            });
            HttpResponseBody::new(StreamBody::new(futures_util::TryStreamExt::into_stream(frames).fuse()))
        };
        Ok(http::Response::from(reply).map(watched))
    }
}

/// How long a server that is busy asks to be left alone.
fn retry_after(reply: &HttpResponse) -> Option<Duration> {
    let text = reply
        .headers()
        .get(http::header::RETRY_AFTER)
        .filter(|_| matches!(reply.status().as_u16(), 429 | 503))?
        .to_str()
        .ok()?;
    let until =
        || SystemTime::from(chrono::DateTime::parse_from_rfc2822(text).ok()?).duration_since(SystemTime::now()).ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(until).filter(|wait| !wait.is_zero())
}

fn stalled(stall: Duration) -> HttpError {
    HttpError::new_boxed(HttpErrorKind::Timeout, format!("nothing has moved for {} s", stall.as_secs()).into())
}

fn failed(error: reqwest::Error) -> HttpError {
    let is_unsent = error.is_connect() || error.is_builder();
    HttpError::new(if is_unsent { HttpErrorKind::Connect } else { HttpErrorKind::Interrupted }, error.without_url())
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.extensions().get::<listing::Escaped>().is_some();
        let is_object = request.method().is_safe() && request.uri().query().is_none() && !is_listing;
        if self.accepts_gzip && is_object {
            request.headers_mut().insert(http::header::ACCEPT_ENCODING, http::HeaderValue::from_static("gzip"));
        }
        let (mut head, body) = self.send_patiently(request).await?.into_parts();
        let body = match head.status.as_u16() {
            200 if is_listing => listing::escape_names(&body.bytes().await?).into(),
            400 | 409 => {
                let text: Bytes = body.bytes().await?;
                if PASSING_CODES.iter().any(|code| String::from_utf8_lossy(&text).contains(&format!("<Code>{code}<"))) {
                    head.status = http::StatusCode::SERVICE_UNAVAILABLE;
                }
                text.into()
            }
            _ => body,
        };
        Ok(HttpResponse::from_parts(head, body))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &object_store::ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(*self))
    }
}

/// Spreads the connections over a cloud's many servers.
struct ShuffledAddresses;

impl Resolve for ShuffledAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let mut addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            fastrand::shuffle(&mut addresses);
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
