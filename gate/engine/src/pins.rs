//! Pinning the definitions of MCP tools. The pins are receipts, and lie nowhere else.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Instant;

use tallygate_core::pins::{ListedTool, Pin, PinEvent, PinRecord, Version};
use tallygate_core::record::ConfigRecord;
use tallygate_core::text::{one_line, revealed};
use tallygate_receipts::Log;

use crate::gate::{LOCK_WAIT, pseudonym};
use crate::{Body, Entry, Error, Gate, Transaction};

pub const MAX_TOOL_NAME_BYTES: usize = 256;
/// Escaped once more, a definition of this size still fits a body.
pub const MAX_DEFINITION_BYTES: usize = 256 << 10;
const MAX_TOOLS_OF_A_SERVER: usize = 4096;
const MAX_BYTES_OF_A_SERVER: usize = 16 << 20;
const TOOLS_PER_RECEIPT: usize = 64;
const LONGEST_LIST_OF_NAMES: usize = 300;

/// Fails if one server's definitions, which have these sizes, are too many or too large.
pub fn check_room_for_tools(sizes: impl Iterator<Item = usize>) -> Result<(), String> {
    let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
    if count <= MAX_TOOLS_OF_A_SERVER && bytes <= MAX_BYTES_OF_A_SERVER {
        return Ok(());
    }
    let mebibytes = MAX_BYTES_OF_A_SERVER >> 20;
    Err(format!("a server may have {MAX_TOOLS_OF_A_SERVER} tools, of {mebibytes} MiB in all"))
}

#[doc(hidden)]
impl Gate {
    /// Every pin, by server and tool.
    pub fn pins(&self) -> Result<Vec<Pin>, Error> {
        match self.home.store_dir().try_exists() {
            Ok(false) => Ok(Vec::new()),
            _ => self.begin_in_log()?.pins(),
        }
    }

    /// The tool's pin, which is blank if it has none.
    pub fn pin_of(&self, server: &str, tool: &str) -> Result<Pin, Error> {
        self.begin_in_log()?.pin(server, tool)
    }

    /// Pins the tools that are new and records those that have changed. Their names must differ.
    /// Returns their pins, in the same order.
    pub fn pin(&self, server: &str, tools: &[&ListedTool]) -> Result<Vec<Pin>, Error> {
        let (mut turn, mut texts) = (self.begin_in_log()?, self.pinned_texts());
        let (mut pins, mut confirmed, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for &tool in tools {
            let mut pin = turn.pin(server, &tool.name)?;
            let event = pin.see(&tool.version, self.now());
            let is_same = |known: &&Version| known.digest == tool.version.digest;
            let lacks_text = pin.versions().filter(is_same).any(|known| texts.of(known).is_none());
            match event {
                Some(PinEvent::Changed) => changed.push((pin.clone(), Some(tool))),
                // A text that was erased or has expired is stored again.
                _ if event.is_some() || lacks_text => {
                    confirmed.push((pin.clone(), Some(tool)));
                }
                _ => {}
            }
            pins.push(pin);
        }
        if confirmed.is_empty() && changed.is_empty() {
            return Ok(pins);
        }
        let mut all = turn.pins()?;
        all.retain(|pin| pin.server == server);
        let size = |pin: &Pin| pin.versions().map(|version| version.bytes).max().unwrap_or(0);
        let sizes: BTreeMap<_, _> =
            all.iter().chain(&pins).map(|it| (&it.tool, size(it))).collect();
        check_room_for_tools(sizes.into_values()).map_err(Error::Refused)?;

        self.append_pins(&mut *turn, PinEvent::Pinned, &confirmed)?;
        for change in changed.chunks(1) {
            self.append_pins(&mut *turn, PinEvent::Changed, change)?;
        }
        turn.sync().map(|()| pins)
    }

    /// Pins the pending definitions of `shown`. Nothing is accepted if any has changed since.
    pub fn accept_pins(&self, shown: &[Pin]) -> Result<(), Error> {
        let (mut turn, mut accepted) = (self.begin_in_log()?, Vec::new());
        for shown in shown {
            let mut pin = turn.pin(&shown.server, &shown.tool)?;
            if pin != *shown {
                let tool = revealed(&pin.tool);
                return Err(Error::Refused(format!("{tool} has just changed, so look again")));
            }
            pin.accept(self.now());
            accepted.push((pin, None));
        }
        self.append_pins(&mut *turn, PinEvent::Accepted, &accepted)?;
        turn.sync()
    }

    pub fn pinned_texts(&self) -> PinnedTexts {
        PinnedTexts { log: self.home.log(), by_receipt: BTreeMap::new() }
    }

    fn begin_in_log(&self) -> Result<Box<dyn Transaction + '_>, Error> {
        self.store.begin_in_log(Instant::now() + LOCK_WAIT)
    }

