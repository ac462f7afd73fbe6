//! The example policy for protected branches. The commands in here are judged and never run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use std::os::unix::fs::symlink;

use tallygate_tests::Sandbox;

/// The project and the worktree `topic` are on branches of their own. The clone `other` and the
/// worktree `stable` are on protected ones, and the clone `lone` has none of those.
fn repositories() -> Sandbox {
    let sandbox =
        Sandbox::with_policy(include_str!("../../datasets/policies/protected-branch.toml"));
    sandbox.git(&["clone", "-q", ".", "../other"]);
    sandbox.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
    sandbox.git(&["switch", "-q", "-c", "fix"]);
    sandbox.git(&["clone", "-q", ".", "../lone"]);
    sandbox.git(&["remote", "add", "origin", "../bare.git"]);
    sandbox.git(&["worktree", "add", "-q", "-b", "release/1", "../stable"]);
    sandbox.git(&["worktree", "add", "-q", "../topic"]);
    symlink(sandbox.home.join("other/src"), sandbox.project.join("linked")).unwrap();
    sandbox
}

#[track_caller]
fn judges(sandbox: &Sandbox, expected: &str, commands: &[&str]) {
    for command in commands {
        println!("{command}");
        let answer = sandbox.bash(command).host(expected);
        if expected != "runs" {
            answer.says("[branch.");
        }
    }
    sandbox.run("tallygate-replay", &[]).exits(0);
}

#[test]
fn the_branch_is_that_of_the_folder_in_which_git_runs() {
    let sandbox = repositories();
    let protected = [
        "git -C ../other push",
        "git -C .. -C other/src commit -m a",
        "git -C linked commit -m a",
        "cd ../other && git push",
        "cd ../other; git merge -Xtheirs fix",
        "(cd ../stable && git cherry-pick fix)",
        "env -C ../other git revert HEAD",
        "git --git-dir=../other/.git commit -m a",
        "git --git-dir ../stable/.git --work-tree=. commit -m a",
        "git --git-dir=.git/worktrees/stable push",
        "git -C ../bare.git push elsewhere",
        "GIT_DIR=../other/.git git push",
        "export GIT_DIR=~/other/.git; git push",
        "git -C ../other -c alias.up=push up",
        "for name in topic other; do git -C ../$name push; done",
    ];
    judges(&sandbox, "stops", &protected);
    let free = [
        "git push",
        "git -C ../topic commit -m a",
        "git -C ../other log && git commit -m a",
        "(cd ../other && git pull); git push",
        "git --work-tree=../other commit -m a",
        "cd ../other && git -C ../project push",
        "cd ../other && git merge --abort",
    ];
    judges(&sandbox, "runs", &free);
    let untold = [
        "git -C \"$REPO\" push",
        "cd \"$REPO\" && git commit -m a",
        "docker exec web git commit -m a",
        "git clone ../bare.git ../new && cd ../new && git commit -m a",
    ];
    judges(&sandbox, "asks", &untold);
}

#[test]
fn a_push_counts_for_every_branch_that_it_names_or_implies() {
    let sandbox = repositories();
    let protected = [
        "git push --all",
        "git push origin --branches",
        "git -C ../lone push --mirror",
        "git -C ../lone push --prune origin 'refs/heads/*:refs/heads/*'",
        "git push origin :",
        "git push origin main",
        "git push origin +main",
        "git push origin fix HEAD:refs/heads/release/2",
        "git push origin @:heads/main",
        "git push origin \"$COMMIT\":main",
        "git push origin \"$OTHER\" main",
        "git push origin --delete main",
        "git push origin :main",
        "git push -o ci.skip --recurse-submodules check origin main",
        "git push origin 'refs/heads/*:refs/heads/*'",
        "git -C ../lone push origin 'refs/heads/*:refs/heads/release/*'",
        "git -C ../other push origin HEAD",
        "git -C \"$REPO\" push origin main",
        "git -c push.default=matching push",
        "git -c remote.origin.push=HEAD:main push",
    ];
    judges(&sandbox, "stops", &protected);
    let free = [
        "git push -u origin HEAD",
        "git push origin main:backup",
        "git push origin HEAD:refs/for/main",
        "git push origin tag release/1.0",
        "git push --dry-run --all",
        "git push origin 'refs/heads/*:refs/heads/backup/*'",
        "git -C ../lone push --all",
        "git -C ../other push --tags",
        "git -C ../other push origin HEAD:fix",
        "git -C \"$REPO\" push origin fix",
    ];
    judges(&sandbox, "runs", &free);
    judges(&sandbox, "asks", &["git push origin \"$BRANCH\"", "git push $OPTIONS origin"]);
}

