//! A live map of a store: a page, its tiles, and exact answers to what is asked on it.

mod answers;
mod command;
mod http;
mod outlines;
mod question;
mod site;
mod tile;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use crate::areas::Polygons;
use crate::error::{Error, OrEncoding, Result};
use crate::runtime::Runtime;
use site::Site;

/// What a [`Server`] shows, and where.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ServeOptions {
    /// The address or name to listen on. Default: 127.0.0.1.
    pub host: Option<String>,
    /// Default: any that is free.
    pub port: Option<u16>,
    /// Areas to click, to find and to colour. They need an id.
    pub polygons: Option<Polygons>,
    /// The URL of a tile service, with `{z}`, `{x}` and `{y}` in it. Without one, the page calls nobody else.
    pub basemap: Option<String>,
    /// The IANA zone that the page starts in. Default: UTC.
    pub timezone: Option<String>,
    /// The IANA zone of the store's clocks that have none.
    pub input_timezone: Option<String>,
}

/// Serves the map of a store, which it never changes, to whoever has its [`url`](Server::url).
pub struct Server {
    listener: TcpListener,
    gate: http::Gate,
    url: String,
}

impl Server {
    /// Opens the store, reads the areas, and begins to listen.
    pub fn bind(store: impl AsRef<Path>, options: &ServeOptions, runtime: &Runtime) -> Result<Self> {
        let site = Arc::new(Site::open(store.as_ref(), options, runtime)?);
        let host = options.host.as_deref().map_or("127.0.0.1", |host| host.trim_matches(['[', ']']));
        let port = options.port.unwrap_or(0);
        let failed = |error| {
            Error::usage(format!("cannot listen on {host}, port {port}: {error}; choose another ‹host› or ‹port›"))
        };
        let listener = TcpListener::bind((host, port)).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        if !address.ip().is_loopback() {
            runtime.observer.warn("other machines can reach the map, and it is not encrypted; an SSH tunnel is safer");
        }
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| error.to_string()).encoding()?;
        let token = format!("{:032x}", u128::from_le_bytes(secret));
        let shown = match host.parse::<IpAddr>() {
            Ok(ip) if ip.is_unspecified() => SocketAddr::from((Ipv4Addr::LOCALHOST, address.port())).to_string(),
            Ok(_) => address.to_string(),
            Err(_) => format!("{host}:{}", address.port()),
        };
        let url = format!("http://{shown}/?token={token}");
        Ok(Self { listener, url, gate: http::Gate::new(site, token, host, address.ip())? })
    }

    /// The page's address, with the token that every request needs.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers until the runtime's interrupt is raised.
    pub fn run(self) -> Result<()> {
        self.gate.serve(self.listener).encoding()
    }
}
