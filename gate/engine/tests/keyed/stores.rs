//! Every store counts alike.

use std::sync::Arc;
use std::time::Instant;

use chrono::TimeDelta;
use serde_json::Value;
use tallygate_core::{Event, Outcome};
use tallygate_engine::internal::shared::{InMemory, SharedStore};
use tallygate_engine::{
    Entry, Error, FileStore, Gate, MemoryStore, ReceiptRef, Session, Store, Transaction, Verdict,
};

use crate::{Desk, POLICY, gate_of, outcome, passes};

/// A store of an embedder's own, which knows only the methods that the manual shows.
struct Wrapping<T>(T);

impl<T: Store> Store for Wrapping<T> {
    fn begin(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        Ok(Box::new(Wrapping(self.0.begin(deadline)?)))
    }
}

impl Transaction for Wrapping<Box<dyn Transaction + '_>> {
    fn key(&mut self) -> Result<[u8; 32], Error> {
        self.0.key()
    }

    fn session(&mut self, id: &str) -> Result<Session, Error> {
        self.0.session(id)
    }

    fn sessions(&mut self) -> Result<Vec<Session>, Error> {
        self.0.sessions()
    }

    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        self.0.append(entry)
    }

    fn sync(self: Box<Self>) -> Result<(), Error> {
        self.0.sync()
    }
}

fn in_each_store(test: impl Fn(&Desk, &Gate)) {
    let stores: [fn(&Desk) -> Gate; 5] = [
        Desk::gate,
        |desk| desk.gate().with_store(MemoryStore::default()),
        |desk| desk.gate().with_store(Wrapping(MemoryStore::default())),
        |desk| desk.gate().with_store(Wrapping(FileStore::new(&desk.home("gate")))),
        |desk| {
            let server = Arc::new(InMemory::default());
            desk.gate().with_store(SharedStore::new(&desk.home("gate"), server))
        },
    ];
    for open in stores {
        let desk = Desk::new();
        test(&desk, &open(&desk));
    }
}

#[test]
fn racing_sessions_share_a_customers_limit_until_the_window_has_passed() {
    in_each_store(|desk, gate| {
        let passed = std::thread::scope(|scope| {
            let race = |chat: u8| {
                scope.spawn(move || {
                    gate.check(&desk.refund(&chat.to_string(), "ada", 250)).proceed()
                })
            };
            let chats: Vec<_> = (0..20).map(race).collect();
            chats.into_iter().map(|chat| chat.join().unwrap()).filter(|passed| *passed).count()
        });
        assert_eq!(passed, 6);
        assert_eq!(desk.spent(gate, "bo", 0), Some(0.0));
        assert_eq!([23, 24].map(|hours| desk.spent(gate, "ada", hours)), [Some(1500.0), Some(0.0)]);
    });
}

#[test]
fn a_retry_is_charged_once_but_not_another_callers_or_tenants_call_or_a_late_one() {
    in_each_store(|desk, gate| {
        let whole = desk.refund("chat", "ada", 1500);
        assert_eq!([(); 3].map(|()| passes(gate, &whole).retry), [false, true, true]);
        assert_eq!(desk.spent(gate, "ada", 0), Some(1500.0));

        let mut others = [(); 4].map(|()| whole.clone());
        others[0].caller = Some("billing".into());
        others[1].platform.insert("tenant".into(), "acme".into());
        others[2].at += TimeDelta::seconds(60);
        others[3].session = "another".into();
        assert_eq!(others.map(|call| gate.check(&call).proceed()), [false; 4]);

        gate.try_note(&outcome(&whole, true)).unwrap();
        assert!(!gate.check(&whole).proceed());
    });
}

#[test]
fn only_its_own_caller_gives_a_failed_calls_share_back() {
    in_each_store(|desk, gate| {
        let (failing, mut posing) =
            (desk.refund("chat", "ada", 700), desk.refund("chat", "ada", 700));
        posing.caller = Some("billing".into());
        passes(gate, &failing);
        passes(gate, &desk.refund("chat", "ada", 100));
        gate.try_note(&outcome(&posing, false)).unwrap();
        assert_eq!(desk.spent(gate, "ada", 0), Some(800.0));
        (0..2).for_each(|_| drop(gate.try_note(&outcome(&failing, false)).unwrap()));
        assert_eq!(desk.spent(gate, "ada", 0), Some(100.0));
    });
}

