//! `[cases]`, and the contracts that could never see one.

use crate::compiled::CaseLayout;
use crate::document::Item;
use crate::problem::Flaw;
use crate::routes;

pub(super) fn layout(policy: &Item, flaws: &mut Vec<Flaw>) -> Option<CaseLayout> {
    let cases = policy.get("cases")?;
    check(cases, flaws);
    let markers = cases.text("markers").unwrap_or(".markers");
    Some(CaseLayout {
        root: cases.text("root").map(str::to_owned),
        markers: markers.trim_start_matches("./").trim_matches('/').to_owned(),
        id_paths: cases.texts("id").map(|path| path.trim().to_owned()).collect(),
    })
}

fn check(cases: &Item, flaws: &mut Vec<Flaw>) {
    if cases.get("root").is_none() && cases.list("id").is_empty() {
        let flaw = Flaw::error(cases.span, "`cases` needs `root`, `id` or both");
        flaws.push(flaw.help("`root` is the cases' folder, and `id` the argument that names one"));
    }
    if let Some(markers) = cases.get("markers") {
        let folder = markers.as_text().unwrap_or_default().trim_start_matches("./");
        if folder.trim_end_matches('/').split('/').any(|name| ["", ".", ".."].contains(&name)) {
            flaws.push(Flaw::error(markers.span, "`markers` must name a folder inside each case"));
        } else if cases.get("root").is_none() {
            flaws.push(Flaw::error(markers.span, "`markers` needs `root`, where the cases lie"));
        }
    }
    for id in cases.list("id") {
        let path = id.as_text().unwrap_or_default().trim();
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        let names = path.strip_prefix("tool.input.").or(path.strip_prefix("platform."));
        if !names.is_some_and(|names| names.split('.').all(is_name)) {
            let flaw = Flaw::error(id.span, "`id` must be a path in `tool.input` or `platform`");
            flaws.push(flaw.help("as in \"tool.input.customer_id\""));
        }
    }
}

/// The warning for a `contract` that reads `case`, if none of its calls can have one.
pub(super) fn doubt(contract: &Item, policy: &Item, built_in_routes: &Item) -> Option<Flaw> {
    let warning = |why: &str| {
        let id = contract.text("id").unwrap_or_default();
        Flaw::warning(contract.span, format!("`{id}` reads `case`, but {why}"))
    };
    let by_id = "name the argument that holds a case's id, as in `id = \"tool.input.customer_id\"`";
    if policy.get("cases").is_none() {
        let help = format!("under [cases], say where cases lie with `root`, or {by_id}");
        return Some(warning("no call has one").help(help));
    }
    let families: Vec<&str> = contract.texts("families").collect();
    let touches_paths = |family: &&str| routes::may_touch_paths(family, policy, built_in_routes);
    if !policy.list("cases.id").is_empty()
        || families.is_empty()
        || families.iter().any(touches_paths)
    {
        return None;
    }
    let why = format!("can never see one: no call of `{}` touches a path", families.join("` or `"));
    Some(warning(&why).help(format!("under [cases], {by_id}")))
}
