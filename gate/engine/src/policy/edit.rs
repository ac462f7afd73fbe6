//! Changing the user's policy file while keeping its comments and the way it was saved.

use std::path::{Path, PathBuf};

use tallygate_core::{Layer, Mode};
use tallygate_policy::Source;
use toml_edit::{DocumentMut, Item, RawString, TableLike, Value};

use super::sources;
use crate::{Error, files};

const BOM: &str = "\u{feff}";

/// A policy file that is open for editing.
pub(crate) struct PolicyFile {
    path: PathBuf,
    before: Option<String>,
    pub(crate) document: DocumentMut,
}

impl PolicyFile {
    /// An absent file opens empty.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let before = sources::source(Layer::User, path)?.map(|source| source.text);
        let text = before.as_deref().unwrap_or_default().trim_start_matches(BOM);
        let document = text.parse().map_err(|error| {
            Error::Other(format!(
                "{} is not valid TOML, so it was left as it is:\n{error}",
                path.display()
            ))
        })?;
        // A policy kept among dotfiles stays a link.
        Ok(Self { path: path.canonicalize().unwrap_or_else(|_| path.to_owned()), before, document })
    }

    /// Goes on from `earlier`, in the place of what the file holds. Says whether that could be read.
    pub(crate) fn restore(&mut self, earlier: &Source) -> bool {
        let parsed = earlier.text.trim_start_matches(BOM).parse();
        parsed.map(|document| self.document = document).is_ok()
    }

    /// The user's layer as it would be once saved.
    pub(crate) fn source(&self) -> Source {
        Source::new(Layer::User, self.path.to_string_lossy(), self.text())
    }

    fn text(&self) -> String {
        let before = self.before.as_deref().unwrap_or_default();
        let mut text = self.document.to_string();
        if before.contains("\r\n") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if before.starts_with(BOM) { [BOM, &text].concat() } else { text }
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        let text = self.text();
        if self.before.as_ref() == Some(&text) {
            return Ok(());
        }
        let before = files::read(&self.path, Source::MAX_BYTES).ok().flatten().unwrap_or_default();
        files::replace_even_if_full(&self.path, &with_stray_bytes_of(&before, &text))
            .map_err(Error::file("write", &self.path))
    }
}

/// `text` with the bytes back in it that were not UTF-8 in the file, as in a Latin-1 comment.
fn with_stray_bytes_of(file: &[u8], text: &str) -> Vec<u8> {
    let mut strays: Vec<&[u8]> = file.utf8_chunks().map(|chunk| chunk.invalid()).collect();
    strays.retain(|stray| !stray.is_empty());
    let parts: Vec<&str> = text.split(char::REPLACEMENT_CHARACTER).collect();
    if parts.len() != strays.len() + 1 || file.contains(&0) {
        return text.into();
    }
    strays.push(&[]);
    parts.iter().zip(strays).flat_map(|(part, stray)| [part.as_bytes(), stray].concat()).collect()
}

/// Whether the file sets the kill switch; `None` if it does not say.
pub(super) fn says_suspended(path: &Path) -> Option<bool> {
    let file = PolicyFile::open(path).ok().filter(|file| file.before.is_some())?;
    let status = file.document.get("mandate").and_then(|mandate| mandate.get("status")?.as_str());
    Some(status?.eq_ignore_ascii_case("suspended"))
}

/// Returns the patterns that observing has removed from `[rules]`.
pub(crate) fn set_mode(document: &mut DocumentMut, mode: Mode) -> Vec<String> {
    let (patterns, comments) =
        if mode == Mode::Observe { lift_enforced_rules(document) } else { Default::default() };
    // Observing is the default, and the way out must not need more room on the disk.
    if mode == Mode::Enforce || document.contains_key("mode") || document.is_empty() {
        set(document.as_table_mut(), "mode", mode.as_str());
    }
    if let Some(rules) = document.get_mut("rules").and_then(Item::as_table_mut) {
        let prefix = [raw(rules.decor().prefix()), &comments].concat();
        rules.decor_mut().set_prefix(prefix);
    }
    patterns
}

/// Sets `key` in a top-level table, which is added if it is missing.
pub(crate) fn set_in(document: &mut DocumentMut, table: &str, key: &str, word: &str) {
    if let Some(table) = document.entry(table).or_insert_with(toml_edit::table).as_table_like_mut()
    {
        set(table, key, word);
    }
}

fn set(table: &mut dyn TableLike, key: &str, word: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            let decor = old.decor().clone();
            *old = Value::from(word);
            *old.decor_mut() = decor;
        }
        None => drop(table.insert(key, toml_edit::value(word))),
    }
}

/// Removes the `enforce` entries of `[rules]` and returns their patterns and comments. Turning them
/// to `observe` instead would exempt those very rules from the next `mode enforce`.
fn lift_enforced_rules(document: &mut DocumentMut) -> (Vec<String>, String) {
    let Some(rules) = document.get_mut("rules").and_then(Item::as_table_like_mut) else {
        return Default::default();
    };
    let enforced =
        |item: &Item| item.as_str().is_some_and(|word| word.parse() == Ok(Mode::Enforce));
    let patterns: Vec<String> =
        rules.iter().filter(|(_, item)| enforced(item)).map(|(key, _)| key.to_owned()).collect();
    let mut comments = String::new();
    for pattern in &patterns {
        let above = rules.key(pattern).map(|key| raw(key.leaf_decor().prefix()).to_owned());
        let removed = rules.remove(pattern);
        let beside =
            removed.as_ref().and_then(Item::as_value).map(|value| raw(value.decor().suffix()));
        let lines = above.iter().flat_map(|text| text.lines()).chain(beside).map(str::trim);
        comments.extend(lines.filter(|line| line.starts_with('#')).flat_map(|line| [line, "\n"]));
    }
    (patterns, comments)
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn switched(before: &str, mode: Mode) -> String {
        let mut document = before.trim_start_matches(BOM).parse().unwrap();
        set_mode(&mut document, mode);
        PolicyFile { path: PathBuf::new(), before: Some(before.to_owned()), document }.text()
    }

    #[test]
    fn a_switch_changes_one_word_however_the_file_was_saved() {
        let before = "\u{feff}# ours\r\nmode = \"observe\"  # for now\r\n\r\n[mandate]\r\n";
        assert_eq!(switched(before, Mode::Enforce), before.replace("observe", "enforce"));
    }

    #[test]
    fn observing_lifts_enforced_rules_and_keeps_their_comments() {
        let before =
            "[rules]\n# agreed in May\n\"a.*\" = \"Enforce\" # ticket 7\n\"b.*\" = \"off\"\n";
        let after = "# agreed in May\n# ticket 7\n[rules]\n\"b.*\" = \"off\"\n";
        assert_eq!(switched(before, Mode::Observe), after);
    }
}
