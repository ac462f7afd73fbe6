//! How each of many machines stands, for the report's table "Fleet".

pub(crate) mod health;
pub(crate) mod standing;
pub(crate) mod watch;