    /// Writes as few receipts as hold the pins of one server, and the texts that come with them.
    fn append_pins(
        &self,
        turn: &mut dyn Transaction,
        event: PinEvent,
        pins: &[(Pin, Option<&ListedTool>)],
    ) -> Result<(), Error> {
        let mut rest = pins.iter().peekable();
        while rest.peek().is_some() {
            let (mut part, mut room) = (PinRecord::default(), MAX_DEFINITION_BYTES);
            let size = |tool: &Option<&ListedTool>| tool.map_or(0, |tool| tool.text.len());
            while let Some((pin, tool)) = rest.next_if(|(_, tool)| {
                part.tools.is_empty() || part.tools.len() < TOOLS_PER_RECEIPT && size(tool) <= room
            }) {
                room = room.saturating_sub(size(tool));
                part.tools.push(pin.clone());
                part.definitions
                    .extend(tool.map(|it| (it.version.digest.clone(), it.text.clone())));
            }
            let mut record = ConfigRecord::default();
            (record.change, record.detail) = (event.to_string(), in_words(event, &part.tools));
            (record.by, record.machine) = (self.person.clone(), self.machine.clone());
            record.pins = Some(Box::new(part));
            let mut entry = Entry::new(Body::Config(record), self.now(), None);
            entry.line.actor = Some(pseudonym(&turn.key()?, &["actor", &self.person]));
            entry.line.set_pins(event);
            turn.append(&entry)?;
        }
        Ok(())
    }
}

fn in_words(event: PinEvent, pins: &[Pin]) -> String {
    let Some(first) = pins.first() else { return String::new() };
    let tools: Vec<String> = pins.iter().map(|pin| revealed(&pin.tool)).collect();
    let tools = one_line(&tools.join(", "), LONGEST_LIST_OF_NAMES);
    let server = format!("the MCP server {}", revealed(&first.server));
    match event {
        PinEvent::Pinned => format!("{server} has {tools}"),
        PinEvent::Changed if first.pinned.is_none() => {
            format!("{server} has {tools}, whose pin may have been lost")
        }
        PinEvent::Changed => format!("{server} changed {tools}"),
        PinEvent::Accepted => format!("what {server} now says of {tools} is accepted"),
    }
}

/// Reads the texts of definitions from the log, each receipt once.
pub struct PinnedTexts {
    log: Log,
    by_receipt: BTreeMap<u64, BTreeMap<String, String>>,
}

impl PinnedTexts {
    /// `None` if the body that held it is gone.
    pub fn of(&mut self, version: &Version) -> Option<&str> {
        let seq = version.receipt?;
        let texts = self.by_receipt.entry(seq).or_insert_with(|| {
            let mut record: Option<ConfigRecord> = None;
            let _ = self.log.read_from(seq, |_, body| {
                record = body.and_then(|body| serde_json::from_slice(body).ok());
                ControlFlow::Break(())
            });
            record.and_then(|record| record.pins).unwrap_or_default().definitions
        });
        texts.get(&version.digest).map(String::as_str)
    }
}
