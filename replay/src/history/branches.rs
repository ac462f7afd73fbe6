//! Telling a switch of branch from a checkout of files, without the disk.
//!
//! `git checkout WORD` throws changes away only if a file has that name. The live gate looks, but a
//! transcript does not say, so every switch would depend on the work tree.

use tallygate_core::RecordedFacts;
use tallygate_core::effects::{Effects, Run};
use tallygate_core::text::among;
use tallygate_hosts::transcripts::PastCall;
use tallygate_policy::{Policy, decide};

/// Folders and files without an extension that many projects have.
const USUAL_PATHS: &str = "src lib app apps bin cmd pkg internal packages crates scripts config public \
    assets static vendor include examples docs doc test tests spec dist build Makefile Dockerfile \
    Gemfile Rakefile Procfile Justfile Jenkinsfile README LICENSE CHANGELOG CODEOWNERS VERSION";
/// Of those, the ones with which branches' names start too.
const USUAL_PREFIXES: &str = "docs doc test tests build config";

/// The paths that `past` would check out if they existed, and that are taken to be branches instead.
/// `facts` is what is known of the call, and `session` holds all the calls of its session.
pub(super) fn paths_taken_for_branches(
    past: &PastCall,
    session: &[PastCall],
    policy: &Policy,
    facts: &RecordedFacts,
) -> Vec<String> {
    if !past.call.target().contains("checkout") {
        return Vec::new();
    }
    let output = past.output.to_string();
    // Git says so when it has checked files out: `Updated 1 path from the index`.
    if output.contains(" path from ") || output.contains(" paths from ") {
        return Vec::new();
    }
    let is_branch = |word: &str, path: &str| {
        let was_announced = ["Switched to branch", "Already on", "Switched to a new branch"]
            .iter()
            .any(|words| output.contains(&format!("{words} '{word}'")));
        was_announced || (looks_like_a_branch(word) && !is_seen_in(session, path))
    };
    let decision = decide(policy, &past.call, &mut facts.clone());
    let mut paths = Vec::new();
    for effects in decision.effects.values() {
        for word in effects.own_runs().iter().filter_map(sole_operand_of_checkout) {
            let named = effects.discards.iter().filter(|it| it.path.ends_with(&format!("/{word}")));
            let named = named.map(|target| &target.path);
            paths.extend(named.filter(|it| is_branch(word, it) && !is_used(effects, it)).cloned());
        }
    }
    paths
}

fn sole_operand_of_checkout(run: &Run) -> Option<&str> {
    let is_about_files =
        |arg: &String| ["--", "-p", "--patch", "--ours", "--theirs"].contains(&arg.as_str());
    match run.operands().collect::<Vec<_>>()[..] {
        ["checkout", word] if run.program == "git" && !run.args.iter().any(is_about_files) => {
            Some(word)
        }
        _ => None,
    }
}

fn looks_like_a_branch(word: &str) -> bool {
    let is_usual_path = match word.split_once('/') {
        Some((top, _)) => among(USUAL_PATHS, top) && !among(USUAL_PREFIXES, top),
        None => among(USUAL_PATHS, word),
    };
    // The end of `v1.2.3` or `release/2.x` is no extension.
    let has_extension = word.rsplit_once('.').is_some_and(|(stem, end)| {
        let is_version = end.starts_with(|c: char| c.is_ascii_digit()) || end == "x";
        !(is_version && stem.ends_with(|c: char| c.is_ascii_digit()))
    });
    let is_spelt_as_path = word.starts_with(['.', '/', '~', ':'])
        || word.ends_with('/')
        || word.contains(['*', '?', '[', '$']);
    !is_usual_path && !has_extension && !is_spelt_as_path
}

/// Whether some call of the session works in `path`, or names it in full.
fn is_seen_in(session: &[PastCall], path: &str) -> bool {
    session.iter().any(|past| {
        let text = format!("{}/ {}", past.call.cwd, past.call.input);
        text.match_indices(path).any(|(at, _)| text[at + path.len()..].starts_with(['/', '"', ' ']))
    })
}

/// Whether the call does something else with `path`, for which it matters what is there.
fn is_used(effects: &Effects, path: &str) -> bool {
    let others = [&effects.reads, &effects.writes, &effects.deletes, &effects.scripts];
    let discards = effects.discards.iter().filter(|target| target.by != "git checkout");
    let mut targets = others.into_iter().flatten().chain(discards);
    targets.any(|target| std::path::Path::new(&target.path).starts_with(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_commits_are_told_from_names_of_files() {
        for word in ["main", "feature/x", "docs/typos", "v1.2.3", "release/2.x", "HEAD~1", "-"] {
            assert!(looks_like_a_branch(word), "{word}");
        }
        for word in [".", "..", "src", "src/net", "a.rs", "go.mod", "web/", ".env", "Makefile"] {
            assert!(!looks_like_a_branch(word), "{word}");
        }
    }
}
