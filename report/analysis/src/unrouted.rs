//! The report's list of tools that have no route, each with the route to paste.

use std::collections::BTreeSet;

use serde::Serialize;
use tallygate_core::{Layer, Time, text};
use tallygate_policy::{ROUTE_ADVICE, route_to_paste};
use tallygate_view::page::{Cell, Table, counted};

#[derive(Debug, Serialize)]
pub(crate) struct Unrouted {
    /// The most called first.
    #[serde(rename = "unrouted_tools")]
    pub(crate) tools: Vec<UnroutedTool>,
    /// Calls whose body is gone, and with it the only record of the tool's name.
    #[serde(rename = "unrouted_calls_without_name")]
    pub(crate) calls_without_name: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct UnroutedTool {
    tool: String,
    pub(crate) calls: u64,
    pub(crate) last_call: Time,
    /// The layers of policy that lack the route.
    pub(crate) layers: BTreeSet<Layer>,
    route: String,
}

impl UnroutedTool {
    pub(crate) fn new(tool: &str) -> Self {
        Self {
            tool: text::printable(tool),
            calls: 0,
            last_call: Time::default(),
            layers: BTreeSet::new(),
            route: route_to_paste(tool),
        }
    }
}

impl Unrouted {
    pub(crate) fn table(&self) -> Table {
        let mut table =
            Table::new("Tools without a route", &["Tool", "Calls", "Last call (UTC)", "Policy"]);
        for tool in &self.tools {
            let layers: Vec<&str> = tool.layers.iter().map(|layer| layer.as_str()).collect();
            let cells = [
                Cell::name(&tool.tool),
                Cell::count(tool.calls),
                Cell::time(tool.last_call),
                Cell::text(&layers.join(", ")),
            ];
            table.row_with_toml(cells, &tool.route);
        }
        if self.calls_without_name > 0 {
            table.note(format!(
                "No name for {} whose bodies are gone or were not shipped. \
                 `tallygate doctor` names such tools on their own machine.",
                counted(self.calls_without_name, "call"),
            ));
        }
        if !self.tools.is_empty() {
            table.note(format!("Paste each route at the end of those policies. {ROUTE_ADVICE}"));
        }
        table
    }
}
