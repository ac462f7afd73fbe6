//! Reads a call's effects without running it.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! A command line is parsed (`syntax`), followed through every branch (`walk`), and each program's
//! entry in the catalogue is followed (`programs`), on into the files that it runs (`scripts`) and to
//! where its output ends (`trace`). Nothing here does I/O or reaches a verdict: what
//! depends on the disk is asked through [`Facts`], and what cannot be told is listed as unreadable.
//!
//! ```
//! use tallygate_core::form::{Form, Role, RouteKey};
//! use tallygate_core::{Call, RecordedFacts, Time};
//!
//! let input = serde_json::json!({ "command": "cd src && rm -r ./old" });
//! let call = Call::new("Bash", input, "session", "/project", Time::default());
//! let form = Form::new(&call, "command", vec![RouteKey::built_in(Role::Command, "command")]);
//! let effects = tallygate_shell::effects_of(&form, &[], &mut RecordedFacts::default());
//! assert_eq!(effects.deletes[0].path, "/project/src/old");
//! ```

mod inline;
mod keys;
mod limits;
mod marks;
mod network;
mod paths;
mod programs;
mod scripts;
mod syntax;
mod tools;
mod touch;
mod trace;
mod walk;

pub use keys::typed_text;
pub use syntax::{Layout, Spelled, WrittenText, outline};
use tallygate_catalogue::Catalogue;
use tallygate_core::form::Form;
use tallygate_core::{Effects, Facts};
pub use trace::texts_written;

/// The reader's own version, which each call's body records. Raise it in any release that reads some
/// call differently: replay reads a call afresh only under the version that first read it.
pub const VERSION: u32 = 2;

/// The stack that a thread needs to call [`effects_of`] on any input.
pub const STACK_BYTES: usize = 2 << 20;

/// What the call would do, as `form` reads its arguments. `taught` are a policy's own programs.
pub fn effects_of(form: &Form<'_>, taught: &[Catalogue], facts: &mut dyn Facts) -> Effects {
    let mut walker = walk::Walker::new(&form.call.cwd, facts);
    walker.taught = taught;
    tools::read(&mut walker, form);
    walker.finish_trace();
    walker.trace_tool(form);
    walker.add_scripts();
    walker.effects
}
