//! The folders that a server on stdio may take a relative path to start from.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use reqwest::Url;
use serde_json::Value;
use tallygate_core::{Call, Verdict};
use tallygate_engine::Gate;
use tallygate_engine::internal::Explanation;

use super::message::Message;

/// A call is decided once in each.
const MAX_FOLDERS: usize = 64;

/// What may name a folder. Whether it does is looked up for each call, since folders come and go.
#[derive(Clone, Default)]
pub(super) struct Folders {
    roots: Vec<PathBuf>,
    /// A server keeps to these until it has taken in the new ones.
    former_roots: Vec<PathBuf>,
    arguments: Vec<PathBuf>,
}

impl Folders {
    pub(super) fn among(arguments: &[OsString]) -> Self {
        let words = arguments.iter().filter_map(|argument| argument.to_str());
        let values = words.flat_map(|word| {
            // As in `-r/srv/app`.
            let joined = word.strip_prefix('-').and_then(|option| option.get(1..));
            let joined = joined.filter(|_| !word.starts_with("--"));
            [Some(word), word.split_once('=').map(|(_, value)| value), joined]
        });
        Self { arguments: values.flatten().filter_map(path_in).collect(), ..Self::default() }
    }

    /// Takes in the roots that the client names: in a response, or in a further round of a request.
    pub(super) fn hear(&mut self, message: &Message<'_>) {
        let responses = message.inner("params").value("inputResponses").unwrap_or_default();
        let answered = message.inner("result").value("roots");
        let lists = responses.as_object().into_iter().flatten().map(|(_, it)| &it["roots"]);
        let named = lists.chain(&answered).filter_map(Value::as_array).flatten();
        let roots: Vec<_> = named.filter_map(|root| path_in(root["uri"].as_str()?)).collect();
        if roots != self.roots && roots.iter().any(|root| root.is_dir()) {
            self.former_roots = std::mem::replace(&mut self.roots, roots);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.arguments.is_empty()
    }

    /// `call` in the folder in which it fares worst, unless that is the one that it is in.
    pub(super) fn strictest(&self, gate: &Gate, call: &Call) -> Result<Option<Call>, String> {
        let folders = self.existing(&call.cwd)?;
        if folders.iter().all(|folder| *folder == call.cwd) {
            return Ok(None);
        }
        let foresee = |call: &Call| gate.foresee(call).map_err(|error| error.to_string());
        let own = foresee(call)?;
        let mut readings = Vec::new();
        for folder in folders {
            if folder == call.cwd {
                readings.push((severity(&own), None));
                continue;
            }
            let moved = call.in_server_folder(&folder);
            let there = foresee(&moved)?;
            let differs = there.decision.effects != own.decision.effects;
            readings.push(if differs {
                (severity(&there), Some(moved))
            } else {
                (severity(&own), None)
            });
        }
        // Of equals, this takes the last.
        let strictest = readings.into_iter().rev().max_by_key(|(severity, _)| *severity);
        Ok(strictest.and_then(|(_, moved)| moved))
    }

    /// The likeliest comes first: roots replace a server's arguments, and those its `own` folder.
    fn existing(&self, own: &str) -> Result<Vec<String>, String> {
        let named = self.roots.iter().chain(&self.former_roots).chain(&self.arguments);
        let mut folders = Vec::new();
        for path in named.filter(|path| path.is_dir()) {
            // From a link to a folder, `..` leads elsewhere than from the folder itself.
            let is_plain = !path.components().any(|part| part == Component::ParentDir);
            let written = std::path::absolute(path).ok().filter(|_| is_plain);
            for folder in path.canonicalize().ok().into_iter().chain(written) {
                let folder = PathBuf::from_iter(&folder).to_string_lossy().into_owned();
                if !folders.contains(&folder) {
                    folders.push(folder);
                }
            }
            if folders.len() > MAX_FOLDERS {
                return Err(format!(
                    "the server has over {MAX_FOLDERS} folders that a relative path could start \
                     from, so give an absolute one"
                ));
            }
        }
        if !folders.iter().any(|folder| folder == own) {
            folders.push(own.to_owned());
        }
        Ok(folders)
    }
}

/// What would be enforced counts first, and then what would only be recorded.
fn severity(reading: &Explanation) -> (Option<Verdict>, Option<Verdict>) {
    let findings = reading.decision.findings.iter();
    (reading.enforced().map(|it| it.verdict).max(), findings.map(|it| it.verdict).max())
}

fn path_in(text: &str) -> Option<PathBuf> {
    if text.starts_with("file://") {
        return Url::parse(text).ok()?.to_file_path().ok();
    }
    match Path::new(text).strip_prefix("~") {
        Ok(below) => Some(std::env::home_dir()?.join(below)),
        Err(_) => (!text.is_empty()).then(|| text.into()),
    }
}
