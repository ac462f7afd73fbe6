use serde_json::json;

use super::*;
use crate::keyed::{Lookup, Totals};
use crate::record::{SessionEvent, SessionRecord};
use crate::{Call, GateAction};

fn at(second: i64) -> Time {
    Time::from_timestamp(second, 0).unwrap()
}

/// Adds to a total of the session and to one by key, and gives both back on failure.
fn spending(amount: f64) -> Advance {
    let own = Advance { totals: [("spend".into(), amount)].into(), ..Advance::default() };
    let (name, key) = ("spend".into(), "ada".into());
    let keyed = vec![Share { name, key, amount, seconds: 1_000_000, returnable: true }];
    Advance { keyed, returnable: Some(Box::new(own.clone())), ..own }
}

fn digests(id: Option<&str>, amount: f64) -> CallDigests {
    let mut call = Call::new("pay", json!({ "amount": amount }), "s", "/", at(0));
    call.id = id.map(str::to_owned);
    CallDigests::of(&[0; 32], &call)
}

#[derive(Default)]
struct Books {
    state: SessionState,
    totals: Totals,
    second: i64,
}

impl Books {
    fn step(&mut self, step: SessionStep<'_>) {
        let movements = self.state.apply(step, at(self.second));
        self.totals.apply(&movements, at(self.second));
    }

    fn call(&mut self, call_id: Option<&str>, amount: f64, effect: GateAction) {
        let (digests, advance) = (Some(&digests(call_id, amount)), &spending(amount));
        self.step(SessionStep::Call { tool: "pay", call_id, digests, advance, effect });
    }

    fn pay(&mut self, id: &str, amount: f64) {
        self.call(Some(id), amount, GateAction::Passed);
    }

    fn outcome(&mut self, call_id: Option<&str>, amount: f64, succeeded: bool) {
        let (digest, advance) = (Some(&*digests(call_id, amount).outcome), &Advance::default());
        self.step(SessionStep::Outcome { call_id, digest, succeeded, advance });
    }

    fn release(&mut self, calls: &[&str]) {
        let (event, calls) =
            (SessionEvent::Released, calls.iter().map(|id| (*id).into()).collect());
        self.step(SessionStep::Turn(&SessionRecord { session: "s".into(), event, calls }));
    }

    /// What a call with these digests sees. The two kinds of total must agree.
    #[track_caller]
    fn seen_by(&self, digests: Option<&CallDigests>) -> f64 {
        let (now, seen) = (at(self.second), self.state.as_seen_by(digests, at(self.second)));
        let own = seen.answer(&self.totals, Total::NAME, "spend", now);
        assert_eq!(own, seen.answer(&self.totals, Lookup::NAME, "ada 1000000", now));
        own.unwrap().as_f64().unwrap()
    }

    #[track_caller]
    fn spent(&self) -> f64 {
        self.seen_by(None)
    }
}

#[test]
fn cents_sum_exactly() {
    let mut books = Books::default();
    books.pay("a", 0.1);
    books.pay("b", 0.2);
    assert_eq!(books.spent(), 0.3);
}

#[test]
fn a_waiting_call_holds_its_share_until_it_is_committed_or_released() {
    let mut books = Books::default();
    for (id, amount) in [("a", 30.0), ("a", 30.0), ("b", 5.0), ("refund", -20.0)] {
        books.call(Some(id), amount, GateAction::Asked);
    }
    assert_eq!((books.spent(), books.seen_by(Some(&digests(Some("a"), 30.0)))), (35.0, 5.0));

    books.outcome(Some("a"), 30.0, true);
    books.release(&[]);
    assert_eq!(books.spent(), 30.0);
    assert_eq!(books.state.answer(ToolCounts::NAME, "", at(0)), Ok(json!({ "pay": 1 })));
}

#[test]
fn another_call_under_a_waiting_calls_id_does_not_free_its_share() {
    let mut books = Books::default();
    books.call(Some("a"), 30.0, GateAction::Asked);
    books.call(Some("a"), 1.0, GateAction::Asked);
    assert_eq!(books.spent(), 31.0);
}

#[test]
fn a_retry_is_charged_once_and_does_not_see_its_own_share() {
    let mut books = Books::default();
    books.pay("a", 100.0);
    books.pay("b", 7.0);
    books.second = 59;
    assert_eq!(books.seen_by(Some(&digests(Some("a"), 100.0))), 7.0);
    books.pay("a", 100.0);
    assert_eq!(books.spent(), 107.0);
    assert_eq!(books.state.answer(ToolCounts::NAME, "", at(0)), Ok(json!({ "pay": 2 })));
}

#[test]
fn an_id_buys_nothing_later_after_an_outcome_or_with_another_input() {
    let spent_after = |meanwhile: fn(&mut Books), amount| {
        let mut books = Books::default();
        books.pay("a", 100.0);
        meanwhile(&mut books);
        books.pay("a", amount);
        books.spent()
    };
    let retrying_all_the_while = |books: &mut Books| {
        books.second = 59;
        books.pay("a", 100.0);
        books.second = 60;
    };
    assert_eq!(spent_after(retrying_all_the_while, 100.0), 200.0);
    assert_eq!(spent_after(|books| books.outcome(Some("a"), 100.0, true), 100.0), 200.0);
    assert_eq!(spent_after(|books| books.outcome(Some("a"), 5.0, false), 100.0), 200.0);
    assert_eq!(spent_after(|_| (), 99.0), 199.0);
}

