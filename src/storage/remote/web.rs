//! Files behind plain URLs. They are only read, and nothing can be listed.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::header::{CONTENT_RANGE, CONTENT_TYPE, ETAG, HeaderName, LAST_MODIFIED, RANGE};
use object_store::client::{HttpError, HttpErrorKind, HttpRequestBody, HttpResponse, HttpService};
use reqwest::Url;
use tokio::runtime::Runtime;

use super::IN_FLIGHT;
use super::client::{ATTEMPTS, attempts_after, back_off, root_cause};
use super::download::{Download, RemoteObject, Server};
use super::network::{THROTTLED, Transport};
use super::secrets::{identity, without_secrets};
use super::settings::Variables;
use crate::error::{Error, Result};
use crate::storage::backend::changed;
use crate::storage::{Backend, Draft, Kind, Pin, Ranges, Stamp, is_absent};

pub struct Site {
    transport: Transport,
    /// As it was given. Every request has its query, user and password.
    given: Url,
}

impl Site {
    /// With the path that it knows the URL by, which has no secrets.
    pub fn of(url: &str, variables: Variables) -> Result<(Self, PathBuf)> {
        let invalid = |cause| Error::usage(format!("that is no valid URL ({cause}); write it as https://HOST/PATH"));
        let given = Url::parse(url).map_err(invalid)?;
        let path = format!("{}{}", given.origin().ascii_serialization(), given.path());
        let mut transport = Transport::new(variables.stall()?).map_err(|error| Error::io("reach", &path, error))?;
        transport.is_redirected = true;
        Ok((Self { transport, given }, path.into()))
    }

    fn page(&self, path: &Path) -> io::Result<Page> {
        let mut url = self.given.clone();
        let path = path.to_str().and_then(|path| path.strip_prefix(&url.origin().ascii_serialization()));
        url.set_path(path.ok_or(io::ErrorKind::InvalidFilename)?);
        url.set_fragment(None);
        Ok(Page { transport: self.transport, url })
    }
}

#[derive(Clone)]
pub struct Page {
    transport: Transport,
    url: Url,
}

/// What the first byte of a file, or the refusal of it, tells.
struct Probe {
    /// `None` if the server ignores ranges.
    size: Option<u64>,
    stamp: Stamp,
    is_labelled_html: bool,
}

/// Some servers answer every path with their front page, or with a form to log in.
fn refuse_web_page(bytes: &[u8]) -> io::Result<()> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]).to_lowercase();
    let start = start.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    let problem = "the server answers with a web page; give the address of each file itself, as nothing can be listed";
    let is_page = ["<!doctype html", "<html"].iter().any(|tag| start.starts_with(tag));
    if is_page { Err(io::Error::new(io::ErrorKind::NotFound, WebPage(problem))) } else { Ok(()) }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WebPage(&'static str);

fn header(reply: &HttpResponse, name: HeaderName) -> Option<&str> {
    reply.headers().get(name)?.to_str().ok()
}

fn tag_of(reply: &HttpResponse) -> Option<String> {
    header(reply, ETAG).or(header(reply, LAST_MODIFIED)).map(String::from)
}

/// The first byte of a partial reply, and the size of the whole.
fn place_of(reply: &HttpResponse) -> Option<(u64, u64)> {
    let (range, size) = header(reply, CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?)).filter(|_| reply.status() == 206)
}

fn broken(error: HttpError) -> io::Error {
    io::Error::other(format!("{}; check the network and the URL", root_cause(&error)))
}

