//! Writing events in one of the two standards.

mod ocsf;
mod otlp;

use anyhow::Result;
use serde_json::Value;

use crate::event::{Event, Meaning};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Standard {
    /// Open Cybersecurity Schema Framework events
    Ocsf,
    /// OpenTelemetry logs
    Otlp,
}

impl Standard {
    /// The JSON of one event.
    pub(crate) fn record(self, event: &Event) -> Result<String> {
        let (meaning, fields) = (Meaning::of(event), event.fields.present()?);
        let mut record = match self {
            Self::Ocsf => ocsf::event(event, &meaning, fields),
            Self::Otlp => otlp::log_record(event, &meaning, fields),
        };
        drop_absent(&mut record);
        Ok(serde_json::to_string(&record)?)
    }

    /// A line for each record, which can be read by itself.
    pub(crate) fn lines(self, records: &[String]) -> String {
        match self {
            Self::Ocsf => records.iter().flat_map(|record| [record, "\n"]).collect(),
            Self::Otlp => records.iter().map(|record| otlp::request(record) + "\n").collect(),
        }
    }

    /// The content type and the body of a request that holds all the records.
    pub(crate) fn request(self, records: &[String]) -> (&'static str, String) {
        match self {
            Self::Ocsf => ("application/x-ndjson", self.lines(records)),
            Self::Otlp => ("application/json", otlp::request(&records.join(","))),
        }
    }
}

/// Neither standard allows a null, and OCSF allows no empty object.
fn drop_absent(value: &mut Value) {
    let Value::Object(members) = value else { return };
    members.retain(|_, member| {
        drop_absent(member);
        !member.is_null() && member.as_object().is_none_or(|object| !object.is_empty())
    });
}
