//! The demo's week: five days of a small team's agent work on one project.
//!
//! The script is `week/week.txt`, which explains its own notation.

use chrono::{NaiveTime, TimeDelta, Weekday};
use fastrand::Rng;
use serde_json::Value;

use crate::line::{first_word, input_of, lines_of, session_id};

const SCRIPT: &str = include_str!("../week/week.txt");
const FILES: &str = include_str!("../week/files.txt");

/// The team's policy when the week starts.
pub const POLICY: &str = include_str!("../week/policy.toml");
/// What the project's `.gitignore` holds.
pub const IGNORED: &str = ".env\n.venv/\nnode_modules/\ndist/\n__pycache__/\ndata/\ncoverage/\n";

/// The files of the project's first commit.
pub fn files() -> impl Iterator<Item = &'static str> {
    lines_of(FILES).flat_map(|(_, line)| line.split_whitespace())
}

/// Something that happens in the week.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scene {
    /// From Monday's midnight.
    pub start: TimeDelta,
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Happening {
    Session(ScriptedSession),
    /// Everybody's policy starts to enforce the rules that match this pattern.
    Enforce(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScriptedSession {
    pub id: String,
    pub person: &'static str,
    pub host: &'static str,
    pub steps: Vec<Step>,
}

/// A call, and what becomes of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    pub tool: &'static str,
    argument: &'static str,
    /// Since the step before.
    pub pause: TimeDelta,
    pub fails: bool,
    /// Whether the person says no, if they are asked.
    pub refused: bool,
    /// What it does to the work tree if it runs.
    pub changes: Vec<Change>,
}

impl Step {
    /// Its input, with the project at the absolute path `project`.
    pub fn input(&self, project: &str) -> Value {
        input_of(self.tool, self.argument, project).unwrap_or_default()
    }
}

/// Stands in for running a call. Paths are relative to the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    Write(&'static str),
    Remove(&'static str),
    Branch(&'static str),
    Commit,
    Stash,
    /// Tracked files go back to the last commit.
    Reset,
}

/// The week, in order. The error names the line of the script that cannot be read.
pub fn scenes() -> Result<Vec<Scene>, String> {
    let mut rng = Rng::with_seed(1);
    let mut scenes = Vec::new();
    for (number, line) in lines_of(SCRIPT) {
        read(line, &mut scenes, &mut rng).ok_or_else(|| format!("week.txt:{number}: {line}"))?;
    }
    Ok(scenes)
}

fn read(line: &'static str, scenes: &mut Vec<Scene>, rng: &mut Rng) -> Option<()> {
    let (mark, rest) = first_word(line);
    if mark == "==" {
        scenes.push(scene(rest, rng)?);
        return Some(());
    }
    let Happening::Session(session) = &mut scenes.last_mut()?.what else { return None };
    match mark {
        ">" => session.steps.last_mut()?.changes.push(change(rest)?),
        "!" => session.steps.push(Step { fails: true, ..step(rest, rng)? }),
        "?" => session.steps.push(Step { refused: true, ..step(rest, rng)? }),
        _ => session.steps.push(step(line, rng)?),
    }
    Some(())
}

fn scene(heading: &'static str, rng: &mut Rng) -> Option<Scene> {
    let words: Vec<&str> = heading.split_whitespace().collect();
    let [day, time, who, detail, ..] = words[..] else { return None };
    let day = TimeDelta::days(day.parse::<Weekday>().ok()?.num_days_from_monday().into());
    let time = NaiveTime::parse_from_str(time, "%H:%M").ok()? - NaiveTime::MIN;
    let what = match who {
        "enforce" => Happening::Enforce(detail),
        person => Happening::Session(ScriptedSession {
            id: session_id(rng),
            person,
            host: detail,
            steps: Vec::new(),
        }),
    };
    Some(Scene { start: day + time, what })
}

fn step(line: &'static str, rng: &mut Rng) -> Option<Step> {
    let (tool, argument) = first_word(line);
    input_of(tool, argument, "")?;
    let writes = matches!(tool, "Edit" | "Write" | "apply_patch" | "replace" | "write_file");
    Some(Step {
        tool,
        argument,
        pause: TimeDelta::milliseconds(rng.i64(2_000..40_000)),
        fails: false,
        refused: false,
        changes: writes.then_some(Change::Write(argument)).into_iter().collect(),
    })
}

fn change(line: &'static str) -> Option<Change> {
    Some(match first_word(line) {
        ("write", path) => Change::Write(path),
        ("remove", path) => Change::Remove(path),
        ("branch", name) => Change::Branch(name),
        ("commit", "") => Change::Commit,
        ("stash", "") => Change::Stash,
        ("reset", "") => Change::Reset,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use super::*;

    fn steps() -> impl Iterator<Item = Step> {
        scenes().unwrap().into_iter().flat_map(|scene| match scene.what {
            Happening::Session(session) => session.steps,
            Happening::Enforce(_) => Vec::new(),
        })
    }

    #[test]
    fn the_script_is_in_order_of_time() {
        assert!(scenes().unwrap().is_sorted_by_key(|scene| scene.start));
    }

    #[test]
    fn no_change_reaches_outside_the_project() {
        for change in steps().flat_map(|step| step.changes) {
            if let Change::Write(path) | Change::Remove(path) = change {
                let plain = |part| matches!(part, Component::Normal(_));
                assert!(!path.is_empty() && Path::new(path).components().all(plain), "{path}");
            }
        }
    }
}
