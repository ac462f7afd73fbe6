//! The report as one self-contained page.

mod chart;
mod markup;
mod sections;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use crate::summary::Summary;
use crate::tables::{self, Length};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub(crate) fn render(summary: &Summary) -> String {
    let cards = |tables: Vec<_>| tables.iter().map(markup::card).collect::<String>();
    let mut notable =
        vec![summary.unrouted.table(), tables::approvals(summary), tables::shadow(summary)];
    notable.extend(tables::incidents(summary, Length::Full));
    let content = [
        sections::header(summary),
        sections::figures(summary),
        cards(summary.fleet.iter().map(|fleet| fleet.table(true)).collect()),
        chart::trend(&summary.days),
        sections::rules(summary),
        sections::examples(summary),
        cards(notable),
        format!(r#"<div class="pairs">{}</div>"#, cards(tables::breakdowns(summary, Length::Full))),
        sections::chains(summary),
    ];
    // The policy admits this one style sheet and this one script, and no request of any kind.
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{style}'; script-src '{script}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tallygate report</title>
<style>{STYLE}</style>
</head>
<body>
<main>
{content}
</main>
<script>{SCRIPT}</script>
</body>
</html>
"#,
        style = fingerprint(STYLE),
        script = fingerprint(SCRIPT),
        content = content.join("\n"),
    )
}

fn fingerprint(source: &str) -> String {
    // A browser hashes the text after it has normalised line ends.
    format!("sha256-{}", STANDARD.encode(Sha256::digest(source.replace("\r\n", "\n"))))
}
