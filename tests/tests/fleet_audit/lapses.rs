//! What honest laptops do that leaves a month incomplete, and what they do that does not.

use std::fs;
use std::ops::Range;
use std::time::{Duration, Instant};

use chrono::{NaiveTime, TimeDelta, Utc};
use serde_json::Value;
use tallygate_core::Time;
use tallygate_receipts::{Draft, Kind, Retention, Unreached, Unwritten, Writer};

use crate::fleet::{AROUND_THE_MONTH, ENFORCER, Fleet, KEYS, MONTH, SMALL, ZIP, march, name_of};
use crate::verdict::Verifier;

with_each_verifier!(
    a_laptop_that_stops_or_never_ships_is_silent,
    a_laptop_that_signed_yesterday_has_not_yet_shipped,
    a_late_joiner_is_silent_unless_the_key_file_says_when_it_joined,
    a_leaver_is_held_only_to_its_time_of_service,
    a_retired_laptop_that_goes_on_working_is_named,
    a_removed_hook_is_named,
    a_new_log_does_not_put_a_hook_back,
    a_hook_that_was_put_back_in_time_or_removed_later_is_no_lapse,
    a_gap_is_named_if_it_may_lie_in_the_month,
    a_new_log_is_a_gap,
    erased_bodies_are_named_whenever_they_were_erased,
    what_was_pruned_before_it_was_shipped_is_named,
    pruning_what_came_before_the_month_is_no_lapse,
    a_laptop_that_was_off_is_complete,
    a_torn_write_is_no_lapse,
);

/// It joins the small fleet, whose other laptops do nothing odd.
const LAPTOP: u32 = SMALL;
const START: i64 = AROUND_THE_MONTH.start;
const END: i64 = AROUND_THE_MONTH.end;

type Deed<'a> = &'a dyn Fn(&Fleet, Time);

/// The small fleet, and one more laptop that lives through `story` and then ships.
fn fleet_where(story: impl FnOnce(&Fleet)) -> Fleet {
    let fleet = Fleet::small();
    story(&fleet);
    fleet.enrol(LAPTOP, None, None);
    fleet.ship(LAPTOP..LAPTOP + 1);
    fleet.sign_digests();
    fleet
}

