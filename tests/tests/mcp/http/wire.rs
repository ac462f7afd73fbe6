//! HTTP by hand, so that a test can stop, stall or misbehave at any point.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::Value;
use tallygate_tests::eventually;

pub(super) struct Server(TcpListener);

/// One end of a connection that carries one request.
pub(super) struct Wire {
    stream: BufReader<TcpStream>,
    head: Vec<String>,
}

impl Server {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}/bank", self.0.local_addr().unwrap())
    }

    #[track_caller]
    pub(super) fn asked(&self) -> Wire {
        let mut accepted = None;
        eventually(|| {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        Wire::on(accepted.unwrap().0)
    }

    /// The request of `client`, unless the proxy answers it itself.
    pub(super) fn asked_unless(&self, client: &Wire) -> Option<Wire> {
        let (client, mut accepted) = (client.stream.get_ref(), None);
        client.set_nonblocking(true).unwrap();
        eventually(|| {
            accepted = self.0.accept().ok();
            accepted.is_some() || client.peek(&mut [0]).is_ok()
        });
        client.set_nonblocking(false).unwrap();
        accepted.map(|(stream, _)| Wire::on(stream))
    }

    pub(super) fn was_asked(&self) -> bool {
        self.0.accept().is_ok()
    }
}

impl Wire {
    pub(super) fn on(stream: TcpStream) -> Self {
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self { stream: BufReader::new(stream), head: Vec::new() }
    }

    /// The first line, and then the headers.
    pub(super) fn head(&mut self) -> &[String] {
        if self.head.is_empty() {
            self.head = self.paragraph();
        }
        &self.head
    }

    pub(super) fn status(&mut self) -> u16 {
        self.head()[0].split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub(super) fn header(&mut self, name: &str) -> Option<String> {
        self.head()
            .iter()
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(": ")?.into()))
    }

    pub(super) fn body(&mut self) -> String {
        let length = self.header("content-length").map_or(0, |length| length.parse().unwrap());
        let mut body = vec![0; length];
        self.stream.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }

    pub(super) fn json(&mut self) -> Value {
        serde_json::from_str(&self.body()).unwrap()
    }

    /// The lines of the next event. There are none at the end of the stream.
    pub(super) fn event(&mut self) -> Vec<String> {
        self.head();
        self.paragraph()
    }

    pub(super) fn message(&mut self) -> Value {
        serde_json::from_str(self.event().last().unwrap().strip_prefix("data: ").unwrap()).unwrap()
    }

    /// Waits until the other side has closed the connection.
    pub(super) fn is_closed(&mut self) -> bool {
        match self.stream.read(&mut [0]) {
            Ok(size) => size == 0,
            Err(error) => error.kind() == std::io::ErrorKind::ConnectionReset,
        }
    }

    pub(super) fn answer(self, message: &Value) {
        self.respond(200, &[super::JSON], message);
    }

    pub(super) fn respond(mut self, status: u16, headers: &[&str], body: impl ToString) {
        let body = body.to_string();
        self.start(status, &[headers, &[&format!("Content-Length: {}", body.len())]].concat());
        self.write(&body);
    }

    pub(super) fn stream(mut self, text: &str) -> Self {
        self.start(200, &["Content-Type: text/event-stream"]);
        self.write(text);
        self
    }

    pub(super) fn send(&mut self, message: &Value) {
        self.write(&format!("data: {message}\n\n"));
    }

    /// The proxy may hang up on what it will not read.
    fn write(&mut self, text: &str) {
        let _ = self.stream.get_mut().write_all(text.as_bytes());
    }

    fn start(&mut self, status: u16, headers: &[&str]) {
        self.head();
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        self.write(&format!("HTTP/1.1 {status} \r\nConnection: close\r\n{headers}\r\n"));
    }

    fn paragraph(&mut self) -> Vec<String> {
        let lines = self.stream.by_ref().lines().map(Result::unwrap);
        lines.take_while(|line| !line.is_empty()).collect()
    }
}
