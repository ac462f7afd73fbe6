//! Fitting a command to the phrases of its entry.

use tallygate_catalogue::{Level, Meaning, Term, own_operands};
use tallygate_core::wildcard::like;

use crate::marks;

/// A command, from the level on whose entry has the phrases.
pub(super) struct Spoken<'s, 'a> {
    /// All levels, since an option may come before its subcommand.
    levels: &'s [Level<'a, String>],
    operands: Vec<&'a str>,
}

/// One way in which a command fits a phrase.
#[derive(Default)]
pub(super) struct Fit<'a> {
    /// The operands that name hosts, each with its notation.
    pub(super) addresses: Vec<(&'a str, Meaning)>,
    /// Whether it fits only if its last operand, which is unknown, is the word that is wanted.
    pub(super) is_doubtful: bool,
}

impl<'s, 'a> Spoken<'s, 'a> {
    pub(super) fn new(levels: &'s [Level<'a, String>], from: usize) -> Self {
        Self { levels, operands: own_operands(&levels[from..]) }
    }

    pub(super) fn fits(&self, phrase: &str) -> Vec<Fit<'a>> {
        let terms: Vec<Term> = Term::all_in(phrase).collect();
        let has_its_options = terms.iter().all(|term| match term {
            Term::With(choices) => self.has(choices),
            Term::Without(choices) => !self.has(choices),
            _ => true,
        });
        let most_skipped = if terms.contains(&Term::Skip) { self.operands.len() } else { 0 };
        let tries = (0..=most_skipped).filter(|_| has_its_options);
        tries.filter_map(|skipped| self.fit(&terms, skipped)).collect()
    }

    fn fit(&self, terms: &[Term], skipped: usize) -> Option<Fit<'a>> {
        let (mut fit, mut rest) = (Fit::default(), self.operands.as_slice());
        for term in terms {
            match *term {
                Term::Skip => rest = rest.get(skipped..)?,
                Term::End => rest.is_empty().then_some(())?,
                Term::Address(notation) => fit.addresses.push((rest.split_off_first()?, notation)),
                Term::Optional(choices) => {
                    let is_chosen =
                        |it: &str| choices.split('|').any(|one| one.eq_ignore_ascii_case(it));
                    rest = &rest[usize::from(rest.first().is_some_and(|it| is_chosen(it)))..];
                }
                Term::Operand(choices) => {
                    let operand = rest.split_off_first()?;
                    if !choices.split('|').any(|choice| like(choice, operand)) {
                        fit.is_doubtful = rest.is_empty() && marks::starts_open(operand);
                        fit.is_doubtful.then_some(())?;
                    }
                }
                _ => {}
            }
        }
        Some(fit)
    }

    /// Whether one of the options is given, and not as `--push=false`.
    fn has(&self, choices: &str) -> bool {
        choices.split('|').any(|choice| match choice.split_once('=') {
            Some((name, pattern)) => self.values(name).any(|value| like(pattern, value)),
            None => self.levels.iter().any(|level| level.args.is_on(choice)),
        })
    }

    pub(super) fn values(&self, option: &str) -> impl Iterator<Item = &'a str> {
        let options = self.levels.iter().flat_map(|level| level.args.options());
        options.filter_map(move |(name, value)| value.filter(|_| like(option, name)))
    }
}
