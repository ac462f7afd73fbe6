//! The `apply_patch` format, in which one call adds, updates and moves several files.

use std::path::{Path, PathBuf};

use tallygate_core::Call;

use crate::files;
use crate::imports::Language;
use crate::manifest::Manifest;

const BEGIN: &str = "*** Begin Patch";

/// What a patch does to one file that exists afterwards.
pub(crate) struct Patched<'a> {
    pub(crate) path: PathBuf,
    pub(crate) moved_from: Option<PathBuf>,
    is_new: bool,
    lines: Vec<&'a str>,
}

pub(crate) fn files_in(call: &Call) -> Vec<Patched<'_>> {
    let text = call.text(&["command", "patch", "input", "patchText"]).unwrap_or_default();
    let body = text.split_once(BEGIN).map_or("", |(_, body)| body);
    let located = |name: &str| files::joined(Path::new(&call.cwd), name.trim());
    let mut all: Vec<Patched<'_>> = Vec::new();
    let mut open = false;
    for line in body.lines() {
        let header = line
            .trim_start()
            .strip_prefix("*** ")
            .map(|rest| rest.split_once(':').unwrap_or((rest, "")));
        match (header, all.last_mut().filter(|_| open)) {
            (Some((verb @ ("Add File" | "Update File"), name)), _) => {
                let is_new = verb == "Add File";
                all.push(Patched {
                    path: located(name),
                    moved_from: None,
                    is_new,
                    lines: Vec::new(),
                });
                open = true;
            }
            (Some(("Move to", name)), Some(file)) => {
                file.moved_from = Some(std::mem::replace(&mut file.path, located(name)));
            }
            (Some(("Delete File" | "End Patch", _)), _) => open = false,
            (Some(("End of File", _)), _) | (_, None) => {}
            (_, Some(file)) => file.lines.push(line),
        }
    }
    all
}

/// Everything that the call's patch does to the file at `path`.
pub(crate) fn file_at<'a>(call: &'a Call, path: &Path) -> Option<Patched<'a>> {
    let real = files::real(path);
    let parts = files_in(call).into_iter().filter(|file| files::real(&file.path) == real);
    parts.reduce(|mut whole, part| {
        whole.lines.push("@@");
        whole.lines.extend(part.lines);
        whole
    })
}

impl Patched<'_> {
    pub(crate) fn keeps_its_kind(&self) -> bool {
        let kind = |path: &Path| (Manifest::at(path), Language::at(path));
        self.moved_from.as_deref().is_none_or(|from| kind(from) == kind(&self.path))
    }

    /// The file's text once the patch has been applied to `before`.
    pub(crate) fn apply(&self, before: &str) -> String {
        let mut lines: Vec<&str> = if self.is_new { Vec::new() } else { before.lines().collect() };
        let mut cursor = 0;
        for hunk in self.lines.chunk_by(|_, next| !next.starts_with("@@")) {
            let anchor = hunk.first().and_then(|line| line.strip_prefix("@@")).map(str::trim);
            if let Some(anchor) = anchor.filter(|anchor| !anchor.is_empty()) {
                cursor = find(&lines, cursor, &[anchor]).unwrap_or(cursor);
            }
            let side = |other: char| -> Vec<&str> {
                let own = hunk
                    .iter()
                    .skip(anchor.is_some().into())
                    .filter(|line| !line.starts_with(other));
                own.map(|line| line.strip_prefix(['+', '-', ' ']).unwrap_or(line)).collect()
            };
            cursor = splice(&mut lines, cursor, &side('+'), &side('-'));
        }
        files::plain(&lines.join("\n"))
    }
}

/// Puts `new` in the place of `old`, whatever its indentation, and returns where it ends. Hosts
/// match more loosely still, so text whose place is not found is added at the end and still judged.
pub(crate) fn splice<'a>(
    lines: &mut Vec<&'a str>,
    from: usize,
    old: &[&str],
    new: &[&'a str],
) -> usize {
    let found = find(lines, from, old).or_else(|| find(lines, 0, old));
    let place = found.map_or(lines.len()..lines.len(), |start| start..start + old.len());
    let end = place.start + new.len();
    lines.splice(place, new.iter().copied());
    end
}

fn find(lines: &[&str], from: usize, wanted: &[&str]) -> Option<usize> {
    let alike = |window: &[&str]| window.iter().zip(wanted).all(|(a, b)| a.trim() == b.trim());
    let rest = lines.get(from..).filter(|_| !wanted.is_empty())?;
    Some(from + rest.windows(wanted.len()).position(alike)?)
}
