//! From the normal form of a call to its effects.

mod equivalents;
mod handed;

use tallygate_core::effects::{How, Unreadable};
use tallygate_core::form::{Form, Role, with_listed};
use tallygate_core::patch::{self, Action};

use crate::limits::MAX_LENGTH;
use crate::touch::Touch;
use crate::walk::{Input, Walker};
use crate::{keys, marks, paths};

const FILE_ROLES: [Role; 8] = {
    use Role::{Appends, Copies, Creates, Deletes, Edits, Patch, Reads, Writes};
    [Reads, Copies, Writes, Edits, Appends, Creates, Deletes, Patch]
};

pub(crate) fn read(walker: &mut Walker, form: &Form<'_>) {
    for name in form.unreadable_arguments() {
        walker.unreadable(Unreadable::SYNTAX, &format!("`{name}` is not what its route says"));
    }
    enter_folder(walker, form);
    touch_files(walker, form);
    search(walker, form);
    run_commands(walker, form);
    equivalents::read(walker, form);
    handed::read(walker, form);
    walker.contact_by_tool(form);
}

pub(crate) fn enter_folder(walker: &mut Walker, form: &Form<'_>) {
    // A server stays where the host started it, wherever the agent's shell has gone since.
    let is_with_host = form.has(Role::Guessed) && !form.call.is_in_server_folder;
    if let Some(start) = form.call.started_in.as_deref().filter(|_| is_with_host) {
        let start = local_path(walker, form, start);
        walker.enter(&start);
    }
    let folders = form.texts(Role::Folder).filter(|folder| !folder.trim().is_empty());
    let folders: Vec<String> = folders.map(|folder| local_path(walker, form, folder)).collect();
    let Some(folder) = folders.first() else { return };
    if folders.iter().any(|other| other != folder) && !form.has(Role::Guessed) {
        walker.unreadable(Unreadable::SYNTAX, "the call names two folders to start in");
    }
    walker.enter(folder);
}

pub(crate) fn run_commands(walker: &mut Walker, form: &Form<'_>) {
    let earlier = walker.effects.unreadable.len();
    run_as_shell(walker, form);
    if form.has(Role::MayBeNoShell) {
        let is_no_shell =
            |part: &mut Unreadable| matches!(&*part.kind, Unreadable::SYNTAX | Unreadable::PROGRAM);
        walker.effects.unreadable.extract_if(earlier.., is_no_shell).for_each(drop);
    }
}

fn run_as_shell(walker: &mut Walker, form: &Form<'_>) {
    let typed = match form.keystrokes().map(keys::typed_text) {
        Some(None) if form.has(Role::MayBeNoShell) => None,
        Some(None) => {
            return walker.unreadable(Unreadable::CODE, "cursor or control keys edit the line");
        }
        typed => typed.flatten(),
    };
    let commands: Vec<Vec<&str>> =
        typed.as_deref().map_or_else(|| form.commands().collect(), |line| vec![vec![line]]);
    let first_word = commands.iter().flatten().next();
    if form.has(Role::Powershell) {
        return walker.unreadable(Unreadable::POWERSHELL, first_word.unwrap_or(&""));
    }
    let may_lack_one = form.family != "command"
        || (commands.is_empty() && (form.has(Role::Watches) || form.has(Role::Runs)));
    if first_word.is_none() && !may_lack_one {
        walker.unreadable(Unreadable::SYNTAX, "the call holds no command");
    }
    commands.iter().filter(|words| !words.is_empty()).for_each(|words| run(walker, words));
}

fn run(walker: &mut Walker, words: &[&str]) {
    let bytes: usize = words.iter().map(|word| word.len()).sum();
    if bytes > MAX_LENGTH && words.iter().flat_map(|word| word.chars()).nth(MAX_LENGTH).is_some() {
        return walker.give_up("it has more than 200,000 characters");
    }
    if words.iter().any(|word| marks::has_marks(word) || word.contains('\0')) {
        return walker.unreadable(Unreadable::SYNTAX, "it holds a NUL or a Unicode noncharacter");
    }
    walker.whole_line(|walker| match words {
        [line] => drop(walker.code(line, &Input::Inherited)),
        words => walker.start_words(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>()),
    });
}

