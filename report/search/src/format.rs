//! The `--format` of the everyday commands, which print text or JSON.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tallygate_view::page::Format;

// The `--format` flag of a command that has JSON of its own. A doc comment here would replace the
// command's help.
#[derive(Clone, Copy, clap::Args)]
pub struct FormatFlag {
    #[arg(long, global = true, value_parser = text_or_json(), ignore_case = true, default_value = "text")]
    format: Format,
}

impl FormatFlag {
    pub fn is_json(self) -> bool {
        self.format == Format::Json
    }
}

/// Reads the two formats that these commands print.
pub fn text_or_json() -> impl TypedValueParser<Value = Format> {
    let names = [PossibleValue::new("text").alias("table"), PossibleValue::new("json")];
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Format>())
}
