//! Finding transcripts, and giving out their sessions one at a time, oldest first.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tallygate_core::{Call, Time};
use walkdir::WalkDir;

use super::reading::Reading;
use super::rows::{self, Rows};
use super::{PastCall, Session, Skip, Unreadable, claude};
use crate::Host;

/// How far into a file its host must show.
const ROWS_TO_RECOGNISE: usize = 2000;

/// An iterator of [`Session`]s. It holds one session in memory, and 8 bytes for each earlier call.
#[derive(Debug)]
pub struct History {
    user_home: PathBuf,
    /// The files of each session that is still to be read.
    groups: VecDeque<Vec<Transcript>>,
    ready: VecDeque<Session>,
    /// A resumed or forked session starts with a copy of the calls before it.
    seen: HashSet<u64>,
    files: usize,
    bytes_read: u64,
    bytes: u64,
    skipped: BTreeMap<Skip, u64>,
    unreadable: Vec<Unreadable>,
}

#[derive(Debug)]
struct Transcript {
    path: PathBuf,
    host: Host,
    session: String,
    start: Time,
    modified: Time,
    bytes: u64,
}

impl History {
    /// Finds the transcripts among `paths`, which are files or folders, and reads their first rows.
    /// Fails only if one of `paths` itself cannot be read.
    pub fn open(paths: &[PathBuf], user_home: &Path) -> Result<Self, Unreadable> {
        let mut unreadable = Vec::new();
        let mut found = Vec::new();
        for path in candidates(paths, &mut unreadable)? {
            match Transcript::recognise(&path) {
                Ok(transcript) => found.extend(transcript),
                Err(cause) => unreadable.push(Unreadable::new(path, cause)),
            }
        }
        Ok(Self {
            user_home: user_home.to_owned(),
            files: found.len(),
            bytes: found.iter().map(|file| file.bytes).sum(),
            groups: by_session(found),
            ready: VecDeque::new(),
            seen: HashSet::new(),
            bytes_read: 0,
            skipped: BTreeMap::new(),
            unreadable,
        })
    }

    /// How many transcripts were found.
    pub fn files(&self) -> usize {
        self.files
    }

    /// Bytes read so far, and in all.
    pub fn progress(&self) -> (u64, u64) {
        (self.bytes_read, self.bytes)
    }

    /// The rows skipped so far, by reason.
    pub fn skipped(&self) -> &BTreeMap<Skip, u64> {
        &self.skipped
    }

    /// The files that could not be read, or that no known host wrote.
    pub fn unreadable(&self) -> &[Unreadable] {
        &self.unreadable
    }

    fn read(&mut self, files: &[Transcript]) {
        let Some(first) = files.first() else { return };
        let mut reading = Reading::new(first.session.clone(), first.start, &mut self.skipped);
        for file in files {
            if let Err(cause) = reading.read(file.host, &file.path) {
                self.unreadable.push(Unreadable::new(&file.path, cause));
            }
            self.bytes_read += file.bytes;
        }
        for past in reading.into_calls() {
            if past.call.id.is_none() || self.seen.insert(fingerprint(&past.call)) {
                self.file_under_its_session(first.host, past);
            } else {
                *self.skipped.entry(Skip::Repeated).or_default() += 1;
            }
        }
    }

    /// Older versions of Claude Code put several sessions in one file.
    fn file_under_its_session(&mut self, host: Host, mut past: PastCall) {
        let at = self.ready.iter().position(|session| session.id == past.call.session);
        let at = at.unwrap_or_else(|| {
            let home = home_around(&past.call, &self.user_home);
            let id = past.call.session.clone();
            self.ready.push_back(Session { host, id, home, calls: Vec::new() });
            self.ready.len() - 1
        });
        let session = &mut self.ready[at];
        if host == Host::ClaudeCode {
            claude::resolve_paths(&mut past.call, &session.home);
        }
        session.calls.push(past);
    }
}

impl Iterator for History {
    type Item = Session;

    fn next(&mut self) -> Option<Session> {
        while self.ready.is_empty() {
            let files = self.groups.pop_front()?;
            self.read(&files);
        }
        self.ready.pop_front()
    }
}

/// The host that wrote the transcript at `path`, told from its content.
pub fn host_of(path: &Path) -> Option<Host> {
    Some(Transcript::recognise(path).ok()??.host)
}

