//! What only the web page needs of a call. Reading it means parsing every body.

use tallygate_core::text::one_line;
use tallygate_receipts::Receipt;
use tallygate_view::body::{self, CallBody};
use tallygate_view::story::Fate;

use crate::tally::digest::{LONGEST, target_of};

#[derive(Default)]
pub(in crate::tally) struct Detail {
    pub(super) pseudonym: Option<String>,
    /// The host's id of the session, if the body is there.
    pub(super) session: Option<String>,
    /// What the call acts on, if the body is there.
    pub(super) target: Option<String>,
    pub(super) fate: String,
}

impl Detail {
    pub(in crate::tally) fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Self {
        let body: Option<CallBody<'_>> = body::parse(body);
        Self {
            pseudonym: receipt.session.as_deref().map(|pseudonym| one_line(pseudonym, LONGEST)),
            target: body.as_ref().map(|body| target_of(body)),
            fate: one_line(&Fate::of(receipt, body.as_ref()).to_string(), LONGEST),
            session: body.map(|body| body.call.session).filter(|id| !id.is_empty()),
        }
    }
}
