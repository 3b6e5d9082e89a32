//! Who may ask, what each path gives, and how requests share the threads and the memory.

use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::json;
use tokio::sync::Semaphore;

use super::answers;
use super::question::Question;
use super::site::Site;
use super::tile::TileId;
use crate::error::{Error, ErrorKind, OrEncoding, Result};
use crate::runtime::{Interrupt, Runtime};
use crate::setting::Setting;

const MAX_URL_BYTES: usize = 16 << 10;
/// So many quick requests run at once, and so many others, which thus never hold up the map.
const LANE_WIDTH: usize = 2;
const CHUNK_BYTES: u64 = 256 << 10;

macro_rules! page_files {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("page/", $name)))),*] };
}

/// They hold nothing of the store, and modules cannot pass a token on to their imports.
const PAGE_FILES: &[(&str, &[u8])] = page_files![
    "api.js",
    "areas.js",
    "bins.js",
    "chart.js",
    "dom.js",
    "gestures.js",
    "land.json.gz",
    "layers.js",
    "main.js",
    "map.js",
    "page.css",
    "panel.js",
    "shapes.js",
    "state.js",
    "tiles.js",
    "view.js"
];

pub struct Gate {
    site: Arc<Site>,
    token: String,
    host: String,
    is_loopback: bool,
    policy: HeaderValue,
    lanes: [Arc<Semaphore>; 2],
}

/// Stops a request's work when the request is dropped, as it is when its client leaves.
struct StopOnDrop(Interrupt);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

impl Gate {
    pub fn new(site: Arc<Site>, token: String, host: &str, ip: IpAddr) -> Result<Self> {
        let basemap = site.options.basemap.as_deref().map(origin).transpose()?.unwrap_or_default();
        let policy = format!(
            "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: {basemap}; \
             base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
        );
        let lanes = [(); 2].map(|()| Arc::new(Semaphore::new(LANE_WIDTH)));
        Ok(Self {
            site,
            token,
            host: host.into(),
            is_loopback: ip.is_loopback(),
            policy: policy.parse().encoding()?,
            lanes,
        })
    }

    pub fn serve(self, listener: std::net::TcpListener) -> std::io::Result<()> {
        let interrupt = self.site.runtime.interrupt.clone();
        let gate = Arc::new(self);
        let routes = Router::new()
            .route(
                "/",
                get(async || ([(header::CONTENT_TYPE, "text/html; charset=utf-8")], include_str!("page/index.html"))),
            )
            .route("/page/{name}", get(page_file))
            .route("/tiles/{z}/{x}/{y}", get(tile))
            .route("/api/{name}", get(answer))
            .route("/download/{format}", get(download))
            .layer(middleware::from_fn_with_state(gate.clone(), guard))
            .with_state(gate);
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            use axum::serve::ListenerExt;
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
            let server = tokio::spawn(axum::serve(listener, routes).into_future());
            while interrupt.check().is_ok() && !server.is_finished() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(())
        })
    }

    /// Another site's page could otherwise reach the map, by a name of its own that it has pointed here.
    fn is_own(&self, authority: &Authority) -> bool {
        let name = authority.host().trim_matches(['[', ']']);
        let is_address = name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || !self.is_loopback);
        is_address || name.eq_ignore_ascii_case("localhost") || name.eq_ignore_ascii_case(&self.host)
    }

    fn refusal(&self, request: &Request) -> Option<(StatusCode, &'static str)> {
        let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let query = request.uri().query().unwrap_or_default();
        let token = query.split('&').find_map(|pair| pair.strip_prefix("token=")).unwrap_or_default();
        // The time that it takes tells nothing of where they differ.
        let differences = token
            .bytes()
            .zip(self.token.bytes())
            .fold(token.len() ^ self.token.len(), |all, (a, b)| all | usize::from(a ^ b));
        if !host.is_some_and(|host| self.is_own(&host)) {
            Some((StatusCode::FORBIDDEN, "the map is not served under that name; use its IP address"))
        } else if request.uri().path().len() + query.len() > MAX_URL_BYTES {
            Some((StatusCode::URI_TOO_LONG, "the question is longer than the limit of 16 KiB; ask it with the command"))
        } else if differences != 0 && !request.uri().path().starts_with("/page/") {
            Some((
                StatusCode::FORBIDDEN,
                "the token is missing or wrong; open the address that pointsieve serve has printed",
            ))
        } else {
            None
        }
    }

    /// Waits for its turn, and then runs on a thread of its own with its share of the memory.
    async fn work<T: Send + 'static>(
        &self,
        is_quick: bool,
        work: impl FnOnce(&Site, &Runtime) -> Result<T> + Send + 'static,
    ) -> Result<T, Response> {
        let site = self.site.clone();
        let stop = StopOnDrop(site.runtime.interrupt.inner());
        let memory = (site.runtime.memory / (2 * LANE_WIDTH as u64 + 1)).max(1 << 20);
        let runtime = Runtime { interrupt: stop.0.clone(), memory, reads_lists: false, ..site.runtime.silenced() };
        let turn = self.lanes[usize::from(is_quick)].clone().acquire_owned().await;
        let outcome = tokio::task::spawn_blocking(move || (work(&site, &runtime), drop(turn)).0).await;
        outcome.unwrap_or(Err(Error::Crashed)).map_err(|error| {
            let is_ours = error.may_pass() || matches!(error.kind(), ErrorKind::Damaged | ErrorKind::LostManifest);
            failure(
                if is_ours { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::BAD_REQUEST },
                &error.to_string(),
            )
        })
    }
}

