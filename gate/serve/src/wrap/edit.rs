//! Changes to a document's text. Each has an exact inverse, and touches no byte that it need not.
//!
//! The parsers' own editors mend commas and spacing as they go, which cannot be undone.

use std::ops::Range;

use super::document::{Document, Field, Node, Syntax};

#[derive(Clone)]
pub(super) struct Edit {
    span: Range<usize>,
    text: String,
}

impl Edit {
    pub(super) fn replace(span: &Range<usize>, text: impl Into<String>) -> Self {
        Self { span: span.clone(), text: text.into() }
    }

    fn insert(at: usize, text: String) -> Self {
        Self { span: at..at, text }
    }

    fn remove(span: Range<usize>) -> Self {
        Self { span, text: String::new() }
    }
}

/// A string as JSON and TOML both write it.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Document<'_> {
    /// `None` if the edits overlap.
    pub(super) fn edited<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> Option<String> {
        let mut edits: Vec<&Edit> = edits.into_iter().collect();
        edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
        let (mut text, mut done) = (String::new(), 0);
        for edit in edits {
            text.extend([self.text.get(done..edit.span.start)?, &edit.text]);
            done = edit.span.end;
        }
        Some(text + self.text.get(done..)?)
    }

    /// Puts another word in the place of a key or a short string, within the same quotes.
    pub(super) fn reword(&self, span: &Range<usize>, word: &str) -> Edit {
        let may_be_bare = word.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        let written = match self.text[span.clone()].chars().next() {
            Some('\'') if !word.contains('\'') => format!("'{word}'"),
            Some(first) if first != '"' && may_be_bare => word.to_owned(),
            _ => quoted(word),
        };
        Edit::replace(span, written)
    }

    /// Adds a field behind `model`, and writes it in the same way.
    pub(super) fn add_field(&self, table: &Node, model: &Field, name: &str, value: &str) -> Edit {
        let lead = match self.has_braces(table) {
            true => format!(",{}", self.space_before(model.key.start)),
            // The start of the line holds the first parts of a dotted key.
            false => match &self.text[self.line_break_before(model.key.start)..model.key.start] {
                lead if lead.contains('\n') => lead.to_owned(),
                lead => format!("\n{lead}"),
            },
        };
        let key = self.reword(&model.key, name).text;
        let sign = &self.text[model.key.end..model.value.span.start];
        Edit::insert(model.value.span.end, format!("{lead}{key}{sign}{value}"))
    }

    /// Adds a field to the table that `holder` holds, and that will be called `holder_name`.
    pub(super) fn add_inside(
        &self,
        holder: &Field,
        holder_name: &str,
        name: &str,
        value: &str,
    ) -> Edit {
        let table = &holder.value;
        let Some(model) = table.fields().last() else {
            let pair = self.pair(name, value);
            return match self.has_braces(table) {
                true => Edit::insert(table.span.start + 1, pair),
                false => {
                    let line_break = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
                    Edit::insert(table.span.end, format!("{line_break}{pair}"))
                }
            };
        };
        let mut edit = self.add_field(table, model, name, value);
        // A dotted key repeats the holder's name.
        let line = self.line_break_before(model.key.start);
        if !self.has_braces(table) && line < holder.key.start {
            let lead = &self.text[line..holder.key.start];
            let renamed = [lead, &self.reword(&holder.key, holder_name).text].concat();
            edit.text = edit.text.replacen(&self.text[line..holder.key.end], &renamed, 1);
        }
        edit
    }

    /// A key and its value, as they stand between braces.
    pub(super) fn pair(&self, name: &str, value: &str) -> String {
        match self.syntax {
            Syntax::Json => format!("{}: {value}", quoted(name)),
            Syntax::Toml => format!("{name} = {value}"),
        }
    }

    pub(super) fn remove_fields(&self, table: &Node, fields: &[&Field]) -> Vec<Edit> {
        let stays = |field: &&Field| fields.iter().all(|it| it.key != field.key);
        let first_to_stay = table.fields().iter().find(stays).map(|it| it.key.start);
        let leads = |field: &Field| first_to_stay.is_none_or(|first| field.key.start < first);
        fields.iter().map(|field| self.remove_field(table, field, leads(field))).collect()
    }

    /// A field takes the comma before it along, or the one behind it if it `leads` all that stay.
    fn remove_field(&self, table: &Node, field: &Field, leads: bool) -> Edit {
        // The fields of a table without braces lie beyond its own span.
        let inner_ends = field.value.fields().iter().map(|it| it.value.span.end);
        let (start, end) = (field.key.start, inner_ends.fold(field.value.span.end, usize::max));
        if !self.has_braces(table) {
            return Edit::remove(self.line_break_before(start)..end);
        }
        let earlier = table.fields().iter().map(|it| it.value.span.end).rfind(|it| *it <= start);
        let earlier = earlier.filter(|_| !leads);
        let between = earlier.map_or("", |earlier| &self.text[earlier..start]);
        match between.trim_start().strip_prefix(',') {
            Some(space) if space.trim().is_empty() => Edit::remove(start - between.len()..end),
            Some(comment) => Edit::replace(&(start - between.len()..end), comment),
            None => Edit::remove(start..self.past_comma(end)),
        }
    }

    /// Puts `items` at the start of a list.
    pub(super) fn prepend(&self, list: &Node, items: &str) -> Edit {
        match list.items().and_then(<[Node]>::first).map(|first| first.span.start) {
            Some(first) => Edit::insert(first, format!("{items},{}", self.space_before(first))),
            None => Edit::insert(list.span.start + 1, items.to_owned()),
        }
    }

    /// Removes the items of a list from `first` to `last`.
    pub(super) fn remove_items(&self, first: &Node, last: &Node) -> Edit {
        Edit::remove(first.span.start..self.past_comma(last.span.end))
    }

    fn has_braces(&self, table: &Node) -> bool {
        self.written(table).starts_with('{')
    }

    /// The line break and indentation before what starts a line, or else one space.
    fn space_before(&self, at: usize) -> &str {
        let lead = &self.text[self.line_break_before(at)..at];
        if lead.contains('\n') && lead.trim().is_empty() { lead } else { " " }
    }

    fn line_break_before(&self, at: usize) -> usize {
        let feed = self.text[..at].rfind('\n').unwrap_or(0);
        feed - usize::from(self.text[..feed].ends_with('\r'))
    }

    /// Skips a comma that follows, with the space around it.
    fn past_comma(&self, at: usize) -> usize {
        let rest = self.text[at..].trim_start().strip_prefix(',');
        rest.map_or(at, |rest| self.text.len() - rest.trim_start().len())
    }
}
