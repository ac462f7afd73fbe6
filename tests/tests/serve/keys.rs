//! Who may check, and who may approve.

use serde_json::json;
use tallygate_tests::{Ran, Sandbox, Service, eventually};

use crate::limits::exchange;
use crate::{PAYMENTS, gist, payment, start};

#[test]
fn each_key_has_its_own_right_and_no_other() {
    let (sandbox, mut service) = start(PAYMENTS, &[]);
    for (key, expected) in [
        (None, [401, 401]),
        (Some("agen"), [401, 401]),
        (Some("agentt"), [401, 401]),
        (Some("person"), [403, 200]),
        (Some("agent"), [200, 403]),
    ] {
        assert!(!sandbox.store().exists() || sandbox.receipts("call").is_empty());
        service.key = key.map(str::to_owned);
        let (status, ruling) = service.post("/v1/check", &payment(&sandbox, 5));
        assert_eq!([status, service.get("/v1/approvals").0], expected, "{key:?}");
        assert_eq!(gist(&ruling), if status == 200 { "ALLOW runs" } else { "BLOCK stops" });
    }
}

#[test]
fn with_no_keys_loopback_may_check_but_not_approve_and_a_web_page_may_do_neither() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let service = Service::start(&sandbox, &[], &[]);
    let held = service.check(&payment(&sandbox, 300));
    let approve = format!("/v1/approvals/{}/approve", held["approval"].as_str().unwrap());
    assert_eq!(service.post(&approve, &json!({})).0, 403);
    assert!(exchange(&service, "Origin: https://example.com\r\n\r\n").starts_with("HTTP/1.1 403"));
}

#[test]
fn it_refuses_to_start_in_an_unsafe_or_unclear_state() {
    let sandbox = Sandbox::enforcing();
    let refused = |address: &str, env: &[(&str, &str)]| {
        let mut command = sandbox.command("tallygate-serve");
        Ran::of(command.args(["--listen", address]).envs(env.iter().copied()), b"").exits(2)
    };
    refused("0.0.0.0:0", &[]).says("needs a key");
    refused("[::]:0", &[("TALLYGATE_API_KEY", " ")]).says("needs a key");
    refused("0.0.0.0:0", &[("TALLYGATE_APPROVER_KEY", "person")]).says("needs a key");
    refused("127.0.0.1:0", &[("TALLYGATE_API_KEY", "a"), ("TALLYGATE_APPROVER_KEY", "a")])
        .says("are the same");
    refused("127.0.0.1", &[]).says("not an address and port");
    sandbox.set_policy("mode = ");
    refused("127.0.0.1:0", &[]).says("policy.toml");
}

#[test]
fn a_key_in_the_policy_can_be_rotated_never_lapses_and_stays_out_of_the_store() {
    let keyed = |key: &str| format!("mode = \"enforce\"\n[serve]\napi_key = \"{key}\"\n");
    let sandbox = Sandbox::with_policy(&keyed("first-secret"));
    let mut service = Service::start(&sandbox, &[], &[]);
    let status = |service: &Service| service.post("/v1/check", &payment(&sandbox, 5)).0;
    assert_eq!(status(&service), 401);
    service.key = Some("first-secret".into());
    assert_eq!(status(&service), 200);

    sandbox.set_policy(&keyed("second-secret"));
    eventually(|| status(&service) == 401);

    let loaded = |state: &str| {
        service.get("/metrics").1.as_str().unwrap().ends_with(&format!("loaded {state}\n"))
    };
    sandbox.set_policy("mode = ");
    eventually(|| loaded("0"));
    sandbox.set_policy("mode = \"enforce\"");
    eventually(|| loaded("1"));
    assert_eq!(status(&service), 401);

    let mut search = sandbox.program("grep".as_ref());
    Ran::of(search.args(["-r", "first-secret"]).arg(sandbox.store()), b"").exits(1);
}
