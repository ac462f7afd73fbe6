//! The policy that `init` writes for a user who has none.

pub(super) const TEXT: &str = r#"# Tallygate's policy. `tallygate policy check` validates it, and an edit counts at once.
version = 1

# "observe" judges and records every call, and stops none. When `tallygate report` shows only
# what should be stopped, run `tallygate mode enforce`.
mode = "observe"

# Also on offer: "tiers", "trust" and "evidence".
packs = ["guard", "infra", "self"]

# "ask" puts a doubtful call to you in the agent. "queue" holds it for `tallygate approve`.
escalation = "ask"
"#;
