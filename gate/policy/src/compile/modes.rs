//! Which rules a layer enforces, observes or switches off, and its exceptions to them.

use tallygate_core::wildcard::like;
use tallygate_core::{Finding, Mode, Time};

use crate::arena::{ArenaWriter, At};
use crate::compiled::Waiver;
use crate::document::{Item, Span};
use crate::packs;
use crate::problem::Flaw;

pub(super) struct Modes<'p> {
    policy: &'p Item,
    pub(super) default: Mode,
    /// The strictest mode that the layer may have.
    ceiling: Mode,
    /// Each exception with its [`Waiver`].
    exceptions: Vec<(&'p Item, At)>,
}

impl<'p> Modes<'p> {
    pub(super) fn new(
        policy: &'p Item,
        ceiling: Mode,
        arena: &mut ArenaWriter,
        flaws: &mut Vec<Flaw>,
    ) -> Self {
        let all = policy.list("exception");
        let exceptions = all.iter().enumerate().map(|(index, exception)| {
            let text = |key| exception.text(key).unwrap_or_default();
            for key in ["owner", "expires"].into_iter().filter(|key| exception.get(key).is_none()) {
                flaws.push(Flaw::warning(exception.span, format!("this exception has no `{key}`")));
            }
            let waiver = Waiver {
                id: &exception_id(exception, &all[..index]),
                reason: text("reason"),
                owner: text("owner"),
                expires: exception.parsed("expires").map(|at: Time| at.timestamp()),
            };
            (exception, arena.add(&waiver))
        });
        let default = policy.parsed("mode").unwrap_or(Mode::Observe).min(ceiling);
        Self { policy, default, ceiling, exceptions: exceptions.collect() }
    }

    /// A rule's mode, which is absent if it is off. The most specific pattern wins, and of two that
    /// are equally so the stricter.
    pub(super) fn of(&self, rule: &str) -> Option<Mode> {
        let fitting = self.policy.table("rules").filter(|(pattern, _)| like(pattern, rule));
        let ranked = fitting.map(|(pattern, mode)| {
            let plain = pattern.bytes().filter(|byte| *byte != b'*').count();
            (pattern == rule, plain, mode.as_text().and_then(|word| word.parse().ok()))
        });
        let mode = ranked.max().map_or(Some(self.default), |(.., mode)| mode);
        let mode = mode.map(|mode: Mode| mode.min(self.ceiling));
        if packs::protects_the_gate(rule) { mode.or(Some(Mode::Observe)) } else { mode }
    }

    /// The mode of a rule without which others could be got around. It is enforced when they are,
    /// unless `[rules]` names it exactly.
    pub(super) fn of_support(&self, rule: &str, others_enforced: bool) -> Option<Mode> {
        let is_named = self.policy.table("rules").any(|(pattern, _)| pattern == rule);
        if others_enforced && !is_named { Some(Mode::Enforce) } else { self.of(rule) }
    }

    pub(super) fn exceptions_to(&self, rule: &str) -> impl Iterator<Item = (&'p Item, At)> {
        self.exceptions.iter().copied().filter(move |(exception, _)| {
            let pattern = exception.text("rule").unwrap_or_default();
            // The gate's protection of itself is never lifted in passing.
            let is_meant = !packs::protects_the_gate(rule) || packs::protects_the_gate(pattern);
            is_meant && like(pattern, rule)
        })
    }

    pub(super) fn expiring(&self) -> Vec<At> {
        let dated =
            self.exceptions.iter().filter(|(exception, _)| exception.get("expires").is_some());
        dated.map(|(_, waiver)| *waiver).collect()
    }

    /// Reports the patterns that fit none of the layer's `own` rules. Those of the layers `above`
    /// and of packs that are not loaded are no misspelling.
    pub(super) fn check_patterns(&self, own: &[String], above: &[String], flaws: &mut Vec<Flaw>) {
        for rule in self.policy.list("exception").iter().filter_map(|it| it.get("rule")) {
            flaws.extend(rule.as_text().and_then(|it| unmatched(it, rule.span, own, above)));
        }
        for (pattern, mode) in self.policy.table("rules") {
            flaws.extend(unmatched(pattern, mode.key_span, own, above));
            if packs::protects_the_gate(pattern) && mode.as_text() != Some("enforce") {
                let message =
                    "the `self` pack is enforced whenever any rule is, whatever this says";
                flaws.push(Flaw::warning(mode.span, message));
            }
        }
    }
}

/// How receipts name an exception that follows the `earlier` ones of its layer.
pub(crate) fn exception_id(exception: &Item, earlier: &[Item]) -> String {
    let rule = exception.text("rule").unwrap_or_default();
    let alike = earlier.iter().filter(|other| other.text("rule") == Some(rule)).count();
    exception.text("id").map_or_else(|| format!("{rule}#{}", alike + 1), str::to_owned)
}

fn unmatched(pattern: &str, span: Span, own: &[String], above: &[String]) -> Option<Flaw> {
    let fits = |ids: &[String]| ids.iter().any(|id| like(pattern, id));
    let pack = packs::of_rule(pattern);
    let is_loaded = own.iter().any(|id| packs::of_rule(id) == pack);
    let idle = |why: &str| Some(Flaw::warning(span, format!("`{pattern}` changes nothing: {why}")));
    match () {
        () if fits(own) => None,
        () if fits(above) => idle("it names rules of another layer"),
        () if packs::NAMES.contains(&pack) && !is_loaded => idle("its pack is not loaded"),
        () if [Finding::ERROR, Finding::SUSPENDED].contains(&pattern) => {
            idle("this finding is not a rule's")
        }
        () => {
            let groups = own
                .iter()
                .flat_map(|id| id.match_indices('.').map(|(dot, _)| format!("{}.*", &id[..dot])));
            let known = groups.chain(own.iter().cloned());
            let flaw = Flaw::error(span, format!("no rule has an id like `{pattern}`"));
            Some(flaw.help("`tallygate policy show` lists the rules").suggest(pattern, known))
        }
    }
}
