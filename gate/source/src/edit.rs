//! A file before and after a call, for every host's write and edit tools.

use std::path::Path;

use tallygate_core::effects::{How, Target};
use tallygate_core::form::{Change, Form};
use tallygate_core::text::plain;
use tallygate_core::{Answer, NoAnswer};

use crate::{files, patch};

const MAX_RESULT_BYTES: usize = 64 << 20;

pub(crate) struct Edit {
    pub(crate) before: String,
    /// `None` if the call does not tell, as when `sed` edits the file.
    pub(crate) after: Option<String>,
}

impl Edit {
    pub(crate) fn of(
        form: &Form<'_>,
        written: &[(Target, Option<String>)],
        path: &Path,
    ) -> Answer<Self> {
        let failed =
            |cause: String| NoAnswer::Failed(format!("cannot read {}: {cause}", path.display()));
        let read = |path: &Path| files::read(path).map_err(|error| failed(error.to_string()));
        let before = read(path)?;
        if let Some(file) = patch::file_at(form, path) {
            let source = file.moved_from.as_deref().map(read).transpose()?;
            let after = Some(file.apply(source.as_ref().unwrap_or(&before)));
            // A move brings nothing new into the project, unless it makes the file another kind.
            let before = source.filter(|_| file.keeps_its_kind()).unwrap_or(before);
            return Ok(Self { before, after });
        }
        let after = if written.is_empty() {
            form.change().and_then(|change| changed(&before, change))
        } else {
            let is_this = |target: &Target| target.paths().any(|name| Path::new(name) == path);
            let mut writes = written.iter().filter(|(target, _)| is_this(target));
            writes.try_fold(before.clone(), |so_far, (target, text)| match target.how {
                How::Append => Some(so_far + text.as_ref()?),
                How::Plain | How::Edit => text.clone(),
                _ => Some(so_far),
            })
        };
        Ok(Self { before, after })
    }
}

fn changed(before: &str, change: Change<'_>) -> Option<String> {
    match change {
        Change::Whole(text) => Some(plain(text)),
        Change::Insert { after_line, text } => {
            let text = plain(text);
            let mut lines: Vec<&str> = before.lines().collect();
            lines.insert(after_line.min(lines.len()), &text);
            Some(lines.join("\n"))
        }
        Change::Replace(edits) => {
            edits.into_iter().try_fold(before.to_owned(), |text, edit| replace(&text, edit))
        }
    }
}

fn replace(before: &str, (old, new): (&str, &str)) -> Option<String> {
    let (old, new) = (plain(old), plain(new));
    // Hosts refuse an edit whose text occurs several times, unless it is meant for all of them.
    let count = if old.is_empty() { 0 } else { before.matches(&old).count() };
    if count > 0 {
        let fits = count.saturating_mul(new.len()) <= MAX_RESULT_BYTES;
        return fits.then(|| before.replace(&old, &new));
    }
    let mut lines: Vec<&str> = before.lines().collect();
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    patch::splice(&mut lines, 0, &old, &new);
    Some(lines.join("\n"))
}
