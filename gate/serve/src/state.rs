//! `--state`: the sessions, totals and approvals that this replica shares with others.

use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use tallygate_engine::internal::shared::SharedStore;
use tallygate_engine::{Gate, Home};
use tallygate_postgres::{PASSWORD_VARIABLE, Postgres, Status};

use crate::tell;

pub(crate) struct State {
    server: Arc<Postgres>,
    untold: Mutex<Option<mpsc::Receiver<Status>>>,
}

impl State {
    /// It blocks, so call it outside the runtime.
    pub(crate) fn open(url: &str, home: &Home) -> Result<Self> {
        let (news, untold) = mpsc::channel();
        Ok(Self { server: Arc::new(Postgres::open(url, home, news)?), untold: Some(untold).into() })
    }

    pub(crate) fn attach_to(&self, gate: Gate) -> Gate {
        let store = SharedStore::new(gate.home(), self.server.clone());
        gate.with_store(store)
    }

    pub(crate) fn is_up(&self) -> bool {
        self.server.is_up()
    }

    /// The variable besides the URL's that an agent's server must not see.
    pub(crate) fn secret_variable(&self) -> Option<&'static str> {
        self.server.uses_password_variable().then_some(PASSWORD_VARIABLE)
    }

    /// Tells the operator how the database is, and from now on of each change.
    pub(crate) fn start_telling(&self) {
        let Some(news) = self.untold.lock().take() else { return };
        thread::spawn(move || {
            for status in news {
                tell(match status {
                    Status::Up { id, is_encrypted } => {
                        let with = if is_encrypted { "with" } else { "without" };
                        format!("the shared state {id} is up, {with} TLS")
                    }
                    Status::Down(cause) => format!("the shared state is down: {cause}"),
                });
            }
        });
    }
}