impl Page {
    pub fn executor(&self) -> &'static Runtime {
        self.transport.executor()
    }

    /// A GET, since a signed URL allows no HEAD. If `take` fails on the reply, the whole is tried again.
    async fn get<T, F: Future<Output = Result<T, HttpError>>>(
        &self,
        range: Option<Range<u64>>,
        take: impl Fn(HttpResponse) -> F,
    ) -> io::Result<T> {
        let ranges = range.iter().map(|range| format!("bytes={}-{}", range.start, range.end - 1));
        let request = ranges.fold(http::Request::get(self.url.as_str()), |request, range| request.header(RANGE, range));
        let request = request.body(HttpRequestBody::empty()).map_err(io::Error::other)?;
        let mut attempt = 1;
        loop {
            let failure = match self.transport.call(request.clone()).await {
                Ok(reply) => match reply.status().as_u16() {
                    200 | 206 | 416 => match take(reply).await {
                        Ok(taken) => return Ok(taken),
                        Err(error) => error,
                    },
                    408 | 429 | 500 | 502..=504 if attempt < ATTEMPTS => {
                        HttpError::new_boxed(HttpErrorKind::Request, "".into())
                    }
                    status => {
                        let kind = match status {
                            404 | 410 => io::ErrorKind::NotFound,
                            // These say nothing of the file, which must not pass for missing.
                            408 | 423 | 425 | 429 => io::ErrorKind::Other,
                            400..=499 => io::ErrorKind::PermissionDenied,
                            _ => io::ErrorKind::Other,
                        };
                        return Err(io::Error::new(kind, format!("the server answers {}", reply.status())));
                    }
                },
                Err(error) if error.kind() == THROTTLED => return Err(io::Error::other(root_cause(&error))),
                Err(error) => error,
            };
            if attempt >= attempts_after(failure.kind()).max(2) {
                return Err(broken(failure));
            }
            back_off(attempt).await;
            attempt += 1;
        }
    }

    fn probe(&self) -> io::Result<Probe> {
        let look = |reply: HttpResponse| async move {
            let size = if reply.status() == 416 { Some(0) } else { place_of(&reply).map(|(_, size)| size) };
            let modified =
                header(&reply, LAST_MODIFIED).and_then(|time| chrono::DateTime::parse_from_rfc2822(time).ok());
            let stamp = Stamp { modified: modified.map_or(SystemTime::UNIX_EPOCH, Into::into), tag: tag_of(&reply) };
            let is_labelled_html = header(&reply, CONTENT_TYPE).is_some_and(|label| label.starts_with("text/html"));
            if size.is_some() {
                // So the connection can be used again.
                reply.into_body().bytes().await?;
            }
            Ok(Probe { size, stamp, is_labelled_html })
        };
        let probe = self.executor().block_on(self.get(Some(0..1), look))?;
        // The label alone would not do, as scripts put it on anything.
        if probe.is_labelled_html {
            let start = |reply: HttpResponse| async { reply.into_body().bytes_stream().next().await.transpose() };
            refuse_web_page(&self.executor().block_on(self.get(None, start))?.unwrap_or_default())?;
        }
        Ok(probe)
    }

    /// The size of the whole, and the bytes of the range.
    pub async fn fetch(&self, range: Range<u64>, pin: &Pin) -> io::Result<(u64, Bytes)> {
        let Range { start, end } = range;
        let take = |reply: HttpResponse| async move {
            let size = match place_of(&reply) {
                _ if reply.status() == 416 => {
                    return Ok(Err(io::Error::new(io::ErrorKind::InvalidData, "it is cut short")));
                }
                _ if let Err(changed) = pin.check(tag_of(&reply)) => return Ok(Err(changed)),
                Some((first, size)) if first == start => size,
                _ => {
                    let problem = "its server ignores range requests, which a store needs; publish it where they work, or download it";
                    return Ok(Err(io::Error::new(io::ErrorKind::Unsupported, problem)));
                }
            };
            let bytes = reply.into_body().bytes().await?;
            match bytes.len() as u64 == end.min(size).saturating_sub(start) {
                true => Ok(Ok((size, bytes))),
                false => Err(HttpError::new_boxed(
                    HttpErrorKind::Interrupted,
                    "the reply is not of the range's length".into(),
                )),
            }
        };
        self.get(Some(start..end), take).await?
    }
}

fn only_read() -> io::Error {
    let problem = "a web address can only be read, file by file; for more, use s3://, gs://, az:// or a local path";
    io::Error::new(io::ErrorKind::Unsupported, problem)
}

impl Backend for Site {
    fn kind(&self, path: &Path) -> io::Result<Option<Kind>> {
        let page = self.page(path)?;
        let is_given = page.url.path() == self.given.path();
        match page.probe() {
            Err(error) if is_given && error.get_ref().is_some_and(|cause| cause.is::<WebPage>()) => {
                Err(io::Error::other(error.to_string()))
            }
            Err(error) if is_absent(&error) => Ok(None),
            probe => Ok(Some(probe?.size.map_or(Kind::Stream, |bytes| Kind::File { bytes }))),
        }
    }

    fn list(&self, _: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
        Err(only_read())
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(self.page(path)?.probe()?.stamp)
    }

    fn open(&self, path: &Path, size: u64, pin: Pin) -> io::Result<Box<dyn Ranges>> {
        Ok(Box::new(RemoteObject { server: Server::Web(self.page(path)?), size, pin }))
    }

    fn stream(&self, path: &Path, offset: u64, pin: Pin) -> io::Result<Box<dyn Read + Send>> {
        let page = self.page(path)?;
        let executor = page.executor();
        if let Probe { size: Some(size), stamp, .. } = page.probe()? {
            pin.check(stamp.tag)?;
            return Ok(Box::new(Download::new(RemoteObject { server: Server::Web(page), size, pin }, offset)));
        } else if offset > 0 {
            return Err(changed());
        }
        let pieces = executor.block_on(page.get(None, |reply| async { Ok(reply.into_body().bytes_stream()) }))?;
        Ok(Box::new(WholeReply { executor, pieces, at_hand: Bytes::new() }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let page = self.page(path)?;
        let bytes = page.executor().block_on(page.get(None, |reply| reply.into_body().bytes()))?;
        refuse_web_page(&bytes).map(|()| bytes.into())
    }

    fn create(&self, _: &Path) -> io::Result<Box<dyn Draft>> {
        Err(only_read())
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        Err(only_read())
    }

    fn parallelism(&self) -> usize {
        IN_FLIGHT
    }

    fn is_web(&self) -> bool {
        true
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.page(path).map_or(path.into(), |page| identity(&page.url).into())
    }

    fn address(&self, path: &Path, with_secrets: bool) -> PathBuf {
        let url = self.page(path).map(|page| String::from(page.url));
        url.map_or(path.into(), |url| if with_secrets { url } else { without_secrets(&url) }.into())
    }
}

/// A file from a server that ignores ranges, which cannot be taken up again if it breaks off.
struct WholeReply {
    executor: &'static Runtime,
    pieces: BoxStream<'static, Result<Bytes, HttpError>>,
    at_hand: Bytes,
}

impl Read for WholeReply {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.at_hand.is_empty()
            && let Some(piece) = self.executor.block_on(self.pieces.next())
        {
            self.at_hand = piece.map_err(broken)?;
        }
        (&mut self.at_hand).reader().read(buffer)
    }
}