/// Of a tile service, for the content policy.
fn origin(basemap: &str) -> Result<String> {
    let filled = ["{z}", "{x}", "{y}"]
        .iter()
        .try_fold(basemap.to_owned(), |url, part| url.contains(part).then(|| url.replace(part, "0")));
    let uri =
        filled.and_then(|url| url.parse::<Uri>().ok()).filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let origin = uri.and_then(|uri| Some(format!("{}://{}", uri.scheme_str()?, uri.authority()?)));
    let is_plain =
        |origin: &String| origin.chars().all(|letter| letter.is_ascii_alphanumeric() || ":/.-[]".contains(letter));
    origin
        .filter(is_plain)
        .ok_or_else(|| Error::usage("‹basemap› must be like https://tiles.example.org/{z}/{x}/{y}.png"))
}

/// With the settings that it names in the page's words.
pub fn for_page(message: &str) -> String {
    Setting::respell(message, |Setting { option, .. }| match option.as_str() {
        "conditions" => "the condition".into(),
        "aggregates" => "the aggregate".into(),
        "timezone" => "the time zone".into(),
        _ => format!("--{}", option.replace(['_', '.'], "-")),
    })
}

fn json_response(json: &serde_json::Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json.to_string()).into_response()
}

fn failure(status: StatusCode, message: &str) -> Response {
    (status, json_response(&json!({"error": for_page(message)}))).into_response()
}

async fn guard(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let mut response = match gate.refusal(&request) {
        Some((status, message)) => failure(status, message),
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, gate.policy.clone());
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // A tile service may want to know who calls, but must not see the token.
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("strict-origin"));
    response
}

async fn page_file(Path(name): Path<String>) -> Response {
    let Some((_, bytes)) = PAGE_FILES.iter().find(|(own, _)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    match name.rsplit('.').next() {
        Some("gz") => {
            ([(header::CONTENT_TYPE, "application/json"), (header::CONTENT_ENCODING, "gzip")], *bytes).into_response()
        }
        Some("css") => ([(header::CONTENT_TYPE, "text/css")], *bytes).into_response(),
        _ => ([(header::CONTENT_TYPE, "text/javascript")], *bytes).into_response(),
    }
}

async fn tile(
    State(gate): State<Arc<Gate>>,
    Path((z, x, y)): Path<(u8, u32, String)>,
    Query(question): Query<Question>,
) -> Result<Response, Response> {
    let id = y.strip_suffix(".png").and_then(|y| TileId::new(z, x, y.parse().ok()?));
    let id = id.ok_or_else(|| failure(StatusCode::NOT_FOUND, "there is no such tile"))?;
    let tile = gate.work(question.exact.is_none(), move |site, runtime| site.tile(id, &question, runtime)).await?;
    let headers = [
        ("content-type", "image/png".into()),
        ("x-exact", tile.is_exact.to_string()),
        ("x-rows", tile.rows.to_string()),
        ("x-brightest", tile.brightest.to_string()),
    ];
    Ok((headers, tile.png).into_response())
}

async fn answer(
    State(gate): State<Arc<Gate>>,
    Path(name): Path<String>,
    Query(question): Query<Question>,
) -> Result<Response, Response> {
    let (is_quick, find) =
        answers::named(&name).ok_or_else(|| failure(StatusCode::NOT_FOUND, "there is no such question"))?;
    gate.work(is_quick, move |site, runtime| find(site, &question, runtime).map(|json| json_response(&json))).await
}

async fn download(
    State(gate): State<Arc<Gate>>,
    Path(format): Path<String>,
    Query(question): Query<Question>,
) -> Result<Response, Response> {
    let (name, file, folder) =
        gate.work(false, move |site, runtime| answers::download(site, &question, &format, runtime)).await?;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
        (header::CONTENT_LENGTH, file.metadata().map_or(0, |metadata| metadata.len()).to_string()),
    ];
    // The file has just been written, so reading it keeps nobody waiting.
    let chunks = std::iter::from_fn(move || {
        let (_kept, mut chunk) = (&folder, Vec::new());
        (&file).take(CHUNK_BYTES).read_to_end(&mut chunk).map(|bytes| (bytes > 0).then_some(chunk)).transpose()
    });
    Ok((headers, Body::from_stream(futures_util::stream::iter(chunks))).into_response())
}
