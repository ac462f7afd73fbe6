//! The timers that sync the policy as root and ship each user's receipts, for systemd and launchd.

use std::path::{Path, PathBuf};

use tallygate_hosts::managed::{Content, MARK, Os};

const EVERY_MINUTES: u32 = 15;
/// Both name the job's one file, so that no profile of the user's own is mixed into it.
const CREDENTIAL_VARIABLES: [&str; 2] = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];

/// What a timer runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Job {
    /// As root.
    Sync,
    /// As each user.
    Ship,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Sync => "sync",
            Self::Ship => "ship",
        }
    }

    /// The `guard` pack knows a file of this name for a secret.
    pub(super) fn credentials(self) -> String {
        format!("/etc/tallygate/{}/.aws/credentials", self.name())
    }

    /// The files that run the command in `words` on a timer, by their paths from the root.
    pub(super) fn files(self, os: Os, words: &[String]) -> Vec<(PathBuf, Content)> {
        if os == Os::Macos {
            return vec![(self.plist_path(), Content::Text(self.plist(words)))];
        }
        let folder = Path::new(match self {
            Self::Sync => "etc/systemd/system",
            Self::Ship => "etc/systemd/user",
        });
        let unit = |kind: &str| format!("tallygate-{}.{kind}", self.name());
        let enabling_link = Content::Link(Path::new("..").join(unit("timer")));
        vec![
            (folder.join(unit("service")), Content::Text(self.service(words))),
            (folder.join(unit("timer")), Content::Text(self.timer())),
            (folder.join("timers.target.wants").join(unit("timer")), enabling_link),
        ]
    }

    fn description(self) -> &'static str {
        match self {
            Self::Sync => "Sync Tallygate's managed policy",
            Self::Ship => "Ship Tallygate's receipts",
        }
    }

    fn service(self, words: &[String]) -> String {
        let (conditions, account) = match self {
            // With a user, systemd sets HOME.
            Self::Sync => ("Wants=network-online.target\nAfter=network-online.target", "User=root"),
            Self::Ship => ("ConditionPathExists=%h/.tallygate/receipts", "Nice=10"),
        };
        let variables = CREDENTIAL_VARIABLES.map(|name| format!("{name}={}", self.credentials()));
        let command: Vec<String> = words.iter().map(|word| systemd_word(word)).collect();
        format!(
            "# {MARK}\n\n[Unit]\nDescription={}\n{conditions}\n\n\
             [Service]\nType=oneshot\n{account}\nEnvironment={}\nExecStart={}\nTimeoutStartSec=30min\n",
            self.description(),
            variables.join(" "),
            command.join(" "),
        )
    }

    fn timer(self) -> String {
        format!(
            "# {MARK}\n\n[Unit]\nDescription={} every {EVERY_MINUTES} minutes\n\n\
             [Timer]\nOnCalendar=*:0/{EVERY_MINUTES}\nRandomizedDelaySec=5min\nPersistent=true\n\n\
             [Install]\nWantedBy=timers.target\n",
            self.description(),
        )
    }

    fn label(self) -> String {
        format!("tallygate.{}", self.name())
    }

    fn plist_path(self) -> PathBuf {
        let folder = if self == Self::Sync { "LaunchDaemons" } else { "LaunchAgents" };
        format!("Library/{folder}/{}.plist", self.label()).into()
    }

    fn plist(self, words: &[String]) -> String {
        // launchd neither expands $HOME nor empties a log, so a shell does. The words stay apart
        // from its script.
        let home = if self == Self::Ship { "$HOME" } else { "" };
        let script =
            format!(r#"exec "$@" >"{home}/Library/Logs/tallygate-{}.log" 2>&1"#, self.name());
        let shell = ["/bin/sh", "-c", &script, "sh"].into_iter();
        let arguments = shell.chain(words.iter().map(String::as_str));
        let arguments: String =
            arguments.map(|word| format!("    <string>{}</string>\n", xml_text(word))).collect();
        let variable =
            |name| format!("    <key>{name}</key>\n    <string>{}</string>\n", self.credentials());
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key>
  <string>{label}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>StartInterval</key>
  <integer>{seconds}</integer>
  <key>RunAtLoad</key>
  <true/>
  <key>ProcessType</key>
  <string>Background</string>
</dict>
</plist>
"#,
            label = self.label(),
            variables = CREDENTIAL_VARIABLES.map(variable).concat(),
            seconds = EVERY_MINUTES * 60,
        )
    }
}

/// The commands that start the timers without a restart: root's, then each user's.
pub(super) fn start_commands(os: Os) -> [String; 2] {
    match os {
        Os::Linux => [
            "systemctl daemon-reload && systemctl start tallygate-sync.timer tallygate-sync.service"
                .into(),
            "systemctl --user daemon-reload && systemctl --user start tallygate-ship.timer".into(),
        ],
        // launchd reads a changed file only once the job has been unloaded.
        Os::Macos => launchd_jobs().map(|(job, domain)| {
            let (label, path) = (job.label(), job.plist_path());
            format!(
                "launchctl bootout {domain}/{label} 2>/dev/null; launchctl bootstrap {domain} /{}",
                path.display()
            )
        }),
    }
}

/// The commands that stop the timers whose files are gone: root's, then each user's.
pub(super) fn stop_commands(os: Os) -> [String; 2] {
    match os {
        Os::Linux => [
            "systemctl stop tallygate-sync.timer; systemctl daemon-reload".into(),
            "systemctl --user stop tallygate-ship.timer; systemctl --user daemon-reload".into(),
        ],
        Os::Macos => launchd_jobs()
            .map(|(job, domain)| format!("launchctl bootout {domain}/{}", job.label())),
    }
}

fn launchd_jobs() -> [(Job, &'static str); 2] {
    [(Job::Sync, "system"), (Job::Ship, "gui/$(id -u)")]
}

/// systemd fills in `%` and `$` even between quotes, so those are doubled.
fn systemd_word(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:=".contains(c)) {
        return word.to_owned();
    }
    let escaped = word.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('%', "%%").replace('$', "$$"))
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
