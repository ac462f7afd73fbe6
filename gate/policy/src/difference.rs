//! What differs between two policies, as a list and in words.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tallygate_core::text::one_line;
use tallygate_core::{Layer, Mode};

use crate::compile::Files;
use crate::snapshot::BuiltIn;
use crate::written::{bare_name, entries, names_used_by};
use crate::{Policy, RuleInfo, SettingInfo, packs};

/// The values of these settings may hold a token or a private name, so they are never shown.
const DISCREET: [&str; 3] = ["approvals.notify", "decider", "receipts.redact"];
const ROUTE_ORDER: &str = "order of routes";
const LONGEST: usize = 200;
/// How many names one phrase lists.
const NAMED: usize = 4;

tallygate_core::words! {
    /// What a change is about, in the order in which changes are listed.
    pub enum Subject {
        Setting => "setting",
        Pack => "pack",
        Mode => "mode",
        Exception => "exception",
        Rule => "rule",
    }
}

tallygate_core::words! {
    pub enum Alteration { Added => "added", Removed => "removed", Changed => "changed" }
}

/// One difference between two policies. Serialised, it is part of the JSON of several commands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PolicyChange {
    /// Absent for what no single layer says, such as the built-in routes.
    pub layer: Option<Layer>,
    pub subject: Subject,
    pub change: Alteration,
    /// A value, an old and a new value, a new rule's mode, or the keys that differ.
    pub detail: String,
    /// A setting's key, a pack's name, or the rule that the change bears on.
    pub name: String,
}

/// A key of a rule or an exception that differs. A value is absent where the key is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeyChange {
    pub key: String,
    pub was: Option<Value>,
    pub now: Option<Value>,
}

/// The parts of a policy that can be compared. The last text tells the exceptions to one rule apart.
type Outline = BTreeMap<(Option<Layer>, Subject, String, String), Value>;

#[doc(hidden)]
impl Policy {
    /// What `next` says otherwise than this policy. It is empty only if their snapshots are the same.
    pub fn changes_to(&self, next: &Self) -> Vec<PolicyChange> {
        self.changes_with_keys_to(next).into_iter().map(|(change, _)| change).collect()
    }

