//! What a source file imports. Lexers are enough, and stay sound on code that does not parse yet.

mod go;
pub(crate) mod javascript;
mod python;
pub(crate) mod rust;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    /// TypeScript too.
    JavaScript,
    /// Vue, Svelte or Astro: markup with scripts in it.
    Component,
    Python,
    Notebook,
    Go,
    Rust,
}

impl Language {
    pub(crate) fn at(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts" => Self::JavaScript,
            "vue" | "svelte" | "astro" => Self::Component,
            "py" | "pyi" | "pyw" => Self::Python,
            "ipynb" => Self::Notebook,
            "go" => Self::Go,
            "rs" => Self::Rust,
            _ => return None,
        })
    }

    /// Specifiers for JavaScript; for Python, dotted names that are not relative; for Go, paths; for
    /// Rust, the first names of paths that the file does not explain.
    pub(crate) fn imports(self, text: &str) -> BTreeSet<String> {
        match self {
            Self::JavaScript => javascript::imports(text).collect(),
            Self::Component => scripts_in(text).flat_map(javascript::imports).collect(),
            Self::Python => python::imports(text),
            Self::Notebook => python::imports(&code_cells(text).unwrap_or_else(|| text.to_owned())),
            Self::Go => go::imports(text),
            Self::Rust => rust::Names::of(text).imports(),
        }
    }
}

/// The front matter and the `<script>` elements.
fn scripts_in(markup: &str) -> impl Iterator<Item = &str> {
    let front = markup.trim_start().strip_prefix("---").and_then(|rest| rest.split("\n---").next());
    let mut rest = markup;
    let elements = std::iter::from_fn(move || {
        loop {
            rest = rest.split_once('<')?.1;
            if rest.starts_with("!--") {
                rest = rest.split_once("-->")?.1;
            } else if let Some(tag) = rest.strip_prefix("script") {
                let body = tag.split_once('>')?.1;
                let script;
                (script, rest) = body.split_once("</script").unwrap_or((body, ""));
                return Some(script);
            }
        }
    });
    front.into_iter().chain(elements)
}

