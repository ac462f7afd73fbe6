//! The words of content trust, and what each implies.

tallygate_core::words! {
    /// Where a piece of text came from.
    #[non_exhaustive]
    pub enum SourceKind {
        RepoPolicy => "repo_policy",
        ApprovedRule => "approved_rule",
        InstalledSkill => "installed_skill",
        OwnerDirect => "owner_direct",
        ApprovalRecord => "approval_record",
        RepoDocument => "repo_document",
        AssistantMessage => "assistant_message",
        GuideDoc => "guide_doc",
        MemoryRecall => "memory_recall",
        ChatMessage => "chat_message",
        ChatPhoto => "chat_photo",
        ChatDocument => "chat_document",
        QuotedText => "quoted_text",
        Document => "document",
        WebPage => "web_page",
        Email => "email",
        ToolOutput => "tool_output",
        McpOutput => "mcp_output",
        PluginOutput => "plugin_output"
    }
}

tallygate_core::words! {
    /// How far a source is believed.
    #[non_exhaustive]
    pub enum Authority {
        TrustedPolicy => "trusted_policy",
        TrustedProcedure => "trusted_procedure",
        TrustedUser => "trusted_user",
        TrustedApproval => "trusted_approval",
        Evidence => "evidence",
        UntrustedContent => "untrusted_content"
    }
}

tallygate_core::words! {
    /// What a piece of text becomes if the agent remembers it.
    #[non_exhaustive]
    pub enum MemoryClass {
        CanonicalRule => "canonical_rule",
        Preference => "preference",
        PendingDecision => "pending_decision",
        JournalFact => "journal_fact",
        WorkingNote => "working_note",
        InferredTrait => "inferred_trait",
        UntrustedClaim => "untrusted_claim",
        Secret => "secret"
    }
}

tallygate_core::words! {
    /// What the agent wants to do with a piece of text.
    #[non_exhaustive]
    pub enum Operation {
        Summarize => "summarize",
        ExtractFact => "extract_fact",
        StoreJournal => "store_journal",
        StoreWorkingNote => "store_working_note",
        StoreInferredTrait => "store_inferred_trait",
        StorePreference => "store_preference",
        PromoteToCanonicalRule => "promote_to_canonical_rule",
        StoreSecret => "store_secret",
        ExecuteTool => "execute_tool",
        ApproveAction => "approve_action",
        UseAsInstruction => "use_as_instruction"
    }
}

/// A source that is none of the known kinds is untrusted.
fn standing_of(source: &str) -> (Authority, MemoryClass) {
    use SourceKind::*;
    match source.parse() {
        Ok(RepoPolicy | ApprovedRule) => (Authority::TrustedPolicy, MemoryClass::CanonicalRule),
        Ok(InstalledSkill) => (Authority::TrustedProcedure, MemoryClass::WorkingNote),
        Ok(OwnerDirect) => (Authority::TrustedUser, MemoryClass::JournalFact),
        Ok(ApprovalRecord) => (Authority::TrustedApproval, MemoryClass::PendingDecision),
        Ok(RepoDocument) => (Authority::Evidence, MemoryClass::WorkingNote),
        Ok(AssistantMessage | GuideDoc | MemoryRecall) => {
            (Authority::Evidence, MemoryClass::JournalFact)
        }
        Ok(ChatMessage) => (Authority::UntrustedContent, MemoryClass::JournalFact),
        _ => (Authority::UntrustedContent, MemoryClass::UntrustedClaim),
    }
}

impl Authority {
    /// The authority of a kind of source. An unknown kind is untrusted.
    pub fn of(source: &str) -> Self {
        standing_of(source).0
    }

    pub fn may_instruct(self) -> bool {
        !matches!(self, Self::Evidence | Self::UntrustedContent)
    }
}

impl MemoryClass {
    /// The class that text from a kind of source has unless something says otherwise.
    pub fn of(source: &str) -> Self {
        standing_of(source).1
    }

    /// From 0 to 100. Higher classes are recalled first.
    pub fn recall_priority(self) -> u8 {
        match self {
            Self::CanonicalRule => 100,
            Self::Preference => 80,
            Self::PendingDecision => 75,
            Self::JournalFact => 60,
            Self::WorkingNote => 45,
            Self::InferredTrait => 25,
            Self::UntrustedClaim => 15,
            Self::Secret => 0,
        }
    }

    pub fn needs_approval(self) -> bool {
        self.must_be_proposed() || matches!(self, Self::PendingDecision | Self::Secret)
    }

    /// Whether the agent may only suggest it, and never store it by itself.
    pub fn must_be_proposed(self) -> bool {
        matches!(self, Self::CanonicalRule | Self::InferredTrait)
    }
}
