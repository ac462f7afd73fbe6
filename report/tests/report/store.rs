//! A store whose every receipt the test chooses.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use serde::Serialize;
use serde_json::{Value, json};
use tallygate_core::record::{CallRecord, OutcomeRecord};
use tallygate_core::{Call, Finding, GateAction, Layer, Mode, Time, Verdict};
use tallygate_policy::{Policy, Source};
use tallygate_receipts::{Draft, Kind, Log};
use tempfile::TempDir;

pub(crate) struct Store {
    pub(crate) folder: TempDir,
    pub(crate) log: Log,
    pub(crate) now: Time,
    pub(crate) session: &'static str,
    pub(crate) person: &'static str,
    policy: String,
}

impl Store {
    pub(crate) fn new() -> Self {
        Self::with(|log| log)
    }

    pub(crate) fn with(configure: fn(Log) -> Log) -> Self {
        let folder = TempDir::new().unwrap();
        let log = configure(Log::at(folder.path().join(".tallygate/receipts")));
        let now = "2026-03-02T09:00:00Z".parse().unwrap();
        let mut store =
            Self { folder, log, now, session: "s1", person: "ada", policy: String::new() };
        store.use_policy("");
        store
    }

    pub(crate) fn use_policy(&mut self, text: &str) {
        let policy = Policy::load(&[Source::new(Layer::User, "policy.toml", text)]).unwrap();
        self.policy = self.log.put_policy(&policy.snapshot()).unwrap();
    }

    pub(crate) fn signing(&self) -> Log {
        self.log.clone().signed_by(self.path(".tallygate/keys/signing.key"))
    }

    pub(crate) fn public_key(&self) -> String {
        self.signing().public_key().unwrap().to_string()
    }

    pub(crate) fn next_day(&mut self) {
        self.now += TimeDelta::days(1);
    }

    pub(crate) fn allow(&mut self, command: &str) {
        self.call(command, &[], GateAction::Passed, |_| ());
    }

    /// A call that `rule` would block, in observe mode.
    pub(crate) fn block(&mut self, command: &str, rule: &str) {
        self.call(command, &[finding(rule, Verdict::Block)], GateAction::Passed, |_| ());
    }

    /// Identical commands share a pseudonym, as on a host without call ids.
    pub(crate) fn call(
        &mut self,
        command: &str,
        findings: &[Finding],
        effect: GateAction,
        adjust: impl FnOnce(&mut CallRecord),
    ) {
        let mut record = CallRecord::default();
        record.call =
            Call::new("Bash", json!({ "command": command }), self.session, "/p", self.now);
        (record.person, record.project) = (self.person.into(), "/srv/shop".into());
        record.decision.findings = findings.to_vec();
        if effect != GateAction::Passed {
            record.enforced = findings.iter().map(|finding| finding.rule.clone()).collect();
        }
        adjust(&mut record);

        let mut draft = self.draft(Kind::Call);
        draft.call = Some(pseudonym(command));
        draft.tool = (record.call.tool == "Bash").then(|| "Bash".into());
        (draft.mode, draft.effect) = (Some(Mode::Observe), Some(effect));
        draft.verdict = Some(record.decision.verdict());
        draft.rules = record.decision.rules().into_iter().map(str::to_owned).collect();
        draft.policy = Some(self.policy.clone());
        self.append(&draft, &record);
    }

    pub(crate) fn outcome(&mut self, command: &str) {
        self.note_outcome(command, false);
    }

    pub(crate) fn note_outcome(&mut self, command: &str, succeeded: bool) {
        let mut record = OutcomeRecord::default();
        record.succeeded = succeeded;
        (record.session, record.tool) = (self.session.into(), "Bash".into());
        let mut draft = self.draft(Kind::Outcome);
        draft.call = Some(pseudonym(command));
        self.append(&draft, &record);
    }

    pub(crate) fn note(&mut self, kind: Kind, body: &Value) {
        self.append(&self.draft(kind), body);
    }

    fn draft(&self, kind: Kind) -> Draft {
        let mut draft = Draft::new(kind, self.now);
        draft.session = Some(pseudonym(self.session));
        draft
    }

    fn append(&mut self, draft: &Draft, body: &impl Serialize) {
        let mut writer = self.log.lock(Instant::now() + Duration::from_secs(30)).unwrap();
        writer.append(draft, Some(&serde_json::to_vec(body).unwrap())).unwrap();
        self.now += TimeDelta::seconds(1);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces text in the first segment's `receipts` or `bodies` file.
    pub(crate) fn tamper(&self, file: &str, from: &str, to: &str) {
        let path = self.log.dir().join(format!("{:020}.{file}.jsonl", 0));
        fs::write(&path, fs::read_to_string(&path).unwrap().replacen(from, to, 1)).unwrap();
    }

    pub(crate) fn copy_to(&self, name: &str) {
        let copied = Command::new("cp").arg("-R").arg(self.log.dir()).arg(self.path(name)).status();
        assert!(copied.unwrap().success());
    }

    /// Runs the report with this store as the user's own.
    pub(crate) fn run(&self, args: &[&str]) -> Output {
        run_in(self.folder.path(), args)
    }

    #[track_caller]
    pub(crate) fn text(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status.code(), Some(0), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--format", "json"]].concat())).unwrap()
    }
}

pub(crate) fn run_in(home: &Path, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tallygate-report"));
    command.args(args).env_clear().env("HOME", home).current_dir(home).output().unwrap()
}

/// Every file below `folder`, sorted.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![path] };
    let mut files: Vec<_> = entries.flat_map(below).collect();
    files.sort();
    files
}

pub(crate) fn finding(rule: &str, verdict: Verdict) -> Finding {
    Finding::new(rule, verdict, Layer::User, format!("{rule} objects"))
}

fn pseudonym(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..32].to_owned()
}

/// The element of the array `list` whose `key` is `name`.
#[track_caller]
pub(crate) fn find<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|element| element[key] == name).unwrap()
}
