//! The auditor's page in a fleet's bundle. No command here is ever run.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use chrono::{Days, Utc};
use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

const RELEASED: &str = "mode = \"observe\"\npacks = []\n";
const NEXT_RELEASED: &str = r#"mode = "enforce"
packs = []

[[contract]]
id = "team"
families = ["command"]

[[contract.constraint]]
id = "deploy"
for_each = "run in tool.runs"
forbids = 'run.program == "deploy"'
reason = "Only the pipeline deploys"
"#;
const ADAS: &str = r#"mode = "observe"
escalation = "queue"
packs = ["guard", "self", "evidence"]

[[exception]]
id = "package-lists"
rule = "guard.privilege.*"
when = 'tool.command == "sudo apt-get update"'
reason = "Lists are <b>harmless</b>"
owner = "platform-team"
expires = 2099-03-01

[[exception]]
rule = "guard.git.*"
when = 'tool.cwd == "/nowhere"'
reason = "Never needed"
"#;
const BOBS: &str = r#"mode = "enforce"
packs = ["guard", "tiers"]

[[tiers.allow]]
command = "make test"
approver = "bob"
note = "Tests have no network"
"#;
const DELETE: &str = "rm notes.md";
const MARKUP: &str = "rm notes.md # <script>alert(1)</script>\u{202e}\u{1b}[2J";

/// The bucket, the keys and the bundles lie in the home of `office`.
struct Fleet {
    office: Sandbox,
    machine_keys: String,
    releaser_key: String,
}

impl Fleet {
    fn new() -> Self {
        let office = Sandbox::new();
        let releaser_key = office.tallygate(&["fleet", "keygen", "../fleet.key"]).exits(0).stdout;
        office.write("fleet.pub", &releaser_key);
        Self { office, machine_keys: String::new(), releaser_key }
    }

    fn path(&self, name: &str) -> String {
        self.office.home.join(name).to_str().unwrap().to_owned()
    }

    fn release(&self, policy: &str, machines: &[&Sandbox]) {
        self.office.write("next.toml", policy);
        let (bucket, trust) = (self.path("bucket"), self.path("fleet.pub"));
        let signing = ["--key", "../fleet.key", "--policy", "../next.toml"];
        self.office.tallygate(&[&["fleet", "release", &bucket], &signing[..]].concat()).exits(0);
        for machine in machines {
            machine.tallygate(&["fleet", "sync", &bucket, "--trust", &trust]).exits(0);
        }
    }

    fn enrol_and_ship(&mut self, machine: &Sandbox, name: &str) {
        let key = machine.tallygate(&["checkpoint", "--public-key"]).exits(0).stdout;
        self.machine_keys += &format!("{},{name},someone\n", key.trim());
        machine.tallygate(&["report", "ship", &self.path("bucket"), "--bodies"]).exits(0);
        self.trust_releaser(&self.releaser_key);
    }

    fn trust_releaser(&self, key: &str) {
        let row = if key.is_empty() { String::new() } else { format!("{},,Grace", key.trim()) };
        self.office.write("fleet.keys", format!("key,machine,person\n{}{row}", self.machine_keys));
    }

    /// The page of a new bundle, which `verify` must make again to the byte.
    fn page_between(&self, since: &str, until: &str, flags: &[&str]) -> Html {
        let bundle = ["report", "bundle", "../bucket", "--keys", "../fleet.keys", "-o", "../b.zip"];
        let period = ["--since", since, "--until", until];
        drop(fs::remove_file(self.path("b.zip")));
        self.office.tallygate(&[&bundle[..], &period, flags].concat()).exits(0);
        let unpacked = tempfile::tempdir().unwrap();
        let archive = zip::ZipArchive::new(fs::File::open(self.path("b.zip")).unwrap());
        archive.unwrap().extract(unpacked.path()).unwrap();
        let folder = fs::read_dir(unpacked.path()).unwrap().next().unwrap().unwrap().path();
        let page = fs::read_to_string(folder.join("audit.html")).unwrap();

        for bundle in ["../b.zip", folder.to_str().unwrap()] {
            let mut verify = self.office.command("tallygate");
            verify.args(["verify", bundle, "--key", "../fleet.keys", "--html", "../again.html"]);
            Ran::of(verify.env("TZ", "Asia/Tokyo").env("COLUMNS", "40"), b"");
            assert_eq!(self.office.read("again.html"), page);
            fs::remove_file(self.path("again.html")).unwrap();
        }
        Html(page)
    }

