//! What the policy says, whether it is acted on, and what the gate then does.

crate::words! {
    /// What the policy says of a call. Ordered by severity, so the strictest is the maximum.
    pub enum Verdict { Allow => "ALLOW", Escalate => "ESCALATE", Block => "BLOCK" }
}

crate::words! {
    /// Whether findings are acted on. The mode never changes a verdict.
    pub enum Mode { Observe => "observe", Enforce => "enforce" }
}

crate::words! {
    /// What the gate did with a call: a receipt's `effect`. Ordered by severity.
    pub enum GateAction { Passed => "passed", Asked => "asked", Stopped => "stopped" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_in_any_case_and_a_wrong_one_lists_the_right_ones() {
        assert_eq!("block".parse(), Ok(Verdict::Block));
        assert_eq!("Enforce".parse(), Ok(Mode::Enforce));
        let error = "deny".parse::<Verdict>().unwrap_err();
        assert_eq!(error.to_string(), "`deny` is not one of ALLOW, ESCALATE, BLOCK");
    }
}
