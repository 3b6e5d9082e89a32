//! A proxy on loopback that sees each HTTP request, and can spoil it or answer it itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone)]
pub enum Action {
    Pass,
    /// Answers with this status and body, and passes nothing on.
    Reply(u16, String),
    /// Sends these bytes as the whole reply, and passes nothing on.
    Raw(Vec<u8>),
    /// Takes the first half of the request's body over that time, and passes it on.
    Trickle(Duration),
    /// Does nothing for that time, and closes the connection.
    Stall(Duration),
    /// Closes the connection, and passes nothing on.
    Reset,
    /// Passes the request on, and closes the connection with no reply.
    LoseReply,
    /// Passes the request on, and closes the connection half-way through the reply's body.
    CutReply,
}

pub struct Proxy {
    pub url: String,
    /// The head of each request so far.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// `decide` gets the number and the head of each request.
    pub fn start(upstream: &str, decide: impl Fn(usize, &str) -> Action + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let upstream = upstream.trim_start_matches("http://").to_owned();
        let requests = proxy.requests.clone();
        let decide = move |head: &str| {
            let mut requests = requests.lock().unwrap();
            requests.push(head.to_owned());
            decide(requests.len(), head)
        };
        std::thread::spawn(move || {
            std::thread::scope(|scope| {
                listener.incoming().flatten().for_each(|client| drop(scope.spawn(|| serve(client, &upstream, &decide))))
            });
        });
        proxy
    }

    pub fn count(&self, phrase: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|head| head.contains(phrase)).count()
    }
}

/// One request on each connection.
fn serve(client: TcpStream, upstream: &str, decide: &impl Fn(&str) -> Action) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    let mut body = Vec::new();
    while client.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0u64);
    if !head.ends_with("\r\n\r\n") {
        return Ok(());
    }
    let action = decide(&head);
    if let Action::Trickle(time) = action {
        for _ in 0..100 {
            client.by_ref().take(length / 200).read_to_end(&mut body)?;
            std::thread::sleep(time / 100);
        }
    }
    client.by_ref().take(length - body.len() as u64).read_to_end(&mut body)?;
    let mut reply = Vec::new();
    match &action {
        Action::Reset => return Ok(()),
        Action::Stall(time) => std::thread::sleep(*time),
        Action::Raw(bytes) => reply = bytes.clone(),
        Action::Reply(status, text) => {
            let text = if head.starts_with("HEAD") { "" } else { text };
            write!(reply, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}", text.len())?;
        }
        _ => {
            let mut server = TcpStream::connect(upstream)?;
            server.write_all(&[head.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes(), &body].concat())?;
            server.read_to_end(&mut reply)?;
        }
    }
    let body_start = reply.windows(4).position(|window| window == b"\r\n\r\n").unwrap_or(0) + 4;
    match action {
        Action::LoseReply => Ok(()),
        Action::CutReply => client.get_mut().write_all(&reply[..body_start.midpoint(reply.len())]),
        _ => client.get_mut().write_all(&reply),
    }
}
