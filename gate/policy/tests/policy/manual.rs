//! The policies that the manual prints.

use tallygate_policy::Policy;

use crate::support::*;

#[test]
fn every_policy_in_the_guides_is_valid_and_passes_its_tests() {
    let guides =
        [include_str!("../../../../docs/policy.md"), include_str!("../../../../docs/contracts.md")];
    let blocks = guides.iter().flat_map(|guide| guide.split("```toml\n").skip(1));
    let policies: Vec<&str> = blocks.filter_map(|block| block.split("```").next()).collect();
    assert!(policies.len() > 5);
    for text in policies {
        assert_eq!(Policy::check(&[user(text)], now()), [], "{text}");
        assert_eq!(Policy::test(&[user(text)], now()).unwrap().failures, [], "{text}");
    }
}
