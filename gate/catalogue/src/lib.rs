//! What programs do with their arguments, and the one parser of their options.
//!
//! The knowledge is data in the `programs` folder, whose README explains its words. The shell's
//! reader, redaction and the evidence pack all look programs up here.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod args;
mod compile;
mod index;
mod meaning;
mod options;
mod phrase;
mod program;
mod reader;

pub use args::{Args, Level, own_operands};
pub use compile::{Fault, compile, texts};
pub use index::Catalogue;
pub use meaning::Meaning;
pub use phrase::Term;
pub use program::{
    Consults, Input, OperandKind, Operands, PackageUse, Program, Reading, Starts, Writing,
};
pub use reader::{Prints, Reader};

/// The programs that every policy knows.
pub const BUILT_IN: Catalogue<'static> =
    Catalogue::from_compiled(include_bytes!(concat!(env!("OUT_DIR"), "/programs")));

/// The built-in entries that the evidence pack reads, as a JSON list.
pub const EVIDENCE_ENTRIES: &str = include_str!(concat!(env!("OUT_DIR"), "/evidence.json"));

/// The examples of all built-in entries, as a JSON list. Each crate tests the keys that it answers for.
pub const EXAMPLES: &str = include_str!(concat!(env!("OUT_DIR"), "/examples.json"));