    /// The same, each with the values that make it up if it is about a rule, an exception, a route or
    /// a program. A built-in rule that only comes or goes has none.
    pub fn changes_with_keys_to(&self, next: &Self) -> Vec<(PolicyChange, Vec<KeyChange>)> {
        if self.snapshot() == next.snapshot() {
            return Vec::new();
        }
        let (mut before, mut after) = (self.outline(), next.outline());
        keep_only_order_of_shared_routes(&mut before, &mut after);
        let has_layer = |outline: &Outline, layer| outline.keys().any(|key| key.0 == layer);
        let mut changes = Vec::new();
        for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let (layer, subject, name, _) = key.clone();
            let mode_in = |outline: &Outline| {
                let mode = outline.get(&(layer, Subject::Mode, name.clone(), String::new()));
                mode.map(shown).unwrap_or_default()
            };
            let alone = |value, outline| match subject {
                // Told apart, so that a policy's own rules are not lost among those of a pack.
                Subject::Rule if is_built_in(&name) => format!("{}, built in", mode_in(outline)),
                Subject::Rule => mode_in(outline),
                Subject::Exception => value_of_exception(value),
                _ => value_of(&name, value).unwrap_or_default(),
            };
            let (change, detail) = match (before.get(key), after.get(key)) {
                (Some(was), Some(now)) if was == now => continue,
                (Some(was), Some(now)) => (Alteration::Changed, contrast(&name, was, now)),
                // The mode of a rule that comes or goes is told with the rule.
                _ if subject == Subject::Mode => continue,
                // What comes and goes with a pack is told by naming the pack.
                _ if layer.is_none() => continue,
                (Some(was), _) => (Alteration::Removed, alone(was, &before)),
                (_, Some(now)) => (Alteration::Added, alone(now, &after)),
                (None, None) => continue,
            };
            let is_whole_layer = has_layer(&before, layer) != has_layer(&after, layer);
            let value = after.get(key).or(before.get(key));
            let is_usual = || is_default(&name, value) && name != "mode";
            if !(is_whole_layer && subject == Subject::Setting && is_usual()) {
                let is_of_a_pack =
                    subject == Subject::Rule && change != Alteration::Changed && is_built_in(&name);
                let keys = match layer.is_none() || is_of_a_pack {
                    true => Vec::new(),
                    false => key_changes(before.get(key), after.get(key)),
                };
                let (name, detail) = (one_line(&name, LONGEST), one_line(&detail, LONGEST));
                changes.push((PolicyChange { layer, subject, change, detail, name }, keys));
            }
        }
        if changes.is_empty() {
            let change = PolicyChange {
                layer: None,
                subject: Subject::Setting,
                change: Alteration::Changed,
                detail: String::new(),
                name: "the order or the spelling of entries".to_owned(),
            };
            changes.push((change, Vec::new()));
        }
        changes.sort_by(|a, b| a.0.cmp(&b.0));
        changes
    }

    fn outline(&self) -> Outline {
        let files =
            Files::from_origin(serde_json::from_slice(&self.snapshot()).unwrap_or_default());
        let mut outline = Outline::new();
        let mut put = |layer, subject, name: &str, which: &str, value: Value| {
            let place = outline.entry((layer, subject, name.to_owned(), which.to_owned()));
            // Two managed files, or two routes of one tool, can each say something under one name.
            place.and_modify(|first| *first = json!([first, value])).or_insert(value);
        };
        put(None, Subject::Setting, "the built-in routes", "", files.routes.to_json());
        put(None, Subject::Setting, "the meaning of functions", "", json!(files.semantics));
        let BuiltIn { packs, programs, .. } = files.built_in();
        if !programs.is_empty() {
            put(None, Subject::Setting, "the evidence pack's programs", "", programs.into());
        }
        for tables in packs.iter().filter_map(|(_, file)| file.get("evidence")) {
            put(None, Subject::Setting, "the evidence pack's tables", "", tables.clone());
        }

        for SettingInfo { layer, key, value, .. } in Self::overview(&self.sources()) {
            let layer = Some(layer);
            let text = |key: &str| value.get(key).map(shown).unwrap_or_default();
            match key.split('.').next().unwrap_or_default() {
                "contract" | "rules" => {}
                "packs" => {
                    let named = value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
                    for pack in named.iter().map(shown).filter(|pack| pack != packs::SELF) {
                        put(layer, Subject::Pack, &pack, "", json!({}));
                    }
                }
                "exception" => {
                    let which = text(if value.get("id").is_some() { "id" } else { "when" });
                    put(layer, Subject::Exception, &text("rule"), &which, value.clone());
                }
                table @ ("route" | "program") if value.is_object() => {
                    let name = format!("{table} {}{}", text("tool"), text("name"));
                    put(layer, Subject::Setting, &name, "", value.clone());
                }
                _ => put(layer, Subject::Setting, &key, "", value.clone()),
            }
        }

        let built_in = definitions(files.packs.iter().map(|(_, file)| file.to_json()));
        let mut own = BTreeMap::new();
        for merged in files.merged() {
            let of_layer: &mut BTreeMap<_, _> = own.entry(merged.layer).or_default();
            let routes = merged.policy.list("route").iter();
            let tools = routes.flat_map(|route| route.texts("tool")).collect();
            put(Some(merged.layer), Subject::Setting, ROUTE_ORDER, "", tools);
            of_layer.extend(definitions([merged.policy.to_json()]));
        }
        let mut modes: BTreeMap<(Layer, String), Option<Mode>> = BTreeMap::new();
        for RuleInfo { id, layer, mode, .. } in self.rules() {
            let strictest = modes.entry((layer, id)).or_default();
            *strictest = mode.max(*strictest);
        }
        for ((layer, id), mode) in modes {
            let definition = own.get(&layer).and_then(|own| own.get(&id)).or(built_in.get(&id));
            put(Some(layer), Subject::Rule, &id, "", definition.cloned().unwrap_or_default());
            put(Some(layer), Subject::Mode, &id, "", mode.map_or("off", Mode::as_str).into());
        }
        outline
    }
}

/// The first route that fits wins, so their order counts. One that comes or goes is told by itself.
fn keep_only_order_of_shared_routes(before: &mut Outline, after: &mut Outline) {
    for &layer in Layer::ALL {
        let key = (Some(layer), Subject::Setting, ROUTE_ORDER.to_owned(), String::new());
        let (Some(Value::Array(was)), Some(Value::Array(now))) =
            (before.remove(&key), after.remove(&key))
        else {
            continue;
        };
        before.insert(key.clone(), was.iter().filter(|tool| now.contains(tool)).cloned().collect());
        after.insert(key, now.iter().filter(|tool| was.contains(tool)).cloned().collect());
    }
}