#[test]
fn calls_without_an_id_are_never_retries() {
    let mut books = Books::default();
    (0..2).for_each(|_| books.call(None, 10.0, GateAction::Passed));
    assert_eq!(books.spent(), 20.0);
    books.outcome(None, 10.0, false);
    assert_eq!(books.spent(), 10.0);
}

#[test]
fn a_failure_gives_back_its_own_share_once() {
    let mut books = Books::default();
    for (id, amount) in [("a", 100.0), ("a", 100.0), ("b", 20.0), ("c", 3.0)] {
        books.pay(id, amount);
    }
    books.call(Some("asked"), 50.0, GateAction::Asked);
    books.second = 3600;
    books.outcome(Some("b"), 20.0, true);
    for (id, amount) in [("a", 100.0), ("a", 100.0), ("b", 20.0), ("c", 999.0), ("asked", 50.0)] {
        books.outcome(Some(id), amount, false);
    }
    assert_eq!(books.spent(), 23.0);
}

#[test]
fn a_retry_that_succeeds_after_its_first_attempt_has_failed_is_charged() {
    let mut books = Books::default();
    (0..2).for_each(|_| books.pay("a", 100.0));
    books.outcome(Some("a"), 100.0, false);
    assert_eq!(books.spent(), 0.0);
    (0..2).for_each(|_| books.outcome(Some("a"), 100.0, true));
    assert_eq!(books.spent(), 100.0);
}

#[test]
fn a_success_is_charged_once_whatever_came_before_it() {
    for steps in [
        "pay fail",
        "pay fail pay fail",
        "pay fail pay",
        "ask release",
        "ask release ask release",
        "ask release fail",
    ] {
        let mut books = Books::default();
        for step in steps.split(' ') {
            match step {
                "pay" => books.pay("a", 100.0),
                "ask" => books.call(Some("a"), 100.0, GateAction::Asked),
                "fail" => books.outcome(Some("a"), 100.0, false),
                _ => books.release(&[]),
            }
        }
        (0..2).for_each(|_| books.outcome(Some("a"), 100.0, true));
        assert_eq!(books.spent(), 100.0, "{steps}");
    }
}

#[test]
fn a_call_that_waits_past_its_window_counts_from_when_it_runs() {
    let mut books = Books::default();
    books.call(Some("a"), 100.0, GateAction::Asked);
    books.call(Some("b"), 5.0, GateAction::Asked);
    books.release(&["b"]);
    assert_eq!(books.spent(), 100.0);
    books.second = 2_000_000;
    books.outcome(Some("a"), 100.0, true);
    assert_eq!(books.spent(), 100.0);
}

#[test]
fn a_session_remembers_only_so_many_running_calls() {
    let mut books = Books::default();
    (0..1000).for_each(|call| books.pay(&call.to_string(), 1.0));
    assert_eq!(books.state.running.len(), 256);
    books.outcome(Some("0"), 1.0, false);
    books.outcome(Some("999"), 1.0, false);
    assert_eq!(books.spent(), 999.0);
}

#[test]
fn a_mark_is_unknown_while_its_call_waits_or_lacks_its_receipt() {
    let advance = &Advance { marks: ["seen".into()].into(), ..spending(-5.0) };
    let call =
        |effect| SessionStep::Call { tool: "Read", call_id: None, digests: None, advance, effect };
    let mark = |books: &Books| books.state.answer(Mark::NAME, "seen", at(0)).ok();

    let mut books = Books::default();
    assert_eq!(mark(&books), Some(json!(false)));
    books.step(call(GateAction::Asked));
    assert_eq!((mark(&books), books.spent()), (None, 0.0));
    books.outcome(None, 0.0, true);
    assert_eq!((mark(&books), books.spent()), (Some(json!(true)), -5.0));

    let mut books = Books::default();
    let permits = books.state.permits_of(advance, false, at(0));
    books.step(call(GateAction::Passed));
    books.totals.apply(&books.state.withhold(&permits), at(0));
    assert_eq!((mark(&books), books.spent()), (None, 0.0));
    books.totals.apply(&books.state.confirm(permits), at(0));
    assert_eq!((mark(&books), books.spent()), (Some(json!(true)), -5.0));
}

#[test]
fn a_call_counts_towards_a_rate_only_within_its_window() {
    let counted = Advance { rates: [("mail".into(), 60)].into(), ..Advance::default() };
    let mut state = SessionState::default();
    state.advance("send", &counted, at(0));
    state.advance("send", &counted, at(30));
    let rate = |second| state.answer(Rate::NAME, "mail", at(second)).unwrap();
    assert_eq!([rate(59), rate(60), rate(90)], [json!(2), json!(1), json!(0)]);
}
