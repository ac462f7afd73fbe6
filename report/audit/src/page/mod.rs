//! The page for the auditor.
