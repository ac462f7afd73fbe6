//! Text and tables as HTML.

use tallygate_core::text::printable;
use tallygate_view::page::{Cell, Note, Table, Tone, Value};

/// `text` as it may stand in an element or in a quoted attribute.
pub(super) fn escaped(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
    entities.iter().fold(printable(text), |text, (plain, entity)| text.replace(plain, entity))
}

/// A titled card. `content` is HTML.
pub(super) fn section(title: &str, content: &str) -> String {
    format!("<section><h2>{}</h2>\n{content}</section>\n", escaped(title))
}

pub(super) fn card(table: &Table) -> String {
    if table.is_empty() { String::new() } else { section(&table.title, &grid(table)) }
}

pub(super) fn grid(table: &Table) -> String {
    let class = |column| if table.is_numeric(column) { r#" class="number""# } else { "" };
    let headings = (table.columns.iter().enumerate())
        .map(|(column, heading)| format!("<th{}>{}</th>", class(column), escaped(heading)));
    let rows = table.rows.iter().map(|row| {
        let cells = row.iter().enumerate();
        let cells =
            cells.map(|(column, value)| format!("<td{}>{}</td>", class(column), cell(value)));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    });
    let notes = table.notes.iter().map(|line| match line {
        Note::Sentence(text) => note(text),
        Note::Command(text) | Note::Toml(_, text) => command(text),
    });
    let (headings, rows): (String, String) = (headings.collect(), rows.collect());
    let grid = format!(
        r#"<div class="scroll" tabindex="0"><table><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table></div>"#
    );
    (!table.rows.is_empty()).then_some(grid).into_iter().chain(notes).collect()
}

fn cell(cell: &Cell) -> String {
    match (&cell.value, cell.tone) {
        (Value::Code(text) | Value::Path(text), _) => format!("<code>{}</code>", escaped(text)),
        // A long name wraps, or it would push the figures out of sight.
        (Value::Name(text), Tone::Plain) if text.len() > 24 => {
            format!("<span class=\"long\">{}</span>", escaped(text))
        }
        (Value::Name(text), Tone::Plain) => {
            format!("<span class=\"name\">{}</span>", escaped(text))
        }
        (_, Tone::Plain) => escaped(&cell.shown()),
        _ => badge(cell),
    }
}

pub(super) fn badge(cell: &Cell) -> String {
    format!(r#"<span class="badge {}">{}</span>"#, tone(cell.tone), escaped(&cell.shown()))
}

pub(super) fn tone(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Warn => "warn",
        Tone::Bad => "bad",
    }
}

/// A sentence, in which backticks mark code.
pub(super) fn note(text: &str) -> String {
    let parts = text.split('`').map(escaped).enumerate();
    let parts =
        parts.map(|(at, part)| if at % 2 == 1 { format!("<code>{part}</code>") } else { part });
    format!(r#"<p class="note">{}</p>"#, parts.collect::<String>())
}

pub(super) fn command(text: &str) -> String {
    format!(r#"<code class="command">{}</code>"#, escaped(text))
}