/// The laptop works all through the month, and at the start of each of these days does a deed.
fn fleet_with(deeds: &[(i64, Deed<'_>)]) -> Fleet {
    fleet_where(|fleet| {
        let mut from = START.min(deeds[0].0 - 2);
        for (day, deed) in deeds {
            fleet.work(LAPTOP, from..*day);
            deed(fleet, fleet.day(*day));
            from = *day;
        }
        fleet.work(LAPTOP, from..END.max(from + 2));
    })
}

#[track_caller]
fn lacks(verifier: Verifier, fleet: &Fleet, cause: &str, days: Range<i64>) {
    let verdict = verifier.review(fleet);
    verdict.names(LAPTOP, cause, days).has_only(&[cause]).blames_only(&[name_of(LAPTOP)]);
}

fn writer(fleet: &Fleet) -> Writer {
    fleet.log(LAPTOP).lock(Instant::now() + Duration::from_secs(60)).unwrap()
}

fn set_wiring(is_wired: bool) -> impl Fn(&Fleet, Time) {
    move |fleet, at| {
        let mut draft = Draft::new(Kind::Config, at);
        draft.set_wiring("codex", is_wired);
        writer(fleet).append(&draft, Some(b"{}")).unwrap();
    }
}

fn prune(retention: Retention) -> impl Fn(&Fleet, Time) {
    move |fleet, at| _ = fleet.log(LAPTOP).upkeep(at, None).prune(retention).unwrap()
}

fn retention(receipts_before: Option<i64>, bodies_before: Option<i64>) -> Retention {
    let (mut retention, day) = (Retention::default(), |day| march() + TimeDelta::days(day));
    retention.receipts_before = receipts_before.map(day);
    retention.bodies_before = bodies_before.map(day);
    retention
}

fn a_laptop_that_stops_or_never_ships_is_silent(verifier: Verifier) {
    lacks(verifier, &fleet_where(|fleet| fleet.work(LAPTOP, START..20)), "silent", 20..MONTH.end);
    lacks(verifier, &fleet_where(|fleet| fleet.work(LAPTOP, -9..-5)), "silent", MONTH);

    let fleet = Fleet::small();
    fleet.enrol(LAPTOP, None, None);
    lacks(verifier, &fleet, "silent", MONTH);
}

fn a_laptop_that_signed_yesterday_has_not_yet_shipped(verifier: Verifier) {
    let today = Utc::now().with_time(NaiveTime::MIN).unwrap();
    let fleet = Fleet::reviewed_from(today - TimeDelta::days(MONTH.end));
    let prompt = LAPTOP + 1;
    for laptop in [LAPTOP, prompt] {
        fleet.work(laptop, START..MONTH.end - 1);
        fleet.enrol(laptop, None, None);
    }
    fleet.log(prompt).checkpoint(today).unwrap();
    fleet.ship(LAPTOP..prompt + 1);
    fleet.sign_digests();
    lacks(verifier, &fleet, "not_yet_shipped", MONTH.end - 1..MONTH.end);
}

fn a_late_joiner_is_silent_unless_the_key_file_says_when_it_joined(verifier: Verifier) {
    let fleet = fleet_where(|fleet| fleet.work(LAPTOP, 10..END));
    lacks(verifier, &fleet, "silent", 0..10);
    fleet.strike_from_key_file(&name_of(LAPTOP));
    fleet.enrol(LAPTOP, Some(10), None);
    verifier.judge(&fleet, ZIP).is_complete();
    verifier.review(&fleet).is_complete();
}

fn a_leaver_is_held_only_to_its_time_of_service(verifier: Verifier) {
    let fleet = fleet_where(|fleet| fleet.work(LAPTOP, START..21));
    for last_day_or_the_next in [20, 21] {
        fleet.strike_from_key_file(&name_of(LAPTOP));
        fleet.enrol(LAPTOP, None, Some(last_day_or_the_next));
        verifier.review(&fleet).is_complete();
    }
}

fn a_retired_laptop_that_goes_on_working_is_named(verifier: Verifier) {
    let fleet = fleet_where(|fleet| fleet.work(LAPTOP, START..END));
    for (retired, lacking) in [(20, 20..MONTH.end), (-2, MONTH)] {
        fleet.strike_from_key_file(&name_of(LAPTOP));
        fleet.enrol(LAPTOP, None, Some(retired));
        lacks(verifier, &fleet, "not_enrolled", lacking);
    }
}

fn a_new_log_does_not_put_a_hook_back(verifier: Verifier) {
    let (remove, restore) = (set_wiring(false), set_wiring(true));
    let lose_the_store = |fleet: &Fleet, _| {
        fleet.ship(LAPTOP..LAPTOP + 1);
        fs::remove_dir_all(fleet.log(LAPTOP).dir()).unwrap();
    };
    let fleet = fleet_with(&[(-12, &remove), (-8, &lose_the_store), (5, &restore)]);
    lacks(verifier, &fleet, "hook_removed", 0..5);
    let fleet = fleet_with(&[(-12, &remove), (-8, &lose_the_store), (-5, &restore)]);
    verifier.review(&fleet).is_complete();
}

#[test]
fn a_clock_that_ran_ahead_is_remarked_on_and_makes_nobody_silent() {
    let fleet = fleet_where(|fleet| {
        fleet.work(LAPTOP, START..10);
        let far_ahead = Utc::now() + TimeDelta::days(400);
        set_wiring(true)(fleet, far_ahead);
        fleet.log(LAPTOP).checkpoint(far_ahead).unwrap();
        fleet.work(LAPTOP, 12..END);
    });
    let warning = format!("The clock of {} went back", name_of(LAPTOP));
    fleet.bundle(&[]).exits(0).says(&warning).says("is complete");
    let period =
        ["--since", &fleet.day(0).to_rfc3339(), "--until", &fleet.day(MONTH.end).to_rfc3339()];
    fleet
        .sandbox
        .tallygate(&[&["verify", "bucket", "--key", KEYS], &period[..]].concat())
        .exits(0)
        .says(&warning);
}

fn a_removed_hook_is_named(verifier: Verifier) {
    let (remove, restore) = (set_wiring(false), set_wiring(true));
    lacks(verifier, &fleet_with(&[(10, &remove), (15, &restore)]), "hook_removed", 10..15);
    lacks(verifier, &fleet_with(&[(-8, &remove), (5, &restore)]), "hook_removed", 0..5);
    lacks(verifier, &fleet_with(&[(-8, &remove)]), "hook_removed", MONTH);
}

fn a_hook_that_was_put_back_in_time_or_removed_later_is_no_lapse(verifier: Verifier) {
    let (remove, restore) = (set_wiring(false), set_wiring(true));
    verifier.review(&fleet_with(&[(-8, &remove), (-5, &restore), (32, &remove)])).is_complete();
}

fn a_gap_is_named_if_it_may_lie_in_the_month(verifier: Verifier) {
    let with_gap = |days: Range<i64>| {
        fleet_where(|fleet| {
            fleet.work(LAPTOP, -9..days.start);
            let unwritten = Unwritten { calls: 7, ..Unwritten::default() };
            writer(fleet).append_gap(fleet.day(days.end), &unwritten).unwrap();
            fleet.work(LAPTOP, days.end..END);
        })
    };
    lacks(verifier, &with_gap(10..14), "gap", 10..14);
    lacks(verifier, &with_gap(27..33), "gap", 27..33);
    verifier.review(&with_gap(-5..-2)).is_complete();

    let unreached = fleet_where(|fleet| {
        fleet.work(LAPTOP, -9..14);
        let calls = Unreached { calls: 7, since: Some(fleet.day(10)), caller: None };
        writer(fleet).append_unreached(fleet.day(14), &calls).unwrap();
        fleet.work(LAPTOP, 14..END);
    });
    lacks(verifier, &unreached, "gap", 10..14);
}

fn a_new_log_is_a_gap(verifier: Verifier) {
    let lose_the_store = |fleet: &Fleet, _| {
        fleet.ship(LAPTOP..LAPTOP + 1);
        fs::remove_dir_all(fleet.log(LAPTOP).dir()).unwrap();
    };
    lacks(verifier, &fleet_with(&[(12, &lose_the_store)]), "gap", 12..12);
    verifier.review(&fleet_with(&[(-3, &lose_the_store)])).is_complete();
}

fn erased_bodies_are_named_whenever_they_were_erased(verifier: Verifier) {
    let erase = |fleet: &Fleet, at| {
        fleet.ship(LAPTOP..LAPTOP + 1);
        let (log, days) = (fleet.log(LAPTOP), fleet.days(&(10..12)));
        log.upkeep(at, None).erase("dev", |receipt, _| days.contains(&receipt.at)).unwrap();
    };
    for day in [20, 40] {
        lacks(verifier, &fleet_with(&[(day, &erase)]), "erased", 10..12);
    }
}

fn what_was_pruned_before_it_was_shipped_is_named(verifier: Verifier) {
    for retention in [retention(Some(10), None), retention(None, Some(10))] {
        lacks(verifier, &fleet_with(&[(40, &prune(retention))]), "pruned", 0..10);
    }
}

fn pruning_what_came_before_the_month_is_no_lapse(verifier: Verifier) {
    let fleet = fleet_with(&[(20, &prune(retention(Some(-2), Some(0))))]);
    verifier.review(&fleet).is_complete();
}

fn a_laptop_that_was_off_is_complete(verifier: Verifier) {
    for off in [7..21, 25..36, -6..6, -6..36] {
        let fleet = fleet_where(|fleet| {
            fleet.work(LAPTOP, -9..off.start);
            fleet.work(LAPTOP, off.end..38);
        });
        verifier.review(&fleet).is_complete();
    }
}

fn a_torn_write_is_no_lapse(verifier: Verifier) {
    let tear = |fleet: &Fleet, _| {
        let log = fleet.log(LAPTOP);
        let segment = log.chain_file(log.segments().unwrap().pop().unwrap());
        fs::write(&segment, fs::read_to_string(&segment).unwrap() + r#"{"hash":"5be0"#).unwrap();
    };
    verifier.review(&fleet_with(&[(0, &tear), (12, &tear), (31, &tear)])).is_complete();
}

#[test]
fn the_stretches_in_which_a_laptop_only_observed_are_told_and_are_no_lapse() {
    let fleet = fleet_where(|fleet| {
        fleet.work_in("enforce", LAPTOP, START..10);
        fleet.work_in("observe", LAPTOP, 10..20);
        fleet.work_in("enforce", LAPTOP, 20..END);
    });
    Verifier::Ours.review(&fleet).is_complete();
    let result = Verifier::Ours.run(&fleet, ZIP, Some(KEYS)).json();
    let observed = |laptop| -> Vec<(i64, i64)> {
        let day = |at: &Value| {
            let at: Time = at.as_str().unwrap().parse().unwrap();
            (at - fleet.day(0) + TimeDelta::hours(12)).num_days()
        };
        let all = result["period"]["observed"].as_array().unwrap().iter();
        let own = all.filter(|it| it["machine"] == name_of(laptop));
        own.map(|it| (day(&it["from"]), day(&it["to"]))).collect()
    };
    assert_eq!(
        [0, ENFORCER, LAPTOP].map(observed),
        [vec![(MONTH.start, MONTH.end)], vec![], vec![(10, 20)]]
    );
}
