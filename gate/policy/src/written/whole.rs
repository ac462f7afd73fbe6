//! A whole policy as one TOML document.

use serde_json::{Value, json};
use tallygate_core::text::printable;
use tallygate_core::{Layer, Mode};

use super::{entries, to_toml};
use crate::compile::{Files, Merged, packs_of};
use crate::document::Item;
use crate::format::{in_order, pack_keys, policy_keys};
use crate::snapshot::BuiltIn;
use crate::{Policy, routes};

#[doc(hidden)]
impl Policy {
    /// The files of its layers, below comments that tell what they come to. A single file stands as
    /// it is, so the document loads as a policy. Otherwise each lies in a table named for its layer.
    pub fn to_toml(&self, with_built_in: bool) -> String {
        let files = Files::from_origin(self.origin());
        let mut parts = vec![self.account(&files)];
        let stands_alone = files.layers.len() == 1 && !with_built_in;
        for (index, file) in files.layers.iter().enumerate() {
            let standing = match (file.layer, file.trusted) {
                (Layer::Project, true) => ", which was trusted and so merged into the user's",
                (Layer::Project, false) => ", which was not trusted and so could only tighten",
                _ => "",
            };
            let table =
                match files.layers[..index].iter().filter(|it| it.layer == file.layer).count() {
                    0 => file.layer.to_string(),
                    earlier => format!("{}-{}", file.layer, earlier + 1),
                };
            let policy = in_order(file.policy.to_json(), &policy_keys());
            let text = to_toml(&if stands_alone { policy } else { json!({ table: policy }) });
            parts.push(format!("# The {} policy{standing}\n{text}", file.layer));
        }
        if files.layers.is_empty() {
            parts.push("# There was no policy file, so the built-in default applied.\n".into());
        }
        if with_built_in {
            let text = to_toml(&json!({ "built_in": built_in_table(files.built_in()) }));
            parts.push(format!("# The built-in packs and routes, as they then were\n{text}"));
        }
        parts.join("\n")
    }

    /// What the layers' settings resolve to, under the keys of a policy file.
    pub fn settings_in_force(&self) -> Value {
        let settings = self.settings();
        let (approvals, receipts) = (&settings.approvals, &settings.receipts);
        let all = json!({
            "mode": settings.mode,
            "escalation": settings.escalation,
            "decider": settings.decider,
            "shadow": settings.shadow,
            "mandate.status": if settings.suspended { "suspended" } else { "active" },
            "mandate.on_error": settings.on_error,
            "approvals.ttl": approvals.ttl_seconds,
            "approvals.defer": approvals.defer,
            "approvals.notify": approvals.notify,
            "approvals.url": approvals.url,
            "receipts.sync": receipts.sync,
            "receipts.redact": receipts.redact,
            "receipts.redact_personal": receipts.redact_personal,
            "receipts.keep_receipts_days": receipts.keep_receipts_days,
            "receipts.keep_bodies_days": receipts.keep_bodies_days,
            "receipts.legal_hold": receipts.legal_hold,
        });
        let set = entries(&all).filter(|(_, value)| !value.is_null() && **value != json!([]));
        set.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Comments on the settings in force, and on the rules of each layer.
    fn account(&self, files: &Files) -> String {
        let mut lines = vec!["In force, over all layers:".to_owned()];
        let settings = self.settings_in_force();
        lines.extend(entries(&settings).map(|(key, value)| format!("{key} = {value}")));
        for (Merged { layer, policy }, unit) in files.merged().iter().zip(&self.head.units) {
            let [enforced, observed, off] = [Some(Mode::Enforce), Some(Mode::Observe), None]
                .map(|mode| self.abouts(unit).filter(|it| self.effective_mode(it) == mode).count());
            let packs = json!(packs_of(policy, *layer));
            lines.push(format!(
                "Rules of the {layer} layer: {enforced} enforced, {observed} observed, {off} off. Packs: {packs}"
            ));
        }
        // A control character would end a comment, or make the document invalid.
        lines.iter().map(|line| format!("# {}\n", printable(line))).collect()
    }
}

fn built_in_table(BuiltIn { routes, packs, programs }: BuiltIn) -> Value {
    let mut table = json!({ "packs": {} });
    for (name, file) in packs {
        let mut files = table["packs"][&name].as_array().cloned().unwrap_or_default();
        files.push(in_order(file, &pack_keys()));
        table["packs"][&name] = files.into();
    }
    table["routes"] = in_order(routes, routes::BUILT_IN_FILE);
    if !programs.is_empty() {
        // Reading them as a policy's tables leaves no null, which TOML lacks.
        table["programs"] = Item::from_json(0, &programs.into()).to_json();
    }
    table
}
