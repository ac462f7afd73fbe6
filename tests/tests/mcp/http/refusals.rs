//! What must not reach the server, or leave the proxy.

use serde_json::json;
use tallygate_tests::Sandbox;

use super::wire::Server;
use super::{JSON, STATELESS, Scene, ended, error_in, tools};
use crate::{PAYMENTS, paid, pay};

#[test]
fn a_web_page_is_refused() {
    let scene = Scene::new();
    for header in [
        "Origin: https://page.example",
        "Origin: http://localhost:1",
        "Origin: null",
        "Host: page.example",
        "Host: 127.0.0.1.page.example",
        "Sec-Fetch-Site: cross-site",
    ] {
        assert_eq!(scene.post(&[header], pay(1, 5)).status(), 403, "{header}");
    }
    scene.exchange(&["Host: localhost:1", "Origin: http://localhost:1"], &pay(2, 5), &paid(2));
}

#[test]
fn no_other_method_path_or_encoding_carries_a_call() {
    let scene = Scene::new();
    for (start, headers, status) in [
        ("PUT /mcp", &[JSON][..], 405),
        ("GET /mcp", &[JSON], 400),
        ("DELETE /mcp", &[JSON], 400),
        ("POST /mcp/../admin", &[JSON], 404),
        ("POST /mcp?method=tools/call", &[JSON], 400),
        ("POST /mcp", &[], 415),
        ("POST /mcp", &["Content-Type: application/x-www-form-urlencoded"], 415),
        ("POST /mcp", &["Content-Type: application/json; charset=\"UTF-7\""], 415),
        ("POST /mcp", &[JSON, "Content-Encoding: gzip"], 415),
    ] {
        assert_eq!(
            scene.request(start, headers, pay(1, 5)).status(),
            status,
            "{start} {headers:?}"
        );
    }
    assert_eq!(scene.post(&[], "").status(), 400);
    assert_eq!(scene.post(&[], "{\"id\":1,\"method\":\"tools/\ncall\"}").status(), 400);
    assert_eq!(scene.post(&[], " ".repeat(33 << 20)).status(), 413);
    scene.nothing_has_arrived();
}

#[test]
fn what_passes_arrives_as_written_on_one_line_and_with_the_clients_headers() {
    let scene = Scene::new();
    let body = "{\"id\":1.0,\r\n\"method\":\"x/new\",\"n\":123456789012345678901234567890}";
    let headers = [
        "Content-Type: Application/JSON; charset=UTF-8",
        "Traceparent: 00-1",
        "Accept-Encoding: gzip",
        "X-HTTP-Method-Override: PUT",
        "Mcp_Name: other",
    ];
    let (mut client, mut server) =
        (scene.request("POST /bank", &headers, body), scene.server.asked());
    assert_eq!(server.body(), body.replace("\r\n", "  "));
    let names =
        ["content-type", "traceparent", "accept-encoding", "x-http-method-override", "mcp_name"];
    assert_eq!(
        names.map(|name| server.header(name).unwrap_or_default()),
        ["application/json", "00-1", "identity", "", ""]
    );
    server.respond(404, &[JSON, "X-Own: 1", "Access-Control-Allow-Origin: *"], "{ \"no\": 1 }");
    assert_eq!((client.status(), client.body()), (404, "{ \"no\": 1 }".into()));
    assert_eq!(client.header("x-own").unwrap(), "1");
    assert_eq!(client.header("access-control-allow-origin"), None);
}

#[test]
fn a_routing_header_must_say_what_the_body_says() {
    let scene = Scene::new();
    let mut call = pay(1, 5);
    call["params"]["arguments"]["account"] = json!({ "region": "Zürich", "branch": "west" });
    let is_refused = |headers: &[&str], body: &serde_json::Value| {
        let mut client = scene.post(headers, body);
        assert_eq!((client.status(), &client.json()["error"]["code"]), (400, &json!(-32020)));
    };
    let list = json!({ "id": 2, "method": "tools/list" });
    is_refused(&["Mcp-Method: tools/call", "Mcp-Name: pay"], &list);
    is_refused(&["Mcp-Name: pay"], &list);
    is_refused(&["Mcp-Method: tools/call"], &json!([call, list]));
    is_refused(&["Mcp-Name: pay", "Mcp-Name: refund"], &call);
    is_refused(&["Mcp-Name: =?base64?cmVmdW5k?="], &call);
    is_refused(&["Mcp-Param-Amount: 900"], &call);
    scene.exchange(&["Mcp-Param-Region: west"], &call, &paid(1));

    scene.exchange(&[], &list, &tools(2));
    is_refused(&["Mcp-Param-Region: west"], &call);
    let region = "Mcp-Param-Region: =?base64?WsO8cmljaA==?=";
    let agreeing =
        [STATELESS, "Mcp-Method: tools/call", "Mcp-Name: pay", "Mcp-Param-Amount: 5.0", region];
    scene.exchange(&agreeing, &call, &paid(1));
}

