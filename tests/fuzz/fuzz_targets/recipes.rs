//! Any recipe, script or alias reads the same from its recorded facts, and with CRLF unless a shell reads its file.
#![no_main]

use libfuzzer_sys::fuzz_target;

const PROGRAMS: &[&str] = &[
    "make", "just", "./", "sh ", "source ", "python3 ", "node ", "psql ", "mysql ", "sqlite3 ",
    "sqlcmd ", "git ",
];

fuzz_target!(|input: &str| tallygate_fuzz::scripts::check(PROGRAMS, input));
