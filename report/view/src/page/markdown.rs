//! A page as GitHub-flavoured Markdown.

use tallygate_core::text::one_line;

use super::{Block, Cell, Note, Page, Table, Value};

pub(super) fn render(page: &Page) -> String {
    let blocks = page.blocks.iter().map(|block| match block {
        Block::Headline(text) => format!("# {}", escaped(text)),
        Block::Alarm(text) => format!("> **{}**", escaped(text)),
        Block::Sentence(text) => escaped(text),
        Block::Table(table) => section(table),
    });
    blocks.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn section(table: &Table) -> String {
    let mut parts = vec![format!("## {}", escaped(&table.title))];
    if !table.rows.is_empty() {
        let alignment = |is_numeric| if is_numeric { "--:" } else { "---" }.to_owned();
        let mut lines = vec![
            line(table.columns.iter().map(|heading| escaped(heading))),
            line(table.numeric_columns().into_iter().map(alignment)),
        ];
        lines.extend(table.rows.iter().map(|row| line(row.iter().map(cell))));
        parts.push(lines.join("\n"));
    }
    parts.extend(table.notes.iter().map(|note| match note {
        Note::Sentence(text) => escaped(text),
        Note::Command(text) => format!("- {}", code(&one_line(text, usize::MAX))),
        Note::Toml(_, text) => format!("```toml\n{text}\n```"),
    }));
    parts.join("\n\n")
}

fn line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |", cells.collect::<Vec<_>>().join(" | "))
}

fn cell(cell: &Cell) -> String {
    match &cell.value {
        Value::Code(text) | Value::Path(text) if !text.is_empty() => code(text),
        _ => escaped(&cell.shown()),
    }
}

/// Renderers disagree on where a code span in a table ends, so a span is only used for text that
/// would be harmless outside it too.
fn code(text: &str) -> String {
    if text.contains(['`', '|', '\\', '<', '[']) {
        format!("<code>{}</code>", escaped(text))
    } else {
        format!("`{text}`")
    }
}

fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in one_line(text, usize::MAX).chars() {
        let starts_a_link = match c {
            '/' => out.ends_with(':'),
            '.' => out.get(out.len().saturating_sub(3)..).is_some_and(is_www),
            _ => false,
        };
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '|' => out.push_str("&#124;"),
            _ if starts_a_link || "\\`*_[]()~$#@!".contains(c) => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

fn is_www(text: &str) -> bool {
    text.eq_ignore_ascii_case("www")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_cell_stays_text() {
        assert_eq!(cell(&Cell::code("git status")), "`git status`");
        assert_eq!(
            cell(&Cell::code("a\\|`<b>\n![x](http://www.example.com)")),
            r"<code>a\\&#124;\`&lt;b&gt; \!\[x\]\(http:\//www\.example.com\)</code>"
        );
    }
}
