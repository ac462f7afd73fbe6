//! Binding a call to its key: who the caller is, and the fields of `platform` that it cannot choose.

use axum::http::StatusCode;
use serde_json::{Map, Value};
use tallygate_core::spelling::folds_to;
use tallygate_core::{Call, text};

use super::refusal::Refusal;
use crate::keys::Holder;

const MAX_SHOWN: usize = 100;

impl Holder {
    /// Refuses a payload that gives a fixed field another value, in `platform` or in a field of its
    /// own that becomes one. It is asked of the payload, where one claim cannot yet cover another.
    pub(super) fn check_payload(&self, payload: &Value) -> Result<(), Refusal> {
        if self.platform.is_empty() {
            return Ok(());
        }
        let Some(fields) = payload.as_object() else { return Ok(()) };
        self.check(&tallygate_hosts::platform_of(fields))?;
        let stated = fields.iter().filter(|(name, _)| folds_to(name, "platform"));
        stated.filter_map(|(_, value)| value.as_object()).try_for_each(|fields| self.check(fields))
    }

    pub(super) fn check(&self, platform: &Map<String, Value>) -> Result<(), Refusal> {
        let mut claims = platform.iter().filter(|(_, claimed)| !claimed.is_null());
        let rival = claims.find_map(|(field, claimed)| {
            let (name, fixed) = self.platform.iter().find(|(name, _)| folds_to(name, field))?;
            (claimed != fixed).then_some((name, fixed, claimed))
        });
        let Some((name, fixed, claimed)) = rival else { return Ok(()) };
        let claimed = text::one_line(&claimed.to_string(), MAX_SHOWN);
        let cause = format!(
            "the key fixes `platform.{name}` as {fixed:?}, and the request claims {claimed}"
        );
        Err(Refusal::new(StatusCode::FORBIDDEN, cause))
    }

    /// Names the caller, and puts the fixed fields in the place of whatever was claimed.
    pub(super) fn sign(&self, call: &mut Call) {
        call.caller.clone_from(&self.name);
        self.fix_platform(call);
    }

    pub(super) fn fix_platform(&self, call: &mut Call) {
        for (name, value) in &self.platform {
            call.platform.retain(|field, _| !folds_to(field, name));
            call.platform.insert(name.clone(), value.as_str().into());
        }
    }
}
