//! A page for a terminal: aligned, no wider than the screen, and in colour only where wanted.

use std::io::IsTerminal;

use comfy_table::{CellAlignment, Color, LineStyle, TableStyle};
use tallygate_core::text::one_line;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Block, Cell, Note, Page, Table, Tone, Value};

const RULED: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
const GAP: u16 = 2;
const INDENT: &str = "    ";
const BOLD: &str = "1";
const BOLD_RED: &str = "1;31";
const DIM: &str = "2";

#[derive(Clone, Copy)]
pub(super) struct Screen {
    width: usize,
    colour: bool,
}

impl Screen {
    const PLAIN: Self = Self { width: 80, colour: false };

    pub(super) fn of_stdout() -> Self {
        if !std::io::stdout().is_terminal() {
            return Self::PLAIN;
        }
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let width = terminal_width().unwrap_or(0);
        Self { width: width.clamp(Self::PLAIN.width, 120), colour: !declined && !dumb }
    }

    fn paragraph(self, text: &str, style: Option<&str>) -> String {
        let styled = |line: String| match style {
            Some(style) if self.colour => format!("\x1b[{style}m{line}\x1b[0m\n"),
            _ => line + "\n",
        };
        wrapped(&one_line(text, usize::MAX), self.width).into_iter().map(styled).collect()
    }
}

pub(super) fn render(page: &Page, screen: Screen) -> String {
    let mut out = String::new();
    let mut previous = None;
    for block in &page.blocks {
        let runs_on = matches!(
            (previous, block),
            (None, _)
                | (Some(&(Block::Headline(_) | Block::Sentence(_))), Block::Sentence(_))
                | (Some(&Block::Alarm(_)), Block::Alarm(_))
        );
        if !runs_on {
            out.push('\n');
        }
        out += &match block {
            Block::Headline(text) => screen.paragraph(text, Some(BOLD)),
            Block::Alarm(text) => screen.paragraph(text, Some(BOLD_RED)),
            Block::Sentence(text) => screen.paragraph(text, None),
            Block::Table(table) => section(table, screen),
        };
        previous = Some(block);
    }
    out
}

fn section(table: &Table, screen: Screen) -> String {
    let mut out = screen.paragraph(&table.title, Some(BOLD));
    if !table.rows.is_empty() {
        out += &rows(table, screen);
    }
    for note in &table.notes {
        out += &match note {
            Note::Sentence(text) => screen.paragraph(text, Some(DIM)),
            Note::Command(text) => format!("  {}\n", one_line(text, usize::MAX)),
            Note::Toml(_, text) => text.lines().map(|line| format!("  {line}\n")).collect(),
        };
    }
    out
}

/// The table's grid, with each row's lines under it.
fn rows(table: &Table, screen: Screen) -> String {
    let in_grid = table.columns.len().saturating_sub(table.lines_below);
    let mut upper = table.clone();
    upper.columns.truncate(in_grid);
    upper.rows.iter_mut().for_each(|row| row.truncate(in_grid));
    let widths = widths(&upper, screen.width);
    if table.wraps_last_column {
        return grid(&with_last_column_wrapped(upper, &widths), &widths, RULED, screen.colour)
            + "\n";
    }
    let grid = grid(&upper, &widths, RULED, screen.colour);
    let mut lines = grid.lines().map(|line| format!("{line}\n"));

    // The heading and the rule under it take a line each.
    let mut out: String = lines.by_ref().take(2).collect();
    let narrower = Screen { width: screen.width - INDENT.len(), ..screen };
    for (line, row) in lines.zip(&table.rows) {
        out += &line;
        for cell in row[in_grid..].iter().filter(|cell| !cell.shown().is_empty()) {
            let style = (!matches!(cell.value, Value::Code(_))).then_some(DIM);
            let text = narrower.paragraph(&cell.shown(), style);
            out.extend(text.lines().map(|line| format!("{INDENT}{line}\n")));
        }
    }
    out
}

fn with_last_column_wrapped(mut table: Table, widths: &[usize]) -> Table {
    let width = widths.last().copied().unwrap_or_default();
    for mut row in std::mem::take(&mut table.rows) {
        let text = row.pop().map(|cell| cell.shown()).unwrap_or_default();
        for line in wrapped(&text, width) {
            table.row(row.iter().cloned().chain([Cell::text(&line)]));
            row.fill(Cell::blank());
        }
    }
    table
}

