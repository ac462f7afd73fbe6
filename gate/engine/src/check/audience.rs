//! Who reads what the gate says. A remote caller can run no command on this machine, and is not
//! shown its files. Receipts hold the same words whoever the audience is.

use std::cell::OnceCell;

use serde_json::Value;
use tallygate_core::disk::Workspace;
use tallygate_core::{Call, Finding, Question, Time};

use super::{remedies, unread_call};
use crate::disk::Disk;
use crate::{ActivePolicy, Approval, Error, Gate};

pub(super) const SHADOW_UNDECIDED: &str = "The shadow policy is not being decided";
const PROJECT_IGNORED: &str = "Not all of the project's policy applies";
const OPERATOR_KNOWS: &str = "The service's operator can see why";

pub(crate) enum Audience {
    /// An agent on this machine, and the person at its terminal.
    Local,
    /// Callers of a service. What is kept from them goes to this function, for the operator.
    Remote(fn(&str)),
}

impl Audience {
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Local)
    }

    /// `whole`, or for a remote caller `part`.
    pub(crate) fn either(&self, whole: String, part: impl Into<String>) -> String {
        let Self::Remote(tell_operator) = self else { return whole };
        let part = part.into();
        if part != whole {
            tell_operator(&whole);
        }
        part
    }

    pub(crate) fn error(&self, error: &Error) -> String {
        self.either(error.summary(), error.without_paths())
    }

    /// A warning may quote a file, so a remote caller gets only those that are known not to.
    pub(crate) fn warnings(&self, all: &[String], policy: &ActivePolicy, now: Time) -> Vec<String> {
        if self.is_local() || all.is_empty() {
            return all.to_vec();
        }
        let expiries = policy.expiry_warnings(now);
        let tell = |warning: &String| {
            let part = match warning {
                _ if expiries.contains(warning) => return warning.clone(),
                _ if warning.starts_with(SHADOW_UNDECIDED) => SHADOW_UNDECIDED,
                _ => PROJECT_IGNORED,
            };
            self.either(warning.clone(), format!("{part}. {OPERATOR_KNOWS}"))
        };
        let mut told = Vec::new();
        for warning in all.iter().map(tell) {
            if !told.contains(&warning) {
                told.push(warning);
            }
        }
        told
    }
}

impl Gate {
    /// Words the findings on `call` for the audience.
    pub(super) fn reword(&self, findings: &mut [Finding], call: &Call) {
        if self.audience.is_local() {
            return;
        }
        let places = OwnPlaces::unknown_to(self, &call.cwd, &call.input);
        for finding in findings {
            remedies::keep_away_from_terminal(finding);
            let Finding { reason, remedy, missing, .. } = finding;
            [reason, remedy].into_iter().chain(missing).for_each(|text| places.hide_in(text));
        }
    }

    /// Only a service's log needs it, so the hook does not look.
    pub(super) fn known_tool(&self, policy: &ActivePolicy, call: &Call) -> Option<String> {
        (!self.audience.is_local() && policy.names_tool(&call.tool)).then(|| call.tool.clone())
    }

    pub(crate) fn reworded(&self, mut approval: Approval) -> Approval {
        if !self.audience.is_local() {
            OwnPlaces::unknown_to(self, &approval.folder, &Value::Null)
                .hide_in(&mut approval.reason);
        }
        approval
    }
}

/// The gate's own folders and files, to which a rule may have resolved `~` or a link. Any rule can
/// put a path anywhere in its words, so this is the one thing that is done to finished text.
struct OwnPlaces<'a> {
    gate: &'a Gate,
    cwd: &'a str,
    input: &'a Value,
    /// Each path with what stands for it, the longest first.
    aliases: OnceCell<Vec<(String, &'a str)>>,
}

impl<'a> OwnPlaces<'a> {
    fn unknown_to(gate: &'a Gate, cwd: &'a str, input: &'a Value) -> Self {
        Self { gate, cwd: cwd.trim_end_matches('/'), input, aliases: OnceCell::new() }
    }

    fn hide_in(&self, text: &mut String) {
        // Without its own disk, the gate knows only the paths that the caller has sent.
        if self.gate.reads_projects && text.contains('/') {
            *text = aliased(text, self.aliases.get_or_init(|| self.find_aliases()));
        }
    }

    fn find_aliases(&self) -> Vec<(String, &'a str)> {
        let (home, nothing) = (&self.gate.home, unread_call(""));
        let own = Workspace::ask(&mut Disk::new(&nothing, home), "").unwrap_or_default();
        let in_etc = home.system_policies().filter_map(|it| Some(it.parent()?.to_str()?.into()));
        let mut aliases = vec![
            (own.home, "~"),
            (home.user_home().to_string_lossy().into_owned(), "~"),
            (own.gate_home, "<gate home>"),
            (home.dir().to_string_lossy().into_owned(), "<gate home>"),
            (own.tmpdir, "$TMPDIR"),
        ];
        aliases.extend(own.linked_policy.into_iter().map(|path| (path, "<gate home>/policy.toml")));
        aliases.extend(own.managed_policy.into_iter().chain(in_etc).map(|it| (it, "<managed>")));
        aliases.extend(own.moved_settings.into_iter().map(|path| (path, "<host settings>")));
        let sent = self.input.to_string();
        aliases.retain(|(path, _)| !sent.contains(path) && path != self.cwd);
        aliases.push((self.cwd.to_owned(), self.cwd));
        aliases.retain(|(path, _)| path.len() > 1);
        aliases.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        aliases
    }
}

/// `text`, with the first of `aliases` that fits at the start of each path.
fn aliased(text: &str, aliases: &[(String, &str)]) -> String {
    let in_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let (mut result, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('/') {
        result += &rest[..start];
        rest = &rest[start..];
        let found =
            aliases.iter().filter(|_| !result.ends_with(in_name)).find_map(|(path, alias)| {
                let after = rest.strip_prefix(path)?;
                // A full stop ends the sentence, unless more of a name follows it.
                (!after.trim_start_matches('.').starts_with(in_name)).then_some((*alias, after))
            });
        let (shown, after) = found.unwrap_or_else(|| rest.split_at(1));
        result += shown;
        rest = after;
    }
    result + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_stands_for_whole_names_at_the_start_of_a_path() {
        let aliases = [("/home/é/app".to_owned(), "/home/é/app"), ("/home/é".to_owned(), "~")];
        for (text, expected) in [
            ("/home/é, /home/é/.ssh and /home/é.", "~, ~/.ssh and ~."),
            (r#"unsaved:{"path":"/home/é/apple"}"#, r#"unsaved:{"path":"~/apple"}"#),
            (
                "/home/é/app/a /home/éa /home/é.old /x/home/é",
                "/home/é/app/a /home/éa /home/é.old /x/home/é",
            ),
        ] {
            assert_eq!(aliased(text, &aliases), expected);
        }
    }
}
