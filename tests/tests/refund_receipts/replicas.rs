//! The logs of replicas, whose sessions and totals span them.

use chrono::TimeDelta;
use tallygate_engine::Call;

use super::{Desk, ROUTE, limit};

fn session_budget(most: u32) -> String {
    limit(most)
        .replace(", by = \"tool.input.customer\", window = \"24h\"", "")
        .replace("holds = \"totals.", "holds = \"session.totals.")
}

fn in_one_chat(mut call: Call) -> Call {
    call.session = "chat".into();
    call
}

#[test]
fn a_session_goes_on_across_the_logs_of_replicas_even_if_other_logs_are_kept_apart() {
    for recorded in [ROUTE.to_owned(), session_budget(9000), limit(9000)] {
        let desk = Desk::of_replicas(3, &recorded);
        let calls = [0, 10, 20, 30].map(|second| in_one_chat(desk.refund(second, "ada", 600)));
        desk.passes(0, &calls[0]);
        desk.passes(1, &desk.again(&calls[0], 1));
        // This log begins with an outcome, before anything shows that it is a replica's.
        desk.report(2, &desk.again(&calls[0], 2), false);
        (1..4).for_each(|number| _ = desk.passes(number % 2, &calls[number]));
        for candidate in [session_budget(1500), limit(1500)] {
            desk.expect(&desk.what_if(&candidate), &[30], &[]);
            desk.expect(&desk.what_if_on(0..3, &candidate, &["--apart"]), &[30], &[]);
        }
    }
}

#[test]
fn a_sum_that_the_logs_do_not_bear_out_shows_that_one_is_absent() {
    let refunds =
        [(0, "ada", 900), (10, "ada", 500), (20, "ada", 900), (30, "cy", 1), (40, "bo", 1)];
    let desk = Desk::of_replicas(2, &limit(1500));
    assert_eq!(desk.serve(&refunds), [true, true, false, true, true]);
    desk.expect(&desk.what_if(&limit(1500)), &[], &[]);
    desk.expect(&desk.what_if_on([0], &limit(1900), &[]), &[], &[20]);
    let by_tool = limit(9000).replace("by = \"tool.input.customer\"", "by = \"tool.name\"");
    desk.expect(&desk.what_if_on([0], &by_tool, &[]), &[], &[20, 40]);

    let desk = Desk::of_replicas(2, &session_budget(1500));
    for (number, (second, customer, amount)) in refunds[..3].iter().enumerate() {
        desk.passes(number % 2, &in_one_chat(desk.refund(*second, customer, *amount)));
    }
    desk.expect(&desk.what_if(&session_budget(1500)), &[], &[]);
    desk.expect(&desk.what_if_on([0], &session_budget(1900), &[]), &[], &[20]);
}

/// Calls, retries and failures, whose times are up to `lag` milliseconds before their turns.
fn race(policy: &str, seed: u64, lag: i64, amounts: std::ops::Range<u32>) -> Desk {
    let (desk, mut random) = (Desk::of_replicas(3, policy), fastrand::Rng::with_seed(seed));
    let mut running: Vec<Call> = Vec::new();
    for turn in 0..150 {
        let at = desk.start + TimeDelta::milliseconds(10 * turn - random.i64(0..=lag));
        let (gate, dice) = (random.usize(0..3), random.u8(0..10));
        // A caller sends a retry or an outcome only once it has its answer.
        let is_answered = |call: &Call| at - call.at > TimeDelta::milliseconds(lag);
        match running.iter().position(is_answered).filter(|_| dice < 3) {
            Some(index) if dice == 0 => {
                running[index].at = at;
                desk.passes(gate, &running[index]);
            }
            Some(index) => {
                let mut call = running.remove(index);
                call.at = at;
                desk.report(gate, &call, dice == 1);
            }
            None => {
                let customer = ["ada", "bo"][random.usize(0..2)];
                let mut call = desk.refund(turn, customer, random.u32(amounts.clone()));
                (call.at, call.session) = (at, format!("chat-{customer}"));
                running.extend(desk.passes(gate, &call).then_some(call));
            }
        }
    }
    desk
}

#[test]
fn the_same_policy_changes_nothing_although_times_are_not_in_the_order_of_the_locks() {
    for (seed, policy, lag, amounts) in [
        (0, limit(1500), 0, 100..101),
        (2, limit(1500), 60, 100..101),
        (3, limit(1500), 60, 1..300),
        (6, session_budget(1500), 60, 1..300),
    ] {
        let desk = race(&policy, seed, lag, amounts);
        desk.expect(&desk.what_if(&policy), &[], &[]);
    }
}

#[test]
fn the_same_policy_changes_nothing_for_replicas_that_really_raced() {
    let desk = Desk::of_replicas(3, &limit(1500));
    std::thread::scope(|scope| {
        for caller in 0..9 {
            let desk = &desk;
            scope.spawn(move || {
                for number in 0..12 {
                    let mut call = desk.refund(100 * caller + number, "ada", 20 + caller as u32);
                    call.at = chrono::Utc::now();
                    desk.passes(caller as usize % 3, &call);
                }
            });
        }
    });
    let what_if = desk.what_if(&limit(1500));
    assert_eq!([&what_if["calls"], &what_if["unchanged"]], [108, 108], "{what_if:#}");
}
