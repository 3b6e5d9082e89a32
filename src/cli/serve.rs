//! `pointsieve serve`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::common::AreaArgs;
use super::terminal::stdout_failed;
use super::{Outcome, Terminal};
use crate::{Runtime, ServeOptions, Server};

#[derive(Args)]
#[command(after_help = "Example:\n  pointsieve serve store --polygons zcta.zip --id ZCTA5CE20")]
pub struct ServeArgs {
    /// The store's folder
    store: PathBuf,
    /// The port to listen on [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on; whoever reaches it and has the URL sees every row [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,
    /// Only print the URL, and open no browser
    #[arg(long)]
    no_open: bool,
    /// A tile service to show under the points, which then learns where you look
    #[arg(long, value_name = "URL/{z}/{x}/{y}.png")]
    basemap: Option<String>,
    /// The zone that the page starts in [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// The zone of the store's clocks that have none
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    input_timezone: Option<String>,
    /// The encoding of polygons whose text is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", requires = "polygons")]
    encoding: Option<String>,
    #[command(flatten)]
    areas: AreaArgs,
}

impl ServeArgs {
    pub fn run(self, runtime: &Runtime, terminal: &Terminal) -> Outcome {
        let mut options = ServeOptions::default();
        options.port = self.port;
        options.host = self.host;
        options.basemap = self.basemap;
        options.timezone = self.timezone;
        options.input_timezone = self.input_timezone;
        options.polygons = self.areas.into_polygons(self.encoding, runtime)?;
        let server = Server::bind(&self.store, &options, runtime)?;
        terminal.end_progress();
        writeln!(std::io::stdout(), "{}", server.url()).map_err(stdout_failed)?;
        if !self.no_open && open::that_detached(server.url()).is_err() {
            runtime.observer.note("no browser could be started; open that address in one");
        }
        runtime.observer.note("serving until Ctrl-C");
        Ok(server.run()?)
    }
}