fn key_changes(was: Option<&Value>, now: Option<&Value>) -> Vec<KeyChange> {
    let keys: BTreeSet<&String> =
        was.into_iter().chain(now).flat_map(entries).map(|(key, _)| key).collect();
    let changes = keys.into_iter().map(|key| {
        let [was, now] = [was, now].map(|table| table?.get(key).cloned());
        KeyChange { key: key.clone(), was, now }
    });
    changes.filter(|change| change.was != change.now).collect()
}

fn is_built_in(rule: &str) -> bool {
    packs::FILES.iter().any(|file| file.pack() == packs::of_rule(rule))
}

/// Whether a layer that says nothing has this value too.
fn is_default(key: &str, value: Option<&Value>) -> bool {
    static DEFAULTS: LazyLock<Vec<SettingInfo>> = LazyLock::new(|| Policy::overview(&[]));
    DEFAULTS.iter().any(|default| default.key == key && Some(&default.value) == value)
}

/// Each rule of the files by its id, with what it takes from its contract and its file.
fn definitions(files: impl IntoIterator<Item = Value>) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    for file in files {
        for contract in file["contract"].as_array().into_iter().flatten() {
            let id = shown(&contract["id"]);
            let head = entries(contract).filter(|(key, _)| *key != "constraint");
            let head: Map<_, _> =
                head.map(|(key, value)| (format!("contract.{key}"), value.clone())).collect();
            for constraint in contract["constraint"].as_array().into_iter().flatten() {
                let mut rule = head.clone();
                rule.extend(entries(constraint).map(|(key, value)| (key.clone(), value.clone())));
                all.insert(format!("{id}.{}", shown(&constraint["id"])), with_names(rule, &file));
            }
            // The rule by which a contract refuses to judge has only the contract's keys.
            all.entry(format!("{id}.require")).or_insert(with_names(head, &file));
        }
    }
    all
}

