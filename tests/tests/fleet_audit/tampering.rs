//! Whoever keeps the bucket, or carries the bundle, cannot take from a month or change it unnoticed.

use std::fs;
use std::ops::Range;

use tallygate_tests::{Authority, Ran};

use crate::evidence::Evidence;
use crate::fleet::{BUCKET, ENFORCER, Fleet, KEYS, MONTH, UNPACKED, ZIP, name_of};
use crate::verdict::{DIGESTS, Verdict, Verifier};

with_each_verifier!(
    an_honest_month_is_complete,
    an_honest_month_is_complete_without_a_collector,
    a_dropped_machine_is_named,
    a_dropped_machine_is_named_though_its_key_went_too,
    a_dropped_day_is_named,
    a_chain_that_was_cut_at_either_end_is_named,
    dropped_digests_are_named,
    a_rewritten_chain_is_named,
    a_chain_that_was_made_up_beyond_every_digest_is_named,
    a_hidden_body_is_named,
    a_planted_body_stays_out_of_a_bundle_or_is_named,
    a_time_stamp_must_be_of_its_digest_and_by_the_authority,
    a_swapped_policy_is_named,
);

const VICTIM: u32 = 1;
const FIRST_MIDDLE_AND_LAST_DAY: [Range<i64>; 3] = [0..1, 14..15, 30..31];
const UP_TO_THE_FIRST_DAY: Range<i64> = -99..1;
const FROM_THE_LAST_DAY: Range<i64> = 30..99;

