//! The pins of MCP tools in the cache beside a log. Each is a record of its own, without the text of
//! any definition, so that a hook's call reads none of them.

use serde::{Deserialize, Serialize};
use tallygate_core::pins::{CarriedPins, PIN_CARRIER, Pin, PinRecord};
use tallygate_core::record::ConfigRecord;
use tallygate_receipts::{Carry, Kind, Receipt};

use super::cache::Cache;
use super::records::{ANY_APPROVAL, Record, Records, pin_name};
use super::tree::Stale;

const PINS_PER_CARRY: usize = 128;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct PinMark {
    has_any: bool,
    /// The latest receipt at or before which a pin may have been lost.
    lost_at: Option<u64>,
}

impl Cache {
    /// The tool's pin, which is blank if it has none.
    pub(super) fn pin(&mut self, server: &str, tool: &str) -> Result<Pin, Stale> {
        let lost_at = self.pins_lost_at();
        Ok(match self.get(&pin_name(server, tool))? {
            Some(Record::Pin { pin, seq }) => doubted(Pin::clone(pin), *seq, lost_at),
            _ => {
                let (server, tool) = (server.to_owned(), tool.to_owned());
                Pin { server, tool, is_in_doubt: lost_at.is_some(), ..Pin::default() }
            }
        })
    }

    /// Every pin, by server and tool.
    pub(super) fn pins(&mut self) -> Result<Vec<Pin>, Stale> {
        let (mut pins, lost_at) = (Vec::new(), self.pins_lost_at());
        if self.mark.pins.has_any {
            self.visit(ANY_APPROVAL, |record| {
                if let Record::Pin { pin, seq } = record {
                    pins.push(doubted(*pin, seq, lost_at));
                }
            })?;
        }
        pins.sort_by(|one, other| (&one.server, &one.tool).cmp(&(&other.server, &other.tool)));
        Ok(pins)
    }

    /// What has to be written down before any body goes.
    pub(super) fn carries_of_pins(&mut self) -> Result<Vec<Carry>, Stale> {
        let (pins, has_lost) = (self.pins()?, self.pins_lost_at().is_some());
        let parts = pins.chunks(PINS_PER_CARRY).map(<[Pin]>::to_vec);
        let parts = parts.chain((pins.is_empty() && has_lost).then(Vec::new));
        let carry = |(index, pins)| {
            let part = CarriedPins { pins, has_lost: (index == 0).then_some(has_lost) };
            let body = serde_json::to_vec(&part).map_err(|_| Stale)?;
            Ok(Carry { session: PIN_CARRIER.into(), body: Some(body) })
        };
        parts.enumerate().map(carry).collect()
    }

    /// Takes in a receipt if it is about pins, and says whether it was.
    pub(super) fn take_if_about_pins(
        &mut self,
        receipt: &Receipt<'_>,
        body: Option<&[u8]>,
    ) -> bool {
        let (seq, body) = (receipt.seq, body.unwrap_or_default());
        let taken = if receipt.details().pins.is_some() {
            let record = serde_json::from_slice(body).ok().and_then(|it: ConfigRecord| it.pins);
            record.map(|record| self.take_pins(&record, seq))
        } else if receipt.kind == Kind::Carry && receipt.session.as_deref() == Some(PIN_CARRIER) {
            serde_json::from_slice(body).ok().map(|carried| self.take_carried_pins(carried, seq))
        } else {
            return false;
        };
        if taken.is_none() {
            self.lose_pins(seq);
        }
        true
    }

    pub(super) fn take_pins(&mut self, record: &PinRecord, seq: u64) {
        for mut pin in record.tools.iter().cloned() {
            let told = pin.versions_mut().filter(|it| record.definitions.contains_key(&it.digest));
            told.for_each(|version| version.receipt = Some(seq));
            self.put_pin(pin, seq);
        }
    }

    pub(super) fn lose_pins(&mut self, seq: u64) {
        self.mark.pins.lost_at = Some(seq);
    }

    fn take_carried_pins(&mut self, carried: CarriedPins, seq: u64) {
        if let Some(has_lost) = carried.has_lost {
            self.mark.pins.lost_at = has_lost.then_some(seq);
        }
        carried.pins.into_iter().for_each(|pin| self.put_pin(pin, seq));
    }

    fn put_pin(&mut self, pin: Pin, seq: u64) {
        self.mark.pins.has_any = true;
        self.put(pin_name(&pin.server, &pin.tool), Record::Pin { pin: Box::new(pin), seq });
    }

    fn pins_lost_at(&self) -> Option<u64> {
        self.mark.pins.lost_at.max(self.mark.losses.at_start.map(|(first, _)| first))
    }
}

fn doubted(mut pin: Pin, seq: u64, lost_at: Option<u64>) -> Pin {
    pin.is_in_doubt |= lost_at > Some(seq);
    pin
}