/// `rule` with the constants and definitions of `file` that it uses, however indirectly.
fn with_names(mut rule: Map<String, Value>, file: &Value) -> Value {
    for (table, key, value) in names_used_by(&rule.clone().into(), file) {
        rule.insert(format!("{table}.{}", bare_name(key)), value.clone());
    }
    rule.into()
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A value that is plain enough to show.
fn value_of(name: &str, value: &Value) -> Option<String> {
    let has_table = value.as_array().into_iter().flatten().chain([value]).any(Value::is_object);
    (!has_table && !DISCREET.contains(&name)).then(|| shown(value))
}

fn value_of_exception(exception: &Value) -> String {
    exception.get("when").map_or_else(|| "always".to_owned(), |it| format!("when {}", shown(it)))
}

fn contrast(name: &str, was: &Value, now: &Value) -> String {
    if let (Some(was), Some(now)) = (value_of(name, was), value_of(name, now)) {
        return format!("{was} → {now}");
    }
    Vec::from_iter(key_changes(Some(was), Some(now)).into_iter().map(|it| it.key)).join(", ")
}

impl PolicyChange {
    /// Whether it only switches rules between `observe`, `enforce` and `off`.
    pub fn is_of_mode(&self) -> bool {
        self.subject == Subject::Mode || (self.subject == Subject::Setting && self.name == "mode")
    }

    /// One phrase for each run of like changes, with its layer: `2 rules added (observe): a.b, a.c`.
    pub fn phrases(changes: &[Self]) -> Vec<(Option<Layer>, String)> {
        let phrase = |alike: &[Self]| {
            let first = alike.first()?;
            let mut words = first.heading(alike.len());
            if alike.len() > 1 {
                let names: Vec<&str> = alike.iter().take(NAMED).map(|it| &*it.name).collect();
                let more = alike.len() - names.len();
                let more = if more > 0 { format!(" and {more} more") } else { String::new() };
                words += &format!(": {}{more}", names.join(", "));
            }
            Some((first.layer, words))
        };
        changes.chunk_by(Self::is_like).filter_map(phrase).collect()
    }

    /// Whether the two differ only in what they name.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.layer, self.subject, self.change, &self.detail)
            == (other.layer, other.subject, other.change, &other.detail)
    }

    /// What is said of a run of `count` changes like this one. Only one that is alone is named.
    pub fn heading(&self, count: usize) -> String {
        let Self { layer, subject, change, detail, name } = self;
        let detail = if detail.is_empty() { String::new() } else { format!(" ({detail})") };
        match (count, subject) {
            (1, Subject::Mode) => format!("mode of {name} {change}{detail}"),
            (1, Subject::Exception) => format!("exception to {name} {change}{detail}"),
            (1, Subject::Setting) if layer.is_none() => format!("{name} {change}{detail}"),
            (1, _) => format!("{subject} {name} {change}{detail}"),
            _ => format!("{count} {subject}s {change}{detail}"),
        }
    }

    /// All the phrases on one line.
    pub fn describe(changes: &[Self]) -> String {
        let phrases = Self::phrases(changes);
        let layers = phrases.chunk_by(|a, b| a.0 == b.0).map(|of_layer| {
            let words: Vec<&str> = of_layer.iter().map(|(_, words)| words.as_str()).collect();
            match of_layer.first().and_then(|(layer, _)| *layer) {
                Some(layer) => format!("{layer} policy: {}", words.join("; ")),
                None => words.join("; "),
            }
        });
        layers.collect::<Vec<_>>().join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    const TEAM: &str = r#"
        packs = []
        constants = { most = 50, unused = 1 }
        define = { small = "tool.input.amount <= const.most" }
        [[contract]]
        id = "team"
        families = ["payment"]
        constraint = [{ id = "small", holds = "small" }, { id = "some", holds = "tool.input.amount > 0" }]
    "#;

    fn user(text: &str) -> Policy {
        Policy::load(&[Source::new(Layer::User, "policy.toml", text)]).unwrap()
    }

    fn told(before: &str, after: &str) -> Vec<String> {
        let changes = user(before).changes_to(&user(after));
        PolicyChange::phrases(&changes).into_iter().map(|(_, words)| words).collect()
    }

    #[test]
    fn a_comment_is_no_change_and_a_snapshot_compares_as_its_policy() {
        assert_eq!(told(TEAM, &format!("# ours\n{TEAM}")), [""; 0]);
        let stored = Policy::from_snapshot(&user(TEAM).snapshot()).unwrap();
        assert_eq!(stored.changes_to(&user(TEAM)), []);
    }

    #[test]
    fn a_rule_changes_with_the_constants_that_it_reads() {
        assert_eq!(
            told(TEAM, &TEAM.replace("50", "90")),
            [
                "setting constants.most changed (50 → 90)",
                "rule team.small changed (constants.most)"
            ]
        );
    }

    #[test]
    fn rules_exceptions_and_packs_that_come_and_go_are_named() {
        let excepted = "[[exception]]\nrule = 'team.small'\nreason = 'Agreed'\n";
        assert_eq!(
            told(TEAM, &(TEAM.replace("\"some\"", "\"any\"") + excepted)),
            [
                "exception to team.small added (always)",
                "rule team.any added (observe)",
                "rule team.some removed (observe)"
            ]
        );
        assert_eq!(told("", "packs = ['guard']")[0], "pack infra removed");
    }

    #[test]
    fn a_switch_is_told_from_any_other_change() {
        let changes = user(TEAM).changes_to(&user(&format!("{TEAM}[rules]\n'team.some' = 'off'")));
        assert!(changes.iter().all(PolicyChange::is_of_mode));
        let words = PolicyChange::describe(&changes);
        assert_eq!(words, "user policy: mode of team.some changed (observe → off)");
    }

    #[test]
    fn routes_that_trade_places_are_told_beside_any_other_change() {
        let route = |tool| format!("[[route]]\ntool = '{tool}'\nfamily = 'payment'\n");
        let (before, after) =
            (route("a*") + &route("ab"), route("ab") + &route("c") + &route("a*"));
        assert_eq!(
            told(&before, &after),
            [
                r#"setting route ["c"] added"#,
                r#"setting order of routes changed (["a*","ab"] → ["ab","a*"])"#
            ]
        );
    }

    #[test]
    fn the_address_of_a_notifier_is_not_shown() {
        let notify = |url| format!("approvals.notify = ['post', '{url}']");
        assert_eq!(told(&notify("old"), &notify("new")), ["setting approvals.notify changed"]);
    }
}
