//! The proxy before a server on HTTP. A test plays both the client and the server, step by step.

mod bridge;
mod clients;
mod refusals;
mod streams;
mod wire;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Stdio};

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, files_under, signal};
use wire::{Server, Wire};

use crate::{PAYMENTS, cancel, ended, error_in, paid};

const JSON: &str = "Content-Type: application/json";
const STATELESS: &str = "MCP-Protocol-Version: 2026-07-28";
const SESSION: &str = "Mcp-Session-Id: one";

/// A proxy that listens, with the server behind it.
struct Scene {
    sandbox: Sandbox,
    server: Server,
    proxy: Child,
    stderr: BufReader<ChildStderr>,
    address: String,
}

impl Scene {
    fn new() -> Self {
        Self::at(Server::url)
    }

    fn at(url: impl Fn(&Server) -> String) -> Self {
        let (sandbox, server) = (Sandbox::with_policy(PAYMENTS), Server::new());
        let mut command = sandbox.command("tallygate-serve");
        command.args(["mcp", "--name", "bank", "--url-from", "BANK", "--listen", "127.0.0.1:0"]);
        command.env("BANK", url(&server));
        let mut proxy = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(proxy.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let address = line.split("http://").nth(1).unwrap().split(' ').next().unwrap().to_owned();
        Self { sandbox, server, proxy, stderr, address }
    }

    /// `start` is a method and a path. With HTTP/1.0 the answer comes without chunks.
    fn request(&self, start: &str, headers: &[&str], body: impl ToString) -> Wire {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        let mut head = format!("{start} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        headers.iter().for_each(|header| head += &format!("{header}\r\n"));
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        Wire::on(stream)
    }

    fn post(&self, headers: &[&str], body: impl ToString) -> Wire {
        self.request("POST /mcp", &[&[JSON], headers].concat(), body)
    }

    /// Sends a message that must arrive, and gives the client's and the server's end.
    #[track_caller]
    fn passes(&self, headers: &[&str], message: &Value) -> (Wire, Wire) {
        let (client, mut server) = (self.post(headers, message), self.server.asked());
        assert_eq!(&server.json(), message);
        (client, server)
    }

    #[track_caller]
    fn exchange(&self, headers: &[&str], message: &Value, answer: &Value) {
        let (mut client, server) = self.passes(headers, message);
        server.answer(answer);
        assert_eq!((client.status(), &client.json()), (200, answer));
    }

    /// What the model is told in the place of a result.
    #[track_caller]
    fn refusal(&self, headers: &[&str], call: &Value) -> String {
        let answer = self.post(headers, call).json();
        assert_eq!(answer["result"]["isError"], true, "{answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// The next thing to arrive is a message that is sent now.
    #[track_caller]
    fn nothing_has_arrived(&self) {
        self.exchange(&[], &json!({ "id": "last", "method": "ping" }), &paid("last"));
    }

    /// Stops the proxy, and gives all that it has told and stored.
    fn stop(&mut self) -> String {
        signal(&self.proxy, "TERM");
        assert_eq!(self.proxy.wait().unwrap().code(), Some(0));
        let mut told = String::new();
        self.stderr.read_to_string(&mut told).unwrap();
        told + &stored(&self.sandbox)
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let _ = self.proxy.kill();
        let _ = self.proxy.wait();
    }
}

fn stored(sandbox: &Sandbox) -> String {
    let files = files_under(&sandbox.home).into_iter().map(|file| std::fs::read(file).unwrap());
    files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

fn progress() -> Value {
    json!({ "method": "notifications/progress", "params": { "progress": 1 } })
}

/// A list in which `pay` has its `account.region` repeated in a header.
fn tools(id: u32) -> Value {
    let region = json!({ "type": "string", "x-mcp-header": "Region" });
    let amount = json!({ "type": "integer", "x-mcp-header": "Amount" });
    let properties = json!({ "amount": amount, "account": { "properties": { "region": region } } });
    let tool = json!({ "name": "pay", "inputSchema": { "properties": properties } });
    crate::result(id, &json!({ "tools": [tool] }))
}