impl Transcript {
    /// `None` for an empty file.
    fn recognise(path: &Path) -> io::Result<Option<Self>> {
        let mut rows = Rows::open(path)?;
        let metadata = path.metadata()?;
        let modified = metadata.modified()?.into();
        let (mut host, mut session, mut start, mut count) = (None, None, None, 0);
        while count < ROWS_TO_RECOGNISE && rows.next_line()?.is_some() {
            count += 1;
            let Ok(row) = rows.row() else { continue };
            host = host.or_else(|| author_of(&row));
            session = session.or_else(|| session_of(&row));
            start = start.or_else(|| rows::time(row.get("startTime").unwrap_or(&row["timestamp"])));
            if host.is_some() && session.is_some() && start.is_some() {
                break;
            }
        }
        if count == 0 {
            return Ok(None);
        }
        Ok(Some(Self {
            path: path.to_owned(),
            host: host
                .ok_or_else(|| io::Error::other("it is no known host's transcript in UTF-8"))?,
            session: session.unwrap_or_else(|| path.to_string_lossy().into_owned()),
            start: start.unwrap_or(modified),
            modified,
            bytes: metadata.len(),
        }))
    }
}

fn author_of(row: &Value) -> Option<Host> {
    let has = |name| row.get(name).is_some();
    match rows::text(row, "type") {
        "session_meta" | "response_item" | "event_msg" | "turn_context" => Some(Host::Codex),
        "gemini" => Some(Host::Gemini),
        "" if has("projectHash") => Some(Host::Gemini),
        kind if kind.contains('.') && has("data") => Some(Host::Copilot),
        "user" | "assistant" if has("message") => Some(Host::ClaudeCode),
        "summary" | "file-history-snapshot" => Some(Host::ClaudeCode),
        kind if !kind.is_empty() && has("sessionId") => Some(Host::ClaudeCode),
        _ => None,
    }
}

fn session_of(row: &Value) -> Option<String> {
    let places: &[&str] = match rows::text(row, "type") {
        "session_meta" => &["/payload/session_id", "/payload/id"],
        _ => &["/sessionId", "/data/sessionId", "/session_id"],
    };
    places.iter().find_map(|place| row.pointer(place)?.as_str()).map(str::to_owned)
}

/// Each named file, and whatever looks like a transcript in each named folder, once.
pub(super) fn candidates(
    paths: &[PathBuf],
    lost: &mut Vec<Unreadable>,
) -> Result<Vec<PathBuf>, Unreadable> {
    let mut files = Vec::new();
    for path in paths {
        let root = path.canonicalize().map_err(|cause| Unreadable::new(path, cause))?;
        for entry in WalkDir::new(&root).follow_links(true) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) if entry.depth() > 0 && !is_named_as_a_transcript(entry.path()) => {}
                Ok(entry) => files.push(entry.into_path()),
                Err(cause) if cause.depth() == 0 => return Err(Unreadable::new(path, cause)),
                Err(cause) => lost.push(Unreadable::new(cause.path().unwrap_or(path), &cause)),
            }
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

fn is_named_as_a_transcript(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // A packed one cannot be read, but must not go unmentioned.
    name.contains(".jsonl") || (name.starts_with("session-") && name.ends_with(".json"))
}

/// A fork starts when its original does, but was written later.
fn by_session(mut files: Vec<Transcript>) -> VecDeque<Vec<Transcript>> {
    files.sort_by_key(|file| (file.start, file.modified));
    let mut places = BTreeMap::new();
    let mut groups: VecDeque<Vec<Transcript>> = VecDeque::new();
    for file in files {
        let at = *places.entry((file.host, file.session.clone())).or_insert(groups.len());
        match groups.get_mut(at) {
            Some(group) => group.push(file),
            None => groups.push_back(vec![file]),
        }
    }
    groups
}

fn fingerprint(call: &Call) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&call.id, &call.tool, &call.input, call.at).hash(&mut hasher);
    hasher.finish()
}

/// Transcripts do not name the home, and may have been copied from another machine.
fn home_around(call: &Call, own_home: &Path) -> String {
    let folder = call.started_in.as_deref().unwrap_or(&call.cwd);
    let mut names = folder.split('/').skip(1);
    let is_own = Path::new(folder).starts_with(own_home);
    match (names.next(), names.next()) {
        (Some(homes @ ("home" | "Users")), Some(user)) if !is_own => format!("/{homes}/{user}"),
        (Some("root"), _) if !is_own => "/root".to_owned(),
        _ => own_home.to_string_lossy().into_owned(),
    }
}
