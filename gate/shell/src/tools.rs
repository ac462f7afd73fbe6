//! The hosts' tools, under each host's names for their arguments.

use tallygate_core::Call;
use tallygate_core::effects::{How, Unreadable};

use crate::limits::MAX_LENGTH;
use crate::touch::Touch;
use crate::walk::{Input, Walker};
use crate::{marks, paths};

const PATH_FIELDS: &[&str] =
    &["file_path", "notebook_path", "absolute_path", "filePath", "path", "paths", "dir_path"];

/// Every text under `fields`, whether it stands alone or in a list.
fn texts<'c>(call: &'c Call, fields: &[&str]) -> Vec<&'c str> {
    let values = fields.iter().filter_map(|field| call.input.get(field));
    let items =
        values.flat_map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice));
    items.filter_map(|item| item.as_str()).collect()
}

pub(crate) fn command(walker: &mut Walker, call: &Call) {
    let field = ["command", "cmd"].into_iter().find(|field| call.input.get(field).is_some());
    let words = texts(call, field.as_slice());
    if call.tool.eq_ignore_ascii_case("powershell") {
        return walker.unreadable(Unreadable::POWERSHELL, words.first().unwrap_or(&""));
    }
    if words.is_empty() {
        // `Monitor` can watch a socket in place of a command.
        if field.is_some() || call.tool != "Monitor" {
            walker.unreadable(Unreadable::SYNTAX, "the call holds no command");
        }
        return;
    }
    let bytes: usize = words.iter().map(|word| word.len()).sum();
    if bytes > MAX_LENGTH && words.iter().flat_map(|word| word.chars()).nth(MAX_LENGTH).is_some() {
        return walker.give_up("it has more than 200,000 characters");
    }
    if words.iter().any(|word| marks::has_marks(word) || word.contains('\0')) {
        return walker.unreadable(Unreadable::SYNTAX, "it holds a NUL or a Unicode noncharacter");
    }
    if let Some(folder) = call.text(&["workdir"]).filter(|folder| folder.starts_with('/')) {
        walker.enter(folder);
    }
    walker.whole_line(|walker| match words.as_slice() {
        [line] => drop(walker.code(line, &Input::Inherited)),
        words => walker.start_words(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>()),
    });
}

pub(crate) fn file_read(walker: &mut Walker, call: &Call) {
    let touch = Touch::read(&call.tool);
    if call.tool == "read_many_files" {
        for glob in texts(call, &["paths", "include"]) {
            walker.touch_named(".", glob, &touch);
        }
    } else {
        touch_paths(walker, call, &touch);
    }
}

pub(crate) fn search(walker: &mut Walker, call: &Call) {
    if matches!(call.tool.as_str(), "LS" | "list_directory") {
        return;
    }
    let touch = Touch::read(&call.tool).how(How::Search).recursive(true);
    let mut roots = texts(call, PATH_FIELDS);
    roots.retain(|root| !root.is_empty());
    if roots.is_empty() {
        roots.push(".");
    }
    let globs = if call.tool.eq_ignore_ascii_case("glob") {
        texts(call, &["pattern"])
    } else {
        let lists = texts(call, &["glob", "include", "include_pattern"]);
        let apart = |list| {
            str::split(list, if str::contains(list, '{') { &[' '][..] } else { &[' ', ','] })
        };
        lists.into_iter().flat_map(apart).collect()
    };
    for root in roots {
        let root = from_home(walker, root);
        walker.touch(&root, &touch);
        for glob in globs.iter().filter(|glob| !glob.is_empty() && !glob.starts_with('!')) {
            let glob = from_home(walker, glob);
            walker.touch_named(&root, &glob, &touch);
        }
    }
}

pub(crate) fn file_write(walker: &mut Walker, call: &Call) {
    let tool = call.tool.as_str();
    let patch = call.text(&["command", "input", "patch", "patchText"]);
    if let Some(patch) =
        patch.filter(|text| tool == "apply_patch" || text.contains("*** Begin Patch"))
    {
        return apply_patch(walker, patch);
    }
    let touch = match tool {
        "Delete" => Touch::delete(tool).recursive(true),
        "Edit" | "MultiEdit" | "NotebookEdit" | "edit" | "replace" => {
            Touch::write(tool).how(How::Edit)
        }
        _ => Touch::write(tool),
    };
    touch_paths(walker, call, &touch);
}

fn touch_paths(walker: &mut Walker, call: &Call, touch: &Touch) {
    let named = texts(call, PATH_FIELDS);
    if named.is_empty() {
        walker.unreadable(Unreadable::SYNTAX, "the call names no file");
    }
    for path in named {
        let path = from_home(walker, path);
        walker.touch(&path, touch);
        // Some hosts resolve `..` by name before they open the file.
        if path.contains("..") {
            for absolute in walker.absolute(&path) {
                walker.touch(&paths::tidy(&absolute), touch);
            }
        }
    }
}

/// Hosts trim a tool's path, and expand a leading `~`.
fn from_home(walker: &mut Walker, path: &str) -> String {
    let path = path.trim().replace(marks::is_mark, "\u{fffd}");
    match paths::below(&path, "~") {
        Some(rest) => walker.home() + rest,
        None => path,
    }
}

/// Codex's patch format, which names each file on a line of its own.
pub(crate) fn apply_patch(walker: &mut Walker, patch: &str) {
    const BY: &str = "apply_patch";
    let mut updated = "";
    for line in patch.lines() {
        let header = line.trim().strip_prefix("*** ").and_then(|header| header.split_once(':'));
        let Some((action, path)) = header.map(|(action, path)| (action, path.trim())) else {
            continue;
        };
        match action {
            "Add File" => walker.touch(path, &Touch::write(BY)),
            "Delete File" => walker.touch(path, &Touch::delete(BY)),
            "Update File" => {
                updated = path;
                walker.touch(path, &Touch::write(BY).how(How::Edit));
            }
            "Move to" => {
                walker.touch(path, &Touch::write(BY));
                walker.relocate(updated, path, false);
            }
            _ => {}
        }
    }
}
