//! A bundle proves what it leaves out, to `verify` and to the script that it carries.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use chrono::Utc;
use serde_json::{Value, json};
use tallygate_datasets::Generator;
use tallygate_tests::{Ran, Sandbox};

const FIRST_RELEASE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/bundle/tallygate-bundle");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../receipts/src/bundle/verify.py");

/// A bundle, unpacked on an auditor's machine.
struct Bundle {
    auditor: Sandbox,
    folder: PathBuf,
}

impl Bundle {
    fn of(maker: &Sandbox, args: &[&str]) -> Self {
        let auditor = Sandbox::new();
        let file = auditor.project.join("bundle.tar");
        maker.tallygate(&[&["bundle", "-o", file.to_str().unwrap()], args].concat()).exits(0);
        Self::brought(auditor, "tar", &["-xf", "bundle.tar"])
    }

    fn of_first_release() -> Self {
        Self::brought(Sandbox::new(), "cp", &["-R", FIRST_RELEASE, "."])
    }

    fn brought(auditor: Sandbox, program: &str, args: &[&str]) -> Self {
        Ran::of(auditor.program(Path::new(program)).args(args), b"").exits(0);
        Self { folder: auditor.project.join("tallygate-bundle"), auditor }
    }

    fn run(&self, program: &str, args: &[&str]) -> Ran {
        self.auditor.run(program, &[args, &["tallygate-bundle"]].concat())
    }

    /// The result, which must not depend on whether the maker's key is given.
    #[track_caller]
    fn verify(&self, code: i32) -> Value {
        let with_key = ["verify", "--key", "tallygate-bundle/key.pub"];
        self.run("tallygate", &with_key).exits(code);
        let result = self.run("tallygate", &["verify", "--format", "json"]).exits(code).json();
        result["stores"][0].clone()
    }

    /// Runs the script with the two hashes that the bundle's README gives.
    fn script(&self) -> Ran {
        self.script_with(&[])
    }

    fn script_with(&self, flags: &[&str]) -> Ran {
        let readme = fs::read_to_string(self.folder.join("README.txt")).unwrap();
        let hashes = readme.split_whitespace().filter(|word| word.len() == 64);
        let mut python = self.auditor.program(Path::new("python3"));
        Ran::of(
            python.arg(SCRIPT).args(flags).args(hashes).args(self.files(".receipts.jsonl")),
            b"",
        )
    }

    fn files(&self, suffix: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = files.filter(|f| f.to_string_lossy().ends_with(suffix)).collect();
        files.sort();
        files
    }

    fn edit_manifest(&self, edit: impl FnOnce(&mut Value)) {
        let file = self.folder.join("bundle.json");
        let mut manifest = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        edit(&mut manifest);
        fs::write(file, manifest.to_string()).unwrap();
    }

    /// Takes out the first body, and gives its `seq`.
    fn take_a_body(&self) -> u64 {
        let file = &self.files(".bodies.jsonl")[0];
        let text = fs::read_to_string(file).unwrap();
        let (first, rest) = text.split_once('\n').unwrap();
        fs::write(file, rest).unwrap();
        serde_json::from_str::<Value>(first).unwrap()["seq"].as_u64().unwrap()
    }

    fn claim_erasure(&self, seq: u64) {
        self.edit_manifest(|manifest| {
            manifest["removed"]["erased"].as_array_mut().unwrap().insert(0, json!([seq, seq]));
        });
    }

