//! Telling the log and the operator when the key file changes. Requests do not wait for this.

use std::sync::Arc;

use tallygate_engine::Gate;
use tokio::time::sleep;

use super::{RELOAD_EVERY, Service};
use crate::keys::seen;
use crate::tell;

pub(super) async fn follow_keys(service: Arc<Service>) {
    let (mut recorded, mut told) = (None, None);
    loop {
        let problem = match service.keys.named() {
            Ok(Some(keys)) if recorded.as_ref().is_some_and(|it| Arc::ptr_eq(it, &keys)) => None,
            Ok(Some(keys)) => {
                recorded = Some(keys.clone());
                let noted = service.checker.run(move |gate| seen::record_changes(gate, &keys));
                let failure = noted.await.and_then(|it| it.map_err(|error| format!("{error:#}")));
                failure.err().map(|cause| format!("a change of the keys has no receipt: {cause}"))
            }
            Ok(None) if service.keys.has_had_file() => vanished(&service).await,
            Ok(None) => None,
            Err(cause) => Some(format!("{cause}. No named key works until that is mended")),
        };
        match &problem {
            _ if problem == told => {}
            Some(problem) => tell(problem),
            None => tell("the key file is loaded"),
        }
        told = problem;
        sleep(RELOAD_EVERY).await;
    }
}

async fn vanished(service: &Service) -> Option<String> {
    let note = service.checker.run(|gate: &Gate| seen::path(gate.home())).await.ok()?;
    Some(format!(
        "there is no key file at {}, but named keys were in use, so every request needs a key. \
         To do without them, delete {} and start again",
        service.keys.location().path.display(),
        note.display()
    ))
}