#[test]
fn a_redirect_is_followed_only_within_the_origin_and_only_if_nothing_has_run() {
    let (scene, elsewhere) = (Scene::new(), Server::new());
    let (mut client, server) = scene.passes(&["Authorization: Bearer a"], &pay(1, 5));
    server.respond(307, &["Location: /bank/"], "");
    let mut server = scene.server.asked();
    assert_eq!(
        (server.json(), server.header("authorization").unwrap()),
        (pay(1, 5), "Bearer a".into())
    );
    server.answer(&paid(1));
    assert_eq!(client.json(), paid(1));

    for (status, target) in [(307, elsewhere.url()), (303, scene.server.url())] {
        let (mut client, server) = scene.passes(&[], &pay(2, 5));
        server.respond(status, &[&format!("Location: {target}")], "");
        assert_eq!((client.status(), client.header("location")), (502, None));
        assert!(error_in(&client.json()).contains("which is not followed"));
    }
    assert!(!elsewhere.was_asked());
    scene.nothing_has_arrived();
}

#[test]
fn no_credential_is_told_or_stored() {
    let mut scene =
        Scene::at(|server| server.url().replace("//", "//me:hush-1@") + "/hush-2?key=hush-3");
    let (mut client, mut server) = scene.passes(&[], &pay(1, 5));
    assert_eq!(server.head()[0], "POST /bank/hush-2?key=hush-3 HTTP/1.1");
    assert_eq!(server.header("authorization").unwrap(), "Basic bWU6aHVzaC0x");
    drop(server);
    let mut seen = client.body();

    let own = ["Authorization: Bearer hush-4", "Mcp-Session-Id: hush-5"];
    let (mut client, mut server) = scene.passes(&own, &pay(2, 5));
    let sent = server.head().iter().filter(|line| line.starts_with("authorization"));
    assert_eq!(sent.collect::<Vec<_>>(), ["authorization: Bearer hush-4"]);
    server.respond(302, &["Location: https://login.example/?key=hush-3"], "");
    seen += &client.body();
    ended(&scene.sandbox, &["interrupted"; 2]);
    seen += &scene.stop();
    assert!(seen.contains("broke off") && !seen.contains("hush") && !seen.contains("bWU6aHVzaC0x"));
}

#[test]
fn a_wrong_option_is_named_without_its_secret() {
    let (sandbox, server) = (Sandbox::with_policy(PAYMENTS), Server::new());
    let url = server.url();
    for (args, problem) in [
        (&["--url", "me:hush@bank"][..], "must start with https://"),
        (&["--url", "bank/?hush"], "is not a URL"),
        (&["--url", &url, "--listen", "0.0.0.0:0"], "beyond loopback"),
        (&["--url", &url, "--header-from", "Authorization: hush"], "takes a header and a variable"),
        (&["--url", &url, "--header-from", "Authorization=hush"], "is empty or not set"),
        (&["--url", &url, "--header-from", "Authorization=BANK"], "variable BANK, for the header"),
        (&["--url", &url, "--", "cat"], "cannot be used with"),
        (&["--listen", "127.0.0.1:0"], "required"),
        (&["--url-from", "BANK"], "variable BANK, for the server's address, is empty or not set"),
        (&["--url-from", "https://bank.example/?hush"], "is empty or not set"),
        (&["--url-from", "HOME"], "is not a URL"),
        (&["--url-from", "BANK", "--url", &url], "cannot be used with"),
        (&["--url-from", "BANK", "--", "cat"], "cannot be used with"),
        (&["--url", &url, "--bearer-from", "A", "--listen", "127.0.0.1:0"], "cannot be used with"),
    ] {
        let ran = sandbox.run("tallygate-serve", &[&["mcp"], args].concat());
        assert!(!ran.exits(2).says(problem).stderr.contains("hush"));
    }
}
