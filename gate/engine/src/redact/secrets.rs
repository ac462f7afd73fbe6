//! The secrets of one record, and their placeholders.
//!
//! A secret is recognised by what stands around it, but turns up elsewhere without that: as one of
//! a run's arguments, or in a reason. So the record is visited twice: to learn, then to replace.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use serde_json::{Map, Value};
use tallygate_catalogue::Catalogue;
use tallygate_core::record::PLACEHOLDER;
use tallygate_policy::{PersonalData, Policy};

use super::find::{self, Found, Kind, labels};
use super::overlap::{SHORTEST_FOLLOWED, around_shared};
use super::patterns::Pattern;
use super::personal;

/// This many secrets are replaced wherever they recur; any more, only where they are recognised.
const MAX_TRACKED_SECRETS: usize = 256;

#[derive(Default)]
pub(super) struct Secrets<'a> {
    patterns: Vec<Pattern<'a>>,
    personal: &'a [PersonalData],
    taught: Vec<Catalogue<'a>>,
    known: Vec<Secret>,
    /// Where each spelling is in `known`.
    index: BTreeMap<String, usize>,
    /// What looks like a key or a card number, but is known to name something.
    identifiers: BTreeSet<String>,
    replacing: bool,
}

struct Secret {
    text: String,
    /// The secret without its quotes, as a shell would pass it to a program.
    unquoted: String,
    kind: Kind,
    sightings: usize,
    /// Whether it is replaced wherever it stands.
    followed: bool,
}

impl<'a> Secrets<'a> {
    /// A policy adds its own patterns and programs.
    pub(super) fn new(policy: Option<&'a Policy>) -> Self {
        let sources = policy.iter().flat_map(|policy| &policy.settings().receipts.redact);
        let patterns = sources.map(|source| Pattern::new(source)).collect();
        let taught = policy.map(Policy::trusted_programs).unwrap_or_default();
        let personal = policy.map_or(&[][..], |it| &it.settings().receipts.redact_personal);
        Self { patterns, personal, taught, ..Self::default() }
    }

    pub(super) fn any(&self) -> bool {
        !self.known.is_empty()
    }

    /// A password such as `postgres` may also be the call's user, program or folder. Replacing
    /// those would change what the call means, and give the password away besides.
    pub(super) fn spare_common_words(&mut self, input: &str, places: &str) {
        for secret in self.known.iter_mut().filter(|s| s.followed && is_common(&s.text)) {
            secret.followed = occurrences(input, &secret.text).count() <= secret.sightings
                && occurrences(places, &secret.text).next().is_none();
        }
    }

    /// A secret in the `lines` that text was withheld from may stand elsewhere in the `input` too, with
    /// nothing to tell it by. This must come before anything else is learnt.
    pub(super) fn learn_from_withheld(&mut self, lines: &[&str], input: &Value) {
        if lines.is_empty() {
            return;
        }
        let input = input.to_string();
        lines.iter().for_each(|line| _ = self.redacted(&around_shared(line, &input), Vec::new()));
        self.index.clear();
        // The others would take the places of secrets that need to be tracked.
        for secret in mem::take(&mut self.known).into_iter().take(MAX_TRACKED_SECRETS) {
            if input.contains(&secret.text) {
                self.placeholder(&secret.text, secret.kind);
            }
        }
        self.known.iter_mut().for_each(|secret| secret.sightings = 0);
    }

    /// What only looks like a key is none if it is among these `names`.
    pub(super) fn spare_names(&mut self, names: &str) {
        for secret in self.known.iter_mut().filter(|secret| secret.kind == Kind::Key) {
            if names.contains(&secret.text) {
                secret.followed = false;
                self.identifiers.insert(secret.text.clone());
            }
        }
    }

    pub(super) fn start_replacing(&mut self) {
        self.replacing = true;
    }

    /// Like every method below, it says whether it changed anything.
    pub(super) fn text(&mut self, text: &mut String) -> bool {
        self.text_with(text, Vec::new())
    }

    /// Fields whose names the caller chose, so that a name may tell a secret, or be one. Returns
    /// the names of those that changed.
    pub(super) fn chosen_fields(&mut self, fields: &mut Map<String, Value>) -> Vec<String> {
        self.fields_of(None, None, fields)
    }

