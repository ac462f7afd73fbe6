//! A scratch git project, changed as the week's calls would have changed it.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tallygate_datasets::week::{self, Change};

pub(super) struct Project(PathBuf);

impl Project {
    pub(super) fn create(path: PathBuf) -> Result<Self> {
        let project = Self(path);
        week::files().chain([".env"]).try_for_each(|file| project.add_line(file))?;
        fs::write(project.0.join(".gitignore"), week::IGNORED)?;
        project.git(&["init", "--quiet", "--template="])?;
        project.git(&["symbolic-ref", "HEAD", "refs/heads/main"])?;
        project.apply(Change::Commit)?;
        Ok(project)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn apply(&self, change: Change) -> Result<()> {
        match change {
            Change::Write(file) => self.add_line(file),
            Change::Remove(path) => match self.0.join(path) {
                folder if folder.is_dir() => Ok(fs::remove_dir_all(folder)?),
                file => Ok(fs::remove_file(file)?),
            },
            Change::Branch(name) => self.git(&["checkout", "--quiet", "-b", name]),
            Change::Commit => {
                self.git(&["add", "--all"])?;
                self.git(&["commit", "--quiet", "--allow-empty", "--message=Save"])
            }
            Change::Stash => self.git(&["stash", "--quiet"]),
            Change::Reset => self.git(&["reset", "--quiet", "--hard"]),
            _ => Ok(()),
        }
    }

    fn add_line(&self, name: &str) -> Result<()> {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        let mode = if name.ends_with(".sh") { 0o755 } else { 0o644 };
        let mut file = OpenOptions::new().create(true).append(true).mode(mode).open(path)?;
        Ok(file.write_all(b"# demo\n")?)
    }

    /// Runs git without the user's environment, settings or hooks, so that it can reach no other
    /// repository.
    fn git(&self, args: &[&str]) -> Result<()> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("HOME", self.0.parent().unwrap_or(&self.0));
        for setting in ["user.name=demo", "user.email=demo@example.com", "maintenance.auto=false"] {
            git.args(["-c", setting]);
        }
        let output = git.args(args).current_dir(&self.0).output();
        let output = output.context("the demo needs git, which did not start")?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {} failed: {}", args.join(" "), said.trim());
        Ok(())
    }
}
