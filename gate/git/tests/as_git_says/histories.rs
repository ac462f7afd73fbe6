//! Random histories and random ignore rules. `TALLYGATE_SEEDS` asks for more of them.

use std::fs::{self, Permissions};
use std::ops::Range;
use std::os::unix::fs::{PermissionsExt, symlink};

use fastrand::Rng;
use tallygate_git::Listing;

use crate::scratch::{Scratch, around, sorted};

/// Some sort between a folder's name and its files.
const FILES: [&str; 14] = [
    "top",
    "a.b",
    "a-b",
    "a/x",
    "a/y.log",
    "a/b/x",
    "a/b/z",
    "a/b.c",
    "a0",
    "c/d/e/x",
    "c/é",
    "new/x",
    "new/in/y.log",
    "out/x",
];
const FOLDERS: [&str; 9] = ["", "a", "a/b", "c", "c/d", "c/d/e", "new", "new/in", "out"];
const TEXTS: [&str; 7] = ["", "one\n", "two\n", "three\n", "one\r\n", "$Id: 1 $\n", "\0\r\n"];

/// `%` stands for a file, and `@` for a number. Many of these fail at times, as they do for people.
const EVERYDAY: &str = "add %; add %; add -A; add -f %; commit -qam @; commit -qm @; commit -qm @ %; \
    rm -q --cached %; rm -qf %; mv % %; reset -q; reset -q --hard; reset -q --soft HEAD~; reset -q HEAD~; \
    restore %; restore --staged %; checkout -q HEAD~ -- %; checkout -qb topic@; checkout -q main; \
    checkout -q --detach; stash -q; status; gc -q; repack -q; pack-refs --all; tag -am. v@; \
    update-index --chmod=+x %; update-index --index-version 4; update-index --index-version 2";
const RARE: &str = "add -N %; update-index --assume-unchanged %; update-index --skip-worktree %; \
    merge -q topic@; stash pop -q; cherry-pick topic@; read-tree HEAD; replace -f HEAD HEAD~; \
    update-index --split-index; update-index --no-split-index; update-index --untracked-cache; \
    sparse-checkout set a; sparse-checkout set --sparse-index c; sparse-checkout disable; \
    config core.fileMode false; config core.autocrlf true; config core.autocrlf input; \
    config core.trustctime false; config core.checkStat minimal; config core.symlinks false; \
    config core.ignoreCase true; config core.ignoreStat true; config index.threads 2; \
    config index.skipHash true; -c repack.useDeltaBaseOffset=false repack -qadf; mv % A/X; \
    init -q new; init -q a/b; -C new commit -q --allow-empty -m @; checkout -q --orphan root@";
const ATTRIBUTES: [&str; 5] = ["* text=auto", "* text eol=crlf", "x ident", "* -text", "* diff"];

fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("TALLYGATE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn pick<'t>(random: &mut Rng, among: &[&'t str]) -> &'t str {
    among[random.usize(..among.len())]
}

fn run_one(scratch: &Scratch, random: &mut Rng, commands: &str) -> String {
    let command = pick(random, &commands.split("; ").collect::<Vec<_>>());
    let command = command.replacen('%', pick(random, &FILES), 1).replace('%', pick(random, &FILES));
    let command = command.replace('@', &random.u8(..2).to_string());
    scratch.try_git(&command);
    command
}

/// Does something at random, and says what.
fn step(scratch: &mut Scratch, random: &mut Rng, is_odd: bool) -> String {
    let (file, text) = (pick(random, &FILES), pick(random, &TEXTS));
    let (folder, kind) = (pick(random, &FOLDERS[1..]), random.u8(..if is_odd { 33 } else { 22 }));
    let dated = scratch.path(file).metadata().ok().map(|found| found.modified().unwrap());
    match kind {
        0..=3 => scratch.write(file, text),
        4 => scratch.write_now(file, text),
        5 => drop(fs::remove_file(scratch.path(file))),
        6 => drop(fs::remove_dir_all(scratch.path(folder))),
        7 => drop(fs::set_permissions(scratch.path(file), Permissions::from_mode(0o755))),
        8 => scratch.write(
            pick(random, &[".gitignore", "a/.gitignore", "../.config/git/ignore"]),
            pick(random, &["*.log\n", "out/\n", "x\n!b/x\n", "/a\n", "in\n!*.log\n"]),
        ),
        9 => {
            let name = format!("copy{}", random.u32(..));
            let how = pick(random, &["clone -q .", "worktree add -q --detach"]);
            if scratch.try_git(&format!("{how} ../{name}")).is_some() {
                scratch.move_to(&name);
            }
        }
        10..=21 => return run_one(scratch, random, EVERYDAY),
        22 => {
            scratch.write_now(file, text);
            dated.inspect(|time| scratch.date(file, *time));
        }
        23 => {
            let link = scratch.make_room(if random.bool() { file } else { folder });
            let _ = fs::remove_file(&link);
            symlink(pick(random, &["x", "b", "absent"]), link).unwrap();
        }
        24 if random.bool() => scratch.write(folder, text),
        24 => scratch.write(&format!("{file}/inside"), text),
        25 | 26 => scratch.write(
            pick(random, &[".gitattributes", "a/.gitattributes", "../.config/git/attributes"]),
            pick(random, &ATTRIBUTES),
        ),
        _ => return run_one(scratch, random, RARE),
    }
    format!("step {kind} with {file}, {folder} and {text:?}")
}

