//! A loaded policy.

use std::fmt;

use serde::Serialize;
use tallygate_catalogue::Catalogue;
use tallygate_core::text::one_line;
use tallygate_core::wildcard::like;
use tallygate_core::{Finding, Layer, Mode, Time, Verdict};

use crate::arena::{Arena, At, Damaged};
use crate::compile::{self, Files};
use crate::compiled::{About, Head, Unit, Waiver};
use crate::decoded::Decoded;
use crate::expr::Node;
use crate::routes::Route;
use crate::snapshot::{self, Origin, Semantics};
use crate::{LoadError, Recourse, Settings, Source, packs};

/// For how long before a mandate or an exception expires the person is warned.
const NOTICE_SECONDS: i64 = 14 * 86_400;

/// The layers of a policy with the packs that they load, checked and ready for [`crate::decide`].
#[derive(Clone)]
pub struct Policy {
    pub(crate) arena: Arena,
    pub(crate) head: Head,
    nodes: Decoded<Node, 1024>,
    pub(crate) routes: Decoded<Route, 16>,
}

/// One rule of a policy.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RuleInfo {
    pub id: String,
    pub layer: Layer,
    pub verdict: Verdict,
    /// Absent if the rule is off.
    pub mode: Option<Mode>,
    pub description: String,
    #[serde(skip)]
    pub recourse: Recourse,
}

#[doc(hidden)]
impl Policy {
    /// The form that is stored with receipts: JSON that holds the built-in packs and routes too,
    /// and none of the service's keys. Every later release opens it.
    pub fn snapshot(&self) -> Vec<u8> {
        let mut origin = self.origin();
        if origin.built_in.is_none() {
            origin.built_in = Some(Files::from_origin(self.origin()).built_in());
        }
        serde_json::to_vec(&origin).unwrap_or_default()
    }

    pub fn from_snapshot(bytes: &[u8]) -> Result<Self, LoadError> {
        let origin: Origin = serde_json::from_slice(bytes).map_err(LoadError::of_snapshot)?;
        let is_known = origin.format == snapshot::FORMAT && origin.semantics <= Semantics::CURRENT;
        if !is_known || origin.built_in.is_none() {
            return Err(LoadError::of_snapshot("a later release wrote it"));
        }
        compile::compile(&Files::from_origin(origin), Vec::new())
    }

    /// Whether its keys and functions have the meaning of release 0.1, which can write no other.
    pub fn has_first_semantics(&self) -> bool {
        self.head.semantics.is_first()
    }

    /// Sources that load as the same layers, without their comments, examples and keys.
    pub fn sources(&self) -> Vec<Source> {
        let sources = self.origin().layers.into_iter().map(|stored| {
            let path = format!("the stored {} policy", stored.layer);
            let text = toml::to_string(&stored.policy).unwrap_or_default();
            Source { trusted: stored.trusted, ..Source::new(stored.layer, path, text) }
        });
        sources.collect()
    }

    pub(crate) fn origin(&self) -> Origin {
        self.arena.get(self.head.origin).ok().and_then(Origin::unpack).unwrap_or_default()
    }

    /// The compiled form, which opens at once but only in this very build. It holds the service's keys.
    pub fn to_cache(&self) -> Vec<u8> {
        self.arena.0.clone()
    }

    pub fn from_cache(bytes: Vec<u8>) -> Option<Self> {
        Self::open(Arena(bytes))
    }

    pub(crate) fn open(arena: Arena) -> Option<Self> {
        Some(Self {
            head: arena.root().ok()?,
            arena,
            nodes: Decoded::default(),
            routes: Decoded::default(),
        })
    }

    #[inline]
    pub(crate) fn node(&self, at: At) -> Result<&Node, Damaged> {
        self.nodes.get(&self.arena, at)
    }

    pub fn settings(&self) -> &Settings {
        &self.head.settings
    }

    /// A pack's table of settings, such as `tiers`, in each layer that has one.
    pub fn tables(&self, name: &str) -> Vec<(Layer, serde_json::Value)> {
        let in_layer = |unit: &Unit| {
            let table = unit.tables.iter().find(|table| table.name == name)?;
            Some((unit.layer, self.arena.get::<&str>(table.json).ok()?.parse().ok()?))
        };
        self.head.units.iter().filter_map(in_layer).collect()
    }