/// `None` for the text of a single cell.
fn code_cells(notebook: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(notebook).ok()?;
    let cells = notebook["cells"].as_array()?.iter().filter(|cell| cell["cell_type"] == "code");
    let source = |cell: &Value| match &cell["source"] {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        text => text.as_str().unwrap_or_default().to_owned(),
    };
    Some(cells.map(source).collect::<Vec<String>>().join("\n"))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Where the first byte at or after `from` that `ends` stands, skipping what a backslash escapes.
fn scan(bytes: &[u8], from: usize, mut ends: impl FnMut(&[u8]) -> bool) -> usize {
    let mut at = from;
    while at < bytes.len() && !ends(&bytes[at..]) {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

/// How many bytes at the start of `bytes` pass `test`.
fn span(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| test(**byte)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(language: Language, text: &str) -> String {
        language.imports(text).into_iter().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_form_of_javascript_import_is_found() {
        let code = r#"#!/usr/bin/env node
            import a from "a"
            import type { B, from } from 'b'; import * as c from "c"
            import "d"
            import e, {
                one, // it's a comment
                "two" as two,
            } from "e" with { type: "json" };
            export * from "f"; export { g } from "g"; export type * as H from "h"
            import i = require("i");
            const j = await import(/* chunk */ `j`), half = total / 2, k = require("k") / 2;
            const page = `${cond ? `${require("l")}` : {}}`;
            const view = <p>Don't <b>stop</b></p>;
            const m = [...require("m")];
        "#;
        assert_eq!(found(Language::JavaScript, code), "a b c d e f g h i j k l m");
    }

    #[test]
    fn javascript_that_only_mentions_an_import_has_none() {
        let code = r#"
            // import a from "a"
            /* require("b")
            import c from "c" */
            const d = "import d from 'd'", e = 'require("e")';
            const f = `
            import f from "f"; ${1} require("g")`;
            const h = /["'`/]require("h")/; loader.require("i"); import.meta.resolve("j");
            require("k" + name); import(`l/${name}`); export default from("m");
            export const from = "n";
            const o = <code>import o from "o"</code>, p = { import: "p" };
        "#;
        assert_eq!(found(Language::JavaScript, code), "");
    }

    #[test]
    fn only_the_scripts_of_a_component_are_read() {
        let page = "---\nimport a from 'a'\n---\n<p>\nimport b from 'b'\n</p>\n\
            <!-- <script>import c from 'c'</script> -->\n<script lang=\"ts\">import d from 'd'</script>";
        assert_eq!(found(Language::Component, page), "a d");
    }

    #[test]
    fn every_form_of_python_import_is_found() {
        let code = "import a, b.x as y\nfrom c.d import (e,  # note\n  f as g)\nif x: import h; import i\n\
            from j \\\n import *\nk = importlib.import_module('k')\n__import__(\"l\")\n\
            def f():\n    yield from m\n    import n\n";
        assert_eq!(found(Language::Python, code), "a b.x c.d.e c.d.f h i j k l n");
    }

    #[test]
    fn python_that_only_mentions_an_import_has_none() {
        let code = "# import a\n'''it's\nimport b\n'''\nc = r\"\\\" import c\"\nfrom . import d\n\
            from .e import f\nraise X from g\nimport_module('.h', __name__)\nf\"{x['import i']}\"\n";
        assert_eq!(found(Language::Python, code), "");
    }

    #[test]
    fn go_imports_are_found_in_declarations_only() {
        let code = "// import \"no\"\npackage p\nimport \"a\"\nimport x `b`\nimport (\n\t_ \"c\" // \"no\"\n\
            /* \"no\" */ . \"d\"; \"e\"\n)\nimport \"f\"\nvar s = `\nimport \"no\"\n`\nfunc f() { g(\"no\") }";
        assert_eq!(found(Language::Go, code), "a b c d e f");
    }

    #[test]
    fn every_form_of_rust_import_is_found() {
        let code = r#"#![allow(unused)]
            use a::{self, One}; pub(crate) use ::b::B; use {c::x, d::{y, z as w}};
            #[macro_use] extern crate e as renamed; use r#f; use g as other;
            fn run<'a>(quote: char) { let _ = (quote != '"', '\'', b'{', "\""); use h::Trait as _; }
            cfg_if! { if #[cfg(unix)] { use i::i; } }
        "#;
        assert_eq!(found(Language::Rust, code), "a b c d e f g h i");
    }

    #[test]
    fn rust_that_names_what_is_in_scope_imports_nothing() {
        let code = r####"
            use std::{fmt, io::{self}, sync::atomic as at}; use fmt::Write; use io::Read; use at::Ordering;
            use crate::a; use self::b::c; use super::d; use core::mem; extern crate alloc;
            mod own; use own::Thing; use Shape::One; fn item() {} use item as other; extern crate self as me; use me::x;
            macro_rules! made { () => { use no::x; use $crate::y; } } pub(crate) use made;
            /* /* use no::a; */ use no::b; */ // use no::c;
            const TEXT: &str = r#"" use no::d; "#;
            fn f<'a>() -> impl Sized + use<'a> { quote! { use no::e; }; br"\"; "use no::f;" }
        "####;
        assert_eq!(found(Language::Rust, code), "");
        assert_eq!(found(Language::Rust, "use libc::*; pub use open64 as open;"), "libc");
    }

    #[test]
    fn any_mix_of_syntax_is_read_without_a_panic() {
        use Language::{Component, Go, JavaScript, Python, Rust};
        let pieces = "import from require ( ) { } ${ ` ' \" ''' \\ / /* */ // # \n é [ ] . <script> --- use :: r# as ;";
        let pieces: Vec<&str> = pieces.split(' ').chain([" "]).collect();
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..16)).map(|_| *random.choice(&pieces).unwrap()).collect();
            for language in [JavaScript, Component, Python, Go, Rust] {
                assert!(language.imports(&text).iter().all(|import| import.len() <= text.len()));
            }
        }
    }
}
