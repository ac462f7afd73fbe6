//! The connections of one replica, and whether they work.

use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tallygate_engine::internal::shared::{Cause, Identity, Name, Remembered};

use crate::address::Address;
use crate::connection::Connection;
use crate::failure::{Failure, Kind};
use crate::{records, schema};

/// Reads have connections of their own, because a lease reads while its round has one.
const MAX_READERS: usize = 4;
/// While failing takes longer than this, calls are refused without a try of their own.
const QUICK_FAILURE: Duration = Duration::from_millis(500);

/// What the operator is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Up { id: String, is_encrypted: bool },
    Down(String),
}

enum Health {
    Untried,
    Up { is_encrypted: bool },
    Down { failure: Failure, is_slow: bool },
}

pub(crate) struct Database {
    pub(crate) address: Address,
    remembered: Remembered,
    identity: OnceLock<Identity>,
    idle: Mutex<Vec<Connection>>,
    readers: Mutex<usize>,
    reader_left: Condvar,
    health: Mutex<Health>,
    news: mpsc::Sender<Status>,
}

impl Database {
    pub(crate) fn new(
        address: Address,
        remembered: Remembered,
        news: mpsc::Sender<Status>,
    ) -> Self {
        let (identity, idle, readers, reader_left) = Default::default();
        let health = Mutex::new(Health::Untried);
        Self { address, remembered, identity, idle, readers, reader_left, health, news }
    }

    pub(crate) fn is_up(&self) -> bool {
        matches!(*self.health.lock(), Health::Up { .. })
    }

    /// Fails while a try would keep its caller waiting in vain. After a quick failure every call
    /// tries, so the first one after the server's return succeeds.
    pub(crate) fn is_worth_trying(&self) -> Result<(), Failure> {
        match &*self.health.lock() {
            Health::Down { failure, is_slow: true } => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    pub(crate) fn identity(&self) -> Result<Identity, Cause> {
        if self.identity.get().is_none() {
            self.read(Instant::now() + QUICK_FAILURE, |_| Ok(()))?;
        }
        self.identity.get().cloned().ok_or_else(|| Failure::silence().cause.into())
    }

    /// The state's id, once there is a connection.
    pub(crate) fn id(&self) -> &str {
        self.identity.get().map_or("", |identity| &identity.id)
    }

    /// Finds out whether the database works. Nothing else declares it up.
    pub(crate) fn probe(&self) -> Result<(), Failure> {
        let started = Instant::now();
        let pinged = self.start(|connection| records::ping(connection, self.id()));
        let (connection, ()) = pinged.inspect_err(|failure| self.note(failure, started))?;
        let is_encrypted = connection.is_encrypted;
        self.keep(connection);
        let mut health = self.health.lock();
        if !matches!(*health, Health::Up { is_encrypted: was } if was == is_encrypted) {
            *health = Health::Up { is_encrypted };
            let _ = self.news.send(Status::Up { id: self.id().to_owned(), is_encrypted });
        }
        Ok(())
    }

    pub(crate) fn record(&self, name: &Name, deadline: Instant) -> Result<Option<Vec<u8>>, Cause> {
        self.read(deadline, |connection| records::read(connection, name))
    }

    /// Runs statements that leave no transaction open, if a connection is free by `deadline`.
    pub(crate) fn read<T>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Cause> {
        self.is_worth_trying().map_err(|failure| failure.cause)?;
        let mut readers = self.readers.lock();
        self.reader_left.wait_while_until(&mut readers, |count| *count == MAX_READERS, deadline);
        if *readers == MAX_READERS {
            return Err(Failure::silence().cause.into());
        }
        *readers += 1;
        drop(readers);
        let read = self.is_worth_trying().and_then(|()| {
            let started = Instant::now();
            let read = self.start(work).inspect_err(|failure| self.note(failure, started));
            let (connection, read) = read?;
            self.keep(connection);
            Ok(read)
        });
        *self.readers.lock() -= 1;
        self.reader_left.notify_one();
        read.map_err(|failure| failure.cause.into())
    }

    /// Runs `work` on some connection, and hands that over. An idle one may have been closed by a
    /// restart, so `work` must be harmless to run twice.
    pub(crate) fn start<T>(
        &self,
        work: impl Fn(&Connection) -> Result<T, Failure>,
    ) -> Result<(Connection, T), Failure> {
        let idle = self.idle.lock().pop();
        if let Some(connection) = idle {
            match work(&connection) {
                Ok(result) => return Ok((connection, result)),
                Err(failure) if matches!(failure.kind, Kind::Silence | Kind::Busy) => {
                    return Err(failure);
                }
                Err(_) => self.idle.lock().clear(),
            }
        }
        let connection = self.connect()?;
        work(&connection).map(|result| (connection, result))
    }

    /// Takes back a connection that is in no transaction.
    pub(crate) fn keep(&self, connection: Connection) {
        self.idle.lock().push(connection);
    }

    /// Declares the database down, for a failure of what was begun at `started`.
    pub(crate) fn note(&self, failure: &Failure, started: Instant) {
        self.idle.lock().clear();
        let mut health = self.health.lock();
        if !matches!(&*health, Health::Down { failure: last, .. } if last.cause == failure.cause) {
            let _ = self.news.send(Status::Down(failure.to_string()));
        }
        let is_slow = started.elapsed() > QUICK_FAILURE;
        *health = Health::Down { failure: failure.clone(), is_slow };
    }

    fn connect(&self) -> Result<Connection, Failure> {
        let connection = Connection::open(&self.address)?;
        let known = self.identity.get().map(|identity| identity.id.as_str());
        let found = schema::prepare(&connection, known.or(self.remembered.id()), &self.remembered)?;
        if known.is_none() {
            let kept = self.remembered.keep(&found.id);
            kept.map_err(|error| Failure::refused("the replica cannot write its home", error))?;
            self.identity.get_or_init(|| found);
        }
        Ok(connection)
    }
}
