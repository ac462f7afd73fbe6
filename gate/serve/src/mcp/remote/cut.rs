//! The ways in which waiting for the server ends early.

use super::exchange::Exchange;
use super::room::NoRoom;
pub(super) use crate::mcp::message::CANCELLED;

/// Why no more is read.
pub(super) enum Cut {
    /// A stream whose events have ids can be resumed after this.
    Passing(String),
    Final(String),
}

impl Cut {
    pub(super) fn cause(&self) -> &str {
        let (Self::Passing(cause) | Self::Final(cause)) = self;
        cause
    }
}

impl From<NoRoom> for Cut {
    fn from(lack: NoRoom) -> Self {
        Self::Final(lack.cause())
    }
}

/// The result of `work`, unless the proxy stops or the client leaves first.
pub(super) async fn unless_cut<T>(
    exchange: &Exchange,
    client_left: impl Future<Output = ()>,
    work: impl Future<Output = Result<T, Cut>>,
) -> Result<T, Cut> {
    tokio::select! {
        biased;
        () = exchange.stopped() => Err(Cut::Final("the proxy was stopped".into())),
        () = client_left => Err(Cut::Passing(CANCELLED.into())),
        done = work => done,
    }
}
