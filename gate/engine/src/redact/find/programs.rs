//! Secrets that only the program gives away: in its options, in its operands, or on its input.
//!
//! The text need not be a command line. It may be a script, a setting or a message that holds one, so
//! any word that names a program is taken for the start of a command.

use std::ops::Range;

use tallygate_catalogue::{Args, BUILT_IN, Catalogue, Input, Meaning, Program};

use super::{Found, Kind, Word, usage, values};

/// How many bytes may be read as arguments in one text. Names that stand in each other's arguments
/// would otherwise take quadratic time.
const MOST_READ: usize = 4 << 20;
/// How far the arguments of each program are read after that.
const LEAST_REACH: usize = 256;

/// For each byte, whether it stands between names.
const PARTS_NAMES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        let is_in_names =
            matches!(byte, b'-' | b'_' | b'.' | b'+' | b'@' | b'$' | b'*' | b'%' | b'~');
        table[byte as usize] =
            byte.is_ascii_whitespace() || byte.is_ascii_punctuation() && !is_in_names;
        byte += 1;
    }
    table
};

pub(super) struct Commands<'a> {
    text: &'a str,
    taught: &'a [Catalogue<'a>],
    /// Up to here, every name has been looked up.
    examined: usize,
    bytes_left: usize,
    /// What this command prints, and what the one before it did.
    printed: Option<Text>,
    printed_before: Option<Text>,
}

/// Text that is written out in the command line.
#[derive(Clone)]
enum Text {
    Echoed(Range<usize>),
    /// A heredoc or a here-string, whose `<<` is here.
    Redirected(usize),
}

