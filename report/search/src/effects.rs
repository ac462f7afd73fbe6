//! The filters that go by what a call would do. Few bodies hold the text that is asked for, so only
//! those are parsed.

use memchr::memmem::Finder;
use tallygate_core::wildcard::like;
use tallygate_core::{Effects, hosts};
use tallygate_view::body::{self, CallBody};

use crate::paths::PathPattern;

pub(crate) struct EffectFilter {
    programs: Vec<String>,
    paths: Vec<PathPattern>,
    hosts: Vec<String>,
    program_clues: Vec<Finder<'static>>,
    path_clues: Vec<Finder<'static>>,
    contacts: Finder<'static>,
}

impl EffectFilter {
    pub(crate) fn new(programs: &[String], paths: &[PathPattern], hosts: &[String]) -> Self {
        let program_clue = |pattern: &String| match pattern.contains(['*', '/']) {
            true => clue(pattern.split('*').max_by_key(|piece| piece.len()).unwrap_or_default()),
            false => finder(&format!(r#""program":{}"#, serde_json::json!(pattern))),
        };
        let takes_more_than_it_names = [r#""recursive":true"#, r#""pattern":true"#].map(finder);
        Self {
            programs: programs.to_vec(),
            paths: paths.to_vec(),
            hosts: hosts.iter().map(|host| hosts::normal(host)).collect(),
            program_clues: programs.iter().map(program_clue).collect(),
            path_clues: paths
                .iter()
                .map(|it| clue(&it.clue))
                .chain(takes_more_than_it_names)
                .collect(),
            contacts: finder(r#""contacts":["#),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.programs.is_empty() && self.paths.is_empty() && self.hosts.is_empty()
    }

    pub(crate) fn takes(&self, body: &[u8]) -> bool {
        let text = body::from_effects_on(body);
        let holds = |clues: &[Finder<'_>]| clues.iter().any(|clue| clue.find(text).is_some());
        let effects = std::cell::LazyCell::new(|| body::effects_at(text));
        let any = |test: fn(&Self, &Effects) -> bool| effects.values().any(|it| test(self, it));
        (self.programs.is_empty() || holds(&self.program_clues) && any(Self::runs_program))
            && (self.paths.is_empty() || holds(&self.path_clues) && any(Self::touches_path))
            && (self.hosts.is_empty()
                || self.came_from_host(body)
                || self.contacts.find(text).is_some() && any(Self::contacts_host))
    }

    fn runs_program(&self, effects: &Effects) -> bool {
        let mut names = effects.runs.iter().flat_map(|run| [&run.program, &run.written]);
        names.any(|name| !name.is_empty() && self.programs.iter().any(|it| like(it, name)))
    }

    fn touches_path(&self, effects: &Effects) -> bool {
        effects.targets().any(|(_, target)| self.paths.iter().any(|it| it.is_touched_by(target)))
    }

    fn contacts_host(&self, effects: &Effects) -> bool {
        effects.contacts.iter().any(|contact| self.has_host(&contact.host))
    }

    fn came_from_host(&self, body: &[u8]) -> bool {
        // The hook writes the host first.
        let plain = body::platform_bytes(body).and_then(|platform| {
            let host = platform.strip_prefix(br#","platform":{"host":""#)?;
            let end = memchr::memchr2(b'"', b'\\', host).filter(|&end| host[end] == b'"')?;
            str::from_utf8(&host[..end]).ok()
        });
        if let Some(host) = plain {
            return self.has_host(host);
        }
        let names_host = memchr::memmem::find(body, br#""host":"#).is_some();
        let body = body::parse::<CallBody<'_>>(names_host.then_some(body));
        body.is_some_and(|body| {
            body.call
                .platform
                .get("host")
                .and_then(|it| it.as_str())
                .is_some_and(|it| self.has_host(it))
        })
    }

    fn has_host(&self, host: &str) -> bool {
        let host = hosts::normal(host);
        self.hosts.iter().any(|pattern| like(pattern, &host))
    }
}

fn finder(text: &str) -> Finder<'static> {
    Finder::new(text).into_owned()
}

/// Finds `text` as a JSON string spells it.
fn clue(text: &str) -> Finder<'static> {
    let spelled = serde_json::json!(text).to_string();
    finder(&spelled[1..spelled.len() - 1])
}
