//! What counts as written, what a bucket demands of a write, and what a write leaves behind.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use tallygate_tests::{Sandbox, files_under};

use crate::mock_s3::{MockS3, Request, refusal};
use crate::{call_in, json_of};

const URL: &str = "s3://audit/agents";

fn with_two_sessions() -> Sandbox {
    let sandbox = Sandbox::new();
    call_in(&sandbox, "kept");
    call_in(&sandbox, "erased");
    sandbox
}

fn is_conditional(request: &Request) -> bool {
    request.headers.contains_key("if-none-match")
}

fn tables_in(s3: &MockS3) -> usize {
    s3.state().objects.keys().filter(|name| name.ends_with(".parquet")).count()
}

#[test]
fn a_write_that_meets_a_conflict_is_tried_again() {
    let (sandbox, s3) = (with_two_sessions(), MockS3::start());
    let mut refused = BTreeSet::new();
    s3.intercept(move |request| {
        (is_conditional(request) && refused.insert(request.path.clone()))
            .then(|| refusal(409, "ConditionalRequestConflict"))
    });
    let shipped = s3.run(&sandbox, &["ship", URL, "--bodies"]).exits(0).json();
    assert_eq!(shipped["objects"], s3.state().objects.len());
    let report = s3.run(&sandbox, &[URL]).exits(0).json();
    assert_eq!([&report["calls"], &report["calls_without_body"]], [2, 0]);
    assert_eq!(s3.run(&sandbox, &["publish", URL]).exits(0).json()["rows"], shipped["receipts"]);
    assert_eq!(tables_in(&s3), 3);
}

#[test]
fn a_conflict_that_lasts_is_an_error_and_the_next_run_makes_up_for_it() {
    for (command, object) in [
        ("ship", "/policies/"),
        ("ship", ".receipts.jsonl.zst"),
        ("ship", ".note"),
        ("publish", "/_staged/"),
        ("publish", "/_batches/"),
    ] {
        let (sandbox, s3) = (with_two_sessions(), MockS3::start());
        s3.intercept(move |request| {
            (is_conditional(request) && request.path.contains(object))
                .then(|| refusal(409, "ConditionalRequestConflict"))
        });
        if command == "publish" {
            s3.run(&sandbox, &["ship", URL]).exits(0);
        }
        s3.run(&sandbox, &[command, URL]).exits(2).says("ConditionalRequestConflict");

        s3.intercept(|_| None);
        s3.run(&sandbox, &["ship", URL]).exits(0);
        let receipts = &s3.run(&sandbox, &[URL]).exits(0).json()["receipts"];
        assert_eq!(&s3.run(&sandbox, &["publish", URL]).exits(0).json()["rows"], receipts);
        assert_eq!(tables_in(&s3), 3, "{object}");
    }
}

#[test]
fn a_bucket_with_object_lock_takes_every_upload() {
    let (sandbox, s3) = (with_two_sessions(), MockS3::start());
    s3.intercept(|request| {
        let has = |start: &str| request.headers.keys().any(|name| name.starts_with(start));
        let is_upload = request.method == "PUT" && !has("x-amz-copy-source");
        (is_upload && !has("content-md5") && !has("x-amz-checksum-"))
            .then(|| refusal(400, "InvalidRequest"))
    });
    s3.run(&sandbox, &["ship", URL, "--bodies"]).exits(0);
    sandbox.tallygate(&["erase", "--session", "erased"]).exits(0);
    assert_eq!(s3.run(&sandbox, &["ship", URL]).exits(0).json()["bodies_erased"], 1);
    s3.run(&sandbox, &["publish", URL]).exits(0);
    assert_eq!(tables_in(&s3), 3);
}

/// Whether the IAM policy in the docs allows `action` on `BUCKET` or `BUCKET/KEY`.
fn machine_may(action: &str, path: &str, only_if_absent: bool) -> bool {
    let rights = include_str!("../../../docs/fleet/machine-rights.json");
    let rights: Value = serde_json::from_str(rights).unwrap();
    let lists = |patterns: &Value, name: &str| {
        patterns.as_array().unwrap().iter().map(|pattern| pattern.as_str().unwrap()).any(
            |pattern| {
                pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
            },
        )
    };
    rights["Statement"].as_array().unwrap().iter().any(|statement| {
        let condition_holds = statement.get("Condition").is_none_or(|condition| {
            only_if_absent && condition["Null"]["s3:if-none-match"] == "false"
        });
        statement["Effect"] == "Allow"
            && lists(&statement["Action"], action)
            && lists(&statement["Resource"], &format!("arn:aws:s3:::{path}"))
            && condition_holds
    })
}

