//! The cursor moves only past what has been taken, however a run ends.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::json;
use tallygate_tests::Sandbox;

use crate::chains::alter_receipt;
use crate::receiver::{OK, Receiver, events_in};
use crate::{calls, fed, feed, feed_command, lines, names, recorded, sent, with_calls};

#[test]
fn each_run_sends_what_is_new() {
    let sandbox = Sandbox::new();
    assert!(fed(&sandbox, &[], 0).is_empty());
    let mut events = Vec::new();
    for count in [2, 0, 1] {
        calls(&sandbox, count);
        events.extend(fed(&sandbox, &[], 0));
        assert_eq!(sent(&events), recorded(&sandbox));
    }
}

#[test]
fn a_kill_repeats_only_the_request_that_was_under_way() {
    let (sandbox, receiver) = (with_calls(7), Receiver::start());
    let mut child = receiver.fed_by(&mut feed_command(&sandbox, "ocsf", &["--batch", "2"]));
    receiver.next().answer(OK);
    receiver.next().answer(OK);
    let unanswered = [receiver.next()];
    child.kill().unwrap();
    child.wait().unwrap();

    let rest = fed(&sandbox, &[], 0);
    assert_eq!(sent(&rest), recorded(&sandbox)[3..]);
    assert_eq!(rest[..2], events_in(&unanswered));
}

#[test]
fn a_finding_outlives_a_kill_until_it_is_taken() {
    let (sandbox, receiver) = (with_calls(3), Receiver::start());
    alter_receipt(&sandbox, 3);
    let killed_after = |answers| {
        let mut child = receiver.fed_by(&mut feed_command(&sandbox, "ocsf", &[]));
        let requests = [receiver.next()];
        let _waiting = (answers > 0).then(|| (requests[0].answer(OK), receiver.next()));
        child.kill().unwrap();
        child.wait().unwrap();
        events_in(&requests)
    };
    let (first, second) = (killed_after(0), killed_after(1));
    assert_eq!(names(&second, ""), ["chain.damaged"]);
    assert_eq!(first[0]["metadata"]["uid"], second[0]["metadata"]["uid"]);
    assert_eq!(
        names(&fed(&sandbox, &[], 1), ""),
        ["change.policy", "call.allowed", "call.allowed"]
    );
}

#[test]
fn a_second_run_is_kept_out_and_calls_made_meanwhile_wait_for_the_next() {
    let (sandbox, receiver) = (with_calls(2), Receiver::start());
    let mut child = receiver.fed_by(&mut feed_command(&sandbox, "ocsf", &[]));
    let request = receiver.next();
    assert_eq!(feed(&sandbox, "ocsf", &[]).exits(2).says("another run").stdout, "");
    calls(&sandbox, 1);
    request.answer(OK);
    assert!(child.wait().unwrap().success());
    assert_eq!(sent(&fed(&sandbox, &[], 0)), recorded(&sandbox)[2..]);
}

#[test]
fn what_is_written_between_verifying_and_sending_is_left_for_the_next_run() {
    let (sandbox, receiver) = (with_calls(3), Receiver::start());
    alter_receipt(&sandbox, 3);
    let mut child = receiver.fed_by(&mut feed_command(&sandbox, "ocsf", &[]));
    let finding = receiver.next();
    calls(&sandbox, 1);
    finding.answer(OK);
    let requests = [receiver.next()];
    requests[0].answer(OK);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(sent(&events_in(&requests)).len(), 2);
    assert_eq!(sent(&fed(&sandbox, &[], 1)), recorded(&sandbox)[3..]);
}

#[test]
fn what_is_altered_between_verifying_and_sending_is_not_sent() {
    let (sandbox, receiver) = (with_calls(4), Receiver::start());
    alter_receipt(&sandbox, 2);
    let mut child = receiver.fed_by(&mut feed_command(&sandbox, "ocsf", &[]));
    let finding = receiver.next();
    alter_receipt(&sandbox, 4);
    finding.answer(OK);
    assert_eq!(child.wait().unwrap().code(), Some(2));
    let events = fed(&sandbox, &[], 1);
    assert_eq!((&events[0]["unmapped"]["seq"], sent(&events).len()), (&json!(4), 2));
}

#[test]
fn a_closed_pipe_has_taken_nothing() {
    let sandbox = with_calls(2);
    let (_, closed) = std::io::pipe().unwrap();
    let output = feed_command(&sandbox, "ocsf", &[]).stdout(closed).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(sent(&fed(&sandbox, &[], 0)), recorded(&sandbox));
}

#[test]
#[cfg(target_os = "linux")]
fn half_a_line_in_a_file_spoils_no_later_event() {
    let sandbox = with_calls(1);
    let file = File::options().append(true).open(sandbox.write("events", "{\"time\":")).unwrap();
    let status = feed_command(&sandbox, "ocsf", &[]).stdout(Stdio::from(file)).status().unwrap();
    assert!(status.success());
    assert_eq!(lines(sandbox.read("events").split_once('\n').unwrap().1).len(), 2);
}

#[test]
fn a_cursor_that_cannot_be_used_is_named_and_left_alone() {
    let sandbox = with_calls(1);
    fed(&sandbox, &[], 0);
    let good = sandbox.read("project/cursor");
    calls(&sandbox, 1);
    for (text, said) in [
        ("", "damaged"),
        (&good[..good.len() / 2], "damaged"),
        (&good.replace(r#""count": 3"#, r#""count": 0"#), "damaged"),
        (r#"{"v":1}"#, "damaged"),
        (r#"{"v":2,"sent":[]}"#, "a later Tallygate"),
    ] {
        sandbox.write("project/cursor", text);
        assert_eq!(feed(&sandbox, "ocsf", &[]).exits(2).says("cursor").says(said).stdout, "");
        assert_eq!(sandbox.read("project/cursor"), text);
    }
    let cursor = sandbox.write("project/cursor", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(sent(&fed(&sandbox, &[], 0)), recorded(&sandbox)[1..]);

    fs::remove_file(&cursor).unwrap();
    fs::create_dir(&cursor).unwrap();
    feed(&sandbox, "ocsf", &[]).exits(2).says("not a regular file");
}
