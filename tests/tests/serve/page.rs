//! The approvers' page.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use tallygate_tests::{Sandbox, Service, binary};

use crate::{PAYMENTS, start};

/// The reply's status line and headers, in small letters, to a request from another site.
fn head(service: &Service, request: &str) -> String {
    let mut peer = TcpStream::connect(service.address()).unwrap();
    let headers =
        "Origin: https://example.com\r\nAuthorization: Bearer person\r\nConnection: close";
    write!(peer, "{request} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let mut reply = String::new();
    peer.read_to_string(&mut reply).unwrap();
    reply.split("\r\n\r\n").next().unwrap().to_lowercase()
}

#[test]
fn neither_the_page_nor_its_data_is_cached_framed_or_shared() {
    let (_sandbox, service) = start(PAYMENTS, &[]);
    for request in
        ["GET /approvals", "GET /approvals/page.js", "GET /v1/approvals", "GET /v1/approvals/x"]
    {
        let head = head(&service, request);
        for safeguard in [
            "default-src 'none'; script-src 'self';",
            "frame-ancestors 'none'",
            "x-frame-options: deny",
            "x-content-type-options: nosniff",
            "cache-control: no-store",
            "referrer-policy: no-referrer",
        ] {
            assert!(head.contains(safeguard), "{request}: {head}");
        }
        assert!(!head.contains("access-control") && !head.contains("cookie"), "{head}");
    }
    assert!(!head(&service, "OPTIONS /v1/approvals/x/approve").contains("access-control"));
    assert!(head(&service, "GET /").contains("location: approvals"));
}

#[test]
#[ignore = "needs python3 with playwright, and chromium"]
fn the_page_works_in_a_browser() {
    let sandbox = Sandbox::with_policy(&format!("{PAYMENTS}approvers = 2\n"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/browser/approvals_page.py");
    let mut python = Command::new("python3");
    python.arg(script).env("TALLYGATE_SERVE", binary("tallygate-serve"));
    assert!(python.current_dir(sandbox.home.join(".tallygate")).status().unwrap().success());
}