#[test]
fn the_documented_rights_cover_every_request_of_a_machine() {
    for bodies in [URL, "s3://audit-bodies/agents"] {
        let (sandbox, s3) = (with_two_sessions(), MockS3::start());
        s3.intercept(|request| {
            let action = match request.method.as_str() {
                "GET" if request.query.contains_key("list-type") => "s3:ListBucket",
                "GET" | "HEAD" => "s3:GetObject",
                "PUT" => "s3:PutObject",
                _ => "s3:DeleteObject",
            };
            (!machine_may(action, &request.path, is_conditional(request)))
                .then(|| refusal(403, "AccessDenied"))
        });
        let ship = || s3.run(&sandbox, &["ship", URL, "--bodies", bodies]);
        ship().exits(0);
        sandbox.tallygate(&["erase", "--session", "erased"]).exits(0);
        assert_eq!(ship().exits(0).json()["bodies_erased"], 1);

        // A store that falls behind the bucket, and then goes another way, ships evidence of both.
        let live = files_under(&sandbox.store());
        let live = live.iter().rfind(|file| file.to_string_lossy().ends_with(".receipts.jsonl"));
        let (live, earlier) = (live.unwrap(), fs::read(live.unwrap()).unwrap());
        call_in(&sandbox, "one way");
        ship().exits(0);
        fs::write(live, earlier).unwrap();
        ship().exits(1).says("shrunken");
        call_in(&sandbox, "another way");
        ship().exits(1).says("forked");
    }
}

#[test]
fn the_documented_rights_let_no_machine_replace_or_delete() {
    let evidence = "audit/agents/evidence/v1/policies/0";
    assert!(machine_may("s3:PutObject", evidence, true));
    assert!(!machine_may("s3:PutObject", evidence, false));
    assert!(!machine_may("s3:DeleteObject", evidence, true));
    assert!(!machine_may("s3:PutObject", "audit/agents/tables/v1/receipts/0", true));
}

#[test]
fn an_upload_of_bodies_that_was_cut_off_does_not_outlive_their_erasure() {
    let with_flag = ["report", "ship", "../bucket", "--bodies", "../private"];
    for (next_run, was_placed) in [(&with_flag[..], false), (&with_flag[..3], true)] {
        let sandbox = with_two_sessions();
        json_of(&sandbox, &with_flag);
        // This is what a kill leaves, before or after the upload gets its name.
        let piece = files_under(&sandbox.home.join("private")).remove(0);
        let unfinished = format!("{}#1", piece.display());
        fs::hard_link(&piece, &unfinished).unwrap();
        if !was_placed {
            fs::remove_file(&piece).unwrap();
        }

        sandbox.tallygate(&["erase", "--session", "erased"]).exits(0);
        json_of(&sandbox, next_run);
        assert!(!fs::exists(&unfinished).unwrap());
        let report = json_of(&sandbox, &["report", "../bucket", "--bodies", "../private"]);
        assert!(report.to_string().contains("about kept"));
        assert!(!report.to_string().contains("about erased"));
    }
}

#[test]
fn a_place_that_is_gone_keeps_no_erasure_from_the_others_and_can_be_forgotten() {
    let sandbox = with_two_sessions();
    for place in ["../retired", "../private"] {
        json_of(&sandbox, &["report", "ship", "../bucket", "--bodies", place]);
    }
    fs::remove_dir_all(sandbox.home.join("retired")).unwrap();
    sandbox.tallygate(&["erase", "--session", "erased"]).exits(0);
    sandbox.tallygate(&["report", "ship", "../bucket"]).exits(2).says("forget-bucket");
    let report = json_of(&sandbox, &["report", "../bucket", "--bodies", "../private"]);
    assert!(!report.to_string().contains("about erased"));

    sandbox.tallygate(&["forget-bucket", "../elsewhere"]).exits(2).says("retired");
    assert_eq!(json_of(&sandbox, &["forget-bucket", "../retired/"])["bodies"], true);
    assert!(sandbox.bodies().iter().any(|body| body["change"] == "forget-bucket"));
    json_of(&sandbox, &["report", "ship", "../bucket"]);
}