/// Tampers with the bucket before bundling, with the bundle, and with its manifest as well.
fn at_each_stage(
    verifier: Verifier,
    tamper: impl Fn(&Fleet, &Evidence<'_>),
    check: impl Fn(&Fleet, &Verdict<'_>),
) {
    println!("In the bucket");
    let fleet = Fleet::small();
    tamper(&fleet, &Evidence::bucket(&fleet));
    check(&fleet, &verifier.review(&fleet));

    println!("In the bundle");
    let fleet = Fleet::small();
    let bundle = Evidence::bundle(&fleet);
    tamper(&fleet, &bundle);
    check(&fleet, &verifier.judge(&fleet, UNPACKED));

    println!("With a manifest to match");
    bundle.make_manifest_match();
    check(&fleet, &verifier.judge(&fleet, UNPACKED));
}

/// The tampering must be put down to this laptop alone, with this cause and on these days.
fn is_named(
    verifier: Verifier,
    (laptop, cause, days): (u32, &str, Range<i64>),
    tamper: impl Fn(&Evidence<'_>),
) {
    at_each_stage(
        verifier,
        |_, evidence| tamper(evidence),
        |_, verdict| _ = verdict.names(laptop, cause, days.clone()).blames_only(&[name_of(laptop)]),
    );
}

fn an_honest_month_is_complete(verifier: Verifier) {
    let fleet = Fleet::small();
    verifier.judge(&fleet, ZIP).is_complete();
    verifier.judge(&fleet, UNPACKED).is_complete();
    // So the findings of the tests below are not of the forger's clumsiness.
    Evidence::bundle(&fleet).make_manifest_match();
    verifier.judge(&fleet, UNPACKED).is_complete();
}

fn an_honest_month_is_complete_without_a_collector(verifier: Verifier) {
    let fleet = Fleet::small().without_collector();
    verifier.review(&fleet).is_complete();
    verifier.run(&fleet, ZIP, Some(KEYS)).says("collector");
}

fn a_dropped_machine_is_named(verifier: Verifier) {
    is_named(verifier, (VICTIM, "dropped", MONTH), |evidence| evidence.drop_machine(VICTIM));
}

fn a_dropped_machine_is_named_though_its_key_went_too(verifier: Verifier) {
    let tamper = |fleet: &Fleet, evidence: &Evidence<'_>| {
        evidence.drop_machine(VICTIM);
        fleet.strike_from_key_file(&name_of(VICTIM));
    };
    at_each_stage(verifier, tamper, |fleet, verdict| {
        // The digests know only its key's name. A manifest that is left may know the machine's.
        let key = fleet.key(VICTIM).public().label();
        let name = if verdict.mentions(&key) { key } else { name_of(VICTIM) };
        verdict.names_as(&name, &["dropped"], MONTH).blames_only(&[name]);
    });
}

fn a_dropped_day_is_named(verifier: Verifier) {
    for days in FIRST_MIDDLE_AND_LAST_DAY {
        is_named(verifier, (VICTIM, "dropped", days.clone()), |it| it.drop_days(VICTIM, &days));
    }
}

fn a_chain_that_was_cut_at_either_end_is_named(verifier: Verifier) {
    for days in [UP_TO_THE_FIRST_DAY, FROM_THE_LAST_DAY] {
        is_named(verifier, (VICTIM, "dropped", days.clone()), |it| it.drop_days(VICTIM, &days));
    }
}

fn dropped_digests_are_named(verifier: Verifier) {
    // The digest that closes a day is signed on the next.
    for days in [0..1, 14..15, 31..32, UP_TO_THE_FIRST_DAY, FROM_THE_LAST_DAY] {
        at_each_stage(
            verifier,
            |_, evidence| evidence.drop_digests(&days),
            |_, it| {
                _ = it.names_as(DIGESTS, &["altered", "no_digest"], days.clone()).blames_only(&[])
            },
        );
    }
}

fn a_rewritten_chain_is_named(verifier: Verifier) {
    // Every later hash changes too, so from that day on nothing agrees with the digests.
    for day in [0, 14, 30] {
        is_named(verifier, (VICTIM, "rewritten", day..MONTH.end), |it| it.rewrite(VICTIM, day));
    }
}

fn a_chain_that_was_made_up_beyond_every_digest_is_named(verifier: Verifier) {
    let fleet = Fleet::small();
    let bundle = Evidence::bundle(&fleet);
    bundle.renumber(VICTIM, 1000);
    bundle.make_manifest_match();
    let verdict = verifier.judge(&fleet, UNPACKED);
    verdict.names(VICTIM, "dropped", MONTH).blames_only(&[name_of(VICTIM)]);
}

fn a_time_stamp_must_be_of_its_digest_and_by_the_authority(verifier: Verifier) {
    let (fleet, authority, stranger) = (Fleet::small(), Authority::start(), Authority::start());
    let file = |name: &str| fleet.path(BUCKET).join("digests/v1").join(name);
    let stamp = authority.stamp(&fs::read(file("2024-03-15.note")).unwrap());
    fs::write(file("2024-03-15.tsr"), &stamp).unwrap();
    verifier.review(&fleet).is_complete();
    for (Authority { ca_file, .. }, code) in [(&authority, 0), (&stranger, 1)] {
        let mut command = verifier.command(&fleet, ZIP, Some(KEYS));
        Ran::of(command.arg("--authority").arg(ca_file), b"").exits(code);
    }

    fs::write(file("2024-03-16.tsr"), &stamp).unwrap();
    verifier.review(&fleet).has_only(&["altered"]).blames_only(&[]);
}

fn a_hidden_body_is_named(verifier: Verifier) {
    is_named(verifier, (VICTIM, "body_missing", 14..15), |it| it.hide_body(VICTIM, 14));
}

fn a_planted_body_stays_out_of_a_bundle_or_is_named(verifier: Verifier) {
    let fleet = Fleet::small();
    Evidence::bucket(&fleet).plant_body(VICTIM, 14);
    verifier.review(&fleet).is_complete();
    Evidence::bundle(&fleet).plant_body(VICTIM, 14);
    verifier.judge(&fleet, UNPACKED).has_only(&["altered"]).blames_only(&[name_of(VICTIM)]);
}

fn a_swapped_policy_is_named(verifier: Verifier) {
    is_named(verifier, (ENFORCER, "bad_policy", MONTH), |it| it.swap_policy(ENFORCER, VICTIM));
}

#[test]
fn a_bucket_is_judged_as_its_bundle_is() {
    let fleet = Fleet::small();
    let verify = ["verify", BUCKET, "--key", KEYS, "--format", "json"];
    Verdict::of_json(&fleet, fleet.over_the_month(&verify)).is_complete();
    Evidence::bucket(&fleet).drop_days(VICTIM, &(14..15));
    let verdict = Verdict::of_json(&fleet, fleet.over_the_month(&verify));
    verdict.names(VICTIM, "dropped", 14..15).blames_only(&[name_of(VICTIM)]);
}

#[test]
#[ignore = "takes minutes, and needs python3 with blake3 and cryptography"]
fn among_200_machines_each_of_five_tamperings_is_named() {
    let tamper = |evidence: &Evidence<'_>| {
        evidence.drop_machine(17);
        evidence.drop_days(58, &(14..15));
        evidence.rewrite(123, 20);
        evidence.hide_body(199, 9);
        evidence.swap_policy(ENFORCER, 0);
    };
    let fleet = Fleet::of(200);
    let verdicts = |bundle| [Verifier::Ours, Verifier::Python].map(|it| it.judge(&fleet, bundle));
    let all_are_named = |bundle| {
        for verdict in verdicts(bundle) {
            verdict.names(17, "dropped", MONTH).names(58, "dropped", 14..15);
            verdict.names(123, "rewritten", 20..MONTH.end).names(199, "body_missing", 9..10);
            verdict.names(ENFORCER, "bad_policy", MONTH);
            verdict.blames_only(&[17, 58, 123, 199, ENFORCER].map(name_of));
        }
    };
    fleet.bundle(&[]).exits(0);
    verdicts(ZIP).iter().for_each(Verdict::is_complete);

    let bundle = Evidence::bundle(&fleet);
    tamper(&bundle);
    all_are_named(UNPACKED);
    bundle.make_manifest_match();
    all_are_named(UNPACKED);

    tamper(&Evidence::bucket(&fleet));
    fleet.bundle(&[]);
    all_are_named(ZIP);
}

/// What is lost before the month may have been the receipt of a hook's removal.
#[test]
fn damage_before_the_month_is_remarked_on() {
    for days in [-99..-3, -3..-2] {
        let fleet = Fleet::small().without_collector();
        Evidence::bucket(&fleet).drop_days(VICTIM, &days);
        let bundled = fleet.bundle(&["--format", "json"]).exits(0).json();
        assert_eq!(bundled["period"]["complete"], true);
        let remark = format!("The log of {} is damaged outside this period", name_of(VICTIM));
        assert!(bundled["remarks"].to_string().contains(&remark), "{days:?}: {bundled:#}");
    }
}
