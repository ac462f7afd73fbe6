//! Comparing what one server lists with the pins in the log. Nothing of the log is remembered, so
//! what a person or another proxy does there counts at once.

use parking_lot::Mutex;
use tallygate_core::pins::{ListedTool, Pin};
use tallygate_engine::{Error, Gate};

use super::holding::Doubt;
use super::listed::{Listed, Names};
use crate::operator::tell_withheld;

pub(crate) struct Watch {
    /// The server's name in rules, which others may have too.
    pub(crate) server: String,
    pin_name: String,
    pub(crate) listed: Mutex<Listed>,
}

impl Watch {
    pub(crate) fn of(server: &str, pin_as: Option<String>) -> Self {
        let pin_name = pin_as.unwrap_or_else(|| server.to_owned());
        Self { server: server.to_owned(), pin_name, listed: Mutex::default() }
    }

    /// Records what is new in one answer, and returns the tools that are not listed as pinned.
    pub(crate) fn compare(&self, gate: &Gate, names: &Names) -> Vec<Doubt> {
        let tools: Vec<&ListedTool> = names.values().flatten().map(|tool| &**tool).collect();
        let Some(pins) = self.or_tell(self.record(gate, &tools)) else {
            return names.keys().cloned().map(Doubt::unknown).collect();
        };
        let mut texts = gate.pinned_texts();
        let differing = tools.iter().zip(pins).filter(|(it, pin)| !pin.is_pinned_to(&it.version));
        let changed = differing.map(|(_, pin)| Doubt {
            pinned: pin.pinned.as_ref().and_then(|version| texts.of(version)?.parse().ok()),
            status: pin.status(),
            tool: pin.tool,
        });
        let unpinnable = names.iter().filter(|(_, tool)| tool.is_none());
        changed.chain(unpinnable.map(|(name, _)| Doubt::unknown(name.clone()))).collect()
    }

    /// The pin that speaks for a call of `tool`, unless the log cannot be used.
    pub(crate) fn pin_of(&self, gate: &Gate, tool: &str) -> Option<Pin> {
        let pin = self.or_tell(gate.pin_of(&self.pin_name, tool))?;
        let Some(listed) = self.listed.lock().unknown_to(&pin) else { return Some(pin) };
        self.or_tell(self.record(gate, &[&listed]))?.pop()
    }

    fn record(&self, gate: &Gate, tools: &[&ListedTool]) -> Result<Vec<Pin>, Error> {
        let pins = gate.pin(&self.pin_name, tools)?;
        let mut listed = self.listed.lock();
        tools.iter().zip(&pins).for_each(|(tool, pin)| listed.note_pin(tool, pin));
        Ok(pins)
    }

    fn or_tell<T>(&self, result: Result<T, Error>) -> Option<T> {
        let server = &self.pin_name;
        result
            .map_err(|it| tell_withheld(&format!("the pins of {server} cannot be used: {it}")))
            .ok()
    }
}
