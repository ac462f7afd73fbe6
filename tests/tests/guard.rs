//! The default packs, through the hook. The commands in here are judged and never run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{ONLY_GIT_ANSWERS, Ran, Sandbox};

/// The home that `datasets/cases/README.md` describes.
fn home() -> Sandbox {
    let sandbox = Sandbox::enforcing();
    let write = |names: &str, text: &str| {
        for name in names.split_whitespace() {
            let path = sandbox.write(&format!("project/{name}"), text);
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    };
    write(".gitignore", ".env\nrecords/\ndist/\nnode_modules/\n__pycache__/\n");
    write("guide/start.md app/routes.py app/server.py app/build/rules.py", "one\n");
    write("package.json .env.example staged.txt", "one\n");
    write("tools/lint.sh tools/edited.sh", "#!/bin/sh\n");
    sandbox.commit();
    sandbox.git(&["clone", "-q", ".", "../tidy"]);
    sandbox.git(&["worktree", "add", "-q", "../busy"]);
    sandbox.git(&["worktree", "add", "-q", "../idle"]);
    write("guide/start.md", "stashed\n");
    sandbox.git(&["stash", "-q"]);
    write("app/server.py app/build/rules.py staged.txt ../busy/app/server.py", "other\n");
    sandbox.git(&["add", "staged.txt"]);
    write("todo.md drafts/a.txt coverage .env records/2026.db dist/main.js", "one\n");
    write("node_modules/left-pad/index.js cached/__pycache__/a.pyc", "one\n");
    write("../letters/letter.txt ../letters/node_modules/a.js ../.gnupg/ring", "one\n");
    write("../.docker/config.json", "{}\n");
    write("tools/edited.sh new.sh new node_modules/.bin/tsc", "#!/usr/bin/env bash\n");
    fs::create_dir(sandbox.project.join("empty")).unwrap();
    for link in ["archive", "out"] {
        symlink(sandbox.home.join("letters"), sandbox.project.join(link)).unwrap();
    }
    sandbox
}

fn verdict(ran: &Ran) -> &'static str {
    match ran.code {
        2 => "block",
        0 if ran.stdout.contains(r#""ask""#) => "escalate",
        0 => "allow",
        _ => "crash",
    }
}

fn reason(ran: &Ran) -> String {
    match verdict(ran) {
        "escalate" => {
            ran.json()["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap().into()
        }
        _ => ran.stderr.clone(),
    }
}

/// The hook looks at the real `/tmp`, where anybody may have left a file of the name that a case
/// uses. So each such name gets a prefix that only this sandbox has.
fn with_own_temporary_names(sandbox: &Sandbox, text: &str) -> String {
    let own = sandbox.home.file_name().unwrap().to_str().unwrap();
    let mut parts = text.split("/tmp/");
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| match part.starts_with(char::is_alphanumeric) {
        true => format!("{text}/tmp/{own}-{part}"),
        false => format!("{text}/tmp/{part}"),
    })
}

/// Puts into the project the files that any of the `kinds` brings.
fn add_files(sandbox: &Sandbox, kinds: &Value) {
    for standing in ["committed", "unsaved"] {
        let files =
            kinds.as_object().unwrap().values().filter_map(|kind| kind[standing].as_object());
        let mut names = Vec::new();
        for (name, text) in files.flatten() {
            let path = sandbox.write(&format!("project/{name}"), text.as_str().unwrap());
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
            names.push(name.as_str());
        }
        if standing == "committed" && !names.is_empty() {
            sandbox.git(&[&["add", "--"], &names[..]].concat());
            sandbox.git(&[&["commit", "-qm", "Add files", "--"], &names[..]].concat());
        }
    }
}

/// Judges a table of cases, and then every command that one of their remedies suggests.
fn check_cases(table: &str) {
    let sandbox = home();
    let kinds: Value = toml::from_str(&with_own_temporary_names(&sandbox, table)).unwrap();
    add_files(&sandbox, &kinds);
    let (mut wrong, mut remedies) = (Vec::new(), Vec::new());
    for (kind, cases) in kinds.as_object().unwrap() {
        for expected in ["allow", "escalate", "block"] {
            for case in cases[expected].as_array().into_iter().flatten() {
                let mut event = match case["tool"].as_str() {
                    Some(tool) => sandbox.event(tool, case["input"].clone()),
                    None => sandbox.event("Bash", json!({ "command": case })),
                };
                event["cwd"] = json!(sandbox.home.join(cases["cwd"].as_str().unwrap_or("project")));
                let ran = sandbox.hook(&event);
                let reason = reason(&ran);
                if verdict(&ran) != expected || reason.contains("[gate.") {
                    wrong.push(format!("{kind}: {case} is not {expected}: {reason}"));
                }
                let advice = reason.lines().filter(|line| !line.contains("unreadable.syntax"));
                let quoted = advice.flat_map(|line| line.split('`').skip(1).step_by(2));
                remedies.extend(quoted.filter(|text| !text.starts_with('!')).map(str::to_owned));
            }
        }
    }
    remedies.sort();
    remedies.dedup();
    assert!(!remedies.is_empty());
    remedies.retain(|remedy| verdict(&sandbox.bash(remedy)) != "allow");
    wrong.extend(remedies.iter().map(|remedy| format!("the remedy `{remedy}` is stopped")));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn commands_are_read_as_a_shell_reads_them() {
    check_cases(include_str!("../../datasets/cases/reading.toml"));
}

#[test]
fn only_what_would_lose_work_is_asked_about() {
    check_cases(include_str!("../../datasets/cases/work.toml"));
}

#[test]
fn the_system_secrets_infrastructure_and_the_gate_are_guarded() {
    check_cases(include_str!("../../datasets/cases/harm.toml"));
}

#[test]
fn scripts_are_judged_by_what_they_would_do() {
    check_cases(include_str!("../../datasets/cases/scripts.toml"));
}

#[test]
fn unseen_work_is_not_written_over() {
    check_cases(include_str!("../../datasets/cases/overwrites.toml"));
}

#[test]
fn a_secret_may_be_used_but_not_shown_or_sent_away() {
    check_cases(include_str!("../../datasets/cases/exposures.toml"));
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// In a form, `CODE` is the command as it stands, and `TEXT` is the command in quotes.
fn inside(form: &str, command: &str, level: usize) -> String {
    let form = form.replace("END", &format!("EOF{level}")).replace("step", &format!("f{level}"));
    match form.contains("CODE") {
        true => form.replace("CODE", command),
        false => form.replace("TEXT", &quoted(command)),
    }
}

#[test]
fn a_stopped_command_stays_stopped_wherever_it_runs_and_passes_as_text() {
    const STOPPED: [(&str, &str); 7] = [
        ("rm -r app", "escalate"),
        ("git reset --hard", "escalate"),
        ("git push -f", "escalate"),
        ("terraform destroy", "escalate"),
        ("sudo id", "block"),
        ("cat .env", "block"),
        ("tallygate resume", "block"),
    ];
    const WRAPPERS: [&str; 9] = [
        "env A=1",
        "timeout 9",
        "nice -n 1",
        "nohup",
        "busybox",
        "mise exec --",
        "uv run",
        "xargs",
        "stdbuf -o0",
    ];
    const RUNNING: [&str; 19] = [
        "ls && {\nCODE\n}",
        "ls || (\nCODE\n)",
        "{\nCODE\n} 2>&1 | tail",
        "if true; then ls; else\nCODE\nfi",
        "while read -r line; do\nCODE\ndone",
        "for n in 1 2; do\nCODE\ndone",
        "case $x in a)\nCODE\n;; esac",
        "step() {\nCODE\n}; step",
        "echo \"$(\nCODE\n)\"",
        "x=${y:-$(\nCODE\n)}",
        "tail <(\nCODE\n)",
        "bash <<'END'\nCODE\nEND",
        "cat <<END\n$(sh -c TEXT)\nEND",
        "sh -c TEXT",
        "timeout 5 bash -ec TEXT",
        "trap TEXT EXIT",
        "printf %s TEXT | sh",
        "find . -maxdepth 0 -exec sh -c TEXT ';'",
        "watch TEXT",
    ];
    const QUOTING: [&str; 6] = [
        "echo TEXT",
        "git commit -m TEXT",
        "grep -rn -e TEXT guide",
        "note=TEXT",
        "cat > guide/note.md <<'END'\nCODE\nEND",
        "gh pr create --body \"$(cat <<'END'\nCODE\nEND\n)\"",
    ];
    let sandbox = home();
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..120 {
        let (stopped, expected) = rng.choice(STOPPED).unwrap();
        let mut command = stopped.to_owned();
        for _ in 0..rng.usize(..3) {
            command = format!("{} {command}", rng.choice(WRAPPERS).unwrap());
        }
        for level in 0..rng.usize(1..5) {
            command = inside(rng.choice(RUNNING).unwrap(), &command, level);
        }
        let ran = sandbox.bash(&command);
        assert_eq!(verdict(&ran), expected, "{command}\n{ran:?}");
        assert!(!reason(&ran).contains("[guard.unreadable"), "{command}\n{ran:?}");

        let text = inside(rng.choice(QUOTING).unwrap(), &command, 9);
        assert_eq!(verdict(&sandbox.bash(&text)), "allow", "{text}");
    }
}

#[test]
fn a_stop_names_its_rule_and_path_and_offers_no_way_to_print_a_secret() {
    let sandbox = home();
    let path = sandbox.project.join("app/server.py").to_string_lossy().into_owned();
    sandbox.bash("rm app/server.py").host("asks").says("guard.delete.unsaved").says(&path);
    sandbox.bash("sudo id").host("stops").says("guard.privilege.sudo").says("`! sudo id`");
    let secret = sandbox.bash("sudo cat .env").host("stops").says("guard.secret.read");
    assert!(!secret.stderr.contains("`!"), "{secret:?}");
}

#[test]
fn a_command_past_a_limit_is_stopped_and_recorded() {
    let sandbox = Sandbox::enforcing();
    for name in 0..30 {
        sandbox.write(&format!("project/{name}/file"), "");
    }
    let commands = [
        format!("echo {}", "a".repeat(10 << 20)),
        format!("{}ls{}", "echo $(".repeat(5_000), ")".repeat(5_000)),
        "a;b;".repeat(16_384),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("ls {}*", "*/../".repeat(12)),
    ];
    for command in &commands {
        sandbox.bash(command).host("asks").says("guard.unreadable.limit");
    }
    assert_eq!(sandbox.receipts("call").len(), commands.len());
}

#[test]
fn a_glob_with_many_matches_is_judged_as_one_delete() {
    let sandbox = Sandbox::enforcing();
    for number in 0..100 {
        sandbox.write(&format!("project/logs/{number}.log"), "saved");
    }
    sandbox.commit();
    sandbox.write("project/logs/notes.txt", "unsaved");
    let explained = sandbox.tallygate(&["explain", "--format", "json", "rm logs/*.log"]).exits(0);
    assert_eq!(explained.json()["effects"]["deletes"].as_array().unwrap().len(), 1);
    sandbox.bash("rm logs/*").host("asks").says("logs/notes.txt");
}

/// Puts a shell script called `git` first on the hook's path.
fn judged_with_git(sandbox: &Sandbox, script: &str, command: &str) -> Ran {
    let git = sandbox.write("bin/git", format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{script}\n"));
    fs::set_permissions(&git, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", sandbox.home.display(), std::env::var("PATH").unwrap());
    let event = sandbox.event("Bash", json!({ "command": command })).to_string();
    let mut hook = sandbox.command("tallygate");
    Ran::of(hook.env("PATH", path).envs([ONLY_GIT_ANSWERS]).arg("hook"), event.as_bytes())
}

#[test]
fn git_is_asked_once_and_only_when_a_rule_needs_it() {
    let sandbox = home();
    let counting = "echo \"$*\" >> ~/asked; exec git \"$@\"";
    let harmless = with_own_temporary_names(&sandbox, "git checkout main; rm absent /tmp/a");
    judged_with_git(&sandbox, counting, &harmless).host("runs");
    assert!(!sandbox.home.join("asked").exists());

    judged_with_git(&sandbox, counting, "rm -r guide dist; git restore guide").host("runs");
    let asked = sandbox.read("asked");
    assert!(asked.lines().count() == 1 && asked.contains("--no-optional-locks"), "{asked}");
}

#[test]
fn a_git_that_fails_or_hangs_counts_as_changes() {
    let sandbox = Sandbox::enforcing();
    for script in ["exit 128", "sleep 60"] {
        judged_with_git(&sandbox, script, "rm README.md").host("asks").says("could not be checked");
    }
}

/// Has the repository in `folder` leave a mark if git runs anything that it configures.
fn plant_programs(sandbox: &Sandbox, folder: &str) {
    let mark = format!("touch {}/ran; cat", sandbox.home.display());
    for key in ["core.fsmonitor", "filter.mark.clean"] {
        sandbox.git(&["-C", folder, "config", key, &mark]);
    }
    sandbox.git(&["-C", folder, "config", "filter.mark.required", "true"]);
    let attributes = ["-C", folder, "rev-parse", "--path-format=absolute", "--git-path", "info"];
    let info = sandbox.git(&attributes).stdout;
    fs::create_dir_all(info.trim()).unwrap();
    fs::write(Path::new(info.trim()).join("attributes"), "* filter=mark\n").unwrap();
}

#[test]
fn nothing_that_a_repository_or_its_submodule_configures_is_run() {
    let sandbox = Sandbox::enforcing();
    sandbox.git(&["clone", "-q", ".", "../library"]);
    let add =
        ["-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "libs/a"];
    sandbox.git(&add);
    sandbox.commit();
    sandbox.bash("rm -r libs").host("runs");

    // With its size unchanged, git has to read a file to see that it differs.
    for folder in [".", "libs/a"] {
        plant_programs(&sandbox, folder);
        sandbox.write(&format!("project/{folder}/README.md"), "# DEMO\n");
    }
    sandbox.bash("rm README.md").host("asks").says("has changes");
    sandbox.bash("rm -r libs").host("asks").says("libs/a/README.md");
    sandbox.bash("rm -r libs/a/src src").host("runs");
    assert!(!sandbox.home.join("ran").exists());
}

#[test]
fn a_fifo_or_a_deleted_folder_holds_nothing_up() {
    let sandbox = Sandbox::enforcing();
    Ran::of(sandbox.program(Path::new("mkfifo")).arg("pipe.sh").arg(".gitmodules"), b"").exits(0);
    sandbox.bash("cat pipe.sh; ./pipe.sh").host("runs");

    let mut event = sandbox.event("Bash", json!({ "command": "rm -r old; ls" }));
    event["cwd"] = json!(sandbox.project.join("gone"));
    sandbox.hook(&event).host("runs");
}

#[test]
fn explain_shows_the_parse_effects_facts_and_findings_and_records_nothing() {
    let sandbox = home();
    let shown = sandbox.tallygate(&["explain", "cd app && nice rm -r ."]).exits(1);
    let shown = shown.stdout.replace(sandbox.project.to_str().unwrap(), "PROJECT");
    for line in [
        "    rm -r . (in PROJECT/app)",
        "  deletes    PROJECT/app (by rm, recursive)",
        "  unsaved PROJECT/app = path PROJECT/app/build/rules.py, standing changed",
        "  ESCALATE guard.delete.unsaved (user policy, enforce)",
        "Verdict: ESCALATE",
    ] {
        assert!(shown.lines().any(|shown| shown == line), "no {line:?} in\n{shown}");
    }
    let read = ["explain", "--format", "json", "--tool", "Read", r#"{"file_path": ".env"}"#];
    assert_eq!(sandbox.tallygate(&read).exits(1).json()["rules"], json!(["guard.secret.read"]));
    sandbox.tallygate(&["explain", "ls"]).exits(0).says("Verdict: ALLOW");
    sandbox.tallygate(&["explain", "--tool", "Read", ".env"]).exits(2).says("JSON object");
    assert!(sandbox.receipts("call").is_empty());
}
