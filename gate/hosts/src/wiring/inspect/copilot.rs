//! Copilot's switches, and its trust in folders.

use super::{Files, Flaw, disabled};
use crate::Host;
use crate::wiring::{Scope, Settings, Wired, Wiring};

pub(super) fn flaws(wiring: &Wiring, files: &Files, wired: &[Wired]) -> Vec<Flaw> {
    if wired.iter().any(|wired| wired.site.scope == Scope::Managed) {
        return Vec::new();
    }
    let of_the_project = [".github/copilot", ".claude"].into_iter().flat_map(|folder| {
        ["settings.json", "settings.local.json"].map(|name| wiring.project.join(folder).join(name))
    });
    let paths = of_the_project.chain(files.iter().map(|(site, _)| site.path.clone()));
    let disabling = paths.filter(|path| Settings::peek(path)["disableAllHooks"] == true);
    let mut flaws: Vec<Flaw> =
        disabling.map(|path| disabled(&path, "`disableAllHooks` is true")).collect();
    if wired.iter().all(|wired| wired.site.scope == Scope::Project) && !is_trusted(wiring) {
        let what = "Copilot skips the hooks of a project that you have not trusted";
        flaws.push(Flaw::warning(
            "untrusted",
            &wiring.project,
            what,
            "Trust the folder in `copilot`",
        ));
    }
    flaws
}

fn is_trusted(wiring: &Wiring) -> bool {
    let config = Settings::peek(&wiring.folders.of(Host::Copilot).join("config.json"));
    let mut listed = config["trustedFolders"].as_array().into_iter().flatten();
    listed.any(|folder| folder.as_str().is_some_and(|folder| wiring.project.starts_with(folder)))
        || wiring.folders.var("COPILOT_ALLOW_ALL").as_deref() == Some("true")
}
