//! Each form that a repository or its settings may take, and whether it is answered or left to git.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use tallygate_core::disk::Standing;

use crate::scratch::Scratch;

#[test]
fn what_is_not_modelled_is_left_to_git() {
    for commands in [
        "update-index --assume-unchanged src/a",
        "update-index --skip-worktree src/a",
        "rm -q --cached src/a; add -N src/a",
        "update-index --split-index",
        "sparse-checkout set --sparse-index src",
        "commit -q --allow-empty -m Again; replace HEAD HEAD~",
        "commit -q --allow-empty -m Again; replace HEAD HEAD~; pack-refs --all",
        "checkout -q --orphan other",
        "-c protocol.file.allow=always submodule add -q ./ src/library",
        "clone -q . src/nested",
        "config extensions.unheardOf true",
        "config core.repositoryFormatVersion 2",
        "config core.ignoreCase true; mv docs/b SRC",
    ] {
        let scratch = Scratch::with(&["src/a", "docs/b"]);
        assert!(scratch.answers("src"));
        commands.split("; ").for_each(|command| drop(scratch.git(command)));
        assert_eq!(scratch.status("src"), None, "{commands}");
    }
}

#[test]
fn a_conflict_is_left_to_git_and_the_files_beside_it_are_not() {
    let scratch = Scratch::with(&["a", "b"]);
    for (branch, text) in [("-b topic", "one"), ("main", "other")] {
        scratch.git(&format!("checkout -q {branch}"));
        scratch.write("a", text);
        scratch.commit();
    }
    assert_eq!(scratch.try_git("merge topic"), None);
    assert!(!scratch.answers("a") && scratch.answers("b"));
}

