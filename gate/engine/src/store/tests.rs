//! Whatever happens to the cache's files, the sessions are those that the log describes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::Utc;
use serde_json::json;
use tallygate_core::record::{CallRecord, Settlement};
use tallygate_core::{Call, GateAction};
use tempfile::TempDir;

use super::{Body, Entry, FileStore, Store, Transaction};
use crate::{Home, Session};

/// Enough for the tree to have branches.
const MANY: usize = 400;

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// As a new process would open it.
    fn store(&self) -> FileStore {
        FileStore::new(&Home::at(self.0.path(), self.0.path()))
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("receipts/sessions")
    }

    fn cache_files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(self.cache()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    fn put_back(&self, files: &[(PathBuf, Vec<u8>)]) {
        files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }

    fn fill(&self, sessions: usize) {
        let store = self.store();
        let mut turn = begin(&store);
        (0..sessions).for_each(|number| append(&mut *turn, &format!("session-{number}"), None));
    }
}

fn begin(store: &FileStore) -> Box<dyn Transaction + '_> {
    store.begin(Instant::now() + Duration::from_secs(60)).unwrap()
}

fn append(turn: &mut dyn Transaction, session: &str, settlement: Option<Settlement>) {
    let entry = entry(turn, session, settlement);
    turn.append(&entry).unwrap();
}

fn entry(
    turn: &mut dyn Transaction,
    session: &str,
    settlement: Option<Settlement>,
) -> Entry<'static> {
    let mut record = CallRecord::default();
    (record.call, record.settlement) =
        (Call::new("Read", json!({}), session, "/", Utc::now()), settlement);
    let mut entry = Entry::new(Body::Call(Box::new(record)), Utc::now(), None);
    (entry.line.session, entry.line.effect) =
        (Some(turn.pseudonym_for(session).unwrap()), Some(GateAction::Passed));
    entry
}

fn calls(session: &Session) -> u64 {
    session.state.answer("session.tools", "", Utc::now()).unwrap()["Read"].as_u64().unwrap_or(0)
}

/// Asked for one by one, since a lost session would otherwise just look new.
fn counts(store: &FileStore, sessions: usize) -> Vec<u64> {
    let mut turn = begin(store);
    (0..sessions)
        .map(|number| calls(&turn.session(&format!("session-{number}")).unwrap()))
        .collect()
}

#[test]
fn no_deleted_damaged_or_outdated_file_changes_a_session() {
    let scratch = Scratch::new();
    (0..2).for_each(|_| scratch.fill(MANY));
    let older = scratch.cache_files();
    scratch.fill(MANY);
    let sound = scratch.cache_files();
    assert!(sound.len() > 16, "the tree has no branches");

    let harms: [&dyn Fn(&Path); 4] = [
        &|file| fs::remove_file(file).unwrap(),
        &|file| fs::write(file, b"").unwrap(),
        &|file| {
            fs::write(file, fs::read(file).unwrap().iter().map(|byte| byte ^ 1).collect::<Vec<_>>())
                .unwrap()
        },
        &|file| fs::write(file, &older.iter().find(|(path, _)| path == file).unwrap().1).unwrap(),
    ];
    for name in ["head", "7.0", "7.1"] {
        for harm in harms {
            scratch.put_back(&sound);
            harm(&scratch.cache().join(name));
            assert_eq!(counts(&scratch.store(), MANY), [3; MANY], "{name}");
        }
    }
}

#[test]
fn a_save_that_is_killed_before_its_head_needs_no_rebuild() {
    let scratch = Scratch::new();
    scratch.fill(MANY);
    let head = fs::read(scratch.cache().join("head")).unwrap();
    scratch.fill(MANY);
    fs::write(scratch.cache().join("head"), head).unwrap();
    let lost_in_a_rebuild = scratch.cache().join("witness");
    fs::write(&lost_in_a_rebuild, b"").unwrap();

    assert_eq!(counts(&scratch.store(), MANY), [2; MANY]);
    assert!(lost_in_a_rebuild.exists());
}

