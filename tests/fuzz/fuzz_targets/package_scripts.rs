//! Any package's scripts read the same with CRLF, and again from their recorded facts.
#![no_main]

use libfuzzer_sys::fuzz_target;

const PROGRAMS: &[&str] =
    &["npm", "pnpm", "yarn", "bun", "deno", "composer", "turbo", "lerna", "run-", "node --run"];

fuzz_target!(|input: &str| tallygate_fuzz::scripts::check(PROGRAMS, input));
