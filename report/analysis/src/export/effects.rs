//! The table `effects`.

use std::borrow::Cow;

use anyhow::Result;
use foldhash::HashSet;
use tallygate_core::effects::{Action, Run, Target};
use tallygate_core::hosts::{self, Contact};
use tallygate_receipts::Receipt;
use tallygate_view::body::CallBody;

use super::table::{Layout, Rows, Type, Value};

pub(super) const EFFECTS: Layout = Layout {
    name: "effects",
    mode: crate::output::PRIVATE,
    columns: &[
        ("log", Type::Word),
        ("seq", Type::Seq),
        ("program", Type::Word),
        ("action", Type::Word),
        ("path", Type::Text),
        ("host", Type::Word),
        ("args", Type::Words),
        ("how", Type::Word),
        ("reach", Type::Word),
        ("is_glob", Type::Flag),
        ("is_remote", Type::Flag),
        ("script", Type::Word),
    ],
};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Effect<'a> {
    program: &'a str,
    action: &'a str,
    path: Option<&'a str>,
    host: Option<String>,
    args: &'a [String],
    how: Option<&'a str>,
    reach: Option<&'a str>,
    is_glob: Option<bool>,
    is_remote: Option<bool>,
    script: &'a str,
}

impl<'a> Effect<'a> {
    fn of_run(run: &'a Run) -> Self {
        Self {
            program: &run.program,
            action: "run",
            args: &run.args,
            is_remote: Some(run.remote),
            script: &run.script,
            ..Self::default()
        }
    }

    fn of_target((action, target): (Action, &'a Target)) -> Self {
        let reach = match target.recursive {
            _ if target.only.is_some() || !target.takes.is_empty() => "some",
            true => "all",
            false => "itself",
        };
        Self {
            program: &target.by,
            action: action.as_str(),
            path: Some(&target.path),
            how: Some(target.how.as_str()),
            reach: Some(reach),
            is_glob: Some(target.pattern),
            script: &target.script,
            ..Self::default()
        }
    }

    fn of_contact(contact: &'a Contact) -> Self {
        Self {
            program: &contact.by,
            action: "contact",
            host: (!contact.is_untold()).then(|| hosts::normal(&contact.host)),
            script: &contact.script,
            ..Self::default()
        }
    }
}

pub(super) fn push_effects(
    file: &mut dyn Rows,
    receipt: &Receipt<'_>,
    body: &CallBody,
) -> Result<()> {
    let by_family = body.decision.effects();
    let all = by_family.values().flat_map(|effects| {
        // A run without a program is only a redirect, whose file has a row of its own.
        let runs = effects.runs.iter().filter(|run| !run.program.is_empty()).map(Effect::of_run);
        let contacts = effects.contacts.iter().map(Effect::of_contact);
        runs.chain(effects.targets().map(Effect::of_target)).chain(contacts)
    });
    // Layers that read a call differently each store all that they found.
    let mut seen = HashSet::default();
    all.filter(|effect| seen.insert(effect.clone())).try_for_each(|effect| {
        file.push(&[
            Value::Text(Some(&receipt.log)),
            Value::Seq(receipt.seq),
            Value::Text(unless_empty(effect.program)),
            Value::Text(Some(effect.action)),
            Value::Text(effect.path),
            Value::Text(effect.host.as_deref()),
            Value::Words(&effect.args.iter().map(Cow::from).collect::<Vec<_>>()),
            Value::Text(effect.how),
            Value::Text(effect.reach),
            Value::Flag(effect.is_glob),
            Value::Flag(effect.is_remote),
            Value::Text(unless_empty(effect.script)),
        ])
    })
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
