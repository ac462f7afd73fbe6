//! What a server has said of its tools since the proxy started.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tallygate_core::definition::{Definition, Hints, Listing, PinStatus};
use tallygate_core::pins::{ListedTool, Pin};
use tallygate_core::text::{one_line, revealed};
use tallygate_engine::internal::{MAX_DEFINITION_BYTES, MAX_TOOL_NAME_BYTES, check_room_for_tools};

use crate::tell;

/// The tools of one answer, by name. One whose definition cannot be pinned has none.
pub(crate) type Names = BTreeMap<String, Option<Arc<ListedTool>>>;

#[derive(Default)]
pub(crate) struct Listed {
    tools: BTreeMap<String, Entry>,
    heard: Heard,
}

/// How often something came that makes all earlier listings doubtful.
#[derive(Clone, Copy, Default)]
struct Heard {
    announcements: u64,
    unreadable_lists: u64,
}

struct Entry {
    tool: Arc<ListedTool>,
    schema: Value,
    can_be_pinned: bool,
    progress: Progress,
    heard_before: Heard,
}

/// How far the log has got with a listed definition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Unrecorded,
    Recorded,
    /// It has been the pinned one, even if another proxy's newer server has moved the pin since.
    Trusted,
}

impl Listed {
    pub(crate) fn note_announcement(&mut self) {
        self.heard.announcements += 1;
    }

    pub(crate) fn note_unreadable_list(&mut self) {
        self.heard.unreadable_lists += 1;
    }

    /// Takes in all the tools of one answer, or none.
    pub(crate) fn take_in(&mut self, tools: Vec<(&str, &Value)>) -> Result<Names, String> {
        let mut new = BTreeMap::<String, Entry>::new();
        for (name, tool) in tools {
            if name.len() > MAX_TOOL_NAME_BYTES {
                return Err(format!("a tool's name is over {MAX_TOOL_NAME_BYTES} bytes"));
            }
            let (schema, tool) = (tool["inputSchema"].clone(), ListedTool::new(name, tool));
            let differs = |twin: &Entry| twin.tool.version != tool.version || !twin.can_be_pinned;
            let flaw = if tool.text.len() > MAX_DEFINITION_BYTES {
                Some(format!("is over {} KiB", MAX_DEFINITION_BYTES >> 10))
            } else {
                new.get(name).is_some_and(differs).then(|| "is listed twice, differently".into())
            };
            if let Some(flaw) = &flaw {
                tell(format_args!(
                    "{} cannot be pinned: it {flaw}",
                    one_line(&revealed(name), 100)
                ));
            }
            let entry = Entry {
                tool: Arc::new(tool),
                schema,
                can_be_pinned: flaw.is_none(),
                progress: Progress::Unrecorded,
                heard_before: self.heard,
            };
            new.insert(name.to_owned(), entry);
        }
        let kept = self.tools.iter().filter(|(name, _)| !new.contains_key(*name));
        check_room_for_tools(kept.chain(&new).map(|(_, entry)| entry.tool.text.len()))?;
        let pinnable = |entry: &Entry| entry.can_be_pinned.then(|| entry.tool.clone());
        let names = new.iter().map(|(name, entry)| (name.clone(), pinnable(entry))).collect();
        self.tools.append(&mut new);
        Ok(names)
    }

    /// Notes that the log has taken in `tool`, and has this pin for it.
    pub(super) fn note_pin(&mut self, tool: &ListedTool, pin: &Pin) {
        let entry = self.tools.get_mut(&tool.name).filter(|it| it.tool.version == tool.version);
        let reached =
            if pin.is_pinned_to(&tool.version) { Progress::Trusted } else { Progress::Recorded };
        entry.into_iter().for_each(|entry| entry.progress = entry.progress.max(reached));
    }

    /// The listed definition, if the log must hear of it before `pin` can speak for a call.
    pub(super) fn unknown_to(&self, pin: &Pin) -> Option<Arc<ListedTool>> {
        let entry = self.tools.get(&pin.tool).filter(|entry| entry.can_be_pinned)?;
        let is_known = match entry.progress {
            Progress::Unrecorded => false,
            // A person may have accepted some other change than this one.
            Progress::Recorded => pin.pending.is_some() || pin.is_pinned_to(&entry.tool.version),
            Progress::Trusted => pin.versions().next().is_some(),
        };
        (!is_known || pin.is_in_doubt).then(|| entry.tool.clone())
    }

    /// What a call of the tool is told, unless nothing is known. `pin` is absent if it is unreadable.
    pub(crate) fn definition_of(&self, name: &str, pin: Option<&Pin>) -> Option<Definition> {
        let entry = self.tools.get(name);
        let before = entry.map(|entry| entry.heard_before).unwrap_or_default();
        let is_readable = before.unreadable_lists == self.heard.unreadable_lists
            && entry.is_none_or(|entry| entry.can_be_pinned);
        let status = pin.filter(|_| is_readable).map_or(PinStatus::Unknown, Pin::status);
        let listing = match entry {
            _ if before.announcements < self.heard.announcements => Listing::Outdated,
            Some(_) => Listing::Current,
            None => Listing::None,
        };
        let mut annotations: Vec<Hints> = Vec::new();
        let listed = entry.map(|entry| &entry.tool.version);
        for version in pin.into_iter().flat_map(Pin::versions).chain(listed) {
            if !version.hints.0.is_empty() && !annotations.contains(&version.hints) {
                annotations.push(version.hints.clone());
            }
        }
        Some(Definition { status, listing, annotations }).filter(|it| *it != Definition::default())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.tools.keys().map(String::as_str)
    }

    pub(crate) fn schema_of(&self, name: &str) -> Option<&Value> {
        self.tools.get(name).map(|entry| &entry.schema)
    }
}
