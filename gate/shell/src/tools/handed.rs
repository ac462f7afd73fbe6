//! Paths that are given to a tool of which nothing else is known.

use tallygate_core::effects::How;
use tallygate_core::form::{Form, Role};

use super::touch_path;
use crate::marks;
use crate::touch::Touch;
use crate::walk::Walker;

pub(super) fn read(walker: &mut Walker, form: &Form<'_>) {
    let is_elsewhere = |text: &str| text.contains("://") && !text.trim().starts_with("file://");
    let may_be_path = |text: &&str| !text.trim().contains('\n') && !is_elsewhere(text);
    let is_absolute = |text: &&str| ["/", "~/", "file://"].iter().any(|it| text.starts_with(it));
    let absolute = form.texts(Role::HandedIfAbsolute).filter(is_absolute);
    for path in form.texts(Role::Handed).chain(absolute).filter(may_be_path) {
        // A caller that gives no workspace has no files that a rule could look at.
        if walker.workspace().is_some() {
            touch_path(walker, form, path, &Touch::read(&form.call.tool).how(How::Argument));
        }
    }
}

/// The path that the rest of a `file:` address stands for.
pub(super) fn decoded(address: &str) -> String {
    let path = address.split(['?', '#']).next().unwrap_or_default();
    let mut pieces = path.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let escaped = piece.split_at_checked(2);
        let byte = escaped.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        let (byte, rest) = byte.unwrap_or((b'%', piece));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    marks::inert(&String::from_utf8_lossy(&bytes))
}
