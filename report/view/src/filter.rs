//! Which calls a command is about.

use serde::Serialize;
use tallygate_core::wildcard::like;
use tallygate_core::{Time, Verdict};

/// Time, session, person and project choose the calls that were *observed*. Rule and verdict pick
/// among those, and leave the base of every rate alone.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Filter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Patterns for rule ids. A call must match one of them, if there are any.
    pub rule: Vec<String>,
    pub verdict: Vec<Verdict>,
    pub session: Option<String>,
    pub person: Option<String>,
    pub project: Option<String>,
}

impl Filter {
    pub fn has_time(&self, at: Time) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }

    /// The start of a UUID is enough, as tables show no more of it. Any other id must be given
    /// whole, so that `s1` does not bring in `s10`.
    pub fn has_session(&self, id: &str) -> bool {
        self.session.as_deref().is_none_or(|wanted| {
            let hex =
                wanted.len() >= 8 && wanted.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
            if hex { id.starts_with(wanted) } else { like(wanted, id) }
        })
    }

    pub fn has_person(&self, person: &str) -> bool {
        self.person.as_deref().is_none_or(|wanted| like(wanted, person))
    }

    pub fn has_project(&self, project: &str) -> bool {
        self.project.as_deref().is_none_or(|wanted| {
            let wanted = wanted.trim_end_matches('/');
            let folder = project.rsplit_once('/').map_or(project, |(_, folder)| folder);
            like(wanted, project) || like(wanted, folder)
        })
    }

    pub fn has_rule(&self, rule: &str) -> bool {
        self.rule.is_empty() || self.rule.iter().any(|pattern| like(pattern, rule))
    }

    pub fn has_verdict(&self, verdict: Verdict) -> bool {
        self.verdict.is_empty() || self.verdict.contains(&verdict)
    }

    /// Describes the filters in words, if there are any.
    pub fn describe(&self) -> Option<String> {
        let time = |word, at: Option<Time>| at.map(|at| format!("{word} {:.16}", at.to_string()));
        let named =
            |word, name: &Option<String>| name.as_ref().map(|name| format!("{word} {name}"));
        let parts: Vec<String> = (time("since", self.since).into_iter())
            .chain(time("until", self.until))
            .chain(self.rule.iter().map(|rule| format!("rule {rule}")))
            .chain(self.verdict.iter().map(|verdict| format!("verdict {verdict}")))
            .chain(named("session", &self.session))
            .chain(named("person", &self.person))
            .chain(named("project", &self.project))
            .collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
