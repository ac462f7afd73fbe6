//! A replica that fails between the server and its own log lets nothing through for it.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use tallygate_engine::internal::shared::{InMemory, SharedStore};
use tallygate_engine::{Call, Gate, Verdict};

use crate::{Desk, POLICY, gate_of, outcome, passes};

const VERIFY_FIRST: &str = r#"
[[route]]
tool = "verify_customer"
family = "check"

[[contract]]
id = "identity"
families = ["check", "refund"]
marks.verified = 'tool.family == "check"'

[[contract.constraint]]
id = "first"
holds = 'tool.family == "check" || session.marks.verified'
"#;

struct Replicas {
    desk: Desk,
    server: Arc<InMemory>,
    one: Gate,
    other: Gate,
}

impl Replicas {
    fn new(policy: &str) -> Self {
        let (desk, server) = (Desk::new(), Arc::new(InMemory::default()));
        let [one, other] = ["one", "other"].map(|name| {
            let home = desk.home(name);
            gate_of(home.clone(), policy).with_store(SharedStore::new(&home, server.clone()))
        });
        Self { desk, server, one, other }
    }

    /// Has a file stand where the first replica's log belongs.
    fn break_log(&self) {
        let home = self.desk.home("one");
        let _ = fs::remove_dir_all(home.store_dir());
        fs::create_dir_all(home.dir()).unwrap();
        fs::write(home.store_dir(), "").unwrap();
    }

    fn call(&self, tool: &str) -> Call {
        Call::new(tool, json!({}), "chat", "/srv/shop", self.desk.start)
    }
}

#[test]
fn a_call_without_its_receipt_keeps_what_it_spent_and_frees_nothing() {
    for (amount, spent) in [(100, 600.0), (-100, 500.0)] {
        let replicas = Replicas::new(POLICY);
        let Replicas { desk, one, other, .. } = &replicas;
        (1..=2).for_each(|chat| drop(passes(one, &desk.refund(&chat.to_string(), "ada", 250))));
        replicas.break_log();
        // Only the first of them gets as far as the server.
        for chat in ["a", "b", "c"] {
            assert!(!one.check(&desk.refund(chat, "ada", amount)).proceed());
        }
        assert_eq!(desk.spent(other, "ada", 0), Some(spent));

        fs::remove_file(desk.home("one").store_dir()).unwrap();
        passes(one, &desk.refund("d", "ada", -50));
        assert_eq!(desk.spent(other, "ada", 0), Some(spent - 50.0));
    }
}

#[test]
fn a_mark_without_its_receipt_or_its_confirmation_is_unknown() {
    let policy = [POLICY, VERIFY_FIRST].concat();
    let verdict = |it: &Replicas| it.other.check(&it.desk.refund("chat", "ada", 5)).verdict;

    let replicas = Replicas::new(&policy);
    assert_eq!(verdict(&replicas), Verdict::Block);
    (0..2).for_each(|_| drop(passes(&replicas.one, &replicas.call("TodoWrite"))));
    replicas.break_log();
    assert!(!replicas.one.check(&replicas.call("verify_customer")).proceed());
    assert_ne!(verdict(&replicas), Verdict::Allow);

    let replicas = Replicas::new(&policy);
    replicas.server.fail_after(Some(1));
    passes(&replicas.one, &replicas.call("verify_customer"));
    replicas.server.fail_after(None);
    assert_eq!(verdict(&replicas), Verdict::Escalate);
    passes(&replicas.one, &replicas.call("verify_customer"));
    assert_eq!(verdict(&replicas), Verdict::Allow);
}

#[test]
fn no_staging_answer_or_failure_counts_without_its_receipt() {
    let replicas = Replicas::new(POLICY);
    let Replicas { desk, one, other, .. } = &replicas;
    let (small, large) = (desk.refund("chat", "ada", 100), desk.refund("chat", "ada", 999));
    passes(other, &small);
    let approval = other.check(&large).approval.unwrap();

    replicas.break_log();
    assert!(one.answer(&approval, true, "finance").is_err());
    assert!(one.try_note(&outcome(&small, false)).is_err());
    assert_eq!(one.check(&desk.refund("chat", "bo", 999)).approval, None);

    assert!(!other.check(&large).proceed());
    assert_eq!(other.open_approvals().unwrap().len(), 1);
    assert_eq!(desk.spent(other, "ada", 0), Some(100.0));
}

#[test]
fn while_the_server_is_down_only_what_needs_it_stops_and_all_have_receipts() {
    for (mode, refund_runs) in [("enforce", false), ("observe", true)] {
        let replicas = Replicas::new(&POLICY.replace("enforce", mode));
        let Replicas { desk, server, one, .. } = &replicas;
        server.fail_after(Some(0));
        let refund = one.check(&desk.refund("chat", "ada", 5));
        assert_eq!((refund.proceed(), &*refund.findings[0].rule), (refund_runs, "gate.error"));
        let mut reading = replicas.call("Read");
        reading.input = json!({ "file_path": "/srv/shop/notes.md" });
        assert!(refund.receipt.is_some() && passes(one, &reading).receipt.is_some());

        server.fail_after(None);
        assert_eq!(one.check(&desk.refund("chat", "ada", 5)).verdict, Verdict::Allow);
    }
}

#[test]
fn where_rules_count_calls_every_call_needs_the_server() {
    let counting = "[[contract.constraint]]\nid = 'busy'\nholds = 'session.calls < 50'";
    let replicas = Replicas::new(&[POLICY, counting].concat());
    let mut reading = replicas.call("Read");
    reading.input = json!({ "file_path": "/srv/shop/notes.md" });
    passes(&replicas.one, &reading);
    replicas.server.fail_after(Some(0));
    assert!(!replicas.one.check(&reading).proceed());
}

#[test]
fn the_server_learns_no_customer_and_no_session_from_a_call_that_passes() {
    let Replicas { desk, server, one, .. } = &Replicas::new(POLICY);
    let mut call = desk.refund("chat-with-ada", "ada-lovelace", 5);
    call.id = Some("call-1".into());
    passes(one, &call);
    let stored = String::from_utf8(server.records().concat()).unwrap();
    assert!(
        stored.contains("window") && !stored.contains("lovelace") && !stored.contains("chat-with"),
        "{stored}"
    );
}