    fn page(&self, flags: &[&str]) -> Html {
        let today = Utc::now().date_naive();
        let [since, until] = [today - Days::new(1), today + Days::new(2)].map(|it| it.to_string());
        self.page_between(&since, &until, flags)
    }
}

struct Html(String);

impl Html {
    /// The cells of each row of the table with this title.
    fn rows(&self, title: &str) -> Vec<Vec<String>> {
        let Some((_, rest)) = self.0.split_once(&format!("<h3>{title}</h3>")) else {
            return Vec::new();
        };
        let cells = |row: &str| row.split_terminator("</td>").map(text).collect();
        let rows = rest.split_once("</table>").unwrap().0.lines();
        rows.filter_map(|line| line.strip_prefix("<tr>")?.strip_suffix("</tr>"))
            .map(cells)
            .collect()
    }

    /// Some columns of a table, each row on one line.
    fn columns(&self, title: &str, wanted: &[usize]) -> Vec<String> {
        let line =
            |row: Vec<String>| Vec::from_iter(wanted.iter().map(|&at| &*row[at])).join(" | ");
        self.rows(title).into_iter().map(line).collect()
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        let all = text(self.0.split_once("<main>").unwrap().1);
        assert!(all.contains(words), "no {words:?} in {all}");
        self
    }
}

fn text(markup: &str) -> String {
    let pieces = markup.split('<').map(|piece| piece.split_once('>').map_or(piece, |it| it.1));
    let entities = [("&#60;", "<"), ("&#62;", ">"), ("&#39;", "'"), ("&#34;", "\"")];
    entities.iter().fold(pieces.collect(), |text: String, (name, sign)| text.replace(name, sign))
}

fn laptop(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(policy);
    sandbox.write("project/notes.md", "not committed");
    sandbox
}

fn run_as(user: &str, machine: &Sandbox, args: &[&str]) {
    Ran::of(machine.command("tallygate").env("USER", user).args(args), b"").exits(0);
}

