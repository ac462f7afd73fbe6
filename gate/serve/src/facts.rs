//! Facts that a caller supplies in the place of the service's own disk.

use serde_json::Value;
use tallygate_core::disk::{RealPath, Workspace};
use tallygate_core::{Answer, Facts, NoAnswer, Question, RecordedFacts};

/// Where file, git and case facts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum FactSource {
    /// The service's own disk
    Disk,
    /// The request's `facts` alone; what they lack is unknown
    Request,
}

/// A request's `facts`, keyed as in a receipt. A bare name answers for every subject.
#[derive(Default)]
pub(crate) struct Supplied(pub(crate) RecordedFacts);

impl Facts for Supplied {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        let known = |subject| Some(self.0.get(name, subject)).filter(|answer| !is_unknown(answer));
        let answer = known(subject).or_else(|| known("")).unwrap_or_else(|| match name {
            RealPath::NAME => Ok(subject.into()),
            _ => Err(NoAnswer::unknown(name, subject)),
        });
        if name == Workspace::NAME { answer.and_then(completed) } else { answer }
    }

    fn vouched_for(&self) -> Option<&RecordedFacts> {
        Some(&self.0)
    }
}

/// A folder that is left out would read as empty, and every path lies under that.
fn completed(mut workspace: Value) -> Answer<Value> {
    let Some(fields) = workspace.as_object_mut() else { return Ok(workspace) };
    let folder =
        |name: &str| fields.get(name)?.as_str().filter(|path| !path.is_empty()).map(str::to_owned);
    let (Some(_), Some(home)) = (folder("project"), folder("home")) else {
        return Err(NoAnswer::unknown(Workspace::NAME, ""));
    };
    let gate_home =
        folder("gate_home").unwrap_or_else(|| format!("{}/.tallygate", home.trim_end_matches('/')));
    fields.insert("gate_home".into(), gate_home.into());
    Ok(workspace)
}

fn is_unknown(answer: &Answer<Value>) -> bool {
    matches!(answer, Err(NoAnswer::Unknown(_)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_resolve_as_written_and_the_rest_is_unknown_unless_supplied() {
        let supplied = json!({ "real:/link": "/target", "kind": "file", "kind:/app": "folder" });
        let mut facts = Supplied(serde_json::from_value(supplied).unwrap());
        assert_eq!(facts.answer("real", "/link"), Ok(json!("/target")));
        assert_eq!(facts.answer("real", "/other"), Ok(json!("/other")));
        assert_eq!(facts.answer("kind", "/app"), Ok(json!("folder")));
        assert_eq!(facts.answer("kind", "/other"), Ok(json!("file")));
        assert_eq!(facts.answer("files", "/app"), Err(NoAnswer::Unknown("files:/app".into())));
    }
}
