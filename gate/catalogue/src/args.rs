//! Sorting a program's arguments into options, subcommands and operands.

use std::borrow::Cow;

use crate::index::Catalogue;
use crate::meaning::{Meaning, Meanings};
use crate::program::{Operands, Program, Starts};

/// No real cluster of short options is longer.
const LONGEST_CLUSTER: usize = 32;

/// A program or one of its subcommands, with the words that follow its name.
pub struct Level<'a, W> {
    pub program: Program<'a>,
    pub words: &'a [W],
    pub args: Args<'a>,
}

impl<W: AsRef<str>> Level<'_, W> {
    /// Whether `-h` stands alone. In `-Xtheirs` it is only a letter of a value.
    pub fn has_bare_h(&self) -> bool {
        self.args.options().any(|option| option == ("-h", None))
            && self.words.iter().any(|word| word.as_ref() == "-h")
    }
}

/// The subcommands and operands of all levels, without the options between them.
pub fn own_operands<'a, W>(levels: &[Level<'a, W>]) -> Vec<&'a str> {
    // A level's operands end with the words of the levels below it.
    let mut own = Vec::new();
    for (at, level) in levels.iter().enumerate() {
        let below = levels.get(at + 1).map_or(0, |next| next.words.len());
        own.extend(&level.args.operands[..level.args.operands.len().saturating_sub(below)]);
    }
    own
}

impl<'a> Catalogue<'a> {
    /// Goes down through a program's subcommands. The last level is the one that acts.
    pub fn levels<W: AsRef<str>>(self, program: Program<'a>, words: &'a [W]) -> Vec<Level<'a, W>> {
        let mut levels = Vec::with_capacity(2);
        let mut next = Some((program, words));
        while let Some((program, words)) = next {
            let level = Level { args: Args::parse(words, &program), program, words };
            next = self.subcommand(&level);
            levels.push(level);
        }
        levels
    }

    fn subcommand<W: AsRef<str>>(self, level: &Level<'a, W>) -> Option<(Program<'a>, &'a [W])> {
        let Level { program, words, args } = level;
        // The operands of `bun -e CODE` are the code's.
        if !program.has_subcommands || (program.read_as.is_some() && args.has_any(Meaning::Code)) {
            return None;
        }
        let count = args.operands.len().checked_sub(program.own_operands)?;
        let from_name = &words[words.len() - count..];
        let (name, rest) = from_name.split_first()?;
        let subcommand = self.subcommand_named(program, name.as_ref())?;
        let words = if subcommand.starts == Some(Starts::Itself) { from_name } else { rest };
        Some((subcommand, words))
    }
}

/// The arguments of one level.
#[derive(Default)]
pub struct Args<'a> {
    options: Vec<Given<'a>>,
    /// What any of the options means.
    meanings: Meanings,
    pub operands: Vec<&'a str>,
    /// How many operands come before `--`, if that is there.
    pub dashes: Option<usize>,
    /// The words after an option that is followed by a command.
    pub command: Vec<&'a str>,
}

/// An option as it was given, though in full if it was abbreviated.
struct Given<'a> {
    name: Cow<'a, str>,
    value: Option<&'a str>,
    meanings: Meanings,
}

impl<'a> Args<'a> {
    pub fn parse<W: AsRef<str>>(words: &'a [W], program: &Program<'a>) -> Self {
        Self::parse_with(words, program, false)
    }

    /// As [`parse`](Self::parse), but an option that takes a secret may be abbreviated too. Only
    /// redaction may guess so, since a wrong guess would hide an operand from the guard.
    pub fn parse_for_secrets<W: AsRef<str>>(words: &'a [W], program: &Program<'a>) -> Self {
        Self::parse_with(words, program, true)
    }

    fn parse_with<W: AsRef<str>>(
        words: &'a [W],
        program: &Program<'a>,
        guesses_secrets: bool,
    ) -> Self {
        let mut parser = Parser { args: Self::default(), rest: words, program, guesses_secrets };
        parser.read();
        let Parser { mut args, rest, .. } = parser;
        args.operands.extend(rest.iter().map(W::as_ref));
        args
    }

    /// Each option's name, with its value if it has one.
    pub fn options(&self) -> impl Iterator<Item = (&str, Option<&'a str>)> {
        self.options.iter().map(|option| (&*option.name, option.value))
    }

    fn named(&self, names: &str) -> impl Iterator<Item = &Given<'a>> {
        let names = names.as_bytes().split(|byte| *byte == b' ');
        self.options.iter().filter(move |it| names.clone().any(|name| name == it.name.as_bytes()))
    }

    /// Whether any of `names`, which are parted by spaces, is given.
    pub fn has(&self, names: &str) -> bool {
        self.named(names).next().is_some()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.named(names).filter_map(|option| option.value)
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }

    /// Whether an option with this meaning is given.
    #[inline]
    pub fn has_any(&self, meaning: Meaning) -> bool {
        self.meanings.has(meaning)
    }

    /// The values of the options that have this meaning.
    #[inline]
    pub fn values_of(&self, meaning: Meaning) -> impl Iterator<Item = &'a str> {
        let options = self.options.iter().filter(move |option| option.meanings.has(meaning));
        options.filter_map(|option| option.value)
    }

    /// Whether an option keeps the program from touching anything. `--dry-run=false` does not, and
    /// nor does a `--dry-run` that `--no-dry-run` takes back.
    pub fn is_harmless(&self) -> bool {
        let mut harmless = self.options.iter().filter(|it| it.meanings.has(Meaning::Harmless));
        harmless.next_back().is_some_and(|option| {
            matches!(option.value, None | Some("true")) && !self.takes_back(&option.name)
        })
    }

    /// Whether an option is given, and neither as `--push=false` nor with `--no-push`.
    pub fn is_on(&self, name: &str) -> bool {
        let last = self.named(name).last();
        last.is_some_and(|it| !matches!(it.value, Some("false" | "0")) && !self.takes_back(name))
    }

    fn takes_back(&self, name: &str) -> bool {
        name.starts_with("--") && self.has(&name.replacen("--", "--no-", 1))
    }

    pub fn select(&self, which: Option<Operands>) -> &[&'a str] {
        let all = self.operands.as_slice();
        let (first, after_first) = all.split_at(all.len().min(1));
        let (before_last, last) = all.split_at(all.len().saturating_sub(1));
        match which {
            None => &[],
            Some(Operands::All) => all,
            Some(Operands::First) => first,
            Some(Operands::AfterFirst) if self.has_any(Meaning::ReplacesFirst) => all,
            Some(Operands::AfterFirst) => after_first,
            Some(Operands::Last) => last,
            Some(Operands::BeforeLast) => before_last,
        }
    }
}

