//! The commands of a line as they are written, for text that describes commands and is never run.

use tallygate_core::effects::{Redirect, Run};

use super::{Body, Command, Operand, Part, Word, parse};

/// Each command of `line`, with all its words as `args`. `None` unless the line holds only simple
/// commands whose words have nothing to expand.
pub fn outline(line: &str) -> Option<Vec<Run>> {
    let (list, None) = parse(line) else { return None };
    let pipelines = list.iter().flat_map(|chain| {
        [&chain.first].into_iter().chain(chain.rest.iter().map(|(_, pipeline)| pipeline))
    });
    pipelines.flat_map(|pipeline| &pipeline.commands).map(run).collect()
}

fn run(Command { body, redirects }: &Command) -> Option<Run> {
    let Body::Simple { assignments, words } = body else { return None };
    let mut run = Run::new("", words.iter().map(text).collect::<Option<_>>()?);
    for redirect in redirects {
        let mut listed = Redirect::default();
        listed.op = redirect.operator();
        if let Operand::Word(word) = &redirect.operand {
            listed.target = text(word)?;
        }
        run.redirects.push(listed);
    }
    assignments.is_empty().then_some(run)
}

fn text(word: &Word) -> Option<String> {
    let literal = |part: &Part| match part {
        Part::Bare(text) | Part::Quoted(text) => Some(text.clone()),
        _ => None,
    };
    word.iter().map(literal).collect()
}