    /// The programs that one layer teaches.
    pub(crate) fn programs_of(&self, unit: &Unit) -> Vec<Catalogue<'_>> {
        let compiled = unit.programs.iter().flat_map(|at| self.arena.get(*at));
        compiled.map(Catalogue::from_compiled).collect()
    }

    /// The programs that the layers teach, but for an untrusted project's, which could otherwise hide
    /// any argument from the record by calling it a secret.
    pub fn trusted_programs(&self) -> Vec<Catalogue<'_>> {
        let trusted = self.head.units.iter().filter(|unit| unit.layer != Layer::Project);
        trusted.flat_map(|unit| self.programs_of(unit)).collect()
    }

    pub fn enforces_anything(&self) -> bool {
        self.head.units.iter().any(|unit| unit.enforces)
    }

    /// Whether the layer enforces a rule or suspends the agent.
    pub fn stops_calls_in(&self, layer: Layer) -> bool {
        self.head.units.iter().any(|unit| unit.layer == layer && (unit.enforces || unit.suspended))
    }

    /// The highest layer that suspends the agent.
    pub fn suspended_by(&self) -> Option<Layer> {
        self.head.units.iter().find(|unit| unit.suspended).map(|unit| unit.layer)
    }

    /// Whether a finding under this policy is acted on.
    pub fn mode_of(&self, finding: &Finding) -> Mode {
        if finding.rule == Finding::SUSPENDED {
            return Mode::Enforce;
        }
        let modes = self.rules_behind(finding).filter_map(|about| self.effective_mode(&about));
        modes.max().unwrap_or(self.strictest_mode())
    }

    /// Whom to ask about a finding, if its layer says. `finding.layer` is that layer's name.
    pub fn contact_for(&self, finding: &Finding) -> Option<&str> {
        let in_layer = || self.head.units.iter().filter(|unit| unit.layer == finding.layer);
        // Of two managed policies, the one that can have made the finding answers for it.
        let can_have_made = |unit: &&Unit| match finding.rule.as_str() {
            Finding::SUSPENDED => unit.suspended,
            Finding::ERROR => true,
            rule => self.abouts(unit).any(|about| about.id == rule && about.mode.is_some()),
        };
        in_layer().filter(can_have_made).find_map(|unit| unit.contact.as_deref())
    }

    /// The rules of the finding's layer that have its id.
    pub(crate) fn rules_behind(&self, finding: &Finding) -> impl Iterator<Item = About<'_>> {
        let units = self.head.units.iter().filter(|unit| unit.layer == finding.layer);
        let is_named =
            |at: &At| self.arena.get(*at).is_ok_and(|id: &[u8]| id == finding.rule.as_bytes());
        let named = units.flat_map(|unit| self.arena.positions(unit.rules)).filter(is_named);
        named.flat_map(|at| self.arena.get(at))
    }

    pub(crate) fn effective_mode(&self, about: &About<'_>) -> Option<Mode> {
        if packs::protects_the_gate(about.id) { Some(self.strictest_mode()) } else { about.mode }
    }

    fn strictest_mode(&self) -> Mode {
        if self.enforces_anything() { Mode::Enforce } else { Mode::Observe }
    }

    /// Whether some layer's mandate has run out, so that every call is BLOCK.
    pub fn has_expired(&self, now: Time) -> bool {
        self.head.units.iter().any(|unit| unit.expires.is_some_and(|end| end <= now.timestamp()))
    }

    /// What the person should know at `now`: what is ignored, and what is about to expire.
    pub fn warnings(&self, now: Time) -> Vec<String> {
        [self.head.warnings.clone(), self.expiry_warnings(now)].concat()
    }

    /// The warnings about what expires soon, which quote no file.
    pub fn expiry_warnings(&self, now: Time) -> Vec<String> {
        let mut warnings = Vec::new();
        let day = |end| Time::from_timestamp_secs(end).unwrap_or_default().date_naive();
        let is_near = |end: &i64| *end - now.timestamp() <= NOTICE_SECONDS;
        for unit @ Unit { layer, .. } in &self.head.units {
            if let Some(end) = unit.expires.filter(is_near) {
                let verb = if end > now.timestamp() { "expires" } else { "expired" };
                warnings.push(format!("The mandate of the {layer} policy {verb} on {}", day(end)));
            }
            for Waiver { id, expires, .. } in self.arena.each(unit.expiring).flatten() {
                if let Some(end) = expires.filter(|end| is_near(end) && *end > now.timestamp()) {
                    let id = one_line(id, 100);
                    warnings.push(format!("The exception {id} expires on {}", day(end)));
                }
            }
        }
        warnings
    }

    /// Every rule of every layer, those that are off included.
    pub fn rules(&self) -> Vec<RuleInfo> {
        let in_layer = |unit: &Unit| -> Vec<RuleInfo> {
            let info = |about: About<'_>| RuleInfo {
                id: about.id.to_owned(),
                layer: unit.layer,
                verdict: about.verdict,
                mode: self.effective_mode(&about),
                description: self.arena.get(about.description).unwrap_or_default(),
                recourse: about.recourse,
            };
            self.abouts(unit).map(info).collect()
        };
        self.head.units.iter().flat_map(in_layer).collect()
    }

    pub(crate) fn abouts(&self, unit: &Unit) -> impl Iterator<Item = About<'_>> {
        self.arena.each(unit.rules).flatten()
    }

    /// Whether an uneventful call of the tool needs no receipt. Every trusted layer must say so.
    pub fn is_quiet(&self, tool: &str) -> bool {
        let mut trusted = self.head.units.iter().filter(|unit| unit.layer != Layer::Project);
        trusted.all(|unit| unit.quiet_tools.iter().any(|pattern| like(pattern, tool)))
    }

    /// The family that each layer routes the tool to; empty where it has no route.
    pub fn families_of(&self, tool: &str) -> impl Iterator<Item = &str> {
        self.head.units.iter().filter_map(move |unit| self.family_of(unit, tool).ok())
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy").field("settings", self.settings()).finish_non_exhaustive()
    }
}
