//! A receiver on loopback, whose every answer the test chooses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use tallygate_tests::Ran;

use crate::lines;

pub(crate) const OK: &str = "200 OK\r\n\r\n{}";
/// Closes the connection without an answer.
pub(crate) const HANG_UP: &str = "";

pub(crate) struct Receiver {
    pub(crate) url: String,
    arrivals: mpsc::Receiver<Request>,
}

pub(crate) struct Request {
    /// The request line and the headers.
    pub(crate) head: String,
    pub(crate) body: String,
    stream: TcpStream,
}

impl Receiver {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, arrivals) = mpsc::channel();
        let mut requests = std::iter::from_fn(move || listener.accept().ok().map(|it| it.0));
        thread::spawn(move || requests.all(|stream| sender.send(Request::read(stream)).is_ok()));
        Self { url, arrivals }
    }

    /// Starts a feed that posts here.
    pub(crate) fn fed_by(&self, feed: &mut Command) -> Child {
        feed.args(["--to", &self.url]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// The next request, which waits for its answer.
    pub(crate) fn next(&self) -> Request {
        self.arrivals.recv_timeout(Duration::from_secs(120)).unwrap()
    }

    /// Runs a feed that posts here to its end. It gets `answers` in turn, and then the last again.
    pub(crate) fn serve(&self, feed: &mut Command, answers: &[&str]) -> (Ran, Vec<Request>) {
        thread::scope(|scope| {
            let running = scope.spawn(|| Ran::of(feed, b""));
            let mut requests = Vec::new();
            while !running.is_finished() {
                if let Ok(request) = self.arrivals.recv_timeout(Duration::from_millis(10)) {
                    request.answer(answers[requests.len().min(answers.len() - 1)]);
                    requests.push(request);
                }
            }
            (running.join().unwrap(), requests)
        })
    }
}

impl Request {
    fn read(stream: TcpStream) -> Self {
        let (mut reader, mut head, mut body) =
            (BufReader::new(&stream), String::new(), String::new());
        while reader.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        reader.take(length.unwrap().parse().unwrap()).read_to_string(&mut body).unwrap();
        Self { head, body, stream }
    }

    /// `answer` is a status, any headers, an empty line and a body.
    pub(crate) fn answer(&self, answer: &str) {
        if let Some((head, body)) = answer.split_once("\r\n\r\n") {
            write!(&self.stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
        self.stream.shutdown(std::net::Shutdown::Both).unwrap();
    }
}

/// The events of some OCSF requests.
pub(crate) fn events_in(requests: &[Request]) -> Vec<Value> {
    requests.iter().flat_map(|request| lines(&request.body)).collect()
}
