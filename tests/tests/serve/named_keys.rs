//! Named keys: the commands that manage them, and the file that holds them.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, Service, eventually};

use crate::{PAYMENTS, payment};

const FILE: &str = ".tallygate/keys.toml";

fn key(sandbox: &Sandbox, words: &str) -> Ran {
    let words: Vec<&str> =
        ["key", "--format", "json"].into_iter().chain(words.split(' ')).collect();
    sandbox.run("tallygate-serve", &words)
}

/// The secret of a new key.
pub(crate) fn add(sandbox: &Sandbox, words: &str) -> String {
    key(sandbox, &format!("add {words}")).exits(0).json()["secret"].as_str().unwrap().to_owned()
}

fn listed(sandbox: &Sandbox) -> Vec<Value> {
    key(sandbox, "list").exits(0).json()["keys"].as_array().unwrap().clone()
}

/// The status of a request that needs a caller's key, and writes nothing. An empty secret is none.
fn status(service: &mut Service, secret: &str) -> u16 {
    service.key = Some(secret.to_owned()).filter(|secret| !secret.is_empty());
    service.post("/v1/replay", &json!({ "call": { "tool": "Read" }, "facts": {} })).0
}

fn changes(sandbox: &Sandbox) -> Vec<String> {
    let bodies = sandbox.bodies().into_iter().filter(|body| body["change"] == "key");
    bodies.map(|body| body["detail"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn keys_of_one_name_overlap_and_each_is_revoked_at_the_next_request() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut service = Service::start(&sandbox, &[], &[]);
    assert_eq!(status(&mut service, ""), 200);
    let secrets = ["bot", "BOT", "bot"].map(|name| add(&sandbox, &format!("{name} --role caller")));
    assert_eq!(status(&mut service, ""), 401);
    for secret in &secrets {
        service.key = Some(secret.clone());
        service.check(&payment(&sandbox, 5));
        assert_eq!(
            sandbox.bodies().iter().rfind(|it| it["call"].is_object()).unwrap()["call"]["caller"],
            "bot"
        );
        assert_eq!(service.get("/v1/approvals").0, 403);
    }

    let first = listed(&sandbox)[0]["id"].as_str().unwrap().to_owned();
    for (which, expected) in [
        (&*first, [401, 200, 200]),
        (&secrets[1], [401, 401, 200]),
        ("Bot", [401; 3]),
        ("bot", [401; 3]),
    ] {
        key(&sandbox, &format!("revoke {which}")).exits(0);
        assert_eq!(secrets.each_ref().map(|secret| status(&mut service, secret)), expected);
    }
    assert!(listed(&sandbox).iter().all(|key| key["status"] == "revoked"));
    assert_eq!(changes(&sandbox).iter().filter(|it| it.starts_with("revoked the key")).count(), 3);
    sandbox.tallygate(&["verify"]).exits(0);
}

#[test]
fn a_secret_is_stored_nowhere_even_if_a_call_holds_it() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let secret = add(&sandbox, "bot --role caller");
    let mut service = Service::start(&sandbox, &[], &[]);
    service.key = Some(secret.clone());
    service.check(
        &sandbox.event("payment.send", json!({ "amount": 5, "note": format!("see {secret}") })),
    );
    let mut search = sandbox.program("grep".as_ref());
    Ran::of(search.args(["-r", &secret[4..]]).arg(&sandbox.home), b"").exits(1);
    assert!(!key(&sandbox, "list").stdout.contains(&secret));
    assert_eq!(fs::metadata(sandbox.home.join(FILE)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_shared_keys_work_beside_named_ones_and_do_not_keep_a_revoked_one_alive() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let named = add(&sandbox, "bot --role caller");
    let mut service = Service::start(&sandbox, &[], &crate::KEYS);
    assert_eq!(["agent", &named, "person"].map(|it| status(&mut service, it)), [200, 200, 403]);

    let mut service = Service::start(&sandbox, &[], &[("TALLYGATE_API_KEY", &named)]);
    assert_eq!(status(&mut service, &named), 200);
    key(&sandbox, "revoke bot").exits(0);
    assert_eq!(status(&mut service, &named), 401);
}

#[test]
fn nothing_that_happens_to_the_file_opens_the_service_or_revives_a_key() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let gone = add(&sandbox, "gone --role caller");
    let kept = add(&sandbox, "kept --role caller --platform tenant=acme");
    let mut service = Service::start(&sandbox, &[], &[]);
    key(&sandbox, "revoke gone").exits(0);
    let whole = sandbox.read(FILE);
    for end in 0..whole.trim_end().len() {
        sandbox.write(FILE, &whole[..end]);
        assert_eq!(["", &gone, &kept].map(|it| status(&mut service, it)), [401; 3], "{end}");
    }
    assert_eq!(service.get("/readyz").0, 503);
    sandbox
        .run("tallygate-serve", &["--listen", "127.0.0.1:0"])
        .exits(2)
        .says("keys.toml cannot be used: line");
    key(&sandbox, "add other --role caller").exits(2);

    sandbox.write(FILE, &whole);
    assert_eq!(["", &gone, &kept].map(|it| status(&mut service, it)), [401, 401, 200]);
    key(&sandbox, "revoke kept").exits(0);
    assert_eq!(status(&mut Service::start(&sandbox, &[], &[]), ""), 401);
    fs::remove_file(sandbox.home.join(FILE)).unwrap();
    assert_eq!(status(&mut service, ""), 401);
    assert_eq!(status(&mut Service::start(&sandbox, &[], &[]), ""), 401);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_counts_and_so_does_an_expiry() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let secret = add(&sandbox, "bot --role caller --expires 2999-01-01");
    let mut service = Service::start(&sandbox, &[], &[]);
    let (path, text) = (sandbox.home.join(FILE), sandbox.read(FILE));
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    for (year, expected) in [("1999-", 401), ("2999-", 200)].repeat(20) {
        sandbox.write(FILE, text.replace("2999-", year));
        File::open(&path).unwrap().set_modified(modified).unwrap();
        assert_eq!(status(&mut service, &secret), expected);
    }
}

#[test]
fn a_mounted_file_is_followed_through_a_swap_of_links_and_each_replica_records_the_change() {
    let (office, sandbox) = (Sandbox::new(), Sandbox::with_policy(PAYMENTS));
    let mount = office.home.join("mount");
    let secrets = ["old", "new"].map(|name| {
        add(&office, &format!("{name} --role caller --keys {}/{name}/keys.toml", mount.display()))
    });
    let file = mount.join("keys.toml");
    let named = ["--keys", file.to_str().unwrap()];
    sandbox.run("tallygate-serve", &named).exits(2).says("it does not exist");
    symlink("old", mount.join("..data")).unwrap();
    symlink("..data/keys.toml", &file).unwrap();
    let mut service = Service::start(&sandbox, &[], &[("TALLYGATE_KEYS", named[1])]);
    assert_eq!(secrets.each_ref().map(|secret| status(&mut service, secret)), [200, 401]);
    eventually(|| changes(&sandbox).len() == 1);

    symlink("new", mount.join("..next")).unwrap();
    fs::rename(mount.join("..next"), mount.join("..data")).unwrap();
    assert_eq!(secrets.each_ref().map(|secret| status(&mut service, secret)), [401, 200]);
    eventually(|| changes(&sandbox).len() == 2);
    assert!(changes(&sandbox)[1].contains("no longer the key"));

    key(&office, &format!("revoke new --keys {}", named[1])).exits(0);
    assert!(file.is_symlink() && status(&mut service, &secrets[1]) == 401);
    // Leaving the flag out by mistake does not open it.
    assert_eq!(status(&mut Service::start(&sandbox, &[], &[]), ""), 401);
}

#[test]
fn keys_that_are_added_at_once_are_all_kept() {
    let sandbox = &Sandbox::with_policy(PAYMENTS);
    let secrets: Vec<String> = thread::scope(|scope| {
        let adders: Vec<_> = (0..16)
            .map(|n| scope.spawn(move || add(sandbox, &format!("bot{n} --role caller"))))
            .collect();
        adders.into_iter().map(|adder| adder.join().unwrap()).collect()
    });
    let mut service = Service::start(sandbox, &[], &[]);
    assert!(secrets.iter().all(|secret| status(&mut service, secret) == 200));
    assert_eq!(changes(sandbox).len(), 16);
}

#[test]
fn a_file_as_windows_saves_it_works_and_keeps_its_comments() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let secret = add(&sandbox, "bot --role caller");
    let text = sandbox.read(FILE).replace("\"caller\"", "\"Caller\" # ours").replace('\n', "\r\n");
    sandbox.write(FILE, format!("\u{feff}{}", text.trim_end()));
    let mut service = Service::start(&sandbox, &[], &[]);
    assert_eq!(status(&mut service, &secret), 200);
    add(&sandbox, "dana --role approver");
    key(&sandbox, "revoke bot").exits(0);
    let saved = sandbox.read(FILE);
    assert!(saved.contains("# ours") && status(&mut service, &secret) == 401);
    assert!(saved.starts_with('\u{feff}') && !saved.replace("\r\n", "").contains(['\r', '\n']));
}

#[test]
fn a_file_in_windows_1252_is_refused_by_its_line_and_left_as_it_is() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    add(&sandbox, "bot --role caller --platform tenant=café");
    let text = sandbox.read(FILE);
    let line = text.lines().position(|line| line.contains('é')).unwrap() + 1;
    let saved = Vec::from_iter(text.chars().map(|letter| u8::try_from(letter).unwrap()));
    let path = sandbox.write(FILE, &saved);
    for words in ["list", "add dana --role approver", "revoke bot"] {
        key(&sandbox, words).exits(2).says(&format!("line {line} is not UTF-8"));
    }
    assert_eq!(fs::read(path).unwrap(), saved);
}

