//! A file before and after a call, for every host's write and edit tools.

use std::path::Path;

use tallygate_core::effects::{How, Target};
use tallygate_core::form::{Change, Form};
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
        let after = if let Some(file) = patch::file_at(form, path) {
            let source = file.moved_from.as_deref().map(read).transpose()?;
            // A move brings nothing new into the project, unless it makes the file another kind.
            if let Some(source) = source.filter(|_| file.keeps_its_kind()) {
                return Ok(Self { after: Some(file.apply(&source)), before: source });
            }
            Some(
                file.apply(&file.moved_from.as_deref().map_or_else(|| before.clone(), files::text)),
            )
        } else if !written.is_empty() {
            let is_this = |target: &Target| {
                [&target.path, &target.written].iter().any(|name| Path::new(name) == path)
            };
            written.iter().filter(|(target, _)| is_this(target)).try_fold(
                before.clone(),
                |so_far, (target, text)| match target.how {
                    How::Append => Some(so_far + text.as_ref()?),
                    How::Plain | How::Edit => text.clone(),
                    _ => Some(so_far),
                },
            )
        } else {
            form.change().and_then(|change| changed(&before, change))
        };
        Ok(Self { before, after })
    }
}

fn changed(before: &str, change: Change<'_>) -> Option<String> {
    match change {
        Change::Whole(text) => Some(files::plain(text)),
        Change::Insert { after_line, text } => {
            let text = files::plain(text);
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
    let (old, new) = (files::plain(old), files::plain(new));
    // Hosts refuse an edit whose text occurs several times, unless it is meant for all of them.
    let count = if old.is_empty() { 0 } else { before.matches(&old).count() };
    if count > 0 {
        let fits = count.saturating_mul(new.len()) <= MAX_RESULT_BYTES;
        return fits.then(|| before.replace(&old, &new));
    }
    let mut lines: Vec<&str> = before.lines().collect();
    patch::splice(
        &mut lines,
        0,
        &old.lines().collect::<Vec<_>>(),
        &new.lines().collect::<Vec<_>>(),
    );
    Some(lines.join("\n"))
}