/// Checks all three kinds of question. Returns how many paths are clean, and how many of those had an answer.
fn compare(scratch: &Scratch, file: &str, story: &[String]) -> (usize, usize) {
    let (Some(expected), checkout) = (scratch.status_by_git(), scratch.checkout()) else {
        return (0, 0);
    };
    let (mut clean, mut answered) = (0, 0);
    for path in FILES.iter().chain(&FOLDERS).map(|name| scratch.path(name)) {
        let expected = around(&expected, &path);
        let status = checkout.as_ref().and_then(|checkout| checkout.status(&path)).map(sorted);
        if expected.is_empty() && path.exists() {
            (clean, answered) = (clean + 1, answered + usize::from(status.is_some()));
        }
        status.inspect(|status| assert_eq!(*status, expected, "{path:?} after {story:#?}"));
    }
    let path = scratch.path(file);
    if let Some(text) = checkout.as_ref().and_then(|checkout| checkout.committed(&path)) {
        let expected = scratch.try_git(&format!("cat-file blob HEAD:{file}"));
        assert_eq!(text, expected.map(String::into_bytes), "{file} after {story:#?}");
    }
    if let Some(listing) = checkout.and_then(|checkout| checkout.listing(&path)) {
        let (options, tags) = match listing {
            Listing::Tracked => ("--cached", "HSM"),
            Listing::Untracked => ("--others --exclude-standard", "?"),
            Listing::Ignored => ("--others --ignored --exclude-standard", "?"),
        };
        let listed = scratch.git(&format!("ls-files -tz {options} -- {file}"));
        assert!(listed.starts_with(|tag| tags.contains(tag)), "{file} {listing:?} {story:#?}");
    }
    (clean, answered)
}

/// The share of the clean paths that had an answer, in per cent.
fn share_answered(seeds: Range<u64>, is_odd: bool) -> usize {
    let (mut clean, mut answered) = (0, 0);
    for seed in seeds {
        let (mut random, mut scratch) = (Rng::with_seed(seed), Scratch::with(&FILES[..11]));
        let mut story = vec![format!("seed {seed}")];
        for _ in 0..30 {
            story.push(step(&mut scratch, &mut random, is_odd));
            let counts = compare(&scratch, pick(&mut random, &FILES), &story);
            (clean, answered) = (clean + counts.0, answered + counts.1);
        }
    }
    assert!(clean > 500, "{clean}");
    println!("{answered} of {clean} clean paths had an answer");
    100 * answered / clean
}

#[test]
fn everyday_histories_are_nearly_always_answered() {
    assert!(share_answered(seeds(5), false) >= 98);
}

#[test]
fn odd_histories_are_answered_rightly_or_not_at_all() {
    assert!(share_answered(seeds(10), true) >= 50);
}

#[test]
fn ignore_rules_mean_what_they_mean_to_git() {
    const PIECES: [&str; 30] = [
        "a",
        "b",
        "x",
        "ab",
        "in",
        "*",
        "*",
        "*",
        "**",
        "**/",
        "/**",
        "/",
        "/",
        "/",
        "?",
        ".log",
        "[a-c]",
        "[!a]",
        "[^x-]",
        "[]a]",
        "[[:alpha:]]",
        "\\",
        "\\ ",
        " ",
        "\\#",
        "#",
        "!",
        "\r",
        "é",
        "{a,b}",
    ];
    let scratch = Scratch::with(&["a/kept", "in/a/kept"]);
    for folder in ["", "a/", "a/b/", "ab/", "in/", "in/a/", "in/a/b/"] {
        for name in ["x", "x ", "#x", "!x", "é", "y.log", "-"] {
            scratch.write(&format!("{folder}{name}"), "");
        }
    }
    fs::create_dir(scratch.path("b")).unwrap();
    let (mut rounds, mut answered) = (0, 0);
    for seed in seeds(15).flat_map(|seed| seed * 10..seed * 10 + 10) {
        let (mut random, mut story) = (Rng::with_seed(seed), Vec::new());
        for file in [".gitignore", "in/.gitignore", ".git/info/exclude", "../.config/git/ignore"] {
            let mut rules = pick(&mut random, &["", "", "\u{feff}"]).to_owned();
            for _ in 0..random.u8(..3) {
                rules += pick(&mut random, &["", "", "!"]);
                (0..random.u8(1..4)).for_each(|_| rules += pick(&mut random, &PIECES));
                rules += pick(&mut random, &["\n", "\n", "\r\n", ""]);
            }
            scratch.write(file, &rules);
            story.push(rules);
        }
        rounds += 1;
        if let Some(status) = scratch.status("") {
            assert_eq!(Some(status), scratch.status_by_git(), "{story:?}");
            answered += 1;
        }
    }
    assert!(2 * answered > rounds, "{answered} of {rounds}");
}