/// Rows in bare columns, without a title, a rule or colour. Only the last column is cut to fit the
/// terminal, so the others can hold ids that a person will copy.
pub fn listing<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let mut table = Table::new("", &header);
    rows.iter().for_each(|row| table.row(row.iter().map(|text| Cell::text(text))));
    let mut widths = full_widths(&table);
    if let Some((last, others)) = widths.split_last_mut() {
        let screen = terminal_width().unwrap_or(Screen::PLAIN.width);
        let taken: usize = others.iter().map(|width| width + usize::from(GAP)).sum();
        *last = screen.saturating_sub(taken).max(20);
    }
    grid(&table, &widths, TableStyle::new(), false)
}

/// `None` unless stdout is a terminal.
pub fn terminal_width() -> Option<usize> {
    comfy_table::Table::new().width().map(usize::from)
}

fn grid(table: &Table, widths: &[usize], style: TableStyle, colour: bool) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(style).force_no_tty().style_text_only();
    if colour {
        grid.enforce_styling();
    }
    grid.set_header(&table.columns);
    for row in &table.rows {
        grid.add_row(row.iter().zip(widths).map(|(cell, &width)| fitted(cell, width)));
    }
    let numeric = table.numeric_columns();
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { GAP }, 0));
        if numeric[index] {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}

/// The width that each column needs to show all of its text.
fn full_widths(table: &Table) -> Vec<usize> {
    let widest = |(column, heading): (usize, &String)| {
        table.rows.iter().map(|row| row[column].shown().width()).fold(heading.width(), Ord::max)
    };
    table.columns.iter().enumerate().map(widest).collect()
}

/// Each column's width on the screen. Code gives way first, then words and paths, and names last.
fn widths(table: &Table, screen: usize) -> Vec<usize> {
    let columns = 0..table.columns.len();
    let cells = |column: usize| table.rows.iter().map(move |row| &row[column]);
    let heading = |column: usize| table.columns[column].width();
    let mut widths = full_widths(table);
    let room = screen.saturating_sub(usize::from(GAP) * widths.len().saturating_sub(1));

    for (firmness, floor) in [(0, 24), (1, 12), (2, 0)] {
        let yields = |&column: &usize| cells(column).all(|cell| firmness_of(cell) <= firmness);
        let yielding: Vec<usize> = columns.clone().filter(yields).collect();
        while widths.iter().sum::<usize>() > room {
            let roomy = yielding.iter().filter(|&&at| widths[at] > floor.max(heading(at)));
            let Some(&column) = roomy.max_by_key(|&&at| widths[at]) else { break };
            widths[column] -= 1;
        }
    }
    widths
}

/// How long a cell resists being cut. Numbers never are.
fn firmness_of(cell: &Cell) -> u8 {
    match &cell.value {
        Value::Text(text) if text.is_empty() => 0,
        Value::Code(_) => 0,
        Value::Text(_) | Value::Path(_) => 1,
        Value::Name(_) => 2,
        Value::Count(_) | Value::Rate(_) => 3,
    }
}

fn fitted(cell: &Cell, width: usize) -> comfy_table::Cell {
    let mut text = cell.shown();
    let from_start = matches!(cell.value, Value::Path(_));
    if text.width() > width {
        while !text.is_empty() && text.width() >= width {
            if from_start {
                text.remove(0);
            } else {
                text.pop();
            }
        }
        text.insert(if from_start { 0 } else { text.len() }, '…');
    }
    let fitted = comfy_table::Cell::new_owned(text);
    match cell.tone {
        Tone::Plain => fitted,
        Tone::Good => fitted.fg(Color::DarkGreen),
        Tone::Warn => fitted.fg(Color::DarkYellow),
        Tone::Bad => fitted.fg(Color::DarkRed),
    }
}

/// Lines of at most `width` columns, broken between words where there are any.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for c in text.chars() {
        if c != ' ' && line.width() + c.width().unwrap_or(0) > width {
            let rest = line.split_off(line.rfind(' ').map_or(line.len(), |space| space + 1));
            lines.push(std::mem::replace(&mut line, rest).trim_end().to_owned());
        }
        line.push(c);
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_text_is_cut_to_80_columns_while_names_and_numbers_stay_whole() {
        let mut table = Table::new("Wide", &["Rule", "Calls", "Project", "Example"]);
        table.row([
            Cell::name("guard.git.discard-changes"),
            Cell::count(1_000_000),
            Cell::path(&format!("{}/billing", "/deep".repeat(30))),
            Cell::code(&format!("\x1b[2J{}", "日本語".repeat(40))),
        ]);
        table.note(format!("{} and {}", "word ".repeat(40), "x".repeat(200)));
        let mut page = Page::new();
        page.table(table);

        let text = render(&page, Screen::PLAIN);
        assert!(text.lines().all(|line| line.width() <= 80), "{text}");
        assert!(!text.contains('\x1b'));
        for kept in ["guard.git.discard-changes", "1,000,000", "/billing", "日本語"] {
            assert!(text.contains(kept), "{text}");
        }
    }
}