struct Parser<'a, 'p, W> {
    args: Args<'a>,
    rest: &'a [W],
    program: &'p Program<'a>,
    guesses_secrets: bool,
}

impl<'a, W: AsRef<str>> Parser<'a, '_, W> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(W::as_ref)
    }

    fn is_package_manager(&self) -> bool {
        !self.program.ecosystem.is_empty()
    }

    /// Reads until the options end.
    fn read(&mut self) {
        while let Some(word) = self.next() {
            if word == "--" && self.listed(word).is_none() {
                self.args.dashes = Some(self.args.operands.len());
                return;
            } else if word.starts_with('+') && self.is_package_manager() {
                // Cargo is told its toolchain like this: `+nightly`.
                self.push(word.into(), Meanings::default(), None);
            } else if word.len() < 2 || !word.starts_with('-') {
                self.args.operands.push(word);
                if self.program.options_first
                    && self.args.operands.len() > self.program.own_operands
                {
                    return;
                }
            } else {
                self.option(word);
            }
        }
    }

    fn listed<'n>(&self, name: &'n str) -> Option<(&'n str, Meanings)> {
        Some((name, self.program.options.get(name)?))
    }

    fn option(&mut self, word: &'a str) {
        let (name, attached) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        let is_short = !word.starts_with("--");
        let listed = self.listed(name).filter(|_| name.len() > 2 || self.program.single_dash);
        if is_short && listed.is_none() && !self.program.single_dash {
            return self.cluster(word);
        }
        // Even a program without clusters takes its password as `-pSECRET`.
        let may_attach = |(_, meanings): &(&str, Meanings)| {
            meanings.has(Meaning::Attached)
                || meanings.has(Meaning::Optional) && meanings.tells_of_secret()
        };
        let first = word.get(..2).and_then(|first| self.listed(first));
        if let (None, Some((first, meanings))) = (listed, first.filter(may_attach)) {
            return self.push(first.into(), meanings, Some(&word[2..]));
        }
        let listed = listed.map(|(name, meanings)| (name.into(), meanings));
        let (name, meanings) =
            listed.or_else(|| self.in_full(name)).unwrap_or((name.into(), Meanings::default()));
        self.push(name, meanings, attached);
    }

    /// The flag that `start` abbreviates. A guess never makes a command harmless.
    fn in_full(&self, start: &str) -> Option<(Cow<'a, str>, Meanings)> {
        let (name, meanings) =
            self.program.options.starting_with(start).find(|(_, meanings)| {
                start.len() > 2
                    && (!meanings.takes_value()
                        || self.guesses_secrets && meanings.tells_of_secret())
                    && !meanings.has(Meaning::Harmless)
                    && !meanings.has(Meaning::Command)
            })?;
        Some((name.to_owned().into(), meanings))
    }

    fn cluster(&mut self, word: &'a str) {
        let letters = word.char_indices().skip(1).take(LONGEST_CLUSTER);
        for (at, letter) in letters.take_while(|(_, letter)| letter.is_ascii()) {
            let name: Cow<str> =
                if at == 1 { word[..2].into() } else { String::from_iter(['-', letter]).into() };
            let meanings = self.listed(&name).unwrap_or_default().1;
            if meanings.takes_value() || meanings.has(Meaning::Command) {
                let attached = Some(&word[at + 1..]).filter(|it| !it.is_empty());
                return self.push(name, meanings, attached);
            }
            self.push(name, meanings, None);
        }
    }

    fn push(&mut self, name: Cow<'a, str>, meanings: Meanings, attached: Option<&'a str>) {
        let following = self.rest.first().map_or("", W::as_ref);
        let takes_following = match meanings.takes_value() {
            true if meanings.has(Meaning::Optional) => !following.starts_with('-'),
            true => !meanings.has(Meaning::Attached),
            // Package managers have more settings than any list, and nobody means these as packages.
            false => {
                self.is_package_manager()
                    && name.starts_with("--")
                    && (matches!(following, "true" | "false") || following.parse::<u32>().is_ok())
            }
        };
        let mut value = attached.or_else(|| takes_following.then(|| self.next()).flatten());
        if meanings.has(Meaning::TwoValues) {
            value = self.next();
        } else if meanings.has(Meaning::Command) {
            self.args.command =
                value.take().into_iter().chain(self.rest.iter().map(W::as_ref)).collect();
            let operands = std::mem::take(&mut self.rest).iter().map(W::as_ref);
            self.args.operands.extend(operands);
        }
        self.args.meanings.add(meanings);
        self.args.options.push(Given { name, value, meanings });
    }
}