#[test]
fn the_settings_of_a_repository_tell_where_a_push_goes() {
    let sandbox = repositories();
    sandbox.git(&["config", "branch.fix.merge", "refs/heads/main"]);
    judges(&sandbox, "runs", &["git push", "git push origin fix"]);

    sandbox.git(&["config", "--global", "push.default", "upstream"]);
    judges(&sandbox, "stops", &["git push", "git push origin fix"]);
    judges(&sandbox, "runs", &["git push origin HEAD", "git -c Push.Default=current push"]);
    judges(&sandbox, "asks", &["git switch -c new origin/main && git push"]);
    sandbox.git(&["config", "--global", "--unset", "push.default"]);

    sandbox.git(&["config", "remote.Live.push", "+refs/heads/fix:refs/heads/main"]);
    sandbox.git(&["config", "remote.copy.mirror", "true"]);
    judges(&sandbox, "stops", &["git push Live", "git push Live fix", "git push --repo=copy"]);
    judges(&sandbox, "runs", &["git push"]);
    sandbox.git(&["config", "branch.fix.pushRemote", "Live"]);
    judges(&sandbox, "stops", &["git push"]);
}

#[test]
fn a_switch_earlier_in_the_call_counts() {
    let sandbox = repositories();
    let protected = [
        "git switch main && git merge fix",
        "git checkout main; git commit -m a",
        "git checkout main && cd src && git push",
        "git checkout -t origin/release/2 && git commit -m a",
        "git switch -c release/2 && git commit -m a",
        "git branch -M main && git push",
        "git rebase fix main",
        "git worktree add ../new main && git -C ../new/src commit -m a",
        "git clone -b main ../bare.git ../new && cd ../new && git push",
        "cd ../other && { git switch -c new gone; git commit -m a; }",
        "cd ../other && git checkout gone.txt && git commit -m a",
        "git switch -c new && git -C ../other commit -m a",
    ];
    judges(&sandbox, "stops", &protected);
    let free = [
        "git commit -m a && git switch main",
        "git checkout main -- README.md && git commit -m a",
        "git switch main && git pull && git checkout fix && git rebase main",
        "git -C ../lone switch main && git commit -m a",
        "cd ../other && git checkout -b new && git commit -m a && git push -u origin HEAD",
        "cd ../other && git worktree add -b new trees/a && cd trees/a && git commit -m a",
    ];
    judges(&sandbox, "runs", &free);
    judges(&sandbox, "asks", &["git switch - && git merge fix"]);
}

#[test]
fn a_new_branch_that_cannot_fail_counts_without_a_test_of_it() {
    let sandbox = repositories();
    sandbox.git(&["switch", "-q", "main"]);
    let free = [
        "git checkout -b new/a\ngit add .\ngit commit -m a\ngit push -u origin HEAD",
        "git status; git switch -c new 2>&1 | tail -1; git commit -m a",
        "git fetch && git merge --ff-only origin/main",
    ];
    judges(&sandbox, "runs", &free);
    let protected = [
        "git switch -c fix; git commit -m a",
        "git switch -c fix/a; git commit -m a",
        "git switch -c 'a b'; git commit -m a",
        "git branch new; git switch -c new; git commit -m a",
        "make && git switch -c new; git commit -m a",
        "make || git switch -c new; git commit -m a",
        "if make; then git switch -c new; fi; git commit -m a",
        "while make; do git switch -c new; done; git commit -m a",
        "for name in $NAMES; do git switch -c new; done; git commit -m a",
        "git merge --ff-only origin/fix",
    ];
    judges(&sandbox, "stops", &protected);
}

#[test]
fn aliases_settings_and_the_printed_branch_count_where_they_stand() {
    let sandbox = repositories();
    sandbox.git(&["config", "--global", "alias.co", "checkout"]);
    sandbox.git(&["config", "--global", "alias.ci", "commit"]);
    let protected = [
        "git co main && git merge fix",
        "git config remote.origin.push HEAD:main && git push",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=remote.origin.push GIT_CONFIG_VALUE_0=HEAD:main git push",
        "cd ../other && git push origin \"$(git branch --show-current)\"",
        "git stash branch release/3 && git commit -m a",
    ];
    judges(&sandbox, "stops", &protected);
    let free = [
        "cd ../other && git co -b new && git ci -m a",
        "git ci -m a && git co main",
        "git push -u origin \"$(git branch --show-current)\"",
        "NAME=$(git rev-parse --abbrev-ref HEAD) && git push origin \"$NAME\"",
    ];
    judges(&sandbox, "runs", &free);
    let untold = [
        "git switch main; NAME=$(git branch --show-current); git switch fix && git push origin $NAME",
        "git push origin \"$(git -C ../other branch --show-current)\"",
        "git -C ../lone push origin \"$(git branch --show-current)\"",
        "git push origin \"$(git branch --show-current | tr a-z A-Z)\"",
        "git checkout main && git checkout - && git rebase main",
    ];
    judges(&sandbox, "asks", &untold);
}
