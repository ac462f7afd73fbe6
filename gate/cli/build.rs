//! Has the linker put the functions of an ordinary hook call side by side. Scattered over the program,
//! they cost a call many more page faults. `layout/write.py` makes the list.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=layout/hook.ld");
    let given = |name: &str| env::var(name).unwrap_or_default();
    // The usual linkers of Linux read such a script. One that the user has chosen, such as mold, may not.
    let flags = given("CARGO_ENCODED_RUSTFLAGS");
    let is_chosen = !given("RUSTC_LINKER").is_empty() || flags.contains("link");
    if given("CARGO_CFG_TARGET_OS") == "linux" && given("PROFILE") == "release" && !is_chosen {
        println!("cargo::rustc-link-arg-bins=-T{}/layout/hook.ld", given("CARGO_MANIFEST_DIR"));
    }
}