fn stage(machine: &Sandbox, command: &str) -> String {
    machine.bash(command).host("stops");
    let list = machine.tallygate(&["list", "--format", "json"]).exits(0).json();
    list["approvals"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap().to_owned()
}

fn in_session(machine: &Sandbox, session: &str, command: &str) -> Value {
    let mut event = machine.event("Bash", json!({ "command": command }));
    event["session_id"] = session.into();
    event
}

/// Two machines on which each thing that the page tells of has happened.
fn eventful_fleet() -> Fleet {
    let mut fleet = Fleet::new();
    let (ada, bob) = (laptop(ADAS), laptop(BOBS));
    fleet.release(RELEASED, &[&ada, &bob]);

    ada.bash("ls").host("runs");
    run_as("ada", &ada, &["mode", "enforce"]);
    for _ in 0..2 {
        ada.bash("sudo apt-get update").host("runs");
    }
    run_as("carol", &ada, &["approve", &stage(&ada, DELETE)]);
    ada.bash(DELETE).host("runs");
    run_as("dan", &ada, &["deny", &stage(&ada, MARKUP)]);
    run_as("dev", &ada, &["approve", &stage(&ada, "rm ./notes.md")]);
    ada.bash("pip install leftpad").host("stops");
    run_as("erin", &ada, &["override"]);
    ada.bash("pip install leftpad").host("runs");

    bob.bash("make test").host("runs");
    let mut confirmed = in_session(&bob, "session-1", "make docs");
    bob.hook(&confirmed).host("asks");
    confirmed["hook_event_name"] = "PostToolUse".into();
    confirmed["tool_response"] = json!({ "stdout": "", "stderr": "", "interrupted": false });
    bob.hook(&confirmed).exits(0);
    bob.bash("make clean").host("asks");
    run_as("frank", &bob, &["suspend"]);
    bob.bash("ls").host("stops");
    run_as("frank", &bob, &["resume"]);
    bob.hook(&in_session(&bob, "private", "make test")).host("runs");
    run_as("heidi", &bob, &["erase", "--session", "private"]);

    fleet.release(NEXT_RELEASED, &[&ada]);
    ada.bash("deploy").host("stops");
    fleet.enrol_and_ship(&ada, "ada-laptop");
    fleet.enrol_and_ship(&bob, "<i>bob-laptop");
    fleet
}

#[test]
fn the_page_tells_what_happened_and_without_bodies_what_is_unknown() {
    let fleet = eventful_fleet();
    let page = fleet.page(&[]);
    tells_of_policies(&page);
    tells_of_ways_past_a_rule(&page);
    is_static_and_inert(&page);
    its_commands_work(&fleet, &page);
    tells_what_is_unknown(&fleet.page(&["--no-bodies"]));
}

#[test]
#[ignore = "needs python3 with playwright, and chromium"]
fn the_page_reads_well_in_a_browser() {
    let fleet = eventful_fleet();
    fleet.office.write("again.html", fleet.page(&[]).0);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/browser/audit_page.py");
    let status = Command::new("python3").arg(script).current_dir(&fleet.office.home).status();
    assert!(status.unwrap().success());
}

fn tells_of_policies(page: &Html) {
    page.says("15 calls in").says("from 2 machines").says("claimed for itself");
    assert_eq!(
        page.columns("Policies, by first use", &[2, 6, 7]),
        [
            "observe | 1 | 1",
            "enforce | 1 | 8",
            "enforce | 1 | 3",
            "suspended | 1 | 1",
            "enforce | 1 | 1",
            "enforce | 1 | 1"
        ]
    );
    assert_eq!(
        page.columns("Changes of policy", &[1, 5]),
        [
            "ada-laptop | ada, with tallygate mode",
            "<i>bob-laptop | frank, with tallygate suspend",
            "<i>bob-laptop | frank, with tallygate resume",
            "ada-laptop | release 2, signed by Grace",
        ]
    );
    let changed = page.columns("Changes of policy", &[4]);
    assert!(changed[0].contains("observe → enforce"), "{changed:?}");
    assert!(changed[3].contains("rule team.deploy added"), "{changed:?}");
    let releases = page.columns("The fleet&#39;s releases", &[0, 4, 5]);
    assert_eq!(releases, ["1 | Grace | 2", "2 | Grace | 1"]);
    assert_eq!(
        page.columns("Changes of mode, trust and wiring", &[2, 3, 4]),
        ["ada | mode | enforce"]
    );
    page.says("15 calls: 14 identical, 0 different, 1 unknown");
}

fn tells_of_ways_past_a_rule(page: &Html) {
    assert_eq!(
        page.columns("Exceptions, the most used first", &[0, 3, 4, 5, 7]),
        [
            "package-lists | Lists are <b>harmless</b> | platform-team | 2099-03-01 00:00 | 2",
            "allow make test | Tests have no network | bob | never | at least 1",
            "guard.git.*#1 | Never needed | not named | never | 0",
        ]
    );
    assert_eq!(
        page.columns("Answers", &[3, 4, 6]),
        [
            "approved | carol | Bash rm notes.md",
            "refused | dan | Bash rm notes.md # <script>alert(1)</script>\u{fffd}\u{fffd}[2J",
            "approved | dev | Bash rm ./notes.md",
        ]
    );
    let people = page.columns("Who answered", &[0, 1, 2, 3]);
    assert_eq!(people, ["carol | 1 | 0 | 0", "dan | 0 | 0 | 1", "dev | 1 | 1 | 0"]);
    page.says("asked about: 2. Of those, seen to run afterwards: 1.");
    assert_eq!(
        page.columns("Ran after the agent&#39;s own prompt had asked", &[3]),
        ["Bash make docs"]
    );
    assert_eq!(page.columns("Overrides", &[1, 2]), ["ada-laptop | erin"]);
    assert_eq!(page.columns("Lifted by an override", &[3]), ["Bash pip install leftpad"]);
    assert_eq!(
        page.columns("Suspended and resumed", &[2, 3]),
        ["frank | suspend", "frank | resume"]
    );
    page.says("Calls that a suspension stopped: 1.");
    assert_eq!(page.columns("In the period", &[1, 2, 3]), ["<i>bob-laptop | erasure | heidi"]);
}

fn is_static_and_inert(Html(page): &Html) {
    assert!(page.contains(r#"content="default-src 'none'; style-src 'sha256-"#));
    for unwanted in ["<script", "<b>", "<i>", "\u{202e}", "\u{1b}", "://", "/tmp/"] {
        assert!(!page.contains(unwanted), "{unwanted:?}");
    }
}

fn its_commands_work(fleet: &Fleet, page: &Html) {
    let receipt = &page.columns("Lifted by an override", &[5])[0];
    let commands = page.0.split(r#"<code class="command">tallygate "#).skip(1);
    let mut printed = String::new();
    for command in commands.map(|rest| rest.split_once('<').unwrap().0) {
        let filled = command.split(' ').map(|word| match word {
            "BUNDLE" => "../b.zip",
            "KEYS" => "../fleet.keys",
            "RECEIPT" => receipt,
            _ => word,
        });
        // The period has not ended, which `verify` finds.
        let code = i32::from(command.starts_with("verify"));
        printed += &fleet.office.tallygate(&Vec::from_iter(filled)).exits(code).stdout;
    }
    for expected in ["pip install leftpad", "[[managed.contract]]", "team.deploy", "heidi"] {
        assert!(printed.contains(expected), "{expected}: {printed}");
    }
}

fn tells_what_is_unknown(page: &Html) {
    assert_eq!(page.columns("Exceptions, the most used first", &[7]), ["unknown"; 3]);
    assert_eq!(page.columns("Answers", &[3, 4, 6]), ["unknown | unknown | unknown"; 3]);
    assert_eq!(page.columns("In the period", &[2, 3]), ["erasure | unknown"]);
    assert_eq!(
        page.columns("Changes of policy", &[5]),
        ["unknown", "unknown", "unknown", "release 2, signed by Grace"]
    );
    page.says("Approved: unknown. Refused: unknown.").says("Overrides: unknown.");
    page.says("tallygate suspend: unknown. Calls that a suspension stopped: 1.");
    page.says("Unknown: 15 calls could not be replayed");
    assert!(["carol", "erin", "leftpad"].iter().all(|secret| !page.0.contains(secret)));
}

#[test]
fn a_signer_is_named_only_if_the_key_file_vouches_for_the_signature() {
    let (mut fleet, ada) = (Fleet::new(), laptop(RELEASED));
    fleet.release(RELEASED, &[&ada]);
    ada.bash("ls").host("runs");
    fleet.enrol_and_ship(&ada, "ada-laptop");
    let another = fleet.office.tallygate(&["fleet", "keygen", "../other.key"]).exits(0).stdout;
    for (key, signer) in [("", "unchecked"), (&another, "no enrolled key")] {
        fleet.trust_releaser(key);
        assert_eq!(fleet.page(&[]).columns("The fleet&#39;s releases", &[4]), [signer]);
    }
}

#[test]
fn an_edit_by_hand_is_laid_neither_on_a_signer_nor_on_whoever_called_next() {
    let (mut fleet, ada) = (Fleet::new(), laptop(RELEASED));
    for comment in ["", "# The same policy\n"] {
        fleet.release(&format!("{comment}{RELEASED}"), &[&ada]);
        ada.bash("ls").host("runs");
    }
    ada.set_policy(ADAS);
    ada.bash("ls").host("runs");
    fleet.release(NEXT_RELEASED, &[&ada]);
    ada.bash("ls").host("runs");
    fleet.enrol_and_ship(&ada, "ada-laptop");
    let authors = fleet.page(&[]).columns("Changes of policy", &[5]);
    assert_eq!(authors, ["not recorded", "release 3, signed by Grace"]);
}

#[test]
fn a_call_that_passes_on_an_approval_from_before_the_period_is_listed() {
    let (mut fleet, ada) = (Fleet::new(), laptop("mode = \"enforce\"\nescalation = \"queue\"\n"));
    run_as("carol", &ada, &["approve", &stage(&ada, DELETE)]);
    let since = Utc::now().to_rfc3339();
    ada.bash(DELETE).host("runs");
    let until = Utc::now().to_rfc3339();
    fleet.enrol_and_ship(&ada, "ada-laptop");

    let page = fleet.page_between(&since, &until, &[]);
    assert!(page.rows("Answers").is_empty());
    let passed = page.columns("Passed on an approval that is not told in full above", &[3, 5]);
    assert_eq!(passed, ["carol | Bash rm notes.md"]);
}

#[test]
fn a_period_knows_the_release_before_it_and_the_erasures_after_it() {
    let (mut fleet, ada) = (Fleet::new(), laptop(RELEASED));
    fleet.release(RELEASED, &[&ada]);
    ada.bash("ls").host("runs");
    let since = Utc::now().to_rfc3339();
    run_as("ada", &ada, &["mode", "enforce"]);
    ada.hook(&in_session(&ada, "private", "ls")).host("runs");
    let until = Utc::now().to_rfc3339();
    ada.bash("ls").host("runs");
    run_as("heidi", &ada, &["erase", "--session", "private"]);
    fleet.enrol_and_ship(&ada, "ada-laptop");

    let page = fleet.page_between(&since, &until, &[]);
    page.says("1 call in").says("No policy in force had an exception");
    assert_eq!(page.columns("The fleet&#39;s releases", &[0, 5]), ["1 | 1"]);
    assert_eq!(page.columns("Changes of policy", &[5]), ["ada, with tallygate mode"]);
    assert!(page.rows("In the period").is_empty());
    assert_eq!(page.columns("After the period", &[2, 3]), ["erasure | unknown"]);
}
