//! How much of its files and its input a program lets through.

use tallygate_catalogue::{Args, Meaning, Prints, Program, Reader, Reading};
use tallygate_core::exposure::LineTest;
use tallygate_core::text::among;

use super::trees::{Dialect, line_test};
use crate::marks;

/// So few characters of a key tell only which kind it is.
pub(crate) const HARMLESS_START: u32 = 8;

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Passes {
    /// It puts what it is given to use, and prints something else.
    #[default]
    Nothing,
    All,
    /// This many lines from the start.
    Start(u32),
    /// Some of the lines, or all in another order.
    Lines,
    Matching(LineTest),
    /// Parts that it picks.
    Picked,
    /// All of it in another form.
    Changed,
    /// What stands before this sign in each line.
    Before(char),
    /// The keys of JSON.
    Keys,
    Count,
}

impl Passes {
    pub(crate) fn of(name: &str, program: &Program, args: &Args) -> Self {
        use Reader::{Awk, Compressor, Copy, Dd, Install, SevenZip, Tar, Yq, Zip};
        let code = || args.value("-e --expression").or(args.operands.first().copied());
        let code = || code().unwrap_or_default().replace(' ', "");
        match (name, program.prints, program.read_as) {
            (_, Some(Prints::Count), _) => Self::Count,
            (_, Some(Prints::Digest), _) => Self::Nothing,
            _ if program.reading == Some(Reading::Search) => search(name, args),
            ("cat" | "less" | "more" | "bat" | "batcat" | "nl" | "tee" | "sponge", ..) => Self::All,
            ("diff" | "cmp", ..) if args.has("-q --brief") || name == "cmp" && args.has("-s") => {
                Self::Count
            }
            ("head", ..) => head(args),
            ("cut", ..) => cut(args),
            ("sed", ..) if args.values("-e --expression").count() < 2 => sed(args, &code()),
            (_, _, Some(Awk)) => awk(args, &code()),
            ("jq" | "jaq" | "yq", ..) => jq(&code()),
            ("tr", ..) => Self::Changed,
            (_, Some(Prints::Input), _) => Self::Lines,
            (_, Some(Prints::Selection), _) | (_, _, Some(Yq)) => Self::Picked,
            (_, _, Some(Tar | Zip | SevenZip | Compressor | Copy | Install | Dd)) => Self::Changed,
            _ if program.reads.is_some() || name == "openssl" => Self::Changed,
            _ => Self::Nothing,
        }
    }

    /// Whether the program does nothing with the text but print what this says.
    pub(crate) fn is_all_it_does(&self, name: &str, program: &Program) -> bool {
        match self {
            Self::Nothing => false,
            Self::Count => true,
            Self::Picked | Self::Changed => among("cut tr", name),
            _ => program.prints.is_some() || program.reading.is_some() || name == "yq",
        }
    }
}

