//! A month of a fleet, from its laptops to the auditor's verdict: ours, and the Python verifier's.
#![allow(clippy::unwrap_used)]

/// Makes two tests of each function that takes a [`Verifier`](verdict::Verifier).
macro_rules! with_each_verifier {
    ($($test:ident),+ $(,)?) => {
        mod ours {
            $(#[test]
            fn $test() {
                super::$test(crate::verdict::Verifier::Ours);
            })+
        }

        mod python {
            $(#[test]
            #[ignore = "needs python3 with blake3 and cryptography"]
            fn $test() {
                super::$test(crate::verdict::Verifier::Python);
            })+
        }
    };
}

mod evidence;
mod fleet;
mod inputs;
mod lapses;
mod readers;
mod tampering;
mod verdict;
