//! Sorting a program's arguments into options and operands.
//!
//! A program's options are one text, such as `"-n= --lines= -f<^ --force"`. The signs after a
//! name say what its value is:
//!
//! | Sign | Value |
//! |---|---|
//! | `=` | some text |
//! | `+` | two words of text |
//! | `?` | text, but only if it is attached |
//! | `<` | a file that is read |
//! | `>` | a file that is written |
//! | `@` | data, in which `@FILE` is uploaded |
//! | `*` | a glob that names files to read |
//! | `/` | the folder to work in |
//! | `!` | code |
//! | `^` | it takes the place of the first operand, which would be a pattern or a script |
//! | `.` | none, and the program touches nothing |
//!
//! An option that is not listed takes no value. A long one without a sign may be abbreviated.

use std::borrow::Cow;

use tallygate_core::effects::SortedArgs;

use crate::marks;

const VALUED: [char; 9] = ['=', '+', '<', '>', '@', '*', '/', '!', '^'];

#[derive(Default)]
pub(crate) struct Args<'a> {
    options: Vec<Opt<'a>>,
    pub(crate) operands: Vec<&'a str>,
    /// How many operands come before `--`, if that is there.
    pub(crate) dashes: Option<usize>,
}

struct Opt<'a> {
    name: Cow<'a, str>,
    value: Option<&'a str>,
    signs: &'static str,
}

/// How a program reads its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Grammar {
    pub(crate) options: &'static str,
    /// Whether `-abc` is one option, not three.
    pub(crate) single_dash: bool,
    /// How many operands may come before options. The one after them ends the options.
    pub(crate) leading: usize,
}

impl Grammar {
    pub(crate) const fn of(options: &'static str) -> Self {
        Self { options, single_dash: false, leading: usize::MAX }
    }

    pub(crate) const fn up_to_operand(self, leading: usize) -> Self {
        Self { leading, ..self }
    }

    fn signs(self, name: &str) -> Option<&'static str> {
        let is_signs =
            |rest: &&str| rest.chars().all(|c| VALUED.contains(&c) || matches!(c, '?' | '.'));
        self.options
            .split_ascii_whitespace()
            .find_map(|entry| entry.strip_prefix(name).filter(is_signs))
    }

    fn in_full(self, name: &str) -> Option<&'static str> {
        let fits = |entry: &&str| entry.starts_with(name) && entry.ends_with(char::is_alphabetic);
        self.options.split_ascii_whitespace().find(fits).filter(|_| name.len() > 2)
    }
}

impl<'a> Args<'a> {
    pub(crate) fn parse(words: &'a [String], grammar: Grammar) -> Self {
        let mut args = Self::default();
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                args.dashes = Some(args.operands.len());
                break;
            } else if word.len() < 2 || !word.starts_with('-') {
                args.operands.push(word);
                if args.operands.len() > grammar.leading {
                    break;
                }
            } else if word.starts_with("--") || grammar.single_dash {
                args.push_long(word, grammar, &mut words);
            } else {
                args.push_cluster(word, grammar, &mut words);
            }
        }
        args.operands.extend(words);
        args
    }

    fn push_long(
        &mut self,
        word: &'a str,
        grammar: Grammar,
        rest: &mut impl Iterator<Item = &'a str>,
    ) {
        let (name, attached) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        let signs = grammar.signs(name);
        let name = signs.map_or_else(|| grammar.in_full(name), |_| None).unwrap_or(name);
        self.push(name.into(), signs.unwrap_or_default(), attached, rest);
    }

    fn push_cluster(
        &mut self,
        word: &'a str,
        grammar: Grammar,
        rest: &mut impl Iterator<Item = &'a str>,
    ) {
        const LONGEST: usize = 32;
        for (at, letter) in word.char_indices().skip(1).take(LONGEST) {
            if marks::is_mark(letter) {
                return;
            }
            let after = &word[at + letter.len_utf8()..];
            let name: Cow<str> = if at == 1 {
                word[..word.len() - after.len()].into()
            } else {
                format!("-{letter}").into()
            };
            let signs = grammar.signs(&name).unwrap_or_default();
            if signs.contains(VALUED) || signs == "?" {
                return self.push(name, signs, Some(after).filter(|after| !after.is_empty()), rest);
            }
            self.push(name, signs, None, rest);
        }
    }

    fn push(
        &mut self,
        name: Cow<'a, str>,
        signs: &'static str,
        attached: Option<&'a str>,
        rest: &mut impl Iterator<Item = &'a str>,
    ) {
        let value = attached.or_else(|| signs.contains(VALUED).then(|| rest.next()).flatten());
        let value = if signs.contains('+') { rest.next() } else { value };
        self.options.push(Opt { name, value, signs });
    }

    fn named(&self, names: &str) -> impl Iterator<Item = &Opt<'a>> {
        self.options.iter().filter(move |option| names.split(' ').any(|name| name == option.name))
    }

    /// Whether any of `names`, which are parted by spaces, is given.
    pub(crate) fn has(&self, names: &str) -> bool {
        self.named(names).next().is_some()
    }

    pub(crate) fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.named(names).filter_map(|option| option.value)
    }

    pub(crate) fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }

    pub(crate) fn has_sign(&self, sign: char) -> bool {
        self.options.iter().any(|option| option.signs.contains(sign))
    }

    /// The values of the options that have `sign`.
    pub(crate) fn signed(&self, sign: char) -> impl Iterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |option| option.signs.contains(sign))
            .filter_map(|option| option.value)
    }

    /// The operands after the pattern or script that comes first, unless an option gives that.
    pub(crate) fn files(&self) -> &[&'a str] {
        self.operands.get(usize::from(!self.has_sign('^'))..).unwrap_or_default()
    }

    /// Adds the options, and the first `operands` operands, to a run's sorted arguments.
    pub(crate) fn sort_into(&self, sorted: &mut SortedArgs, operands: usize) {
        sorted.options.extend(self.options.iter().map(|option| match option.value {
            Some(value) if option.name.len() > 2 => {
                [&*marks::shown(&option.name), "=", &marks::shown(value)].concat()
            }
            _ => marks::shown(&option.name).into_owned(),
        }));
        sorted.operands.extend(
            self.operands.iter().take(operands).map(|word| marks::shown(word).into_owned()),
        );
    }
}
