//! Reads from a repository's own files what git would answer, in a small part of the time that git
//! takes to start. It runs nothing and writes nothing.
//!
//! **`None` means doubt**, throughout this crate: a file is damaged, too large or of a format that is not
//! read here, or git's answer hangs on something that is not modelled. The caller then asks git.
//!
//! Gix's crates load every entry of the index before they answer for one, and take far longer to compile.

mod checkout;
mod files;
mod folders;
mod ignore;
mod index;
mod objects;
mod packs;
mod refs;
mod rules;
mod settings;
mod staged;
mod syntax;
mod tracked;

pub use checkout::{Checkout, Listing, Location};
pub use index::Index;
pub use settings::Environment;

/// The SHA-1 of an object.
type Id = [u8; 20];

/// Doubts unless `condition` holds.
fn sure(condition: bool) -> Option<()> {
    condition.then_some(())
}
