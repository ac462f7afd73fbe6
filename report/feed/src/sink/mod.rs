//! Where events go.

mod environment;
mod receiver;
mod stdout;

use anyhow::Result;

pub(crate) use self::receiver::Receiver;
pub(crate) use self::stdout::Stdout;
use crate::standard::Standard;

pub(crate) enum Sink {
    Stdout(Stdout),
    Receiver(Box<Receiver>),
}

impl Sink {
    /// Succeeds only once the records have been taken, and gives how many were rejected for good.
    pub(crate) fn deliver(&mut self, standard: Standard, records: &[String]) -> Result<u64> {
        match self {
            Self::Stdout(stdout) => stdout.write(&standard.lines(records)).map(|()| 0),
            Self::Receiver(receiver) => {
                let (content_type, body) = standard.request(records);
                receiver.post(content_type, &body)
            }
        }
    }
}
