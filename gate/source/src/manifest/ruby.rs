//! A Gemfile or a gemspec. Both are Ruby, of which only the plain declarations are read.

use tallygate_core::evidence::Ecosystem;
use tallygate_core::text::among;

use super::Declared;
use crate::package_in;

const DECLARING: &str = "gem add_dependency add_runtime_dependency add_development_dependency";
/// Options and blocks with which a gem comes from no registry.
const ELSEWHERE: &str = "path git github gitlab bitbucket gist";
const OPENING: &str = "if unless case while until begin def";

pub(super) fn declared(text: &str) -> Vec<Declared> {
    // For each open block, whether its gems come from elsewhere.
    let (mut all, mut blocks) = (Vec::new(), Vec::new());
    for statement in statements(text) {
        // Outside and inside of quotes take turns.
        let pieces: Vec<&str> = statement.split(['"', '\'']).collect();
        let code: Vec<&str> = pieces.iter().step_by(2).flat_map(|piece| words(piece)).collect();
        let is_elsewhere = code.iter().any(|word| among(ELSEWHERE, word));
        if let [call, name, rest @ ..] = &pieces[..]
            && words(call).last().is_some_and(|method| among(DECLARING, method))
        {
            let versions = rest.chunks_exact(2).take_while(|pair| words(pair[0]).next().is_none());
            let pin: String = versions.map(|pair| pair[1]).collect();
            let is_listed = !is_elsewhere && !blocks.contains(&true);
            let package = package_in(Ecosystem::Gem, name).filter(|_| is_listed);
            all.push(Declared::new(name, package, &pin));
        }
        if code.contains(&"do") || code.first().is_some_and(|first| among(OPENING, first)) {
            blocks.push(code.first().is_some_and(|first| among(ELSEWHERE, first)));
        }
        if code.last() == Some(&"end") {
            blocks.pop();
        }
    }
    all
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Without comments, and with each line that breaks off joined to the next.
fn statements(text: &str) -> Vec<String> {
    let (mut code, mut is_comment) = (String::new(), false);
    for line in text.lines() {
        is_comment |= line.starts_with("=begin");
        if !is_comment {
            let comment = line.match_indices('#').find(|(at, _)| !line[*at..].starts_with("#{"));
            let line = comment.map_or(line, |(at, _)| &line[..at]).trim_end();
            let goes_on =
                code.ends_with(' ') && line.is_empty() || line.ends_with([',', '(', '\\']);
            code.extend([line, if goes_on { " " } else { "\n" }]);
        }
        is_comment &= !line.starts_with("=end");
    }
    code.split(['\n', ';']).map(str::to_owned).collect()
}
