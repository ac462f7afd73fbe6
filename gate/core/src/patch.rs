//! The `apply_patch` format, in which one call adds, updates, moves and deletes several files.

/// The line that opens a patch.
pub const BEGIN: &str = "*** Begin Patch";

/// One heading of a patch that names a file, with the lines under it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub action: Action<'a>,
    pub path: &'a str,
    pub lines: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    Add,
    Update,
    /// It follows the update of the file that is moved, and takes over that update's lines.
    MoveFrom(&'a str),
    Delete,
}

/// Headings count wherever they stand, since hosts are lenient about what surrounds them.
pub fn sections(patch: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    let (mut updated, mut is_open) = ("", false);
    for line in patch.lines() {
        let (action, path) = match heading(line) {
            Some(("Add File", path)) => (Action::Add, path),
            Some(("Update File", path)) => {
                updated = path;
                (Action::Update, path)
            }
            Some(("Move to", path)) => (Action::MoveFrom(updated), path),
            Some(("Delete File", path)) => (Action::Delete, path),
            Some((word, _)) => {
                is_open &= word != "End Patch";
                continue;
            }
            None => {
                if let Some(section) = sections.last_mut().filter(|_| is_open) {
                    section.lines.push(line);
                }
                continue;
            }
        };
        sections.push(Section { action, path, lines: Vec::new() });
        is_open = true;
    }
    sections
}

/// The patch without the text of its files. It has the same [`sections`], without their lines.
pub fn outline(patch: &str) -> String {
    let headings = patch.split_inclusive('\n').filter(|line| heading(line).is_some());
    [BEGIN, "\n"].into_iter().chain(headings).collect()
}

fn heading(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim().strip_prefix("*** ")?;
    match rest.split_once(':') {
        Some((word @ ("Add File" | "Update File" | "Move to" | "Delete File"), path)) => {
            Some((word, path.trim()))
        }
        _ => matches!(rest, "End of File" | "End Patch").then_some((rest, "")),
    }
}
