//! The state that replicas share, in PostgreSQL: named records, and leases on their names.
//!
//! A lease is a set of advisory locks. The leases that wait at one moment share a transaction, called
//! a round, so that a check costs the server only a few rows. Every function here blocks its thread.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod address;
mod certificate;
mod connection;
mod database;
mod failure;
mod queue;
mod records;
mod round;
mod schema;
mod tls;
mod upkeep;

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use address::Address;
use database::Database;
pub use database::Status;
use failure::Kind;
use queue::Queue;
use tallygate_engine::internal::shared::{Cause, Identity, Lease, Name, Remembered, Server};
use tallygate_engine::{Error, Home};

/// The variable that gives the password if the URL has none.
pub const PASSWORD_VARIABLE: &str = "PGPASSWORD";

/// One replica's use of the database. Its threads run until the process ends.
pub struct Postgres {
    database: Arc<Database>,
    queue: Arc<Queue>,
}

impl Postgres {
    /// Connects, and brings the tables up to date. It fails only for what waiting would not mend:
    /// a server that is out of reach is tried again. Each change of status is sent to `news`.
    pub fn open(url: &str, home: &Home, news: mpsc::Sender<Status>) -> Result<Self, Error> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let address =
            Address::parse(url, home.user_home(), variable).map_err(Error::SharedState)?;
        let database = Arc::new(Database::new(address, Remembered::in_home(home)?, news));
        if let Err(failure) = database.probe()
            && failure.kind == Kind::Refused
        {
            return Err(Error::SharedState(failure.to_string()));
        }
        let queue = Arc::new(Queue::new(database.clone()));
        let (watched, swept, served) = (database.clone(), database.clone(), queue.clone());
        in_background(move || upkeep::watch(&watched))
            .and_then(|()| in_background(move || upkeep::sweep(&swept)))
            .and_then(|()| in_background(move || served.start_rounds()))
            .map_err(Error::Other)?;
        Ok(Self { database, queue })
    }

    /// Whether the database could be used a moment ago.
    pub fn is_up(&self) -> bool {
        self.database.is_up()
    }

    /// Whether its password came from [`PASSWORD_VARIABLE`].
    pub fn uses_password_variable(&self) -> bool {
        self.database.address.uses_password_variable
    }
}

impl Server for Postgres {
    fn identity(&self) -> Result<Identity, Cause> {
        self.database.identity()
    }

    fn lease(&self, names: &[Name], deadline: Instant) -> Result<Box<dyn Lease + '_>, Cause> {
        Ok(Box::new(self.queue.lease(names, deadline)?))
    }

    fn read(&self, name: &Name, deadline: Instant) -> Result<Option<Vec<u8>>, Cause> {
        self.database.record(name, deadline)
    }

    fn ranked(&self, rank: u64, deadline: Instant) -> Result<Vec<Vec<u8>>, Cause> {
        self.database.read(deadline, |connection| records::ranked(connection, rank))
    }
}

fn in_background(work: impl FnOnce() + Send + 'static) -> Result<(), String> {
    let started = thread::Builder::new().name("postgres".into()).spawn(work);
    started.map(drop).map_err(|error| format!("cannot start a thread: {error}"))
}