fn touch_files(walker: &mut Walker, form: &Form<'_>) {
    let touch_of = |role| {
        let tool = &form.call.tool;
        match role {
            Role::Copies => Touch::read(tool).how(How::Copy).recursive(form.has(Role::Guessed)),
            Role::Writes => Touch::write(tool),
            Role::Edits => Touch::write(tool).how(How::Edit),
            Role::Appends => Touch::write(tool).how(How::Append),
            Role::Creates => Touch::write(tool).how(How::Create),
            Role::Deletes => Touch::delete(tool).recursive(true),
            _ => Touch::read(tool),
        }
    };
    let (mut expects_a_file, mut names_a_file) = (false, form.has(Role::Runs));
    for role in FILE_ROLES {
        expects_a_file |= form.has(role);
        for text in form.texts(role) {
            names_a_file = true;
            match role {
                Role::Patch => apply_patch(walker, text),
                role => with_listed(text)
                    .for_each(|path| touch_path(walker, form, &path, &touch_of(role))),
            }
        }
    }
    // For a tool of any other family, files may be optional.
    if expects_a_file && !names_a_file && matches!(form.family, "file_read" | "file_write") {
        walker.unreadable(Unreadable::SYNTAX, "the call names no file");
    }
    for glob in form.texts(Role::ReadsMatching) {
        walker.touch_named(".", glob, &touch_of(Role::Reads));
    }
    for file in form.keys(Role::AlwaysReads) {
        touch_path(walker, form, file.name, &touch_of(Role::Reads));
    }
    for worktrees in form.keys(Role::DeletesWorktreeIn) {
        walker.touch(worktree_of(&form.call.cwd, worktrees.name), &touch_of(Role::Deletes));
    }
}

fn search(walker: &mut Walker, form: &Form<'_>) {
    if !form.has(Role::Searches) {
        return;
    }
    let touch = Touch::read(&form.call.tool).how(How::Search).recursive(true);
    let mut roots: Vec<&str> = form.texts(Role::Searches).filter(|root| !root.is_empty()).collect();
    if roots.is_empty() {
        roots.push(".");
    }
    let apart =
        |list| str::split(list, if str::contains(list, '{') { &[' '][..] } else { &[' ', ','] });
    let globs = form.texts(Role::Globs).chain(form.texts(Role::Filters).flat_map(apart));
    let globs: Vec<&str> =
        globs.filter(|glob| !glob.is_empty() && !glob.starts_with('!')).collect();
    for root in roots {
        let root = local_path(walker, form, root);
        walker.touch(&root, &touch);
        for glob in &globs {
            let glob = local_path(walker, form, glob);
            walker.touch_named(&root, &glob, &touch);
        }
    }
}

/// The folder directly in `worktrees` that holds `folder`, or else `folder` itself.
fn worktree_of<'f>(folder: &'f str, worktrees: &str) -> &'f str {
    let worktrees = format!("/{}/", worktrees.trim_matches('/'));
    let name = folder.rfind(&worktrees).map(|at| at + worktrees.len());
    name.and_then(|name| Some(&folder[..name + folder[name..].find('/')?])).unwrap_or(folder)
}

fn touch_path(walker: &mut Walker, form: &Form<'_>, path: &str, touch: &Touch) {
    let path = local_path(walker, form, path);
    walker.touch(&path, touch);
    // Some hosts resolve `..` by name before they open the file.
    if path.contains("..") {
        for absolute in walker.absolute(&path) {
            walker.touch(&paths::tidy(&absolute), touch);
        }
    }
}

/// Hosts trim a tool's path and expand a leading `~`, and MCP servers often take a `file:` address.
fn local_path(walker: &mut Walker, form: &Form<'_>, path: &str) -> String {
    let path = marks::inert(path.trim());
    if let Some(address) = path.strip_prefix("file://") {
        let local = address.strip_prefix("localhost").unwrap_or(address);
        if form.has(Role::Guessed) {
            return handed::decoded(local);
        }
        if !local.starts_with('/') || local.contains(['%', '?', '#']) {
            walker.unreadable(Unreadable::SYNTAX, &format!("{path} is not a plain path"));
        }
        return local.to_owned();
    }
    match paths::below(&path, "~") {
        Some(rest) => walker.home() + rest,
        None => path,
    }
}

pub(crate) fn apply_patch(walker: &mut Walker, patch: &str) {
    const BY: &str = "apply_patch";
    for patch::Section { action, path, .. } in patch::sections(patch) {
        match action {
            Action::Add => walker.touch(path, &Touch::write(BY)),
            Action::Delete => walker.touch(path, &Touch::delete(BY)),
            Action::Update => walker.touch(path, &Touch::write(BY).how(How::Edit)),
            Action::MoveFrom(from) => {
                walker.touch(path, &Touch::write(BY));
                walker.relocate(from, path, false);
            }
        }
    }
}