#[test]
fn a_long_lived_store_sees_what_others_write_between_its_turns() {
    let scratch = Scratch::new();
    let service = scratch.store();
    for round in 1..=6 {
        append(&mut *begin(&service), "session-0", None);
        append(&mut *begin(&scratch.store()), "session-0", None);
        if round % 3 == 0 {
            fs::remove_dir_all(scratch.cache()).unwrap();
        }
        assert_eq!(counts(&service, 1), [2 * round]);
    }
}

#[test]
fn threads_that_share_flushes_lose_no_turn() {
    let scratch = Scratch::new();
    let stores = [scratch.store(), scratch.store()];
    std::thread::scope(|scope| {
        for store in stores.iter().cycle().take(16) {
            scope.spawn(|| {
                for round in 0..20 {
                    let mut turn = begin(store);
                    append(&mut *turn, "session-0", None);
                    if round % 4 != 0 {
                        turn.sync().unwrap();
                    }
                }
            });
        }
    });
    assert_eq!(counts(&stores[0], 1), [320]);
    fs::remove_dir_all(scratch.cache()).unwrap();
    assert_eq!(counts(&scratch.store(), 1), [320]);
}

#[test]
fn a_cache_that_is_rebuilt_before_a_flush_counts_the_turns_that_wait_for_it() {
    let scratch = Scratch::new();
    scratch.fill(MANY);
    let store = scratch.store();
    let flushes = [(); 3].map(|()| {
        let mut turn = begin(&store);
        let entry = entry(&mut *turn, "session-0", None);
        turn.append_for_sync(&entry).unwrap();
        turn.sync_later(Instant::now() + Duration::from_secs(60)).unwrap().unwrap()
    });
    fs::remove_dir_all(scratch.cache()).unwrap();
    assert_eq!(counts(&store, MANY)[1..], [1; MANY - 1]);
    assert_eq!(counts(&store, 1), [4]);
    flushes.iter().for_each(|flush| flush.wait().unwrap());
    assert_eq!(counts(&scratch.store(), 1), [4]);
}

#[test]
fn sessions_that_no_longer_fit_in_memory_are_kept_and_approvals_are_found_among_them() {
    let scratch = Scratch::new();
    let (store, sessions) = (scratch.store(), 5000);
    let staged = Settlement::Staged {
        approval: "a".into(),
        approvers: 1,
        digest: "d".into(),
        tier: None,
        expires: Utc::now(),
    };
    append(&mut *begin(&store), "waiting", Some(staged));
    for start in (0..sessions).step_by(100) {
        let mut turn = begin(&store);
        (start..start + 100)
            .for_each(|number| append(&mut *turn, &format!("session-{number}"), None));
    }
    for store in [store, scratch.store()] {
        let waiting = begin(&store).approvals(None).unwrap();
        assert_eq!(waiting.iter().map(|it| &it.session).collect::<Vec<_>>(), ["waiting"]);
        assert_eq!(counts(&store, sessions), vec![1; sessions]);
        assert_eq!(begin(&store).sessions().unwrap().len(), sessions + 1);
    }
}

#[test]
fn a_turn_that_never_ends_makes_others_fail_at_their_deadline() {
    let scratch = Scratch::new();
    let store = scratch.store();
    let _held = begin(&store);
    let refused = std::thread::scope(|scope| {
        scope.spawn(|| store.begin(Instant::now()).err()).join().unwrap()
    });
    assert!(refused.unwrap().to_string().contains("locked"));
}

#[test]
fn a_pseudonym_is_worked_out_while_another_process_holds_the_lock() {
    let scratch = Scratch::new();
    assert_eq!(scratch.store().pseudonym_of("session"), None);
    let writer = scratch.store();
    let mut turn = begin(&writer);
    let written = turn.pseudonym_for("session").unwrap();
    assert_eq!(scratch.store().pseudonym_of("session"), Some(written));
}
