//! Who made the calls whose bodies are erased, expired or left out.
//!
//! Their chain lines keep a pseudonym of the person, and other calls under it may still have names.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use tallygate_view::body::Origin;

use super::digest::shown;
use crate::stores::Roster;
use crate::{Stores, UNKNOWN};

/// What is known of the calls under one `actor` pseudonym.
#[derive(Clone, Default)]
pub(super) struct Actor {
    /// The origin of its first call that has a body.
    named: Option<Origin>,
    pub(super) lacks_bodies: bool,
}

impl Actor {
    /// `origin` is what the call's body says, if it has one.
    pub(super) fn note_call(&mut self, origin: Option<&Origin>) {
        self.lacks_bodies |= origin.is_none();
        if self.named.is_none() {
            self.named = origin.cloned();
        }
    }
}

/// The logs of one installation: a log, or all that one enrolled key signs.
#[derive(Clone, Default)]
struct Installation {
    first_log: String,
    actors: BTreeMap<String, Actor>,
}

#[derive(Clone, Default)]
pub(super) struct Identities {
    installations: HashMap<String, Installation>,
    /// Each log and actor that was given an origin, with what was known at the time.
    given: HashSet<(String, String, Origin)>,
}

impl Identities {
    pub(super) fn learn(&mut self, log: &str, actors: &[(String, Actor)], roster: &Roster) {
        let new = || Installation { first_log: log.to_owned(), ..Installation::default() };
        let installation = self.installations.entry(owner(log, roster)).or_insert_with(new);
        for (pseudonym, actor) in actors {
            let known = installation.actors.entry(pseudonym.clone()).or_default();
            known.named = known.named.take().or_else(|| actor.named.clone());
        }
    }

    /// The origin of a call by `actor` that has no body. Its project is lost with the body.
    pub(super) fn give_origin(&mut self, log: &str, actor: &str, roster: &Roster) -> Origin {
        let origin = self.origin(log, actor, roster);
        self.given.insert((log.to_owned(), actor.to_owned(), origin.clone()));
        origin
    }

    pub(super) fn has_met_calls_without_body(&self) -> bool {
        !self.given.is_empty()
    }

    /// Whether a later body has told more about a call that was counted already.
    pub(super) fn has_learned_too_late(&self, roster: &Roster) -> bool {
        self.given.iter().any(|(log, actor, given)| *given != self.origin(log, actor, roster))
    }

    fn origin(&self, log: &str, actor: &str, roster: &Roster) -> Origin {
        let installation = self.installations.get(&owner(log, roster));
        let mut origin = installation.map(|known| known.origin_of(actor)).unwrap_or_default();
        use_enrolled_names(&mut origin, log, roster);
        let first_log = installation.map_or(log, |known| &known.first_log);
        name_unknowns_after_log(&mut origin, first_log);
        origin
    }
}

/// Names the people behind calls as the report does, for a command that makes its own pass.
#[derive(Clone, Default)]
pub struct People(Identities);

impl People {
    /// Takes note of a call by `actor`, with its origin if it has a body.
    pub fn learn(&mut self, stores: &Stores, log: &str, actor: &str, origin: Option<Origin>) {
        let actor = (actor.to_owned(), Actor { named: origin, ..Actor::default() });
        self.0.learn(log, &[actor], &stores.roster);
    }

    /// Who made a call by `actor`. `recorded` is the name in its body, if it has one.
    pub fn name(&self, stores: &Stores, log: &str, actor: &str, recorded: Option<&str>) -> String {
        let recorded = recorded.map(|person| Origin { person: person.into(), ..Origin::default() });
        shown(&self.origin(stores, log, actor, recorded).person)
    }

    /// The same, with the machine and the project.
    pub fn origin(
        &self,
        stores: &Stores,
        log: &str,
        actor: &str,
        recorded: Option<Origin>,
    ) -> Origin {
        let Some(mut origin) = recorded else { return self.0.origin(log, actor, &stores.roster) };
        use_enrolled_names(&mut origin, log, &stores.roster);
        origin
    }
}

impl Installation {
    fn origin_of(&self, actor: &str) -> Origin {
        let own = self.actors.get(actor).and_then(|actor| actor.named.as_ref());
        let any = own.or_else(|| self.actors.values().find_map(|actor| actor.named.as_ref()));
        let person = match (own, any) {
            (None, _) if self.actors.len() > 1 => format!("actor={actor:.8}"),
            (_, Some(named)) => named.person.clone(),
            (_, None) => UNKNOWN.to_owned(),
        };
        let machine = any.map_or(UNKNOWN, |named| &named.machine).to_owned();
        Origin { person, machine, project: UNKNOWN.to_owned() }
    }
}

fn owner(log: &str, roster: &Roster) -> String {
    roster.signer(log).map_or_else(|| log.to_owned(), |signer| signer.key.to_string())
}

/// Gives the calls of a shipped log the names under which its key was enrolled.
pub(super) fn use_enrolled_names(origin: &mut Origin, log: &str, roster: &Roster) {
    let Some(signer) = roster.signer(log) else { return };
    for (name, enrolled) in
        [(&mut origin.machine, &signer.machine), (&mut origin.person, &signer.person)]
    {
        enrolled.iter().for_each(|enrolled| name.clone_from(enrolled));
    }
}

/// Names an unknown machine or person after the log, so that those of two logs are counted apart.
pub(super) fn name_unknowns_after_log(origin: &mut Origin, log: &str) {
    if origin.machine == UNKNOWN {
        origin.machine = format!("log={log:.8}");
    }
    if origin.person == UNKNOWN {
        origin.person = format!("user of {}", origin.machine);
    }
}