    /// As [`chosen_fields`](Self::chosen_fields). The `value` for a tool such as `set_secret` is one.
    pub(super) fn arguments_of(
        &mut self,
        tool: &str,
        fields: &mut Map<String, Value>,
    ) -> Vec<String> {
        let has_value = fields.keys().any(|name| labels::is_value(name));
        self.fields_of(has_value.then(|| labels::of_tool(tool)).flatten(), None, fields)
    }

    /// `label` is the name of the value among the fields, unless they have a telling one of their own.
    /// `each` stands in for the names that tell nothing, as in `{"secrets": {"stripe": …}}`.
    fn fields_of(
        &mut self,
        label: Option<&str>,
        each: Option<&str>,
        fields: &mut Map<String, Value>,
    ) -> Vec<String> {
        let own_label = labels::among(fields);
        let label = own_label.as_deref().or(label);
        let mut changed = Vec::new();
        for (mut name, mut value) in mem::take(fields) {
            let telling = label.filter(|_| labels::is_value(&name)).unwrap_or(&name);
            // A value that has parts is secret in each of them.
            let telling = if value.is_object() && telling != name { "secrets" } else { telling };
            let telling = each.filter(|_| !find::is_telling(telling)).unwrap_or(telling);
            if self.chosen_value(telling, &mut value) | self.text(&mut name) {
                changed.push(name.clone());
            }
            fields.insert(name, value);
        }
        changed
    }

    pub(super) fn chosen_value(&mut self, name: &str, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.text_with(text, find::in_field(name, text)),
            Value::Object(fields) => {
                !self.fields_of(labels::of_object(name), find::of_each(name), fields).is_empty()
            }
            Value::Array(items) if let Some(label) = label_of_pair(items) => {
                self.chosen_value(&label, &mut items[1])
            }
            Value::Array(items)
                if items.iter().all(Value::is_string) && !find::is_telling(name) =>
            {
                self.arguments("", items)
            }
            Value::Array(items) => any(items.iter_mut().map(|item| self.chosen_value(name, item))),
            Value::Number(number) if find::may_be_secret(name, number) => {
                let mut text = Value::String(number.to_string());
                self.chosen_value(name, &mut text).then(|| *value = text).is_some()
            }
            _ => false,
        }
    }

    /// Effects and facts, whose field names are the gate's own.
    pub(super) fn derived_value(&mut self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => any(items.iter_mut().map(|item| self.derived_value(item))),
            Value::Object(fields) => {
                let program = fields.get("program").and_then(Value::as_str).map(str::to_owned);
                any(fields.iter_mut().map(|(name, value)| match (&program, value) {
                    (Some(program), Value::Array(args)) if name == "args" => {
                        self.arguments(program, args)
                    }
                    (_, value) => self.derived_value(value),
                }))
            }
            _ => false,
        }
    }

    /// The words of a command line, in which a flag tells of the word after it.
    fn arguments(&mut self, program: &str, words: &mut [Value]) -> bool {
        let mut line = program.to_owned();
        for word in words.iter().filter_map(Value::as_str) {
            // A bracket ends a value as a space does, but leaves the argument one word.
            let whole =
                spelled(word).chars().map(|c| if c.is_ascii_whitespace() { ')' } else { c });
            line.push(' ');
            line.extend(whole);
        }
        let mut found = find::in_text(&line, &self.taught);
        found.sort_by_key(|found| found.span.start);
        let mut found = found.into_iter().peekable();
        let mut unfinished: Option<Found> = None;
        let (mut end, mut changed) = (program.len(), false);
        for word in words {
            let Value::String(word) = word else { continue };
            let start = end + 1;
            end = start + spelled(word).len();
            let mut own = Vec::new();
            while let Some(Found { span, kind }) = unfinished
                .take_if(|rest| rest.span.start < end)
                .or_else(|| found.next_if(|found| found.span.start < end))
            {
                // The groups of a card's number may each be a word.
                if kind == Kind::Card && span.end > end {
                    unfinished = Some(Found { span: end + 1..span.end, kind });
                }
                // A secret that starts a word takes the whole word, whose quotes the shell has removed.
                let last = if span.start == start { end } else { span.end.min(end) };
                if span.start >= start && !word.is_empty() {
                    own.push(Found { span: span.start - start..last - start, kind });
                }
            }
            changed |= self.text_with(word, own);
        }
        changed
    }

    fn text_with(&mut self, text: &mut String, found: Vec<Found>) -> bool {
        self.redacted(text, found).map(|redacted| *text = redacted).is_some()
    }

    /// Learns the secrets in `text`. Once they are being replaced, gives the text without any that it has.
    fn redacted(&mut self, text: &str, mut found: Vec<Found>) -> Option<String> {
        found.append(&mut find::in_text(text, &self.taught));
        let identifiers = found.extract_if(.., |found| found.kind == Kind::Identifier);
        self.identifiers.extend(identifiers.map(|found| text[found.span].to_owned()));
        found
            .retain(|it| !it.kind.is_guess() || !self.identifiers.contains(&text[it.span.clone()]));
        self.patterns.iter().for_each(|pattern| pattern.find(text, &mut found));
        self.personal.iter().for_each(|kind| personal::find(*kind, text, &mut found));
        if self.replacing {
            for secret in
                self.known.iter().take(MAX_TRACKED_SECRETS).filter(|secret| secret.followed)
            {
                for form in [&secret.text, &secret.unquoted] {
                    let span = |start| Found { span: start..start + form.len(), kind: secret.kind };
                    found.extend(occurrences(text, form).map(span));
                }
            }
        }
        if found.is_empty() {
            return None;
        }
        let (mut redacted, mut copied) = (String::new(), 0);
        for Found { span, kind } in merged(found) {
            let placeholder = self.placeholder(&text[span.clone()], kind);
            redacted.extend([&text[copied..span.start], &placeholder]);
            copied = span.end;
        }
        self.replacing.then(|| redacted + &text[copied..])
    }

    /// One plain word, so that a shell, a URL and JSON all read the text as they did before.
    fn placeholder(&mut self, text: &str, kind: Kind) -> String {
        let index = *self.index.entry(text.to_owned()).or_insert(self.known.len());
        if index == self.known.len() {
            let (text, unquoted) = (text.to_owned(), text.replace('\\', ""));
            self.index.entry(unquoted.clone()).or_insert(index);
            let followed = !self.replacing && index < MAX_TRACKED_SECRETS;
            self.known.push(Secret { text, unquoted, kind, sightings: 0, followed });
        }
        self.known[index].sightings += 1;
        format!("{PLACEHOLDER}{}_{}", self.known[index].kind.label(), index + 1)
    }
}