fn search(name: &str, args: &Args) -> Passes {
    let is_grep = name != "rg";
    let only_tells = "-l -q --files-with-matches --files-without-match --quiet --silent --name-only --count-matches";
    if args.has_any(Meaning::Counts) || args.has(only_tells) || (is_grep && args.has("-L -c")) {
        return Passes::Count;
    }
    let mut patterns: Vec<&str> = args.values("-e --regexp").collect();
    if !args.has_any(Meaning::ReplacesFirst) {
        patterns.extend(args.operands.first());
    }
    let dialect = match () {
        () if args.has("-F --fixed-strings --literal") || name == "fgrep" => Dialect::Literal,
        () if args.has("-E -P --extended-regexp --perl-regexp") => Dialect::Extended,
        () if among("grep zgrep git", name) => Dialect::Basic,
        () => Dialect::Extended,
    };
    let inverted = args.has("-v --invert-match");
    if args.has("-o --only-matching") && !inverted && !args.has("-r --replace").min(!is_grep) {
        let all =
            |test: fn(&str) -> bool| !patterns.is_empty() && patterns.iter().all(|it| test(it));
        if all(is_start_of_name) {
            return Passes::Before('=');
        } else if all(|pattern| pattern.chars().all(is_word_part)) {
            return Passes::Count;
        }
    }
    if patterns.is_empty() || patterns.iter().any(|pattern| !marks::is_known(pattern)) {
        // Whether a pattern that is not known finds anything cannot be told.
        return Passes::Matching(line_test(&[], dialect, false, inverted));
    }
    let any_case = args.has("-i --ignore-case -S --smart-case") || name == "ag";
    let mut test = line_test(&patterns, dialect, any_case, inverted);
    if args.has("-w --word-regexp") {
        test.regex = format!(r"(?:^|\W){}(?:\W|$)", test.regex);
    } else if args.has("-x --line-regexp") && is_grep {
        test.regex = format!("^{}$", test.regex);
    }
    Passes::Matching(test)
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether what `pattern` matches starts a line, and cannot get past its first `=`.
fn is_start_of_name(pattern: &str) -> bool {
    let Some(rest) = pattern.strip_prefix('^') else { return false };
    let mut rest = rest.trim_end_matches("(?==)").trim_end_matches('=').to_owned();
    for harmless in ["[^=]", "[^=#]", "[^#=]", "[:alnum:]", "[:alpha:]", "[:upper:]", r"\w", r"\+"]
    {
        rest = rest.replace(harmless, "");
    }
    for range in ["A-Z", "a-z", "0-9"] {
        rest = rest.replace(range, "");
    }
    rest.chars().all(|c| is_word_part(c) || "[]*+".contains(c))
}

fn head(args: &Args) -> Passes {
    let number = |text: &str| text.parse::<u32>().ok();
    // `head -20` is read as the options `-2` and `-0`.
    let digits = args.options().map(|(name, _)| name.trim_start_matches('-'));
    let digits: String = digits.filter(|name| number(name).is_some()).collect();
    match (args.value("-c --bytes"), args.value("-n --lines")) {
        (Some(bytes), _) if number(bytes).is_some_and(|bytes| bytes <= HARMLESS_START) => {
            Passes::Nothing
        }
        (Some(_), _) => Passes::Lines,
        (None, Some(lines)) => number(lines).map_or(Passes::Lines, Passes::Start),
        (None, None) => Passes::Start(number(&digits).unwrap_or(10)),
    }
}

fn cut(args: &Args) -> Passes {
    let sign = args.value("-d --delimiter").and_then(|sign| sign.parse().ok());
    let end = args.value("-c -b").and_then(|range| range.trim_start_matches('1').strip_prefix('-'));
    match (sign, args.value("-f --fields")) {
        _ if args.has("--complement") => Passes::Picked,
        (Some(sign), Some("1")) => Passes::Before(sign),
        _ if end.and_then(|end| end.parse().ok()).is_some_and(|end: u32| end <= HARMLESS_START) => {
            Passes::Nothing
        }
        _ => Passes::Picked,
    }
}

fn sed(args: &Args, code: &str) -> Passes {
    if args.has("-n --quiet") {
        let last = code.strip_prefix("1,").and_then(|rest| rest.strip_suffix('p'));
        if let Some(last) = last.map(|last| last.parse().ok().or((last == "$").then_some(u32::MAX)))
        {
            return last.map_or(Passes::Picked, Passes::Start);
        }
    }
    let mut signs = code.strip_prefix('s').unwrap_or_default().chars();
    let parts: Vec<&str> =
        signs.next().map(|sign| signs.as_str().split(sign).collect()).unwrap_or_default();
    match parts[..] {
        [found, put, "" | "g" | "p"]
            if among(r"=.* =.*$ =.+ =.+$ =.\+ =..*", found) && !put.contains(['&', '\\']) =>
        {
            Passes::Before('=')
        }
        // `s/^\([A-Z_]*\)=.*/\1/p`
        [found, r"\1", "" | "p"]
            if found.strip_suffix("=.*").is_some_and(|it| {
                is_start_of_name(&it.replace(r"\(", "").replace(r"\)", "").replace(['(', ')'], ""))
            }) =>
        {
            Passes::Before('=')
        }
        _ => Passes::Picked,
    }
}

fn awk(args: &Args, code: &str) -> Passes {
    let sign = args.value("-F").and_then(|sign| sign.parse().ok());
    let Some((_, action)) = code.split_once('{') else { return Passes::Picked };
    // Strings and lengths may stand beside the first field.
    let plain: String = action.split('"').step_by(2).collect();
    let plain = plain.replace("length($2)", "").replace([',', ';'], "");
    match sign {
        Some(sign) if plain == "print$1}" && !code.contains("system") => Passes::Before(sign),
        _ => Passes::Picked,
    }
}

fn jq(code: &str) -> Passes {
    let (path, last) = code.rsplit_once('|').unwrap_or(("", code));
    let is_path = path.chars().all(|c| is_word_part(c) || ".[]|-\"".contains(c))
        && !path.contains("debug")
        && !path.contains("stderr");
    match last {
        "keys" | "keys[]" | "keys_unsorted" | "keys_unsorted[]" if is_path => Passes::Keys,
        "length" if is_path => Passes::Count,
        "" | "." if path.is_empty() => Passes::Changed,
        _ => Passes::Picked,
    }
}
