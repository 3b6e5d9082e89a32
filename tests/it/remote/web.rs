//! Files and stores on a web server.

use std::path::PathBuf;

use super::proxy::{Action, Proxy};
use super::sandbox;
use crate::format::with_copy_of;
use crate::support::Sandbox;

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Sound,
    IgnoresRanges,
    /// As a bucket behind a signed URL: it wants the signature, and denies what it does not have.
    Signed,
    Flaky,
    /// It has too many requests for the second manifest.
    Throttled,
    /// It answers any other path with its front page.
    CatchAll,
}

fn serve(folder: PathBuf, server: Server) -> Proxy {
    Proxy::start("", move |number, head| {
        let target = head.split(' ').nth(1).unwrap();
        let path = percent_encoding::percent_decode_str(target.split('?').next().unwrap()).decode_utf8_lossy();
        let raw = |status: &str, headers: String, body: &[u8]| {
            [format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n").as_bytes(), body].concat()
        };
        let bytes = match (std::fs::read(folder.join(&path[1..])), server) {
            _ if path == "/moved" => return Action::Raw(raw("302", "location: /pings.csv\r\n".into(), b"")),
            (_, Server::Throttled) if path.ends_with("manifests/0000000002.json") => {
                return Action::Reply(429, String::new());
            }
            (_, Server::Flaky) if number % 7 == 0 => return Action::Reply(503, String::new()),
            (Ok(bytes), _) if server != Server::Signed || target.contains("sig=dummy") => bytes,
            (_, Server::Signed) => return Action::Reply(403, String::new()),
            (_, Server::CatchAll) => {
                return Action::Raw(raw("200", "content-type: text/html\r\n".into(), b"<!DOCTYPE html>\n<p>"));
            }
            _ => return Action::Reply(404, "<html>Not here</html>".into()),
        };
        let tag = format!("etag: W/\"{}\"\r\n", bytes.len());
        let range = head.lines().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
        let Some((first, last)) = range.filter(|_| server != Server::IgnoresRanges) else {
            return Action::Raw(raw("200", tag, &bytes));
        };
        let [first, last]: [usize; 2] = [first, last].map(|end| end.parse().unwrap());
        let last = last.min(bytes.len() - 1);
        let headers = format!("{tag}content-range: bytes {first}-{last}/{}\r\n", bytes.len());
        let is_cut = server == Server::Flaky && number % 7 == 3;
        Action::Raw(raw("206", headers, &bytes[first..last + usize::from(!is_cut)]))
    })
}

fn published(server: Server) -> (Sandbox, Proxy, Proxy) {
    let (sandbox, trap) = sandbox("", &[]);
    sandbox.ok("query pings.csv --no-geometry -o 'the pings.parquet'");
    sandbox.ok("query pings.csv -o pings.csv.gz");
    sandbox.ok("build pings.csv -o store --partition-rows 500");
    let site = serve(sandbox.path(""), server);
    (sandbox, site, trap)
}

#[test]
fn inputs_and_polygons_give_the_right_rows_whether_or_not_ranges_work() {
    for server in [Server::Sound, Server::IgnoresRanges, Server::Signed, Server::Flaky, Server::CatchAll] {
        let (sandbox, site, trap) = published(server);
        let query = if server == Server::Signed { "?se=2999&sig=dummy" } else { "" };
        let url = |name: &str| format!("'{}/{name}{query}'", site.url);
        let expected = sandbox.ok("query pings.csv --polygons zones.geojson --id zone").sorted_rows();
        let store = ["store", "store/"].into_iter().filter(|_| server != Server::IgnoresRanges);
        let moved = (server != Server::Signed).then_some("moved");
        for source in ["pings.csv", "pings.csv.gz", "the pings.parquet", "the%20pings.parquet"]
            .into_iter()
            .chain(store)
            .chain(moved)
        {
            let outcome = sandbox.ok(&format!("query {} --polygons {} --id zone", url(source), url("zones.geojson")));
            assert!(outcome.sorted_rows() == expected, "{source}");
        }
        sandbox.ok(&format!("build {} -o copy --append", url("pings.csv.gz")));
        let again = sandbox.ok(&format!("build {} -o copy --append", url("pings.csv.gz").replace("2999", "3000")));
        let kept =
            sandbox.files("copy").into_iter().map(|name| std::fs::read(sandbox.path("copy").join(name)).unwrap());
        let kept = String::from_utf8_lossy(&kept.flatten().collect::<Vec<_>>()).into_owned();
        assert!(!again.says(&["skipped 1 file"]).stderr.contains("dummy") && !kept.contains("dummy"));
        sandbox.fails(&format!("query {}", url("absent.csv")), 1, &["absent.csv"]);
        assert_eq!(trap.count(""), 0);
    }
}

#[test]
fn a_web_page_is_no_list_and_a_signed_list_is_not_remembered() {
    let (sandbox, site, _) = published(Server::CatchAll);
    sandbox.fails(&format!("delete store --where 'device not in @{}/ids.txt'", site.url), 1, &["a web page"]);
    sandbox.fails(&format!("query {}/", site.url), 1, &["a web page", "nothing can be listed"]);
    sandbox.fails(
        &format!("build pings.csv -o new --where 'device in @{}/ids.txt?sig=1'", site.url),
        2,
        &["remembers"],
    );
}

#[test]
fn a_store_needs_ranges_and_is_only_read() {
    let (sandbox, site, _) = published(Server::IgnoresRanges);
    let store = format!("{}/store", site.url);
    sandbox.fails(&format!("query {store}"), 1, &[&store, "ignores range requests", "download it"]);
    for line in [
        "build pings.csv -o STORE --append",
        "delete STORE --where speed>1",
        "compact STORE",
        "vacuum STORE",
        "query pings.csv -o STORE.csv",
    ] {
        let outcome = sandbox.run(&line.replace("STORE", &store));
        assert!(outcome.says(&["can only be read"]).status != Some(0), "{line}");
    }
    assert_eq!(site.count("GET "), site.count(""));
}

#[test]
fn a_version_that_is_throttled_or_lost_is_never_passed_over() {
    let (sandbox, site, _) = published(Server::Throttled);
    let behind = sandbox.read("store/_pointsieve/latest.json");
    sandbox.ok("delete store --where device=van-1");
    sandbox.write("store/_pointsieve/latest.json", behind);
    sandbox.fails(&format!("query {}/store --count", site.url), 1, &["429"]);
    std::fs::remove_file(sandbox.path("store/_pointsieve/manifests/0000000002.json")).unwrap();
    let site = serve(sandbox.path(""), Server::Sound);
    sandbox.fails(&format!("query {}/store --count", site.url), 1, &["its version 2"]);
}

#[test]
fn a_store_of_format_1_opens_with_no_listing() {
    let sandbox = with_copy_of("plain");
    let site = serve(sandbox.path(""), Server::Sound);
    for command in ["query", "verify", "info"] {
        assert_eq!(
            sandbox.ok(&format!("{command} {}/store", site.url)).stdout,
            sandbox.ok(&format!("{command} store")).stdout
        );
    }
    assert_eq!(sandbox.ok(&format!("history {}/store", site.url)).lines().len(), 3);
}