#[test]
fn no_retry_or_failure_reopens_a_spent_approval() {
    in_each_store(|desk, gate| {
        let large = desk.refund("chat", "ada", 999);
        gate.answer(&gate.check(&large).approval.unwrap(), true, "finance").unwrap();
        assert!(!passes(gate, &large).retry);
        assert!(!gate.check(&large).proceed());
        gate.try_note(&outcome(&large, false)).unwrap();
        assert_eq!(desk.spent(gate, "ada", 0), Some(0.0));
        let again = gate.check(&large);
        assert!(again.reason.contains("is spent") && again.approval.is_none(), "{}", again.reason);
    });
}

#[test]
fn explaining_reads_a_total_and_adds_nothing() {
    let desk = Desk::new();
    let (gate, call) = (desk.gate(), desk.refund("explained", "ada", 1000));
    let verdict = || gate.explain(&call).unwrap().decision.verdict();
    assert_eq!([verdict(), verdict()], [Verdict::Allow; 2]);
    assert!(!desk.home("gate").store_dir().exists());
    passes(&gate, &desk.refund("chat", "ada", 1000));
    assert_eq!(verdict(), Verdict::Block);
}

#[test]
fn a_failure_gives_back_only_its_own_tenants_share_and_an_interruption_none() {
    in_each_store(|desk, gate| {
        let bare = desk.refund("chat", "ada", 400);
        let [acme, globex] = ["acme", "globex"].map(|tenant| {
            let mut call = bare.clone();
            call.platform.insert("tenant".into(), tenant.into());
            call
        });
        passes(gate, &acme);
        gate.try_note(&outcome(&globex, false)).unwrap();
        assert_eq!(desk.spent(gate, "ada", 0), Some(400.0));
        gate.try_note(&outcome(&bare, false)).unwrap();
        assert_eq!(desk.spent(gate, "ada", 0), Some(0.0));

        passes(gate, &globex);
        let mut cut_short = Outcome::new(globex, false, Value::Null);
        cut_short.interrupted = true;
        gate.try_note(&Event::Outcome(cut_short)).unwrap();
        assert_eq!(desk.spent(gate, "ada", 0), Some(400.0));
    });
}

#[test]
fn a_retry_passes_though_later_calls_have_gone_over_the_limit() {
    let desk = Desk::new();
    let (gate, first) = (desk.gate(), desk.refund("chat", "ada", 1000));
    passes(&gate, &first);
    let mut later = desk.refund("other", "ada", 1000);
    later.at += TimeDelta::seconds(1);
    passes(&gate_of(desk.home("gate"), &POLICY.replace("1500", "5000")), &later);
    assert!(passes(&gate, &first).retry);
    assert_eq!(desk.spent(&gate, "ada", 0), Some(2000.0));
}

#[test]
fn an_approval_covers_no_later_rule_and_closes_once_its_call_has_passed_without_it() {
    let desk = Desk::new();
    let asking = POLICY.replace("reason = ", "otherwise = 'ESCALATE'\nreason = ");
    let gate = gate_of(desk.home("gate"), &asking);
    let approved =
        |call| gate.answer(&gate.check(call).approval.unwrap(), true, "finance").unwrap();
    let [large, first, second] = [999, 1000, 600].map(|amount| desk.refund("chat", "ada", amount));

    let shown = approved(&large);
    passes(&gate, &first);
    assert!(gate.check(&large).approval.is_some_and(|id| id != shown.id));

    approved(&second);
    gate.try_note(&outcome(&first, false)).unwrap();
    passes(&gate, &second);
    gate.try_note(&outcome(&second, true)).unwrap();
    passes(&gate, &desk.refund("chat", "ada", 800));
    assert!(!gate.check(&second).proceed());
}
