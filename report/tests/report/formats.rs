//! Whatever an agent wrote stays text.

use std::fs;

use tallygate_core::{GateAction, Verdict};
use unicode_width::UnicodeWidthStr;

use crate::counting::two_days;
use crate::store::{Store, finding};

const MARKUP: &str = "=1+1 <script>x</script> \u{1b}[2J\u{9b}\u{202e} | [a](b) `c`\n\"日本語\" ";

/// A store with `MARKUP` in every field that is shown.
fn marked_up() -> Store {
    let mut store = two_days();
    let mut finding = finding(MARKUP, Verdict::Block);
    finding.reason = MARKUP.into();
    store.call(&MARKUP.repeat(20), &[finding], GateAction::Asked, |record| {
        let call = &mut record.call;
        for field in [&mut record.person, &mut record.project, &mut call.tool, &mut call.session] {
            *field = MARKUP.repeat(3);
        }
    });
    store
}

#[test]
fn tables_fit_80_columns_and_no_format_holds_a_control_code() {
    let store = marked_up();
    for args in [&[][..], &["--all"]] {
        let text = store.text(args);
        // What is there to be pasted is never cut.
        let is_pasted = |line: &&str| line.starts_with("  # A route");
        let mut lines = text.lines().filter(|line| !is_pasted(line));
        assert!(lines.all(|line| line.width() <= 80), "{text}");
    }
    for format in ["table", "json", "csv", "markdown"] {
        let text = store.text(&["--format", format]);
        assert!(text.contains("日本語") || format == "table");
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{format}");
    }
}

#[test]
fn csv_is_one_rectangle_without_formulas() {
    let text = marked_up().text(&["--format", "csv"]);
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().collect();
    let fields: Vec<&str> = rows.iter().flat_map(|row| row.as_ref().unwrap()).collect();
    assert!(fields.iter().any(|field| field.starts_with("'=1+1")));
    assert!(!fields.iter().any(|field| field.starts_with('=')));
}

#[test]
fn markdown_holds_no_tag_or_link_of_the_agents() {
    let text = marked_up().text(&["--format", "markdown"]);
    assert!(text.contains("&lt;script&gt;"));
    assert!(!text.contains("<script") && !text.contains("[a](b)"));
}

#[test]
fn the_html_page_has_only_its_own_scripts_and_loads_nothing() {
    let store = marked_up();
    store.text(&["--html", "new/page.html"]);
    let page = fs::read_to_string(store.path("new/page.html")).unwrap();
    let (markup, scripts) = page.split_once(r#"<script id="data""#).unwrap();
    assert_eq!((markup.matches("<script").count(), scripts.matches("<script").count()), (0, 2));
    for part in ["&#60;script&#62;", "default-src 'none'", "<svg", "wipe c", "Chain verified"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !markup.contains("\"日本語"));
    assert!(!page.contains("src=") && !page.replace(r##"href="#""##, "").contains("href="));
}
