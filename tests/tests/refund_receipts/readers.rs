//! One chat that meets three replicas, as each command tells it.

use std::fs;
use std::io::Read;

use serde_json::{Value, json};
use tallygate_engine::Call;
use tallygate_engine::internal::Answering;
use tallygate_tests::{Ran, Sandbox, Service};

use super::{Desk, limit};

const COMMENT: &str = "=Checked <b>twice</b>\u{1b}[2J";

struct Chat {
    desk: Desk,
    approval: String,
    large: Call,
}

impl Chat {
    /// A small refund is retried and paid. A large one is staged at the first replica, and approved
    /// by one person at the second.
    fn half_approved() -> Self {
        let second_rule = "[[contract.constraint]]\nid = \"large\"\nholds = \"tool.input.amount < 1000\"\n\
                           otherwise = \"ESCALATE\"\napprovers = 2\n";
        let desk =
            Desk::of_replicas(3, &format!("escalation = \"queue\"\n{}{second_rule}", limit(1500)));
        let [small, large] = [(0, 123), (10, 1000)].map(|(second, amount)| {
            let mut call = desk.refund(second, "ada", amount);
            (call.session, call.caller) = ("chat".into(), Some("support-bot".into()));
            call
        });
        assert!(desk.passes(0, &small) && desk.passes(1, &desk.again(&small, 1)));
        desk.report(2, &desk.again(&small, 2), true);
        let approval = desk.gates[0].check(&large).approval.unwrap();
        let chat = Self { desk, approval, large };
        chat.approve("Grace", "finance-1", COMMENT);
        chat
    }

    /// Then it is approved again, spent at the third, and reported as paid to the first.
    fn whole() -> Self {
        let chat = Self::half_approved();
        chat.approve("Heidi", "finance-2", "");
        assert!(chat.desk.passes(2, &chat.desk.again(&chat.large, 200)));
        chat.desk.report(0, &chat.desk.again(&chat.large, 201), true);
        chat
    }

