//! Pages of headlines, sentences and tables as one HTML document in the report's look. It has no
//! script, and holds nothing but what it is given.

use anyhow::Result;
use askama::Template;
use tallygate_view::page::{Block, Note, Page, Tone, Value};

use super::{STYLE, fingerprint, inert};

const OWN_STYLE: &str = include_str!("../../templates/document.css");

#[derive(Template)]
#[template(path = "document.html")]
pub struct Document {
    /// What kind of document it is.
    pub brand: &'static str,
    pub title: String,
    /// The sentences under the title.
    pub lead: Vec<String>,
    pub chapters: Vec<Chapter>,
}

pub struct Chapter {
    pub title: &'static str,
    pub page: Page,
}

impl Document {
    pub fn to_html(&self) -> Result<String> {
        inert(self)
    }
}

impl Chapter {
    fn anchor(&self) -> String {
        self.title.to_lowercase().replace(' ', "-")
    }
}
