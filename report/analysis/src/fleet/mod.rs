//! How each of many machines stands, and which release it runs.

pub(crate) mod health;
pub(crate) mod releases;
pub(crate) mod standing;
pub(crate) mod watch;