#[test]
fn what_makes_no_sense_is_refused_and_changes_nothing() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let secret = add(&sandbox, "bot --role caller --platform tenant=acme");
    let before = sandbox.read(FILE);
    for (words, cause) in [
        ("add BOT --role approver", "cannot have both"),
        ("add bot --role caller", "tenant=acme"),
        ("add The-Approver_Key --role approver", "shared keys"),
        ("add TALLYGATE_API_KEY --role caller", "shared keys"),
        ("add =sum --role caller", "a name starts with"),
        ("add d\u{430}na --role approver", "ASCII letter"),
        ("add new --role admin", "caller, approver"),
        ("add new --role caller --platform tenant", "FIELD=VALUE"),
        ("add new --role caller --platform tenant=", "one line"),
        ("add new --role caller --platform tenant=a --platform Tenant=b", "twice"),
        ("add new --role caller --expires 2001-01-01", "past"),
        ("add new --role caller --expires soon", "such as 90d"),
        (&format!("add {secret} --role caller"), "secret"),
        ("revoke nobody", "no key goes by nobody"),
    ] {
        let refused = key(&sandbox, words).exits(2).says(cause);
        assert!(!refused.stderr.contains(&secret) && sandbox.read(FILE) == before, "{words}");
    }

    let twin = "[[key]]\nid = 'x'\nname = 'Bot'\nrole = 'approver'\nrevoked = 2026-01-01\n";
    sandbox.write(FILE, before.clone() + twin);
    key(&sandbox, "list").exits(2).says("cannot have both");
    sandbox.write(FILE, before.replace("platform", "platfrom"));
    key(&sandbox, "list").exits(2).says("platfrom");
    sandbox.write(FILE, format!("{secret} = 1"));
    assert!(!key(&sandbox, "list").exits(2).stderr.contains(&secret));
}
