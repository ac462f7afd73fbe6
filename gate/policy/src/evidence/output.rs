//! What a tool printed, read for signs of whether a lookup worked.

use serde_json::Value;
use tallygate_core::text::among;

/// Only this much is read, so that a long output costs no more than a short one.
const MAX_BYTES: usize = 256 << 10;
/// A failure is told at once. Further on, these phrases are a page's subject.
const OPENING_BYTES: usize = 400;
const FAILURES: &str = "404 not found|404: not found|404 - not found|404 page|http 404|error 404|error: 404|e404|\
    status code 404|status 404|\"not found\"|\"not_found\"|page not found|could not be found|403 forbidden|\
    401 unauthorized|too many requests|internal server error|bad gateway|service unavailable|\
    could not resolve|unable to resolve|enotfound|eai_again|econnrefused|etimedout|connection refused|\
    failed to connect|failed to fetch|fetch failed|request failed|error fetching|command not found|\
    no such file|redirect detected|moved permanently|no libraries found|library not found|\
    documentation not found|no documentation|no files found|no matches found|does not exist|\
    no match found for the package|client challenge|necessary to enable javascript";
/// How package managers and readers begin a complaint.
const COMPLAINTS: &str = "npm err|npm warn 404|err_pnpm|error|fatal|usage error|warning: package(s) not found|\
    curl: (|wget: |gh: |jq: error|go: module|go: malformed|go: list|not found|404";
/// How the lines begin that hosts and package managers put around the output.
const FRAMES: &str = "process group pgid:|<shellid:|shell cwd was reset|[notice]|npm notice";
/// Fields of a response that describe it, and are not what the tool printed.
const ABOUT: &str = "type mode url codeText returnDisplay resultType result_type filePath exitMeaning \
    returnCodeInterpretation mimeType";

/// In small letters, and without the frames that hosts put around it.
pub(super) struct Output(String);

impl Output {
    /// `None` if the response says that the call failed or has not finished.
    pub(super) fn of(response: &Value) -> Option<Self> {
        let number = |names: &str| names.split(' ').find_map(|name| response[name].as_i64());
        let is_set = |names: &str| {
            names.split(' ').any(|name| !matches!(response[name], Value::Null | Value::Bool(false)))
        };
        let failed = number("code status statusCode")
            .is_some_and(|code| code != 0 && !(200..300).contains(&code))
            || number("exit_code exitCode").is_some_and(|code| code != 0)
            || is_set("interrupted backgroundTaskId isError is_error error");
        let mut text = String::new();
        gather(response, &mut text);
        let is_frame = |line: &str| {
            line.ends_with("untrusted_context>")
                || FRAMES.split('|').any(|start| line.starts_with(start))
        };
        let lines = text
            .lines()
            .map(|line| line.trim().trim_start_matches("output: "))
            .filter(|line| !is_frame(line) && !matches!(*line, "" | "(empty)"));
        (!failed).then(|| Self(lines.collect::<Vec<_>>().join("\n")))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether its opening, its title or its last HTTP status tells of a failure.
    pub(super) fn opens_with_failure(&self) -> bool {
        let opening = &self.0[..self.0.floor_char_boundary(OPENING_BYTES)];
        let (_, from_title) = self.0.split_once("<title").unwrap_or_default();
        let title = from_title.split("</title").next().unwrap_or_default();
        let status =
            self.0.lines().rev().find_map(|line| line.strip_prefix("http/")?.split(' ').nth(1));
        FAILURES.split('|').any(|phrase| opening.contains(phrase))
            || opening.lines().next().is_some_and(is_complaint)
            || title.contains("404")
            || title.contains("not found")
            || status.is_some_and(|code| !code.starts_with('2'))
    }

    /// Whether any line is a program's complaint: all there is to go by when no exit status tells.
    pub(super) fn complains(&self) -> bool {
        let endings = ["not found", "no such file or directory", "permission denied"];
        let ends_badly = |line: &str| endings.iter().any(|ending| line.ends_with(ending));
        self.0.lines().any(|line| is_complaint(line) || ends_badly(line))
    }

    pub(super) fn has_version(&self) -> bool {
        has_version(&self.0)
    }

    /// Whether a search lists exactly this name at the start of a line or of a table's row, or as a
    /// name in JSON.
    pub(super) fn lists(&self, name: &str) -> bool {
        let folded = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        let name = folded(name);
        let begins = |line: &str| {
            let mut words = line.split([' ', '\t', '|', '"', ':', ',']).filter(|it| !it.is_empty());
            match words.next() {
                Some(first) if folded(first) == name => true,
                // `gem dependency` writes the version on to the name.
                Some("gem") => words
                    .next()
                    .and_then(|it| it.rsplit_once('-'))
                    .is_some_and(|(listed, _)| folded(listed) == name),
                Some("id" | "name") => words.next().is_some_and(|listed| folded(listed) == name),
                _ => false,
            }
        };
        self.0.lines().any(begins)
    }

    /// Whether it holds a library's id, `/owner/name`, whose owner or name has this key.
    pub(super) fn mentions(&self, key: &str) -> bool {
        let ids = self.0.split([' ', '\n', '"', '`', ',']).filter(|word| word.starts_with('/'));
        ids.flat_map(|id| id.split('/').skip(1)).any(|part| super::family::key_of(part) == key)
    }
}

pub(super) fn has_version(text: &str) -> bool {
    text.as_bytes().windows(3).any(|bytes| matches!(bytes, [b'0'..=b'9', b'.', b'0'..=b'9']))
}

/// `error: …` is one, and `error-stack = "0.5"` or `errors.js` is not.
fn is_complaint(line: &str) -> bool {
    let ends_there = |start: &str, rest: &str| {
        start != "error" || rest.is_empty() || rest.starts_with([':', ' ', '['])
    };
    COMPLAINTS
        .split('|')
        .any(|start| line.strip_prefix(start).is_some_and(|rest| ends_there(start, rest)))
}

fn gather(value: &Value, text: &mut String) {
    match value {
        Value::String(part) => {
            let room = MAX_BYTES.saturating_sub(text.len());
            text.push_str(&part[..part.floor_char_boundary(room)].to_ascii_lowercase());
            text.push('\n');
        }
        Value::Array(items) => items.iter().for_each(|item| gather(item, text)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !among(ABOUT, name))
            .for_each(|(_, field)| gather(field, text)),
        _ => {}
    }
}