    fn approve(&self, by: &str, key: &str, comment: &str) {
        let answering = Answering { approve: true, by, key: Some(key), comment };
        self.desk.gates[1].answer_with(&self.approval, answering).unwrap();
    }
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

#[test]
fn every_call_replays_identically_in_all_logs_and_in_each_alone_even_after_an_outage() {
    let Chat { desk, .. } = Chat::whole();
    desk.server.fail_after(Some(0));
    assert_eq!(desk.gates[1].check(&desk.refund(300, "bo", 1)).findings[0].rule, "gate.error");
    desk.server.fail_after(None);
    assert!(desk.passes(1, &desk.refund(310, "bo", 1)));

    let replayed = desk.json(&["replay"]);
    assert_eq!([&replayed["calls"], &replayed["identical"]], [6, 6], "{replayed}");
    for gate in 0..3 {
        desk.run_on([gate], &["replay"]).exits(0);
        desk.run_on([gate], &["verify"]).exits(0);
    }
    let policy = desk.gates[0].own_policy().unwrap().sources().pop().unwrap().text;
    let server = Sandbox::with_policy(&policy);
    let service = Service::start(&server, &[], &[]);
    assert_eq!(desk.json(&["replay", "--against", &service.url])["identical"], 6);
    let what_if = desk.what_if(&policy);
    desk.expect(&what_if, &[], &[]);
    assert_eq!(what_if["counterfactual"]["calls"], 0);
}

#[test]
fn the_report_follows_the_chat_across_logs_and_counts_an_approval_once_all_have_given_it() {
    let half = Chat::half_approved().desk.json(&["report"]);
    assert_eq!(half["asks"], json!({ "asked": 1, "approved": 0 }));

    let Chat { desk, .. } = Chat::whole();
    let report = desk.json(&["report", "--html", "../report.html"]);
    assert_eq!(report["asks"], json!({ "asked": 1, "approved": 1 }));
    assert_eq!([&report["undecided"]["count"], &report["ran_after_stop"]["count"]], [0, 0]);
    assert_eq!([&report["session_count"], &report["first_stops"]["ESCALATE"]], [1, 1]);
    assert_eq!([&report["calls"], &report["retries"], &report["callers"][0]["calls"]], [4, 1, 4]);
    assert_eq!(each(&report["callers"], "name"), ["support-bot"]);
    desk.run(&["report"]).says("By caller").says("support-bot");
    let page = desk.sandbox.read("report.html");
    assert!(page.contains("By caller") && page.contains("not yet enough; approved by Heidi"));
}

#[test]
fn the_log_finds_a_callers_calls_with_outcomes_and_answers_from_other_logs() {
    let Chat { desk, .. } = Chat::whole();
    let mut planted = desk.refund(300, "bo", 1);
    planted.input["caller"] = "support-bot".into();
    desk.passes(0, &planted);

    let found = &desk.json(&["log", "--caller", "Support-*"])["receipts"];
    assert_eq!(each(found, "caller"), ["support-bot"; 4]);
    assert_eq!(each(found, "retry"), [false, true, false, false]);
    assert_eq!(json!(each(found, "outcome")), json!([null, "succeeded", null, "succeeded"]));
    assert_eq!(each(&found[2]["answers"], "key"), ["finance-1", "finance-2"]);
    desk.run_on([1], &["log"]).says("support-bot via").says("retry");

    let story =
        desk.run(&["log", "--session", "chat"]).exits(0).says("passed as a retry; succeeded");
    for alarm in ["no call shown", "ALL THE SAME", "nobody has answered"] {
        assert!(!story.stdout.contains(alarm), "{}", story.stdout);
    }
}

#[test]
fn why_tells_the_caller_the_totals_and_each_answer() {
    let Chat { desk, approval, .. } = Chat::whole();
    let told = desk.run(&["why", &approval]).exits(0).says("for the caller support-bot");
    let told = told.says("refunded: 123 under this call's key").says("identical");
    let told = told.says("(awaits 1 more), with the key finance-1: =Checked <b>twice</b>");
    assert!(!told.says("with the key finance-2").stdout.contains('\u{1b}'));
    assert_eq!(desk.json(&["why", &approval])["receipt"]["answers"][0]["comment"], COMMENT);
    desk.run(&["why", "call-0"]).exits(0).says("It is a retry");
    desk.run(&["why", "1"]).exits(2).says("several logs");
}

#[test]
fn a_replicas_session_is_found_and_erased_by_its_id() {
    let Chat { desk, .. } = Chat::whole();
    for gate in 0..3 {
        let home = desk.home(gate);
        let bodies = || {
            let log = ["log", "--home", &home, "--session", "chat", "--all", "--format", "json"];
            let found = desk.sandbox.tallygate(&log).exits(0).json();
            each(&found["receipts"], "body").into_iter().filter(|body| !body.is_null()).count()
        };
        assert_eq!(bodies(), [3, 3, 2][gate]);
        desk.sandbox.tallygate(&["erase", "--home", &home, "--session", "chat"]).exits(0);
        assert_eq!(bodies(), 0);
    }
    assert_eq!(desk.json(&["replay"])["erased"], 4);
    assert_eq!(desk.json(&["report"])["undecided"]["count"], 0);
}

#[test]
fn the_feed_tells_a_first_approval_from_the_last_and_names_keys_only_with_payloads() {
    let Chat { desk, .. } = Chat::whole();
    let feed = |cursor: &str, more: &[&str]| {
        let args = [&["report", "feed", "--cursor", cursor], more].concat();
        desk.run_on([1], &args).exits(0).stdout
    };
    let bare = feed("../bare", &["--as", "ocsf"]);
    assert!(["support-bot", "finance-1", "Checked"].iter().all(|name| !bare.contains(name)));

    let full = feed("../full", &["--as", "ocsf", "--payloads"]);
    let events = full.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let told = events.filter(|event| event["class_uid"] == 6003).map(|event| {
        let (own, key) = (&event["unmapped"], &event["actor"]["session"]["credential_uid"]);
        json!([event["metadata"]["event_code"], key, own["retry"], own["comment"]])
    });
    let expected = json!([
        ["call.allowed", "support-bot", true, null],
        ["approval.supported", "finance-1", null, COMMENT],
        ["approval.granted", "finance-2", null, null],
    ]);
    assert_eq!(told.collect::<Value>(), expected);
    let otlp = feed("../otlp", &["--as", "otlp", "--payloads"]);
    assert!(otlp.contains(r#"{"key":"user.id","value":{"stringValue":"support-bot"}}"#));
}

#[test]
fn the_auditors_page_joins_an_approval_that_three_logs_hold() {
    let Chat { desk, .. } = Chat::whole();
    let (sandbox, mut keys) = (&desk.sandbox, "key,machine,person\n".to_owned());
    for gate in 0..3 {
        let run = |args: &[&str]| {
            let mut command = sandbox.command("tallygate");
            command.args(args).env("TALLYGATE_HOME", desk.home(gate));
            Ran::of(&mut command, b"").exits(0).stdout
        };
        keys +=
            &format!("{},replica-{gate},service\n", run(&["checkpoint", "--public-key"]).trim());
        run(&["report", "ship", "../bucket", "--bodies"]);
    }
    sandbox.write("fleet.keys", keys);
    let [since, until] = [-1, 20].map(|days| desk.at(days * 86_400).date_naive().to_string());
    let bundle = ["report", "bundle", "../bucket", "--keys", "../fleet.keys", "-o", "../b.zip"];
    sandbox.tallygate(&[&bundle[..], &["--since", &since, "--until", &until]].concat()).exits(0);
    let mut archive =
        zip::ZipArchive::new(fs::File::open(sandbox.home.join("b.zip")).unwrap()).unwrap();
    let name =
        archive.file_names().flatten().find(|it| it.ends_with("audit.html")).unwrap().to_string();
    let mut page = String::new();
    archive.by_name(&name).unwrap().read_to_string(&mut page).unwrap();

    let first = page.lines().find(|row| row.contains("finance-1")).unwrap();
    for part in ["Grace", "awaits 1 more", "support-bot via", "issue_refund"] {
        assert!(first.contains(part), "{part} in {first}");
    }
    assert!(page.contains("=Checked &"));
    assert!(!page.contains("<b>twice") && !page.contains("not told in full"));
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn in_parquet_a_retry_is_no_second_payment() {
    let Chat { desk, .. } = Chat::whole();
    desk.run(&["report", "--parquet", "out", "--payloads"]).exits(0);
    let query = "SELECT caller, retry, input ->> 'amount', outcome FROM 'out/payloads/*/*.parquet' ORDER BY ALL";
    let expected = json!([
        ["support-bot", false, "1000", "succeeded"],
        ["support-bot", false, "1000", null],
        ["support-bot", false, "123", "succeeded"],
        ["support-bot", true, "123", null],
    ]);
    assert_eq!(json!(desk.sandbox.duckdb([query])[0]), expected);
}
