//! A ruling in the one form that its host obeys. Hosts run the call after any other.

use serde_json::{Map, Value, json};
use tallygate_core::{GateAction, Handover, Ruling};

use crate::Host;

/// Who listens to the hook's answer, and to which event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    host: Host,
    pub(crate) occasion: Occasion,
    /// Claude Code in print mode. With a person present it would run a deferred call.
    pub(crate) can_defer: bool,
}

/// The events that wait for a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    Tool,
    SkillCommand,
    ConfigChange,
}

/// What the hook prints, and its exit code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

impl Dialect {
    pub fn of(host: Host) -> Self {
        Self { host, occasion: Occasion::Tool, can_defer: false }
    }

    /// The host that sent the event, which may be running another's hooks.
    pub fn host(&self) -> Host {
        self.host
    }

    /// Whether the host can put a call to the person. Codex would run it, and Gemini would hang.
    pub fn can_ask(&self) -> bool {
        matches!(self.host, Host::ClaudeCode | Host::Copilot) && self.occasion == Occasion::Tool
    }

    /// The answer to a call.
    pub fn answer(&self, ruling: &Ruling) -> Reply {
        let hands_over = self.host == Host::ClaudeCode && self.occasion == Occasion::Tool;
        match (ruling.effect, ruling.handover.filter(|_| hands_over)) {
            (GateAction::Passed, Some(Handover::SkipPrompt)) => self.decision("allow", ruling),
            (GateAction::Passed, _) => self.notice(&ruling.warnings),
            (GateAction::Asked, _) if self.can_ask() => self.decision("ask", ruling),
            (GateAction::Stopped, Some(Handover::Defer)) if self.can_defer => {
                self.decision("defer", ruling)
            }
            _ => self.stop(ruling),
        }
    }

    /// Shows `warnings` to the person and decides nothing. Silence if there are none.
    pub fn notice(&self, warnings: &[String]) -> Reply {
        Reply { stdout: self.printed(Map::new(), warnings), ..Reply::default() }
    }

    fn decision(&self, word: &str, ruling: &Ruling) -> Reply {
        let reason = if ruling.proceed() { "Allowlisted in Tallygate" } else { reason_of(ruling) };
        let mut fields = Map::new();
        fields.insert("permissionDecision".into(), word.into());
        fields.insert("permissionDecisionReason".into(), reason.into());
        if self.host != Host::Copilot {
            fields.shift_insert(0, "hookEventName".into(), "PreToolUse".into());
            fields = Map::from_iter([("hookSpecificOutput".into(), fields.into())]);
        }
        Reply { stdout: self.printed(fields, &ruling.warnings), ..Reply::default() }
    }

    fn stop(&self, ruling: &Ruling) -> Reply {
        // Copilot keeps stderr from the model. Gemini runs the call if there is JSON on stdout.
        let mut reply = match self.host {
            Host::Copilot => self.decision("deny", ruling),
            _ => Reply::default(),
        };
        let warnings = ruling.warnings.iter().map(String::as_str);
        let lines = std::iter::once(reason_of(ruling)).chain(warnings);
        reply.stderr = lines.flat_map(|line| [line, "\n"]).collect();
        Reply { code: 2, ..reply }
    }

    fn printed(&self, mut answer: Map<String, Value>, warnings: &[String]) -> String {
        let mut stdout = String::new();
        if !warnings.is_empty() {
            let message = warnings.join("\n");
            if self.host == Host::Copilot {
                stdout = format!("{}\n", json!({ "type": "progress", "message": message }));
            } else {
                answer.insert("systemMessage".into(), message.into());
            }
        }
        if !answer.is_empty() {
            stdout += &format!("{}\n", Value::Object(answer));
        }
        stdout
    }
}

/// Never empty: Codex and Gemini run a call that is refused without a word.
fn reason_of(ruling: &Ruling) -> &str {
    match ruling.reason.trim_end() {
        "" => "Tallygate did not let this call through",
        reason => reason,
    }
}
