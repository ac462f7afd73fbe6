//! Gemini's switches, and its trust in folders.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Files, Flaw, disabled};
use crate::Host;
use crate::wiring::entries::GEMINI_HOOK_NAME;
use crate::wiring::{Settings, Wired, Wiring};

pub(super) fn flaws(wiring: &Wiring, files: &Files, wired: &[Wired]) -> Vec<Flaw> {
    let names_ours =
        |name: &Value| *name == GEMINI_HOOK_NAME || wired.iter().any(|w| *name == w.command.line());
    let mut flaws = Vec::new();
    for (site, settings) in files {
        let switches = &settings.value["hooksConfig"];
        if switches["enabled"] == false {
            flaws.push(disabled(&site.path, "`hooksConfig.enabled` is false"));
        }
        if switches["disabled"].as_array().is_some_and(|names| names.iter().any(names_ours)) {
            flaws.push(disabled(&site.path, "`hooksConfig.disabled` names it"));
        }
    }
    let asks_for_trust =
        files.iter().all(|(_, file)| file.value["security"]["folderTrust"]["enabled"] != false);
    let trusted = match wiring.folders.var("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
        Some(word @ ("true" | "false")) => Some(word == "true"),
        _ if asks_for_trust => listed_trust(wiring),
        _ => Some(true),
    };
    let (what, remedy) = (
        "Gemini runs no hook at all in a folder that you have not trusted",
        "Trust the folder in `gemini`",
    );
    flaws.extend(match trusted {
        Some(true) => None,
        Some(false) => Some(Flaw::problem("untrusted", &wiring.project, what, remedy)),
        // It will ask at its first start here.
        None => Some(Flaw::warning("untrusted", &wiring.project, what, remedy)),
    });
    flaws
}

/// The longest rule that covers the project decides.
fn listed_trust(wiring: &Wiring) -> Option<bool> {
    let usual = || wiring.folders.of(Host::Gemini).join("trustedFolders.json");
    let file =
        wiring.folders.var("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map_or_else(usual, PathBuf::from);
    let rules = Settings::peek(&file);
    let covering = rules.as_object()?.iter().filter(|(folder, level)| {
        let covered = Path::new(folder).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        covered.is_some_and(|covered| wiring.project.starts_with(covered))
    });
    covering.max_by_key(|(folder, _)| folder.len()).map(|(_, level)| level != "DO_NOT_TRUST")
}
