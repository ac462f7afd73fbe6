//! Reading a command on a disk that an input describes.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tallygate_core::form::{Form, Role, RouteKey};
use tallygate_core::scripts::{CommittedText, FileText, GitAliases};
use tallygate_core::wildcard::like;
use tallygate_core::{Answer, Call, Effects, Facts, NoAnswer, Question, Recorder, Time};
use tallygate_shell::effects_of;

use crate::{files_in, from_windows};

const PROJECT: &str = "/h/p";

/// Files by their paths in the project. `HEAD:PATH` is what the commit holds of one, where `=` stands
/// for the text on the disk, and `alias:NAME` is one of git's aliases.
struct Disk<'a>(BTreeMap<&'a str, String>);

pub fn call_of(command: &str) -> Call {
    Call::new("Bash", json!({ "command": command }), "s", PROJECT, Time::default())
}

pub fn form_of(call: &Call) -> Form<'_> {
    Form::new(call, "command", vec![RouteKey::built_in(Role::Command, "command")])
}

/// The input is a command and then its files. Only a command that starts with one of `programs` is read.
pub fn check(programs: &[&str], input: &str) {
    let (command, files) = files_in(input);
    if !programs.iter().any(|program| command.starts_with(program)) {
        return;
    }
    let call = call_of(command);
    let read = |facts: &mut dyn Facts| effects_of(&form_of(&call), &[], facts);
    let saved = |save: fn(&str) -> String| {
        let text =
            |name: &str, text: &str| if is_for_shell(name) { text.into() } else { save(text) };
        Disk(files.iter().map(|(name, own)| (*name, text(name, own))).collect())
    };

    let mut disk = saved(str::to_owned);
    let mut recorder = Recorder::new(&mut disk);
    let effects = read(&mut recorder);
    let mut recorded = recorder.finish();
    assert_eq!(read(&mut recorded), effects, "replay reads it otherwise");
    for (name, _) in &files {
        let text = recorded.answer(FileText::NAME, &format!("{PROJECT}/{name}"));
        assert!(text.is_err(), "the text of {name} is recorded");
    }
    assert_eq!(serde_json::from_value::<Effects>(json!(effects)).ok().as_ref(), Some(&effects));
    if !input.contains(['\r', '\0']) && effects.scripts.iter().all(|it| is_for_shell(&it.path)) {
        assert_eq!(read(&mut saved(from_windows)), effects, "CRLF reads otherwise");
    }
}

/// A shell does read a script otherwise if that has CRLF.
fn is_for_shell(name: &str) -> bool {
    let endings =
        ["akefile", "justfile", ".mk", ".just", ".json", ".jsonc", ".yaml", ".py", ".js", ".sql"];
    !endings.iter().any(|ending| name.ends_with(ending))
}

impl Disk<'_> {
    fn paths(&self) -> impl Iterator<Item = String> {
        self.0.keys().filter(|name| !name.contains(':')).map(|name| format!("{PROJECT}/{name}"))
    }
}

impl Facts for Disk<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        let path = subject.strip_prefix(PROJECT).and_then(|it| it.strip_prefix('/')).unwrap_or("/");
        let text = self.0.get(path);
        Ok(match name {
            "workspace" => json!({ "project": PROJECT, "home": "/h", "temp": ["/tmp"] }),
            "real" => json!(subject),
            "kind" if text.is_some() => json!("file"),
            "kind" if self.paths().any(|path| path.starts_with(subject)) => json!("folder"),
            "kind" => json!("absent"),
            "glob" => self.paths().filter(|path| like(subject, path)).collect(),
            FileText::NAME => {
                json!(text.map(|text| FileText { text: text.clone(), ..FileText::default() }))
            }
            CommittedText::NAME => {
                let old = self.0.get(&*format!("HEAD:{path}"));
                json!(if old.is_some_and(|old| old.trim_end().ends_with('=')) { text } else { old })
            }
            GitAliases::NAME => {
                let aliases = self
                    .0
                    .iter()
                    .filter_map(|(name, text)| Some((name.strip_prefix("alias:")?, text)));
                json!(BTreeMap::from_iter(aliases))
            }
            _ => return Err(NoAnswer::unknown(name, subject)),
        })
    }
}
