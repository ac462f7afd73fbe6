//! Any Makefile, justfile, script or alias reads the same with CRLF, and again from its recorded facts.
#![no_main]

use libfuzzer_sys::fuzz_target;

const PROGRAMS: &[&str] =
    &["make", "just", "./", "sh ", "source ", "python3 ", "node ", "psql ", "git "];

fuzz_target!(|input: &str| tallygate_fuzz::scripts::check(PROGRAMS, input));
