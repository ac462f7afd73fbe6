//! Who wrote a prompt. Claude Code's hook payload does not say, but its transcript does.

use std::path::Path;

use memchr::memmem::Finder;

use super::rows::{Rows, text, text_in};

/// A prompt as the transcript has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedPrompt {
    pub origin: Origin,
    /// What `origin` vouches for. Other text may arrive later in the same turn, under the same id.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    Person,
    /// Whoever started the client in print mode or through its SDK, which may be another agent.
    Program,
    /// A schedule, a notification or anything else whose text the model may have chosen.
    Automatic,
}

/// The prompt called `prompt_id`. `None` if the transcript does not tell who wrote it, as during the
/// prompt's own hook: the row follows a moment later.
pub fn prompt_origin(transcript: &Path, prompt_id: &str) -> Option<RecordedPrompt> {
    let id = Finder::new(prompt_id);
    let mut rows = Rows::open(transcript).ok()?;
    while let Some(line) = rows.next_line().ok()? {
        let Some(row) = id.find(line).and_then(|_| rows.row().ok()) else { continue };
        if row["type"] != "user" || row["promptId"] != prompt_id || row["isSidechain"] == true {
            continue;
        }
        let origin = match text(&row, "turnOrigin") {
            "" => continue,
            "human" => Origin::Person,
            "sdk" => Origin::Program,
            _ => Origin::Automatic,
        };
        return Some(RecordedPrompt { origin, text: text_in(&row["message"]["content"]) });
    }
    None
}
