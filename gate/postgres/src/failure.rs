//! What went wrong with the database, in words for callers and in words for the operator.

use std::error::Error;
use std::fmt::{self, Display, Formatter};
use std::io;

use tokio_postgres::error::{DbError, SqlState};

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    /// For callers, so it names no address, user or path.
    pub(crate) cause: &'static str,
    /// For the operator. It never holds the password.
    detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It may well work later.
    Outage,
    /// No answer came in time.
    Silence,
    /// The server gave up waiting for a lock.
    Busy,
    /// Someone has to change the URL, the database or the home.
    Refused,
}

const OUT_OF_REACH: &str = "the database is out of reach";
pub(crate) const LOCKED: &str = "it stayed locked for too long";

impl Failure {
    pub(crate) fn outage(detail: impl Display) -> Self {
        Self { kind: Kind::Outage, cause: OUT_OF_REACH, detail: detail.to_string() }
    }

    pub(crate) fn silence() -> Self {
        Self { kind: Kind::Silence, ..Self::outage("it did not answer in time") }
    }

    pub(crate) fn refused(cause: &'static str, detail: impl Display) -> Self {
        Self { kind: Kind::Refused, cause, detail: detail.to_string() }
    }

    pub(crate) fn insecure(detail: impl Display) -> Self {
        Self::refused("the connection to the database cannot be secured", detail)
    }

    fn of_server(error: &DbError) -> Self {
        let (code, detail) = (error.code(), error.message().to_owned());
        if *code == SqlState::LOCK_NOT_AVAILABLE {
            return Self { kind: Kind::Busy, cause: LOCKED, detail };
        }
        // These are the classes in the appendix "PostgreSQL Error Codes" of its manual.
        match code.code().get(..2).unwrap_or_default() {
            "08" | "57" => Self::outage(detail),
            "28" | "3D" => Self::refused("the database refuses the login", detail),
            "0A" | "22" | "3F" | "42" => Self::refused("the database refuses a statement", detail),
            _ => Self { kind: Kind::Outage, cause: "the database has failed", detail },
        }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            return Self::of_server(error);
        }
        let Some(source) = error.source() else { return Self::outage(error) };
        let Some(io) = source.downcast_ref::<io::Error>() else {
            return Self::refused("the database cannot be used as it is set up", source);
        };
        match io.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            Some(tls) => Self::insecure(crate::certificate::explain(tls)),
            None => Self::outage(io),
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.cause, self.detail)
    }
}
