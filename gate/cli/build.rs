//! Has the linker make a program that starts with few page faults.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=layout/hook.ld");
    // The usual linkers of Linux take these arguments. One that the user has chosen, such as mold, may not.
    let flags = given("CARGO_ENCODED_RUSTFLAGS");
    let is_chosen = !given("RUSTC_LINKER").is_empty() || flags.contains("link");
    if given("CARGO_CFG_TARGET_OS") != "linux" || given("PROFILE") != "release" || is_chosen {
        return;
    }
    // This puts the code of an ordinary hook call side by side. `layout/write.py` makes the list.
    println!("cargo::rustc-link-arg-bins=-T{}/layout/hook.ld", given("CARGO_MANIFEST_DIR"));
    if reads_packed_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn given(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A static program relocates itself, with the code of this machine's glibc.
fn reads_packed_relocations() -> bool {
    const FIRST_THAT_DOES: [u32; 2] = [2, 36];
    let has_this_glibc = given("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        && given("CARGO_CFG_TARGET_ENV") == "gnu"
        && given("HOST") == given("TARGET");
    let told = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let told = String::from_utf8(told.map(|it| it.stdout).unwrap_or_default()).unwrap_or_default();
    let version =
        told.trim().trim_start_matches("glibc ").split('.').map_while(|it| it.parse::<u32>().ok());
    has_this_glibc && version.ge(FIRST_THAT_DOES)
}
