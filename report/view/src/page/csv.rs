//! A page as one rectangle of CSV: every table's rows, under the union of their columns.

use super::{Block, Cell, Note, Page, Table, Value};

pub(super) fn render(page: &Page) -> anyhow::Result<String> {
    let tables = page.blocks.iter().filter_map(|block| match block {
        Block::Table(table) => Some((table, keys(table))),
        _ => None,
    });
    let tables: Vec<(&Table, Vec<String>)> = tables.collect();
    let mut header = vec!["table".to_owned(), "name".to_owned()];
    for key in tables.iter().flat_map(|(_, keys)| keys) {
        if !header.contains(key) {
            header.push(key.clone());
        }
    }

    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(&header)?;
    for (table, keys) in &tables {
        let places: Vec<_> =
            header[1..].iter().map(|name| keys.iter().position(|key| key == name)).collect();
        for (number, row) in table.rows.iter().enumerate() {
            writer.write_field(key(&table.title))?;
            let field = |at| row.get(at).map(field).or_else(|| toml_of(table, number));
            let fields = places.iter().map(|place| place.and_then(field));
            writer.write_record(fields.map(Option::unwrap_or_default))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A table's first column names its rows, whatever its heading.
fn keys(table: &Table) -> Vec<String> {
    let others = table.columns.iter().skip(1).map(|heading| key(heading));
    let toml = toml_of(table, 0).map(|_| "toml".to_owned());
    std::iter::once("name".to_owned()).chain(others).chain(toml).collect()
}

fn toml_of(table: &Table, row: usize) -> Option<String> {
    table.notes.iter().find_map(|note| match note {
        Note::Toml(of, text) if *of == row => Some(text.clone()),
        _ => None,
    })
}

fn key(heading: &str) -> String {
    let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn field(cell: &Cell) -> String {
    const STARTS_A_FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    match cell.value {
        Value::Count(number) => number.to_string(),
        Value::Rate(rate) => format!("{rate:.3}"),
        _ => match cell.shown() {
            text if text.starts_with(STARTS_A_FORMULA) => format!("'{text}"),
            text => text,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_share_one_header_and_no_field_is_a_formula() {
        let mut page = Page::new();
        let mut rules = Table::new("By rule", &["Rule", "Calls", "Example"]);
        rules.row([Cell::name("a.b"), Cell::count(1200), Cell::code(" \t=SUM(1,2)")]);
        let mut days = Table::new("By day", &["Day", "Per 100", "Calls"]);
        days.row([Cell::name("@home"), Cell::rate(0.5), Cell::count(7)]);
        page.table(rules);
        page.table(days);
        assert_eq!(
            render(&page).unwrap(),
            "table,name,calls,example,per_100\n\
             by_rule,a.b,1200,\"'=SUM(1,2)\",\n\
             by_day,'@home,7,,0.500\n"
        );
    }
}