impl<'a> Commands<'a> {
    pub(super) fn new(text: &'a str, taught: &'a [Catalogue<'a>]) -> Self {
        Self {
            text,
            taught,
            examined: 0,
            bytes_left: MOST_READ,
            printed: None,
            printed_before: None,
        }
    }

    pub(super) fn end_at(&mut self, at: usize) {
        self.examined = self.examined.max(at);
        if !matches!(&self.printed, Some(Text::Echoed(quoted)) if quoted.contains(&at)) {
            self.printed_before = self.printed.take().filter(|_| self.text[at..].starts_with('|'));
        }
    }

    /// Takes in the `<<` at `at`.
    pub(super) fn take_in_redirect(&mut self, at: usize, found: &mut Vec<Found>) {
        self.examine_names_before(at, found);
        self.printed = Some(Text::Redirected(at));
    }

    pub(super) fn take_in(&mut self, word: &Word<'_>, found: &mut Vec<Found>) {
        if matches!(word.as_str(), "echo" | "printf") {
            let text = word.after().trim_start_matches(' ');
            let text = match text.split_once(' ') {
                Some((first, rest)) if first == "-n" || first.contains("%s") => rest,
                _ => text,
            };
            self.printed = values::at(self.text, word.offset_of(text)).map(Text::Echoed);
        }
        self.examine_names_before(word.span.end, found);
    }

    fn examine_names_before(&mut self, end: usize, found: &mut Vec<Found>) {
        let parts = |byte: &u8| PARTS_NAMES[usize::from(*byte)];
        let bytes = self.text.as_bytes();
        while let Some(skipped) =
            bytes.get(self.examined..end).and_then(|it| it.iter().position(|byte| !parts(byte)))
        {
            let rest = &self.text[self.examined + skipped..];
            let (name, after) =
                rest.split_at(rest.as_bytes().iter().position(parts).unwrap_or(rest.len()));
            self.examined += skipped + name.len();
            if name.starts_with('-')
                || matches!(after.as_bytes(), [b'/' | b'=' | b'(', ..] | [b':', b'/', b'/', ..])
            {
                continue;
            }
            let name = name.strip_suffix(".exe").unwrap_or(name);
            if BUILT_IN.may_take_secrets(name) {
                self.examine(BUILT_IN, name, found);
            }
            for catalogue in self.taught.iter().filter(|it| it.may_take_secrets(name)) {
                self.examine(*catalogue, name, found);
            }
        }
    }

    /// Few words get this far, and the loop over all of them is faster without it.
    #[inline(never)]
    fn examine(&mut self, catalogue: Catalogue, name: &str, found: &mut Vec<Found>) {
        let first = values::plain_first_argument(&self.text[self.examined..]);
        if first.is_some_and(|first| !catalogue.may_take_secrets_after(name, first)) {
            return;
        }
        for program in catalogue.taking_secrets(name) {
            let spans = self.secrets_of(catalogue, program).into_iter();
            let literal = spans.filter(|span| may_be_password(&self.text[span.clone()]));
            found.extend(literal.map(|span| Found { span, kind: Kind::Password }));
        }
    }

    /// The secrets in the arguments that follow the name which was examined last.
    fn secrets_of(&mut self, catalogue: Catalogue, mut program: Program) -> Vec<Range<usize>> {
        let text = self.text;
        let reach = text.floor_char_boundary(self.examined + self.bytes_left.max(LEAST_REACH));
        // Some clients join a subcommand on with a colon, as in `config:set`.
        let rest = &text[self.examined..reach];
        let (words, read) = values::arguments(
            rest.strip_prefix(':').filter(|_| program.has_subcommands).unwrap_or(rest),
        );
        self.bytes_left = self.bytes_left.saturating_sub(read);
        // The value of an option that the entry lacks must not end the search.
        program.options_first &= program.has_subcommands || program.starts.is_some();

        let mut spans = Vec::new();
        for level in catalogue.levels(program, &words) {
            let args = Args::parse_for_secrets(level.words, &level.program);
            let given =
                |meaning| args.values_of(meaning).filter_map(|it| values::span_of(text, it));
            let after_name = |span| values::after_sign(text, span, &['=', '%', ',']);
            spans.extend(given(Meaning::NameAndSecret).filter_map(after_name));
            for form in &level.program.usage {
                spans.extend(usage::secrets(text, form, &args));
            }
            spans.extend(given(Meaning::Secret));
            spans.extend(given(Meaning::UserAndSecret).filter_map(|span| after_user(text, span)));
            spans.extend(given(Meaning::Cookies).filter(|span| text[span.clone()].contains('=')));
            let by_option = args.has_any(Meaning::SecretOnInput).then_some(Input::Secret);
            let Some(input) = level.program.input.or(by_option) else { continue };
            let mut lines = self.input_lines(&text[..reach], &words);
            // What follows the password is for the command that it starts.
            lines.truncate(if level.program.starts.is_some() { 1 } else { usize::MAX });
            spans.extend(lines.into_iter().filter_map(|line| match input {
                Input::UserAndSecret => after_user(text, line),
                Input::Secret => Some(line),
                Input::Code => None,
            }));
        }
        spans
    }

    /// The input of the command whose arguments are `words`, as far as `text` spells it out.
    fn input_lines(&mut self, text: &str, words: &[&str]) -> Vec<Range<usize>> {
        let own = words.iter().find(|word| word.starts_with("<<"));
        let own = own.map(|word| Text::Redirected(values::offset_in(text, word)));
        match own.or(self.printed_before.clone()) {
            None => Vec::new(),
            Some(Text::Echoed(span)) => {
                let is_all = text[span.end..].trim_start_matches(['"', '\'', ' ']).starts_with('|');
                is_all.then_some(span).into_iter().collect()
            }
            Some(Text::Redirected(at)) => {
                let (lines, read) = values::redirected(text, at);
                self.bytes_left = self.bytes_left.saturating_sub(read);
                lines
            }
        }
    }
}

/// In `docker run --name mongo -p 27017:27017`, the name only looks like a client's.
fn may_be_password(value: &str) -> bool {
    let maps_a_port =
        value.contains(':') && value.bytes().all(|it| it.is_ascii_digit() || b":.".contains(&it));
    values::is_literal(value) && !maps_a_port
}

/// Where no password follows the colon, the user is itself a key.
fn after_user(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let key = text[span.clone()].strip_suffix(':').map(|key| span.start..span.start + key.len());
    values::after_sign(text, span, &[':']).or(key)
}
