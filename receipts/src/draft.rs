//! A receipt before it has a place in the chain, and how it becomes a line.

use std::io::{self, Write};

use chrono::SecondsFormat;
use tallygate_core::pins::PinEvent;
use tallygate_core::release::Standing;
use tallygate_core::{GateAction, Mode, RELEASE, Time, Verdict};

use crate::parse::{COUNTED, FORMAT, HASHED_FROM, spelled};
use crate::receipt::{Details, Head, Kind, NO_DETAILS, Replay};

/// Five fields of this length, with every byte escaped, and the rules still fit in 8 KiB.
const FIELD_BYTES: usize = 128;
const RULES_BYTES: usize = 3584;

/// What the writer of a receipt says. The log adds its place in the chain.
///
/// None of it can be erased, so it must hold no command, path or name. Text is cut at 128 bytes.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Draft {
    pub kind: Kind,
    pub at: Time,
    pub session: Option<String>,
    pub call: Option<String>,
    pub actor: Option<String>,
    pub tool: Option<String>,
    pub mode: Option<Mode>,
    pub verdict: Option<Verdict>,
    pub effect: Option<GateAction>,
    /// The ids of the rules that objected. Any that do not fit on the line count in `more_rules`.
    pub rules: Vec<String>,
    pub policy: Option<String>,
    pub replay: Option<Replay>,
    /// See [`Receipt::counted`](crate::Receipt::counted).
    pub counted: bool,
    pub(crate) details: Details,
}

#[doc(hidden)]
impl Draft {
    pub fn new(kind: Kind, at: Time) -> Self {
        Self { kind, at, ..Self::default() }
    }

    /// Says whether `host` runs the hook after this change. A fleet has only the line to go by.
    pub fn set_wiring(&mut self, host: &'static str, is_wired: bool) {
        let field = if is_wired { &mut self.details.wired } else { &mut self.details.unwired };
        *field = Some(host.to_owned());
    }

    pub fn set_release(&mut self, standing: Standing) {
        self.details.release = Some(Box::new(standing));
    }

    /// Without this, a receipt whose body is gone would not show that a pin has gone with it.
    pub fn set_pins(&mut self, event: PinEvent) {
        self.details.pins = Some(event.to_string());
    }

    pub(crate) fn with(kind: Kind, at: Time, details: Details) -> Self {
        Self { details, ..Self::new(kind, at) }
    }

    /// Adds the line that follows `head` to `out`, and moves `head` on to it.
    pub(crate) fn encode(&self, head: &mut Head, body: Option<blake3::Hash>, out: &mut Vec<u8>) {
        let start = out.len();
        // Writing to memory cannot fail.
        let _ = self.write_line(head, body, out);
        let hash = spelled(&blake3::hash(&out[start + HASHED_FROM..]));
        out[start + 9..start + 73].copy_from_slice(&hash);
        head.count += 1;
        head.hash.replace_range(.., str::from_utf8(&hash).unwrap_or_default());
    }

    fn write_line(
        &self,
        head: &Head,
        body: Option<blake3::Hash>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        out.extend(br#"{"hash":""#.iter().chain(&[b' '; 64]));
        write!(out, r#"","v":{FORMAT}"#)?;
        field(out, "log", Some(&head.log))?;
        write!(out, r#","seq":{}"#, head.count)?;
        let at = self.at.to_rfc3339_opts(SecondsFormat::Micros, true);
        for (name, value) in [
            ("prev", Some(head.hash.as_str())),
            ("at", Some(at.as_str())),
            ("kind", Some(self.kind.as_str())),
            ("session", self.session.as_deref()),
            ("call", self.call.as_deref()),
            ("actor", self.actor.as_deref()),
            ("tool", self.tool.as_deref()),
            ("mode", self.mode.map(Mode::as_str)),
            ("verdict", self.verdict.map(Verdict::as_str)),
            ("effect", self.effect.map(GateAction::as_str)),
        ] {
            field(out, name, value)?;
        }
        self.write_rules(out)?;
        field(out, "policy", self.policy.as_deref())?;
        field(out, "engine", Some(RELEASE))?;
        field(out, "replay", self.replay.map(Replay::as_str))?;
        if self.counted {
            out.extend_from_slice(COUNTED.as_bytes());
        }
        field(
            out,
            "body",
            body.as_ref().map(spelled).as_ref().and_then(|it| str::from_utf8(it).ok()),
        )?;
        if self.details != *NO_DETAILS {
            let details = serde_json::to_vec(&self.details)?;
            out.push(b',');
            out.extend_from_slice(&details[1..details.len() - 1]);
        }
        out.write_all(b"}\n")
    }

    fn write_rules(&self, out: &mut Vec<u8>) -> io::Result<()> {
        if self.rules.is_empty() && self.kind != Kind::Call {
            return Ok(());
        }
        out.extend_from_slice(br#","rules":["#);
        let (start, mut left_out) = (out.len(), 0);
        for rule in &self.rules {
            let before = out.len();
            if before > start {
                out.push(b',');
            }
            serde_json::to_writer(&mut *out, rule)?;
            if out.len() - start > RULES_BYTES {
                out.truncate(before);
                left_out += 1;
            }
        }
        out.push(b']');
        if left_out > 0 {
            write!(out, r#","more_rules":{left_out}"#)?;
        }
        Ok(())
    }
}

fn field(out: &mut Vec<u8>, name: &str, value: Option<&str>) -> io::Result<()> {
    let Some(value) = value else { return Ok(()) };
    for part in [",\"", name, "\":"] {
        out.extend_from_slice(part.as_bytes());
    }
    Ok(serde_json::to_writer(out, &value[..value.floor_char_boundary(FIELD_BYTES)])?)
}
