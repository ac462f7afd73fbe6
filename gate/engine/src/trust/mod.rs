//! Content trust: how much a piece of text may count for, going by where it came from.
//!
//! ```
//! use tallygate_engine::trust::{self, Operation, Request};
//!
//! assert!(trust::may_instruct("owner_direct"));
//! let answer = trust::decide(&Request::new("web_page", Operation::PromoteToCanonicalRule));
//! assert_eq!((answer.allowed, answer.approval_required), (false, true));
//! ```

mod envelope;
mod table;
mod words;

pub use envelope::{Envelope, Provenance};
pub use table::{Answer, Request, decide};
pub use words::{Authority, MemoryClass, Operation, SourceKind};

/// The version of the words, the table and the envelope.
pub const SCHEMA_VERSION: u32 = 1;

/// Whether text from this kind of source, or with this authority, may instruct the agent.
pub fn may_instruct(source_or_authority: &str) -> bool {
    let named = source_or_authority.parse::<Authority>();
    named.unwrap_or_else(|_| Authority::of(source_or_authority)).may_instruct()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_five_sources_and_four_authorities_may_instruct() {
        let sources = SourceKind::ALL.iter().map(|kind| kind.as_str());
        let names = sources.chain(Authority::ALL.iter().map(|authority| authority.as_str()));
        let instructing: Vec<&str> =
            names.chain(["unheard_of", ""]).filter(|name| may_instruct(name)).collect();
        assert_eq!(
            instructing.join(" "),
            "repo_policy approved_rule installed_skill owner_direct approval_record \
             trusted_policy trusted_procedure trusted_user trusted_approval"
        );
    }
}