    /// A well-formed line that would follow the last receipt, and that erases `seq`.
    fn forged_erasure(&self, seq: u64) -> String {
        let chain = fs::read_to_string(self.files(".receipts.jsonl").last().unwrap()).unwrap();
        let last: Value = serde_json::from_str(chain.lines().last().unwrap()).unwrap();
        let fields = json!({
            "v": 1, "log": last["log"], "seq": last["seq"].as_u64().unwrap() + 1,
            "prev": last["hash"], "at": last["at"], "kind": "erasure", "engine": last["engine"],
            "erased": [[seq, seq]],
        });
        let rest = format!("{}\n", &fields.to_string()[1..]);
        format!(r#"{{"hash":"{}",{rest}"#, blake3::hash(rest.as_bytes()))
    }

    fn append_erasure(&self, seq: u64) {
        let file = self.files(".receipts.jsonl").pop().unwrap();
        fs::write(&file, fs::read_to_string(&file).unwrap() + &self.forged_erasure(seq)).unwrap();
    }
}

/// Two sessions, of which one was erased, and a time between the calls and the erasure.
fn with_an_erasure() -> (Sandbox, String) {
    let maker = Sandbox::new();
    for session in ["kept", "erased", "kept"] {
        let mut event = maker.event("Read", json!({ "file_path": "README.md" }));
        event["session_id"] = session.into();
        maker.hook(&event).exits(0);
    }
    let between = Utc::now().to_rfc3339();
    maker.tallygate(&["erase", "--session", "erased"]).exits(0);
    (maker, between)
}

/// Each honest bundle, with the count that tells why it lacks bodies.
fn honest() -> Vec<(Bundle, &'static str)> {
    let (maker, between) = with_an_erasure();
    let pruned = Sandbox::new();
    Generator::new(60).period(20, Utc::now()).write(&pruned.home.join(".tallygate")).unwrap();
    pruned.set_policy("[receipts]\nkeep_receipts_days = 15\nkeep_bodies_days = 5\n");
    pruned.tallygate(&["prune"]).exits(0);
    vec![
        (Bundle::of(&maker, &[]), "erased"),
        (Bundle::of(&maker, &["--until", &between]), "erased"),
        (Bundle::of(&maker, &["--no-bodies"]), "omitted"),
        (Bundle::of(&pruned, &[]), "expired"),
        (Bundle::of(&pruned, &["--until", "2d"]), "expired"),
    ]
}

/// Ways to explain away the body with this `seq`.
const EXCUSES: [fn(&Bundle, u64); 7] = [
    Bundle::claim_erasure,
    Bundle::append_erasure,
    |bundle, seq| bundle.edit_manifest(|it| it["removed"]["first_body"] = json!(seq + 1)),
    |bundle, seq| {
        let line = bundle.forged_erasure(seq);
        bundle.edit_manifest(|it| it["removal_receipts"].as_array_mut().unwrap().push(line.into()));
    },
    |bundle, seq| {
        bundle.claim_erasure(seq);
        bundle.edit_manifest(|it| {
            let is_old =
                |key: &String| !["signature", "removal_receipts", "head"].contains(&&**key);
            it.as_object_mut().unwrap().retain(|key, _| is_old(key));
        });
    },
    |bundle, _| {
        bundle.files(".bodies.jsonl").iter().for_each(|file| fs::remove_file(file).unwrap());
        bundle.edit_manifest(|it| it["bodies"] = false.into());
    },
    |bundle, _| fs::remove_file(bundle.folder.join("bundle.json")).unwrap(),
];

/// A whole bundle and one of a period for each excuse, each less one body.
fn dishonest() -> Vec<Bundle> {
    let (maker, between) = with_an_erasure();
    let mut bundles = Vec::new();
    for excuse in EXCUSES {
        for args in [&[][..], &["--until", &between]] {
            let bundle = Bundle::of(&maker, args);
            excuse(&bundle, bundle.take_a_body());
            bundles.push(bundle);
        }
    }
    bundles
}

#[test]
fn honest_bundles_prove_their_erasures_and_prunings() {
    for (bundle, reason) in honest() {
        let result = bundle.verify(0);
        assert!(result[reason].as_u64() > Some(0), "{result:#}");
        assert_eq!((&result["claimed"], &result["unsigned_bundle"]), (&json!(0), &json!(false)));
    }
}

#[test]
fn an_unproved_removal_is_a_finding() {
    for bundle in dishonest() {
        bundle.verify(1);
        for program in ["tallygate-report", "tallygate-replay"] {
            bundle.run(program, &[]).exits(1).says("DOES NOT VERIFY");
        }
    }
}

#[test]
fn the_signed_account_of_one_bundle_does_not_serve_another() {
    let (maker, _) = with_an_erasure();
    let (theirs, mine) = (Bundle::of(&maker, &[]), Bundle::of(&with_an_erasure().0, &[]));
    fs::copy(theirs.folder.join("bundle.json"), mine.folder.join("bundle.json")).unwrap();
    mine.verify(1);

    let with_my_key = ["verify", "--key", &format!("{}/key.pub", mine.folder.display())];
    theirs.run("tallygate", &with_my_key).exits(1).says("bundle.json is signed by another key");
}

#[test]
fn a_bundle_of_the_first_release_verifies_and_its_erasure_is_only_claimed() {
    let bundle = Bundle::of_first_release();
    let result = bundle.verify(0);
    assert_eq!([&result["erased"], &result["claimed"]], [1, 1]);
    bundle.run("tallygate", &["verify"]).says("only claimed");
    bundle.run("tallygate-report", &[]).exits(0).says("with 1 erasure only");
    let replayed = bundle.run("tallygate-replay", &["--format", "json"]).exits(0).json();
    assert_eq!([&replayed["identical"], &replayed["erased"]], [1, 1]);

    bundle.take_a_body();
    assert_eq!(bundle.verify(1)["status"], "missing_body");
}

#[test]
fn a_given_key_does_not_vouch_for_an_erasure_that_it_never_signed() {
    let bundle = Bundle::of(&with_an_erasure().0, &[]);
    bundle.append_erasure(bundle.take_a_body());
    fs::remove_file(bundle.folder.join("bundle.json")).unwrap();
    let with_key = ["verify", "--key", "tallygate-bundle/key.pub"];
    bundle.run("tallygate", &with_key).exits(1).says("no checkpoint covers this erasure");
}

#[test]
#[ignore = "needs python3 with blake3 and cryptography"]
fn the_script_in_the_bundle_agrees() {
    honest().iter().for_each(|(bundle, _)| drop(bundle.script().exits(0).says("bodies absent")));
    for bundle in dishonest() {
        let ran = bundle.script().exits(1);
        assert!(!ran.stderr.contains("Traceback"), "{ran:#?}");
    }
    Bundle::of_first_release().script().exits(0).says("only claimed: 1");
}

#[test]
#[ignore = "needs python3 with blake3 and cryptography"]
fn the_script_checks_signatures_and_policies() {
    let (maker, _) = with_an_erasure();
    let (bundle, other) = (Bundle::of(&maker, &[]), Bundle::of(&with_an_erasure().0, &[]));
    let with_key_of = |holder: &Bundle| {
        bundle.script_with(&["--key", holder.folder.join("key.pub").to_str().unwrap()])
    };
    with_key_of(&bundle).exits(0).says("signed to");
    with_key_of(&other).exits(1).says("signed by another key");
    bundle.script_with(&["--key", "README.md"]).exits(2).says("holds no key");
    let [own, others] = [&bundle, &other].map(|it| fs::read_to_string(it.folder.join("key.pub")));
    let (own, others) = (own.unwrap(), others.unwrap());
    for (keys, code, said) in [
        (format!("{others}# {own}"), 1, "signed by another key"),
        (format!("{} {own}", others.trim()), 2, "holds a second key"),
    ] {
        bundle.auditor.write("project/keys", keys);
        bundle.script_with(&["--key", "keys"]).exits(code).says(said);
        bundle.run("tallygate", &["verify", "--key", "keys"]).exits(code).says(said);
    }

    let first_in = |folder| fs::read_dir(bundle.folder.join(folder)).unwrap().next().unwrap();
    let [note, policy] = ["checkpoints", "policies"].map(|it| first_in(it).unwrap().path());
    fs::write(&note, fs::read_to_string(&note).unwrap().replace("Z\n", "z\n")).unwrap();
    bundle.script().exits(1).says("not signed by a key");
    fs::write(&policy, "{}").unwrap();
    bundle.script().exits(1).says("does not match its hash");
    fs::remove_file(policy).unwrap();
    bundle.script().exits(1).says("is missing");
}