#[test]
fn other_formats_and_borrowed_objects_are_left_to_git() {
    let mut scratch = Scratch::with(&["a"]);
    scratch.git("clone -q --shared . ../borrowing");
    scratch.move_to("borrowing");
    assert!(!scratch.answers("a"));
    for (name, option) in [("long", "--object-format=sha256"), ("table", "--ref-format=reftable")] {
        // An older git cannot make a reftable.
        if scratch.try_git(&format!("init -q {option} ../{name}")).is_some() {
            scratch.move_to(name);
            scratch.write("a", "text");
            scratch.commit();
            assert!(!scratch.answers("a"), "{option}");
        }
    }
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_never_called_saved() {
    let scratch = Scratch::with(&["a"]);
    let time = scratch.path("a").metadata().unwrap().modified().unwrap();
    // The index is now as old as the file, as if both were written in one tick of the clock.
    scratch.date(".git/index", time);
    assert_eq!(scratch.status("a"), Some(Vec::new()));
    scratch.write("a", "b");
    scratch.date("a", time);
    assert_eq!(scratch.status("a"), None);
}

#[test]
fn a_file_is_hashed_only_where_git_would_not_convert_it() {
    for (attributes, text, is_answered) in [
        ("* diff", "one\r\n", true),
        ("* text=auto", "one\n", true),
        ("* text=auto", "one\r\n", false),
        ("* filter=lfs", "one\n", false),
        ("* ident", "$Id: 1 $\n", false),
    ] {
        let scratch = Scratch::new();
        scratch.write(".gitattributes", attributes);
        scratch.write("src/a", text);
        scratch.commit();
        assert!(scratch.answers("src"), "{attributes}");
        scratch.write("src/a", text);
        assert_eq!(scratch.answers("src"), is_answered, "{attributes}");
    }
}

#[test]
fn rare_patterns_are_left_to_git() {
    let scratch = Scratch::with(&["src/a"]);
    scratch.write("src/b", "");
    for pattern in ["src\\/b", "s**/b", "s[/r]c/b", "[[:alpha:]]", "[b-a]"] {
        scratch.write(".gitignore", pattern);
        assert!(!scratch.answers("src/b") && scratch.answers("src/a"), "{pattern}");
    }
}

#[test]
fn settings_are_read_as_git_reads_them() {
    let mut scratch = Scratch::with(&["a"]);
    fs::set_permissions(scratch.path("a"), Permissions::from_mode(0o755)).unwrap();
    scratch.write("../careless", "[core]\nfileMode = off\n");
    scratch.write("../my \"rules\"", "b\n");
    scratch.write("b", "");
    for (settings, is_answered) in [
        ("\u{feff}[CORE]\r\n\tFileMode = False ; so\r\n", true),
        ("[core] filemode = \"fa\"l\\\nse # so", true),
        ("[core]\nfilemode = false\n[core]\nfilemode\n", true),
        ("[core]\nfilemode =\n", true),
        ("[core \"a\\\"]\"]\nfilemode = false\n[core.b]\nfilemode = false\n", true),
        ("[alias]\nx = \"a # \\\n[core] filemode = false\"\n", true),
        ("[core]\nexcludesFile = ~/my \\\"rules\\\"  \n", true),
        ("[include]\npath = ../../careless\npath = absent\n", true),
        ("[include]\npath = ~/careless\n[core]\nfilemode = yes\n", true),
        ("[includeIf \"onbranch:main\"]\npath = ~/.gitconfig\n", true),
        ("[includeIf \"onbranch:main\"]\npath = ~/careless\n", false),
        ("[core]\nfilemode = 2\n", false),
    ] {
        scratch.write(".git/config", settings);
        assert_eq!(scratch.answers(""), is_answered, "{settings}");
    }
    scratch.write(".git/config", "[include]\npath = config\n");
    assert_eq!(scratch.status(""), None);

    scratch.write(".git/config", "");
    for (name, value) in [
        ("GIT_EDITOR", "true"),
        ("GIT_CONFIG_GLOBAL", &scratch.home.join("careless").display().to_string()),
        ("GIT_CONFIG_KEY_0", "core.fileMode"),
        ("GIT_CONFIG_VALUE_0", "true"),
        ("GIT_CONFIG_COUNT", "1"),
    ] {
        scratch.variables.push((name, value.into()));
        assert!(scratch.answers(""), "{name}");
    }
    scratch.variables.push(("GIT_ATTR_SOURCE", "HEAD".into()));
    assert!(!scratch.answers(""));
}

#[test]
fn a_large_repository_is_answered_in_each_of_its_stored_forms() {
    let names: Vec<_> = (0..900).map(|at| format!("src/{}/{at}.py", at.min(400) / 100)).collect();
    let scratch = Scratch::new();
    names.iter().for_each(|name| scratch.write(name, "pass\n"));
    // Each commit's trees are much like the last one's, so a pack holds chains of deltas.
    for round in 0..4 {
        scratch.write(&names[500 + round], &"changed\n".repeat(20 + round));
        scratch.commit();
    }
    scratch.git("reset -q --soft HEAD~2");
    let head = scratch.git("rev-parse HEAD");
    for name in (0..150).flat_map(|at| [format!("heads/a{at}"), format!("tags/{at}")]) {
        scratch.write(&format!(".git/refs/{name}"), &head);
    }
    scratch.write(&names[127], "changed");
    scratch.write("src/4/new.py", "");
    for command in [
        "status",
        "gc -q",
        "update-index --index-version 4",
        "-c index.threads=3 add src/4/new.py",
        "-c repack.useDeltaBaseOffset=false repack -qadf",
        "symbolic-ref HEAD refs/heads/a77",
    ] {
        scratch.git(command);
        for name in ["", "src/4", &names[127], &names[128], &names[502]] {
            assert!(scratch.answers(name), "{name} after {command}");
        }
        let committed = scratch.checkout().unwrap().committed(&scratch.path(&names[500]));
        assert_eq!(committed, Some(Some("changed\n".repeat(20).into_bytes())));
    }
    let staged = vec![(scratch.path(&names[503]), Standing::Staged)];
    assert_eq!(scratch.status(&names[503]), Some(staged));
}
