//! Finds the imports and manifest changes in an edit, and offers them as facts.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! ```
//! use serde_json::json;
//! use tallygate_core::evidence::NewDependencies;
//! use tallygate_core::form::{Form, Role, RouteKey};
//! use tallygate_core::{Call, Question, Time};
//! use tallygate_source::SourceFacts;
//!
//! let input = json!({ "file_path": "requirements.txt", "content": "rich>=13  # tables\n" });
//! let call = Call::new("Write", input, "session-1", "/no/such/app", Time::default());
//! let form = Form::new(&call, "file_write", vec![RouteKey::built_in(Role::Content, "content")]);
//! let added = NewDependencies::ask(&mut SourceFacts::of(&form), "/no/such/app/requirements.txt");
//! assert_eq!(added.unwrap().unwrap()[0].name, "rich");
//! ```

mod edit;
mod facts;
mod files;
mod go_module;
mod imports;
mod loose_json;
mod manifest;
mod patch;
mod project;
mod spec;

pub use facts::{SourceFacts, has_imports, is_manifest, was_read_by_first_release};
pub use go_module::{is_major_version, module_of, module_of_import};
pub use project::installed_at;
pub use spec::{from_channels, package_in, package_with_scheme};