/// An empty word must still be one, or the option before it would take the next.
fn spelled(word: &str) -> &str {
    if word.is_empty() { "''" } else { word }
}

/// The name in a pair such as `["Authorization", …]`, if it marks the value as a secret.
fn label_of_pair(items: &[Value]) -> Option<String> {
    let [Value::String(label), _] = items else { return None };
    let is_name = label.bytes().all(find::in_word);
    (is_name && find::is_telling(label)).then(|| label.clone())
}

/// Sorts the secrets by position, and joins those that overlap.
fn merged(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|found| (found.span.start, found.kind));
    found.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        kept.span.end = if overlaps { kept.span.end.max(next.span.end) } else { kept.span.end };
        overlaps
    });
    found
}

/// Whether `secret` could well stand somewhere by chance.
fn is_common(secret: &str) -> bool {
    secret.len() < SHORTEST_FOLLOWED
        || (secret.len() <= 8 && secret.bytes().all(|b| b.is_ascii_alphabetic()))
}

/// Where `secret` starts in `text`. A common one counts only as a whole word.
fn occurrences<'t>(text: &'t str, secret: &'t str) -> impl Iterator<Item = usize> + 't {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (possible, common) = (!secret.is_empty() && secret.len() <= text.len(), is_common(secret));
    let starts = possible.then(|| text.match_indices(secret)).into_iter().flatten();
    starts.map(|(start, _)| start).filter(move |&start| {
        !common
            || !(text[..start].ends_with(in_word)
                || text[start + secret.len()..].starts_with(in_word))
    })
}

/// Unlike [`Iterator::any`], it goes through them all.
fn any(changes: impl Iterator<Item = bool>) -> bool {
    changes.fold(false, |any, changed| any | changed)
}
