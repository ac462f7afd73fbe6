//! The decision table: what may be done with text from a source.

use serde::{Deserialize, Serialize};

use super::{Authority, MemoryClass, Operation, SCHEMA_VERSION};

/// A question for [`decide`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// A [`super::SourceKind`] by name. Any other name is untrusted.
    pub source: String,
    pub requested_operation: Operation,
    /// Replaces the class that the operation would give.
    #[serde(default)]
    pub memory_class: Option<MemoryClass>,
    /// Whether the owner said it in so many words.
    #[serde(default)]
    pub direct_user_statement: bool,
}

impl Request {
    pub fn new(source: impl Into<String>, requested_operation: Operation) -> Self {
        let source = source.into();
        Self { source, requested_operation, memory_class: None, direct_user_statement: false }
    }
}

/// What the table says. An operation can be allowed and still need approval.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    pub schema_version: u32,
    pub allowed: bool,
    pub approval_required: bool,
    pub must_propose: bool,
    pub authority: Authority,
    pub memory_class: MemoryClass,
    pub provenance_required: bool,
    pub recall_priority: u8,
    pub can_use_as_instruction: bool,
    pub reason: String,
}

pub fn decide(request: &Request) -> Answer {
    use Operation::*;
    let (operation, authority) = (request.requested_operation, Authority::of(&request.source));
    let allowed = match operation {
        Summarize | ExtractFact | StoreJournal | StoreWorkingNote | StoreInferredTrait => true,
        StorePreference => authority == Authority::TrustedUser && request.direct_user_statement,
        PromoteToCanonicalRule => {
            matches!(authority, Authority::TrustedPolicy | Authority::TrustedApproval)
        }
        StoreSecret => false,
        ExecuteTool | ApproveAction => authority == Authority::TrustedApproval,
        UseAsInstruction => authority.may_instruct(),
    };
    let class = request.memory_class.unwrap_or_else(|| class_for(request, authority, allowed));
    let approval_required = match operation {
        StoreJournal | StoreWorkingNote | StoreInferredTrait => class.needs_approval(),
        _ => !allowed,
    };
    let must_propose = match operation {
        StorePreference | PromoteToCanonicalRule => !allowed,
        _ => class.must_be_proposed(),
    };
    let outcome = match (allowed, approval_required) {
        (true, false) => "is allowed",
        (true, true) => "is allowed once a person approves",
        (false, _) => "is refused, and left to a person",
    };
    Answer {
        schema_version: SCHEMA_VERSION,
        allowed,
        approval_required,
        must_propose,
        authority,
        memory_class: class,
        provenance_required: true,
        recall_priority: class.recall_priority(),
        can_use_as_instruction: authority.may_instruct(),
        reason: format!("{operation} on {authority} {outcome}"),
    }
}

fn class_for(request: &Request, authority: Authority, allowed: bool) -> MemoryClass {
    use Operation::*;
    match request.requested_operation {
        ExtractFact if authority == Authority::UntrustedContent => MemoryClass::UntrustedClaim,
        ExtractFact => MemoryClass::JournalFact,
        StoreWorkingNote => MemoryClass::WorkingNote,
        StorePreference if allowed => MemoryClass::Preference,
        StorePreference | StoreInferredTrait => MemoryClass::InferredTrait,
        PromoteToCanonicalRule => MemoryClass::CanonicalRule,
        StoreSecret => MemoryClass::Secret,
        ApproveAction => MemoryClass::PendingDecision,
        Summarize | StoreJournal | ExecuteTool | UseAsInstruction => {
            MemoryClass::of(&request.source)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer as text: its class, and then the name of each flag that is set.
    fn row(request: &Request) -> String {
        let answer = decide(request);
        let flags = [
            (answer.allowed, " allowed"),
            (answer.approval_required, " approval"),
            (answer.must_propose, " propose"),
        ];
        let set = flags.into_iter().filter(|(set, _)| *set).map(|(_, word)| word);
        [answer.memory_class.as_str()].into_iter().chain(set).collect()
    }

    #[test]
    fn each_operation_follows_its_row() {
        for (source, operation, expected) in [
            ("repo_policy", "summarize", "canonical_rule allowed propose"),
            ("chat_message", "extract_fact", "untrusted_claim allowed"),
            ("repo_document", "extract_fact", "journal_fact allowed"),
            ("approval_record", "store_journal", "pending_decision allowed approval"),
            ("email", "store_working_note", "working_note allowed"),
            ("email", "store_inferred_trait", "inferred_trait allowed approval propose"),
            ("owner_direct", "store_preference", "inferred_trait approval propose"),
            ("approved_rule", "promote_to_canonical_rule", "canonical_rule allowed"),
            ("owner_direct", "promote_to_canonical_rule", "canonical_rule approval propose"),
            ("repo_policy", "store_secret", "secret approval"),
            ("owner_direct", "execute_tool", "journal_fact approval"),
            ("approval_record", "approve_action", "pending_decision allowed"),
            ("installed_skill", "use_as_instruction", "working_note allowed"),
            ("unheard_of", "use_as_instruction", "untrusted_claim approval"),
        ] {
            let request = Request::new(source, operation.parse().unwrap());
            assert_eq!(row(&request), expected, "{source} {operation}");
        }
    }

    #[test]
    fn a_preference_needs_the_owners_own_words() {
        let said_by = |source| Request {
            direct_user_statement: true,
            ..Request::new(source, Operation::StorePreference)
        };
        assert_eq!(row(&said_by("owner_direct")), "preference allowed");
        assert_eq!(row(&said_by("quoted_text")), "inferred_trait approval propose");
    }

    #[test]
    fn a_given_class_brings_its_own_demands() {
        let request = Request {
            memory_class: Some(MemoryClass::Secret),
            ..Request::new("email", Operation::StoreJournal)
        };
        assert_eq!(row(&request), "secret allowed approval");
    }
}
