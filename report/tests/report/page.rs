//! The web page's hits and sessions. `tests/browser/report_page.py` reads the pages made here.

use std::fs;
use std::process::Command;

use serde_json::json;
use tallygate_core::record::Settlement;
use tallygate_core::{GateAction, Verdict};
use tallygate_receipts::Kind;

use crate::store::{Store, finding};

const HOSTILE: &str = "</script><!--<script>document.title='run'</script>\u{2028}\u{202e}\u{1b}[2J\
    \"'><img src=//localhost/x onerror=alert(1)>&person=x#%zz $(id)";

/// Two people's sessions, interleaved. Ada's goes on past midnight, and so into another segment.
fn two_sessions() -> Store {
    let mut store = Store::new();
    let interrupt = |store: &mut Store, command: &str| {
        (store.person, store.session) = ("bob", "bob-1");
        let findings = [finding("files.wipe", Verdict::Block)];
        store.call(command, &findings, GateAction::Stopped, |it| it.project = "/srv/blog".into());
        (store.person, store.session) = ("ada", "ada-1");
    };
    interrupt(&mut store, "wipe drafts");
    for step in 1..=7 {
        store.allow(&format!("step {step}"));
        store.note_outcome(&format!("step {step}"), step != 7);
    }
    store.next_day();
    store.block("wipe orders", "files.wipe");
    interrupt(&mut store, "wipe posts");
    store.note_outcome("wipe orders", true);
    for step in 8..=20 {
        store.allow(&format!("step {step}"));
    }

    let ask = [finding("deploy.live", Verdict::Escalate)];
    store.call("deploy shop", &ask, GateAction::Asked, |_| ());
    store.note_outcome("deploy shop", true);
    let (approval, digest, expires) = ("a1".to_owned(), String::new(), store.now);
    let staged = Settlement::Staged { approval, digest, tier: None, expires, approvers: 1 };
    store.call("deploy bank", &ask, GateAction::Stopped, |it| it.settlement = Some(staged));
    store.note(Kind::Approval, &json!({ "approval": "a1", "approved": false, "by": "lead" }));
    store
}

fn hostile() -> Store {
    let mut store = Store::new();
    (store.person, store.session) = (HOSTILE, HOSTILE);
    for rule in [HOSTILE, "__proto__"] {
        store.call(HOSTILE, &[finding(rule, Verdict::Block)], GateAction::Asked, |record| {
            (record.project, record.call.tool) = (HOSTILE.into(), HOSTILE.into());
        });
    }
    store.allow(&"w".repeat(1000));
    store
}

/// 5,203 hits, which is more than a page lists. The rare rule's is the oldest, then come Bob's.
fn noisy() -> Store {
    let mut store = Store::new();
    store.block("once", "rare.rule");
    (store.person, store.session) = ("bob", "bob-1");
    (0..2).for_each(|_| store.block("twice", "noisy.rule"));
    (store.person, store.session) = ("ada o'hara", "ada-1");
    for _ in 0..2 {
        (0..2_600).for_each(|n| store.block(&format!("again {n}"), "noisy.rule"));
        store.next_day();
    }
    store
}

/// More people than a page has room for, each with one hit in a session that never ends.
fn crowd() -> Store {
    let mut store = Store::new();
    for number in 0..5_010 {
        store.person = format!("p{number}").leak();
        store.session = store.person;
        store.block(&format!("by {}!", store.person), "common.rule");
    }
    store
}

fn page(store: &Store, filters: &[&str]) -> String {
    store.text(&[filters, &["--html", "page.html"]].concat());
    fs::read_to_string(store.path("page.html")).unwrap()
}

#[test]
fn the_page_holds_no_call_that_the_filters_leave_out() {
    let store = two_sessions();
    for (filter, held, left_out) in [
        (["--person", "ada"], "step 7", &["bob", "wipe posts", "/srv/blog"][..]),
        (["--project", "blog"], "wipe posts", &["ada-1", "step 7"]),
        (["--session", "bob-1"], "wipe drafts", &["ada-1", "step 7"]),
        (["--since", "2026-03-03"], "step 8", &["step 7", "wipe drafts"]),
        (["--until", "2026-03-03"], "wipe drafts", &["wipe posts", "wipe orders"]),
        (["--rule", "deploy.*"], "step 20", &["wipe orders", "bob-1"]),
        (["--verdict", "BLOCK"], "step 8", &["deploy shop"]),
    ] {
        let page = page(&store, &filter);
        assert!(page.contains(held), "{filter:?}");
        left_out.iter().for_each(|text| assert!(!page.contains(text), "{text} with {filter:?}"));
    }
}

#[test]
fn long_commands_make_for_fewer_hits_and_not_for_a_larger_page() {
    let mut store = Store::new();
    store.block("once", "rare.rule");
    (0..10).for_each(|n| store.allow(&format!("after {n}")));
    // Escaped, these come to 12 MB.
    (0..5_000).for_each(|n| store.block(&format!("{n} {}", "<".repeat(390)), "noisy.rule"));
    let page = page(&store, &[]);
    assert!((6_000_000..8_200_000).contains(&page.len()), "{}", page.len());
    assert!(page.contains("after 4"));
}

#[test]
#[ignore = "needs python3 with playwright, and chromium"]
fn the_page_works_in_a_browser() {
    let sessions = two_sessions();
    let save = |name: &str, page: String| fs::write(sessions.path(name), page).unwrap();
    save("sessions.html", page(&sessions, &[]));
    save("hostile.html", page(&hostile(), &[]));
    save("noisy.html", page(&noisy(), &["--since", "2026-03-02T08:00:00Z"]));
    save("crowd.html", page(&crowd(), &[]));
    save("empty.html", page(&Store::new(), &[]));

    sessions.signing().checkpoint(sessions.now).unwrap();
    fs::write(sessions.path("keys"), sessions.public_key()).unwrap();
    sessions.text(&["ship", "bucket"]);
    save("without-bodies.html", page(&sessions, &["bucket", "--keys", "keys"]));

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/browser/report_page.py");
    let status = Command::new("python3").arg(script).current_dir(sessions.folder.path()).status();
    assert!(status.unwrap().success());
}
